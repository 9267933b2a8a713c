/* Finds values that are read before anything has written them, and then used. */
#pragma once

#include "analysis/taint.h"

void ww_unwritten_begin(ww_block *block);
/* `shared` is NULL for global memory. */
void ww_unwritten_check(ww_faults *faults, ww_block *block, const ww_access *access,
                        ww_shared_state *shared);
/* For every operation while a register holds such a value. */
void ww_unwritten_step(ww_faults *faults, ww_block *block, const ww_op *op);

static inline void ww_unwritten_region_access(ww_faults *faults, ww_block *block,
                                              const ww_access *access) {
    const ww_region *region = access->window->region;
    if (region->written.prefix_bytes < region->size_bytes || block->traced)
        ww_unwritten_check(faults, block, access, NULL);
}

/* Returns whether there was nothing to check, as the variable is wholly written. */
static inline bool ww_unwritten_shared_access(ww_faults *faults, ww_block *block,
                                              const ww_access *access) {
    const ww_tainting *state = block->view.durable;
    ww_shared_state *shared = &state->shared[access->window - block->shared_windows];
    if (shared->written.prefix_bytes >= access->window->size_bytes && !block->traced)
        return true;
    ww_unwritten_check(faults, block, access, shared);
    return false;
}
