/* Builds source files into a program that can be analysed: optimised, with line information, with
 * PTX and machine code for the GPU that is modelled, and linked to the shared runtime. */
#pragma once

#include "toolchain/flags.h"

typedef struct {
    ww_words inputs;    /* sources, objects and libraries */
    ww_words flags;     /* the user's, for nvcc */
    const char *gpu;    /* for ww_gpu_load; NULL lets the architecture in the flags choose */
    bool on_gpu;        /* it will run on one, with NVIDIA's own libraries */
    const char *folder; /* absolute; all that the build writes goes here */
    void (*announce)(const char *message); /* told before a download starts; may be NULL */
    const char *launch; /* for a driver of the first input's kernels, as in driver.h; or NULL */
    bool may_lack_main;
    bool may_reuse; /* a program that was built before from the same files */
} ww_build_request;

typedef struct {
    const char *program;
    const char *gpu;          /* that it was built for */
    const char *output;       /* what nvcc printed on its last try, or NULL */
    ww_words notes;           /* on what was changed to make it build */
    ww_words remedies;        /* the flags that were added to make it build, unless it was reused */
    const char *kept_program; /* a copy that outlives the folder, or NULL */
    bool lacks_main;
} ww_build;

/* `output` and `notes` are for the user to read, whether or not the build succeeds. */
bool ww_build_program(ww_arena *arena, const ww_build_request *request, ww_build *build,
                      ww_error *err);
