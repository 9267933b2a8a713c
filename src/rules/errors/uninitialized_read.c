/* The checker has already established that the value was used. The finding stands at the load,
 * which names the buffer, and relates the use. */
#include "rules/errors/faults.h"

#include <inttypes.h>

static void describe(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *array) {
    const ww_record_buffer *buffer = &fault->nearest;
    uint64_t offset = fault->address - buffer->address;
    finding->message =
        WW_SAY(check, "%u-byte %s of bytes that nothing has written, in %s", fault->width_bytes,
               ww_operation_verb(fault->operation), ww_say_buffer(check, fault, array));
    if (buffer->kind && offset < buffer->size_bytes)
        finding->label = WW_SAY(check, "index %" PRIu64 ", at byte %" PRIu64,
                                offset / fault->width_bytes, offset);
    finding->cause = ww_space_word(fault->space);
    finding->help =
        fault->space == WW_RECORD_SHARED
            ? "shared memory starts with whatever the last block left: write every "
              "element that is read, those past the end of the data too"
            : "`cudaMalloc` does not clear memory: copy to it or `cudaMemset` it first, "
              "and check that the size of that call is in bytes";
    ww_relate_other(check, finding, fault, "the value is used here");
    ww_relate_buffer(check, finding, fault);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_UNINITIALIZED, describe);
}

const ww_rule ww_rule_uninitialized_read = {
    .name = "uninitialized-read",
    .finds_errors = true,
    .summary = "Global or shared data is read and used before anything has written it.",
    .why = "New device memory is often zero in a fresh process, so a sum that was never cleared is "
           "right the first time. It goes wrong when the memory is reused: in a loop, in a larger "
           "program or on another GPU. Shared memory holds what the last block left there.",
    .fix = "Clear accumulators with `cudaMemset`, copy all of the input, and give the threads past "
           "the end of the data a neutral value to put in shared memory.",
    .when = "A kernel loads device or shared memory that no store, copy, memset or library call "
            "has written, and the value decides a branch or an address, or reaches global memory. "
            "Values that are dropped or selected away, plain copies of part of a buffer, and work "
            "that takes row padding to row padding are not reported. Managed and pinned memory, "
            "and module variables, count "
            "as written. Values are not followed through calls that were not inlined, local memory "
            "or matrix instructions. `--no-checks` turns it off.",
    .before = "cudaMalloc(&total, sizeof(float));\n"
              "add_up<<<blocks, 256>>>(in, total);\n",
    .after = "cudaMalloc(&total, sizeof(float));\n"
             "cudaMemset(total, 0, sizeof(float));\n"
             "add_up<<<blocks, 256>>>(in, total);\n",
    .check_kernel = check_kernel};
