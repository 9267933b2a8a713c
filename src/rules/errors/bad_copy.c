/* Some copies are wrong on their face. Others are only suspects, and are judged here by how kernels
 * use the buffer, as far as the sample warps of their accesses show it. */
#include "hardware/sizes.h"
#include "rules/errors/mistakes.h"
#include "rules/kernel/access.h"
#include "rules/wording.h"

#include <string.h>

static const char SHORT[] = "count as bytes", TYPE[] = "wrong type", DIRECTION[] = "direction";
static const char SHORT_HELP[] = "the size is in bytes: multiply the count by `sizeof` the element";
static const char TYPE_HELP[] =
    "a copy converts nothing: give both arrays one type, or convert first";
static const char DIRECTION_HELP[] = "the destination comes first, then the source; "
                                     "`cudaMemcpyDefault` takes the direction from the pointers";

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_COPY_OVERRUN, WW_SEVERITY_ERROR, "overrun",
     "check the size against both buffers; sizes, pitches and widths are in bytes, and an offset "
     "added to a pointer is in elements"},
    {WW_MISTAKE_COPY_UNALLOCATED, WW_SEVERITY_ERROR, "not allocated",
     "check that the pointer was allocated, and that the allocation succeeded"},
    {WW_MISTAKE_COPY_DIRECTION, WW_SEVERITY_ERROR, DIRECTION, DIRECTION_HELP},
    {WW_MISTAKE_COPY_MISLABELLED, WW_SEVERITY_WARNING, DIRECTION, DIRECTION_HELP},
    {WW_MISTAKE_SHORT_COPY_TO, WW_SEVERITY_ERROR, SHORT, SHORT_HELP},
    {WW_MISTAKE_SHORT_COPY_FROM, WW_SEVERITY_ERROR, SHORT, SHORT_HELP},
    {WW_MISTAKE_DOUBTFUL_COPY_FROM, WW_SEVERITY_WARNING, SHORT, SHORT_HELP},
    {WW_MISTAKE_COPY_OF_INTEGERS, WW_SEVERITY_ERROR, TYPE, TYPE_HELP},
    {WW_MISTAKE_COPY_OF_FLOATS, WW_SEVERITY_ERROR, TYPE, TYPE_HELP},
    {WW_MISTAKE_COPY_OF_DOUBLES, WW_SEVERITY_ERROR, TYPE, TYPE_HELP}};

static bool is_buffer(const ww_record_buffer *seen, const ww_record_mistake *copy) {
    return seen->kind && seen->address == copy->buffer.address &&
           seen->size_bytes == copy->buffer.size_bytes;
}

/* Of one element of a vector access. */
static uint32_t element_bytes(const ww_run_kernel *kernel, uint32_t instruction, uint32_t width) {
    const char *vector = strstr(kernel->instructions[instruction].spelling, ".v");
    return vector && vector[2] >= '2' && vector[2] <= '8' ? width / (vector[2] - '0') : width;
}

static void relate(ww_check *check, ww_finding *finding, const ww_run_kernel *kernel,
                   uint32_t instruction, const char *label) {
    ww_finding_relate(check, finding, ww_instruction_location(kernel, instruction), label);
}

static bool is_count(const ww_record_mistake *copy, uint32_t size_bytes) {
    return copy->size_bytes * size_bytes == copy->buffer.size_bytes;
}

static bool reads_the_rest(ww_check *check, ww_finding *finding, const ww_run_kernel *kernel,
                           const ww_record_mistake *copy) {
    for (size_t i = 0; i < kernel->faults.count; i++) {
        const ww_record_fault *fault = kernel->faults.items[i];
        if (fault->cause == WW_RECORD_UNINITIALIZED && is_buffer(&fault->nearest, copy) &&
            is_count(copy, element_bytes(kernel, fault->instruction, fault->width_bytes))) {
            relate(check, finding, kernel, fault->instruction, "the rest is read here");
            return true;
        }
    }
    return false;
}

/* Each launch must store about as much as the buffer holds, side by side: a reduction or a pyramid
 * leaves its result in the first part on purpose. */
static bool writes_it_all(ww_check *check, ww_finding *finding, const ww_run_kernel *kernel,
                          const ww_record_mistake *copy, bool *writes) {
    uint64_t sectors = 0;
    uint32_t instruction = 0;
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_run_access *access = kernel->accesses.items[i];
        if (access->is.operation == WW_RECORD_LOAD || !is_buffer(&access->is.first.buffer, copy))
            continue;
        *writes = true;
        instruction = access->is.instruction;
        if (access->is.operation == WW_RECORD_STORE &&
            is_count(copy, element_bytes(kernel, instruction, access->is.width_bytes)))
            sectors += access->total.ideal_cost;
    }
    if (!sectors || sectors * WW_SECTOR_BYTES < copy->buffer.size_bytes / 8 * 7 * kernel->launches)
        return false;
    relate(check, finding, kernel, instruction, "all of it is written here");
    return true;
}

static bool judge_short(ww_check *check, ww_finding *finding, const ww_record_mistake *copy) {
    bool upload = copy->kind == WW_MISTAKE_SHORT_COPY_TO, proven = false, writes = false;
    for (size_t i = check->run->kernels.count; i-- && !proven && !writes;)
        proven = upload
                     ? reads_the_rest(check, finding, check->run->kernels.items[i], copy)
                     : writes_it_all(check, finding, check->run->kernels.items[i], copy, &writes);
    finding->message =
        WW_SAY(check, "`%s` copies %s %s a buffer of %s: that is its count of elements",
               copy->message, ww_say_count(check->arena, copy->size_bytes, "byte"),
               upload ? "to" : "from", ww_say_count(check->arena, copy->buffer.size_bytes, "byte"));
    return proven;
}

/* The bytes of the floats that the loaded value is computed with; 0 when it is not, or not only. */
static uint32_t float_bytes_of(const ww_run_kernel *kernel, uint32_t load) {
    uint32_t size_bytes = 0;
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const ww_record_instruction *user = &kernel->instructions[i];
        for (int k = 0; k < WW_RECORD_DEPENDENCIES; k++) {
            if (user->depends_on[k] != load || strcmp(user->pipe, "memory") == 0)
                continue;
            const char *type = strrchr(user->spelling, '.');
            if (!type || (strcmp(type, ".f32") != 0 && strcmp(type, ".f64") != 0))
                return 0;
            if (strncmp(user->spelling, "mov", 3) != 0 && strncmp(user->spelling, "selp", 4) != 0)
                size_bytes = type[2] == '3' ? 4 : 8;
        }
    }
    return size_bytes;
}

/* Whether the kernel takes every byte that it loads from the buffer for a float of the wrong size.
 * Lanes that skip bytes may be reading one member of a structure. */
static bool misreads(ww_check *check, ww_finding *finding, const ww_run_kernel *kernel,
                     const ww_record_mistake *copy, bool *touches) {
    uint32_t true_bytes = copy->kind == WW_MISTAKE_COPY_OF_FLOATS    ? 4
                          : copy->kind == WW_MISTAKE_COPY_OF_DOUBLES ? 8
                                                                     : 0;
    const ww_record_access *proof = NULL;
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_record_access *access = &kernel->accesses.items[i]->is;
        if (!is_buffer(&access->first.buffer, copy))
            continue;
        *touches = true;
        if (access->operation != WW_RECORD_LOAD) {
            if (!proof)
                return false;
            continue;
        }
        uint32_t size_bytes = float_bytes_of(kernel, access->instruction);
        if (size_bytes == true_bytes || !size_bytes)
            return false;
        int64_t stride_bytes = ww_lane_pattern_of(&access->first).stride_bytes;
        uint64_t address =
            access->first.addresses[__builtin_ctz(access->first.warp.lanes | 1U << 31)];
        if (!proof && (!true_bytes || stride_bytes == access->width_bytes) &&
            address - copy->buffer.address < copy->size_bytes)
            proof = access;
    }
    if (!proof)
        return false;
    finding->message = WW_SAY(
        check, "`%s` copies what look like %s, and `%s` computes with the same bytes as `%s`",
        copy->message,
        true_bytes == 4 ? "floats"
        : true_bytes    ? "doubles"
                        : "integers",
        ww_short_name(check->arena, kernel->name),
        float_bytes_of(kernel, proof->instruction) == 4 ? "float" : "double");
    finding->evidence = "sampled: up to 256 bytes of the copy";
    relate(check, finding, kernel, proof->instruction, "read here");
    return true;
}

static bool judge(ww_check *check, ww_finding *finding, const ww_mistake_total *total) {
    if (finding->cause == SHORT)
        return judge_short(check, finding, total->first);
    bool touches = false;
    for (size_t i = 0; finding->cause == TYPE && i < check->run->kernels.count && !touches; i++)
        if (misreads(check, finding, check->run->kernels.items[i], total->first, &touches))
            return true;
    return finding->cause != TYPE;
}

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), judge);
}

const ww_rule ww_rule_bad_copy = {
    .name = "bad-copy",
    .finds_errors = true,
    .summary = "A copy has the wrong size, direction or type.",
    .why =
        "A copy takes two untyped pointers and a number of bytes, so the compiler checks nothing. "
        "One that overruns device memory fails and copies nothing; one that overruns host memory "
        "corrupts it; one that is too short, or of another type, succeeds.",
    .fix = "Compute the size once, as the count times `sizeof` the element, and use it for both "
           "allocations and both copies. Give the host's and the device's arrays one type.",
    .when =
        "A copy or memset overruns a device buffer, or a copy a host one whose size is certain: "
        "pinned memory, most blocks from `malloc` or `new`, and static arrays. Its direction "
        "contradicts its pointers (a warning where CUDA can still tell what was meant). It has "
        "as many bytes as the buffer has elements, and kernels use the rest. Or a sample of its "
        "bytes is plainly `int`, `float` or `double`, and the first kernel to use them computes "
        "in another floating-point type.",
    .before = "cudaMemcpy(in, values, n, cudaMemcpyHostToDevice);\n",
    .after = "cudaMemcpy(in, values, n * sizeof(float), cudaMemcpyHostToDevice);\n",
    .check_run = check_run};
