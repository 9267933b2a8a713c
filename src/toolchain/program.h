/* What a program that has been built holds, read from its file. */
#pragma once

#include "ptx/cubin.h"

/* Whether its `main` is the weak one that stands in for the user's. */
bool ww_program_lacks_main(const char *path);

typedef struct {
    const char *name; /* mangled */
    ww_cubin_kernel code;
    const char *file; /* or NULL */
    uint32_t line;
    uint32_t most_threads; /* by its launch bounds; 0 when it has none */
    uint32_t block_step;   /* the constant that it multiplies blockIdx.x by, or 0 */
    bool uses_y, has_dynamic_shared;
} ww_program_kernel_facts;

typedef WW_VEC(ww_program_kernel_facts) ww_program_kernels;

/* Those that have machine code for the architecture. */
bool ww_program_kernels_of(ww_arena *arena, const char *path, unsigned architecture,
                           ww_program_kernels *kernels, ww_error *err);
