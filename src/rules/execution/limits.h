/* The trials that ptxas made of a kernel with other launch bounds, as fixes to weigh and name. */
#pragma once

#include "rules/kernel/gain.h"

typedef struct {
    const ww_record_trial *trial; /* NULL when there is none */
    ww_record_trial local;        /* what the same bounds spill without shared memory */
    ww_gain gain;
} ww_rebuild;

/* The kernel's trial with or without spilling to shared memory. */
ww_rebuild ww_rebuild_of(ww_check *check, const ww_run_kernel *kernel, bool spills_to_shared);
/* "`__launch_bounds__(256, 8)`" */
const char *ww_say_bounds(ww_check *check, const ww_record_trial *trial);
/* What to write for spilling to shared memory. */
#define WW_SPILL_TO_SHARED "`asm(\".pragma \\\"enable_smem_spilling\\\";\");`"

/* Relates the line where the most values are live, and returns it. */
ww_location ww_finding_relate_peak(ww_check *check, ww_finding *finding);
