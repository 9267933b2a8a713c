/* The branches at which a kernel's warps split: why they do, and what idles because of it. */
#pragma once

#include "rules/kernel/outline.h"

typedef enum {
    WW_SPLIT_HARMLESS, /* or not the user's to mend */
    WW_SPLIT_BOUNDARY,
    WW_SPLIT_LANE_RANGE,
    WW_SPLIT_LANE_PARITY,
    WW_SPLIT_DATA,
    WW_SPLIT_UNEVEN_LOOP
} ww_split_cause;

typedef struct {
    uint32_t index, span;
    ww_split_cause cause;
    ww_location at;
    double waste; /* in warp instructions, over its range */
    float
        *idle; /* over its range, the share of each instruction's lanes; NULL if none or harmless */
    bool predicated;
    bool grouped; /* for the caller */
} ww_branch;

typedef WW_VEC(ww_branch) ww_branches;

/* The innermost first. */
ww_branches ww_branches_of(const ww_outline *outline);
