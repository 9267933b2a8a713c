/* Predicts each launch as it ends. Programs repeat launches that differ little, so a prediction is
 * kept under a rounded summary of the launch's counts, and used again while that stays the same. */
#include "capture/recorder_state.h"

#include "model/predict.h"

#include <math.h>

/* Steps of about 1.5%. */
static const double STEPS_IN_A_DOUBLING = 48;

enum { MOST_REMEMBERED = 4096 };

typedef struct {
    int16_t blocks, instructions, rounds, longest, cost, l2_sectors, dram_bytes, turns;
    uint32_t threads, dynamic_shared_bytes;
} summary;

static int16_t rounded(double amount) {
    return (int16_t)(log2f((float)amount + 1) * STEPS_IN_A_DOUBLING);
}

static summary summarise(ww_work_shape shape, const ww_analysis_result *counts,
                         uint64_t instructions, uint64_t rounds) {
    double cost = 0, l2_sectors = 0, dram_bytes = 0, turns = 0;
    for (size_t i = 0; i < counts->traffic_count; i++) {
        const ww_traffic *traffic = counts->traffic[i];
        cost += (double)traffic->cost;
        l2_sectors += traffic->flow.l2_sectors;
        dram_bytes += traffic->flow.dram_read_bytes + traffic->flow.dram_write_bytes;
        turns += traffic->flow.hottest_line_turns;
    }
    return (summary){rounded(shape.blocks),   rounded((double)instructions),
                     rounded((double)rounds), rounded((double)counts->most_steps),
                     rounded(cost),           rounded(l2_sectors),
                     rounded(dram_bytes),     rounded(turns),
                     shape.threads,           shape.dynamic_shared_bytes};
}

static double predict(const ww_recorder *recorder, const ww_launch_timer *timer,
                      ww_work_shape shape, const ww_counted_launch *launch, double longest_block) {
    const ww_analysis_result *counts = launch->counts;
    ww_arena scratch = {0};
    ww_workload *workload =
        ww_workload_create(&scratch, recorder->gpu, timer->kernel, timer->ops, shape);

    for (uint32_t i = 0; i < workload->item_count; i++) {
        ww_record_tally tally = ww_recorder_tally(&counts->sites[i]);
        ww_workload_add_tally(workload, i, &tally, 1);
    }
    for (size_t i = 0; i < counts->traffic_count; i++) {
        const ww_traffic *traffic = counts->traffic[i];
        if (launch->accesses[i])
            ww_workload_add_traffic(
                workload, launch->accesses[i],
                (ww_record_cost){traffic->requests, traffic->cost, traffic->ideal_cost},
                &traffic->flow, 1);
    }
    ww_workload_finish(workload, longest_block);
    double ns = ww_predict(workload, NULL).ns;
    ww_arena_release(&scratch);
    return ns;
}

ww_record_time ww_recorder_predict(ww_recorder *recorder, ww_launch_timer *timer,
                                   const ww_counted_launch *launch) {
    const ww_analysis_result *counts = launch->counts;
    uint64_t instructions = 0, rounds = 0;
    for (uint32_t i = 0; i < ww_record_length(timer->kernel->instructions); i++) {
        instructions += counts->sites[i].warps;
        rounds += counts->sites[i].rounds;
    }
    if (!timer->ops || !rounds)
        return (ww_record_time){0};
    ww_work_shape shape = {(double)ww_record_volume(ww_recorder_extent(launch->launch->grid)),
                           ww_record_volume(ww_recorder_extent(launch->launch->block)),
                           launch->launch->dynamic_shared_bytes};
    double longest_block = fmax(1, (double)counts->most_steps * shape.blocks / (double)rounds);
    summary key = summarise(shape, counts, instructions, rounds);
    const double *known = ww_map_get(&timer->predictions, &key, sizeof key);
    double ns = known ? *known : predict(recorder, timer, shape, launch, longest_block);
    if (!known && timer->predictions.count < MOST_REMEMBERED)
        ww_map_put(&recorder->arena, &timer->predictions, &key, sizeof key,
                   ww_arena_copy(&recorder->arena, &ns, sizeof ns));
    return (ww_record_time){
        .predicted_ns = ns, .longest_blocks = longest_block, .predicted_launches = 1};
}
