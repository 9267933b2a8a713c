/* The engine finds deadlocks, and says what the threads wait for. */
#include "rules/errors/faults.h"

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_failures(check, kernel, WW_RECORD_DEADLOCK,
                       "make sure that what these threads wait for can run: every thread must "
                       "reach a barrier, and blocks may wait on each other only if all fit on the "
                       "GPU at once");
}

const ww_rule ww_rule_deadlock = {
    .name = "deadlock",
    .finds_errors = true,
    .summary = "No thread of a kernel can make progress.",
    .why = "Threads wait at barriers that the others never reach, or for a flag that nothing will "
           "set. On a GPU the kernel hangs.",
    .fix = "Have all the threads of a block reach the same barriers. Use a cooperative launch for "
           "a barrier across the grid, which fails cleanly when the blocks do not all fit.",
    .when =
        "Every thread of a block waits at a barrier that cannot complete. Or, while the program "
        "waits for it, a launch only goes round loops that bring its threads back to the same "
        "state, for 2 seconds; for 20 if it polls memory that the host can write, or the clock. "
        "The launch ends with an error. A loop whose state never repeats is not found.",
    .before = "if (threadIdx.x < 32) asm volatile(\"bar.sync 1;\");\n"
              "else asm volatile(\"bar.sync 2;\");\n",
    .after = "asm volatile(\"bar.sync 1;\");\n",
    .check_kernel = check_kernel};
