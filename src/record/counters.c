/* Adds counts up to counters. Kernels and lines use the same sums, so lines add up to kernels. */
#include "record/counters.h"

#include "base/whole.h"

#include <math.h>

static const char *const NAMES[] = {
#define WW_COUNTER(id, name, meaning) name,
#include "record/counters.def"
#undef WW_COUNTER
};

/* Local and constant memory have no atomics, nor constant memory stores: those are faults. */
static const struct {
    bool counted;
    ww_counter requests, cost;
} ACCESS_COUNTERS[WW_RECORD_SPACES][WW_RECORD_OPERATIONS] = {
#define ROW(space, operation, unit)                                                                \
    [WW_RECORD_##space][WW_RECORD_##operation] = {true,                                            \
                                                  WW_COUNTER_##space##_##operation##_REQUESTS,     \
                                                  WW_COUNTER_##space##_##operation##_##unit}
    ROW(GLOBAL, LOAD, SECTORS),     ROW(GLOBAL, STORE, SECTORS),     ROW(GLOBAL, ATOMIC, SECTORS),
    ROW(LOCAL, LOAD, SECTORS),      ROW(LOCAL, STORE, SECTORS),      ROW(SHARED, LOAD, WAVEFRONTS),
    ROW(SHARED, STORE, WAVEFRONTS), ROW(SHARED, ATOMIC, WAVEFRONTS), ROW(CONSTANT, LOAD, ADDRESSES),
#undef ROW
};

const char *ww_counter_name(ww_counter counter) {
    return NAMES[counter];
}

void ww_counters_add(ww_counters *sum, const ww_counters *more) {
    for (int i = 0; i < WW_COUNTER_COUNT; i++)
        sum->of[i] += more->of[i];
}

void ww_counters_add_instruction(ww_counters *sum, const ww_record_instruction *instruction,
                                 const ww_record_tally *tally) {
    sum->of[WW_COUNTER_PTX_WARP_INSTRUCTIONS] += tally->warps;
    sum->of[WW_COUNTER_PTX_THREAD_INSTRUCTIONS] += tally->threads;
    sum->of[WW_COUNTER_FP32_FLOPS] += tally->guarded_threads * instruction->fp32_flops;
    sum->of[WW_COUNTER_FP64_FLOPS] += tally->guarded_threads * instruction->fp64_flops;
    if (instruction->conditional) {
        sum->of[WW_COUNTER_PTX_BRANCHES] += tally->warps;
        sum->of[WW_COUNTER_PTX_DIVERGENT_BRANCHES] += tally->divergent_warps;
    }
}

/* The models round their figures for each launch, so sums agree. */
void ww_counters_add_access(ww_counters *sum, const ww_record_access *access, ww_record_cost cost,
                            const ww_cache_flow *flow) {
    sum->of[WW_COUNTER_DRAM_BYTES] += ww_whole(flow->flushed_bytes);
    if (access->operation == WW_RECORD_LOAD && access->space != WW_RECORD_CONSTANT)
        sum->of[WW_COUNTER_L2_READ_SECTORS] += ww_whole(flow->l2_sectors);
    if (!ACCESS_COUNTERS[access->space][access->operation].counted)
        return;
    sum->of[ACCESS_COUNTERS[access->space][access->operation].requests] += cost.requests;
    sum->of[ACCESS_COUNTERS[access->space][access->operation].cost] += cost.cost;
    if (access->space == WW_RECORD_GLOBAL && access->operation != WW_RECORD_ATOMIC)
        sum->of[WW_COUNTER_GLOBAL_IDEAL_SECTORS] += cost.ideal_cost;
    if (access->space == WW_RECORD_SHARED) {
        sum->of[WW_COUNTER_PTX_SHARED_WAVEFRONTS] += cost.cost;
        sum->of[WW_COUNTER_SHARED_WAVEFRONTS] += llround((double)cost.cost * access->cost_factor);
        sum->of[WW_COUNTER_SHARED_IDEAL_WAVEFRONTS] +=
            llround((double)cost.ideal_cost * access->ideal_factor);
    }
}
