/* Each cause has a fix that a user can really make, and the gain is that fix's. Where there is no
 * such fix, there is no gain. */
#include "rules/memory/spread_advice.h"

#include "base/bits.h"
#include "base/whole.h"
#include "rules/kernel/trips.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_RUN_FOR_A_WARP = 48,
    LEAST_LAUNCHES_TO_SORT = 4, /* sorting costs more than any one launch saves */
    MINOR_PART = 4,
    LEAST_RATIO_TO_SORT = 3,
    LEAST_SORTED_BYTES = 64 * 1024
};

/* The fixes */

static void coalesce(ww_workload *workload, const void *context) {
    const ww_spread_group *all = context;
    ww_workload_coalesce(workload, all->set.chosen);
}

/* Moving the start saves sectors. The rows of a narrow block stay in their own lines. */
static void align(ww_workload *workload, const void *context) {
    const ww_spread_group *all = context;
    ww_workload *before = ww_workload_copy(workload->arena, workload);
    coalesce(workload, context);
    bool narrow = all->leader->access->is.worst.warp.block_size.x < WW_RECORD_LANES;
    for (size_t i = 0; narrow && i < before->accesses.count; i++) {
        workload->accesses.items[i].flow.l1_passes = before->accesses.items[i].flow.l1_passes;
        workload->accesses.items[i].flow.l2_requests = before->accesses.items[i].flow.l2_requests;
    }
}

/* Lanes that were side by side in the loop then follow one thread's steps, a row apart. */
static void give_runs_to_warps(ww_workload *workload, const void *context) {
    const ww_spread_group *all = context;
    WW_EACH_CHOSEN (access, workload, NULL, WW_RECORD_GLOBAL) {
        const ww_record_access *is =
            &ww_access_at(all->kernel, access->instruction, access->space)->is;
        ww_spread apart = {WW_RECORD_LANES, WW_RECORD_LANES, WW_RECORD_LANES * is->width_bytes,
                           WW_RECORD_LANES};
        if (ww_is_looped(&all->kernel->instructions[is->instruction]) &&
            !ww_address_is_data(all->kernel, is) &&
            ww_steps_of(&is->first).x_bytes == is->width_bytes)
            ww_work_access_respread(access, apart, 1);
    }
    ww_workload_warp_for_thread(workload);
    coalesce(workload, context);
}

static const ww_record_sample *sample_of(const ww_spread_group *all, const ww_work_access *access) {
    return &ww_access_at(all->kernel, access->instruction, access->space)->is.worst;
}

static double elements_of(ww_record_extent block, int64_t x_bytes, int64_t y_bytes) {
    return (double)(x_bytes ? block.x : 1) * (y_bytes ? block.y : 1);
}

/* Every access of the kernel changes, those that were fine too. */
static void swap_axes(ww_workload *workload, const void *context) {
    const ww_spread_group *all = context;
    WW_EACH_CHOSEN (access, workload, NULL, WW_RECORD_GLOBAL) {
        const ww_record_sample *sample = sample_of(all, access);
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
    const ww_spread_group *all = context;
    WW_EACH_CHOSEN (access, workload, all->set.chosen, WW_RECORD_GLOBAL) {
        double size_bytes = (double)sample_of(all, access)->buffer.size_bytes;
        double lanes =
            (double)all->set.lanes / (double)all->kernel->launches / (double)all->set.members.count;
        uint64_t addresses[WW_RECORD_LANES];
        for (uint32_t lane = 0; lane < WW_RECORD_LANES; lane++)
            addresses[lane] = ww_whole((lane + 3) * size_bytes / lanes);
        ww_spread spread = ww_spread_of(addresses, UINT32_MAX, access->width_bytes);
        spread.bytes = WW_MIN(spread.bytes, spread.sectors * WW_SECTOR_BYTES);
        ww_work_access_respread(access, spread, 1);
    }
}

/* The advice */

/* Whether swapping x and y would spoil as many requests as half of those that it mends. */
static bool also_runs_along_rows(const ww_spread_group *all) {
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

static ww_spread_advice advise_axes(ww_check *check, const ww_spread_group *all,
                                    const char *apart) {
    ww_spread_advice it = {
        "swapped axes",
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
static double run_length(const ww_spread_group *all) {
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

/* Lanes can share out a loop whose rounds hand on nothing but sums. */
static bool suits_a_warp(ww_check *check, const ww_spread_group *all) {
    const ww_outline *outline = ww_outline_of(check, all->kernel);
    const ww_record_instruction *at =
        &all->kernel->instructions[all->leader->access->is.instruction];
    if (!outline || run_length(all) < LEAST_RUN_FOR_A_WARP || ww_threads_cooperate(outline))
        return false;
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (loop->first == at->loop_first && loop->end == at->loop_end)
            return ww_trips_of(outline, loop).independent;
    }
    return false;
}

static ww_spread_advice advise_runs(ww_check *check, const ww_spread_group *all,
                                    const char *apart) {
    bool sparse = all->leader->cause == WW_SPREAD_SPARSE_ROWS;
    ww_spread_advice it = {"stride", .label = sparse ? "lanes are a row apart"
                                                     : WW_SAY(check, "lanes are %s apart", apart)};
    if (!sparse && ww_block_reuse(&all->set.flow) >= WW_LEAST_TILE_REUSE) {
        it.help = "each thread walks a row that others read too: load the rows in order into a "
                  "padded `__shared__` tile, and walk them there";
        it.gain = ww_gain_of_tile(check, all->kernel, &all->set);
    } else if (suits_a_warp(check, all)) {
        it.help =
            "each thread walks its own row: give each row to a warp, whose lanes step through "
            "it by 32 and combine their results with `__shfl_down_sync`";
        it.gain = ww_gain_of(check, all->kernel, give_runs_to_warps, all);
    } else {
        it.help = sparse ? "each thread walks its own short row: store the k-th elements of "
                           "neighbouring rows side by side, as the ELL format does"
                         : "each thread walks its own run of elements: interleave them (`i += "
                           "blockDim.x`) if their order is free, or else store the data transposed";
        it.gain = ww_gain_of(check, all->kernel, coalesce, all);
    }
    return it;
}

static bool takes_one_index(const ww_spread_group *all) {
    const ww_run_access *index = ww_address_load(all->kernel, &all->leader->access->is);
    return index && index->is.space == WW_RECORD_GLOBAL && index->is.operation == WW_RECORD_LOAD &&
           !ww_is_looped(&all->kernel->instructions[index->is.instruction]) &&
           ww_steps_of(&index->is.first).x_bytes == index->is.width_bytes;
}

static ww_spread_advice advise_gather(ww_check *check, const ww_spread_group *all) {
    const ww_record_access *is = &all->leader->access->is;
    ww_spread_advice it = {
        is->operation == WW_RECORD_LOAD ? "gather" : "scatter",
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
static ww_spread_advice advise_irregular(ww_check *check, const ww_spread_group *all) {
    const ww_cache_flow *flow = &all->set.flow;
    const ww_record_access *is = &all->leader->access->is;
    double used_bytes = (flow->lanes - flow->block_repeats) * is->width_bytes;
    bool contained = 2 * flow->l2_sectors * WW_SECTOR_BYTES <= 3 * used_bytes;
    return (ww_spread_advice){
        "irregular index", "the index sends neighbouring lanes to distant elements",
        "move the data in order, and permute it in shared memory",
        contained ? ww_gain_of_tile(check, all->kernel, &all->set) : (ww_gain){0}};
}

/* The causes whose fix leaves plain consecutive accesses. */
static ww_spread_advice advise_layout(ww_check *check, const ww_spread_group *all,
                                      const char *apart) {
    const ww_record_access *is = &all->leader->access->is;
    const ww_record_sample *worst = &is->worst;
    switch (all->leader->cause) {
    case WW_SPREAD_STRUCTURES:
        return (ww_spread_advice){
            "array of structures",
            WW_SAY(check, "each lane takes %u of every %s", is->width_bytes, apart),
            .help = "keep each field in an array of its own (a structure of arrays), "
                    "or align the structure to 8 or 16 bytes and move it whole"};
    case WW_SPREAD_MISALIGNED_START:
        return (ww_spread_advice){
            "misaligned start",
            WW_SAY(check, "the warp starts %u bytes into a 32-byte sector",
                   (unsigned)(ww_sample_start(worst) % WW_SECTOR_BYTES)),
            .help = "start lane 0 at a multiple of 32 bytes: shift the index and let "
                    "the first threads skip, or pad the front of the array"};
    case WW_SPREAD_UNPITCHED_ROWS:
        return (ww_spread_advice){
            "unpitched rows",
            worst->has_row_step && worst->row_step_bytes % WW_SECTOR_BYTES
                ? WW_SAY(check, "rows are %s bytes long, so most start in mid-sector",
                         ww_say_number(check->arena, llabs(worst->row_step_bytes)))
                : "some rows start in the middle of a 32-byte sector",
            .help = "pad each row to a multiple of 32 bytes, as `cudaMallocPitch` does"};
    case WW_SPREAD_NARROW_BLOCK:
        return (ww_spread_advice){"narrow block",
                                  WW_SAY(check,
                                         "a row of the block covers only %u bytes of a sector",
                                         worst->warp.block_size.x * is->width_bytes),
                                  .help = "make the block wider in x; 32 is best"};
    default:
        return (ww_spread_advice){
            "stride", WW_SAY(check, "lanes are %s apart", apart),
            .help = "let consecutive threads take consecutive elements: change the "
                    "index, or keep the elements that are used in an array of their own"};
    }
}

/* A column of an array that the run goes through by rows far more often, such as an edge. */
static bool is_minor_column(const ww_check *check, const ww_spread_group *all) {
    const ww_record_access *is = &all->leader->access->is;
    uint64_t by_rows = 0;
    if (all->leader->stride_bytes <= WW_LINE_BYTES ||
        all->leader->cause == WW_SPREAD_SWAPPED_AXES ||
        ww_is_looped(&all->kernel->instructions[is->instruction]))
        return false;
    for (size_t k = 0; k < check->run->kernels.count; k++)
        for (size_t i = 0; i < check->run->kernels.items[k]->accesses.count; i++) {
            const ww_run_access *other = check->run->kernels.items[k]->accesses.items[i];
            if (other->is.space == WW_RECORD_GLOBAL &&
                other->is.first.buffer.address == is->first.buffer.address &&
                other->total.cost < 2 * other->total.ideal_cost)
                by_rows += other->total.cost;
        }
    return by_rows >= MINOR_PART * all->set.total.cost;
}

/* A stride is that of threads' own runs, if other accesses of the group walk such runs. */
static ww_spread_cause cause_of(const ww_spread_group *all) {
    for (size_t i = 0; all->leader->cause == WW_SPREAD_STRIDE && i < all->members.count; i++)
        if (all->members.items[i]->cause == WW_SPREAD_OWN_RUNS)
            return WW_SPREAD_OWN_RUNS;
    return all->leader->cause;
}

ww_spread_advice ww_advise_on_spread(ww_check *check, const ww_spread_group *all) {
    const char *apart = ww_say_count(check->arena, all->leader->stride_bytes, "byte");
    if (is_minor_column(check, all))
        return (ww_spread_advice){
            "stride", WW_SAY(check, "lanes are %s apart", apart),
            .help = "the array is mostly used by rows, so leave its layout; if this "
                    "column matters, keep a copy of it in an array of its own"};
    switch (cause_of(all)) {
    case WW_SPREAD_SWAPPED_AXES:
        return advise_axes(check, all, apart);
    case WW_SPREAD_OWN_RUNS:
    case WW_SPREAD_SPARSE_ROWS:
        return advise_runs(check, all, apart);
    case WW_SPREAD_GATHER:
        return advise_gather(check, all);
    case WW_SPREAD_IRREGULAR:
        return advise_irregular(check, all);
    default: {
        ww_spread_advice it = advise_layout(check, all, apart);
        bool shifts = all->leader->cause == WW_SPREAD_MISALIGNED_START ||
                      all->leader->cause == WW_SPREAD_UNPITCHED_ROWS;
        it.gain = ww_gain_of(check, all->kernel, shifts ? align : coalesce, all);
        return it;
    }
    }
}
