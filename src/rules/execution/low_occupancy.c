/* Looks at the shape that takes most of a kernel's time. Each way to fit more warps is weighed, and
 * the finding leads with the best. */
#include "rules/execution/limits.h"

#include "base/bits.h"
#include "rules/kernel/judging.h"
#include "rules/kernel/trips.h"
#include "rules/wording.h"

#include <math.h>

enum {
    SMALL_BLOCK_THREADS = 64,
    GOOD_BLOCK_THREADS = 128,
    LEAST_BLOCKS_TO_SCALE = 8,
    SPARE_FACTOR = 2
};

static const double LOW = 0.5, DENSE_ARITHMETIC_SHARE = 0.4;

typedef struct {
    ww_gain gain;
    const char *help; /* NULL when there is no such way */
    bool doubtful;    /* the gain is within what the model misses of a cap's costs */
} remedy;

/* Register tiles and tensor cores trade warps for independent work within each, on purpose. */
static bool is_register_tiled(const ww_outline *outline) {
    ww_prediction now = ww_predict(outline->work, NULL);
    double all = 0;
    for (int unit = 0; unit < WW_UNITS; unit++)
        all += now.instructions[unit];
    return now.instructions[WW_UNIT_TENSOR] > 0 ||
           (ww_runs_access(outline, 0, outline->count, WW_RECORD_SHARED) &&
            now.instructions[WW_UNIT_FP32] + now.instructions[WW_UNIT_FP64] >=
                DENSE_ARITHMETIC_SHARE * all);
}

static remedy better_of(remedy a, remedy b) {
    return b.help && (!a.help || ww_gain_most(b.gain) > ww_gain_most(a.gain)) ? b : a;
}

/* Whether a block's threads share out one item, such as a row, among themselves. */
static bool block_has_one_item(const ww_outline *outline) {
    for (size_t i = 0; i < outline->loops.count; i++) {
        uint32_t kinds = ww_trips_of(outline, &outline->loops.items[i]).step_kinds;
        if (kinds & WW_FROM_BLOCK_SIZE && !(kinds & WW_FROM_GRID_SIZE))
            return true;
    }
    return ww_runs_part(outline, 0, outline->count, WW_PART_SHUFFLE);
}

static remedy other_block(const ww_outline *outline, uint32_t threads) {
    ww_block_needs needs = outline->work->needs;
    const char *how = threads > needs.threads && block_has_one_item(outline)
                          ? WW_SAY(outline->check, ", each doing the work of %u of today's",
                                   threads / needs.threads)
                          : "";
    needs.threads = threads;
    return (remedy){.gain = ww_gain_of(outline->check, outline->kernel, ww_resize_blocks, &threads),
                    .help = WW_SAY(outline->check,
                                   "launch blocks of %u threads%s, which gives %u warps", threads,
                                   how, ww_occupancy_of(outline->check->gpu, needs).warps)};
}

static void set_shared(ww_workload *workload, const void *bytes) {
    workload->needs.shared_bytes = WW_MIN(workload->needs.shared_bytes, *(const uint64_t *)bytes);
}

/* A block uses no more than it writes. Stores that were not counted leave that unknown. */
static uint64_t shared_bytes_written(const ww_workload *work) {
    double bytes = 0;
    for (size_t i = 0; i < work->accesses.count; i++) {
        const ww_work_access *access = &work->accesses.items[i];
        if (access->space == WW_RECORD_SHARED && access->operation != WW_RECORD_LOAD)
            bytes += work->items[access->instruction].threads * access->width_bytes;
    }
    for (uint32_t at = 0; at < work->item_count; at++)
        if (work->items[at].op.part == WW_PART_COPY)
            return UINT64_MAX;
    return llround(bytes / work->blocks);
}

static remedy less_shared(const ww_outline *outline, ww_cliff cliff) {
    ww_check *check = outline->check;
    ww_block_needs needs = outline->work->needs;
    uint64_t written = shared_bytes_written(outline->work);
    bool unused = 2 * written <= needs.shared_bytes && written <= cliff.value;
    needs.shared_bytes = unused ? written : cliff.value;
    const char *bytes = ww_say_number(check->arena, needs.shared_bytes);
    unsigned warps = ww_occupancy_of(check->gpu, needs).warps;
    return (remedy){
        .gain = ww_gain_of(check, outline->kernel, set_shared, &needs.shared_bytes),
        .help =
            unused
                ? WW_SAY(check,
                         "a block writes only %s bytes of it: asking for no more gives %u warps",
                         bytes, warps)
                : WW_SAY(
                      check,
                      "%s bytes of shared memory a block give %u warps: use a smaller tile, or let "
                      "more threads share this one",
                      bytes, warps)};
}

static const char *say_spills(ww_check *check, const ww_record_trial *trial) {
    return trial->spill_store_bytes ? WW_SAY(check, "%u bytes a thread", trial->spill_store_bytes)
                                    : "nothing";
}

static remedy fewer_registers(const ww_outline *outline, ww_cliff cliff) {
    ww_check *check = outline->check;
    ww_rebuild cap = ww_rebuild_of(check, outline->kernel, false);
    ww_rebuild shared = ww_rebuild_of(check, outline->kernel, true);
    if (!cap.trial || cap.trial->registers > cliff.value)
        return (remedy){.help =
                            "keep fewer values alive at once, or split the kernel where most are"};
    const char *help = WW_SAY(check, "%s caps them at %u, and then spills %s to local memory",
                              ww_say_bounds(check, cap.trial), (unsigned)cliff.value,
                              say_spills(check, cap.trial));
    bool to_shared = shared.trial && ww_gain_most(shared.gain) > ww_gain_most(cap.gain);
    ww_gain gain = to_shared ? shared.gain : cap.gain;
    if (shared.trial)
        help = WW_SAY(check, "%s, or %s with " WW_SPILL_TO_SHARED ", which spills to shared memory",
                      help, say_spills(check, shared.trial));
    bool doubtful = cap.trial->spill_store_bytes && ww_gain_most(gain) < WW_CLEAR_GAIN;
    const char *verdict = !ww_gain_pays(gain) ? "that is not worth it"
                          : doubtful  ? "that gains too little to be sure of, so time it first"
                          : to_shared ? "with that, it is worth it"
                                      : "the cap is worth it";
    return (remedy){gain, WW_SAY(check, "%s; %s", help, verdict), doubtful};
}

/* A larger input would give such threads work, and not make more of them. */
static bool is_mostly_spare(const ww_outline *outline) {
    for (uint32_t at = 0; at < outline->count; at++)
        if (outline->spaces[at] &&
            SPARE_FACTOR * outline->tallies[at].threads > outline->tallies[0].threads)
            return false;
    return true;
}

static remedy best_remedy(const ww_outline *outline, const ww_occupancy *now,
                          const ww_cliffs *cliffs) {
    ww_block_needs needs = outline->work->needs;
    remedy best = {0};
    if (now->limiter == WW_LIMITER_REGISTERS && cliffs->fewer_registers.exists)
        best = fewer_registers(outline, cliffs->fewer_registers);
    if (now->limiter == WW_LIMITER_SHARED && cliffs->less_shared.exists)
        return less_shared(outline, cliffs->less_shared);
    /* Where threads work together, larger blocks would be another algorithm. */
    if (ww_threads_cooperate(outline) || ww_tries_block_sizes(outline->kernel))
        return best;
    ww_block_needs other = needs;
    other.threads =
        needs.threads == GOOD_BLOCK_THREADS ? 2 * GOOD_BLOCK_THREADS : GOOD_BLOCK_THREADS;
    if (needs.threads > SMALL_BLOCK_THREADS &&
        ww_occupancy_of(outline->check->gpu, other).warps <= now->warps)
        return best;
    remedy resized = other_block(outline, other.threads);
    if (resized.gain.now < WW_SURE_GAIN && is_mostly_spare(outline))
        return best;
    /* On a small grid, smaller blocks also spread better, which is for other rules. */
    if (resized.gain.at_scale < WW_CLEAR_GAIN && (best.help || ww_gain_pays(resized.gain)))
        return best;
    if (best.help)
        resized.help = WW_SAY(outline->check, "%s. Otherwise %s", resized.help, best.help);
    return better_of(best, resized);
}

static const char *say_limit(const ww_outline *outline, const ww_occupancy *now,
                             const ww_cliffs *cliffs) {
    ww_check *check = outline->check;
    ww_block_needs needs = outline->work->needs;
    const char *room =
        WW_SAY(check, "leave room for %u of an SM's %u warps", now->warps, now->max_warps);
    if (now->limiter == WW_LIMITER_REGISTERS && cliffs->fewer_registers.exists)
        return WW_SAY(check, "%u registers a thread %s; %u would give %u", needs.registers, room,
                      (unsigned)cliffs->fewer_registers.value, cliffs->fewer_registers.warps);
    if (now->limiter == WW_LIMITER_SHARED)
        return WW_SAY(check, "%s bytes of shared memory a block %s",
                      ww_say_number(check->arena, needs.shared_bytes), room);
    if (now->warps == now->max_warps)
        return WW_SAY(check, "blocks of %u threads end sooner than the GPU can start more",
                      needs.threads);
    return WW_SAY(check, "blocks of %u threads %s", needs.threads, room);
}

/* A kernel just over a step of registers is always told what a cap would do. */
static bool is_worth_telling(const ww_outline *outline, const ww_occupancy *now, remedy best) {
    const ww_workload *work = outline->work;
    if (now->limiter == WW_LIMITER_REGISTERS && best.gain.now)
        return true;
    if (ww_gain_pays(best.gain))
        return work->blocks >= LEAST_BLOCKS_TO_SCALE;
    return now->theoretical <= LOW && work->blocks > (double)now->blocks * work->gpu->sm_count;
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    /* A kernel that spills has too few registers already, and partial warps have their own rule. */
    if (!outline || kernel->code->resources.why_unknown || outline->work->spill_store_bytes ||
        ww_earlier_warning(check, kernel, "partial-warp small-grid") ||
        outline->work->needs.threads < WW_RECORD_LANES)
        return;
    ww_occupancy now = ww_occupancy_of(check->gpu, outline->work->needs);
    ww_cliffs cliffs = ww_occupancy_cliffs(check->gpu, outline->work->needs);
    remedy best = best_remedy(outline, &now, &cliffs);
    if (!now.blocks || !best.help || !is_worth_telling(outline, &now, best))
        return;
    ww_finding *finding = ww_finding_add_for_shape(check, outline->shape);
    finding->cause = ww_limiter_name(now.warps == now.max_warps ? WW_LIMITER_BLOCKS : now.limiter);
    finding->message = say_limit(outline, &now, &cliffs);
    finding->help = best.help;
    finding->evidence =
        WW_SAY(check, "calculated for %s: %s of %u threads on each SM", check->gpu->name,
               ww_say_count(check->arena, now.blocks, "block"), outline->work->needs.threads);
    if (now.limiter == WW_LIMITER_REGISTERS)
        ww_finding_relate_peak(check, finding);
    ww_finding_set_gain(finding, best.gain);
    if (best.doubtful || is_register_tiled(outline))
        finding->severity = WW_SEVERITY_NOTE;
}

const ww_rule ww_rule_low_occupancy = {
    .name = "low-occupancy",
    .summary = "Too few warps fit on an SM to hide latency.",
    .why = "An SM hides the wait for memory by running other warps. How many it can hold depends "
           "on the registers of each thread, the shared memory of each block and the size of the "
           "block. These are handed out in steps, so one register more can cost a whole block.",
    .fix = "The finding names what limits the kernel, and the nearest value that fits more warps; "
           "`warpwise occupancy` gives the same for any figures. For registers, ptxas is run again "
           "with the cap, so the spills that it names are real ones and are counted in the gain. "
           "The other ways down are to spill to shared memory, and to split the kernel at the line "
           "where most values are live.",
    .when = "Less shared memory or a cap gains 10%; a cap that spills, or another block size, must "
            "gain 15%. It is a note when the "
            "kernel is just over a step of registers, or when half of the warps or fewer fit and "
            "the grid has more. Kernels that use tensor cores or register tiles draw no warning, "
            "and those of CUB and Thrust are left alone.",
    .before = "smooth<<<blocks, 128, 96 * 1024>>>(image); // 2 blocks, 8 warps on an H100's SM\n",
    .after = "smooth<<<blocks, 128, 12 * 1024>>>(image); // a smaller tile: 16 blocks, 64 warps\n",
    .check_kernel = check_kernel};
