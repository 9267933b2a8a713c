/* Divides each count by the rate of the part that serves it. */
#include "model/demand.h"

#include "base/bits.h"
#include "base/map.h"
#include "hardware/sizes.h"

#include <math.h>

enum { UNIFORM_CACHE_BYTES = 512 };

static const double SAMPLING_SLACK = 1.25;

/* What crosses between L1, L2 and DRAM. */
typedef struct {
    double shared_cycles, l1_cycles;
    double read_sectors, read_requests;
    double write_sectors, write_requests, partial_sectors;
    double atomic_sectors, atomic_requests, atomic_cycles;
    double dram_read_bytes, dram_write_bytes, scattered_bytes;
    double host_read_sectors, host_write_sectors;
    double constant_bytes; /* that one block reads */
    ww_arena arena;
    ww_map busy_lines; /* each a busy_line, by its turns */
} traffic;

/* The atomics that have the same busiest line. */
typedef struct {
    double turns, requests;
} busy_line;

static void add_instructions(const ww_workload *workload, ww_demand *demand) {
    static const ww_bound SERVED_BY[WW_UNITS] = {
        [WW_UNIT_FP32] = WW_BOUND_FP32,       [WW_UNIT_INTEGER] = WW_BOUND_INTEGER,
        [WW_UNIT_MULTIPLY] = WW_BOUND_FP32,   [WW_UNIT_FP16] = WW_BOUND_FP16,
        [WW_UNIT_FP64] = WW_BOUND_FP64,       [WW_UNIT_SPECIAL] = WW_BOUND_SPECIAL,
        [WW_UNIT_CONVERT] = WW_BOUND_SPECIAL, [WW_UNIT_MEMORY] = WW_BOUND_L1,
        [WW_UNIT_TEXTURE] = WW_BOUND_TEXTURE, [WW_UNIT_TENSOR] = WW_BOUND_TENSOR};
    const ww_gpu *gpu = workload->gpu;
    double cycles[WW_UNITS] = {0};
    for (uint32_t at = 0; at < workload->item_count; at++) {
        const ww_work_item *item = &workload->items[at];
        double warps = WW_MAX(item->warps, workload->items[item->op.issued_with].warps);
        for (int unit = 0; warps > 0 && unit < WW_UNITS; unit++) {
            if (!item->op.count[unit])
                continue;
            demand->instructions[unit] += warps * item->op.count[unit];
            cycles[unit] += warps * ww_unit_cycles(gpu, &item->op, unit);
        }
        demand->instructions[WW_UNIT_CONTROL] += item->warps * item->barriers;
    }
    /* Integers are multiplied on a part of the single-precision units. */
    cycles[WW_UNIT_FP32] +=
        cycles[WW_UNIT_MULTIPLY] * gpu->rates.multiply_lanes / gpu->rates.fp32_lanes;
    cycles[WW_UNIT_MULTIPLY] = WW_MAX(0, cycles[WW_UNIT_MULTIPLY] - cycles[WW_UNIT_FP32]);
    for (int unit = 0; unit < WW_UNIT_CONTROL; unit++)
        demand->sm_cycles[SERVED_BY[unit]] += cycles[unit];
}

/* The cache model gives a warp that updates one address one turn. Unless ptxas has one lane do it
 * for all, each lane takes its own. */
static double turns_for_one(const ww_workload *workload, const ww_work_access *access) {
    double uniform = access->flow.uniform_requests / access->requests;
    double lanes = WW_MAX(1, access->flow.lanes / access->requests);
    return workload->items[access->instruction].op.combines ? 1 : 1 + uniform * (lanes - 1);
}

static busy_line *busy_line_of(traffic *sum, const ww_work_access *access) {
    const double *key = &access->flow.hottest_line_turns;
    busy_line *line = ww_map_get(&sum->busy_lines, key, sizeof *key);
    if (!line)
        ww_map_put(&sum->arena, &sum->busy_lines, key, sizeof *key,
                   line = WW_NEW(&sum->arena, busy_line, 1));
    return line;
}

/* What an access's cost depends on in the others. */
static void add_common(const ww_workload *workload, traffic *sum) {
    for (size_t i = 0; i < workload->accesses.count; i++) {
        const ww_work_access *access = &workload->accesses.items[i];
        if (access->space == WW_RECORD_CONSTANT)
            sum->constant_bytes +=
                (access->flow.lanes - access->flow.block_repeats) * access->width_bytes;
        if (access->operation != WW_RECORD_ATOMIC || access->requests <= 0)
            continue;
        busy_line *line = busy_line_of(sum, access);
        line->turns += access->requests * turns_for_one(workload, access);
        line->requests += access->requests;
    }
    sum->constant_bytes /= workload->blocks;
}

static void add_atomic(const ww_workload *workload, const ww_work_access *access, traffic *sum) {
    const ww_rates *rates = &workload->gpu->rates;
    const ww_machine_op *op = &workload->items[access->instruction].op;
    const ww_cache_flow *flow = &access->flow;
    double turn_cycles =
        op->updates_float ? rates->atomic_float_cycles : rates->atomic_address_cycles;
    double queue_cycles = fmax(flow->hottest_address_turns * turn_cycles,
                               flow->hottest_line_turns * rates->atomic_line_cycles);
    double sectors = op->combines ? access->requests : access->cost;
    const busy_line *line = busy_line_of(sum, access);
    sum->atomic_cycles = fmax(sum->atomic_cycles, queue_cycles * (line->turns / line->requests));
    sum->atomic_sectors += sectors;
    sum->atomic_requests += fmin(sectors, fmax(flow->l2_requests, sectors / 4));
    sum->l1_cycles += sectors;
}

static void add_cached(const ww_work_access *access, traffic *sum) {
    const ww_cache_flow *flow = &access->flow;
    sum->l1_cycles += fmax(fmax(flow->l1_passes, access->requests), flow->l2_requests);
    if (access->operation == WW_RECORD_LOAD) {
        sum->read_sectors += flow->l2_sectors;
        sum->read_requests += flow->l2_requests;
    } else {
        sum->write_sectors += flow->l2_sectors;
        sum->write_requests += flow->l2_requests;
        sum->partial_sectors += flow->partial_sectors;
    }
}

/* A load at a fixed address is an operand, which costs nothing. One whose address is the same for
 * the warp goes through a far smaller cache than the others. That serves warps that read a table in
 * step, but not the blocks of several waves, nor warps that misses have set apart. */
static double constant_cycles(const ww_workload *workload, const ww_work_access *access,
                              const ww_machine_op *op, const traffic *sum) {
    const ww_gpu *gpu = workload->gpu;
    if (op->part == WW_PART_PLAIN)
        return 0;
    double cycles = access->cost * gpu->rates.constant_address_cycles +
                    access->flow.l2_requests * gpu->rates.constant_fill_cycles;
    bool in_step = workload->blocks <= gpu->sm_count * ww_occupancy_of(gpu, workload->needs).blocks;
    double room_bytes = in_step ? gpu->rates.constant_bytes : UNIFORM_CACHE_BYTES;
    if (!op->is_uniform || sum->constant_bytes <= SAMPLING_SLACK * room_bytes)
        return cycles;
    double misses = access->requests * WW_MAX(1, access->width_bytes / 8);
    return fmax(cycles, misses * gpu->rates.constant_uniform_cycles);
}

/* Each round of a compare-and-swap loop serves one lane of an address. */
static double shared_cycles(const ww_rates *rates, const ww_work_access *access,
                            const ww_machine_op *op) {
    if (access->operation != WW_RECORD_ATOMIC)
        return access->cost + access->idle_cost;
    double queue = fmax(1, access->flow.longest_queues / access->requests);
    if (op->retries)
        return access->requests * queue * rates->shared_atomic_cycles / 2;
    return (op->combines ? access->requests : access->cost) * rates->shared_atomic_wavefront_cycles;
}

static void add_access(const ww_workload *workload, const ww_work_access *access, traffic *sum,
                       ww_demand *demand) {
    const ww_rates *rates = &workload->gpu->rates;
    const ww_machine_op *op = &workload->items[access->instruction].op;
    const ww_cache_flow *flow = &access->flow;
    if (access->space == WW_RECORD_CONSTANT) {
        demand->sm_cycles[WW_BOUND_CONSTANT] += constant_cycles(workload, access, op, sum);
        return;
    }
    if (access->space == WW_RECORD_SHARED) {
        sum->shared_cycles += shared_cycles(rates, access, op);
        return;
    }
    if (access->operation == WW_RECORD_ATOMIC)
        add_atomic(workload, access, sum);
    else
        add_cached(access, sum);
    double dram_bytes = flow->dram_read_bytes + flow->dram_write_bytes;
    double cold_bytes = flow->cold_read_bytes + flow->cold_write_bytes;
    sum->dram_read_bytes += flow->dram_read_bytes;
    sum->dram_write_bytes += flow->dram_write_bytes;
    sum->scattered_bytes += dram_bytes * WW_MIN(1, flow->scattered_bytes / WW_MAX(cold_bytes, 1));
    *(access->operation == WW_RECORD_LOAD ? &sum->host_read_sectors : &sum->host_write_sectors) +=
        flow->host_sectors;
    demand->writes |= access->operation != WW_RECORD_LOAD;
}

/* Spills are whole lines of local memory. Each store goes on to L2; loads hit L1 as far as it holds
 * the spills of all the SM's threads, and L2 likewise for the whole GPU's. */
static void add_spills(const ww_workload *workload, uint32_t resident_blocks, traffic *sum,
                       ww_demand *demand) {
    const ww_rates *rates = &workload->gpu->rates;
    double warps = 0, rounds = 0;
    for (uint32_t at = 0; at < workload->item_count; at++) {
        warps += workload->items[at].op.spill_share * workload->items[at].warps;
        rounds += workload->items[at].op.spill_share * workload->items[at].rounds;
    }
    double stores = warps * workload->spill_store_bytes / WW_WORD_BYTES;
    double loads = warps * workload->spill_load_bytes / WW_WORD_BYTES;
    double waits = rounds / workload->blocks * workload->spill_load_bytes / WW_WORD_BYTES / 4;
    demand->instructions[WW_UNIT_MEMORY] += stores + loads;
    sum->l1_cycles += stores + loads;
    if (workload->spills_to_shared) {
        demand->spill_wait_cycles = waits * rates->shared_cycles;
        return;
    }
    double frame_bytes =
        WW_MIN(workload->spill_store_bytes,
               WW_MAX(workload->kernel->resources.stack_bytes, workload->spill_store_bytes / 2.0));
    double sm_bytes = frame_bytes * workload->needs.threads * resident_blocks;
    double room = rates->l1_bytes - (double)workload->needs.shared_bytes * resident_blocks;
    double l1_miss = fmin(1, fmax(0, 2 * sm_bytes / fmax(room, 1) - 1));
    double gpu_bytes = sm_bytes * fmin(workload->gpu->sm_count, workload->blocks / resident_blocks);
    double l2_miss = fmin(1, fmax(0, 2 * gpu_bytes / rates->l2_usable_bytes - 1));
    sum->write_requests += stores;
    sum->write_sectors += stores * WW_LINE_BYTES / WW_SECTOR_BYTES;
    sum->read_requests += loads * l1_miss;
    sum->read_sectors += loads * l1_miss * WW_LINE_BYTES / WW_SECTOR_BYTES;
    sum->dram_write_bytes += stores * WW_LINE_BYTES * l2_miss;
    demand->spill_wait_cycles = waits * (rates->l1_cycles + l1_miss * rates->l2_cycles);
}

static double dram_ns(const ww_rates *rates, const traffic *sum) {
    double paired = WW_MIN(sum->dram_read_bytes, sum->dram_write_bytes);
    return 2 * paired / rates->dram_copy_rate +
           (sum->dram_read_bytes - paired) / rates->dram_read_rate +
           (sum->dram_write_bytes - paired) / rates->dram_write_rate +
           sum->scattered_bytes *
               fmax(0, 1 / rates->dram_scattered_rate - 1 / rates->dram_read_rate);
}

/* A write costs L2 something for the request and something for each sector. The two follow from
 * its rates for requests of one sector and of four. */
static double write_cycles(const ww_rates *rates, const traffic *sum) {
    double sector = (4 / rates->l2_write_sectors - 1 / rates->l2_write_requests) / 3;
    double request = 1 / rates->l2_write_requests - sector;
    double partial = 1 / rates->l2_partial_writes - 1 / rates->l2_write_requests;
    return sum->write_requests * request + sum->write_sectors * sector +
           sum->partial_sectors * partial;
}

static void add_traffic(const ww_gpu *gpu, const traffic *sum, ww_demand *demand) {
    const ww_rates *rates = &gpu->rates;
    double *sm = demand->sm_cycles, *all = demand->gpu_cycles;
    double path_cycles = fmax(sm[WW_BOUND_L1], sum->shared_cycles + sum->l1_cycles);
    sm[WW_BOUND_L1] = 0;
    sm[sum->shared_cycles > sum->l1_cycles ? WW_BOUND_SHARED : WW_BOUND_L1] = path_cycles;
    sm[WW_BOUND_L2_READS] = sum->read_sectors * WW_SECTOR_BYTES / rates->l1_fill_bytes;
    sm[WW_BOUND_L2_WRITES] = sum->write_sectors * WW_SECTOR_BYTES / rates->l1_drain_bytes;
    all[WW_BOUND_L2_READS] = fmax(sum->read_sectors / rates->l2_read_sectors,
                                  sum->read_requests / rates->l2_read_requests);
    all[WW_BOUND_L2_WRITES] = write_cycles(rates, sum);
    all[WW_BOUND_ATOMICS] = fmax(sum->atomic_cycles, sum->atomic_sectors / rates->atomic_sectors);
    /* Requests of every kind look up the same tags. */
    ww_bound busiest =
        all[WW_BOUND_L2_READS] > all[WW_BOUND_L2_WRITES] ? WW_BOUND_L2_READS : WW_BOUND_L2_WRITES;
    double requests = sum->read_requests + sum->write_requests + sum->atomic_requests;
    busiest = all[WW_BOUND_ATOMICS] > all[busiest] ? WW_BOUND_ATOMICS : busiest;
    all[busiest] = fmax(all[busiest], requests / rates->l2_read_requests);
    all[WW_BOUND_DRAM] = dram_ns(rates, sum) * ww_cycles_per_ns(gpu);
    all[WW_BOUND_BUS] = fmax(sum->host_read_sectors / rates->pinned_upload_rate,
                             sum->host_write_sectors / rates->pinned_download_rate) *
                        WW_SECTOR_BYTES * ww_cycles_per_ns(gpu);
    demand->dram_bytes = sum->dram_read_bytes + sum->dram_write_bytes;
}

/* A shuffle takes a pass through L1, and so does an access that is issued with no lane enabled. */
static double passes_without_data(const ww_workload *workload) {
    double passes = 0;
    for (uint32_t at = 0; at < workload->item_count; at++) {
        const ww_work_item *item = &workload->items[at];
        double skipped = fmax(0, workload->items[item->op.issued_with].warps - item->warps);
        passes += item->op.count[WW_UNIT_MEMORY] *
                  (item->op.part == WW_PART_SHUFFLE ? item->warps : skipped);
    }
    return passes;
}

ww_demand ww_demand_of(const ww_workload *workload, uint32_t resident_blocks) {
    const ww_gpu *gpu = workload->gpu;
    ww_demand demand = {0};
    traffic sum = {0};
    add_instructions(workload, &demand);
    add_common(workload, &sum);
    sum.shared_cycles = passes_without_data(workload);
    for (size_t i = 0; i < workload->accesses.count; i++)
        if (workload->accesses.items[i].requests > 0)
            add_access(workload, &workload->accesses.items[i], &sum, &demand);
    if (workload->spill_store_bytes + workload->spill_load_bytes)
        add_spills(workload, resident_blocks, &sum, &demand);
    add_traffic(gpu, &sum, &demand);
    ww_arena_release(&sum.arena);
    for (int unit = 0; unit < WW_UNITS; unit++)
        demand.sm_cycles[WW_BOUND_ISSUE] += demand.instructions[unit] / gpu->partitions_per_sm;
    demand.gpu_cycles[WW_BOUND_BLOCKS] =
        workload->blocks * gpu->rates.block_ns * ww_cycles_per_ns(gpu);
    return demand;
}
