/* The GPU of this machine, as NVIDIA's driver describes it. */
#pragma once

#include "base/error.h"

typedef struct {
    char name[96];
    int architecture; /* 90 for sm_90 */
} ww_local_gpu;

/* The first of $CUDA_VISIBLE_DEVICES. False, with the reason, unless it can run code of CUDA 13.
 * This starts the driver in the calling process, but makes no context. */
bool ww_local_gpu_find(ww_local_gpu *gpu, ww_error *err);
