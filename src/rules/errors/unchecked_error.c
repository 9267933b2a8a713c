/* Failures that the program never learns of. Where another rule has told of the failure itself,
 * this one is only a note: so it comes after those rules. */
#include "rules/errors/mistakes.h"

static const char HELP[] = "test the status of every call, and stop at the first that fails";

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_UNREAD_STATUS, WW_SEVERITY_ERROR, "call", HELP},
    {WW_MISTAKE_UNREAD_LAUNCH, WW_SEVERITY_ERROR, "launch",
     "test `cudaGetLastError()` after each launch: a later synchronisation does not report this"},
    {WW_MISTAKE_UNREAD_EXPLAINED, WW_SEVERITY_NOTE, "call", HELP},
    {WW_MISTAKE_UNREAD_KERNEL_FAILURE, WW_SEVERITY_ERROR, "kernel", HELP}};

static bool judge(ww_check *check, ww_finding *finding, const ww_mistake_total *total) {
    if (total->first->kind != WW_MISTAKE_UNREAD_KERNEL_FAILURE)
        return true;
    for (size_t i = 0; i < check->findings.count; i++) {
        const ww_finding *other = check->findings.items[i];
        if (other != finding && other->severity == WW_SEVERITY_ERROR)
            finding->severity = WW_SEVERITY_NOTE;
    }
    return true;
}

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), judge);
}

const ww_rule ww_rule_unchecked_error = {
    .name = "unchecked-error",
    .finds_errors = true,
    .summary = "A call or a launch fails, and the program never looks.",
    .why = "CUDA reports failure only by a status. A program that drops it carries on with a null "
           "pointer or stale data, and fails far from the cause, or prints a wrong answer.",
    .fix = "Wrap every call of the runtime, cuBLAS and cuFFT in a macro that tests its status, and "
           "pass `cudaGetLastError()` to it after each launch.",
    .when = "The program's machine code discards a failed call's status (this is read on x86-64 "
            "only), or a launch is refused, and the thread never asks for its last error. Hints, "
            "queries and `cudaErrorNotReady` do not count. It is a note when another rule already "
            "explains the failure of a call or a kernel.",
    .before = "cudaMalloc(&data, bytes);\n",
    .after = "if (cudaMalloc(&data, bytes) != cudaSuccess) return fail(\"out of memory\");\n",
    .check_run = check_run};
