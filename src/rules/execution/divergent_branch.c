/* Branches on one line are one finding. Its fix fills the lanes that idle because of them. */
#include "rules/execution/branches.h"

#include "model/execution_changes.h"
#include "record/counters.h"
#include "rules/kernel/judging.h"
#include "rules/kernel/trips.h"
#include "rules/wording.h"

#include <math.h>

enum { REMAINDER_DEPTH = 3, RENUMBERING_INSTRUCTIONS = 5, LEAST_WASTED_INSTRUCTIONS = 32 };

static const double LEAST_SHARE_TO_WEIGH = 0.05;

static const struct {
    const char *name, *label, *help;
    double least_share; /* of the kernel's warp instructions, for a note */
} CAUSES[] = {
    [WW_SPLIT_BOUNDARY] =
        {"boundary test", "a few lanes at the edge run code of their own",
         "split the interior from the edge, with a kernel or whole warps for each, or pad "
         "the data so that the edge needs no code of its own",
         0.15},
    [WW_SPLIT_LANE_RANGE] =
        {"lane range", "the condition divides the lanes of a warp",
         "divide the work at a multiple of 32 threads, or spread it over all the lanes", 0.3},
    [WW_SPLIT_LANE_PARITY] =
        {"lane parity", "neighbouring lanes take different sides",
         "renumber the work so that threads which take the same side are consecutive, "
         "and whole warps agree",
         0.15},
    [WW_SPLIT_DATA] =
        {"data", "the data sends the lanes of a warp different ways",
         "regroup the threads: sort or partition the items by the path that they take (the "
         "gain leaves out the sorting)",
         0.2},
    [WW_SPLIT_UNEVEN_LOOP] = {
        "uneven loop", "the warp runs until its slowest lane is done",
        "regroup the threads: sort the items by how long they loop (the gain leaves "
        "out the sorting)",
        0.2}};

/* The tests of the several edges of one domain belong together, wherever they stand. */
static bool belong_together(const ww_branch *a, const ww_branch *b) {
    return b->cause && (ww_same_line(a->at, b->at) ||
                        (a->cause == WW_SPLIT_BOUNDARY && b->cause == WW_SPLIT_BOUNDARY));
}

typedef struct {
    const ww_outline *outline;
    ww_branches members;
    const ww_branch *leader;
    double waste;
    const char *help; /* NULL when no fix can be weighed */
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
static void regroup_branch(ww_workload *workload, const ww_outline *outline, const ww_branch *it,
                           bool in_step) {
    const ww_record_instruction *test = &outline->code[it->index];
    bool renumbered = it->cause == WW_SPLIT_LANE_PARITY || it->cause == WW_SPLIT_LANE_RANGE;
    for (uint32_t at = test->apart_first; at < test->apart_end; at++) {
        ww_work_item *item = &workload->items[at];
        double kept = 1 - it->idle[at - test->apart_first];
        if (item->warps <= 0 || kept >= 1)
            continue;
        if (renumbered)
            kept = fmin(1, fmax(kept, item->rounds / item->warps));
        ww_workload_pack(workload, at, kept);
        item->rounds *= renumbered && in_step ? 1 : kept;
    }
    workload->items[it->index].divergent_warps = 0;
    if (it->cause == WW_SPLIT_LANE_PARITY)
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
    if (all->leader->cause == WW_SPLIT_LANE_PARITY)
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
    ww_split_cause kind = all->leader->cause;
    for (size_t i = 0;
         (kind == WW_SPLIT_UNEVEN_LOOP || kind == WW_SPLIT_DATA) && i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (at < loop->first || at >= loop->end)
            continue;
        ww_trips trips = ww_trips_of(outline, loop);
        bool own = kind == WW_SPLIT_UNEVEN_LOOP && loop->first == outline->code[at].loop_first;
        if (own ? trips.steers_by_data
                : !(trips.step_kinds & WW_FROM_GRID_SIZE) && test_changes(outline, loop, at))
            return true;
    }
    return false;
}

static void give_items_to_warps(ww_workload *workload, const void *context) {
    (void)context;
    ww_workload_share_uneven_loops(workload);
}

static bool warps_could_share(const group *all) {
    const ww_outline *outline = all->outline;
    for (size_t i = 0; all->leader->cause == WW_SPLIT_UNEVEN_LOOP && i < outline->loops.count;
         i++) {
        const ww_loop *loop = &outline->loops.items[i];
        ww_trips trips = ww_trips_of(outline, loop);
        if (!loop->outermost || !trips.independent || !trips.reads_items)
            return false;
    }
    return all->leader->cause == WW_SPLIT_UNEVEN_LOOP && !ww_threads_cooperate(outline) &&
           !ww_runs_part(outline, 0, outline->count, WW_PART_SHUFFLE);
}

static ww_gain gain_of(group *all) {
    ww_check *check = all->outline->check;
    const ww_run_kernel *kernel = all->outline->kernel;
    ww_gain gain = ww_gain_of(check, kernel, regroup, all);
    all->help = CAUSES[all->leader->cause].help;
    if (all->leader->cause == WW_SPLIT_BOUNDARY &&
        gain.now) { /* the edge takes a launch of its own */
        gain.saved_ns -= (double)kernel->launches * ww_lone_launch_ns(check->gpu);
        gain.now = ww_time_ns(&kernel->time) / (ww_time_ns(&kernel->time) - gain.saved_ns);
    }
    ww_gain shared = warps_could_share(all) ? ww_gain_of(check, kernel, give_items_to_warps, NULL)
                                            : (ww_gain){0};
    if (ww_gain_most(shared) <= ww_gain_most(gain))
        return gain;
    all->help = "give each item a whole warp, whose lanes share out the loop and then combine "
                "their results with shuffles";
    return shared;
}

static void report(const group *all, ww_gain gain) {
    ww_check *check = all->outline->check;
    const ww_run_kernel *kernel = all->outline->kernel;
    const ww_branch *leader = all->leader;
    ww_finding *finding = ww_finding_add(check, kernel, leader->at);
    finding->cause = CAUSES[leader->cause].name;
    finding->label = CAUSES[leader->cause].label;
    finding->help =
        all->help ? all->help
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
            ww_finding_join(check, finding, all->members.items[i].at, "also splits warps");
    ww_finding_relate_callers(check, finding, kernel->instructions[leader->index].place);
    ww_finding_set_gain(finding, gain);
}

static void judge_group(group *all) {
    const ww_branch *leader = all->members.items, *loop = NULL;
    for (const ww_branch *it = all->members.items; it < all->members.items + all->members.count;
         it++) {
        all->waste += it->waste;
        leader = it->waste > leader->waste ? it : leader;
        if (it->cause == WW_SPLIT_UNEVEN_LOOP && (!loop || it->waste > loop->waste))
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
    ww_branches all = outline ? ww_branches_of(outline) : (ww_branches){0};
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
