/* Builds a workload from counts, and makes the changes that many fixes share. */
#include "model/workload.h"

#include "base/bits.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* Enough that a fix may still divide the grid several times. */
enum { WAVES_AT_SCALE = 64 };

ww_workload *ww_workload_create(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel,
                                const ww_machine_op *ops, ww_work_shape shape) {
    const ww_record_resources *resources = &kernel->resources;
    ww_workload *workload = WW_NEW(arena, ww_workload, 1);
    *workload = (ww_workload){
        .arena = arena,
        .gpu = gpu,
        .kernel = kernel,
        .blocks = shape.blocks,
        .needs = {.threads = shape.threads,
                  .registers = resources->registers,
                  .barriers = resources->barriers,
                  .shared_bytes = (uint64_t)resources->shared_bytes + shape.dynamic_shared_bytes},
        .longest_block = 1,
        .spill_store_bytes = resources->spill_store_bytes,
        .spill_load_bytes = resources->spill_load_bytes,
        .interleave = 1,
        .item_count = ww_record_length(kernel->instructions)};
    workload->items = WW_NEW(arena, ww_work_item, workload->item_count + 1);
    for (uint32_t i = 0; i < workload->item_count; i++)
        workload->items[i].op = ops[i];
    return workload;
}

void ww_workload_add_tally(ww_workload *workload, uint32_t instruction,
                           const ww_record_tally *tally, double weight) {
    ww_work_item *item = &workload->items[instruction];
    item->warps += weight * (double)tally->warps;
    item->threads += weight * (double)tally->guarded_threads;
    item->divergent_warps += weight * (double)tally->divergent_warps;
    item->rounds += weight * (double)tally->rounds;
}

/* A group of lanes that a wide access leaves out is not counted as a wavefront, but takes its time.
 */
static double idle_wavefronts(const ww_record_access *access) {
    enum { WAVEFRONT_BYTES = 128 };
    uint32_t group = WAVEFRONT_BYTES / WW_MIN(access->width_bytes, 16), idle = 0;
    uint32_t lanes = access->first.warp.lanes;
    if (access->space != WW_RECORD_SHARED || __builtin_popcount(lanes) < (int)group)
        return 0;
    for (uint32_t first = 0; group < WW_RECORD_LANES && first < WW_RECORD_LANES; first += group)
        idle += !(lanes >> first & ((1U << group) - 1));
    return idle;
}

void ww_workload_add_traffic(ww_workload *workload, const ww_record_access *access,
                             ww_record_cost cost, const ww_cache_flow *flow, double weight) {
    double requests = weight * (double)cost.requests;
    ww_work_access added = {.instruction = access->instruction,
                            .space = access->space,
                            .operation = access->operation,
                            .width_bytes = access->width_bytes,
                            .requests = requests,
                            .cost = weight * (double)cost.cost * access->cost_factor,
                            .ideal_cost = weight * (double)cost.ideal_cost * access->ideal_factor,
                            .idle_cost = requests * idle_wavefronts(access)};
    ww_cache_flow_add(&added.flow, flow, weight);
    if (requests > 0)
        WW_PUSH(workload->arena, &workload->accesses, added);
}

/* Makes one of the entries that several processes gave for the same access. */
static void join_accesses(ww_workload *workload) {
    size_t *place = WW_NEW(workload->arena, size_t, workload->item_count), kept = 0;
    for (size_t i = 0; i < workload->accesses.count; i++) {
        ww_work_access access = workload->accesses.items[i];
        ww_work_access *known = &workload->accesses.items[place[access.instruction]];
        if (place[access.instruction] >= kept || known->instruction != access.instruction ||
            known->space != access.space || known->operation != access.operation) {
            place[access.instruction] = kept;
            workload->accesses.items[kept++] = access;
            continue;
        }
        known->requests += access.requests;
        known->cost += access.cost;
        known->ideal_cost += access.ideal_cost;
        known->idle_cost += access.idle_cost;
        ww_cache_flow_add(&known->flow, &access.flow, 1);
    }
    workload->accesses.count = kept;
}

/* How often a loop polls depends on how the emulator's threads happened to run. On a GPU it looks
 * once in vain, and again. */
void ww_workload_finish(ww_workload *workload, double longest_block) {
    enum { POLLS = 2 };
    const ww_work_access *accesses = workload->accesses.items;
    size_t *ordered = &workload->ordered_count;
    while (*ordered < workload->accesses.count &&
           (!*ordered || accesses[*ordered - 1].instruction <= accesses[*ordered].instruction))
        ++*ordered;
    workload->longest_block = fmax(1, longest_block);
    for (uint32_t at = 1; at < workload->item_count; at++) {
        const ww_work_item *item = &workload->items[at];
        if (!item->op.polls || item->warps <= 0)
            continue;
        double entries = item[-1].warps > 0 ? item[-1].warps : workload->blocks;
        ww_workload_repeat(workload, at, workload->kernel->instructions[at].loop_end,
                           fmin(1, POLLS * entries / item->warps));
        workload->longest_block = 1;
    }
}

static double profile_instructions(const ww_run_shape *shape) {
    double sum = 0;
    for (size_t p = 0; p < shape->profiles.count; p++)
        for (uint32_t i = 0; i < shape->kernel->instruction_count; i++)
            sum += (double)shape->profiles.items[p]->tallies[i].warps;
    return sum;
}

/* A pooled profile holds other shapes' counts too, so this shape takes its share of it. */
ww_workload *ww_workload_of(ww_arena *arena, const ww_gpu *gpu, const ww_run_shape *shape) {
    double instructions = profile_instructions(shape);
    if (!gpu || !instructions || !shape->launches)
        return NULL;
    double weight = (double)shape->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS] / instructions /
                    (double)shape->launches;
    const ww_record_kernel *kernel = shape->kernel->code;
    ww_work_shape launch = {(double)ww_record_volume(shape->grid), ww_record_volume(shape->block),
                            shape->dynamic_shared_bytes};
    ww_workload *workload =
        ww_workload_create(arena, gpu, kernel, ww_machine_ops(arena, gpu, kernel), launch);
    for (size_t p = 0; p < shape->profiles.count; p++) {
        const ww_run_profile *profile = shape->profiles.items[p];
        for (uint32_t i = 0; i < workload->item_count; i++)
            ww_workload_add_tally(workload, i, &profile->tallies[i], weight);
        for (size_t i = 0; i < profile->traffic.count; i++) {
            const ww_record_traffic *traffic = profile->traffic.items[i];
            ww_workload_add_traffic(workload, traffic->access, traffic->total, &traffic->flow,
                                    weight);
        }
    }
    join_accesses(workload);
    if (!workload->blocks)
        workload->blocks = fmax(1, workload->items[0].rounds);
    ww_workload_finish(workload, shape->time.longest_blocks /
                                     (double)WW_MAX(shape->time.predicted_launches, 1));
    return workload;
}

ww_workload *ww_workload_copy(ww_arena *arena, const ww_workload *workload) {
    ww_workload *copy = ww_arena_copy(arena, workload, sizeof *workload);
    copy->arena = arena;
    copy->items =
        ww_arena_copy(arena, workload->items, (workload->item_count + 1) * sizeof(ww_work_item));
    memset(&copy->accesses, 0, sizeof copy->accesses);
    for (size_t i = 0; i < workload->accesses.count; i++)
        WW_PUSH(arena, &copy->accesses, workload->accesses.items[i]);
    return copy;
}

static size_t first_access_from(const ww_workload *workload, uint32_t instruction) {
    size_t low = 0, high = workload->ordered_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (workload->accesses.items[middle].instruction < instruction)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ww_work_access *ww_workload_access_in(ww_workload *workload, uint32_t first, uint32_t end,
                                      size_t *at) {
    if (!*at)
        *at = first_access_from(workload, first);
    while (*at < workload->accesses.count) {
        ww_work_access *access = &workload->accesses.items[(*at)++];
        if (access->instruction >= first && access->instruction < end)
            return access;
        *at = WW_MAX(*at, workload->ordered_count);
    }
    return NULL;
}

void ww_work_access_scale(ww_work_access *access, double factor) {
    ww_cache_flow flow = {0};
    ww_cache_flow_add(&flow, &access->flow, factor);
    access->flow = flow;
    access->requests *= factor;
    access->cost *= factor;
    access->ideal_cost *= factor;
    access->idle_cost *= factor;
}

void ww_workload_repeat(ww_workload *workload, uint32_t first, uint32_t end, double factor) {
    for (ww_work_item *item = &workload->items[first]; item < &workload->items[end]; item++) {
        item->warps *= factor;
        item->threads *= factor;
        item->divergent_warps *= factor;
        item->rounds *= factor;
    }
    ww_work_access *access;
    for (size_t at = 0; (access = ww_workload_access_in(workload, first, end, &at));)
        ww_work_access_scale(access, factor);
}

/* An address that has more turns than one block makes is shared by the blocks, and gets busier as
 * they grow in number; another one does not. */
static void to_cold(ww_cache_flow *flow, double blocks, double factor) {
    flow->l2_missed_requests = flow->cold_missed_requests;
    flow->dram_read_bytes = flow->cold_read_bytes;
    flow->dram_write_bytes = flow->cold_write_bytes;
    if (blocks > 1 && flow->hottest_line_turns < WW_RECORD_LANES * factor &&
        flow->hottest_line_turns < blocks * factor) {
        flow->hottest_address_turns /= factor;
        flow->hottest_line_turns /= factor;
    }
}

static bool reads_block_index(const ww_workload *workload) {
    for (uint32_t at = 0; at < workload->item_count; at++) {
        const char *symbol = workload->kernel->instructions[at].symbol;
        if (symbol && ww_starts_with(symbol, "%ctaid"))
            return true;
    }
    return false;
}

void ww_workload_to_scale(ww_workload *workload) {
    if (workload->blocks <= 1 && !reads_block_index(workload))
        return;
    double blocks = workload->blocks;
    double held =
        workload->gpu->sm_count * WW_MAX(ww_occupancy_of(workload->gpu, workload->needs).blocks, 1);
    double factor = fmax(1, WAVES_AT_SCALE * held / blocks);
    ww_workload_repeat(workload, 0, workload->item_count, factor);
    workload->blocks *= factor;
    for (size_t i = 0; i < workload->accesses.count; i++)
        to_cold(&workload->accesses.items[i].flow, blocks, factor);
}

static void pack_access(ww_work_access *access, double packing) {
    access->requests *= packing;
    access->flow.l1_missed_requests *= packing;
    access->flow.l2_missed_requests *= packing;
    access->flow.cold_missed_requests *= packing;
    if (access->cost > access->ideal_cost * 1.5)
        return;
    double bytes = access->flow.lanes * access->width_bytes;
    double least = access->space == WW_RECORD_GLOBAL ? fmin(1, bytes / 32 / access->cost) : 0;
    access->cost *= fmax(packing, least);
    access->ideal_cost *= fmax(packing, least);
    access->flow.l2_sectors *= fmax(packing, least);
    access->flow.partial_sectors *= least < 1 ? packing : 1;
    access->flow.lines *= fmax(packing, least / 4);
    access->flow.l2_requests *= fmax(packing, least / 4);
}

static double lanes_per_warp(uint32_t threads) {
    return (double)threads / (double)ww_divide_up(threads, WW_RECORD_LANES);
}

void ww_workload_reblock(ww_workload *workload, uint32_t threads) {
    double more_blocks = (double)workload->needs.threads / threads;
    double packing = lanes_per_warp(workload->needs.threads) / lanes_per_warp(threads);
    double blocks = fmax(1, workload->blocks * more_blocks), same_rounds = 0, rounds = 0;
    for (uint32_t i = 0; i < workload->item_count; i++) {
        ww_work_item *item = &workload->items[i];
        item->warps *= packing;
        item->divergent_warps *= packing;
        same_rounds += item->rounds * blocks / workload->blocks;
        item->rounds = fmin(item->rounds * blocks / workload->blocks, item->warps);
        rounds += item->rounds;
    }
    /* Where only some warps work, the mean block gets shorter, and the longest does not. */
    if (rounds > 0)
        workload->longest_block *= same_rounds / rounds;
    for (size_t i = 0; packing < 1 && i < workload->accesses.count; i++)
        pack_access(&workload->accesses.items[i], packing);
    workload->blocks = blocks;
    workload->needs.threads = threads;
}

void ww_workload_respell(ww_workload *workload, uint32_t instruction, const char *spelling) {
    ww_machine_op *op = &workload->items[instruction].op, old = *op;
    *op = spelling ? ww_machine_op_of(workload->gpu, spelling) : (ww_machine_op){0};
    op->issued_with = old.issued_with;
    op->spill_share = old.spill_share;
    op->unroll = old.unroll;
}

void ww_workload_set_spills(ww_workload *workload, const ww_record_spill *spills,
                            uint32_t store_bytes, uint32_t load_bytes) {
    const float *shares =
        ww_spill_shares(workload->arena, workload->kernel, spills, store_bytes + load_bytes);
    for (uint32_t i = 0; i < workload->item_count; i++)
        workload->items[i].op.spill_share = shares[i];
    workload->spill_store_bytes = store_bytes;
    workload->spill_load_bytes = load_bytes;
}
