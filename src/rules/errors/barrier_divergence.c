/* Barriers that only some threads reach, and masks that do not name the threads that come. */
#include "rules/errors/faults.h"

#include <string.h>

static const char *say_other(ww_check *check, const ww_record_fault *fault) {
    ww_record_extent thread = fault->other.thread;
    return WW_SAY(check, "thread (%u,%u,%u)", thread.x, thread.y, thread.z);
}

static void describe_split(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                           const char *array) {
    (void)array;
    finding->cause = "skipped barrier";
    finding->message = "only some of the block's running threads reach this barrier";
    finding->label = WW_SAY(check, "%s does not come here", say_other(check, fault));
    finding->help = "move the barrier out of the condition, or give every thread of the block the "
                    "same number of turns of the loop";
    ww_relate_other(check, finding, fault, "that thread is here");
}

static void describe_mask(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                          const char *array) {
    (void)array;
    bool left_out = memcmp(&fault->thread, &fault->other.thread, sizeof fault->thread) == 0;
    finding->cause = "wrong mask";
    finding->message = WW_SAY(check, "the mask 0x%08x %s %s, which %s", (unsigned)fault->address,
                              left_out ? "leaves out" : "names", say_other(check, fault),
                              left_out ? "makes this call" : "never makes this call");
    finding->help = "take the mask before the branch, with `__ballot_sync(~0u, condition)`, or let "
                    "the whole warp make the call";
    ww_relate_other(check, finding, fault, "that thread is here");
}

static void describe_exited(ww_check *check, ww_finding *finding, const ww_record_fault *fault,
                            const char *array) {
    (void)array;
    finding->severity = WW_SEVERITY_NOTE;
    finding->cause = "early return";
    finding->message = WW_SAY(check, "some threads, such as %s, return before this barrier",
                              say_other(check, fault));
    finding->help = "a GPU does not wait for them; check that the others need nothing from them";
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_faults(check, kernel, WW_RECORD_BARRIER_SPLIT, describe_split);
    ww_report_faults(check, kernel, WW_RECORD_WRONG_MASK, describe_mask);
    /* Threads that skipped one barrier end before the next. */
    if (!ww_has_fault(kernel, WW_RECORD_BARRIER_SPLIT))
        ww_report_faults(check, kernel, WW_RECORD_BARRIER_EXITED, describe_exited);
}

const ww_rule ww_rule_barrier_divergence = {
    .name = "barrier-divergence",
    .finds_errors = true,
    .summary = "Some running threads skip a barrier, or the mask of a `_sync` call is wrong.",
    .why = "`__syncthreads()` must be reached by every running thread of the block, and a shuffle "
           "or vote by exactly the running threads in its mask. Otherwise a GPU may hang, pair the "
           "wrong barriers or return undefined values.",
    .fix = "Put the condition around the work and leave the barrier outside it. Compute a mask "
           "with `__ballot_sync` before the threads part.",
    .when =
        "An error when threads wait at different barriers or go past one, or when a mask leaves "
        "out its caller or names a running thread that never comes. A note when threads only "
        "returned before a barrier.",
    .before = "if (i < n) { tile[t] = in[i]; __syncthreads(); }\n",
    .after = "if (i < n) tile[t] = in[i];\n"
             "__syncthreads();\n",
    .check_kernel = check_kernel};
