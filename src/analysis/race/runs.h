/* An access as runs of threads that follow each other through memory. */
#pragma once

#include "engine/observer.h"

typedef struct {
    uint32_t offset; /* from the access's origin */
    uint16_t thread, count;
} ww_lane_run;

/* Lists the runs in the order of their threads, and returns their number. A lane with the address
 * of the active lane before it is left out. The runs are the same for an affine access as for its
 * offsets. */
size_t ww_lane_runs_of(const ww_access *access, const ww_geometry *geometry,
                       ww_lane_run runs[WW_MAX_THREADS]);
