/* Launches that CUDA refuses. Its status does not say which limit was passed; the runtime does. */
#include "rules/errors/mistakes.h"

static const ww_mistake_words WORDS[] = {
    {WW_MISTAKE_LAUNCH_SHAPE, WW_SEVERITY_ERROR, "shape",
     "the grid comes first in `<<<grid, block>>>`; round the grid up, as `(n + 255) / 256`, and "
     "skip the launch when `n` is 0"},
    {WW_MISTAKE_LAUNCH_SHARED_MEMORY, WW_SEVERITY_ERROR, "shared memory",
     "use smaller tiles, or raise the kernel's limit with `cudaFuncSetAttribute`"},
    {WW_MISTAKE_LAUNCH_REGISTERS, WW_SEVERITY_ERROR, "registers",
     "use a smaller block, or cap the kernel's registers with `__launch_bounds__`"},
    {WW_MISTAKE_LAUNCH_COOPERATIVE, WW_SEVERITY_ERROR, "cooperative grid",
     "size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor`, and loop over the data"},
    {WW_MISTAKE_LAUNCH_STREAM, WW_SEVERITY_ERROR, "stream",
     "create the stream first, on the device that is current at the launch"}};

static void check_run(ww_check *check) {
    ww_report_mistakes(check, WORDS, WW_COUNT_OF(WORDS), NULL);
}

const ww_rule ww_rule_invalid_launch = {
    .name = "invalid-launch",
    .finds_errors = true,
    .summary = "A launch is refused, so its kernel never runs.",
    .why = "`<<<>>>` returns nothing, and the next synchronisation succeeds. The program goes on "
           "with whatever was in its output, and seems very fast.",
    .fix = "Keep within the limit that the finding names, and call `cudaGetLastError` after each "
           "launch.",
    .when = "The grid or the block is empty or too large, the block needs more shared memory or "
            "registers than it may have, a cooperative grid does not fit, or the stream is not "
            "valid.",
    .before = "scale<<<1, n>>>(data, n);\n",
    .after = "scale<<<(n + 255) / 256, 256>>>(data, n);\n",
    .check_run = check_run};
