/* The waste of a branch is the lanes that idle between it and its join, of those that reached it.
 * Inner branches are charged first, and their lanes then count as busy, so that a bounds test is
 * not blamed for what happens inside it. */
#include "rules/execution/branches.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/execution/maths_calls.h"
#include "rules/kernel/access.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_LANES = 4, EDGE_LANES = 8 };

static double lanes_at(const ww_run_kernel *kernel, uint32_t index) {
    const ww_record_tally *tally = &kernel->tallies[index];
    return tally->warps ? (double)tally->threads / tally->warps : 0;
}

/* Where the threads are still together: for a loop, the last instruction that ran before it. */
static uint32_t entry_of(const ww_run_kernel *kernel, uint32_t index) {
    const ww_record_instruction *instruction = &kernel->instructions[index];
    for (uint32_t i = instruction->loop_first; instruction->leaves_loop && i-- > 0;)
        if (kernel->tallies[i].warps)
            return i;
    return index;
}

/* The most times that the outcome changes from one lane to the next within a row of the block. */
static uint32_t changes_of(const ww_record_instruction *instruction) {
    uint32_t most = 0, changes = 0, previous = WW_RECORD_LANES;
    WW_EACH_BIT (lane, instruction->split.lanes) {
        if (previous < lane && !ww_lanes_share_row(&instruction->split, previous, lane))
            changes = 0;
        else if (previous < lane)
            changes += (instruction->taken >> lane ^ instruction->taken >> previous) & 1;
        most = WW_MAX(most, changes);
        previous = lane;
    }
    return most;
}

static uint32_t minority_of(const ww_record_instruction *instruction) {
    return WW_MIN(__builtin_popcount(instruction->split.lanes & instruction->taken),
                  __builtin_popcount(instruction->split.lanes & ~instruction->taken));
}

/* Retrying an atomic or polling a flag is waiting, and no regrouping ends it. */
static bool waits(const ww_run_kernel *kernel, const ww_record_instruction *instruction) {
    for (uint32_t i = instruction->loop_first; i < instruction->loop_end; i++)
        if (WW_HOLDS_ANY(kernel->instructions[i].spelling, ".cas", "atom.exch", "nanosleep",
                         "_wait", ".acquire"))
            return true;
    return false;
}

/* The maths library has no lines of its own, so all of an inlined function has its call's place. */
static bool is_in_maths_function(const ww_run_kernel *kernel, const ww_record_instruction *test) {
    bool computes = false;
    for (uint32_t i = test->apart_first; i < test->apart_end; i++) {
        if (kernel->tallies[i].warps && kernel->instructions[i].place != test->place)
            return false;
        computes |= kernel->instructions[i].fp32_flops || kernel->instructions[i].fp64_flops;
    }
    return computes && test->place && test->reads_data;
}

static ww_split_cause cause_of(const ww_run_kernel *kernel, uint32_t index) {
    const ww_record_instruction *instruction = &kernel->instructions[index];
    uint64_t splits = kernel->tallies[index].divergent_warps;
    bool scattered = changes_of(instruction) > 2;
    if (instruction->leaves_loop) {
        /* A loop that strides over an array splits a warp once, at the array's end. */
        bool uneven = instruction->reads_data || scattered ||
                      splits > kernel->tallies[entry_of(kernel, index)].warps;
        return uneven && !waits(kernel, instruction) ? WW_SPLIT_UNEVEN_LOOP : WW_SPLIT_HARMLESS;
    }
    if (is_in_maths_function(kernel, instruction))
        return WW_SPLIT_HARMLESS;
    bool by_block = ww_derives_from(kernel, index, "%ctaid");
    if (!scattered && splits <= kernel->launches && (by_block || instruction->reads_data))
        return WW_SPLIT_HARMLESS;
    /* Comparing the thread's index with a loaded count is still a test of bounds. */
    if (instruction->reads_data && (scattered || !ww_derives_from(kernel, index, "%tid")))
        return WW_SPLIT_DATA;
    if (scattered)
        return WW_SPLIT_LANE_PARITY;
    bool wide = minority_of(instruction) >= FEW_LANES;
    /* A boundary splits only the warps that lie on it. */
    if (instruction->reads_data || (by_block && !(wide && splits == kernel->tallies[index].warps)))
        return WW_SPLIT_BOUNDARY;
    return wide ? WW_SPLIT_LANE_RANGE : WW_SPLIT_HARMLESS;
}

/* `busy` holds the lanes of each instruction that are busy or already charged to a branch. */
static void charge(ww_check *check, const ww_run_kernel *kernel, ww_branch *it, double *busy) {
    const ww_record_instruction *instruction = &kernel->instructions[it->index];
    double arrived = lanes_at(kernel, entry_of(kernel, it->index));

    for (uint32_t i = instruction->apart_first; i < instruction->apart_end; i++) {
        /* Lanes beyond the end of the data have no work to be given. */
        bool idles = busy[i] < arrived && (it->cause != WW_SPLIT_BOUNDARY || busy[i] <= EDGE_LANES);
        if (idles && it->cause && kernel->tallies[i].warps) {
            it->waste += (double)kernel->tallies[i].warps * (arrived - busy[i]) / WW_RECORD_LANES;
            it->idle = it->idle ? it->idle : WW_NEW(check->arena, float, it->span);
            it->idle[i - instruction->apart_first] = (float)(1 - busy[i] / arrived);
        }
        busy[i] = fmax(busy[i], arrived);
    }
    /* Predication makes a short branch nearly free, unless a loop has every warp run it thinly. */
    if (it->predicated && !(it->cause == WW_SPLIT_LANE_PARITY && ww_is_looped(instruction)))
        it->waste = 0;
}

static int by_span(const void *left, const void *right) {
    const ww_branch *a = left, *b = right;
    if (a->span != b->span)
        return a->span < b->span ? -1 : 1;
    return a->index > b->index ? -1 : 1;
}

ww_branches ww_branches_of(const ww_outline *outline) {
    ww_check *check = outline->check;
    const ww_run_kernel *kernel = outline->kernel;
    ww_branches all = {0};
    ww_maths_calls maths = ww_maths_calls_of(outline);
    double *busy = WW_NEW(check->arena, double, kernel->instruction_count);
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const ww_record_instruction *instruction = &kernel->instructions[i];
        busy[i] = lanes_at(kernel, i);
        if (!instruction->conditional || !kernel->tallies[i].divergent_warps)
            continue;
        bool judged = instruction->split.lanes && ww_is_users_text(outline, i) && !maths.call_of[i];
        WW_PUSH(check->arena, &all,
                (ww_branch){.index = i,
                            .span = instruction->apart_end - instruction->apart_first,
                            .predicated = outline->work->items[i].op.predicated,
                            .cause = judged ? cause_of(kernel, i) : WW_SPLIT_HARMLESS,
                            .at = ww_location_of(instruction->place)});
    }
    if (all.count)
        qsort(all.items, all.count, sizeof(ww_branch), by_span);
    for (size_t i = 0; i < all.count; i++)
        charge(check, kernel, &all.items[i], busy);
    return all;
}
