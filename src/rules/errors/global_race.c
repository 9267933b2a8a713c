/* Threads of a launch that meet in global memory with nothing to order them. */
#include "rules/errors/races.h"

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_races(check, kernel, WW_RECORD_GLOBAL);
}

const ww_rule ww_rule_global_race = {
    .name = "global-race",
    .finds_errors = true,
    .summary = "Two threads of a launch touch the same global memory, one writes, and nothing "
               "orders them.",
    .why =
        "Blocks run in any order, and `__syncthreads()` joins only the threads of one block. The "
        "result then depends on timing: updates are lost, or a thread reads a mixture of old "
        "and new values.",
    .fix = "Use atomics for sums and counters. Write to a second buffer instead of updating in "
           "place. Where one step needs all of the step before, launch two kernels. Put "
           "`__threadfence()` between data and the flag or lock that announces it.",
    .when = "No barrier, grid synchronisation, release and acquire, or fence and flag lies between "
            "the two accesses, and they are not both atomic with a scope that covers both threads. "
            "It is a note when both are stores of the same value. `--no-checks` turns this off.",
    .before = "*sum += in[i];\n",
    .after = "atomicAdd(sum, in[i]);\n",
    .check_kernel = check_kernel};
