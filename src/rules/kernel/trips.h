/* What one trip of a loop hands to the next, which decides whether trips can run side by side. */
#pragma once

#include "rules/kernel/outline.h"

typedef struct {
    /* Only counters and sums go from trip to trip, and the counters alone end the loop. */
    bool independent;
    bool steers_by_data;   /* what a trip computes decides the next one's addresses, or the end */
    bool reads_own_stores; /* it may load what another trip stores */
    bool reads_items, writes_items; /* global addresses that move with a counter */
    bool reads_table;               /* shared, local or constant addresses that do */
    bool sums_items;                /* a sum takes in something that does */
    bool scales_counter;            /* one doubles or halves */
    uint32_t step_kinds;            /* the origins of what the counters step by */
    ww_origin bound;                /* of all that the exit test reads */
    WW_VEC(uint32_t) sums;          /* the instructions that add to a sum, maximum or the like */
} ww_trips;

ww_trips ww_trips_of(const ww_outline *outline, const ww_loop *loop);
/* Its `for` or `while`. */
ww_location ww_loop_location(const ww_outline *outline, const ww_loop *loop);
