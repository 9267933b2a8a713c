/* What a kernel's code says of how it can be sampled. */
#pragma once

#include "engine/kernel.h"

typedef struct {
    bool launches;    /* other kernels, whose work could not be scaled */
    bool coordinates; /* its blocks may wait for each other, or share a queue of work */
    bool is_steered;  /* what it loads chooses its addresses or its branches */
} ww_sample_traits;

ww_sample_traits ww_sample_traits_of(const ww_kernel *kernel);
