/* The waste of a branch is the lanes that idle between it and its join, of those that reached it.
 * Inner branches are charged first, and their lanes then count as busy, so that a bounds test is
 * not blamed for what happens inside it. Branches on one line are one finding. */
#include "rules/access.h"

#include "base/bits.h"
#include "model/execution_changes.h"
#include "record/counters.h"
#include "rules/judging.h"
#include "rules/trips.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {

    FEW_LANES = 4,
    EDGE_LANES = 8,
    REMAINDER_DEPTH = 3,
    RENUMBERING_INSTRUCTIONS = 5,
    LEAST_WASTED_INSTRUCTIONS = 32
};

static const double LEAST_SHARE_TO_WEIGH = 0.05;

typedef enum { NO_CAUSE, BOUNDARY, LANE_RANGE, LANE_PARITY, DATA, UNEVEN_LOOP } cause;

static const struct {
    const char *name, *label, *help;
    double least_share; /* of the kernel's warp instructions, for a note */
} CAUSES[] = {
    [BOUNDARY] = {"boundary test", "a few lanes at the edge run code of their own",
                  "split the interior from the edge, with a kernel or whole warps for each, or pad "
                  "the data so that the edge needs no code of its own",
                  0.15},
    [LANE_RANGE] = {"lane range", "the condition divides the lanes of a warp",
                    "divide the work at a multiple of 32 threads, or spread it over all the lanes",
                    0.3},
    [LANE_PARITY] = {"lane parity", "neighbouring lanes take different sides",
                     "renumber the work so that threads which take the same side are consecutive, "
                     "and whole warps agree",
                     0.15},
    [DATA] = {"data", "the data sends the lanes of a warp different ways",
              "regroup the threads: sort or partition the items by the path that they take (the "
              "gain leaves out the sorting)",
              0.2},
    [UNEVEN_LOOP] = {"uneven loop", "the warp runs until its slowest lane is done",
                     "regroup the threads: sort the items by how long they loop (the gain leaves "
                     "out the sorting), or let a whole warp share each long item",
                     0.2}};

typedef struct {
    uint32_t index, span;
    cause cause;
    ww_location at;
    double waste; /* in warp instructions, over its range */
    double *kept; /* over its range: the share of each instruction's warps that would be left */
    bool grouped, predicated;
} branch;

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
    static const char *const SIGNS[] = {".cas", "atom.exch", "nanosleep", "_wait", ".acquire"};
    for (uint32_t i = instruction->loop_first; i < instruction->loop_end; i++)
        for (size_t k = 0; k < WW_COUNT_OF(SIGNS); k++)
            if (strstr(kernel->instructions[i].spelling, SIGNS[k]))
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

static cause cause_of(ww_check *check, const ww_run_kernel *kernel, uint32_t index) {
    const ww_record_instruction *instruction = &kernel->instructions[index];
    uint64_t splits = kernel->tallies[index].divergent_warps;
    bool scattered = changes_of(instruction) > 2;
    if (instruction->leaves_loop) {
        /* A loop that strides over an array splits a warp once, at the array's end. */
        bool uneven = instruction->reads_data || scattered ||
                      splits > kernel->tallies[entry_of(kernel, index)].warps;
        return uneven && !waits(kernel, instruction) ? UNEVEN_LOOP : NO_CAUSE;
    }
    if (is_in_maths_function(kernel, instruction))
        return NO_CAUSE;
    bool by_block = ww_derives_from(check, kernel, index, "%ctaid");
    if (!scattered && splits <= kernel->launches && (by_block || instruction->reads_data))
        return NO_CAUSE;
    /* Comparing the thread's index with a loaded count is still a test of bounds. */
    if (instruction->reads_data && (scattered || !ww_derives_from(check, kernel, index, "%tid")))
        return DATA;
    if (scattered)
        return LANE_PARITY;
    bool wide = minority_of(instruction) >= FEW_LANES;
    /* A boundary splits only the warps that lie on it. */
    if (instruction->reads_data || (by_block && !(wide && splits == kernel->tallies[index].warps)))
        return BOUNDARY;
    return wide ? LANE_RANGE : NO_CAUSE;
}

/* `busy` holds the lanes of each instruction that are busy or already charged to a branch. */
static void charge(ww_check *check, const ww_run_kernel *kernel, branch *it, double *busy) {
    const ww_record_instruction *instruction = &kernel->instructions[it->index];
    double arrived = lanes_at(kernel, entry_of(kernel, it->index));
    it->kept = it->cause ? WW_NEW(check->arena, double, it->span + 1) : NULL;
    for (uint32_t i = instruction->apart_first; i < instruction->apart_end; i++) {
        /* Lanes beyond the end of the data have no work to be given. */
        bool idles = busy[i] < arrived && (it->cause != BOUNDARY || busy[i] <= EDGE_LANES);
        if (idles)
            it->waste += (double)kernel->tallies[i].warps * (arrived - busy[i]) / WW_RECORD_LANES;
        if (it->kept)
            it->kept[i - instruction->apart_first] = idles ? busy[i] / arrived : 1;
        busy[i] = fmax(busy[i], arrived);
    }
    /* Predication makes a short branch nearly free, unless a loop has every warp run it thinly. */
    bool in_loop = instruction->loop_first != instruction->loop_end;
    if (it->predicated && !(it->cause == LANE_PARITY && in_loop))
        it->waste = 0;
}

static int by_span(const void *left, const void *right) {
    const branch *a = left, *b = right;
    if (a->span != b->span)
        return a->span < b->span ? -1 : 1;
    return a->index > b->index ? -1 : 1;
}

typedef WW_VEC(branch) branches;

static branches branches_of(const ww_outline *outline) {
    ww_check *check = outline->check;
    const ww_run_kernel *kernel = outline->kernel;
    branches all = {0};
    double *busy = WW_NEW(check->arena, double, kernel->instruction_count);
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const ww_record_instruction *instruction = &kernel->instructions[i];
        busy[i] = lanes_at(kernel, i);
        if (!instruction->conditional || !kernel->tallies[i].divergent_warps)
            continue;
        bool judged = instruction->split.lanes && ww_is_users_text(outline, i);
        WW_PUSH(check->arena, &all,
                (branch){.index = i,
                         .span = instruction->apart_end - instruction->apart_first,
                         .predicated = outline->work->items[i].op.predicated,
                         .cause = judged ? cause_of(check, kernel, i) : NO_CAUSE,
                         .at = ww_location_of(instruction->place)});
    }
    if (all.count)
        qsort(all.items, all.count, sizeof(branch), by_span);
    for (size_t i = 0; i < all.count; i++)
        charge(check, kernel, &all.items[i], busy);
    return all;
}

/* The tests of the several edges of one domain belong together, wherever they stand. */
static bool belong_together(const branch *a, const branch *b) {
    return b->cause &&
           (ww_same_line(a->at, b->at) || (a->cause == BOUNDARY && b->cause == BOUNDARY));
}

typedef struct {
    const ww_outline *outline;
    branches members;
    const branch *leader;
    double waste;
} group;

/* Threads that are renumbered no longer pick themselves by a remainder. */
static void drop_remainder(ww_workload *workload, const ww_outline *outline, uint32_t at,
                           int depth) {
    if (at == WW_RECORD_NO_INSTRUCTION || !depth)
        return;
    if (ww_opcode_is(outline, at, "rem"))
        ww_workload_respell(workload, at, "mul.lo.s32");
    for (uint32_t i = 0; i < outline->code[at].operands.read_count; i++)
        drop_remainder(workload, outline,
                       ww_writer_of(outline, outline->code[at].operands.reads[i]), depth - 1);
}

/* Renumbering stays within a block, which still needs a warp for each side. Sorting does not. */
static void regroup_branch(ww_workload *workload, const ww_outline *outline, const branch *it,
                           bool in_step) {
    const ww_record_instruction *test = &outline->code[it->index];
    bool renumbered = it->cause == LANE_PARITY || it->cause == LANE_RANGE;
    for (uint32_t at = test->apart_first; at < test->apart_end; at++) {
        ww_work_item *item = &workload->items[at];
        double kept = it->kept[at - test->apart_first];
        if (item->warps <= 0 || kept >= 1)
            continue;
        if (renumbered)
            kept = fmin(1, fmax(kept, item->rounds / item->warps));
        ww_workload_pack(workload, at, kept);
        item->rounds *= renumbered && in_step ? 1 : kept;
    }
    workload->items[it->index].divergent_warps = 0;
    if (it->cause == LANE_PARITY)
        drop_remainder(workload, outline, ww_writer_of(outline, test->operands.guard),
                       REMAINDER_DEPTH);
}

static double rounds_of(const ww_workload *workload) {
    double sum = 0;
    for (uint32_t at = 0; at < workload->item_count; at++)
        sum += workload->items[at].rounds;
    return sum;
}

/* Sorting gathers the long items in a few blocks, which are no shorter than before. */
static void regroup(ww_workload *workload, const void *context) {
    const group *all = context;
    bool in_step = ww_runs_part(all->outline, 0, all->outline->count, WW_PART_BARRIER);
    double rounds = rounds_of(workload);
    if (all->leader->cause == LANE_PARITY)
        ww_workload_append(workload, 0, "shl.b32", RENUMBERING_INSTRUCTIONS);
    for (size_t i = 0; i < all->members.count; i++)
        if (all->members.items[i].waste > 0)
            regroup_branch(workload, all->outline, &all->members.items[i], in_step);
    workload->longest_block *= rounds / fmax(rounds_of(workload), 1);
}

/* Whether the loop computes anything that the branch's comparison reads. */
static bool test_changes(const ww_outline *outline, const ww_loop *loop, uint32_t branch_at) {
    uint32_t test = ww_writer_of(outline, outline->code[branch_at].operands.guard);
    for (uint32_t i = 0; test < outline->count && i < outline->code[test].operands.read_count;
         i++) {
        uint32_t writer = ww_writer_of(outline, outline->code[test].operands.reads[i]);
        if (writer >= loop->first && writer < loop->end)
            return true;
    }
    return false;
}

/* There is nothing to sort by beforehand when a loop ends on what it computes, as a search does, or
 * when one item meets a test again and again. A loop that strides by the grid takes new items. */
static bool is_unforeseeable(const group *all) {
    const ww_outline *outline = all->outline;
    uint32_t at = all->leader->index;
    cause kind = all->leader->cause;
    for (size_t i = 0; (kind == UNEVEN_LOOP || kind == DATA) && i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (at < loop->first || at >= loop->end)
            continue;
        ww_trips trips = ww_trips_of(outline, loop);
        bool own = kind == UNEVEN_LOOP && loop->first == outline->code[at].loop_first;
        if (own ? trips.steers_by_data
                : !(trips.step_kinds & WW_FROM_GRID_SIZE) && test_changes(outline, loop, at))
            return true;
    }
    return false;
}

static ww_gain gain_of(const group *all) {
    ww_check *check = all->outline->check;
    const ww_run_kernel *kernel = all->outline->kernel;
    ww_gain gain = ww_gain_of(check, kernel, regroup, all);
    if (all->leader->cause == BOUNDARY && gain.now) { /* the edge takes a launch of its own */
        gain.saved_ns -= (double)kernel->launches * check->gpu->rates.queued_kernel_ns;
        gain.now = ww_time_ns(&kernel->time) / (ww_time_ns(&kernel->time) - gain.saved_ns);
    }
    return gain;
}

static void report(const group *all, ww_gain gain) {
    ww_check *check = all->outline->check;
    const ww_run_kernel *kernel = all->outline->kernel;
    const branch *leader = all->leader;
    ww_finding *finding = ww_finding_add(check, kernel, leader->at);
    finding->cause = CAUSES[leader->cause].name;
    finding->label = CAUSES[leader->cause].label;
    finding->help =
        gain.now ? CAUSES[leader->cause].help
                 : "the path is known only once the item has run: give a warp items that are "
                   "alike, such as a square of pixels, or sort by an earlier step's results";
    finding->message =
        WW_SAY(check, "%s: lanes idle here for %u%% of the kernel's instruction slots",
               finding->cause, ww_percent(all->waste, ww_warp_instructions(kernel)));
    finding->waste = llround(all->waste);
    finding->waste_unit = "warp instructions";
    finding->evidence = WW_SAY(
        check, "counted: warps split here %s; the idle lanes add up to %s warp instructions%s",
        ww_say_count(check->arena, kernel->tallies[leader->index].divergent_warps, "time"),
        ww_say_number(check->arena, finding->waste),
        leader->predicated ? ", even though ptxas predicates the branch" : "");
    for (size_t i = 0; i < all->members.count; i++)
        if (all->members.items[i].waste > 0)
            ww_finding_relate(check, finding, all->members.items[i].at, "also splits warps");
    ww_finding_relate_callers(check, finding, kernel->instructions[leader->index].place);
    ww_finding_set_gain(finding, gain);
}

static void judge_group(group *all) {
    const branch *leader = all->members.items, *loop = NULL;
    for (const branch *it = all->members.items; it < all->members.items + all->members.count;
         it++) {
        all->waste += it->waste;
        leader = it->waste > leader->waste ? it : leader;
        if (it->cause == UNEVEN_LOOP && (!loop || it->waste > loop->waste))
            loop = it;
    }
    /* The tests that nvcc puts around an unrolled loop are part of the loop. */
    all->leader = loop && loop->at.file ? loop : leader;
    double share = all->waste / (double)ww_warp_instructions(all->outline->kernel);
    if (all->waste < LEAST_WASTED_INSTRUCTIONS || share < LEAST_SHARE_TO_WEIGH)
        return;
    ww_gain gain = is_unforeseeable(all) ? (ww_gain){0} : gain_of(all);
    if (share >= CAUSES[all->leader->cause].least_share || ww_gain_most(gain) >= WW_CLEAR_GAIN)
        report(all, gain);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_outline_of(check, kernel);
    branches all = outline ? branches_of(outline) : (branches){0};
    for (size_t i = 0; i < all.count; i++) {
        if (!all.items[i].cause || all.items[i].grouped)
            continue;
        group together = {.outline = outline};
        for (size_t k = i; k < all.count; k++)
            if (!all.items[k].grouped && belong_together(&all.items[i], &all.items[k])) {
                all.items[k].grouped = true;
                WW_PUSH(check->arena, &together.members, all.items[k]);
            }
        judge_group(&together);
    }
}

const ww_rule ww_rule_divergent_branch = {
    .name = "divergent-branch",
    .summary = "The lanes of a warp take different paths, so many of them idle.",
    .why = "A warp issues one instruction at a time for all its 32 lanes. When they disagree at a "
           "branch it runs each side in turn, with the other lanes switched off, and it stays in a "
           "loop until its last lane leaves.",
    .fix = "Arrange the work so that the threads of a warp agree. The finding names the cause: "
           "lane parity or a lane range (renumber the work), data or an uneven loop (regroup the "
           "threads), or a boundary test (split the interior from the edge).",
    .when =
        "The lanes that idle because of one line are 15% to 30% of the kernel's instruction slots, "
        "depending on the cause, or filling them gains 15%. Bounds tests, work given to one lane, "
        "loops that wait on an atomic, the maths library's own branches, and most branches that "
        "ptxas predicates are left alone. A test that one item meets again and again, and a loop "
        "that ends on a value that it computes, have no gain, since there is nothing to sort by.",
    .before = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
              "out[i] = i % 2 ? refine(in[i]) : coarsen(in[i]);\n",
    .after = "int t = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "int i = t / 64 * 64 + t % 32 * 2 + t / 32 % 2; // a warp has only odd or only even\n"
             "out[i] = i % 2 ? refine(in[i]) : coarsen(in[i]);\n",
    .check_kernel = check_kernel};
