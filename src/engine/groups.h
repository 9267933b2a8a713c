/* Which threads run next. The earliest ready group of the deepest frame runs; with the layout of
 * ptx/flow.h, that alone reconverges them. The functions that return an operation are for handlers
 * to end with. */
#pragma once

#include "engine/block.h"

/* Makes `active` the running group, after it or the waiting groups have changed. */
void ww_groups_activate(ww_block *block);
/* Sets threads of the running frame aside at `op`. They must be taken out of `active`. */
void ww_groups_park(ww_block *block, const ww_mask *threads, const ww_op *op, ww_group_state state,
                    uint32_t barrier);
/* The running group becomes `going`, and the rest of it waits at `op`. */
void ww_groups_split(ww_block *block, const ww_mask *going, const ww_mask *waiting,
                     const ww_op *op);
/* The threads that are ready at `op` join the running group, which goes on from there. */
const ww_op *ww_groups_join(ww_block *block, const ww_op *op);
/* Picks a group when none is running. NULL when the block is finished, failed or spinning. */
const ww_op *ww_groups_next(ww_block *block);
/* Sets the running group aside, and picks one. */
const ww_op *ww_groups_switch(ww_block *block, const ww_op *op, ww_group_state state,
                              uint32_t barrier);
/* Ends the running threads. */
const ww_op *ww_groups_exit(ww_block *block);

/* Moves the running group to `to`, unless a waiting one should go first or be joined. */
static inline const ww_op *ww_go(ww_block *block, const ww_op *to) {
    if (__builtin_expect((uintptr_t)to < (uintptr_t)block->next_stop, 1))
        return to;
    return to == block->next_stop ? ww_groups_join(block, to)
                                  : ww_groups_switch(block, to, WW_READY, 0);
}

/* Release the groups that can go on now; true if there were any. With `force`, threads that wait
 * for lanes that will never come go on without them. */
bool ww_barriers_release(ww_block *block);
bool ww_warp_syncs_release(ww_block *block, bool force);
