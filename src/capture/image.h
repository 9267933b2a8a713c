/* The inside of a registered image, shared by the files that load and measure its code. */
#pragma once

#include "capture/resources.h"
#include "ptx/cubin.h"
#include "ptx/dwarf.h"
#include "ptx/fatbin.h"

#include <pthread.h>

/* One module's PTX as ptxas would take it. */
typedef struct {
    ww_bytes text;
    const char *options;
} ww_ptx_input;

typedef struct {
    const char *failure; /* why there is no cubin, or NULL */
    ww_cubin cubin;
    bool lines_read;
    ww_line_rows lines;
} ww_machine_code;

struct ww_modules {
    const void *wrapper;
    pthread_mutex_t lock; /* guards the rest, but for `ptx_arena` */
    ww_arena arena;
    ww_arena ptx_arena; /* parsed bodies grow it later, under the lock of whoever asks for them */

    bool loose; /* it has no wrapper, but a copy of the code */
    WW_VEC(ww_fatbin) loose_objects;
    size_t copied_bytes;

    bool loaded;
    const char *failure;
    ww_fatbin linked; /* the one that the wrapper itself points to */
    bool relocatable; /* built with -rdc=true */
    WW_VEC(ww_ptx_module *) modules;
    WW_VEC(ww_ptx_input) inputs; /* one for each module */
    const char *left_out;

    ww_map machine_code, resources; /* what has been found already */
    size_t lone_bytes;              /* what compiling kernels one at a time has cost, as PTX */
};

/* The PTX of all the modules, or with `only_kernel` what ptxas is given for that. */
size_t ww_assembly_bytes(const ww_modules *modules, const char *only_kernel);
/* Runs ptxas on the image's modules, or finds its result in the user's cache. With `only_kernel`
 * the cubin may lack the others; `bounds`, unless NULL, are for that kernel. */
bool ww_assemble(ww_modules *modules, unsigned architecture, const char *only_kernel,
                 const ww_launch_bounds *bounds, ww_bytes *cubin, ww_error *err);
/* One trial. The caller holds the lock. */
ww_resources ww_resources_under(ww_modules *modules, const ww_ptx_function *entry,
                                unsigned architecture, ww_launch_bounds bounds);
