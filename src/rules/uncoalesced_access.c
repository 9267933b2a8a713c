/* Global accesses with the same cause and stride are one finding, on the line that wastes most.
 * Each cause has a fix that a user can really make, and the gain is that fix's. */
#include "rules/access_set.h"

#include "base/bits.h"
#include "record/counters.h"
#include "rules/access_runs.h"
#include "rules/spread_causes.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_WASTED_SECTORS = 16,
    LEAST_RUN_FOR_A_WARP = 48,
    LEAST_LAUNCHES_TO_SORT = 4, /* sorting costs more than any one launch saves */
    LEAST_RATIO_TO_SORT = 3,
    LEAST_SORTED_BYTES = 64 * 1024
};

static const double LEAST_SHARE_FOR_A_NOTE = 0.1; /* of the kernel's sectors */

typedef struct {
    const ww_run_kernel *kernel;
    WW_VEC(const ww_suspect *) members;
    const ww_suspect *leader;
    ww_access_set set;
} group;

typedef struct {
    const char *cause, *label, *help;
    ww_gain gain;
} advice;

/* The fixes */

static void coalesce(ww_workload *workload, const void *context) {
    const group *all = context;
    ww_workload_coalesce(workload, all->set.chosen);
}

static void give_runs_to_warps(ww_workload *workload, const void *context) {
    ww_workload_warp_for_thread(workload);
    coalesce(workload, context);
}

static const ww_record_access *recorded(const ww_run_kernel *kernel, const ww_work_access *access) {
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_record_access *is = &kernel->accesses.items[i]->is;
        if (is->instruction == access->instruction && is->space == access->space)
            return is;
    }
    return NULL;
}

static double elements_of(ww_record_extent block, int64_t x_bytes, int64_t y_bytes) {
    return (double)(x_bytes ? block.x : 1) * (y_bytes ? block.y : 1);
}

/* Every access of the kernel changes, those that were fine too. */
static void swap_axes(ww_workload *workload, const void *context) {
    const group *all = context;
    WW_EACH_CHOSEN(access, workload, NULL, WW_RECORD_GLOBAL) {
        const ww_record_sample *sample = &recorded(all->kernel, access)->worst;
        ww_record_extent block = sample->warp.block_size;
        ww_steps steps = ww_steps_of(sample);
        if (!steps.regular || !steps.has_y || access->operation == WW_RECORD_ATOMIC)
            continue;
        uint64_t addresses[WW_RECORD_LANES];
        for (uint32_t lane = 0; lane < WW_RECORD_LANES; lane++)
            addresses[lane] =
                lane % block.x * llabs(steps.y_bytes) + lane / block.x * llabs(steps.x_bytes);
        ww_work_access_respread(access, ww_spread_of(addresses, UINT32_MAX, access->width_bytes),
                                elements_of(block, steps.y_bytes, steps.x_bytes) /
                                    elements_of(block, steps.x_bytes, steps.y_bytes));
    }
}

/* Sorted indices are as far apart as the array is larger than their number. */
static void sort_indices(ww_workload *workload, const void *context) {
    const group *all = context;
    WW_EACH_CHOSEN(access, workload, all->set.chosen, WW_RECORD_GLOBAL) {
        double size_bytes = (double)recorded(all->kernel, access)->worst.buffer.size_bytes;
        double lanes =
            (double)all->set.lanes / (double)all->kernel->launches / (double)all->set.members.count;
        uint64_t addresses[WW_RECORD_LANES];
        for (uint32_t lane = 0; lane < WW_RECORD_LANES; lane++)
            addresses[lane] = (uint64_t)((lane + 3) * size_bytes / lanes);
        ww_spread spread = ww_spread_of(addresses, UINT32_MAX, access->width_bytes);
        spread.bytes = WW_MIN(spread.bytes, spread.sectors * WW_SECTOR_BYTES);
        ww_work_access_respread(access, spread, 1);
    }
}

/* The advice */

/* Whether swapping x and y would spoil as many requests as half of those that it mends. */
static bool also_runs_along_rows(const group *all) {
    uint64_t along_rows = 0;
    for (size_t i = 0; i < all->kernel->accesses.count; i++) {
        const ww_run_access *access = all->kernel->accesses.items[i];
        ww_steps steps = ww_steps_of(&access->is.first);
        if (access->is.space == WW_RECORD_GLOBAL && llabs(steps.y_bytes) > WW_SECTOR_BYTES &&
            llabs(steps.x_bytes) <= access->is.width_bytes)
            along_rows += access->total.requests;
    }
    return 2 * along_rows >= all->set.total.requests;
}

static advice advise_axes(ww_check *check, const group *all, const char *apart) {
    advice it = {"swapped axes",
                 .label = WW_SAY(check, "lanes run down a column, with a stride of %s", apart)};
    if (also_runs_along_rows(all)) {
        it.help = "other accesses would suffer if x and y were swapped: pass the data through a "
                  "padded `__shared__` tile, and read and write global memory by rows";
        it.gain = ww_gain_of_tile(check, all->kernel, &all->set);
    } else {
        it.help = "swap the roles of x and y, so that `threadIdx.x` picks the column: the index "
                  "that is not multiplied";
        it.gain = ww_gain_of(check, all->kernel, swap_axes, all);
    }
    return it;
}

/* How many elements of the leader's array a thread takes in loops. */
static double run_length(const group *all) {
    const ww_record_access *leader = &all->leader->access->is;
    double lanes = 0;
    for (size_t i = 0; i < all->members.count; i++) {
        const ww_record_access *is = &all->members.items[i]->access->is;
        if (is->operation == leader->operation &&
            ww_is_looped(&all->kernel->instructions[is->instruction]) &&
            ww_same_line(all->members.items[i]->written.at, all->leader->written.at) &&
            is->first.buffer.address == leader->first.buffer.address)
            lanes += (double)all->kernel->tallies[is->instruction].guarded_threads;
    }
    return lanes / (double)WW_MAX(all->kernel->tallies[0].threads, 1);
}

static advice advise_runs(ww_check *check, const group *all, const char *label) {
    if (run_length(all) >= LEAST_RUN_FOR_A_WARP)
        return (advice){"stride", label,
                        "each thread walks its own row: give each row to a warp, whose lanes step "
                        "through it by 32 and combine their results with `__shfl_down_sync`",
                        ww_gain_of(check, all->kernel, give_runs_to_warps, all)};
    return (advice){"stride", label,
                    "each thread walks its own run of elements: interleave them (`i += "
                    "blockDim.x`), or store the data transposed",
                    ww_gain_of(check, all->kernel, coalesce, all)};
}

static bool takes_one_index(const group *all) {
    const ww_record_access *is = &all->leader->access->is;
    uint32_t load = ww_address_load(all->kernel, is);
    for (size_t i = 0; i < all->kernel->accesses.count; i++) {
        const ww_run_access *index = all->kernel->accesses.items[i];
        if (index->is.instruction == load)
            return index->is.space == WW_RECORD_GLOBAL &&
                   !ww_is_looped(&all->kernel->instructions[load]) &&
                   ww_steps_of(&index->is.first).x_bytes == index->is.width_bytes;
    }
    return false;
}

static advice advise_gather(ww_check *check, const group *all) {
    const ww_record_access *is = &all->leader->access->is;
    advice it = {is->operation == WW_RECORD_LOAD ? "gather" : "scatter",
                 "the addresses come from data, and are scattered",
                 .help = "if the same indices serve many launches, sort the work by them once, so "
                         "that neighbouring threads use neighbouring elements"};
    if (!takes_one_index(all) || is->worst.buffer.size_bytes < LEAST_SORTED_BYTES ||
        all->set.total.cost < LEAST_RATIO_TO_SORT * all->set.total.ideal_cost)
        return it;
    ww_gain gain = ww_gain_of(check, all->kernel, sort_indices, all);
    if (all->kernel->launches >= LEAST_LAUNCHES_TO_SORT)
        it.gain = gain;
    else if (ww_gain_pays(gain))
        it.help = WW_SAY(check, "%s; each launch is then predicted to be %s times as fast", it.help,
                         ww_say_ratio(check->arena, fmax(gain.now, gain.at_scale)));
    return it;
}

/* A tile helps only if the block goes on to use the rest of each sector. */
static advice advise_irregular(ww_check *check, const group *all) {
    const ww_cache_flow *flow = &all->set.flow;
    const ww_record_access *is = &all->leader->access->is;
    double used_bytes = (flow->lanes - flow->block_repeats) * is->width_bytes;
    bool contained = 2 * flow->l2_sectors * WW_SECTOR_BYTES <= 3 * used_bytes;
    return (advice){"irregular index", "the index sends neighbouring lanes to distant elements",
                    "move the data in order, and permute it in shared memory",
                    contained ? ww_gain_of_tile(check, all->kernel, &all->set) : (ww_gain){0}};
}

/* The causes whose fix leaves plain consecutive accesses. */
static advice advise_layout(ww_check *check, const group *all, const char *apart) {
    const ww_record_access *is = &all->leader->access->is;
    const ww_record_sample *worst = &is->worst;
    switch (all->leader->cause) {
    case WW_SPREAD_STRUCTURES:
        return (advice){"array of structures",
                        WW_SAY(check, "each lane takes %u of every %s", is->width_bytes, apart),
                        .help = "keep each field in an array of its own (a structure of arrays), "
                                "or align the structure to 8 or 16 bytes and move it whole"};
    case WW_SPREAD_MISALIGNED_START:
        return (advice){"misaligned start",
                        WW_SAY(check, "the warp starts %u bytes into a 32-byte sector",
                               (unsigned)(ww_sample_start(worst) % WW_SECTOR_BYTES)),
                        .help = "start lane 0 at a multiple of 32 bytes: shift the index and let "
                                "the first threads skip, or pad the front of the array"};
    case WW_SPREAD_UNPITCHED_ROWS:
        return (advice){"unpitched rows",
                        worst->has_row_step && worst->row_step_bytes % WW_SECTOR_BYTES
                            ? WW_SAY(check, "rows are %s bytes long, so most start in mid-sector",
                                     ww_say_number(check->arena, llabs(worst->row_step_bytes)))
                            : "some rows start in the middle of a 32-byte sector",
                        .help =
                            "pad each row to a multiple of 32 bytes, as `cudaMallocPitch` does"};
    case WW_SPREAD_NARROW_BLOCK:
        return (advice){"narrow block",
                        WW_SAY(check, "a row of the block covers only %u bytes of a sector",
                               worst->warp.block_size.x * is->width_bytes),
                        .help = "make the block wider in x; 32 is best"};
    default:
        return (advice){"stride", WW_SAY(check, "lanes are %s apart", apart),
                        .help =
                            "let consecutive threads take consecutive elements: change the "
                            "index, or keep the elements that are used in an array of their own"};
    }
}

static advice advise(ww_check *check, const group *all) {
    const char *apart = ww_say_count(check->arena, all->leader->stride_bytes, "byte");
    switch (all->leader->cause) {
    case WW_SPREAD_SWAPPED_AXES:
        return advise_axes(check, all, apart);
    case WW_SPREAD_OWN_RUNS:
        return advise_runs(check, all,
                           all->leader->stride_bytes ? WW_SAY(check, "lanes are %s apart", apart)
                                                     : "lanes are a row apart");
    case WW_SPREAD_GATHER:
        return advise_gather(check, all);
    case WW_SPREAD_IRREGULAR:
        return advise_irregular(check, all);
    default: {
        advice it = advise_layout(check, all, apart);
        it.gain = ww_gain_of(check, all->kernel, coalesce, all);
        return it;
    }
    }
}

/* The findings */

static ww_record_cost cost_on_line(const group *all, const ww_suspect *member) {
    ww_record_cost cost = {0};
    for (size_t i = 0; i < all->members.count; i++)
        if (ww_same_line(all->members.items[i]->written.at, member->written.at))
            ww_cost_add(&cost, all->members.items[i]->access->total);
    return cost;
}

/* The worst access of the worst line. */
static const ww_suspect *leader_of(const group *all) {
    const ww_suspect *leader = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < all->members.count; i++) {
        const ww_suspect *member = all->members.items[i];
        uint64_t waste = ww_cost_excess(cost_on_line(all, member));
        if (!leader || waste > most ||
            (waste == most &&
             ww_cost_excess(member->access->total) > ww_cost_excess(leader->access->total))) {
            leader = member;
            most = waste;
        }
    }
    return leader;
}

static void report(ww_check *check, const group *all, const advice *it, uint64_t kernel_sectors) {
    const ww_written_access *written = &all->leader->written;
    const ww_run_access *access = all->leader->access;
    ww_finding *finding = ww_finding_add(check, all->kernel, written->at);
    ww_finding_set_gain(finding, it->gain);
    finding->cause = it->cause;
    finding->label = it->label;
    finding->help = it->help;
    double requests = WW_MAX(access->total.requests, 1);
    finding->message =
        WW_SAY(check, "%s: each warp touches %s sectors to %s %s; %s would do", it->cause,
               ww_say_ratio(check->arena, access->total.cost / requests),
               ww_operation_verb(access->is.operation),
               written->name ? WW_SAY(check, "`%s`", written->name) : "global memory",
               ww_say_ratio(check->arena, access->total.ideal_cost / requests));
    finding->waste = ww_cost_excess(all->set.total);
    finding->waste_unit = "sectors";
    finding->evidence = WW_SAY(check, "counted: %s sectors too many, %u%% of the kernel's",
                               ww_say_number(check->arena, finding->waste),
                               ww_percent(finding->waste, kernel_sectors));
    for (size_t i = 0; i < all->members.count; i++)
        ww_finding_relate(check, finding, all->members.items[i]->written.at, "the same cause");
    ww_finding_relate_callers(check, finding,
                              all->kernel->instructions[access->is.instruction].place);
}

/* One change of axes or of the threads' work mends every stride at once. */
static bool is_like(const ww_suspect *it, const ww_suspect *first) {
    return it->cause == first->cause &&
           (it->cause == WW_SPREAD_SWAPPED_AXES || it->cause == WW_SPREAD_OWN_RUNS ||
            it->stride_bytes == first->stride_bytes ||
            (it->written.at.file && ww_same_line(it->written.at, first->written.at)));
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    size_t count = kernel->accesses.count;
    ww_suspect *suspects = WW_NEW(check->arena, ww_suspect, count);
    bool *taken = WW_NEW(check->arena, bool, kernel->instruction_count);
    ww_access_runs vectors = ww_vector_runs_of(check, kernel);
    for (size_t i = 0; i < vectors.count; i++)
        for (uint32_t k = 0; k < vectors.items[i].length; k++)
            taken[vectors.items[i].instructions[k]] = true;
    for (size_t i = 0; i < count; i++)
        suspects[i] = ww_examine_access(check, kernel, kernel->accesses.items[i]);

    uint64_t sectors = kernel->counters.of[WW_COUNTER_GLOBAL_LOAD_SECTORS] +
                       kernel->counters.of[WW_COUNTER_GLOBAL_STORE_SECTORS];
    for (size_t first = 0; first < count; first++) {
        group all = {.kernel = kernel};
        for (size_t i = first; suspects[first].cause && i < count; i++) {
            bool *is_taken = &taken[suspects[i].access->is.instruction];
            if (*is_taken || !is_like(&suspects[i], &suspects[first]))
                continue;
            *is_taken = true;
            WW_PUSH(check->arena, &all.members, &suspects[i]);
            ww_access_set_add(check, kernel, &all.set, suspects[i].access);
        }
        uint64_t waste = ww_cost_excess(all.set.total);
        if (waste < LEAST_WASTED_SECTORS)
            continue;
        all.leader = leader_of(&all);
        advice it = advise(check, &all);
        if (ww_gain_pays(it.gain) || (double)waste >= LEAST_SHARE_FOR_A_NOTE * (double)sectors)
            report(check, &all, &it, sectors);
    }
}

const ww_rule ww_rule_uncoalesced_access = {
    .name = "uncoalesced-access",
    .summary = "A warp touches more sectors of global memory than its bytes need.",
    .why = "Global memory moves in sectors of 32 bytes. When the 32 lanes of a warp read "
           "consecutive floats, four sectors serve them all. When the lanes are far apart, each "
           "brings in a sector of its own and uses an eighth of it.",
    .fix = "Let consecutive values of `threadIdx.x` touch consecutive addresses. The finding names "
           "what prevents that: a stride, swapped axes, an array of structures, a misaligned "
           "start, unpitched rows, a narrow block, a gather or scatter, or an irregular index.",
    .when =
        "Mending one cause would gain 5%, or it wastes a tenth of the kernel's sectors. "
        "Broadcasts, warps with only a few addresses, the shifted taps of a stencil and atomics "
        "are left alone. A gather is given a gain only where sorting is a real choice: each "
        "thread takes one index from an array, and the kernel runs at least four times.",
    .before = "int row = blockIdx.x * blockDim.x + threadIdx.x;\n"
              "int col = blockIdx.y * blockDim.y + threadIdx.y;\n"
              "out[row * width + col] = 2 * in[row * width + col];\n",
    .after = "int col = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "int row = blockIdx.y * blockDim.y + threadIdx.y;\n"
             "out[row * width + col] = 2 * in[row * width + col];\n",
    .check_kernel = check_kernel};
