/* What a kernel takes of an SM, as ptxas allots it. PTX does not say: the numbers come from the
 * program's own machine code when that runs on the modelled GPU, and otherwise from running ptxas
 * on the PTX, whose result is kept in the user's cache folder. Thread-safe. */
#pragma once

#include "capture/modules.h"
#include "engine/engine.h"
#include "hardware/gpu.h"

/* The spill code that ptxas put on one line of the kernel, with that of the functions inlined
 * there. Bytes are per thread, each instruction counted once, however often it runs. */
typedef struct {
    const char *file;
    uint32_t line;
    uint32_t store_bytes, load_bytes;
} ww_spill_line;

/* As `__launch_bounds__(threads, blocks)`, in place of every limit that the kernel has. */
typedef struct {
    uint32_t threads, blocks; /* no blocks: the second argument is left out */
    bool spills_to_shared;
} ww_launch_bounds;

typedef struct ww_resources {
    /* When false, `why_unknown` says why, and the rest is zero. */
    bool known;
    const char *why_unknown;

    uint32_t registers;    /* per thread, as ptxas reports them; the hardware allots at least 16 */
    uint32_t shared_bytes; /* static, without what the system reserves */
    uint32_t stack_bytes;  /* per thread: local arrays, spills and the frames of calls */
    uint32_t constant_bytes; /* the module's __constant__ data */
    uint32_t barriers;
    uint32_t register_limit; /* from -maxrregcount or launch bounds; 0 when there is none */

    bool spills_known;
    uint32_t spill_store_bytes, spill_load_bytes; /* as `ptxas -v` gives them */
    const ww_spill_line *spill_lines; /* most bytes first; none without line information */
    size_t spill_line_count;

    ww_launch_bounds bounds; /* of a trial */
    const struct ww_resources *trials;
    size_t trial_count;
} ww_resources;

/* `entry` is a kernel from ww_modules_load. The result is never NULL, is remembered, and lives
 * until ww_modules_destroy. This may run ptxas, for seconds: ask only when the answer is needed. */
const ww_resources *ww_resources_of(ww_modules *modules, const ww_ptx_function *entry,
                                    unsigned architecture);
/* The same, with trials: what the kernel takes when it is compiled again with other bounds that
 * may suit this launch. It is not remembered, so ask once for each kernel. */
const ww_resources *ww_resources_with_trials(ww_modules *modules, const ww_launch *launch,
                                             const ww_gpu *gpu);
