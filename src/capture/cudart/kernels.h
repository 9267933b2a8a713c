/* The kernels and variables that the program registers. An image is one fat binary. Its PTX is
 * loaded when something in it is first used, and placed once on each device that uses it. */
#pragma once

#include "capture/cudart/runtime.h"
#include "capture/recorder.h"

typedef struct ww_image ww_image;

/* What the program has set for a kernel; -1 where it has set nothing. */
typedef struct {
    int max_dynamic_shared_bytes, carveout_percent, cache_preference;
    int cluster[3], large_clusters, cluster_policy;
} ww_function_settings;

typedef struct {
    ww_image *image;
    const void *stub; /* the host function that stands for it */
    const char *name; /* mangled */
    ww_function_settings settings;
    const ww_resources *resources;
    const ww_kernel *kernels[WW_MAX_DEVICES];
} ww_function;

/* The context of a launch. It lasts as long as the process, since the kernels that a kernel
 * launches share it. */
typedef struct {
    ww_modules *modules;
    ww_launch_tag tag;
} ww_launch_context;

/* registry.c */

/* `address` is a kernel's host function, or a handle from cudaGetKernel. */
cudaError_t ww_find_function(const void *address, ww_function **function);
cudaError_t ww_load_kernel(ww_function *function, int device, const ww_kernel **kernel);
/* On the current device. */
cudaError_t ww_find_symbol(const void *symbol, ww_region **region);
/* This may run ptxas, so ask only when the answer matters. */
const ww_resources *ww_function_resources(ww_function *function, const ww_kernel *kernel);
ww_launch_context *ww_context_for(const ww_function *function, ww_launch_tag tag);
/* The GPU that suits what has been registered so far. */
const char *ww_gpu_for_images(void);
void ww_unload_images(int device);

/* Tells the recorder of the kernels so far, and of later ones as they are registered. */
void ww_declare_kernels(void);

/* window.c */

/* Once the runtime has started. */
void ww_watch_limits(void);
/* For each launch by the host. Past --launch-limit, this ends the process. */
ww_launch_tag ww_admit_launch(const ww_function *function);

/* kernel_attributes.c */

/* A kernel's demands on an SM. Unless `exact`, registers count as none and PTX gives the rest. */
typedef struct {
    uint32_t registers, barriers, static_shared_bytes, max_dynamic_shared_bytes;
} ww_demands;

ww_demands ww_demands_of(ww_function *function, const ww_kernel *kernel, bool exact);
/* From its launch bounds, or else the GPU's. */
uint32_t ww_thread_bound(const ww_kernel *kernel);
uint32_t ww_blocks_per_sm(ww_demands demands, uint32_t threads, uint64_t dynamic_shared_bytes);
