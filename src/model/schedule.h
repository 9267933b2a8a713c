/* Orders a straight stretch of code as ptxas would, and runs one warp through it. */
#pragma once

#include "model/workload.h"

/* What an instruction's accesses mean for the warp that makes them. */
typedef struct {
    double share;            /* of its runs, those in which it makes one */
    double hit_cycles;       /* to its result, when nothing misses */
    double busy_cycles;      /* for which it holds the path to L1 */
    double l1_miss, l2_miss; /* the chance of each */
    double missed_lines;     /* when it misses */
    bool is_far, is_shared;
} ww_step_memory;

typedef struct {
    double ready; /* on the clock */
    double runs;  /* how often it is made in a warp's life */
    uint32_t writer;
    uint32_t node; /* that wrote it in this stretch, plus one */
} ww_pending_value;

typedef struct {
    ww_arena *arena;
    const ww_workload *workload;
    const ww_step_memory *memory; /* by instruction */
    ww_pending_value *values;     /* by register */
    double clock, copies_ready;
    double *waits; /* or NULL */
    double memory_wait_cycles, first_wait_cycles;
    double dram_trips; /* the waits that reach it */

    WW_VEC(struct ww_schedule_node) nodes;
    WW_VEC(struct ww_schedule_node *) order;
} ww_scheduler;

typedef struct {
    uint32_t first, end;
    uint32_t copies; /* of it, one after another, as in an unrolled loop */
    double rounds;   /* of its instructions that always run */
    double runs;     /* of all its copies together, in a warp's life */
} ww_stretch;

/* Returns the cycles from the scheduler's clock until its last instruction has issued. The clock
 * stays; the values that it wrote may be ready later. */
double ww_schedule(ww_scheduler *scheduler, ww_stretch stretch);
