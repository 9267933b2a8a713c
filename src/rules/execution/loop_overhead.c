/* nvcc unrolls a loop whose length it does not know by four, and surrounds that with tests and a
 * remainder. So a short loop is known by its lines in the source, not by a range of instructions.
 */
#include "rules/kernel/trips.h"

#include "base/bits.h"
#include "model/execution_changes.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum { SHORT_TRIPS = 16, UNROLL = 8, SUMS = 4, LEAST_CHAIN = 32, MOST_LOOPS = 32 };

static const double CONTROL_FOR_A_NOTE = 0.3;
/* Of a thread's own address arithmetic, the rest moves into the accesses as offsets. */
static const double ADDRESSING_LEFT = 0.3;

typedef struct {
    const ww_outline *outline;
    const ww_loop *loop;
    ww_trips trips;
    double *saved; /* by instruction: the share of it that the fix removes */
    bool *batched; /* by instruction: the loads that then go out together; or NULL */
    uint8_t unroll;
    const char *cause, *message, *help;
    ww_gain gain;
} candidate;

static bool is_counting(const ww_outline *outline, uint32_t at) {
    return !outline->spaces[at] && !ww_form_is_float(&outline->listing.forms[at]) &&
           !ww_opcode_is(outline, at, "bar barrier shfl vote ld ret call") &&
           !(ww_origin_of_sources(outline, at).kinds & WW_FROM_DATA);
}

static void unroll(ww_workload *workload, const void *context) {
    const candidate *it = context;
    for (uint32_t at = 0; at < workload->item_count; at++) {
        if (it->saved[at] <= 0)
            continue;
        ww_workload_lighten(workload, at, 1 - it->saved[at]);
        if (workload->items[at].op.part == WW_PART_JUMP && !it->unroll)
            ww_workload_drop(workload, at);
    }
    if (it->unroll)
        workload->items[it->loop->first].op.unroll = it->unroll;
    else if (workload->items[it->loop->first].op.unroll <= 1)
        ww_workload_batch_loads(workload, it->batched, fmax(1, it->loop->trips));
}

/* A parameter that a thread's index is multiplied by or compared with is the size of the problem.
 */
static uint64_t find_sizes(const ww_outline *outline) {
    uint64_t parameters = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_record_register *reads = outline->code[at].operands.reads;
        for (int i = 0; i < 2 && ww_opcode_is(outline, at, "mul mad setp"); i++)
            if (outline->listing.values[reads[i].number].constant &&
                ww_origin_of(outline, reads[!i]).kinds & (WW_FROM_THREAD | WW_FROM_BLOCK))
                parameters |= ww_origin_of(outline, reads[i]).parameters;
    }
    return parameters;
}

/* An inner loop that never goes round has had its trips laid out in the outer one. */
static double source_trips(const ww_outline *outline, size_t index) {
    const ww_loop *loop = &outline->loops.items[index];
    bool holds_another = index + 1 < outline->loops.count && loop[1].first < loop->end;
    return loop->trips * (holds_another ? 1 : loop->copies);
}

static bool is_short_nest(const ww_outline *outline, const ww_loop *outer) {
    uint64_t sizes = find_sizes(outline);
    for (size_t i = 0; i < outline->loops.count; i++) {
        const ww_loop *loop = &outline->loops.items[i];
        ww_origin bound = ww_origin_of_sources(outline, loop->exit);
        bool belongs = (loop->first >= outer->first && loop->end <= outer->end) ||
                       bound.parameters & ww_origin_of_sources(outline, outer->exit).parameters;
        if (belongs &&
            (source_trips(outline, i) > SHORT_TRIPS ||
             bound.kinds & (WW_FROM_WHERE | WW_FROM_GRID_SIZE) || bound.parameters & sizes))
            return false;
    }
    return !ww_runs_part(outline, outer->first, outer->end, WW_PART_BARRIER);
}

/* The place of an instruction within the function that holds the loop. */
static const ww_record_place *place_beside(const ww_record_place *place,
                                           const ww_record_place *head) {
    while (place && (place->inlined_at != head->inlined_at || place->file != head->file))
        place = place->inlined_at;
    return place && place->line ? place : NULL;
}

/* Unrolled, the loads of all the trips go out together, unless stores stand between them. */
static void find_savings(candidate *it) {
    const ww_outline *outline = it->outline;
    const ww_loop *loop = it->loop;
    const ww_record_place *head = outline->code[loop->exit].place;
    double *saved = it->saved = WW_NEW(outline->check->arena, double, outline->count);
    it->batched = WW_NEW(outline->check->arena, bool, outline->count);
    uint32_t last_line = 0;
    for (uint32_t at = loop->first; head && at < loop->end; at++) {
        const ww_record_place *place = place_beside(outline->code[at].place, head);
        last_line = place ? WW_MAX(last_line, place->line) : last_line;
    }
    for (uint32_t at = 0; at < outline->count; at++) {
        const ww_record_place *place = head ? place_beside(outline->code[at].place, head) : NULL;
        bool inside = (at >= loop->first && at < loop->end) ||
                      (place && place->line >= head->line && place->line <= last_line);
        it->batched[at] =
            inside && !it->trips.writes_items && ww_loads_from(outline, at, WW_RECORD_GLOBAL);
        if (!inside || !is_counting(outline, at))
            continue;
        if (!(ww_origin_of_sources(outline, at).kinds & WW_FROM_WHERE))
            saved[at] = 1;
        else if (ww_opcode_is(outline, at, "add sub mul mad shl cvt mov"))
            saved[at] = 1 - ADDRESSING_LEFT;
    }
}

static bool try_constant_length(candidate *it) {
    ww_check *check = it->outline->check;
    /* A loop that goes through no array counts steps, which a real run has more of. */
    bool indexes = it->trips.reads_items || it->trips.writes_items || it->trips.reads_table;
    if (!indexes || it->trips.scales_counter || it->trips.steers_by_data ||
        !(it->trips.bound.kinds & WW_FROM_PARAMETER) || !is_short_nest(it->outline, it->loop))
        return false;
    const char *name = ww_parameter_name(it->outline, it->trips.bound, it->loop->exit);
    find_savings(it);
    it->message = "this short loop's length is known only at run time, so it counts and branches";
    it->help = WW_SAY(check,
                      "make %s a compile-time constant, such as a template argument, and the "
                      "compiler will unroll it",
                      ww_say_name(check, name, "its bound"));
    return true;
}

static bool is_straight(const ww_outline *outline, const ww_loop *loop) {
    for (uint32_t at = loop->first; at < loop->end; at++)
        if (outline->code[at].conditional && at != loop->exit &&
            !outline->work->items[at].op.predicated)
            return false;
    return !ww_runs_part(outline, loop->first, loop->end, WW_PART_BARRIER);
}

static bool try_pragma(candidate *it) {
    const ww_outline *outline = it->outline;
    const ww_loop *loop = it->loop;
    if (!loop->innermost || loop->copies > 1 || outline->work->items[loop->first].op.unroll > 1 ||
        loop->trips < UNROLL || it->trips.steers_by_data || it->trips.scales_counter ||
        it->trips.bound.kinds & WW_FROM_WHERE || !is_straight(outline, loop))
        return false;
    it->saved = WW_NEW(outline->check->arena, double, outline->count);
    for (uint32_t at = loop->first; at < loop->end; at++) {
        bool steps = ww_opcode_is(outline, at, "add mov") &&
                     !(ww_origin_of_sources(outline, at).kinds & WW_FROM_WHERE);
        bool tests = at == loop->exit ||
                     at == ww_writer_of(outline, outline->code[loop->exit].operands.guard);
        if (is_counting(outline, at) && (steps || tests))
            it->saved[at] = 1 - 1.0 / UNROLL;
    }
    it->unroll = UNROLL;
    it->message = "this loop is not unrolled, and counts and branches on every trip";
    it->help = WW_SAY(outline->check, "put `#pragma unroll %d` before it", UNROLL);
    return true;
}

static void split_sums(ww_workload *workload, const void *context) {
    const candidate *it = context;
    for (size_t i = 0; i < it->trips.sums.count; i++)
        workload->items[it->trips.sums.items[i]].op.latency_cycles /= SUMS;
    ww_workload_add_registers(workload, SUMS - 1);
}

/* The compiler may not reorder a sum of floats. Enough warps hide its chain, so a test is let be.
 */
static void try_more_sums(candidate *it) {
    const ww_outline *outline = it->outline;
    if (!it->loop->innermost || !it->trips.sums.count ||
        it->loop->trips * it->loop->copies < LEAST_CHAIN ||
        !ww_form_is_float(&outline->listing.forms[it->trips.sums.items[0]]) ||
        ww_is_test_sized(outline->work))
        return;
    ww_gain gain = ww_gain_here(outline->check, outline->kernel, split_sums, it);
    if (ww_gain_most(gain) < fmax(WW_CLEAR_GAIN, ww_gain_most(it->gain)))
        return;
    it->gain = gain;
    it->cause = "chain";
    it->message = "each trip's addition waits for the one before, and too few warps hide that";
    it->help =
        WW_SAY(outline->check,
               "keep %d partial sums, add to each in turn, and add them up after the loop", SUMS);
}

static candidate weigh_loop(const ww_outline *outline, const ww_loop *loop) {
    candidate it = {outline, loop, .trips = ww_trips_of(outline, loop)};
    if (try_constant_length(&it) || try_pragma(&it)) {
        it.gain = ww_gain_of(outline->check, outline->kernel, unroll, &it);
        double gain = ww_is_test_sized(outline->work) ? it.gain.at_scale : ww_gain_most(it.gain);
        bool mostly_control = ww_share_of_issue(outline, it.saved) >= CONTROL_FOR_A_NOTE &&
                              !ww_is_mostly_launch(outline->work);
        if (gain >= WW_CLEAR_GAIN || (mostly_control && !ww_gain_pays(it.gain)))
            it.cause = "control";
    }
    try_more_sums(&it);
    return it;
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_outline_of(check, kernel);
    if (!outline || ww_earlier_warning(check, kernel, "small-grid"))
        return;
    candidate best = {0};
    for (size_t i = 0; i < WW_MIN(outline->loops.count, MOST_LOOPS); i++) {
        const ww_loop *loop = &outline->loops.items[i];
        if (!ww_is_users_text(outline, loop->exit))
            continue;
        candidate it = weigh_loop(outline, loop);
        if (it.cause && (!best.cause || ww_gain_most(it.gain) > ww_gain_most(best.gain)))
            best = it;
    }
    if (!best.cause ||
        ww_yields_to(check, kernel, "exposed-latency local-memory global-accumulator", best.gain))
        return;
    ww_finding *finding = ww_finding_add(check, kernel, ww_loop_location(outline, best.loop));
    finding->cause = best.cause;
    finding->message = best.message;
    finding->help = best.help;
    if (strcmp(best.cause, "control") == 0)
        finding->evidence =
            WW_SAY(check, "predicted: that is %u%% of the kernel's machine instructions",
                   ww_percent(ww_share_of_issue(outline, best.saved), 1));
    ww_finding_relate_callers(check, finding, outline->code[best.loop->exit].place);
    ww_finding_set_gain(finding, best.gain);
}

const ww_rule ww_rule_loop_overhead = {
    .name = "loop-overhead",
    .summary = "A loop spends its time on counting and branching, or on one chain of additions.",
    .why = "Each trip of a loop counts, compares, branches and moves its addresses on. In a short "
           "or small loop that can be more than its work. And a sum of floats is a chain in which "
           "each addition waits 4 cycles for the last, because the compiler may not reorder it.",
    .fix = "Make a short loop's length a compile-time constant, unroll a long one with "
           "`#pragma unroll`, or keep several partial sums, which changes the rounding.",
    .when = "The fix gains 15%. It is a note when control is 30% of the kernel's instructions. A "
            "bound that is the size of the problem is not asked to be constant, and loops with "
            "barriers are left alone.",
    .before = "__global__ void blur(float *out, const float *in, int radius) {\n"
              "  for (int d = -radius; d <= radius; d++) sum += in[i + d];\n",
    .after = "template <int RADIUS> __global__ void blur(float *out, const float *in) {\n"
             "  for (int d = -RADIUS; d <= RADIUS; d++) sum += in[i + d];\n",
    .check_kernel = check_kernel};
