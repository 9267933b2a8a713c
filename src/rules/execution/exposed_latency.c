/* Starts from the load that a warp waits longest for. More loads can be in flight in four ways: a
 * loop loads several trips ahead, or its next tile, a sum takes several values for each thread, or
 * each thread does the work of several. */
#include "rules/kernel/trips.h"

#include "base/bits.h"
#include "base/whole.h"
#include "model/execution_changes.h"
#include "rules/kernel/access.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>

enum {
    BATCH = 4,
    VALUES_FOR_A_SUM = 8,
    MOST_LOADS_OF_A_THREAD = 2, /* before a sum */
    LEAST_INPUTS_FOR_A_RESULT = 32,
    MOST_WORDS_IN_FLIGHT = 6 /* a thread with more has enough */
};

/* Their fixes also put more bytes in flight, or need fewer. */
static const char SAME_CAUSE[] = "narrow-access memory-placement global-accumulator "
                                 "uncoalesced-access missed-reuse partial-warp low-occupancy";

static const double LEAST_WAITING = 0.25, WAITING_FOR_A_NOTE = 0.7, FULL_WAVE = 0.9;
/* Nothing is wrong with one item for each thread, and the edit is a large one. */
static const double GAIN_FOR_MORE_ITEMS = 1.3;

typedef struct {
    const ww_outline *outline;
    uint32_t load;
    double waiting; /* the share of a warp's life that goes in waiting for global loads */
    /* The fix */
    bool *direct, *gathered; /* by instruction: the loads to batch, in two rounds */
    float *copies;           /* or, for a thread that takes `factor` items, of each instruction */
    double factor;
    uint32_t words; /* that the loads bring */
} stall;

static bool is_load(const ww_outline *outline, uint32_t at) {
    return ww_loads_from(outline, at, WW_RECORD_GLOBAL);
}

static uint32_t words_of(const ww_outline *outline, uint32_t at) {
    const ww_record_operands *operands = &outline->code[at].operands;
    return operands->write_count * operands->writes[0].words;
}

static stall longest_stall(const ww_outline *outline) {
    double *waits = WW_NEW(outline->check->arena, double, outline->count + 1), longest = 0;
    ww_prediction now = ww_predict(outline->work, waits);
    stall found = {outline, WW_RECORD_NO_INSTRUCTION,
                   .waiting = now.memory_wait_cycles / now.life_cycles};
    for (uint32_t at = 0; at < outline->count; at++)
        if (is_load(outline, at) && waits[at] > longest &&
            ww_instruction_is_users(outline->kernel, at)) {
            longest = waits[at];
            found.load = at;
        }
    return found;
}

static ww_finding *report(const stall *it, const char *cause, ww_gain gain) {
    const ww_outline *outline = it->outline;
    ww_check *check = outline->check;
    ww_written_access written = ww_access_as_written(check, outline->kernel, it->load,
                                                     WW_RECORD_LOAD, &(ww_record_buffer){0});
    ww_finding *finding = ww_finding_add(check, outline->kernel, written.at);
    finding->cause = cause;
    finding->message = WW_SAY(check, "warps wait for %s with too few other loads in flight",
                              ww_say_name(check, written.name, "this load"));
    finding->evidence = WW_SAY(check, "predicted: %u%% of a warp's life goes in waiting for memory",
                               ww_percent(it->waiting, 1));
    ww_finding_relate_callers(check, finding, outline->code[it->load].place);
    ww_finding_set_gain(finding, gain);
    return finding;
}

static void load_ahead(ww_workload *workload, const void *context) {
    const stall *it = context;
    ww_workload_batch_loads(workload, it->direct, it->factor);
    ww_workload_batch_loads(workload, it->gathered, it->factor);
    ww_workload_add_registers(workload, (uint32_t)((BATCH - 1) * it->words));
}

/* The compilers batch the loads of a loop that they unroll, unless stores stand between them. */
static bool is_batched(const ww_outline *outline, const ww_loop *loop, uint32_t load) {
    const ww_work_item *items = outline->work->items;
    bool stores = false;
    for (uint32_t at = loop->first; at < loop->end; at++)
        stores |= (items[at].op.part == WW_PART_WRITE || items[at].op.part == WW_PART_UPDATE) &&
                  !ww_form_has(&outline->listing.forms[at], "shared");
    return (loop->copies > 1 || items[loop->first].op.unroll > 1) &&
           (!stores || items[load].op.part == WW_PART_STABLE_READ);
}

static void choose_loads(stall *it, const ww_loop *loop) {
    const ww_outline *outline = it->outline;
    it->direct = WW_NEW(outline->check->arena, bool, outline->count);
    it->gathered = WW_NEW(outline->check->arena, bool, outline->count);
    bool first = true;
    for (uint32_t at = loop->first; at < loop->end; at++) {
        if (!is_load(outline, at) ||
            2 * outline->tallies[at].warps < outline->tallies[loop->first].warps)
            continue;
        (outline->code[at].reads_data && !first ? it->gathered : it->direct)[at] = true;
        it->words += words_of(outline, at);
        first = false;
    }
    it->words = ww_divide_up(it->words, loop->copies);
    it->factor = fmax(1, fmin(loop->trips, (double)BATCH / loop->copies));
}

/* The loads are waited for a trip later, and a second tile saves one of the two barriers. */
static void prefetch_tiles(ww_workload *workload, const void *context) {
    const stall *it = context;
    const ww_record_instruction *loop = &it->outline->code[it->load];
    bool dropped_barrier = false;
    for (uint32_t at = loop->loop_first; at < loop->loop_end; at++)
        if (!dropped_barrier && workload->items[at].op.part == WW_PART_BARRIER) {
            ww_workload_drop(workload, at);
            dropped_barrier = true;
        }
    WW_EACH_CHOSEN (access, workload, it->direct, WW_RECORD_GLOBAL)
        access->flow.l1_missed_requests = access->flow.l2_missed_requests = 0;
    workload->needs.shared_bytes *= 2;
}

/* A loop that fills a tile, waits, and works on it. With many blocks on an SM, others work
 * meanwhile, and the model finds no gain. */
static void check_tile_loop(stall it, const ww_loop *loop) {
    const ww_outline *outline = it.outline;
    it.direct = WW_NEW(outline->check->arena, bool, outline->count);
    for (uint32_t at = loop->first; at < loop->end; at++) {
        if (ww_stores_to(outline, at, WW_RECORD_GLOBAL) ||
            (is_load(outline, at) &&
             ww_address_is_data(outline->kernel,
                                &ww_access_at(outline->kernel, at, WW_RECORD_GLOBAL)->is)))
            return;
        it.direct[at] = is_load(outline, at);
    }
    ww_gain gain = ww_gain_of(outline->check, outline->kernel, prefetch_tiles, &it);
    if (gain.at_scale < WW_CLEAR_GAIN ||
        ww_earlier_warning(outline->check, outline->kernel, SAME_CAUSE))
        return;
    ww_finding *finding = report(&it, "tile", gain);
    finding->label = "the whole block waits here before it can work";
    finding->help = "load the next tile into registers before working on this one, and store it "
                    "into a second `__shared__` buffer afterwards";
    ww_finding_relate(outline->check, finding, ww_loop_location(outline, loop), "the loop");
}

static void check_loop(stall it, const ww_loop *loop) {
    const ww_outline *outline = it.outline;
    ww_trips trips = ww_trips_of(outline, loop);
    if (loop->trips * loop->copies < BATCH || trips.steers_by_data || !trips.reads_items ||
        trips.reads_own_stores)
        return;
    if (ww_runs_part(outline, loop->first, loop->end, WW_PART_BARRIER)) {
        check_tile_loop(it, loop);
        return;
    }
    if (is_batched(outline, loop, it.load))
        return;
    choose_loads(&it, loop);
    ww_gain gain = ww_gain_of(outline->check, outline->kernel, load_ahead, &it);
    if (it.words > MOST_WORDS_IN_FLIGHT ||
        ww_yields_to(outline->check, outline->kernel, SAME_CAUSE, gain) ||
        (ww_gain_pays(gain)
             ? ww_gain_most(gain) < WW_CLEAR_GAIN
             : it.waiting < WAITING_FOR_A_NOTE || ww_is_mostly_launch(outline->work)))
        return;
    /* A short or small launch may be a test, and more threads will hide what a few cannot. */
    if (ww_gain_pays(gain) &&
        (ww_is_test_sized(outline->work) || ww_predict(outline->work, NULL).waves < FULL_WAVE) &&
        gain.at_scale < WW_CLEAR_GAIN)
        return;
    ww_finding *finding = report(&it, "loop", gain);
    finding->label = "each trip waits for its own load";
    finding->help = WW_SAY(
        outline->check,
        "take %d trips at a time: load all their values into a small array first, then use them",
        BATCH);
    ww_finding_relate(outline->check, finding, ww_loop_location(outline, loop), "the loop");
}

static void take_more(ww_workload *workload, const void *context) {
    const stall *it = context;
    ww_workload_coarsen(workload, it->factor, it->copies);
    ww_workload_add_registers(workload, ww_small_whole((it->factor - 1) * it->words));
}

static uint32_t first_exchange(const ww_outline *outline) {
    uint32_t at = 0;
    while (at < outline->count && !ww_runs_part(outline, at, at + 1, WW_PART_SHUFFLE) &&
           !ww_runs_access(outline, at, at + 1, WW_RECORD_SHARED))
        at++;
    return at;
}

/* All the loads come before threads exchange anything, and few results leave. */
static bool is_a_sum(const ww_outline *outline, uint32_t exchange) {
    double inputs = 0, results = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        double threads = (double)outline->tallies[at].guarded_threads;
        if (is_load(outline, at) && at < exchange)
            inputs += threads;
        else if (ww_touches(outline, at, WW_RECORD_GLOBAL))
            results += threads;
    }
    return exchange < outline->count && results * LEAST_INPUTS_FOR_A_RESULT <= inputs &&
           inputs <= MOST_LOADS_OF_A_THREAD * (double)outline->tallies[0].threads;
}

/* What does not depend on the thread is worked out once for all its items. */
static void choose_copies(stall *it, uint32_t end) {
    const ww_outline *outline = it->outline;
    it->copies = WW_NEW(outline->check->arena, float, outline->count);
    for (uint32_t at = 0; at < outline->count; at++) {
        bool own = outline->spaces[at] || ww_origin_of_sources(outline, at).kinds & WW_FROM_WHERE;
        it->copies[at] = at < end && own ? (float)it->factor : 1;
        it->words += is_load(outline, at) ? words_of(outline, at) : 0;
    }
}

/* Most threads load, and there are enough of them to fill the GPU when they are fewer. */
static bool has_threads_to_spare(const stall *it) {
    const ww_record_tally *tallies = it->outline->tallies;
    return 2 * tallies[it->load].threads >= tallies[0].threads &&
           ww_predict(it->outline->work, NULL).waves >= BATCH * FULL_WAVE;
}

static void check_items(stall it) {
    const ww_outline *outline = it.outline;
    ww_check *check = outline->check;
    uint32_t exchange = first_exchange(outline);
    bool sums = is_a_sum(outline, exchange);
    it.factor = sums ? VALUES_FOR_A_SUM : BATCH;
    choose_copies(&it, sums ? exchange : outline->count);
    if (!sums && (exchange < outline->count || it.words > MOST_WORDS_IN_FLIGHT ||
                  !has_threads_to_spare(&it)))
        return;
    ww_gain gain = ww_gain_of(check, outline->kernel, take_more, &it);
    if ((sums ? gain.at_scale < WW_CLEAR_GAIN : ww_gain_that_matters(gain) < GAIN_FOR_MORE_ITEMS) ||
        ww_yields_to(check, outline->kernel, sums ? SAME_CAUSE : NULL, sums ? gain : (ww_gain){0}))
        return;
    ww_finding *finding = report(&it, sums ? "reduction" : "one item", gain);
    finding->label = sums ? "each thread brings one value to the sum" : "each thread has one item";
    finding->help = WW_SAY(
        check,
        sums ? "let each thread add up %d values first, in a loop that strides by the grid or as "
               "`float4`s, and launch that many times fewer blocks"
             : "give each thread %d items, load for all of them before using any, and launch that "
               "many times fewer blocks",
        ww_small_whole(it.factor));
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_outline *outline = ww_kernel_is_users(kernel) ? ww_outline_of(check, kernel) : NULL;
    if (!outline ||
        ww_earlier_warning(check, kernel, "bank-conflict divergent-branch small-grid barrier-wait"))
        return;
    stall it = longest_stall(outline);
    if (it.load == WW_RECORD_NO_INSTRUCTION || it.waiting < LEAST_WAITING)
        return;
    for (size_t i = 0; i < outline->loops.count; i++)
        if (outline->loops.items[i].first == outline->code[it.load].loop_first &&
            outline->code[it.load].loop_end > it.load) {
            check_loop(it, &outline->loops.items[i]);
            return;
        }
    check_items(it);
}

const ww_rule ww_rule_exposed_latency = {
    .name = "exposed-latency",
    .summary = "Warps wait for one load at a time, and too few are in flight to keep memory busy.",
    .why = "A load from DRAM takes some 600 cycles. A warp goes on until it needs the value, so "
           "loads that are made together are waited for together. To reach its bandwidth an H100 "
           "needs more than 4 bytes in flight for every thread that it can hold.",
    .fix = "Make several loads before using any: take a few trips of a loop at a time, load the "
           "next tile while working on this one, or give "
           "each thread several items. In a sum, let each thread add up several values first, "
           "which also shares the cost of the shuffles and barriers among them.",
    .when =
        "Warps spend a quarter of their life waiting for memory, and the fix gains 15%, or 30% for "
        "more items a thread, which is offered only to a grid of several waves. A kernel with a "
        "warning about its accesses, its shape or its barriers is told about that first.",
    .before = "for (int i = first; i < n; i += stride)\n"
              "  if (in[i] > limit) keep(i);\n",
    .after =
        "for (int i = first; i < n; i += 4 * stride) {\n"
        "  float v[4];\n"
        "  for (int k = 0; k < 4; k++) v[k] = i + k * stride < n ? in[i + k * stride] : limit;\n"
        "  for (int k = 0; k < 4; k++) if (v[k] > limit) keep(i + k * stride);\n"
        "}\n",
    .check_kernel = check_kernel};
