/* Blocks that are not whole warps. A launch of one block has one partial warp, which is no waste
 * worth a word. */
#include "rules/kernel/judging.h"

#include "base/bits.h"
#include "rules/kernel/outline.h"
#include "rules/wording.h"

enum { LEAST_THREADS = 2 * WW_RECORD_LANES, GOOD_BLOCK_THREADS = 128 };

static const double LEAST_EMPTY_SHARE = 0.04, EMPTY_SHARE_FOR_A_NOTE = 0.1;

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    if (!outline || ww_tries_block_sizes(kernel) || ww_earlier_warning(check, kernel, "small-grid"))
        return;
    const ww_workload *work = outline->work;
    uint32_t threads = work->needs.threads, lanes = ww_round_up(threads, WW_RECORD_LANES);
    double empty = 1 - (double)threads / lanes;
    if (work->blocks < 2 || work->blocks * threads < LEAST_THREADS || empty < LEAST_EMPTY_SHARE)
        return;
    uint32_t better =
        ww_round_up(threads, threads < GOOD_BLOCK_THREADS ? GOOD_BLOCK_THREADS : WW_RECORD_LANES);
    ww_gain gain = ww_gain_of(check, kernel, ww_resize_blocks, &better);
    if (!ww_gain_pays(gain) && empty < EMPTY_SHARE_FOR_A_NOTE)
        return;
    ww_finding *finding = ww_finding_add_for_shape(check, outline->shape);
    finding->cause = "block size";
    finding->message =
        WW_SAY(check, "blocks of %s leave %u of their %u lanes empty",
               ww_say_count(check->arena, threads, "thread"), lanes - threads, lanes);
    finding->evidence = WW_SAY(check, "counted: a grid of %s blocks of %s",
                               ww_say_extent(check->arena, outline->shape->grid),
                               ww_say_extent(check->arena, outline->shape->block));
    finding->help =
        WW_SAY(check, "launch blocks of %u threads, or another multiple of 32%s", better,
               ww_threads_cooperate(outline) && better >= 2 * threads
                   ? ", with a larger tile in each or several of today's"
                   : "");
    ww_finding_set_gain(finding, gain);
}

const ww_rule ww_rule_partial_warp = {
    .name = "partial-warp",
    .summary = "The block size is not a multiple of 32, so some lanes never have a thread.",
    .why = "A block is cut into warps of 32 lanes, and the last one takes the same time and "
           "registers however few threads it has. Blocks of 48 threads waste a quarter of the "
           "lanes; blocks of 1 waste 31 in 32.",
    .fix = "Launch blocks of a multiple of 32 threads, and let the threads past the end of the "
           "data return.",
    .when = "A tenth of the lanes are empty, or whole warps gain 10%. Launches of one block, or of "
            "fewer than 64 threads, are left alone.",
    .before = "scale<<<n / 48, 48>>>(data, n);\n",
    .after = "scale<<<(n + 127) / 128, 128>>>(data, n);\n",
    .check_kernel = check_kernel};
