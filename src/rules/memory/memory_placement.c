/* Arrays that the kernel only reads, and that would be quicker to read from somewhere else. None of
 * these is a flaw in itself, so each is modelled, and all but the first are told only if they pay.
 * Textures share L1 with ordinary loads, so they are advised only for their filtering. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/memory/interpolation.h"
#include "rules/wording.h"

#include <string.h>

enum {
    LEAST_UNIFORM_LOADS = 4, /* by each thread */
    LEAST_TABLE_SECTORS = 4, /* in each request */
    MOST_TABLE_BYTES = 32 * 1024,
    LEAST_CROSSINGS = 4
};

static const double PASSES_AT_RANDOM = 3.5; /* the fullest of 32 banks, for 32 words */

static ww_finding *report(ww_check *check, const ww_run_kernel *kernel, const ww_access_set *loads,
                          const char *cause, ww_gain gain, const char **name) {
    ww_finding *finding = ww_access_set_finding(check, kernel, loads, "this array", name);
    finding->cause = cause;
    ww_finding_set_gain(finding, gain);
    return finding;
}

/* Constant memory. A load whose address is known when compiling becomes an operand. The first
 * is left as it is, to stand for the wait while the constant cache fills. */

static void move_to_constant(ww_workload *workload, const void *context) {
    const ww_access_set *loads = context;
    const ww_record_instruction *code = workload->kernel->instructions;
    uint32_t first = loads->members.items[0]->is.instruction;
    WW_EACH_CHOSEN (access, workload, loads->chosen, WW_RECORD_GLOBAL) {
        if (access->instruction == first && !ww_is_looped(&code[first]))
            continue;
        ww_workload_move(workload, access, WW_RECORD_CONSTANT, 1);
        workload->items[access->instruction].op.is_uniform = true;
        if (!ww_is_looped(&code[access->instruction]) ||
            ww_address_is_fixed(code, access->instruction)) {
            ww_work_access_scale(access, 0);
            ww_workload_respell(workload, access->instruction, NULL);
        }
    }
}

static bool check_uniform(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    const ww_access_set *loads = &array->loads;
    if (!ww_array_suits_constant(check, array) ||
        ww_earlier_warning(check, kernel, "uncoalesced-access") ||
        ww_access_set_per_thread(kernel, loads) < LEAST_UNIFORM_LOADS)
        return false;
    const char *name;
    ww_finding *finding = report(check, kernel, loads, "constant",
                                 ww_gain_of(check, kernel, move_to_constant, loads), &name);
    finding->message = WW_SAY(check, "all the lanes read the same element of %s, which has only %s",
                              name, ww_say_count(check->arena, array->buffer->size_bytes, "byte"));
    finding->label = "each read takes a load instruction and a pass through L1";
    finding->help =
        WW_SAY(check, "make %s a `__constant__` array, filled by `cudaMemcpyToSymbol`", name);
    return true;
}

/* Shared memory, which has 32 banks where L1 serves one line at a time. */

static void copy_to_shared(ww_workload *workload, const void *context) {
    const ww_array *array = context;
    const ww_record_access *is = &array->loads.leader->is;
    double others = ww_lane_pattern_of(&is->worst).distinct - 1;
    double passes = (1 + (PASSES_AT_RANDOM - 1) * others / (WW_RECORD_LANES - 1)) *
                    (is->width_bytes > 4 ? is->width_bytes / 4 : 1);
    ww_work_access fill = {is->instruction, WW_RECORD_GLOBAL, WW_RECORD_LOAD, .width_bytes = 4};
    WW_EACH_CHOSEN (access, workload, array->loads.chosen, WW_RECORD_GLOBAL)
        ww_workload_move(workload, access, WW_RECORD_SHARED, passes);
    fill.requests = fill.flow.lines = fill.flow.l1_passes =
        workload->blocks * (double)ww_divide_up(array->buffer->size_bytes, WW_LINE_BYTES);
    fill.cost = fill.ideal_cost = fill.requests * WW_LINE_BYTES / WW_SECTOR_BYTES;
    ww_workload_add_access(workload, fill);
    ww_workload_add_access(workload, (ww_work_access){is->instruction, WW_RECORD_SHARED,
                                                      WW_RECORD_STORE, 4, fill.requests,
                                                      fill.requests, .ideal_cost = fill.requests});
    ww_workload_add(workload, is->instruction, "add.s32", 3 * fill.requests);
    ww_workload_add_barriers(workload, is->instruction, ww_workload_warps(workload));
    workload->needs.shared_bytes += array->buffer->size_bytes;
}

static bool check_table(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    const ww_access_set *loads = &array->loads;
    uint64_t copied_words = kernel->tallies[0].rounds * array->buffer->size_bytes / 4;
    if (array->buffer->size_bytes > MOST_TABLE_BYTES || loads->lanes < 2 * copied_words ||
        loads->total.cost < LEAST_TABLE_SECTORS * loads->total.requests ||
        ww_lane_pattern_of(&loads->leader->is.worst).regular)
        return false;
    ww_gain gain = ww_gain_of(check, kernel, copy_to_shared, array);
    if (!ww_gain_pays(gain))
        return false;
    const char *name;
    ww_finding *finding = report(check, kernel, loads, "shared", gain, &name);
    finding->message = WW_SAY(check, "lanes look up scattered entries of %s, which has only %s",
                              name, ww_say_count(check->arena, array->buffer->size_bytes, "byte"));
    finding->label = "L1 serves a few lines at a time, and shared memory 32 banks";
    finding->help = WW_SAY(check,
                           "let each block copy %s to a `__shared__` array, call "
                           "`__syncthreads()`, and look it up there",
                           name);
    return true;
}

/* Device memory, in place of the host's. */

static void move_to_device(ww_workload *workload, const void *context) {
    const ww_access_set *loads = context;
    WW_EACH_CHOSEN (access, workload, loads->chosen, WW_RECORD_GLOBAL)
        access->flow.host_sectors = 0;
}

static bool check_on_host(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    double crossings = array->loads.flow.host_sectors * WW_SECTOR_BYTES /
                       (double)WW_MAX(array->buffer->size_bytes, WW_LINE_BYTES);
    if (crossings < LEAST_CROSSINGS)
        return false;
    ww_gain gain = ww_gain_of(check, kernel, move_to_device, &array->loads);
    if (!ww_gain_pays(gain))
        return false;
    const char *name;
    ww_finding *finding = report(check, kernel, &array->loads, "device", gain, &name);
    finding->message = WW_SAY(check, "%s is in the host's memory, and crosses the bus %s times",
                              name, ww_say_ratio(check->arena, crossings));
    finding->label = "zero-copy suits data that is read once";
    finding->help = WW_SAY(check, "copy %s to a `cudaMalloc` buffer once, and read that", name);
    return true;
}

/* The read-only path, on which a load may start before the stores that precede it. */

static void promise_no_aliases(ww_workload *workload, const void *context) {
    const ww_access_set *loads = context;
    WW_EACH_CHOSEN (access, workload, loads->chosen, WW_RECORD_GLOBAL)
        workload->items[access->instruction].op.part = WW_PART_STABLE_READ;
}

static bool follows_store(const ww_run_kernel *kernel, const ww_run_access *load) {
    const ww_record_instruction *instruction = &kernel->instructions[load->is.instruction];
    uint32_t end = ww_is_looped(instruction) ? instruction->loop_end : load->is.instruction;
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_record_access *other = &kernel->accesses.items[i]->is;
        if (other->space == WW_RECORD_GLOBAL && other->operation == WW_RECORD_STORE &&
            other->instruction < end &&
            kernel->instructions[other->instruction].loop_first == instruction->loop_first)
            return true;
    }
    return false;
}

/* It is on the read-only path already, or is an intrinsic, which the compiler does not move. */
static bool has_cache_hint(const char *spelling) {
    return WW_HOLDS_ANY(spelling, ".nc", ".ca", ".cg", ".cs", ".lu", ".cv");
}

static void add_held_loads(ww_check *check, const ww_run_kernel *kernel, const ww_array *array,
                           ww_access_set *held) {
    for (size_t i = 0; i < array->loads.members.count; i++) {
        const ww_run_access *load = array->loads.members.items[i];
        if (ww_is_plain_transfer(kernel, load) && follows_store(kernel, load) &&
            !has_cache_hint(kernel->instructions[load->is.instruction].spelling))
            ww_access_set_add(check, kernel, held, load);
    }
}

/* An accumulator or a reload has the same cause, and a surer fix. */
static void check_aliases(ww_check *check, const ww_run_kernel *kernel, const ww_access_set *held) {
    const ww_finding *reuse = ww_earlier_warning(check, kernel, "missed-reuse");
    if (!held->members.count || ww_earlier_warning(check, kernel, "global-accumulator") ||
        (reuse && !strcmp(reuse->cause, "reload")))
        return;
    ww_gain gain = ww_gain_of(check, kernel, promise_no_aliases, held);
    if (!ww_gain_pays(gain))
        return;
    const char *name;
    ww_finding *finding = report(check, kernel, held, "restrict", gain, &name);
    finding->message = WW_SAY(check, "each read of %s waits for the store before it", name);
    finding->label = "the compiler must assume that the store may have changed it";
    finding->help = WW_SAY(check,
                           "if the arrays never overlap, as in this run, declare %s `const` and "
                           "all the kernel's pointers `__restrict__`",
                           name);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_arrays arrays = ww_arrays_of(check, kernel, WW_RECORD_GLOBAL);
    ww_access_set held = {0};
    for (size_t i = 0; i < arrays.count; i++) {
        const ww_array *array = &arrays.items[i];
        if (!array->written && array->loads.members.count && array->buffer->size_bytes &&
            !check_on_host(check, kernel, array) && !check_uniform(check, kernel, array) &&
            !ww_check_interpolation(check, kernel, array) && !check_table(check, kernel, array))
            add_held_loads(check, kernel, array, &held);
    }
    if (!ww_earlier_warning(check, kernel, "small-grid"))
        check_aliases(check, kernel, &held);
}

const ww_rule ww_rule_memory_placement = {
    .name = "memory-placement",
    .summary = "An array that the kernel only reads belongs in another kind of memory.",
    .why = "A value in constant memory that all lanes want costs no load at all. Shared memory "
           "serves 32 scattered lanes in three or four passes, where L1 takes many more. A load "
           "through a `const __restrict__` pointer can start before the stores that precede it. "
           "Pinned host memory is read over the bus each time.",
    .fix = "Put small arrays that lanes read together in `__constant__` memory, and small tables "
           "that they index by data in `__shared__`. Declare pointers `__restrict__` when they "
           "never overlap. Copy host data that is read many times. Textures share L1 with "
           "ordinary loads, so use them for their filtering and clamping, not for speed.",
    .when = "Each thread makes four or more uniform reads of an array that fits the constant "
            "cache; or an array is interpolated by hand, and a texture would gain 30%; or one of "
            "the other moves would gain 10%.",
    .before = "__global__ void filter(float* out, const float* in, const float* taps)\n",
    .after = "__constant__ float taps[32];\n"
             "__global__ void filter(float* out, const float* in)\n",
    .check_kernel = check_kernel};
