/* One launch while it runs: what its blocks share. */
#pragma once

#include "engine/observer.h"

#include "base/clock.h"
#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    uint64_t block;
    size_t offset, length;
    bool is_error;
} ww_output_piece;

/* A copy that a kernel has asked for, or, when `from` is 0, a fill. */
typedef struct {
    ww_memory *memory;
    uint64_t to, from, size_bytes;
    uint8_t byte;
} ww_child_copy;

/* Does the copy, and frees it. */
void ww_child_copy_run(void *context);

/* A launch that a kernel has asked for, or else a copy. */
typedef struct {
    ww_child_copy *copy;
    ww_launch launch;
    ww_region *parameters;
    bool tail; /* it runs after the others */
} ww_child;

typedef struct ww_grid {
    ww_launch launch;
    uint64_t id; /* never repeated in an engine */
    ww_memory *memory;
    ww_observer *observer;
    bool fast;
    bool alone; /* there is one worker, so nothing else writes device memory */
    const atomic_bool *engine_halted;
    atomic_bool failed;
    ww_region *workspace; /* for grid synchronisation */

    pthread_mutex_t lock; /* for the rest */
    ww_launch_result result;
    uint64_t failed_block;
    ww_text message, output;
    WW_VEC(ww_output_piece) pieces;
    WW_VEC(ww_child) prepared, children;
    WW_VEC(ww_region *) retired;
} ww_grid;

/* Calls the launch_begin hook. The fields above `failed` must be set, but for `observer`. */
void ww_grid_begin(ww_grid *grid, const ww_engine_hooks *hooks);
/* Calls the launch_end hook and releases all but `children`. */
void ww_grid_end(ww_grid *grid, const ww_engine_hooks *hooks);

void ww_grid_print(ww_grid *grid, uint64_t block, bool is_error, const char *text, size_t length);

static inline bool ww_grid_is_halted(const ww_grid *grid) {
    return atomic_load_explicit(&grid->failed, memory_order_relaxed) ||
           atomic_load_explicit(grid->engine_halted, memory_order_relaxed);
}

/* Halts a sample that is out of time. */
static inline void ww_grid_check_time(ww_grid *grid) {
    if (grid->launch.sample && ww_clock_ns() > grid->launch.sample->stop_at_ns)
        atomic_store(&grid->failed, true);
}
