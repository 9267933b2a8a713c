/* What to do about global accesses that are spread out for one cause, and what it is worth. */
#pragma once

#include "rules/kernel/access_set.h"
#include "rules/memory/spread_causes.h"

typedef struct {
    const ww_run_kernel *kernel;
    WW_VEC(const ww_suspect *) members;
    const ww_suspect *leader;
    ww_access_set set;
} ww_spread_group;

typedef struct {
    const char *cause, *label, *help;
    ww_gain gain;
} ww_spread_advice;

ww_spread_advice ww_advise_on_spread(ww_check *check, const ww_spread_group *all);
