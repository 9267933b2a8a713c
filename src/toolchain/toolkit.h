/* Where things are installed: NVIDIA's compiler, and the libraries that come with warpwise. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The folder of a CUDA 13 toolkit, which holds bin/nvcc. It is $WARPWISE_TOOLKIT if that is set;
 * otherwise the first of $CUDA_HOME, $CUDA_PATH, the nvcc in PATH, the checkout's .toolkit, the
 * wheels installed with warpwise, the one that it was built with, /usr/local/cuda and any other
 * wheels. NULL when there is none. Runs nothing. */
const char *ww_toolkit_find(ww_arena *arena, ww_error *err);

/* lib/warpwise, found from the running command's own place; NULL when it is missing. */
const char *ww_library_folder(ww_arena *arena, ww_error *err);
