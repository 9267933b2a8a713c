/* A small grid may be no more than a small test, which no edit cures. So it is a warning only when
 * there is work to spread: loops whose trips could be threads, or large blocks that could be many.
 */
#include "rules/kernel/trips.h"

#include "base/bits.h"
#include "base/whole.h"
#include "model/execution_changes.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>

enum {
    GOOD_BLOCK_THREADS = 256,
    LEAST_BLOCK_THREADS = 32,
    LEAST_STRIDES = 2,
    LEAST_ITEMS = 8,
    LEAST_TERMS = 32,       /* of a sum, which costs more to spread */
    THREADS_FOR_A_TERM = 8, /* with more, the loop is short beside the problem, and no axis of it */
    FEW_SMS_PART = 4
};

/* Smaller blocks help only while the input stays this small. */
static const double GAIN_FOR_SMALLER_BLOCKS = 1.3;

typedef struct {
    const ww_outline *outline;
    bool *spread; /* by instruction: it is in such a loop */
    const ww_loop *longest;
    double items; /* that a thread takes in that loop */
    bool strides, sums;
} spreading;

static double threads_of(const ww_workload *work) {
    return work->blocks * work->needs.threads;
}

static double room_for_threads(const ww_workload *work, uint32_t block_threads) {
    ww_block_needs needs = work->needs;
    needs.threads = block_threads;
    return (double)work->gpu->sm_count * ww_occupancy_of(work->gpu, needs).blocks * block_threads;
}

/* An inner loop that also goes through items spreads with the outer one. */
static double items_in(const ww_outline *outline, const ww_loop *outer) {
    double items = outer->trips * outer->copies;
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *inner = &outline->loops.items[i];
        if (inner->first <= outer->first || inner->end > outer->end || !inner->trips)
            continue;
        ww_trips trips = ww_trips_of(outline, inner);
        if (trips.independent && trips.writes_items)
            items = fmax(items, outer->trips * inner->trips * inner->copies);
    }
    return items;
}

static bool works_alone(const ww_outline *outline, uint32_t first, uint32_t end) {
    return !ww_runs_part(outline, first, end, WW_PART_BARRIER) &&
           !ww_runs_part(outline, first, end, WW_PART_SHUFFLE);
}

/* A kernel that gives a block or a warp to each row has spread its loops already. */
static bool can_spread(const ww_outline *outline, const ww_loop *loop, const ww_trips *trips) {
    bool grows = outline->kinds & WW_FROM_BLOCK;
    if (trips->step_kinds & WW_FROM_GRID_SIZE)
        return !trips->steers_by_data;
    return trips->independent && (trips->writes_items || trips->sums_items || trips->reads_items) &&
           works_alone(outline, grows ? 0 : loop->first, grows ? outline->count : loop->end);
}

static spreading find_loops(const ww_outline *outline) {
    spreading found = {outline, .spread = WW_NEW(outline->check->arena, bool, outline->count)};
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (!loop->outermost || !loop->trips || !ww_is_users_text(outline, loop->exit))
            continue;
        ww_trips trips = ww_trips_of(outline, loop);
        if (!can_spread(outline, loop, &trips))
            continue;
        for (uint32_t at = loop->first; at < loop->end; at++)
            found.spread[at] = true;
        bool strides = trips.step_kinds & WW_FROM_GRID_SIZE;
        double items = strides ? loop->trips * loop->copies : items_in(outline, loop);
        found.sums |= !strides && !trips.writes_items;
        if (items > found.items) {
            found.longest = loop;
            found.items = items;
            found.strides = strides;
        }
    }
    return found;
}

static bool is_long_enough(const spreading *it) {
    double threads = threads_of(it->outline->work);
    if (it->strides)
        return it->items >= LEAST_STRIDES;
    bool on_an_axis = it->items * THREADS_FOR_A_TERM >= threads;
    if (it->sums)
        return it->items >= LEAST_TERMS && on_an_axis;
    return it->items >= LEAST_ITEMS && (on_an_axis || !(it->outline->kinds & WW_FROM_BLOCK));
}

static uint32_t spread_block(const ww_workload *work) {
    return work->needs.threads < LEAST_BLOCK_THREADS ? GOOD_BLOCK_THREADS : work->needs.threads;
}

static double spread_factor(const spreading *it, const ww_workload *work) {
    return fmax(1, fmin(it->items, room_for_threads(work, spread_block(work)) / threads_of(work)));
}

/* The loops' work stays the same in all. Every new thread does the rest again. */
static void spread_loops(ww_workload *workload, const void *context) {
    const spreading *it = context;
    double factor = spread_factor(it, workload);
    for (uint32_t at = 0; at < workload->item_count; at++)
        if (!it->spread[at]) {
            workload->items[at].warps *= factor;
            workload->items[at].rounds *= factor;
        }
    for (size_t i = 0; it->strides && i < workload->accesses.count; i++)
        if (!it->spread[workload->accesses.items[i].instruction])
            ww_work_access_scale(&workload->accesses.items[i], factor);
    workload->blocks *= factor;
    workload->longest_block = 1;
    ww_workload_reblock(workload, spread_block(workload));
    if (it->sums)
        ww_workload_append_block_sum(workload, 0, 1);
}

static const char *say_grid(const ww_outline *outline) {
    const ww_workload *work = outline->work;
    ww_arena *arena = outline->check->arena;
    return WW_SAY(outline->check, "%s of %s", ww_say_count(arena, llround(work->blocks), "block"),
                  ww_say_count(arena, work->needs.threads, "thread"));
}

static const char *advise_spreading(const spreading *it) {
    const ww_workload *work = it->outline->work;
    uint32_t threads = spread_block(work);
    if (it->strides)
        return WW_SAY(
            it->outline->check,
            "the loop strides by the grid, so launch more: about %s blocks of %u threads",
            ww_say_number(it->outline->check->arena,
                          llround(ceil(threads_of(work) * spread_factor(it, work) / threads))),
            threads);
    if (it->sums)
        return threads_of(work) == 1 || !(it->outline->kinds & WW_FROM_BLOCK)
                   ? "give each thread of a large grid a part of the terms, sum within each block, "
                     "and add the blocks' sums with `atomicAdd`"
                   : "give each sum to a warp or a block, whose threads share its terms and then "
                     "add up with shuffles";
    return "give each trip its own thread: take the loop's index from "
           "`blockIdx.x * blockDim.x + threadIdx.x`, or from a second axis of the grid";
}

static bool report_loops(const ww_outline *outline) {
    ww_check *check = outline->check;
    spreading it = find_loops(outline);
    if (!it.longest || !is_long_enough(&it) ||
        (it.sums && ww_earlier_warning(check, outline->kernel, "uncoalesced-access") &&
         threads_of(outline->work) > 1 && outline->kinds & WW_FROM_BLOCK))
        return false;
    ww_gain gain = ww_gain_here(check, outline->kernel, spread_loops, &it);
    if (gain.now < WW_CLEAR_GAIN)
        return false;
    ww_finding *finding =
        ww_finding_add(check, outline->kernel, ww_loop_location(outline, it.longest));
    finding->cause = "serial loop";
    finding->message = WW_SAY(
        check, "only %s run%s, on a GPU with room for %s threads", say_grid(outline),
        outline->work->blocks == 1 ? "s" : "",
        ww_say_number(check->arena,
                      llround(room_for_threads(outline->work, spread_block(outline->work)))));
    finding->label = WW_SAY(check, "a thread takes %s in turn",
                            ww_say_count(check->arena, llround(it.items), "item"));
    finding->help = advise_spreading(&it);
    ww_finding_relate(check, finding, ww_call_at(outline->shape->origin), "launched here");
    ww_finding_set_gain(finding, gain);
    return true;
}

/* The largest block that gives nearly every SM one. */
static uint32_t smaller_block(const ww_workload *work) {
    uint32_t threads = GOOD_BLOCK_THREADS;
    while (threads > LEAST_BLOCK_THREADS &&
           4 * threads_of(work) / threads < 3 * work->gpu->sm_count)
        threads /= 2;
    return WW_MIN(threads, work->needs.threads);
}

static void report_blocks(const ww_outline *outline) {
    ww_check *check = outline->check;
    const ww_workload *work = outline->work;
    uint32_t threads = ww_threads_cooperate(outline) ? work->needs.threads : smaller_block(work);
    ww_gain gain = ww_gain_here(check, outline->kernel, ww_resize_blocks, &threads);
    bool pays = ww_gain_pays(gain);
    if (pays ? ww_is_test_sized(work) || gain.now < GAIN_FOR_SMALLER_BLOCKS ||
                   ww_yields_to(check, outline->kernel, NULL, gain)
             : work->blocks < 2 || work->blocks * FEW_SMS_PART > work->gpu->sm_count ||
                   ww_is_mostly_launch(work))
        return;
    ww_finding *finding = ww_finding_add_for_shape(check, outline->shape);
    finding->cause = pays ? "large blocks" : "few threads";
    finding->message = WW_SAY(
        check, "%s leave%s %u of the %d SMs idle", say_grid(outline), work->blocks == 1 ? "s" : "",
        ww_small_whole(work->gpu->sm_count - ceil(work->blocks)), work->gpu->sm_count);
    finding->help = pays ? WW_SAY(check, "launch the same threads in blocks of %u threads", threads)
                         : "for a test input there is nothing to do; otherwise find more parallel "
                           "work, or run other kernels beside it in streams";
    ww_finding_set_gain(finding, gain);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    if (!outline || outline->shape->from_device || ww_tries_block_sizes(kernel))
        return;
    const ww_workload *work = outline->work;
    bool half_empty = 2 * threads_of(work) <= room_for_threads(work, spread_block(work));
    if (!(half_empty && report_loops(outline)) && work->blocks < check->gpu->sm_count)
        report_blocks(outline);
}

const ww_rule ww_rule_small_grid = {
    .name = "small-grid",
    .summary = "A launch has too few threads or blocks to fill the GPU.",
    .why = "A GPU is fast only when it has many threads to run: an H100 holds 270,000, on 132 SMs. "
           "One thread alone is far slower than a CPU, and a block never spreads over two SMs.",
    .fix = "Turn a loop over items into threads, launch more blocks for a loop that strides by the "
           "grid, or cut large blocks into smaller ones so that every SM has some.",
    .when =
        "The launch fills half of the GPU or less, and its threads loop over items that could "
        "be worked on side by side. Or it has fewer blocks than SMs, runs for five times as "
        "long as an empty kernel, and smaller blocks gain 30%. A grid that is small only because "
        "its input is gets at most a note. There is no gain at scale.",
    .before = "for (int i = 0; i < n; i++) y[i] += x[i];\n"
              "add<<<1, 1>>>(y, x, n);\n",
    .after = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "if (i < n) y[i] += x[i];\n"
             "add<<<(n + 255) / 256, 256>>>(y, x, n);\n",
    .check_kernel = check_kernel};
