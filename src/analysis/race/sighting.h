/* An access while it is being checked, and how a race with it is told. */
#pragma once

#include "analysis/faults.h"
#include "analysis/race/traits.h"

enum { WW_MAX_LANE_BYTES = 32 };

typedef struct {
    const ww_block_view *block;
    const ww_access *access;
    ww_faults *faults;
    /* By equal stores and span: a bit for the number of each other side that has been told. */
    uint64_t told[2][WW_SPAN_GRID + 1];
} ww_sighting;

/* The earlier access. */
typedef struct {
    const ww_trait *trait;
    uint64_t block;
    unsigned thread;
} ww_rival;

void ww_sighting_report(const ww_sighting *sighting, unsigned thread, ww_rival rival,
                        ww_race_span span, bool equal_stores);
/* Whether a thread's store leaves these of its bytes, a bit for each, as they are in memory. */
bool ww_sighting_keeps(const ww_sighting *sighting, unsigned thread, uint32_t bytes);
/* Whether two threads of the store write the same. */
bool ww_sighting_agrees(const ww_sighting *sighting, unsigned thread, unsigned other);

/* Reports the race, unless this access has had one like it. */
static inline void ww_sighting_tell(ww_sighting *sighting, unsigned thread, ww_rival rival,
                                    bool equal_stores) {
    ww_race_span span = rival.block != sighting->block->index      ? WW_SPAN_GRID
                        : (rival.thread ^ thread) >= WW_WARP_LANES ? WW_SPAN_BLOCK
                                                                   : WW_SPAN_WARP;
    uint64_t *told = &sighting->told[equal_stores][span],
             bit = 1ULL << rival.trait->spec->number % 64;
    if (*told & bit)
        return;
    *told |= bit;
    ww_sighting_report(sighting, thread, rival, span, equal_stores);
}
