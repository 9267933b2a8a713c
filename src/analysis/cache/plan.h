/* Which blocks of a launch the cache models watch. It depends on the launch's shape alone.
 *
 * A small grid is watched whole. Otherwise the sample is the first block, the last, and a few
 * groups spread between them, each a block and the one before it along each axis. */
#pragma once

#include "engine/geometry.h"

enum { WW_MAX_PLANNED_BLOCKS = 40 };

typedef struct {
    ww_dim3 grid;
    uint32_t count;
    uint64_t blocks[WW_MAX_PLANNED_BLOCKS]; /* linear indices, ascending */
    uint8_t groups[WW_MAX_PLANNED_BLOCKS];  /* blocks of different groups are far apart */
} ww_block_plan;

ww_block_plan ww_plan_blocks(ww_dim3 grid, ww_dim3 block);
/* Where the block is in the plan, or -1. */
int ww_plan_find(const ww_block_plan *plan, uint64_t block);
/* Where the block before that one along an axis is in the plan, or -1. */
int ww_plan_before(const ww_block_plan *plan, uint32_t place, int axis);
/* Whether there is such a block along every axis that has more than one. */
bool ww_plan_has_neighbours(const ww_block_plan *plan, uint32_t place);

static inline uint32_t ww_dim3_along(ww_dim3 size, int axis) {
    return axis == 0 ? size.x : axis == 1 ? size.y : size.z;
}

/* How the linear index changes with a step along an axis. */
static inline uint64_t ww_dim3_stride(ww_dim3 size, int axis) {
    return axis == 0 ? 1 : axis == 1 ? size.x : (uint64_t)size.x * size.y;
}
