/* The slow path, for checkers that follow values from one operation to the next. They may read a
 * block's registers through value.h, and change nothing. */
#pragma once

#include "engine/value.h"

#include <stddef.h>

static inline ww_block *ww_block_of(const ww_block_view *view) {
    return (ww_block *)((char *)view - offsetof(ww_block, view));
}

/* From the next operation on, the observer's `step` is called before each. */
static inline void ww_block_trace(ww_block *block) {
    block->traced = block->view.shows_all = true;
}

static inline void ww_block_stop_tracing(ww_block *block) {
    block->traced = false;
}

typedef struct {
    void *context;
    /* `before` returns false to end the replay. `after` follows only operations that have run and
     * written registers. */
    bool (*before)(void *context, ww_block *block, const ww_op *op);
    void (*after)(void *context, ww_block *block, const ww_op *op);
} ww_replay;

/* Runs a copy of the block from its start, for no more loop rounds than it has made. The copy is
 * not observed and writes only its own memory, so it sees global memory as it is now. */
void ww_block_replay(const ww_block *original, const ww_replay *replay);

/* The thread whose value a shuffle is about to give to `thread`. */
unsigned ww_shuffle_source(ww_block *block, const ww_op *op, unsigned thread);
