/* `--quick`: only a sample of the launches of each kernel and shape runs, and of those only a
 * sample of the blocks. They run in the program's own memory, so from the first thing that is left
 * out its results are invalid. A buffer that should have held something else is *stale*.
 *
 * Everything here is thread-safe, and needs neither a call in progress nor the runtime's lock. */
#pragma once

#include "analysis/footprint.h"
#include "capture/cudart/work.h"

static inline bool ww_is_quick(void) {
    return ww_runtime.settings.quick;
}

/* launches.c. These are for the engine's hooks. */

/* Gives the launch its sample, which has no blocks when it is not to run at all. */
void ww_quick_prepare(ww_launch *launch);
static inline bool ww_quick_skips(const ww_launch *launch) {
    return launch->sample && !launch->sample->count;
}
/* In place of ww_recorder_launch_end, for a launch that has a sample, which this releases.
 * `footprint` is NULL when nothing watched it, and is made to stand for the whole grid. `status`
 * becomes what the program is to be told. */
ww_recorded_launch ww_quick_end(const ww_launch *launch, ww_observer *observer,
                                const ww_launch_result *result, ww_footprint *footprint,
                                ww_launch_status *status);

/* stale.c */

void ww_quick_invalidate(void);
bool ww_quick_is_invalid(void);
/* Buffers are named by any address within them. */
void ww_quick_spoil(uint64_t address);
bool ww_quick_is_stale(uint64_t address);
/* Whether stale bytes may have reached the host, and so anything that it has sent since. */
bool ww_quick_host_is_stale(void);
void ww_quick_note_kernel_run(void);
/* Does a copy, a fill or a library's work, as far as it needs doing; false when that is all of it,
 * and is left to the caller. */
bool ww_quick_perform(const ww_work *work);
