/* What the fixes to a kernel's use of memory do to its workload, their own costs included.
 * `chosen` has a flag for each instruction. */
#pragma once

#include "hardware/sizes.h"
#include "model/workload.h"

/* Runs the next statement with `access` at each chosen access of one space. Adding an access may
 * move them all, so that must be the statement's last use of it. */
#define WW_EACH_CHOSEN(access, workload, chosen, in_space)                                         \
    for (ww_work_access * access, *access##_once = (workload)->accesses.items; access##_once;      \
         access##_once = NULL)                                                                     \
        for (size_t access##_at = 0, access##_end = (workload)->accesses.count;                    \
             (access = ww_workload_next(workload, chosen, in_space, &access##_at, access##_end));)

ww_work_access *ww_workload_next(ww_workload *workload, const bool *chosen, ww_record_space space,
                                 size_t *at, size_t end);

/* Of global memory, for one warp's request. */
typedef struct {
    uint32_t sectors, lines, bytes, l1_passes;
} ww_spread;

ww_spread ww_spread_of(const uint64_t *addresses, uint32_t lanes, uint32_t width_bytes);

/* Small steps */

/* Puts `count` more instructions beside one, over the whole launch. */
void ww_workload_add(ww_workload *workload, uint32_t beside, const char *spelling, double count);
/* The same for instructions that each wait for the one before. */
void ww_workload_add_chain(ww_workload *workload, uint32_t beside, const char *spelling,
                           double count);
/* Likewise adds an access, with the instructions that make it. */
void ww_workload_add_access(ww_workload *workload, ww_work_access access);
void ww_workload_add_barriers(ww_workload *workload, uint32_t beside, double count);
/* The warps of all its blocks. */
double ww_workload_warps(const ww_workload *workload);
/* Makes an access one to another space, which hits the cache and has this cost for each request. */
void ww_workload_move(ww_workload *workload, ww_work_access *access, ww_record_space space,
                      double cost);
/* Leaves `share` of an access's requests, and all that it moves to and from DRAM. */
void ww_workload_thin(ww_workload *workload, ww_work_access *access, double share);

/* Whole fixes */

/* Consecutive lanes take consecutive elements, and no byte is moved that the block does not use. */
void ww_workload_coalesce(ww_workload *workload, const bool *chosen);
/* Each request of a global access gets this spread, and each block `data` times the elements. */
void ww_work_access_respread(ww_work_access *access, ww_spread spread, double data);
/* The chosen global accesses go to a shared tile, which is filled or emptied in order, once for
 * each element. Loads marked `wide` become part of 16-byte ones. */
void ww_workload_stage(ww_workload *workload, const bool *chosen, const bool *wide);
/* A warp takes the place of each thread, and shares out the rounds of its loops. */
void ww_workload_warp_for_thread(ww_workload *workload);
/* Adjacent global accesses of one thread become one. */
void ww_workload_join(ww_workload *workload, const uint32_t *instructions, uint32_t count);
/* Each thread does the work of `factor` threads, side by side. It runs each instruction `copies`
 * times, which is 1 for what they have in common. */
void ww_workload_coarsen(ww_workload *workload, double factor, const float *copies);
