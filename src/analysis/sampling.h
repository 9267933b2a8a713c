/* A sample of the blocks of a launch, and the scaling of what they counted to the whole grid. */
#pragma once

#include "analysis/analysis.h"

enum { WW_MAX_SAMPLED_BLOCKS = 2048 };

/* Chooses blocks from all over the grid, and every block of a small one. They are those that the
 * cache models watch, the first and the last among them, and then others in such an order that the
 * sample is fair wherever it is cut short. `blocks` has room for WW_MAX_SAMPLED_BLOCKS. The caller
 * sets the times. */
ww_block_sample ww_sample_spread(const ww_launch *launch, uint64_t *blocks);
/* The first `wanted` blocks of that order, and at least those that the cache models watch. Returns
 * their number. */
uint64_t ww_sample_list(const ww_launch *launch, uint64_t *blocks, uint64_t wanted);
/* For a kernel whose blocks wait for others: the first ones, and all of a grid that is resident. */
ww_block_sample ww_sample_from_start(const ww_launch *launch);

/* For ww_analysis_end, when only so many blocks have run. */
void ww_sample_scale(const ww_launch *launch, uint64_t blocks, ww_site_counts *sites,
                     ww_traffic *const *traffic, size_t traffic_count);
