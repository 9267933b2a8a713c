/* What an affine address's steps come to over the active warps. */
#pragma once

#include "engine/geometry.h"

typedef struct ww_pattern {
    uint32_t at_half_warp[2 * WW_MAX_WARPS];
    ww_sweep sweep;
    /* The step between the lanes of every half-warp; UINT32_MAX when there is no such step. A
     * ragged last warp has it too, as far as its threads go. */
    uint32_t run_step;
    bool is_linear; /* it is the step between all the threads */
} ww_pattern;

void ww_pattern_fill(ww_pattern *pattern, const ww_affine *value, const ww_geometry *geometry,
                     ww_sweep sweep);
