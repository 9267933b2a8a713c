/* The kernels that the GPU has run, and the shapes of their launches. They last as long as the
 * process. Everything here needs the session's lock held, unless it says otherwise. */
#pragma once

#include "capture/cupti/images.h"

typedef struct ww_traced_kernel {
    const char *name;
    ww_traced_image *image;   /* or NULL */
    const ww_kernel *code;    /* NULL when it is only timed */
    const char *why_not;      /* it is not sampled, or no longer; or NULL */
    ww_record_kernel *record; /* NULL until its first shape */
    ww_map shapes;
    bool from_start; /* its blocks wait for earlier ones, so a sample must begin with the first */
    /* How samples have touched what each 8 bytes of its parameters point into: ww_region_use bits.
     * NULL before the first, and when it reaches other memory too. */
    uint8_t *uses;
    bool reaches_further;
    bool *passes_once; /* likewise: its latest sample stood for touching each of the bytes once */
} ww_traced_kernel;

typedef struct {
    ww_traced_kernel *kernel;
    ww_record_shape *record;
    size_t rank; /* among its kernel's shapes, from 0 */
    /* These may be read without the lock. The last is the number of a launch, from 1. */
    _Atomic uint64_t launches, timed_launches, next_sample;
} ww_traced_shape;

/* Takes the lock, and may decode the kernel. */
ww_traced_kernel *ww_kernel_of(CUfunction function, const char *name);
/* For an image that is being unloaded, which may be NULL: no handle can be trusted after that. */
void ww_kernels_forget(ww_traced_image *image);
/* For a window that begins afresh: later launches get shapes of their own. */
void ww_kernels_forget_shapes(void);

/* Only the launch's grid, block and dynamic shared memory are read. NULL when nothing is recorded.
 */
ww_traced_shape *ww_shape_of(ww_traced_kernel *kernel, const ww_launch *launch);
/* For a launch that we did not see, such as a graph's. */
ww_traced_shape *ww_shape_of_activity(const CUpti_ActivityKernel10 *activity);

/* `origin` may be 0. */
void ww_shape_count_launch(ww_traced_shape *shape, uint32_t origin);
/* What the GPU says that the kernel took, where its machine code did not tell. */
void ww_shape_learn_resources(ww_traced_shape *shape, const CUpti_ActivityKernel10 *activity);
/* Says why a shape has no counts, unless it has some. */
void ww_shape_explain(ww_traced_shape *shape, const char *why);
