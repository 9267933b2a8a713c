/* Handlers that end a basic block. Each has a ww_jump as its data, and counts the block that it
 * ends. */
#pragma once

#include "engine/block.h"

static inline ww_tally *ww_count_block(ww_block *block, const ww_jump *jump) {
    ww_tally *tally = &block->tallies[jump->tally];
    tally->warps += block->active_warp_count;
    tally->threads += block->active_count;
    tally->rounds++;
    block->steps += jump->site_count;
    return tally;
}

ww_handler ww_run_jump, ww_run_branch, ww_run_branch_table, ww_run_finish;
/* Skips a guarded instruction for the threads whose guard fails. It counts nothing. */
ww_handler ww_run_guard;
