/* Atomics that queue on few addresses. Each fix combines updates nearer to the threads, and is
 * modelled with the shuffles, shared atomics and barriers that it takes. Exchanges and
 * compare-and-swaps are locks or hash tables, which cannot be combined, and are left alone. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/whole.h"
#include "hardware/sizes.h"
#include "rules/memory/banks.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum {
    SHUFFLES_IN_A_SUM = 5,
    LEAST_SAVING = 2, /* the fix must leave at most one update in this many */
    UNIT_BYTES = 512, /* that one of L2's atomic units serves */
    INDEX_INSTRUCTIONS = 4
};

static const double NEARLY_ALL = 0.9;

typedef struct {
    const ww_access_set *atomics;
    uint32_t leader; /* its instruction */
    uint64_t size_bytes;
    bool result_used, by_warp;
    bool own_part; /* each block updates a small part of a large array */
} contention;

static bool is_result_used(const ww_run_kernel *kernel, uint32_t atomic) {
    for (uint32_t i = atomic + 1; i < kernel->instruction_count; i++)
        for (int k = 0; k < WW_RECORD_DEPENDENCIES; k++)
            if (kernel->instructions[i].depends_on[k] == atomic)
                return true;
    return false;
}

static double sum_of_requests(ww_workload *workload, const contention *it, ww_record_space space) {
    double requests = 0;
    WW_EACH_CHOSEN (access, workload, it->atomics->chosen, space)
        requests += access->requests;
    return requests;
}

/* Leaves `share` of an atomic's requests, each made by one lane. */
static void leave_one_lane(ww_workload *workload, ww_work_access *access, double share) {
    ww_work_item *item = &workload->items[access->instruction];
    ww_work_access_scale(access, share);
    access->cost = access->ideal_cost = access->requests;
    access->flow.lanes = access->flow.longest_queues = access->requests;
    access->flow.l2_sectors = fmin(access->flow.l2_sectors, access->requests);
    item->threads = item->warps;
    item->op.count[WW_UNIT_MEMORY] *= (float)share;
}

static void add_shared(ww_workload *workload, uint32_t beside, ww_record_operation operation,
                       double requests, double passes) {
    ww_workload_add_access(workload,
                           (ww_work_access){beside, WW_RECORD_SHARED, operation, 4, requests,
                                            passes * requests, .ideal_cost = requests});
}

static void add_warp_sums(ww_workload *workload, uint32_t beside, double count) {
    ww_workload_add_chain(workload, beside, "shfl.sync.down.b32", SHUFFLES_IN_A_SUM * count);
    ww_workload_add_chain(workload, beside, "add.f32", SHUFFLES_IN_A_SUM * count);
}

/* One address */

static void reduce_in_warps(ww_workload *workload, const void *context) {
    const contention *it = context;
    ww_record_space space = it->atomics->leader->is.space;
    WW_EACH_CHOSEN (access, workload, it->atomics->chosen, space) {
        leave_one_lane(workload, access, 1);
        add_warp_sums(workload, access->instruction, access->requests);
    }
}

static void reduce_in_blocks(ww_workload *workload, const void *context) {
    const contention *it = context;
    double requests = sum_of_requests(workload, it, WW_RECORD_GLOBAL);
    double warps = ww_workload_warps(workload);
    /* A counter's places are needed at once, so a loop takes some in each round. */
    double rounds = it->result_used ? fmax(requests / warps, 1) : 1;
    WW_EACH_CHOSEN (access, workload, it->atomics->chosen, WW_RECORD_GLOBAL)
        leave_one_lane(workload, access, fmin(rounds * workload->blocks / requests, 1));
    if (!it->result_used)
        add_warp_sums(workload, it->leader, warps + workload->blocks);
    add_shared(workload, it->leader, it->result_used ? WW_RECORD_ATOMIC : WW_RECORD_STORE,
               rounds * warps, 1);
    ww_workload_add(workload, it->leader, "add.s32", 2 * INDEX_INSTRUCTIONS * rounds * warps);
    ww_workload_add_barriers(workload, it->leader, (it->result_used ? 3 : 1) * rounds * warps);
}

/* Few addresses */

/* Copies of a whole array need be no more than the GPU holds at once. */
static double private_copies(const ww_workload *workload, const contention *it) {
    ww_block_needs needs = workload->needs;
    needs.shared_bytes += it->size_bytes;
    double held =
        (double)workload->gpu->sm_count * WW_MAX(ww_occupancy_of(workload->gpu, needs).blocks, 1);
    return it->own_part || it->result_used ? workload->blocks : fmin(workload->blocks, held);
}

/* Each block's copy is added to the array in order, a whole warp of elements at a time. */
static void add_flush(ww_workload *workload, const contention *it, uint32_t width_bytes) {
    double entries = (double)it->size_bytes / width_bytes;
    double requests = workload->blocks * ceil(entries / WW_RECORD_LANES);
    double sectors = workload->blocks * ceil((double)it->size_bytes / WW_SECTOR_BYTES);
    double line_sectors = ceil(fmin((double)it->size_bytes, UNIT_BYTES) / WW_SECTOR_BYTES);
    double sharers = it->own_part ? 1 : workload->blocks;
    ww_cache_flow flow = {.lines = requests,
                          .l2_requests = requests,
                          .l2_sectors = sectors,
                          .lanes = workload->blocks * entries,
                          .hottest_address_turns = sharers,
                          .hottest_line_turns = sharers * line_sectors,
                          .longest_queues = requests};
    ww_workload_add_access(workload,
                           (ww_work_access){it->leader, WW_RECORD_GLOBAL, WW_RECORD_ATOMIC,
                                            width_bytes, requests, sectors, sectors, .flow = flow});
    add_shared(workload, it->leader, WW_RECORD_STORE, requests, 1);
    add_shared(workload, it->leader, WW_RECORD_LOAD, requests, 1);
    ww_workload_add(workload, it->leader, "add.s32", 2 * INDEX_INSTRUCTIONS * requests);
    ww_workload_add_barriers(workload, it->leader, 2 * ww_workload_warps(workload));
}

static void privatise(ww_workload *workload, const void *context) {
    const contention *it = context;
    const ww_record_access *is = &it->atomics->leader->is;
    const char *spelling = workload->kernel->instructions[it->leader].spelling;
    double passes =
        ww_bank_cost_of(&is->first, WW_RECORD_STORE, is->width_bytes, 1, (ww_bank_layout){0})
            .wavefronts;
    workload->blocks = private_copies(workload, it);
    workload->needs.shared_bytes += it->size_bytes;
    WW_EACH_CHOSEN (access, workload, it->atomics->chosen, WW_RECORD_GLOBAL) {
        double queues = access->flow.longest_queues;
        ww_workload_move(workload, access, WW_RECORD_SHARED,
                         fmax(passes, queues / access->requests));
        access->flow.longest_queues = queues;
        ww_workload_respell(workload, access->instruction,
                            strstr(spelling, ".f") ? "atom.shared.add.f32" : "atom.shared.add.u32");
    }
    add_flush(workload, it, is->width_bytes);
    if (!it->result_used)
        return;
    /* A second pass adds to each result the start that its block was given. */
    double requests = sum_of_requests(workload, it, WW_RECORD_SHARED);
    ww_workload_add(workload, it->leader, "add.s32", INDEX_INSTRUCTIONS * requests);
    add_shared(workload, it->leader, WW_RECORD_LOAD, requests, passes);
    ww_workload_add_barriers(workload, it->leader, ww_workload_warps(workload));
}

/* Findings */

static ww_finding *report(ww_check *check, const ww_run_kernel *kernel, const contention *it,
                          const char *cause, const char **name) {
    const ww_access_set *atomics = it->atomics;
    ww_finding *finding = ww_access_set_finding(check, kernel, atomics, "this array", name);
    finding->cause = cause;
    finding->label = "updates of one address, or of one line, take turns";
    finding->evidence =
        WW_SAY(check, "counted: %s in %s", ww_say_count(check->arena, atomics->lanes, "update"),
               ww_say_count(check->arena, kernel->launches, "launch"));
    return finding;
}

static void report_one_address(ww_check *check, const ww_run_kernel *kernel, const contention *it) {
    const char *name;
    ww_finding *finding =
        report(check, kernel, it, it->result_used ? "counter" : "one address", &name);
    finding->message =
        WW_SAY(check, "%s queue to update one element of %s",
               it->by_warp ? "the lanes of each warp" : "the threads of each block", name);
    finding->help =
        it->by_warp ? "combine the warp's values with `__shfl_down_sync`, and let lane 0 update it"
        : it->result_used
            ? "count in a `__shared__` variable, let one thread take the block's whole range "
              "with one `atomicAdd`, and add its start to each thread's place"
            : "combine the values in a register, then over the block with `__shfl_down_sync` and "
              "`__shared__` memory, and let one thread update it";
    ww_finding_weigh(check, finding, it->by_warp ? reduce_in_warps : reduce_in_blocks, it);
}

static void check_few_addresses(ww_check *check, const ww_run_kernel *kernel, contention *it,
                                const ww_workload *workload) {
    const ww_cache_flow *flow = &it->atomics->flow;
    uint32_t width_bytes = it->atomics->leader->is.width_bytes;
    double launches = (double)WW_MAX(kernel->launches, 1);
    double fresh = flow->lanes - flow->block_repeats;
    it->own_part = it->size_bytes > WW_DEFAULT_SHARED_BYTES;
    if (it->own_part && (LEAST_SAVING * fresh > flow->lanes ||
                         ww_address_is_data(kernel, &it->atomics->leader->is)))
        return;
    if (it->own_part)
        it->size_bytes =
            (uint64_t)ww_whole(ceil(fresh / launches / workload->blocks)) * width_bytes;
    double blocks = private_copies(workload, it);
    double left = blocks * (double)it->size_bytes / WW_SECTOR_BYTES;
    if (!it->size_bytes || it->size_bytes > WW_DEFAULT_SHARED_BYTES ||
        LEAST_SAVING * left > (double)it->atomics->total.cost / launches)
        return;
    const char *name;
    ww_finding *finding = report(check, kernel, it, "few addresses", &name);
    finding->message =
        WW_SAY(check, "threads queue to update the same %s of %s",
               ww_say_count(check->arena, it->size_bytes / width_bytes, "element"), name);
    finding->help = WW_SAY(
        check, "update a `__shared__` copy in each block, and add that to %s at the end%s", name,
        it->result_used ? "; add what that returns to the block's own results"
        : blocks < workload->blocks
            ? WW_SAY(check, "; launch about %s blocks, which loop over the data",
                     ww_say_number(check->arena, ww_whole(blocks)))
            : "");
    ww_finding_weigh(check, finding, privatise, it);
}

/* Whether one address gets at least a whole block's requests. */
static bool is_shared_by_block(const ww_run_kernel *kernel, const contention *it, double blocks) {
    const ww_run_access *leader = it->atomics->leader;
    const ww_cache_flow *flow = &it->atomics->flow;
    double addresses = flow->lanes - flow->block_repeats;
    return leader->is.space == WW_RECORD_GLOBAL &&
           addresses < LEAST_SAVING * blocks * (double)kernel->launches *
                           (double)it->atomics->members.count;
}

static void check_array(ww_check *check, const ww_run_kernel *kernel, const ww_array *array,
                        const ww_workload *workload) {
    const ww_access_set *atomics = &array->atomics;
    const ww_record_access *is = &atomics->leader->is;
    const char *spelling = kernel->instructions[is->instruction].spelling;
    if (strstr(spelling, ".cas") || strstr(spelling, ".exch"))
        return;
    contention it = {atomics, is->instruction, array->buffer->size_bytes,
                     .result_used = is_result_used(kernel, is->instruction)};
    double requests = (double)atomics->total.requests;
    double blocks = workload->blocks * (double)kernel->launches;
    bool crowded = (double)atomics->lanes >= LEAST_SAVING * requests;
    if (atomics->flow.uniform_requests < NEARLY_ALL * requests) {
        if (is->space == WW_RECORD_GLOBAL)
            check_few_addresses(check, kernel, &it, workload);
    } else if (is_shared_by_block(kernel, &it, workload->blocks) &&
               requests >= LEAST_SAVING * blocks * (double)atomics->members.count) {
        report_one_address(check, kernel, &it);
    } else if (crowded && !it.result_used && !workload->items[it.leader].op.combines) {
        it.by_warp = true;
        report_one_address(check, kernel, &it);
    }
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_workload *workload = ww_main_workload(check, kernel);
    for (ww_record_space space = WW_RECORD_GLOBAL; workload && space <= WW_RECORD_SHARED; space++) {
        ww_arrays arrays = ww_arrays_of(check, kernel, space);
        for (size_t i = 0; i < arrays.count; i++)
            if (arrays.items[i].atomics.members.count)
                check_array(check, kernel, &arrays.items[i], workload);
    }
}

const ww_rule ww_rule_atomic_contention = {
    .name = "atomic-contention",
    .summary = "Many threads queue to update a few addresses.",
    .why = "L2 applies the atomic updates of one line one after another, however many SMs send "
           "them. A million threads that add to one total take longer than reading a hundred "
           "million floats. In shared memory, a float atomic is a loop that lanes win one by one.",
    .fix = "Combine first, and update once. For one total, reduce in registers, then over the "
           "warp and the block. For a histogram, give each block its own copy in shared memory. "
           "For a counter that hands out places, take a whole block's range at once.",
    .when = "Combining would save at least half of the updates. Locks and other exchanges are "
            "left alone, and so are arrays too large for shared memory.",
    .before = "atomicAdd(&bins[text[i]], 1);\n",
    .after = "atomicAdd(&block_bins[text[i]], 1);  // __shared__, and zeroed first\n"
             "__syncthreads();\n"
             "atomicAdd(&bins[threadIdx.x], block_bins[threadIdx.x]);\n",
    .check_kernel = check_kernel};
