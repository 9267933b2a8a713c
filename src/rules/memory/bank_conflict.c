/* One finding for each shared array whose accesses conflict.
 *
 * The counts are of the PTX, where ptxas has not yet merged adjacent accesses into wide ones, and
 * many conflicts vanish when it does. So accesses are first joined into runs, and only what still
 * conflicts as a run is waste. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/text.h"
#include "hardware/sizes.h"
#include "record/counters.h"
#include "rules/memory/bank_advice.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_WASTED_WAVEFRONTS = 16 };

static const double LEAST_SHARE_FOR_A_NOTE = 0.1; /* of the kernel's wavefronts */
/* Random indices take three or four passes, and no layout helps them. */
static const double LEAST_PASSES_IF_DATA = 5;

/* The counted excess, scaled by how much of the worst sample's is a conflict of the merged run. */
static double waste_of(const ww_run_kernel *kernel, const ww_access_run *run) {
    const ww_run_access *access = run->access;
    int64_t sample_excess = ww_sample_excess(&access->is.worst);
    if (sample_excess <= 0 || !ww_access_is_users(kernel, access))
        return 0;
    bool irregular = !ww_lane_pattern_of(&access->is.worst).regular;
    if ((irregular ? ww_address_is_data(kernel, &access->is)
                   : ww_address_is_indirect(kernel, &access->is)) &&
        (access->is.operation == WW_RECORD_ATOMIC ||
         access->total.cost < LEAST_PASSES_IF_DATA * access->total.ideal_cost))
        return 0;
    ww_bank_cost cost = ww_run_cost(run, &access->is.worst, (ww_bank_layout){0});
    return (double)ww_cost_excess(access->total) * (cost.wavefronts - cost.conflict_free) /
           sample_excess;
}

/* The counted wavefronts, scaled by what merging does to the worst sample's. */
static double wavefronts_of(const ww_access_run *run) {
    const ww_record_sample *sample = &run->access->is.worst;
    return (double)run->access->total.cost *
           ww_run_cost(run, sample, (ww_bank_layout){0}).wavefronts / WW_MAX(sample->cost, 1);
}

typedef struct {
    WW_VEC(ww_shared_array) all;
    double wavefronts;
    bool merged; /* some run is longer than one access, so the figures are not plain counts */
} shared_arrays;

static void add_run(ww_check *check, const ww_run_kernel *kernel, shared_arrays *arrays,
                    ww_access_run run) {
    const ww_record_buffer *buffer = &run.access->is.worst.buffer;
    size_t i = 0;
    while (i < arrays->all.count && arrays->all.items[i].buffer->address != buffer->address)
        i++;
    if (i == arrays->all.count)
        WW_PUSH(check->arena, &arrays->all, (ww_shared_array){.buffer = buffer});
    const char *spelling = kernel->instructions[run.access->is.instruction].spelling;
    arrays->all.items[i].strided |= ww_starts_with(spelling, "wmma.");
    arrays->all.items[i].matrix_rows |= arrays->all.items[i].strided || strstr(spelling, "matrix.");
    arrays->wavefronts += wavefronts_of(&run);
    arrays->merged |= run.length > 1;
    run.waste = waste_of(kernel, &run);
    arrays->all.items[i].waste += run.waste;
    WW_PUSH(check->arena, &arrays->all.items[i].runs, run);
}

static shared_arrays arrays_of(ww_check *check, const ww_run_kernel *kernel) {
    shared_arrays arrays = {0};
    ww_access_runs runs = ww_access_runs_of(check, kernel, WW_RECORD_SHARED);
    for (size_t i = 0; i < runs.count; i++)
        add_run(check, kernel, &arrays, runs.items[i]);
    return arrays;
}

/* The worst run of the worst line. */
static const ww_access_run *worst_run(const ww_shared_array *array) {
    const ww_access_run *worst = NULL, *end = array->runs.items + array->runs.count;
    double most = 0;
    for (const ww_access_run *run = array->runs.items; run < end; run++) {
        double on_line = 0;

        for (const ww_access_run *other = array->runs.items; run->waste > 0 && other < end; other++)
            if (other->waste > 0 && ww_same_line(run->at, other->at))
                on_line += other->waste;
        if (!worst || on_line > most || (on_line == most && run->waste > worst->waste)) {
            worst = run;
            most = on_line;
        }
    }
    return worst;
}

static const char *say_pattern(ww_check *check, const ww_record_sample *sample) {
    ww_lane_pattern pattern = ww_lane_pattern_of(sample);
    uint64_t stride = llabs(pattern.stride_bytes);
    if (!pattern.regular || stride <= WW_WORD_BYTES)
        return "several lanes want different words of one bank";
    return WW_SAY(check, "lanes are %s bytes apart: %s", ww_say_number(check->arena, stride),
                  stride % WW_LINE_BYTES == 0 ? "all in one bank" : "they share banks");
}

/* What a layout does to one instruction, from the samples of its run. */
typedef struct {
    float ideal;        /* its conflict-free wavefronts, over the present ones */
    float excess;       /* likewise its conflicts */
    float new_excess;   /* where it had none: its conflicts, over its present wavefronts */
    float instructions; /* that it gains where its run no longer merges */
} relaid;

typedef struct {
    bool *chosen;
    relaid *changes;
    bool swizzles;
    uint64_t more_bytes;
} relayout;

static relaid try_on_run(const ww_access_run *run, const ww_bank_fix *fix) {
    if (!strcmp(fix->cause, "index"))
        return (relaid){.ideal = 1};
    const ww_record_sample *sample = &run->access->is.worst;
    ww_bank_cost old = ww_run_cost(run, sample, (ww_bank_layout){0});
    ww_bank_cost new = ww_run_cost(run, sample, fix->layout);
    float before = (float)(old.wavefronts - old.conflict_free);
    float after = (float)(new.wavefronts - new.conflict_free);
    float ideal = (float)new.conflict_free / (float)old.conflict_free;
    return (relaid){ideal, before ? after / before : 0, before ? 0 : after / (float)old.wavefronts,
                    ideal > 1 ? 1 - 1 / (float)run->length : 0};
}

static void lay_out_again(ww_workload *workload, const void *context) {
    const relayout *fix = context;
    workload->needs.shared_bytes += fix->more_bytes;
    WW_EACH_CHOSEN (access, workload, fix->chosen, WW_RECORD_SHARED) {
        relaid change = fix->changes[access->instruction];
        double ideal = fmin(access->ideal_cost, access->cost);
        access->cost =
            ideal * (change.ideal + change.new_excess) + (access->cost - ideal) * change.excess;
        access->ideal_cost = ideal * change.ideal;
        workload->items[access->instruction].op.count[WW_UNIT_MEMORY] += change.instructions;
        if (fix->swizzles)
            ww_workload_add(workload, access->instruction, "xor.b32", access->requests);
    }
}

static ww_gain gain_of(ww_check *check, const ww_run_kernel *kernel, const ww_shared_array *array,
                       const ww_bank_fix *advice) {
    relayout fix = {WW_NEW(check->arena, bool, kernel->instruction_count),
                    WW_NEW(check->arena, relaid, kernel->instruction_count),
                    .swizzles = advice->layout.swizzle_rows};
    if (advice->layout.row_bytes)
        fix.more_bytes =
            array->buffer->size_bytes / advice->layout.row_bytes * advice->layout.pad_bytes;
    for (size_t i = 0; i < array->runs.count; i++) {
        const ww_access_run *run = &array->runs.items[i];
        for (uint32_t k = 0; k < run->length; k++) {
            fix.chosen[run->instructions[k]] = true;
            fix.changes[run->instructions[k]] = try_on_run(run, advice);
        }
    }
    return ww_gain_of(check, kernel, lay_out_again, &fix);
}

/* The run as the one wide access that it is judged as. */
static const ww_record_access *as_merged(ww_check *check, const ww_access_run *run,
                                         ww_bank_cost cost) {
    ww_record_access *merged = ww_arena_copy(check->arena, &run->access->is, sizeof *merged);
    merged->width_bytes *= run->length;
    merged->worst.cost = cost.wavefronts;
    merged->worst.ideal_cost = cost.conflict_free;
    return merged;
}

static void report(ww_check *check, const ww_run_kernel *kernel, const shared_arrays *arrays,
                   const ww_shared_array *array) {
    const ww_access_run *worst = worst_run(array);
    const ww_record_access *is = &worst->access->is;
    ww_written_access written =
        ww_access_as_written(check, kernel, is->instruction, is->operation, array->buffer);
    ww_declaration declared = ww_source_shared_array(check->sources, written.at, written.name);
    ww_bank_cost cost = ww_run_cost(worst, &is->worst, (ww_bank_layout){0});
    bool always = is->worst.cost * worst->access->total.requests == worst->access->total.cost;

    ww_bank_fix advice = ww_bank_advice(check, array, worst, &declared);
    if (!advice.words && cost.wavefronts <= 2 * cost.conflict_free)
        return;
    /* With no layout that is known to work, there is no gain to promise. */
    ww_gain gain = advice.words ? gain_of(check, kernel, array, &advice) : (ww_gain){0};
    if (!ww_gain_pays(gain) && array->waste < LEAST_SHARE_FOR_A_NOTE * arrays->wavefronts)
        return;

    ww_finding *finding = ww_finding_add(check, kernel, written.at);
    ww_finding_set_gain(finding, gain);
    /* The passes are counted, and the fix adds no work, so this gain needs no margin. */
    if (gain.now >= WW_WORTH_A_WARNING || (gain.test_sized && gain.at_scale >= WW_WORTH_A_WARNING))
        finding->severity = WW_SEVERITY_WARNING;
    finding->access = as_merged(check, worst, cost);
    finding->cause = advice.cause;
    finding->message =
        WW_SAY(check, "%s %u passes to %s %s; %u would do",
               always ? "each warp needs" : "a warp needs up to", cost.wavefronts,
               ww_operation_verb(is->operation), ww_say_name(check, written.name, "shared memory"),
               cost.conflict_free);
    finding->label = say_pattern(check, &is->worst);
    finding->help = advice.words
                        ? WW_SAY(check, "%s%s", advice.words,
                                 ww_transposing_advice(check, kernel, array, worst))
                        : "no padding or swizzle that was tried suits all the accesses to this "
                          "array: let consecutive lanes take consecutive words";
    finding->waste = llround(array->waste);
    finding->waste_unit = "wavefronts";
    finding->evidence = WW_SAY(
        check, "%s: %s wavefronts too many, %u%% of the kernel's",
        arrays->merged ? "predicted, with adjacent accesses merged" : "counted",
        ww_say_number(check->arena, finding->waste), ww_percent(array->waste, arrays->wavefronts));
    ww_finding_relate(check, finding, declared.at, "declared here");
    for (size_t i = 0; i < array->runs.count; i++)
        if (array->runs.items[i].waste > 0)
            ww_finding_join(check, finding, array->runs.items[i].at, "also conflicts");
    ww_finding_relate_callers(check, finding, kernel->instructions[is->instruction].place);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    bool conflicts = false;
    for (size_t i = 0; i < kernel->accesses.count; i++)
        conflicts |= kernel->accesses.items[i]->is.space == WW_RECORD_SHARED &&
                     ww_cost_excess(kernel->accesses.items[i]->total);
    shared_arrays arrays = conflicts ? arrays_of(check, kernel) : (shared_arrays){0};
    for (size_t i = 0; i < arrays.all.count; i++)
        if (arrays.all.items[i].waste >= LEAST_WASTED_WAVEFRONTS)
            report(check, kernel, &arrays, &arrays.all.items[i]);
}

const ww_rule ww_rule_bank_conflict = {
    .name = "bank-conflict",
    .summary = "Lanes of a warp want different words from one bank of shared memory.",
    .why = "Shared memory has 32 banks, and consecutive 4-byte words lie in consecutive banks. A "
           "bank gives one word in each pass, or wavefront. Reading a column of a tile that is 32 "
           "floats wide puts every lane in one bank, and takes 32 passes where one would do.",
    .fix = "Pad the rows, or swizzle the columns, so that the lanes fall in different banks. The "
           "finding gives a layout that it has tried on sampled warps of every access to the "
           "array, so that mending one access does not spoil another.",
    .when =
        "A better layout of one array would gain 5%, or its conflicts are a tenth of the kernel's "
        "wavefronts. Adjacent, aligned accesses are judged as the "
        "one wide access that ptxas makes of them. The few conflicts of random indices, and "
        "two-way conflicts that no layout removes, are left alone.",
    .before = "__shared__ float tile[32][32];\n"
              "out[i] = tile[threadIdx.x][threadIdx.y];\n",
    .after = "__shared__ float tile[32][33];\n"
             "out[i] = tile[threadIdx.x][threadIdx.y];\n",
    .check_kernel = check_kernel};
