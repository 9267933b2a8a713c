/* All that the time of one launch depends on. It is plain data: to learn what a fix is worth, copy
 * a workload, change it to what the fixed kernel would do, and predict it again. */
#pragma once

#include "hardware/occupancy.h"
#include "model/machine.h"
#include "record/run.h"

/* One operation on one space by one instruction, in the units of ww_record_cost. */
typedef struct {
    uint32_t instruction;
    ww_record_space space;
    ww_record_operation operation;
    uint32_t width_bytes;
    double requests, cost, ideal_cost; /* as the hardware sees them, after ptxas */
    double idle_cost;                  /* wavefronts that take time and are not counted */
    ww_cache_flow flow;
} ww_work_access;

typedef struct {
    ww_machine_op op;
    double warps, threads;
    double divergent_warps;
    double barriers; /* that a fix adds, for each time that it runs */
    double rounds; /* how often a block comes to it, summed over blocks: the longest warps' count */
} ww_work_item;

typedef struct {
    ww_arena *arena;
    const ww_gpu *gpu;
    const ww_record_kernel *kernel;
    double blocks;
    ww_block_needs needs;
    double longest_block; /* its rounds, over those of the mean block */
    uint32_t spill_store_bytes, spill_load_bytes;
    bool spills_to_shared;
    /* Each thread does this many independent copies of its work at once; 1 as it ran. */
    double interleave;
    bool early_loads; /* no read waits for a write, a barrier or a branch before it */
    uint32_t item_count;
    ww_work_item *items; /* one for each instruction */
    WW_VEC(ww_work_access) accesses;
    size_t ordered_count; /* so many of them, from the first, are in the order of instructions */
} ww_workload;

typedef struct {
    double blocks;
    uint32_t threads, dynamic_shared_bytes;
} ww_work_shape;

/* It has no counts yet. `ops` are from ww_machine_ops. */
ww_workload *ww_workload_create(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel,
                                const ww_machine_op *ops, ww_work_shape shape);
void ww_workload_add_tally(ww_workload *workload, uint32_t instruction,
                           const ww_record_tally *tally, double weight);
void ww_workload_add_traffic(ww_workload *workload, const ww_record_access *access,
                             ww_record_cost cost, const ww_cache_flow *flow, double weight);

/* Call it once all the counts are in. */
void ww_workload_finish(ww_workload *workload, double longest_block);

/* The mean launch of a shape; NULL when it was not analysed. */
ww_workload *ww_workload_of(ww_arena *arena, const ww_gpu *gpu, const ww_run_shape *shape);
ww_workload *ww_workload_copy(ww_arena *arena, const ww_workload *workload);

/* Goes through the accesses of the instructions in [first, end): the next from `*at` on, which
 * starts at 0, or NULL. */
ww_work_access *ww_workload_access_in(ww_workload *workload, uint32_t first, uint32_t end,
                                      size_t *at);

/* Changes that many fixes share. */

/* The same work for each block, on a grid that fills the GPU many times over, with data that L2
 * does not hold. A kernel that is written for one block stays as it is. */
void ww_workload_to_scale(ww_workload *workload);
/* The same work in all, done by blocks of another size. Lanes of partial warps are packed. */
void ww_workload_reblock(ww_workload *workload, uint32_t threads);
/* Makes the instructions of [first, end), and their accesses, run `factor` times as often. */
void ww_workload_repeat(ww_workload *workload, uint32_t first, uint32_t end, double factor);
/* Makes an instruction another one, such as "mul.f32"; NULL makes it cost nothing. */
void ww_workload_respell(ww_workload *workload, uint32_t instruction, const char *spelling);
/* Gives it the spills of another compilation. `spills`, by line, may be NULL. */
void ww_workload_set_spills(ww_workload *workload, const ww_record_spill *spills,
                            uint32_t store_bytes, uint32_t load_bytes);
/* Multiplies its requests, cost and flow. */
void ww_work_access_scale(ww_work_access *access, double factor);
