/* What the fixes to a kernel's arithmetic, control and resources do to its workload. */
#pragma once

#include "model/memory_changes.h"

/* Makes an instruction cost nothing, its accesses too. */
void ww_workload_drop(ww_workload *workload, uint32_t instruction);
/* Leaves this share of an instruction's machine instructions, and of its latency. */
void ww_workload_lighten(ww_workload *workload, uint32_t instruction, double share);
/* Follows each run of an instruction with `times` more, each waiting for the one before. */
void ww_workload_append(ww_workload *workload, uint32_t instruction, const char *spelling,
                        double times);
/* Runs an instruction with fuller warps, so `share` as many. The same bytes move. */
void ww_workload_pack(ww_workload *workload, uint32_t instruction, double share);
/* A warp takes the place of each thread, and its lanes share out the trips of loops whose length
 * differs from thread to thread. */
void ww_workload_share_uneven_loops(ww_workload *workload);
/* Makes the loads that are chosen, by a flag for each instruction, wait together, and once for this
 * many trips of their loop. */
void ww_workload_batch_loads(ww_workload *workload, const bool *chosen, double trips);
/* Follows a store with a sum over the block by shuffles, for this many words a thread. */
void ww_workload_append_block_sum(ww_workload *workload, uint32_t instruction, double words);
/* Gives it the registers and spills of a trial. `local` is what the same bounds spill when nothing
 * goes to shared memory. */
void ww_workload_rebuild(ww_workload *workload, const ww_record_trial *trial,
                         const ww_record_trial *local);
/* Gives each thread more registers, as far as a block still fits on an SM. */
void ww_workload_add_registers(ww_workload *workload, uint32_t registers);
