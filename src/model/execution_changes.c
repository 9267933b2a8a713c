/* Each change keeps the kernel's instructions in their places, and alters what they stand for. */
#include "model/execution_changes.h"

#include "base/bits.h"

#include <math.h>

enum { SHUFFLE_STEPS = 5, BLOCK_SUM_INDEXING = 8 };

void ww_workload_drop(ww_workload *workload, uint32_t instruction) {
    bool accesses = workload->items[instruction].op.part != WW_PART_PLAIN;
    ww_workload_respell(workload, instruction, NULL);
    ww_work_access *access;
    for (size_t at = 0;
         accesses && (access = ww_workload_access_in(workload, instruction, instruction + 1, &at));)
        ww_work_access_scale(access, 0);
}

void ww_workload_lighten(ww_workload *workload, uint32_t instruction, double share) {
    ww_machine_op *op = &workload->items[instruction].op;
    for (int unit = 0; unit < WW_UNITS; unit++)
        op->count[unit] *= (float)share;
    op->movable *= (float)share;
    op->latency_cycles *= (float)share;
}

void ww_workload_append(ww_workload *workload, uint32_t instruction, const char *spelling,
                        double times) {
    ww_workload_add_chain(workload, instruction, spelling,
                          times * workload->items[instruction].warps);
}

void ww_workload_pack(ww_workload *workload, uint32_t instruction, double share) {
    ww_work_item *item = &workload->items[instruction];
    item->warps *= share;
    item->divergent_warps *= share;
    ww_work_access *access;
    for (size_t at = 0;
         item->op.part != WW_PART_PLAIN &&
         (access = ww_workload_access_in(workload, instruction, instruction + 1, &at));) {
        access->requests *= share;
        access->flow.l1_missed_requests *= share;
        access->flow.l2_missed_requests *= share;
    }
}

/* The last trip of each item is half empty, on average. */
void ww_workload_share_uneven_loops(ww_workload *workload) {
    const ww_record_instruction *code = workload->kernel->instructions;
    double items = workload->items[0].threads, busiest = 1;
    double block_warps = (double)ww_divide_up(workload->needs.threads, WW_RECORD_LANES);
    for (uint32_t at = 0; at < workload->item_count; at++)
        busiest = fmax(busiest, workload->items[at].threads);
    ww_workload_warp_for_thread(workload);
    for (uint32_t at = 0; at < workload->item_count; at++) {
        ww_work_item *item = &workload->items[at];
        if (code[at].loop_end <= at || item->warps <= 0)
            continue;
        double threads = workload->items[code[at].loop_first].threads;
        double warps = threads / WW_RECORD_LANES + items / 2 * threads / busiest;
        ww_workload_pack(workload, at, warps / item->warps);
        item->rounds = warps / block_warps;
    }
    workload->longest_block = 1;
}

/* A batch waits when any of its loads misses, and that one wait is shared out among them. */
void ww_workload_batch_loads(ww_workload *workload, const bool *chosen, double trips) {
    double loads = 0, all_hit_l1 = 1, all_hit_l2 = 1;
    WW_EACH_CHOSEN (access, workload, chosen, WW_RECORD_GLOBAL) {
        loads += trips;
        all_hit_l1 *= pow(fmax(0, 1 - access->flow.l1_missed_requests / access->requests), trips);
        all_hit_l2 *= pow(fmax(0, 1 - access->flow.l2_missed_requests / access->requests), trips);
    }
    WW_EACH_CHOSEN (access, workload, chosen, WW_RECORD_GLOBAL) {
        access->flow.l1_missed_requests = access->requests * (1 - all_hit_l1) / loads;
        access->flow.l2_missed_requests = access->requests * (1 - all_hit_l2) / loads;
    }
}

/* Every warp sums its lanes, and the first then sums the warps' results while the rest are gone. */
void ww_workload_append_block_sum(ww_workload *workload, uint32_t instruction, double words) {
    ww_work_item *item = &workload->items[instruction];
    const ww_rates *rates = &workload->gpu->rates;
    double warps = (double)ww_divide_up(workload->needs.threads, WW_RECORD_LANES);
    double steps = item->warps * words * SHUFFLE_STEPS * (1 + 1 / warps);
    ww_workload_add(workload, instruction, "shfl.sync.down.b32", steps);
    ww_workload_add(workload, instruction, "add.f32", steps);
    ww_workload_add(workload, instruction, "add.s32", item->warps * BLOCK_SUM_INDEXING);
    item->op.latency_cycles +=
        (float)(2 * SHUFFLE_STEPS * (rates->shuffle_cycles + rates->alu_cycles) +
                rates->shared_cycles + 2 * rates->branch_cycles);
    item->op.branches = true;
}

void ww_workload_rebuild(ww_workload *workload, const ww_record_trial *trial,
                         const ww_record_trial *local) {
    workload->needs.registers = trial->registers;
    workload->needs.shared_bytes += trial->shared_bytes;
    workload->needs.shared_bytes -=
        WW_MIN(workload->needs.shared_bytes, workload->kernel->resources.shared_bytes);
    workload->spills_to_shared = trial->spills_to_shared && !trial->spill_store_bytes;
    const ww_record_trial *spilling = workload->spills_to_shared ? local : trial;
    ww_workload_set_spills(workload, spilling->spills, spilling->spill_store_bytes,
                           spilling->spill_load_bytes);
}

void ww_workload_add_registers(ww_workload *workload, uint32_t registers) {
    ww_block_needs needs = workload->needs;
    needs.registers =
        WW_MIN(needs.registers + registers, (uint32_t)workload->gpu->max_registers_per_thread);
    if (ww_occupancy_of(workload->gpu, needs).blocks)
        workload->needs = needs;
}
