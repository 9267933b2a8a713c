/* Why a global access takes more sectors than its bytes need. */
#pragma once

#include "rules/kernel/access.h"

typedef enum {
    WW_NOT_SPREAD,
    WW_SPREAD_STRIDE,      /* that skips data */
    WW_SPREAD_OWN_RUNS,    /* each thread walks a run of elements */
    WW_SPREAD_SPARSE_ROWS, /* likewise, from a start that it loads */
    WW_SPREAD_SWAPPED_AXES,
    WW_SPREAD_STRUCTURES,
    WW_SPREAD_MISALIGNED_START,
    WW_SPREAD_UNPITCHED_ROWS,
    WW_SPREAD_NARROW_BLOCK,
    WW_SPREAD_GATHER,
    WW_SPREAD_IRREGULAR
} ww_spread_cause;

typedef struct {
    const ww_run_access *access;
    ww_written_access written;
    ww_spread_cause cause;
    uint64_t stride_bytes;
} ww_suspect;

ww_suspect ww_examine_access(ww_check *check, const ww_run_kernel *kernel,
                             const ww_run_access *access);
