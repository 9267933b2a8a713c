/* Arrays of the user's that live in local memory. Two other things put local accesses on the user's
 * lines: the arguments of printf, which are only stored, and the table that sinf and its kin build
 * to reduce a very large angle. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/text.h"
#include "hardware/sizes.h"
#include "model/execution_changes.h"
#include "record/counters.h"
#include "rules/wording.h"

#include <string.h>

enum {
    ANGLE_TABLE_BYTES = 32,
    LEAST_SECTORS = 16,
    MOST_SELECTED_WORDS = 8,
    MOST_UNROLLED_WORDS = 128
};

static const double SCATTERED_RATIO = 2;

static bool reduces_angles(const ww_run_kernel *kernel) {
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        if (kernel->instructions[i].symbol &&
            ww_starts_with(kernel->instructions[i].symbol, "__cudart_i2opi"))
            return true;
    return false;
}

/* The inlined function shares its caller's place, and begins by rounding the angle's quadrant. */
static bool is_angle_table(const ww_run_kernel *kernel, const ww_record_place *place) {
    if (!place)
        return kernel->code->local_bytes <= ANGLE_TABLE_BYTES;
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        if (kernel->instructions[i].place == place &&
            ww_starts_with(kernel->instructions[i].spelling, "cvt.rni."))
            return true;
    return false;
}

static ww_access_set users_accesses(ww_check *check, const ww_run_kernel *kernel) {
    ww_access_set set = {0};
    bool angles = reduces_angles(kernel);
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_run_access *access = kernel->accesses.items[i];
        uint32_t index = access->is.instruction;
        if (access->is.space == WW_RECORD_LOCAL && ww_access_is_users(kernel, access) &&
            !(angles && is_angle_table(kernel, kernel->instructions[index].place)))
            ww_access_set_add(check, kernel, &set, access);
    }
    return set;
}

typedef struct {
    ww_access_set accesses;
    const ww_run_access *worst_load;
    uint32_t words; /* of a thread; in registers or shared memory, each byte takes one */
    bool *indexed;  /* for each instruction: by a value that unrolling cannot make a constant */
} local_array;

/* A variable index becomes a comparison and a selection for each element. */
static void to_registers(ww_workload *workload, const void *context) {
    const local_array *array = context;
    WW_EACH_CHOSEN (access, workload, array->accesses.chosen, WW_RECORD_LOCAL) {
        double selections = array->indexed[access->instruction] * array->words * access->requests;
        ww_workload_respell(workload, access->instruction, NULL);
        ww_workload_add(workload, access->instruction, "selp.b32", 1.5 * selections);
        ww_work_access_scale(access, 0);
    }
    workload->needs.registers = WW_MIN(workload->needs.registers + array->words,
                                       (uint32_t)workload->gpu->max_registers_per_thread);
}

static void to_shared(ww_workload *workload, const void *context) {
    const local_array *array = context;
    WW_EACH_CHOSEN (access, workload, array->accesses.chosen, WW_RECORD_LOCAL) {
        double words = WW_MAX(access->width_bytes / WW_WORD_BYTES, 1);
        access->requests = workload->items[access->instruction].warps;
        ww_workload_move(workload, access, WW_RECORD_SHARED, words);
    }
    workload->needs.shared_bytes +=
        (uint64_t)array->words * WW_WORD_BYTES * workload->needs.threads;
}

/* The parameter that all the stores copy, or -1. */
static int copied_parameter(const ww_run_kernel *kernel, const ww_access_set *accesses) {
    int found = -1;
    for (size_t i = 0; i < accesses->members.count; i++) {
        const ww_record_access *is = &accesses->members.items[i]->is;
        uint32_t value = kernel->instructions[is->instruction].depends_on[1];
        int number = value == WW_RECORD_NO_INSTRUCTION ? -1 : ww_parameter_of(kernel, value);
        if (is->operation == WW_RECORD_LOAD)
            continue;
        if (number < 0 || (found >= 0 && number != found))
            return -1;
        found = number;
    }
    return found;
}

static void read_in_place(ww_workload *workload, const void *context) {
    const local_array *array = context;
    double addresses = ww_lane_pattern_of(&array->worst_load->is.worst).distinct;
    WW_EACH_CHOSEN (access, workload, array->accesses.chosen, WW_RECORD_LOCAL) {
        access->requests = workload->items[access->instruction].warps;
        if (access->operation == WW_RECORD_LOAD)
            ww_workload_move(workload, access, WW_RECORD_CONSTANT, WW_MAX(addresses, 1));
        else
            ww_workload_drop(workload, access->instruction);
    }
}

static void advise_on_copy(ww_check *check, ww_finding *finding, const local_array *array,
                           int parameter) {
    const char *name = ww_say_name(
        check, ww_parameter_as_written(check, finding->kernel, parameter), "the structure");
    finding->cause = "copied parameter";
    finding->label = WW_SAY(check, "every thread makes its own copy of %s to index it", name);
    finding->help =
        WW_SAY(check, "declare %s `const __grid_constant__`, so that it is read where it is", name);
    ww_finding_weigh(check, finding, read_in_place, array);
}

static bool is_scattered(const ww_run_access *access) {
    return (double)access->total.cost >= SCATTERED_RATIO * (double)access->total.ideal_cost;
}

static bool data_ends_its_loop(const ww_run_kernel *kernel, const ww_run_access *access) {
    const ww_record_instruction *code = kernel->instructions, *at = &code[access->is.instruction];
    for (uint32_t i = at->loop_first; i < at->loop_end; i++)
        if (code[i].leaves_loop && code[i].reads_data)
            return true;
    return false;
}

static bool is_indexed(ww_check *check, const ww_run_kernel *kernel, const ww_run_access *access) {
    uint32_t address = kernel->instructions[access->is.instruction].depends_on[0];
    return is_scattered(access) || data_ends_its_loop(kernel, access) ||
           ww_address_is_data(kernel, &access->is) ||
           (address != WW_RECORD_NO_INSTRUCTION &&
            (ww_derives_from(kernel, address, "%") ||
             ww_derives_from(kernel, address, WW_SAY(check, "%s_param", kernel->code->name))));
}

static void advise(ww_check *check, ww_finding *finding, local_array *array) {
    const ww_run_kernel *kernel = finding->kernel;
    const ww_workload *workload = ww_main_workload(check, kernel);
    uint32_t threads = workload ? workload->needs.threads : 0;
    bool indexed = is_indexed(check, kernel, array->worst_load);
    array->indexed = WW_NEW(check->arena, bool, kernel->instruction_count);
    for (size_t i = 0; indexed && i < array->accesses.members.count; i++) {
        const ww_run_access *access = array->accesses.members.items[i];
        array->indexed[access->is.instruction] = is_indexed(check, kernel, access);
    }
    finding->cause = indexed ? "variable index" : "loop bounds";
    finding->label = is_scattered(array->worst_load)
                         ? "the index differs between lanes, so each has its own sector"
                         : "an index that is not a constant, or an address that is passed on";
    if (array->words <= (indexed ? MOST_SELECTED_WORDS : MOST_UNROLLED_WORDS)) {
        finding->help = indexed
                            ? "pick the element in an unrolled loop that compares each constant "
                              "index with this one, so that the array can live in registers"
                            : "make every index a constant, with fixed bounds and `#pragma "
                              "unroll`, and let calls that take its address be inlined";
        ww_finding_weigh(check, finding, to_registers, array);
    } else if (workload &&
               workload->needs.shared_bytes + (uint64_t)array->words * WW_WORD_BYTES * threads <=
                   WW_DEFAULT_SHARED_BYTES) {
        finding->help = WW_SAY(check,
                               "move the array to `__shared__` memory, with a last dimension "
                               "of %u: `[index][threadIdx.x]`",
                               threads);
        ww_finding_weigh(check, finding, to_shared, array);
    } else {
        finding->help = "it is too large for registers or shared memory: keep less of it at a "
                        "time, or let a warp share one array";
    }
}

static void report(ww_check *check, const ww_run_kernel *kernel, local_array *array) {
    const ww_record_place *place = kernel->instructions[array->worst_load->is.instruction].place;
    ww_finding *finding = ww_finding_add(check, kernel, ww_location_of(place));
    finding->access = &array->worst_load->is;
    const ww_access_set *set = &array->accesses;
    uint32_t size_bytes = kernel->code->local_bytes;
    finding->message = WW_SAY(check, "local variables live in memory, not in registers%s",
                              size_bytes ? WW_SAY(check, " (%u bytes a thread)", size_bytes) : "");
    finding->waste = set->total.cost;
    finding->waste_unit = "sectors";
    finding->evidence = WW_SAY(check, "counted: %s sectors of local memory in %s",
                               ww_say_number(check->arena, set->total.cost),
                               ww_say_count(check->arena, set->total.requests, "request"));
    for (size_t i = 0; i < set->members.count; i++)
        ww_finding_join(check, finding,
                        ww_instruction_location(kernel, set->members.items[i]->is.instruction),
                        "also uses local memory");
    ww_finding_relate_callers(check, finding, place);
    int parameter = copied_parameter(kernel, set);
    if (parameter >= 0)
        advise_on_copy(check, finding, array, parameter);
    else
        advise(check, finding, array);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_record_resources *resources = &kernel->code->resources;
    if (!resources->why_unknown && !resources->stack_bytes)
        return;
    uint32_t size_bytes =
        kernel->code->local_bytes ? kernel->code->local_bytes : resources->stack_bytes;
    local_array array = {users_accesses(check, kernel), .words = 0};
    for (size_t i = 0; i < array.accesses.members.count; i++) {
        const ww_run_access *access = array.accesses.members.items[i];
        if (access->is.operation == WW_RECORD_LOAD &&
            (!array.worst_load || access->total.cost > array.worst_load->total.cost))
            array.worst_load = access;
    }
    if (!array.worst_load || array.accesses.total.cost < LEAST_SECTORS)
        return;
    array.words = size_bytes / WW_MAX(WW_MIN(array.worst_load->is.width_bytes, WW_WORD_BYTES), 1);
    report(check, kernel, &array);
}

const ww_rule ww_rule_local_memory = {
    .name = "local-memory",
    .summary = "A thread's own array lives in local memory, not in registers.",
    .why = "Registers cannot be indexed at run time. An array whose index the compiler cannot work "
           "out, or whose address escapes, goes to local memory, which is global memory behind "
           "the cache. If the index also differs between lanes, each lane takes its own sector.",
    .fix = "Make every index a constant: give loops fixed bounds and unroll them. An array that "
           "must be indexed by data is faster in shared memory, with the thread as its last index. "
           "A structure that is passed by value is not copied if it is `const __grid_constant__`.",
    .when = "The kernel loads from a local array. The arguments of `printf` and the "
            "maths library's own tables are left alone.",
    .before = "float sums[8] = {};\n"
              "for (int i = 0; i < n; i++) sums[kind[i]] += value[i];\n",
    .after = "float sums[8] = {};\n"
             "for (int i = 0; i < n; i++)\n"
             "#pragma unroll\n"
             "    for (int k = 0; k < 8; k++) sums[k] += kind[i] == k ? value[i] : 0;\n",
    .check_kernel = check_kernel};
