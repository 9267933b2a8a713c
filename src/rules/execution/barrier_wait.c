/* Finds the sums over a block that keep most of its warps waiting: a tree with a barrier for each
 * level, and a loop that one thread runs. Failing those, it tries smaller blocks. */
#include "rules/kernel/trips.h"

#include "base/bits.h"
#include "model/execution_changes.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>

enum {
    LEAST_LEVELS = 3,
    MOST_WORK_FOR_A_LOAD = 3,
    LEAST_SERIAL_LOADS = 24,
    LARGE_BLOCK_THREADS = 512,
    GOOD_BLOCK_THREADS = 256,
    MOST_READS_OF_A_WORD = 3
};

/* Half of the threads work at the first level, and so fewer over all the levels of a loop. */
static const double AT_WORK_IN_A_LEVEL = 0.5, AT_WORK_IN_A_TREE = 0.35;

/* What ran in a range of instructions, in threads. */
typedef struct {
    double loads, stores, stored_words, arithmetic, at_barrier, busiest_store, busiest_load,
        idlest_load;
    uint32_t barrier, load; /* the last of each */
    bool barrier_in_loop;
    bool leaves_the_block;
} contents;

typedef struct {
    uint32_t first, end;
    uint32_t entry; /* the barrier before it */
    double words;   /* that each thread brings */
    ww_location at;
} block_sum;

typedef struct {
    const ww_outline *outline;
    WW_VEC(block_sum) sums;
    bool scans;
} block_sums;

static bool is_barrier(const ww_outline *outline, uint32_t at) {
    return ww_runs_part(outline, at, at + 1, WW_PART_BARRIER);
}

static contents contents_of(const ww_outline *outline, uint32_t first, uint32_t end) {
    contents found = {.idlest_load = INFINITY};
    for (uint32_t at = first; at < end; at++) {
        double threads = (double)outline->tallies[at].guarded_threads;
        if (ww_stores_to(outline, at, WW_RECORD_SHARED)) {
            found.stores += threads;
            found.stored_words += threads * ceil(outline->listing.forms[at].bits / 32.0);
            found.busiest_store = fmax(found.busiest_store, threads);
        }
        if (is_barrier(outline, at)) {
            found.at_barrier = fmax(found.at_barrier, threads);
            found.barrier = at;
            found.barrier_in_loop |= outline->code[at].loop_end > at;
        }
        if (ww_loads_from(outline, at, WW_RECORD_SHARED)) {
            found.loads += threads;
            found.load = at;
            found.busiest_load = fmax(found.busiest_load, threads);
            found.idlest_load = fmin(found.idlest_load, threads);
        }
        found.arithmetic += outline->code[at].reads_data && !outline->spaces[at] &&
                                    !ww_opcode_is(outline, at, "mov cvt bra")
                                ? threads
                                : 0;
        found.leaves_the_block |= ww_touches(outline, at, WW_RECORD_GLOBAL);
    }
    return found;
}

/* A level combines values and moves none about, as a sort or a transform would. */
static bool combines(contents level) {
    return level.stores && level.at_barrier && !level.leaves_the_block &&
           level.loads >= level.stores && level.arithmetic > 0 &&
           level.arithmetic <= MOST_WORK_FOR_A_LOAD * level.loads;
}

static bool is_level(contents level, double most_at_work) {
    return combines(level) && level.busiest_load <= most_at_work * level.at_barrier;
}

/* In a step of a scan, all but the first threads add one value to their own. */
static bool is_scan_step(contents step) {
    return combines(step) && step.idlest_load < step.at_barrier &&
           2 * step.idlest_load > step.at_barrier && step.arithmetic <= step.at_barrier &&
           step.stores <= step.at_barrier;
}

static uint32_t barrier_before(const ww_outline *outline, uint32_t at) {
    while (at-- > 0)
        if (is_barrier(outline, at))
            return at;
    return WW_RECORD_NO_INSTRUCTION;
}

static void add_sum(block_sums *all, uint32_t first, uint32_t end, uint32_t named) {
    const ww_outline *outline = all->outline;
    contents inside = contents_of(outline, first, end);
    uint32_t entry = barrier_before(outline, first);
    if (!ww_is_users_text(outline, inside.load))
        return;
    /* With its barrier at the top of each level, a tree has none before it. */
    if (entry == WW_RECORD_NO_INSTRUCTION || contents_of(outline, entry, first).stores)
        for (entry = first; entry > 0 && !ww_stores_to(outline, entry, WW_RECORD_SHARED);)
            entry--;
    double threads = (double)outline->tallies[entry].threads;
    double words =
        fmax(1, round(inside.stored_words / fmax(fmax(threads, inside.busiest_store), 1)));
    WW_PUSH(outline->check->arena, &all->sums,
            (block_sum){first, end, entry, words, ww_place_of(outline, named)});
}

static void find_looped_trees(block_sums *all) {
    const ww_outline *outline = all->outline;
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        contents inside = contents_of(outline, loop->first, loop->end);
        if (loop->innermost && loop->trips >= LEAST_LEVELS &&
            (is_level(inside, AT_WORK_IN_A_TREE) || is_scan_step(inside)) &&
            ww_trips_of(outline, loop).scales_counter) {
            add_sum(all, loop->first, loop->end, inside.barrier);
            all->scans |= !is_level(inside, AT_WORK_IN_A_TREE);
        }
    }
}

/* Levels from one barrier to the next, each with fewer threads than the one before. */
static void find_unrolled_trees(block_sums *all) {
    const ww_outline *outline = all->outline;
    uint32_t first = 0, previous = 0, levels = 0;
    double busy = INFINITY;
    for (uint32_t at = 0; at <= outline->count; at++) {
        if (at < outline->count && !is_barrier(outline, at))
            continue;
        contents level = contents_of(outline, previous + 1, WW_MIN(at + 1, outline->count));
        bool goes_on = is_level(level, AT_WORK_IN_A_LEVEL) && level.busiest_load < busy &&
                       outline->code[previous].loop_first == outline->code[at].loop_first;
        if (!goes_on && levels >= LEAST_LEVELS)
            add_sum(all, first, previous + 1, previous);
        levels = goes_on ? levels + 1 : 0;
        first = levels == 1 ? previous + 1 : first;
        busy = goes_on ? level.busiest_load : INFINITY;
        previous = at;
    }
}

/* Where a branch lets one thread of the block go on, and that reads much and stores little. */
static void find_serial_sums(block_sums *all) {
    const ww_outline *outline = all->outline;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_record_instruction *test = &outline->code[at];
        uint32_t first = WW_RECORD_NO_INSTRUCTION, last = at;
        bool alone = test->conditional && !test->leaves_loop &&
                     outline->tallies[at].divergent_warps &&
                     barrier_before(outline, at) != WW_RECORD_NO_INSTRUCTION;
        for (uint32_t k = test->apart_first; alone && k < test->apart_end; k++) {
            if (!ww_loads_from(outline, k, WW_RECORD_SHARED))
                continue;
            alone = outline->tallies[k].threads == outline->tallies[k].rounds;
            first = WW_MIN(first, k);
            last = k;
        }
        if (!alone || last == at)
            continue;
        uint32_t end = WW_MAX(last + 1, outline->code[last].loop_end <= test->apart_end
                                            ? outline->code[last].loop_end
                                            : 0);
        while (end < test->apart_end && !outline->spaces[end] && !ww_opcode_is(outline, end, "ret"))
            end++;
        contents inside = contents_of(outline, at + 1, end);
        if (inside.loads < LEAST_SERIAL_LOADS * (double)outline->tallies[at].rounds ||
            inside.stores || inside.leaves_the_block)
            continue;
        add_sum(all, at + 1, end, first);
        at = end;
    }
}

static void use_shuffles(ww_workload *workload, const void *context) {
    const block_sums *all = context;
    for (const block_sum *sum = all->sums.items; sum < all->sums.items + all->sums.count; sum++) {
        ww_workload_repeat(workload, sum->first, sum->end, 0);
        for (uint32_t at = sum->first; at < sum->end; at++)
            ww_workload_respell(workload, at, NULL);
        ww_workload_append_block_sum(workload, sum->entry, sum->words);
        workload->items[sum->entry].barriers += !is_barrier(all->outline, sum->entry) + all->scans;
    }
}

static void report_sums(const block_sums *all, bool serial) {
    ww_check *check = all->outline->check;
    ww_finding *finding = ww_finding_add(check, all->outline->kernel, all->sums.items[0].at);
    finding->cause = serial ? "serial sum" : all->scans ? "scan" : "tree";
    finding->message =
        serial       ? "one thread goes through the block's values while the others wait"
        : all->scans ? "every warp waits here at each step of the scan"
                     : "every warp waits here at each level of the tree, though few have work";
    finding->help =
        all->scans ? "scan within each warp with `__shfl_up_sync`, scan the warps' totals "
                     "likewise, and add those; or use `cub::BlockScan`"
                   : "combine the lanes of each warp with `__shfl_down_sync`, store one value a "
                     "warp, and after one barrier let the first warp combine those; or use "
                     "`cub::BlockReduce`";
    for (size_t i = 0; i < all->sums.count; i++)
        ww_finding_join(check, finding, all->sums.items[i].at, "the same again");
    ww_finding_weigh(check, finding, use_shuffles, all);
}

/* A tile that is read many times would lose more by shrinking than the barrier costs. */
static void try_smaller_blocks(const ww_outline *outline) {
    ww_check *check = outline->check;
    contents all = contents_of(outline, 0, outline->count);
    uint32_t threads = GOOD_BLOCK_THREADS;
    if (outline->work->needs.threads < LARGE_BLOCK_THREADS || !all.at_barrier ||
        all.barrier_in_loop || ww_tries_block_sizes(outline->kernel) || outline->work->blocks < 2 ||
        all.loads > MOST_READS_OF_A_WORD * all.stores ||
        ww_runs_part(outline, 0, outline->count, WW_PART_UPDATE) ||
        ww_earlier_warning(check, outline->kernel, "low-occupancy tail-wave"))
        return;
    ww_gain gain = ww_gain_of(check, outline->kernel, ww_resize_blocks, &threads);
    if (gain.at_scale < WW_CLEAR_GAIN)
        return;
    ww_finding *finding = ww_finding_add(check, outline->kernel, ww_place_of(outline, all.barrier));
    finding->cause = "large blocks";
    finding->message =
        WW_SAY(check, "all %u warps of a block wait here, and its SM has few other blocks to run",
               (unsigned)ww_divide_up(outline->work->needs.threads, WW_RECORD_LANES));
    finding->help = WW_SAY(check, "launch blocks of %u threads", threads);
    ww_finding_relate(check, finding, ww_call_at(outline->shape->origin), "launched here");
    ww_finding_set_gain(finding, gain);
}

/* Idle lanes and bank conflicts in a tree are mended first, by smaller edits. */
static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    if (!outline || ww_earlier_warning(check, kernel, "divergent-branch bank-conflict small-grid"))
        return;
    block_sums all = {.outline = outline};
    find_looped_trees(&all);
    find_unrolled_trees(&all);
    bool serial = !all.sums.count;
    if (serial)
        find_serial_sums(&all);
    if (all.sums.count)
        report_sums(&all, serial);
    else
        try_smaller_blocks(outline);
}

const ww_rule ww_rule_barrier_wait = {
    .name = "barrier-wait",
    .summary = "Most of a block's warps wait at barriers while a few work.",
    .why =
        "At `__syncthreads()` every warp waits for the slowest, and keeps its place on the SM. A "
        "tree over 256 values has eight barriers, and in the last five only one warp works. The "
        "larger the block, the fewer other blocks there are to run meanwhile.",
    .fix = "Sum within warps by shuffles, which need no barrier, so that the block needs only one. "
           "Where the barrier must stay, use smaller blocks.",
    .when = "The block combines values in shared memory by a tree or a scan of three levels or "
            "more, or by "
            "one thread. Or its blocks have 512 threads or more, reuse little, and smaller ones "
            "gain 15%. A tree with idle lanes or bank conflicts is told about those first.",
    .before = "for (int step = blockDim.x / 2; step > 0; step /= 2) {\n"
              "  if (t < step) part[t] += part[t + step];\n"
              "  __syncthreads();\n"
              "}\n",
    .after = "for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);\n"
             "if (t % 32 == 0) part[t / 32] = v;\n"
             "__syncthreads(); // the first warp then sums `part` in the same way\n",
    .check_kernel = check_kernel};
