/* Blocks go to the SMs whole, so some SMs get one more than the others, and the rest wait for them.
 * What a fix gains on a large grid too is not the tail's doing, and is for other rules. */
#include "rules/kernel/trips.h"

#include "base/bits.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>

enum { SMALL_BLOCK_THREADS = 128, MOST_WAVES = 10 };

static const double LEAST_IDLE_SHARE = 0.05, IDLE_SHARE_FOR_A_NOTE = 0.25;

static double wave_blocks(const ww_workload *work) {
    return (double)work->gpu->sm_count * WW_MAX(ww_occupancy_of(work->gpu, work->needs).blocks, 1);
}

/* A whole wave, or the same number on each SM. */
static double even_blocks(const ww_workload *work) {
    return fmin(wave_blocks(work), ceil(work->blocks / work->gpu->sm_count) * work->gpu->sm_count);
}

static const ww_loop *loop_by_grid(const ww_outline *outline) {
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (loop->outermost && loop->trips * loop->copies >= 2 &&
            ww_trips_of(outline, loop).step_kinds & WW_FROM_GRID_SIZE)
            return loop;
    }
    return NULL;
}

static void even_out(ww_workload *workload, const void *context) {
    const ww_loop *loop = context;
    double blocks = even_blocks(workload);
    ww_workload_repeat(workload, 0, loop->first, blocks / workload->blocks);
    ww_workload_repeat(workload, loop->end, workload->item_count, blocks / workload->blocks);
    workload->blocks = blocks;
}

static ww_gain gain_of_tail(const ww_outline *outline, ww_fix *fix, const void *context,
                            bool *is_the_cause) {
    ww_gain gain = ww_gain_of(outline->check, outline->kernel, fix, context);
    *is_the_cause = fix == even_out || gain.now >= gain.at_scale * (1 + LEAST_IDLE_SHARE);
    gain.at_scale = gain.on_consumer = 1;
    return gain;
}

static void report(const ww_outline *outline, const char *cause, const char *help, ww_gain gain) {
    ww_check *check = outline->check;
    const ww_workload *work = outline->work;
    double unit = work->blocks > wave_blocks(work) ? wave_blocks(work) : work->gpu->sm_count;
    uint64_t blocks = llround(work->blocks), over = blocks % (uint64_t)unit;
    ww_finding *finding = ww_finding_add_for_shape(check, outline->shape);
    finding->cause = cause;
    finding->message = WW_SAY(
        check, "%s blocks are %s more than %s, and the other SMs wait for %s",
        ww_say_number(check->arena, blocks), ww_say_number(check->arena, over),
        unit > work->gpu->sm_count
            ? WW_SAY(check, "%s of %s", ww_say_count(check->arena, blocks / (uint64_t)unit, "wave"),
                     ww_say_number(check->arena, (uint64_t)unit))
            : WW_SAY(check, "%u for each of the %d SMs", (unsigned)(blocks / (uint64_t)unit),
                     work->gpu->sm_count),
        over == 1 ? "it" : "them");
    finding->help = help;
    ww_finding_set_gain(finding, gain);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    if (!outline || ww_tries_block_sizes(kernel) ||
        ww_earlier_warning(check, kernel, "small-grid partial-warp low-occupancy"))
        return;
    const ww_workload *work = outline->work;
    double each_sm = work->blocks / work->gpu->sm_count, idle = 1 - each_sm / ceil(each_sm);
    if (each_sm <= 1 || work->blocks > MOST_WAVES * wave_blocks(work) || idle < LEAST_IDLE_SHARE)
        return;
    const ww_loop *loop = loop_by_grid(outline);
    uint32_t threads = ww_threads_cooperate(outline)
                           ? work->needs.threads
                           : WW_MIN(work->needs.threads, SMALL_BLOCK_THREADS);
    bool is_the_cause;
    ww_gain gain = loop ? gain_of_tail(outline, even_out, loop, &is_the_cause)
                        : gain_of_tail(outline, ww_resize_blocks, &threads, &is_the_cause);
    if (ww_gain_pays(gain)
            ? !is_the_cause || ww_is_test_sized(work) || ww_yields_to(check, kernel, NULL, gain)
            : idle < IDLE_SHARE_FOR_A_NOTE || ww_is_mostly_launch(work))
        return;
    if (loop)
        report(outline, "grid size",
               WW_SAY(check,
                      "the loop strides by the grid, so launch %s blocks: a multiple of "
                      "`multiProcessorCount`",
                      ww_say_number(check->arena, llround(even_blocks(work)))),
               gain);
    else
        report(
            outline, "block size",
            threads < work->needs.threads
                ? WW_SAY(
                      check,
                      "launch the same threads in blocks of %u threads, which spread more evenly",
                      threads)
                : "give each block less work, so that there are more to spread, or make their "
                  "number a multiple of `multiProcessorCount`",
            gain);
}

const ww_rule ww_rule_tail_wave = {
    .name = "tail-wave",
    .summary = "The last few blocks of a launch run while most SMs are idle.",
    .why = "Blocks go to the SMs whole. With 133 equal blocks on 132 SMs, one SM runs two, and the "
           "launch takes up to twice as long as with 132. The fewer and longer the blocks, the "
           "more this costs.",
    .fix =
        "Use smaller blocks, which spread more evenly. If the kernel strides by the grid, launch "
        "a multiple of the GPU's `multiProcessorCount`.",
    .when =
        "The blocks do not divide evenly among the SMs, the launch runs for five times as long "
        "as an empty kernel, and evening them out gains 10%. It is a note when the SMs are idle "
        "for a quarter of the time. There is no gain at scale.",
    .before = "step<<<144, 1024>>>(state); // 12 of an H100's SMs get two blocks\n",
    .after = "step<<<1152, 128>>>(state);\n",
    .check_kernel = check_kernel};
