/* The groups lie in different parts of each axis, in a different order on each, so that they
 * neither follow a diagonal nor share a row. Their coordinates take every remainder in turn, away
 * from the edges: blocks that split a burst between them are then seen in each of their places. */
#include "analysis/cache/plan.h"

#include <string.h>

enum { WHOLE_GRID_BLOCKS = 16, LARGE_BLOCK_THREADS = 512, MANY_GROUPS = 8, FEW_GROUPS = 4 };

static uint32_t first_from(const ww_block_plan *plan, uint64_t block) {
    uint32_t low = 0, high = plan->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (plan->blocks[middle] < block)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int ww_plan_find(const ww_block_plan *plan, uint64_t block) {
    uint32_t place = first_from(plan, block);
    return place < plan->count && plan->blocks[place] == block ? (int)place : -1;
}

int ww_plan_before(const ww_block_plan *plan, uint32_t place, int axis) {
    uint64_t block = plan->blocks[place];
    if (!ww_dim3_along(ww_dim3_index(plan->grid, block), axis))
        return -1;
    return ww_plan_find(plan, block - ww_dim3_stride(plan->grid, axis));
}

bool ww_plan_has_neighbours(const ww_block_plan *plan, uint32_t place) {
    for (int axis = 0; axis < WW_AXES; axis++)
        if (ww_dim3_along(plan->grid, axis) > 1 && ww_plan_before(plan, place, axis) < 0)
            return false;
    return true;
}

static void add(ww_block_plan *plan, uint64_t block, uint32_t group) {
    if (ww_plan_find(plan, block) >= 0)
        return;
    uint32_t place = first_from(plan, block), later = plan->count++ - place;
    memmove(plan->blocks + place + 1, plan->blocks + place, later * sizeof *plan->blocks);
    memmove(plan->groups + place + 1, plan->groups + place, later * sizeof *plan->groups);
    plan->blocks[place] = block;
    plan->groups[place] = group;
}

static uint64_t coordinate_of(uint32_t size, int axis, uint32_t group, uint32_t group_count) {
    static const uint32_t ORDER[WW_AXES][2] = {{1, 0}, {3, 1}, {5, 2}};
    if (size == 1)
        return 0;
    uint64_t part = (group * ORDER[axis][0] + ORDER[axis][1]) % group_count;
    uint64_t at = 1 + (2 * part + 1) * (size - 1) / (2ULL * group_count);
    if (size < 2 * group_count)
        return WW_MIN(at, size - 1);
    at = at - at % group_count + group;
    return at == 0 ? group_count : at >= size - 1 ? at - group_count : at;
}

static void add_group(ww_block_plan *plan, uint32_t group, uint32_t group_count) {
    uint64_t block = 0;
    for (int axis = 0; axis < WW_AXES; axis++)
        block += coordinate_of(ww_dim3_along(plan->grid, axis), axis, group, group_count) *
                 ww_dim3_stride(plan->grid, axis);
    add(plan, block, group);
    for (int axis = 0; axis < WW_AXES; axis++)
        if (ww_dim3_along(plan->grid, axis) > 1)
            add(plan, block - ww_dim3_stride(plan->grid, axis), group);
}

ww_block_plan ww_plan_blocks(ww_dim3 grid, ww_dim3 block) {
    ww_block_plan plan = {.grid = grid};
    uint64_t blocks = ww_dim3_volume(grid);
    if (blocks <= WHOLE_GRID_BLOCKS) {
        for (uint32_t i = 0; i < blocks; i++)
            add(&plan, i, i);
        return plan;
    }
    uint32_t group_count = ww_dim3_volume(block) >= LARGE_BLOCK_THREADS ? FEW_GROUPS : MANY_GROUPS;
    for (uint32_t group = 0; group < group_count; group++)
        add_group(&plan, group, group_count);
    add(&plan, 0, 0);
    add(&plan, blocks - 1, group_count - 1);
    return plan;
}
