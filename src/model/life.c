/* Cuts the kernel into the stretches within which ptxas can move instructions, times each once, and
 * counts it as often as a block comes to it. A clock runs through them in layout order, so that a
 * load made in one stretch is waited for in a later one. An innermost loop is gone through twice:
 * as its first trip, and as all the others, which wait for the trip before. */
#include "model/life.h"

#include "base/bits.h"
#include "model/schedule.h"

#include <math.h>

typedef struct {
    ww_scheduler scheduler;
    const ww_workload *workload;
    const ww_record_instruction *code;
    ww_life life;
} walker;

static void describe_far(const ww_rates *rates, const ww_work_access *access,
                         ww_step_memory *step) {
    const ww_cache_flow *flow = &access->flow;
    step->is_far = true;
    step->hit_cycles =
        access->space == WW_RECORD_TEXTURE ? rates->texture_cycles : rates->l1_cycles;
    step->l1_miss = WW_MIN(1, flow->l1_missed_requests / access->requests);
    step->l2_miss = WW_MIN(1, flow->l2_missed_requests / access->requests);
    step->missed_lines = WW_MAX(1, flow->l2_requests / WW_MAX(flow->l1_missed_requests, 1));
    step->busy_cycles = WW_MAX(1, flow->l1_passes / access->requests);
    if (access->operation == WW_RECORD_ATOMIC) {
        step->hit_cycles = rates->atomic_cycles;
        step->l1_miss = 0;
    }
    step->hit_cycles += flow->host_sectors / WW_MAX(access->cost, 1) * 3 * rates->dram_cycles;
}

static ww_step_memory describe_access(const ww_rates *rates, const ww_work_access *access) {
    ww_step_memory step = {.is_shared = access->space == WW_RECORD_SHARED};
    double each = access->cost / access->requests;
    if (access->space == WW_RECORD_SHARED) {
        bool atomic = access->operation == WW_RECORD_ATOMIC;
        step.hit_cycles = atomic ? rates->shared_atomic_cycles : rates->shared_cycles;
        step.busy_cycles = 2 * each;
    } else if (access->space == WW_RECORD_CONSTANT) {
        double missed = WW_MIN(1, access->flow.l1_missed_requests / access->requests);
        step.hit_cycles =
            rates->constant_cycles * (1 - missed) + rates->constant_miss_cycles * missed;
        step.busy_cycles = each * rates->constant_address_cycles;
    } else if (access->operation == WW_RECORD_STORE) {
        step.busy_cycles = WW_MAX(1, access->flow.l1_passes / access->requests);
    } else {
        describe_far(rates, access, &step);
    }
    return step;
}

/* An instruction with several accesses waits for each in its share of its runs. */
static const ww_step_memory *describe_memory(ww_arena *arena, const ww_workload *workload) {
    ww_step_memory *steps = WW_NEW(arena, ww_step_memory, workload->item_count);
    for (size_t i = 0; i < workload->accesses.count; i++) {
        const ww_work_access *access = &workload->accesses.items[i];
        const ww_work_item *item = &workload->items[access->instruction];
        if (access->requests <= 0 || item->warps <= 0 || item->op.part == WW_PART_PLAIN)
            continue;
        ww_step_memory *sum = &steps[access->instruction];
        ww_step_memory step = describe_access(&workload->gpu->rates, access);
        double share = WW_MIN(1, access->requests / item->warps);
        sum->share = 1;
        sum->hit_cycles += share * step.hit_cycles;
        sum->busy_cycles += share * step.busy_cycles * workload->interleave;
        sum->l1_miss = WW_MIN(1, sum->l1_miss + share * step.l1_miss);
        sum->l2_miss = WW_MIN(1, sum->l2_miss + share * step.l2_miss);
        sum->missed_lines = WW_MAX(sum->missed_lines, step.missed_lines * workload->interleave);
        sum->is_far |= step.is_far;
        sum->is_shared |= step.is_shared;
    }
    return steps;
}

static bool ends_stretch(const walker *walk, uint32_t at) {
    const ww_machine_op *op = &walk->workload->items[at].op;
    const ww_record_instruction *next = &walk->code[at + 1];
    if (at + 1 == walk->workload->item_count || next->loop_first != next[-1].loop_first ||
        next->loop_end != next[-1].loop_end || op->part == WW_PART_COPY_WAIT)
        return true;
    if (op->part == WW_PART_BARRIER || op->part == WW_PART_FENCE || op->branches)
        return true;
    return op->part == WW_PART_JUMP ? !op->predicated : next->starts_block && op->issued_with == at;
}

static double block_warps(const ww_workload *workload) {
    return (double)ww_divide_up(workload->needs.threads, WW_RECORD_LANES);
}

static double barrier_cycles(const ww_workload *workload) {
    const ww_rates *rates = &workload->gpu->rates;
    return rates->barrier_cycles + (block_warps(workload) - 1) * rates->barrier_warp_cycles;
}

/* What the instruction that ends a stretch adds to it. */
static double ending_cycles(walker *walk, uint32_t last, double elapsed, double runs) {
    const ww_work_item *item = &walk->workload->items[last];
    const ww_rates *rates = &walk->workload->gpu->rates;
    ww_scheduler *scheduler = &walk->scheduler;
    if (item->warps <= 0)
        return 0;
    switch (item->op.part) {
    case WW_PART_JUMP:
        return item->op.predicated
                   ? 0
                   : rates->branch_cycles +
                         rates->alu_cycles * fmax(1, item->op.count[WW_UNIT_CONTROL]) +
                         rates->diverge_cycles * item->divergent_warps / item->warps;
    case WW_PART_BARRIER:
        walk->life.barriers += runs;
        walk->life.barrier_cycles += runs * barrier_cycles(walk->workload);
        return barrier_cycles(walk->workload);
    case WW_PART_FENCE:
        return item->op.latency_cycles;
    case WW_PART_COPY_WAIT: {
        bool all = !walk->code[last].operands.literals[0];
        double wait = all ? WW_MAX(0, scheduler->copies_ready - scheduler->clock - elapsed) : 0;
        scheduler->memory_wait_cycles += wait * runs;
        return wait;
    }
    default:
        return 0;
    }
}

/* `share` of the stretch's runs are counted. The clock moves by its chance of being on the way,
 * against `usual_rounds`. */
static void walk_stretch(walker *walk, ww_stretch stretch, double share, double usual_rounds) {
    const ww_workload *workload = walk->workload;
    double warps = 0;
    for (uint32_t at = stretch.first; at < stretch.end; at++) {
        stretch.rounds = WW_MAX(stretch.rounds, workload->items[at].rounds);
        warps = WW_MAX(warps, workload->items[at].warps);
    }
    stretch.runs =
        share * stretch.rounds / workload->blocks / stretch.copies / workload->interleave;
    if (stretch.runs <= 0)
        return;
    double cycles = ww_schedule(&walk->scheduler, stretch);
    cycles += ending_cycles(walk, stretch.end - 1, cycles, stretch.runs);
    walk->life.cycles += cycles * stretch.runs;
    walk->life.mean_cycles +=
        cycles * stretch.runs * WW_MIN(1, warps / stretch.rounds / block_warps(workload));
    walk->scheduler.clock += cycles * WW_MIN(1, stretch.rounds / usual_rounds);
}

static uint32_t stretch_end(const walker *walk, uint32_t at) {
    while (!ends_stretch(walk, at))
        at++;
    return at + 1;
}

static void walk_range(walker *walk, ww_stretch range, double share) {
    const ww_work_item *items = walk->workload->items;
    for (uint32_t at = range.first, end; at < range.end; at = end) {
        const ww_record_instruction *it = &walk->code[at];
        double usual = it->loop_end > at ? items[it->loop_first].rounds : walk->workload->blocks;
        end = stretch_end(walk, at);
        walk_stretch(walk, (ww_stretch){at, end, .copies = range.copies}, share,
                     WW_MAX(usual, 1e-9));
    }
}

static bool starts_innermost_loop(const walker *walk, uint32_t first) {
    const ww_record_instruction *loop = &walk->code[first];
    for (uint32_t at = first; at < loop->loop_end; at++)
        if (walk->code[at].loop_first != first || walk->code[at].loop_end != loop->loop_end)
            return false;
    return loop->loop_end > first;
}

static void walk_loop(walker *walk, uint32_t first) {
    const ww_work_item *items = walk->workload->items;
    ww_stretch loop = {first, walk->code[first].loop_end, .copies = 1};
    double rounds = items[first].rounds, entries = first ? items[first - 1].rounds : 0;
    if (rounds <= 0)
        return;
    entries = WW_MIN(entries > 0 ? entries : walk->workload->blocks, rounds);
    if (stretch_end(walk, first) == loop.end)
        while (2 * loop.copies <= items[first].op.unroll && 2 * loop.copies * entries <= rounds)
            loop.copies *= 2;
    double first_trips = entries * loop.copies / rounds;
    walk_range(walk, loop, first_trips);
    walk_range(walk, loop, 1 - first_trips);
}

static void add_new_barriers(walker *walk) {
    const ww_workload *workload = walk->workload;
    for (uint32_t at = 0; at < workload->item_count; at++) {
        double runs = workload->items[at].barriers * workload->items[at].rounds / workload->blocks;
        walk->life.barriers += runs;
        walk->life.barrier_cycles += runs * barrier_cycles(workload);
        walk->life.cycles += runs * barrier_cycles(workload);
        walk->life.mean_cycles += runs * barrier_cycles(workload);
    }
}

ww_life ww_life_of(ww_arena *scratch, const ww_workload *workload, double *waits) {
    walker walk = {.workload = workload, .code = workload->kernel->instructions};
    walk.scheduler = (ww_scheduler){
        .arena = scratch,
        .workload = workload,
        .memory = describe_memory(scratch, workload),
        .values = WW_NEW(scratch, ww_pending_value, workload->kernel->register_end + 1)};
    walk.scheduler.waits = waits;
    for (uint32_t at = 0, end; at < workload->item_count; at = end) {
        bool loops = starts_innermost_loop(&walk, at);
        end = loops ? walk.code[at].loop_end : stretch_end(&walk, at);
        if (loops)
            walk_loop(&walk, at);
        else
            walk_range(&walk, (ww_stretch){at, end, .copies = 1}, 1);
    }
    add_new_barriers(&walk);
    walk.life.memory_wait_cycles = walk.scheduler.memory_wait_cycles;
    walk.life.first_wait_cycles = walk.scheduler.first_wait_cycles;
    walk.life.dram_trips = walk.scheduler.dram_trips;
    return walk.life;
}
