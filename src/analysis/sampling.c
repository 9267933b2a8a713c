/* The spread goes round the grid in steps of its golden section, made coprime with its size. Every
 * stretch of such a walk is evenly spaced, it meets every remainder of every dimension alike, and
 * it comes to no block twice. */
#include "analysis/sampling.h"

#include "analysis/cache/plan.h"

enum { SAMPLED_THREADS = 1 << 17, FEWEST_BLOCKS = 256 };

#define GOLDEN_SECTION 0.6180339887498949

/* A grid that is not much larger is run whole, which makes its counts exact. */
static uint64_t size_of_sample(const ww_launch *launch) {
    uint64_t total = ww_dim3_volume(launch->grid);
    uint64_t count = SAMPLED_THREADS / ww_dim3_volume(launch->block);
    count = WW_MIN(WW_MAX(count, FEWEST_BLOCKS), WW_MAX_SAMPLED_BLOCKS / 2);
    return total <= 2 * count ? total : count;
}

static bool are_coprime(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a == 1;
}

/* A group's blocks stay together, in ascending order. */
static uint64_t list_planned(const ww_block_plan *plan, uint64_t *blocks) {
    uint64_t count = 0;
    for (unsigned group = 0; count < plan->count; group++)
        for (uint32_t i = 0; i < plan->count; i++)
            if (plan->groups[i] == group)
                blocks[count++] = plan->blocks[i];
    return count;
}

uint64_t ww_sample_list(const ww_launch *launch, uint64_t *blocks, uint64_t wanted) {
    ww_block_plan plan = ww_plan_blocks(launch->grid, launch->block);
    uint64_t total = ww_dim3_volume(launch->grid);
    uint64_t count = list_planned(&plan, blocks), step = (uint64_t)((double)total * GOLDEN_SECTION);
    while (!are_coprime(step, total))
        step++;
    for (uint64_t block = step % total; count < wanted; block = (block + step) % total)
        if (ww_plan_find(&plan, block) < 0)
            blocks[count++] = block;
    return count;
}

ww_block_sample ww_sample_spread(const ww_launch *launch, uint64_t *blocks) {
    return (ww_block_sample){.blocks = blocks,
                             .count = ww_sample_list(launch, blocks, size_of_sample(launch)),
                             .least = ww_plan_blocks(launch->grid, launch->block).count};
}

ww_block_sample ww_sample_from_start(const ww_launch *launch) {
    uint64_t total = ww_dim3_volume(launch->grid);
    return (ww_block_sample){
        .count = total <= launch->machine.resident_blocks ? total : size_of_sample(launch)};
}

static void scale(uint64_t *count, double factor) {
    *count = (uint64_t)((double)*count * factor + 0.5);
}

void ww_sample_scale(const ww_launch *launch, uint64_t blocks, ww_site_counts *sites,
                     ww_traffic *const *traffic, size_t traffic_count) {
    double factor = (double)ww_dim3_volume(launch->grid) / (double)WW_MAX(blocks, 1);
    for (ww_site_counts *site = sites; site < sites + launch->kernel->sites.count; site++) {
        scale(&site->warps, factor);
        scale(&site->threads, factor);
        scale(&site->guarded_threads, factor);
        scale(&site->rounds, factor);
        scale(&site->divergent_warps, factor);
    }
    for (size_t i = 0; i < traffic_count; i++) {
        scale(&traffic[i]->requests, factor);
        scale(&traffic[i]->cost, factor);
        scale(&traffic[i]->ideal_cost, factor);
    }
}
