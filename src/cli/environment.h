/* The environment in which the user's program finds our runtime in place of NVIDIA's. */
#pragma once

#include "base/error.h"
#include "record/settings.h"
#include "toolchain/flags.h"

/* `folder` is the run's temporary one. NULL when our libraries are missing. */
char **ww_guest_environment(ww_arena *arena, const ww_settings *settings, const char *folder,
                            ww_error *err);

/* The path of the variant of our runtime that suits this CPU; NULL when it is missing. */
const char *ww_runtime_library(ww_arena *arena, ww_error *err);

/* The environment for the GPU backend, in which NVIDIA's driver loads our profiler. */
char **ww_gpu_environment(ww_arena *arena, const ww_settings *settings, ww_error *err);
/* The path of that library; NULL when it is missing. */
const char *ww_gpu_library(ww_arena *arena, ww_error *err);

/* For `warpwise build`: these changes, and the library that sends nvcc's calls to us. */
char **ww_build_environment(ww_arena *arena, ww_words changes, const char *folder, ww_error *err);
