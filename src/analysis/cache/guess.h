/* What can be said of an access from its counts and its two sample warps alone. */
#pragma once

#include "analysis/cache/survey.h"

/* The first address of its first warp; 0 for a texture. */
static inline uint64_t ww_anchor_of(const ww_traffic *traffic) {
    return traffic->first.lanes ? traffic->first.addresses[__builtin_ctz(traffic->first.lanes)] : 0;
}

double ww_lines_per_sector(const ww_traffic *traffic);
/* Stands in for the survey of this launch. */
ww_surveyed_access ww_guess_access(const ww_traffic *traffic);
