/* Loaded programs and decoded kernels.
 *
 * A program is linked PTX with its module variables placed in device memory. A kernel is one entry
 * of it with every function that it can reach, decoded on first request. Each of their PTX
 * instructions is a *site*; sites are numbered in execution layout, so a loop, and the code between
 * a branch and its join, are ranges of sites. Thread-safe. */
#pragma once

#include "engine/memory.h"
#include "ptx/module.h"

#define WW_NO_SITE UINT32_MAX

typedef enum {
    WW_PIPE_ALU,
    WW_PIPE_FP16,
    WW_PIPE_FP32,
    WW_PIPE_FP64,
    WW_PIPE_SPECIAL, /* transcendentals and conversions */
    WW_PIPE_MEMORY,
    WW_PIPE_TEXTURE,
    WW_PIPE_TENSOR,
    WW_PIPE_CONTROL
} ww_pipe;

typedef enum { WW_ACCESS_NONE, WW_ACCESS_LOAD, WW_ACCESS_STORE, WW_ACCESS_ATOMIC } ww_access_kind;

enum { WW_SITE_DEPENDENCIES = 3 };

typedef struct {
    const ww_ptx_instruction *instruction;
    const ww_ptx_function *function;
    ww_pipe pipe;
    uint8_t fp32_flops, fp64_flops; /* per thread; a fused multiply-add is 2 */
    /* The sites that last wrote its sources, in layout order; WW_NO_SITE fills the rest. */
    uint32_t depends_on[WW_SITE_DEPENDENCIES];
    bool starts_block;             /* a basic block */
    bool reads_data;               /* some source derives from a value loaded from memory */
    uint32_t loop_first, loop_end; /* the innermost loop around it; equal outside loops */

    /* For a conditional branch: threads that part here are apart over [apart_first, apart_end). */
    bool conditional, leaves_loop;
    uint32_t apart_first, apart_end;
} ww_site;

/* A __shared__ variable. Variables lie far apart, so that an overrun of one misses the next, but
 * each starts in the bank that it has in a packed layout. */
typedef struct {
    const char *name; /* mangled; NULL for the area that the system reserves */
    uint32_t address, size_bytes;
    uint32_t packed_offset;
    bool dynamic; /* its size is given at launch */
} ww_shared_variable;

typedef struct {
    uint32_t offset, size_bytes;
} ww_parameter;

typedef struct ww_program ww_program;

typedef struct ww_kernel {
    ww_program *program;
    const ww_ptx_function *entry;
    const ww_ptx_location *location; /* or NULL */
    WW_VEC(ww_site) sites;
    WW_VEC(ww_parameter) parameters;
    WW_VEC(ww_shared_variable) shared_variables;
    uint32_t parameter_bytes, shared_bytes; /* static shared memory, packed */
    uint32_t local_bytes;                   /* the entry's own .local variables */
    struct ww_code *code;                   /* the engine's */
} ww_kernel;

/* The modules must be linked already, and outlive the program. */
ww_program *ww_program_create(ww_memory *memory, ww_ptx_module *const *modules, size_t count,
                              ww_error *err);
/* Frees the kernels and the variables' regions. */
void ww_program_destroy(ww_program *program);

/* The region of a .global or .const variable of one of the modules. */
ww_region *ww_program_variable(const ww_program *program, const ww_ptx_variable *variable);
/* Fails only when the PTX cannot be parsed. An instruction that the engine does not know is an
 * error when it is executed. */
const ww_kernel *ww_program_kernel(ww_program *program, ww_ptx_function *entry, ww_error *err);
