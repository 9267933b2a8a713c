/* Says where a bad access fell, from the buffer nearest to it. Far from every buffer, the nearest
 * one says nothing, and the address itself is the clue. */
#include "rules/errors/faults.h"

#include "rules/errors/mistakes.h"
#include "rules/wording.h"

#include <inttypes.h>

enum { NULL_PAGE_BYTES = 1 << 24 };

static const uint64_t FAR_BYTES = 1ULL << 36;
static const char BOUNDS_HELP[] = "check the index against the size of the array, and the size "
                                  "that was allocated: it is in bytes, not elements";

static void describe_wrap(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                          const char *access, const char *buffer) {
    int64_t index = (int64_t)(fault->address - fault->nearest.address) / fault->element_bytes;
    if (fault->wrap == WW_RECORD_OVERFLOWED) {
        finding->cause = "index overflow";
        finding->message =
            WW_SAY(check, "%s far before %s: its index overflowed 32 bits", access, buffer);
        finding->label = WW_SAY(check, "the index is %" PRId64 ", where %" PRId64 " was meant",
                                index, index + (INT64_C(1) << 32));
        finding->help = "compute the index in 64 bits: cast to `size_t` before multiplying";
    } else {
        finding->cause = "index underflow";
        finding->message = WW_SAY(
            check, "%s far past %s: its unsigned 32-bit index went below zero", access, buffer);
        finding->label =
            WW_SAY(check, "the index is %" PRId64 ", which is %" PRId64 " wrapped around", index,
                   index - (INT64_C(1) << 32));
        finding->help = "test before subtracting: `threadIdx` and `blockIdx` are unsigned";
    }
}

static bool is_threads_number(const ww_run_kernel *kernel, const ww_record_fault *fault,
                              int64_t index) {
    for (size_t i = 0; i < kernel->shapes.count; i++)
        if ((int64_t)fault->block.x * kernel->shapes.items[i]->block.x + fault->thread.x == index)
            return true;
    return false;
}

static const char *advise(const ww_run_kernel *kernel, const ww_record_fault *fault,
                          int64_t offset) {
    if (offset < 0)
        return "the index goes below zero: test or clamp it at the edge of the array";
    if (fault->space == WW_RECORD_SHARED)
        return "check the index against the size of the array; an `extern __shared__` "
               "one has the bytes given as the launch's third argument";
    if (fault->space == WW_RECORD_GLOBAL &&
        is_threads_number(kernel, fault, offset / fault->width_bytes))
        return "there are more threads than elements: let only those with `i < n` go on, and check "
               "the size that was allocated: it is in bytes, not elements";
    return BOUNDS_HELP;
}

static void describe_overrun(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                             const char *access, const char *buffer) {
    int64_t offset = (int64_t)(fault->address - fault->nearest.address);
    int64_t size = (int64_t)fault->nearest.size_bytes, width = fault->width_bytes;
    const char *where = "that runs over the end of";
    if (offset < 0)
        where =
            WW_SAY(check, "%s before the start of", ww_say_count(check->arena, -offset, "byte"));
    else if (offset == size)
        where = "just past the end of";
    else if (offset > size)
        where =
            WW_SAY(check, "%s past the end of", ww_say_count(check->arena, offset - size, "byte"));
    finding->cause = offset < 0 ? "underrun" : "overrun";
    finding->message = WW_SAY(check, "%s %s %s", access, where, buffer);
    if (offset % width == 0 && size >= width && fault->space != WW_RECORD_LOCAL)
        finding->label =
            WW_SAY(check, "index %" PRId64 ", where 0 to %" PRId64 " are allowed (elements of %s)",
                   offset / width, size / width - 1, ww_say_count(check->arena, width, "byte"));
    finding->help = advise(finding->kernel, fault, offset);
}

static void describe_wild(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                          const char *access, const char *array) {
    bool global = fault->space == WW_RECORD_GLOBAL,
         null = global && fault->address < NULL_PAGE_BYTES;
    const char *through = array ? WW_SAY(check, " through %s", array) : "";
    finding->cause = null ? "null pointer" : "wild pointer";
    finding->message = WW_SAY(check, "%s%s at %s address 0x%" PRIx64 ", %s", access, through,
                              ww_space_word(fault->space), fault->address,
                              null ? "from a null pointer" : "which is in no allocation");
    finding->help = null ? "check that the pointer was allocated, and that the allocation succeeded"
                    : global ? "check that the pointer is set, and that the index is"
                             : BOUNDS_HELP;
}

static void describe(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *array) {
    const ww_record_buffer *nearest = &fault->nearest;
    const char *access =
        WW_SAY(check, "%u-byte %s", fault->width_bytes, ww_operation_verb(fault->operation));
    uint64_t offset = fault->address - nearest->address;
    if (!nearest->kind ||
        (!fault->wrap && offset + FAR_BYTES > nearest->size_bytes + 2 * FAR_BYTES)) {
        describe_wild(check, finding, fault, access, array);
        return;
    }
    const char *buffer = ww_say_buffer(check, fault, array);
    if (fault->wrap) {
        describe_wrap(check, finding, fault, access, buffer);
    } else if (offset < nearest->size_bytes && offset + fault->width_bytes <= nearest->size_bytes) {
        finding->cause = "wrong space";
        finding->message = WW_SAY(check, "%s of %s, which this instruction may not %s", access,
                                  buffer, ww_operation_verb(fault->operation));
        finding->help = "constant memory is written only by the host, with `cudaMemcpyToSymbol`";
    } else {
        describe_overrun(check, finding, fault, access, buffer);
    }
    ww_relate_buffer(check, finding, fault);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_OUT_OF_BOUNDS, describe);
    ww_report_failures(check, kernel, WW_RECORD_OUT_OF_BOUNDS, BOUNDS_HELP);
}

static void check_run(ww_check *check) {
    static const ww_mistake_words WORDS[] = {
        {WW_MISTAKE_HOST_OUT_OF_BOUNDS, WW_SEVERITY_ERROR, "on the host", BOUNDS_HELP}};
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
    for (size_t i = 0; i < check->run->problems.count; i++) {
        const ww_record_problem *problem = check->run->problems.items[i];
        if (problem->kind != WW_RECORD_BAD_RANGE)
            continue;
        ww_finding *finding = ww_finding_add_at_call(check, problem->origin);
        finding->message = problem->message;
        finding->help = "check the sizes and strides of the call against what was allocated";
    }
}

const ww_rule ww_rule_out_of_bounds = {
    .name = "out-of-bounds",
    .finds_errors = true,
    .summary = "An access falls outside the buffer that it was meant for.",
    .why = "A GPU stops a kernel only when an address is in no mapped page. A small overrun lands "
           "in padding or in the next buffer, so the program seems to work until its sizes or its "
           "GPU change.",
    .fix = "Guard the index, since a grid is usually rounded up past the end of the data, or "
           "correct the size of the allocation. The finding gives the thread, the nearest buffer "
           "and the line that allocated it, and says so when an index wrapped around in 32 bits.",
    .when = "Any byte of a global, shared, local or constant access is outside its allocation or "
            "array, or a library call is given too short a buffer. As on a GPU, a launch goes on "
            "after a near miss, and stops with `cudaErrorIllegalAddress` after a far one. Lines "
            "that overrun "
            "one buffer, or that send one thread off the same end of several, are one finding.",
    .before = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
              "out[i] = in[i];\n",
    .after = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "if (i < n) out[i] = in[i];\n",
    .check_kernel = check_kernel,
    .check_run = check_run};
