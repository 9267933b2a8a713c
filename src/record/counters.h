/* How the counts of instructions and accesses add up to the counters of counters.def. */
#pragma once

#include "record/record.h"

const char *ww_counter_name(ww_counter counter);

void ww_counters_add(ww_counters *sum, const ww_counters *more);
void ww_counters_add_instruction(ww_counters *sum, const ww_record_instruction *instruction,
                                 const ww_record_tally *tally);
void ww_counters_add_access(ww_counters *sum, const ww_record_access *access, ww_record_cost cost,
                            const ww_cache_flow *flow);

static inline void ww_tally_add(ww_record_tally *sum, const ww_record_tally *more) {
    sum->warps += more->warps;
    sum->rounds += more->rounds;
    sum->threads += more->threads;
    sum->guarded_threads += more->guarded_threads;
    sum->divergent_warps += more->divergent_warps;
}

static inline ww_record_tally ww_tally_times(ww_record_tally tally, uint64_t factor) {
    return (ww_record_tally){tally.warps * factor, tally.threads * factor,
                             tally.guarded_threads * factor, tally.divergent_warps * factor,
                             tally.rounds * factor};
}

static inline void ww_cost_add(ww_record_cost *sum, ww_record_cost more) {
    sum->requests += more.requests;
    sum->cost += more.cost;
    sum->ideal_cost += more.ideal_cost;
}

static inline void ww_time_add(ww_record_time *sum, const ww_record_time *more) {
    sum->predicted_ns += more->predicted_ns;
    sum->longest_blocks += more->longest_blocks;
    sum->measured_ns += more->measured_ns;
    sum->predicted_launches += more->predicted_launches;
    sum->measured_launches += more->measured_launches;
}

/* Measured where that is known, else predicted, else 0. */
static inline double ww_time_ns(const ww_record_time *time) {
    return time->measured_launches ? time->measured_ns : time->predicted_ns;
}

static inline uint64_t ww_cost_excess(ww_record_cost cost) {
    return cost.cost > cost.ideal_cost ? cost.cost - cost.ideal_cost : 0;
}

static inline int64_t ww_sample_excess(const ww_record_sample *sample) {
    return (int64_t)sample->cost - sample->ideal_cost;
}
