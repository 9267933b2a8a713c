/* Finds values that are read before anything has written them, and then used. */
#pragma once

#include "analysis/taint.h"

void ww_unwritten_begin(ww_block *block);
/* `shared` is NULL for global memory. */
void ww_unwritten_check(ww_faults *faults, ww_block *block, const ww_access *access,
                        ww_shared_state *shared);
/* For every operation after the block has loaded such a value. */
void ww_unwritten_step(ww_faults *faults, ww_block *block, const ww_op *op);

static inline void ww_unwritten_access(ww_faults *faults, ww_block *block,
                                       const ww_access *access) {
    const ww_window *window = access->window;
    const ww_tainting *state = block->view.durable;
    if (window->region) {
        if (window->region->written.prefix_bytes < window->region->size_bytes || block->traced)
            ww_unwritten_check(faults, block, access, NULL);
    } else if (window->variable) {
        ww_shared_state *shared = &state->shared[window - block->shared_windows];
        if (shared->written.prefix_bytes < window->size_bytes || block->traced)
            ww_unwritten_check(faults, block, access, shared);
    }
}
