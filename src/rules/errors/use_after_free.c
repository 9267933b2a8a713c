/* Freed addresses are not handed out again for a long time, so a stale pointer still names its
 * buffer. */
#include "rules/errors/faults.h"
#include "rules/errors/mistakes.h"

static const char HELP[] = "free the buffer only after its last use; look for a copy of an object "
                           "whose destructor frees it";

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_FREED_IN_CALL, WW_SEVERITY_ERROR, "in a call", HELP},
    {WW_MISTAKE_FREED_ON_HOST, WW_SEVERITY_ERROR, "on the host", HELP}};

static void describe(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                     const char *array) {
    finding->cause = "in a kernel";
    finding->message =
        WW_SAY(check, "%u-byte %s of %s that has been freed", fault->width_bytes,
               ww_operation_verb(fault->operation), ww_say_buffer(check, fault, array));
    finding->help = HELP;
    ww_relate_buffer(check, finding, fault);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_FREED, describe);
}

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
}

const ww_rule ww_rule_use_after_free = {
    .name = "use-after-free",
    .finds_errors = true,
    .summary = "Memory is used after it has been freed.",
    .why = "A GPU often keeps freed memory mapped, so the stale pointer works until the next "
           "allocation takes its place. Then two buffers overwrite each other.",
    .fix = "Move the free after the last use. A class that frees in its destructor must not be "
           "copied, and passing it to a kernel by value copies it.",
    .when = "A kernel, a copy, a memset, a library call or host code touches a freed allocation. "
            "The finding gives the lines that allocated and freed it.",
    .before = "cudaFree(out);\n"
              "cudaMemcpy(result, out, bytes, cudaMemcpyDeviceToHost);\n",
    .after = "cudaMemcpy(result, out, bytes, cudaMemcpyDeviceToHost);\n"
             "cudaFree(out);\n",
    .check_kernel = check_kernel,
    .check_run = check_run};
