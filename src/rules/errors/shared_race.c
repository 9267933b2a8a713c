/* Threads of a block that meet in shared memory with nothing to order them. */
#include "rules/errors/races.h"

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_report_races(check, kernel, WW_RECORD_SHARED);
}

const ww_rule ww_rule_shared_race = {
    .name = "shared-race",
    .finds_errors = true,
    .summary = "Two threads touch the same shared memory, one writes, and nothing orders them.",
    .why = "The threads of a block, even those of one warp, run in no fixed order. A race often "
           "gives the right answer, until the block size, the compiler or the GPU changes.",
    .fix = "Put `__syncthreads()` between a write and other threads' reads, and again before the "
           "data is overwritten. Within a warp `__syncwarp()` is enough; `volatile` is not. Use "
           "atomics where several threads update one element.",
    .when = "No barrier, `__syncwarp`, `mbarrier`, release and acquire, or fence and flag lies "
            "between the two accesses, and they are not both atomic. It is a note when both are "
            "stores of the same value. `--no-checks` turns this off.",
    .before = "tile[t] = in[i];\n"
              "out[i] = tile[255 - t];\n",
    .after = "tile[t] = in[i];\n"
             "__syncthreads();\n"
             "out[i] = tile[255 - t];\n",
    .check_kernel = check_kernel};
