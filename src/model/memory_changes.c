/* The cache models are not run again. A fixed access is given the flow of a well-behaved one: whole
 * sectors, whole lines, and each byte that a block uses fetched once. It never moves more through
 * L2 or DRAM than it did, because what other blocks left in the caches is still there. */
#include "model/memory_changes.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "model/banks.h"

#include <math.h>

enum {
    LANES = WW_RECORD_LANES,
    LINES_IN_A_PASS = 4,
    SHUFFLES_IN_A_SUM = 5,
    FILL_INDEX_INSTRUCTIONS = 6,  /* for each load that fills a tile */
    HALO_INDEX_INSTRUCTIONS = 20, /* the same where the tile is not the shape of the block */
    TILE_UNROLL = 4               /* how much longer a round of the loop over a tile is */
};

ww_work_access *ww_workload_next(ww_workload *workload, const bool *chosen, ww_record_space space,
                                 size_t *at, size_t end) {
    while (*at < end) {
        ww_work_access *access = &workload->accesses.items[(*at)++];
        if (access->space == space && access->requests > 0 &&
            (!chosen || chosen[access->instruction]))
            return access;
    }
    return NULL;
}

static uint32_t distinct_units(const uint64_t *addresses, uint32_t lanes, uint32_t unit_bytes) {
    uint32_t count = 0;
    WW_EACH_BIT (lane, lanes) {
        bool seen = false;
        WW_EACH_BIT (earlier, lanes & ((1U << lane) - 1))
            seen |= addresses[earlier] / unit_bytes == addresses[lane] / unit_bytes;
        count += !seen;
    }
    return count;
}

ww_spread ww_spread_of(const uint64_t *addresses, uint32_t lanes, uint32_t width_bytes) {
    ww_bank_cost banks = {0};
    ww_bank_cost_add(&banks, addresses, lanes, WW_RECORD_STORE, width_bytes);
    uint32_t lines = distinct_units(addresses, lanes, WW_LINE_BYTES);
    return (ww_spread){distinct_units(addresses, lanes, WW_SECTOR_BYTES), lines,
                       distinct_units(addresses, lanes, 1) * width_bytes,
                       WW_MAX(banks.wavefronts, lines / LINES_IN_A_PASS)};
}

static double share_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void scale_instructions(ww_work_item *item, double factor) {
    for (int unit = 0; unit < WW_UNITS; unit++)
        item->op.count[unit] *= (float)factor;
}

static bool is_in_loop(const ww_workload *workload, uint32_t index) {
    const ww_record_instruction *instruction = &workload->kernel->instructions[index];
    return instruction->loop_first != instruction->loop_end;
}

void ww_workload_add(ww_workload *workload, uint32_t beside, const char *spelling, double count) {
    ww_work_item *item = &workload->items[beside];
    ww_machine_op added = ww_machine_op_of(workload->gpu, spelling);
    for (int unit = 0; unit < WW_UNITS; unit++)
        item->op.count[unit] += (float)(added.count[unit] * share_of(count, item->warps));
}

void ww_workload_add_chain(ww_workload *workload, uint32_t beside, const char *spelling,
                           double count) {
    ww_work_item *item = &workload->items[beside];
    ww_workload_add(workload, beside, spelling, count);
    item->op.latency_cycles += (float)(ww_machine_op_of(workload->gpu, spelling).latency_cycles *
                                       share_of(count, item->warps));
}

void ww_workload_add_access(ww_workload *workload, ww_work_access access) {
    ww_work_item *item = &workload->items[access.instruction];
    item->op.count[WW_UNIT_MEMORY] += (float)share_of(access.requests, item->warps);
    WW_PUSH(workload->arena, &workload->accesses, access);
}

void ww_workload_add_barriers(ww_workload *workload, uint32_t beside, double count) {
    workload->items[beside].barriers += share_of(count, workload->items[beside].warps);
}

double ww_workload_warps(const ww_workload *workload) {
    return workload->blocks * (double)ww_divide_up(workload->needs.threads, LANES);
}

void ww_workload_move(ww_workload *workload, ww_work_access *access, ww_record_space space,
                      double cost) {
    static const char *const SPELLINGS[][WW_RECORD_STORE + 1] = {
        [WW_RECORD_GLOBAL] = {"ld.global.nc.u32", "st.global.u32"},
        [WW_RECORD_SHARED] = {"ld.shared.u32", "st.shared.u32"},
        [WW_RECORD_CONSTANT] = {"ld.const.u32"}};
    if (access->operation != WW_RECORD_ATOMIC)
        ww_workload_respell(workload, access->instruction, SPELLINGS[space][access->operation]);
    access->space = space;
    access->cost = cost * access->requests;
    access->ideal_cost = access->requests;
    access->flow = (ww_cache_flow){.lanes = access->flow.lanes,
                                   .block_repeats = access->flow.block_repeats,
                                   .lines = access->requests};
}

typedef struct {
    double l2, dram, cold; /* bytes */
} movement;

static movement movement_of(const ww_work_access *access) {
    const ww_cache_flow *flow = &access->flow;
    bool loads = access->operation == WW_RECORD_LOAD;
    return (movement){flow->l2_sectors * WW_SECTOR_BYTES,
                      loads ? flow->dram_read_bytes : flow->dram_write_bytes,
                      loads ? flow->cold_read_bytes : flow->cold_write_bytes};
}

/* Gives an access whose requests, cost and lines are settled the flow of these bytes. */
static void set_movement(ww_work_access *access, movement bytes) {
    ww_cache_flow *flow = &access->flow;
    double request_bytes = WW_SECTOR_BYTES * share_of(access->cost, access->requests);
    double on_host = fmin(share_of(flow->host_sectors, flow->l2_sectors), 1);
    double scattered =
        share_of(flow->scattered_bytes, flow->cold_read_bytes + flow->cold_write_bytes);
    *flow = (ww_cache_flow){.scattered_bytes = scattered * bytes.cold,
                            .lines = flow->lines,
                            .l1_passes = flow->l1_passes,
                            .lanes = flow->lanes,
                            .block_repeats = flow->block_repeats,
                            .l2_sectors = bytes.l2 / WW_SECTOR_BYTES};
    flow->l2_requests = flow->l2_sectors * share_of(flow->lines, access->cost);
    flow->host_sectors = on_host * flow->l2_sectors;
    if (access->operation != WW_RECORD_LOAD) {
        flow->dram_write_bytes = bytes.dram;
        flow->cold_write_bytes = bytes.cold;
        return;
    }
    flow->dram_read_bytes = bytes.dram;
    flow->cold_read_bytes = bytes.cold;
    flow->l1_missed_requests = fmin(access->requests, share_of(bytes.l2, request_bytes));
    flow->l2_missed_requests = fmin(access->requests, share_of(bytes.dram, request_bytes));
    flow->cold_missed_requests = fmin(access->requests, share_of(bytes.cold, request_bytes));
}

void ww_workload_thin(ww_workload *workload, ww_work_access *access, double share) {
    movement bytes = movement_of(access);
    scale_instructions(&workload->items[access->instruction], share);
    ww_work_access_scale(access, share);
    bytes.l2 = fmin(bytes.l2, access->cost * WW_SECTOR_BYTES);
    double partial_sectors = access->flow.partial_sectors;
    set_movement(access, bytes);
    access->flow.partial_sectors = partial_sectors;
}

/* Its sectors are consecutive. */
static void put_in_order(ww_work_access *access, double sectors) {
    if (access->cost >= 2 * access->ideal_cost)
        access->flow.scattered_bytes = 0;
    access->cost = access->ideal_cost = sectors;
    access->flow.lines = access->flow.l1_passes =
        fmax(access->requests, sectors * WW_SECTOR_BYTES / WW_LINE_BYTES);
}

static double fresh_lanes(const ww_work_access *access) {
    return fmax(access->flow.lanes - access->flow.block_repeats, 0);
}

/* What must pass between L1 and L2. Every store does. */
static double needed_bytes(const ww_work_access *access) {
    return access->operation == WW_RECORD_LOAD ? fresh_lanes(access) * access->width_bytes
                                               : access->ideal_cost * WW_SECTOR_BYTES;
}

/* The first access to a sector was charged for all of it, so the accesses are taken together. */
static void coalesce_all(ww_workload *workload, const bool *chosen, ww_record_operation operation) {
    movement moved = {0};
    double needed = 0;
    WW_EACH_CHOSEN (access, workload, chosen, WW_RECORD_GLOBAL)
        if (access->operation == operation) {
            movement own = movement_of(access);
            moved = (movement){moved.l2 + own.l2, moved.dram + own.dram, moved.cold + own.cold};
            needed += needed_bytes(access);
        }
    double cold = fmin(share_of(moved.cold, needed), 1);
    movement rate = {fmin(share_of(moved.l2, needed), 1),
                     cold * fmin(share_of(moved.dram, moved.cold), 1), cold};
    WW_EACH_CHOSEN (access, workload, chosen, WW_RECORD_GLOBAL)
        if (access->operation == operation) {
            double bytes = needed_bytes(access);
            put_in_order(access, access->ideal_cost);
            set_movement(access, (movement){rate.l2 * bytes, rate.dram * bytes, rate.cold * bytes});
        }
}

void ww_workload_coalesce(ww_workload *workload, const bool *chosen) {
    coalesce_all(workload, chosen, WW_RECORD_LOAD);
    coalesce_all(workload, chosen, WW_RECORD_STORE);
}

void ww_work_access_respread(ww_work_access *access, ww_spread spread, double data) {
    movement bytes = movement_of(access);
    bool loads = access->operation == WW_RECORD_LOAD;
    if (access->cost >= 2 * access->requests * spread.sectors)
        access->flow.scattered_bytes = 0;
    access->cost = access->requests * spread.sectors;
    access->ideal_cost = access->requests * (double)ww_divide_up(spread.bytes, WW_SECTOR_BYTES);
    access->flow.lines = access->requests * spread.lines;
    access->flow.l1_passes = access->requests * spread.l1_passes;
    bytes.l2 = access->cost * WW_SECTOR_BYTES;
    if (loads && access->cost <= access->ideal_cost + access->requests)
        bytes.l2 = fmin(bytes.l2, data * needed_bytes(access));
    double kept = fmin(share_of(bytes.l2, bytes.cold), 1);
    set_movement(access, (movement){bytes.l2, kept * bytes.dram, kept * bytes.cold});
    if (!loads && spread.bytes <= spread.sectors * WW_SECTOR_BYTES / 2)
        access->flow.partial_sectors = access->cost;
}

static ww_work_access shared_like(const ww_work_access *global, ww_record_operation operation) {
    double wavefronts =
        fmax(global->requests, global->ideal_cost * WW_SECTOR_BYTES / WW_LINE_BYTES);
    return (ww_work_access){.instruction = global->instruction,
                            .space = WW_RECORD_SHARED,
                            .operation = operation,
                            .width_bytes = global->width_bytes,
                            .requests = global->requests,
                            .cost = wavefronts,
                            .ideal_cost = wavefronts};
}

/* Shared addresses in a loop over a tile are constants, and the loop is unrolled. */
static void simplify_loop(ww_workload *workload, uint32_t inside, bool *done) {
    const ww_record_instruction *code = workload->kernel->instructions;
    for (uint32_t i = code[inside].loop_first; i < code[inside].loop_end; i++) {
        if (!done[i] && !code[i].reads_data && workload->items[i].op.part == WW_PART_PLAIN)
            for (int unit = WW_UNIT_INTEGER; unit <= WW_UNIT_MULTIPLY; unit++)
                workload->items[i].op.count[unit] /= TILE_UNROLL;
        done[i] = true;
    }
}

/* At the barrier, a block waits for the slowest of its warps' requests. */
static void wait_together(const ww_workload *workload, const ww_work_access *access,
                          double *missed) {
    double warps = ww_workload_warps(workload) / workload->blocks;
    *missed = access->requests * (1 - pow(1 - fmin(share_of(*missed, access->requests), 1), warps));
}

/* Leaves the global access with the lanes that fill or empty the tile. */
static void stage_access(ww_workload *workload, ww_work_access *global, bool wide) {
    ww_work_access use = shared_like(global, global->operation);
    if (wide) {
        use.requests *= (double)global->width_bytes / WW_VECTOR_BYTES;
        use.cost = use.ideal_cost = 2 * use.requests;
        use.width_bytes = WW_VECTOR_BYTES;
    }
    bool loads = global->operation == WW_RECORD_LOAD;
    double lanes = loads ? fresh_lanes(global) : global->flow.lanes;
    scale_instructions(&workload->items[global->instruction],
                       share_of(lanes / LANES, global->requests));
    global->requests = lanes / LANES;
    put_in_order(global, lanes * global->width_bytes / WW_SECTOR_BYTES);
    wait_together(workload, global, &global->flow.l1_missed_requests);
    wait_together(workload, global, &global->flow.l2_missed_requests);
    wait_together(workload, global, &global->flow.cold_missed_requests);
    ww_work_access fill = shared_like(global, loads ? WW_RECORD_STORE : WW_RECORD_LOAD);
    ww_workload_add_access(workload, use);
    ww_workload_add_access(workload, fill);
}

void ww_workload_stage(ww_workload *workload, const bool *chosen, const bool *wide) {
    bool *done = WW_NEW(workload->arena, bool, workload->item_count);
    double fills = 0, uses = 0, most_warps = 0, warps = ww_workload_warps(workload);
    uint32_t busiest = 0, width_bytes = WW_WORD_BYTES;
    ww_workload_coalesce(workload, chosen);
    WW_EACH_CHOSEN (access, workload, chosen, WW_RECORD_GLOBAL) {
        uint32_t index = access->instruction;
        fills += (access->operation == WW_RECORD_LOAD ? fresh_lanes(access) : access->flow.lanes) /
                 LANES;
        uses += access->requests;
        width_bytes = WW_MAX(width_bytes, access->width_bytes);
        if (workload->items[index].warps > most_warps) {
            most_warps = workload->items[index].warps;
            busiest = index;
        }
        simplify_loop(workload, index, done);
        stage_access(workload, access, wide && wide[index]);
    }
    /* A tile that is filled once and read several times has a halo, which takes a second trip. */
    bool halo = fills < 3 * warps && uses > 2 * fills;
    ww_workload_add(workload, busiest, "add.s32",
                    fills * (halo ? HALO_INDEX_INSTRUCTIONS : FILL_INDEX_INSTRUCTIONS));
    if (halo)
        workload->items[busiest].op.latency_cycles +=
            (float)(workload->gpu->rates.l2_cycles * share_of(warps, most_warps));
    ww_workload_add_barriers(workload, busiest,
                             is_in_loop(workload, busiest) && !halo ? fmax(fills, warps) : warps);
    workload->needs.shared_bytes += 2ULL * workload->needs.threads * width_bytes;
}

/* What stood outside the loops is now done by every warp for one element. */
void ww_workload_warp_for_thread(ww_workload *workload) {
    WW_EACH_CHOSEN (access, workload, NULL, WW_RECORD_GLOBAL) {
        bool broadcast = access->cost <= access->requests;
        if (!is_in_loop(workload, access->instruction)) {
            movement bytes = movement_of(access);
            access->requests *= LANES;
            put_in_order(access, access->requests);
            bool stores = access->operation == WW_RECORD_STORE;
            bytes.l2 = stores ? access->cost * WW_SECTOR_BYTES : bytes.l2;
            set_movement(access, bytes);
            access->flow.partial_sectors = stores ? access->cost : 0;
        } else if (broadcast) {
            put_in_order(access, access->requests * access->width_bytes);
        }
    }
    uint32_t last = 0;
    for (uint32_t i = 0; i < workload->item_count; i++) {
        ww_work_item *item = &workload->items[i];
        if (is_in_loop(workload, i) || item->warps <= 0)
            continue;
        item->warps *= LANES;
        item->threads *= LANES;
        item->rounds *= LANES;
        last = item->op.part == WW_PART_PLAIN ? i : last;
    }
    workload->blocks *= LANES;
    double shuffles = SHUFFLES_IN_A_SUM * ww_workload_warps(workload);
    ww_workload_add_chain(workload, last, "shfl.sync.down.b32", shuffles);
    ww_workload_add_chain(workload, last, "add.f32", shuffles);
}

static ww_work_access *global_access_of(ww_workload *workload, uint32_t instruction) {
    WW_EACH_CHOSEN (access, workload, NULL, WW_RECORD_GLOBAL)
        if (access->instruction == instruction)
            return access;
    return NULL;
}

void ww_workload_join(ww_workload *workload, const uint32_t *instructions, uint32_t count) {
    uint32_t first = instructions[0];
    for (uint32_t i = 1; i < count; i++)
        first = WW_MIN(first, instructions[i]);
    ww_work_access *joined = global_access_of(workload, first);
    if (!joined)
        return;
    movement bytes = movement_of(joined);
    for (uint32_t i = 0; i < count; i++) {
        ww_work_access *part = global_access_of(workload, instructions[i]);
        if (!part || part == joined)
            continue;
        movement more = movement_of(part);
        bytes = (movement){bytes.l2 + more.l2, bytes.dram + more.dram, bytes.cold + more.cold};
        ww_work_access_scale(part, 0);
        ww_workload_respell(workload, instructions[i], NULL);
    }
    joined->width_bytes *= count;
    joined->ideal_cost = fmin(joined->ideal_cost * count, joined->cost);
    joined->flow.l1_passes =
        fmax(joined->flow.l1_passes, joined->requests * joined->width_bytes / WW_WORD_BYTES);
    bytes.l2 = fmin(bytes.l2, joined->cost * WW_SECTOR_BYTES);
    set_movement(joined, bytes);
    if (joined->operation == WW_RECORD_STORE && joined->cost >= 2 * joined->ideal_cost)
        joined->flow.partial_sectors = joined->cost;
}

void ww_workload_coarsen(ww_workload *workload, double factor, const float *copies) {
    workload->blocks = fmax(workload->blocks / factor, 1);
    for (uint32_t i = 0; i < workload->item_count; i++) {
        ww_work_item *item = &workload->items[i];
        item->warps /= factor;
        item->threads /= factor;
        item->rounds /= factor;
        item->divergent_warps /= factor;
        scale_instructions(item, copies[i]);
    }
    for (size_t i = 0; i < workload->accesses.count; i++) {
        ww_work_access *access = &workload->accesses.items[i];
        movement bytes = movement_of(access);
        double share = copies[access->instruction] / factor;
        ww_work_access_scale(access, share);
        if (access->space == WW_RECORD_GLOBAL && share < 1) {
            bytes.l2 = fmax(share * bytes.l2, fmin(bytes.l2, bytes.cold));
            set_movement(access, bytes);
        }
    }
}
