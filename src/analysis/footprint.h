/* The bytes of global memory that one piece of work reads and writes. A kernel's footprint may lack
 * some that it touched, but never has one that it did not: so a conflict is always real. */
#pragma once

#include "analysis/analysis.h"

typedef struct {
    uint64_t first, end;
    const ww_ptx_location *place; /* or NULL */
} ww_byte_run;

typedef WW_VEC(ww_byte_run) ww_byte_runs;

/* The accesses of one kind to one region. */
typedef struct {
    ww_region region; /* a copy */
    ww_access_kind kind;
    bool strong;       /* atomic, volatile or with an order */
    ww_byte_runs runs; /* once finished, ascending and apart */
    /* Of a kernel's only. Unless it is `partial`, the hull holds all that was touched. */
    ww_byte_run hull;
    bool partial;
    bool has_more_regions; /* its instruction touched others, which were not followed */
    uint64_t moved_bytes;
} ww_touch;

typedef WW_VEC(ww_touch) ww_footprint;

/* Finds or adds it. The pointer is valid until the next is added. */
ww_touch *ww_footprint_touch(ww_footprint *footprint, const ww_region *region, ww_access_kind kind,
                             bool strong);
void ww_footprint_finish(ww_footprint *footprint);
void ww_footprint_release(ww_footprint *footprint);

typedef struct {
    const ww_touch *first, *second;
    const ww_ptx_location *first_place, *second_place;
    uint64_t address;
    bool has_read; /* false when all that conflicts is stores */
} ww_overlap;

/* Whether one writes what the other touches. Two that both make strong accesses to one region may
 * be synchronising through it, and never conflict. */
bool ww_footprints_conflict(const ww_footprint *first, const ww_footprint *second,
                            ww_overlap *overlap);

/* For a launch that wants it, before ww_analysis_end. The caller releases the footprint. */
void ww_analysis_footprint(ww_analysis *analysis, ww_footprint *footprint);
