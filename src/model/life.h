/* How long the slowest warp of the mean block takes when nothing competes with it. */
#pragma once

#include "model/workload.h"

typedef struct {
    double cycles;
    /* Parts of them. */
    double memory_wait_cycles; /* for what lies beyond shared memory */
    double first_wait_cycles;  /* the first such wait */
    double barrier_cycles;
    double barriers, dram_trips; /* how many it waits for, one after another */
    double mean_cycles;          /* of the block's warps, some of which skip code or end early */
} ww_life;

/* `waits` is as for ww_predict. */
ww_life ww_life_of(ww_arena *scratch, const ww_workload *workload, double *waits);
