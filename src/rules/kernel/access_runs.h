/* Accesses of one thread that lie side by side, aligned, and so could be one wide access. */
#pragma once

#include "rules/rules.h"

enum { WW_LONGEST_RUN = 4 };

/* Such accesses, or one that stands alone. */
typedef struct {
    const ww_run_access *access; /* the lowest of them */
    uint32_t length;
    uint32_t instructions[WW_LONGEST_RUN];
    double waste;
    ww_location at;
} ww_access_run;

typedef WW_VEC(ww_access_run) ww_access_runs;

/* Every sampled access to a space, each in one run, the longest runs first. */
ww_access_runs ww_access_runs_of(ww_check *check, const ww_run_kernel *kernel,
                                 ww_record_space space);
/* The runs of global accesses that a vector type would mend with no new layout. */
ww_access_runs ww_vector_runs_of(ww_check *check, const ww_run_kernel *kernel);
