/* What a cubin, an ELF file of machine code, says about its kernels. */
#pragma once

#include "base/map.h"
#include "ptx/elf.h"
#include "ptx/module.h"

/* An instruction that moves a spilled register to or from local memory. */
typedef struct {
    uint32_t address; /* in the kernel's section */
    uint32_t size_bytes;
    bool store;
} ww_cubin_spill;

typedef struct {
    uint32_t section; /* of its code */
    uint32_t registers, register_limit, barriers;
    uint32_t shared_bytes, stack_bytes, constant_bytes;
    bool spills_known; /* an older ptxas does not mark spills */
    WW_VEC(ww_cubin_spill) spills;
} ww_cubin_kernel;

/* A cubin may have thousands of kernels, so they are found by an index. */
typedef struct {
    ww_elf elf;
    ww_map sections, symbols; /* by name */
} ww_cubin;

ww_cubin ww_cubin_index(ww_arena *arena, const ww_elf *elf);
/* False when the cubin has no such kernel. */
bool ww_cubin_find_kernel(ww_arena *arena, const ww_cubin *cubin, unsigned architecture,
                          const char *name, ww_cubin_kernel *kernel);

/* The PTX that a cubin built with -lineinfo or -G was made from: `plain` as it is kept, without
 * source lines, and `located` with them put back. False when the cubin has none. */
bool ww_cubin_recover_ptx(ww_arena *arena, const ww_elf *cubin, ww_bytes *plain, ww_bytes *located);
