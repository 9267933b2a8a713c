/* The time of one launch, from terms that a reader can name. docs/model.md has the method. */
#pragma once

#include "model/workload.h"

typedef enum {
#define WW_BOUND(id, name, meaning) WW_BOUND_##id,
#include "model/bounds.def"
    WW_BOUNDS
} ww_bound;

typedef struct {
    double ns;
    ww_bound bound;
    double term_ns[WW_BOUNDS]; /* what the launch would take if nothing else held it up */
    double waves;              /* its blocks, over those that the GPU holds at once */
    uint32_t resident_warps;   /* on the busiest SM */
    double dram_bytes;
    double instructions[WW_UNITS]; /* of the machine, once for each warp */
    /* A warp's life with the SM to itself, and the parts of it spent waiting. */
    double life_cycles, memory_wait_cycles, barrier_cycles;
} ww_prediction;

/* `waits`, unless NULL, has a place for each instruction and gets the cycles of that life for which
 * the warp waits for it. */
ww_prediction ww_predict(const ww_workload *workload, double *waits);

/* Predicted times are those of a launch by itself, as a pair of events around it or Nsight Compute
 * gives them. This is that time for an empty kernel. */
static inline double ww_lone_launch_ns(const ww_gpu *gpu) {
    return gpu->rates.queued_kernel_ns + gpu->rates.queued_event_ns;
}

/* What a launch with that time takes of a stream, when no event times it. */
static inline double ww_time_in_stream(const ww_gpu *gpu, double lone_ns) {
    return lone_ns > gpu->rates.queued_event_ns ? lone_ns - gpu->rates.queued_event_ns : 0;
}

/* The time of the same blocks as part of a grid that fills the GPU, with no cost of launching. */
double ww_predict_at_scale(const ww_workload *workload);

/* "L2 writes" */
const char *ww_bound_name(ww_bound bound);
