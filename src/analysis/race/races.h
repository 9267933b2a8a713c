/* The race checkers of one kernel, as the observer sees them. docs/races.md gives the model. */
#pragma once

#include "analysis/race/between.h"
#include "analysis/race/within.h"

/* What follows one block. It is the block's `watch`. */
typedef struct ww_race_watch {
    struct ww_race_watch *next_idle;
    ww_standing standing;
    ww_within within;
} ww_race_watch;

typedef struct {
    _Alignas(64) ww_race_watch *idle;
} ww_race_worker;

typedef WW_VEC(uint64_t) ww_pointers;

typedef struct {
    ww_traits traits;
    ww_between between;
    ww_race_worker *workers;
    uint64_t launch_count;
    atomic_uint new_watches;       /* in this launch */
    ww_pointers pointers[WW_USES]; /* likewise */
} ww_races;

ww_races *ww_races_create(const ww_kernel *kernel, unsigned worker_count);
void ww_races_destroy(ww_races *races);
void ww_races_begin(ww_races *races, const ww_launch *launch);
void ww_races_end(ww_races *races);

void ww_races_block_begin(ww_races *races, ww_block_view *block);
void ww_races_block_end(ww_races *races, const ww_block_view *block);
void ww_races_sync(ww_races *races, const ww_block_view *block, const ww_sync *sync);
void ww_races_global_access(ww_races *races, const ww_block_view *block, const ww_access *access,
                            ww_faults *faults);

/* A pointer may have been moved to just before its array, to count from 1. */
static inline bool ww_races_may_reach(const ww_races *races, ww_pointer_use use,
                                      const ww_region *region) {
    const uint64_t margin_bytes = 64;
    for (size_t i = 0; i < races->pointers[use].count; i++)
        if (races->pointers[use].items[i] + margin_bytes - region->address <=
            region->size_bytes + margin_bytes)
            return true;
    return races->traits.sources[use].anywhere;
}

static inline void ww_races_shared_access(ww_races *races, const ww_block_view *block,
                                          const ww_access *access, ww_faults *faults) {
    ww_between_landed(&races->between, block->worker);
    ww_within_shared_access(&((ww_race_watch *)block->watch)->within, block, access, faults);
}

static inline void ww_races_region_access(ww_races *races, const ww_block_view *block,
                                          const ww_access *access, ww_faults *faults) {
    const ww_window *window = access->window;
    ww_between_landed(&races->between, block->worker);
    if (window->space == WW_SPACE_GLOBAL &&
        (access->spec->kind != WW_ACCESS_LOAD || access->spec->order != WW_ORDER_WEAK ||
         ww_races_may_reach(races, WW_USE_WRITING, window->region)))
        ww_races_global_access(races, block, access, faults);
}
