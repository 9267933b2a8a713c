/* The watched blocks of one launch, and what they say of all of it. */
#pragma once

#include "analysis/cache/replay.h"

typedef struct {
    ww_block_plan plan;
    ww_cache_sizes sizes;
    ww_replayed_block blocks[WW_MAX_PLANNED_BLOCKS];
} ww_survey;

/* For a block that starts: NULL unless it is watched. */
ww_replayed_block *ww_survey_enter(ww_survey *survey, uint64_t block);

/* A bit for each axis along which the block before touches the same data. */
enum { WW_SHARINGS = 1 << WW_AXES };

/* Of the bursts that blocks read, or the sectors that they write. */
typedef struct {
    double by_sharing[WW_SHARINGS];
    double lone;    /* no neighbour moves the other half of their line */
    double partial; /* no neighbour completes them, and they were not read */
} ww_overlap_counts;

/* One access. Its counts are for the whole launch, each block taken by itself. */
typedef struct {
    ww_traffic_space space;
    ww_access_kind kind;
    uint32_t width_bytes;
    bool skips_l1;
    double seen[WW_SEEN_KINDS];
    double scale; /* from the watched blocks to the launch */
    ww_reach reach;
    uint32_t first_place, last_place;             /* in the plan, of the blocks that came to it */
    double block_count, block_span_bytes, sweeps; /* sums over the watched blocks that came to it */
    ww_overlap_counts reads, writes;              /* in proportion only */

    double first_read_bytes, first_write_bytes; /* what it is the first of the launch to move */
    double distinct_bytes;  /* that it reads or writes, whatever other accesses do */
    double fill_bytes;      /* read to complete partly written sectors */
    double footprint_bytes; /* the room that this takes in L2 */
    ww_cache_flow flow;
} ww_surveyed_access;

/* `accesses` is a table of ww_surveyed_access, by ww_stream_key. These fill it in, in this order.
 */
void ww_survey_overlaps(const ww_survey *survey, ww_table *accesses);
void ww_survey_dram(const ww_survey *survey, ww_table *accesses);
void ww_survey_l1(const ww_survey *survey, ww_table *accesses);
void ww_survey_queues(const ww_survey *survey, ww_table *accesses);

/* Makes the table from a launch's replays and its counts. */
ww_table ww_survey_conclude(const ww_survey *survey, const ww_analysis_result *counts);

#define WW_EACH_ACCESS(access, accesses)                                                           \
    for (ww_surveyed_access *access = WW_TABLE_AT(accesses, ww_surveyed_access, 0),                \
                            *access##_end = access + (accesses)->count;                            \
         (access) != access##_end; (access)++)

static inline ww_surveyed_access *
ww_access_of_stream(const ww_table *accesses, const ww_replayed_block *block, uint32_t stream) {
    return WW_TABLE_FIND(accesses, ww_surveyed_access, block->streams.keys[stream]);
}

/* Whether it is to a buffer that L2 caches. */
static inline bool ww_reaches_dram(const ww_surveyed_access *access) {
    return access->reach.count && !access->reach.on_host && access->space != WW_TRAFFIC_CONSTANT;
}

static inline double ww_irregularity(const ww_surveyed_access *access) {
    return ww_clamp(
        ww_share(access->seen[WW_SEEN_IRREGULAR_REQUESTS], access->seen[WW_SEEN_REQUESTS]), 0, 1);
}
