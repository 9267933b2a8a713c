/* An SM is a closed network of queues. Its customers go through their life, and wait at each part
 * of the GPU behind those of the others that are there; mean value analysis gives those waits. It
 * is solved twice: for the warps of one block, and then for the blocks that the SM holds. With few
 * customers the time is their life, with many it is the busiest part's, and between the two it is
 * somewhat more than either. */
#include "model/predict.h"

#include "base/bits.h"
#include "base/whole.h"
#include "model/demand.h"
#include "model/life.h"

#include <math.h>

/* What DRAM's measured peak is of the rate that no queue, however long, would reach. */
static const double BUSIEST_DRAM = 0.95;

enum { HALVINGS = 10 };

typedef struct {
    const ww_workload *workload;
    ww_demand demand;
    ww_life life;
    uint32_t warps; /* in a block */
    double turn_cycles;
} launch;

/* What one customer asks of each part. */
typedef struct {
    double cycles[WW_BOUNDS];
    uint32_t lanes; /* how many customers fit side by side on the parts that each scheduler has */
} visit;

static bool is_per_scheduler(ww_bound bound) {
    return bound >= WW_BOUND_ISSUE && bound <= WW_BOUND_TENSOR;
}

/* The time that each of `count` customers takes, when it takes `life` alone. */
static double cycle_of(const visit *each, uint32_t count, double life) {
    double queues[WW_BOUNDS] = {0}, busiest = 0;
    for (int k = 0; k < WW_BOUNDS; k++)
        busiest = WW_MAX(busiest, each->cycles[k]);
    double cycle = WW_MAX(life, busiest);
    for (uint32_t n = 1; n <= count; n++) {
        double waits[WW_BOUNDS], waited = 0;
        double met = n > each->lanes ? (double)(n - each->lanes) / (n - 1) : 0;
        for (int k = 0; k < WW_BOUNDS; k++) {
            waits[k] = each->cycles[k] * queues[k] * (is_per_scheduler(k) ? met : 1);
            waits[k] *= k != WW_BOUND_BLOCKS; /* they start at even intervals, up to a ceiling */
            waited += waits[k];
        }
        cycle = WW_MAX(life + waited, n * busiest);
        for (int k = 0; cycle > 0 && k < WW_BOUNDS; k++) {
            double service = each->cycles[k] * (is_per_scheduler(k) ? each->lanes : 1);
            queues[k] = n * WW_MIN(1, (service + waits[k]) / cycle);
        }
        /* A customer may use several parts at once, but holds the others up only once. */
        double queued = 0;
        for (int k = 0; k < WW_BOUNDS; k++)
            queued += queues[k];
        for (int k = 0; queued > n && k < WW_BOUNDS; k++)
            queues[k] *= n / queued;
    }
    return cycle;
}

/* `sms` of them are at work, and each has its share of what they all use. */
static visit visit_of(const launch *it, double sms, double warps) {
    visit each = {.lanes = WW_MAX(1, ww_small_whole(it->workload->gpu->partitions_per_sm / warps))};
    double customers = it->workload->blocks * it->warps / warps;
    for (int k = 0; k < WW_BOUNDS; k++)
        each.cycles[k] =
            WW_MAX(it->demand.sm_cycles[k], it->demand.gpu_cycles[k] * sms) / customers;
    return each;
}

/* The life of a block's warps while DRAM is this busy. It has many queues, each slow, so a wait for
 * it grows long before it is full. */
static double dram_delay(const launch *it, double busy) {
    busy = WW_MIN(busy, 1) * BUSIEST_DRAM;
    return it->life.dram_trips * it->workload->gpu->rates.dram_spread_cycles * busy / (1 - busy);
}

/* A block's warps start together, and leave each barrier together, so the wait for memory that
 * follows is one for them all, and the block does nothing else meanwhile. */
static double common_share(const ww_life *life) {
    double waits = life->first_wait_cycles * (1 + life->barriers);
    return life->memory_wait_cycles > 0 ? WW_MIN(1, waits / life->memory_wait_cycles) : 0;
}

/* The warps that end last run on alone. */
static double block_cycles(const launch *it, double sms, uint32_t blocks_in_step, double delay) {
    const ww_life *life = &it->life;
    visit warp = visit_of(it, sms, 1);
    warp.cycles[WW_BOUND_BLOCKS] = 0;
    double share = common_share(life),
           mean = life->cycles > 0 ? life->mean_cycles / life->cycles : 1;
    double common = share * (life->memory_wait_cycles + delay) + life->barrier_cycles;
    double own = WW_MAX(0, life->cycles + delay - common);
    return common + cycle_of(&warp, it->warps * blocks_in_step, own * mean) + own * (1 - mean);
}

/* Of a wave that has `blocks` on the GPU, and follows another. */
static double later_wave_cycles(const launch *it, double blocks, double delay) {
    uint32_t each_sm = ww_small_whole(ceil(blocks / it->workload->gpu->sm_count));
    visit block = visit_of(it, blocks / each_sm, it->warps);
    return cycle_of(&block, each_sm, block_cycles(it, 1, 1, delay) + it->turn_cycles);
}

/* All the blocks of a first wave wait for memory before any of them has work. */
static double first_wave_cycles(const launch *it, double blocks, double delay) {
    const ww_gpu *gpu = it->workload->gpu;
    uint32_t each_sm = ww_small_whole(ceil(blocks / gpu->sm_count));
    double starting = it->demand.gpu_cycles[WW_BOUND_BLOCKS] / it->workload->blocks * blocks;
    double alone = block_cycles(it, 1, 1, delay), lead = it->life.first_wait_cycles;
    if (it->life.barriers < 1 || each_sm == 1)
        return fmax(block_cycles(it, blocks / each_sm, each_sm, delay), starting + alone);
    visit block = visit_of(it, blocks / each_sm, it->warps);
    return fmax(lead + cycle_of(&block, each_sm, alone - lead), starting + alone);
}

typedef double wave_function(const launch *it, double blocks, double delay);

/* Finds, by halving, how busy DRAM is in a wave whose time depends on that. */
static double settled(const launch *it, wave_function *wave, double blocks) {
    double dram_cycles = it->demand.gpu_cycles[WW_BOUND_DRAM] / it->workload->blocks * blocks;
    double cycles = wave(it, blocks, 0), low = 0, high = WW_MIN(1, dram_cycles / cycles);
    if (dram_delay(it, high) < 0.01 * cycles)
        return cycles;
    for (int step = 0; step < HALVINGS; step++) {
        double busy = (low + high) / 2;
        *(busy * wave(it, blocks, dram_delay(it, busy)) < dram_cycles ? &low : &high) = busy;
    }
    return fmax(cycles, dram_cycles / ((low + high) / 2));
}

static double busy_cycles(const launch *it, double held) {
    double blocks = it->workload->blocks, later_waves = ceil(blocks / held) - 1;
    double cycles = settled(it, first_wave_cycles, blocks - later_waves * held);
    return later_waves ? cycles + later_waves * settled(it, later_wave_cycles, held) : cycles;
}

/* A block that is longer than the rest ends late, unless it started in an early wave. */
static double with_longest_block(const launch *it, double cycles, double waves) {
    double mean = it->life.cycles, longest = mean * it->workload->longest_block;
    return fmax(longest, cycles + (longest - mean) / sqrt(fmax(1, waves)));
}

static void name_terms(const launch *it, ww_prediction *prediction) {
    const ww_workload *workload = it->workload;
    double per_ns = ww_cycles_per_ns(workload->gpu);
    double busiest_share = ceil(workload->blocks / workload->gpu->sm_count) / workload->blocks;
    for (int k = 0; k < WW_BOUNDS; k++)
        prediction->term_ns[k] =
            WW_MAX(it->demand.sm_cycles[k] * busiest_share, it->demand.gpu_cycles[k]) / per_ns;
    double waves = ceil(prediction->waves);
    prediction->term_ns[WW_BOUND_LATENCY] =
        fmax(waves * it->life.cycles + (waves - 1) * it->turn_cycles,
             it->life.cycles * workload->longest_block) /
        per_ns;
    prediction->term_ns[WW_BOUND_LAUNCH] = ww_lone_launch_ns(workload->gpu);
    for (int k = 0; k < WW_BOUNDS; k++)
        if (prediction->term_ns[k] > prediction->term_ns[prediction->bound])
            prediction->bound = k;
}

static launch describe(const ww_workload *workload, uint32_t resident_blocks, double *waits) {
    const ww_rates *rates = &workload->gpu->rates;
    ww_arena scratch = {0};
    launch it = {.workload = workload,
                 .demand = ww_demand_of(workload, resident_blocks),
                 .life = ww_life_of(&scratch, workload, waits),
                 .warps = ww_divide_up(workload->needs.threads, WW_RECORD_LANES)};
    ww_arena_release(&scratch);
    it.life.cycles += it.demand.spill_wait_cycles;
    it.life.mean_cycles += it.demand.spill_wait_cycles;
    it.turn_cycles = rates->block_turn_cycles + it.warps * rates->warp_start_cycles;
    return it;
}

ww_prediction ww_predict(const ww_workload *workload, double *waits) {
    const ww_gpu *gpu = workload->gpu;
    if (workload->blocks <= 0 || !workload->needs.threads)
        return (ww_prediction){0};
    uint32_t fitting = WW_MAX(ww_occupancy_of(gpu, workload->needs).blocks, 1);
    uint32_t resident = ww_small_whole(fmin(fitting, ceil(workload->blocks / gpu->sm_count)));
    launch it = describe(workload, resident, waits);
    ww_prediction prediction = {.waves = workload->blocks / fitting / gpu->sm_count,
                                .resident_warps = resident * it.warps,
                                .dram_bytes = it.demand.dram_bytes,
                                .life_cycles = it.life.cycles,
                                .memory_wait_cycles = it.life.memory_wait_cycles,
                                .barrier_cycles = it.life.barrier_cycles};
    for (int unit = 0; unit < WW_UNITS; unit++)
        prediction.instructions[unit] = it.demand.instructions[unit];
    name_terms(&it, &prediction);
    double cycles = with_longest_block(&it, busy_cycles(&it, (double)fitting * gpu->sm_count),
                                       prediction.waves);
    prediction.ns = prediction.term_ns[WW_BOUND_LAUNCH] + cycles / ww_cycles_per_ns(gpu);
    return prediction;
}

double ww_predict_at_scale(const ww_workload *workload) {
    ww_arena scratch = {0};
    ww_workload *scaled = ww_workload_copy(&scratch, workload);
    ww_workload_to_scale(scaled);
    ww_prediction prediction = ww_predict(scaled, NULL);
    double ns =
        (prediction.ns - prediction.term_ns[WW_BOUND_LAUNCH]) * workload->blocks / scaled->blocks;
    ww_arena_release(&scratch);
    return ns;
}

static const char *const BOUND_NAMES[] = {
#define WW_BOUND(id, name, meaning) name,
#include "model/bounds.def"
};

const char *ww_bound_name(ww_bound bound) {
    return BOUND_NAMES[bound];
}
