/* The cache models, which fill in ww_traffic.flow. docs/caches.md has the method.
 *
 * Now and then a launch is surveyed: a few of its blocks (plan.h) are replayed through L1 as they
 * run (replay.h), and compared with each other (survey.h). Every launch then gets its flow from the
 * last survey of one like it (apply.h), and from what L2 holds (residency.h). Thread-safe. */
#pragma once

#include "analysis/cache/residency.h"
#include "analysis/cache/survey.h"

/* The L2 of each GPU in a process. */
typedef struct ww_caches ww_caches;

ww_caches *ww_caches_create(const ww_gpu *gpu);
void ww_caches_destroy(ww_caches *caches);

/* A copy or a fill goes through a range of a region. */
void ww_caches_pass(ww_caches *caches, const ww_region *region, ww_l2_range range,
                    ww_cache_pass how);

/* The surveys of one kernel. `registers` is 0 when it is not known. */
ww_cache_history *ww_cache_history_create(ww_caches *caches, uint32_t registers);
void ww_cache_history_destroy(ww_cache_history *history);

/* NULL unless this launch is to be surveyed. */
ww_survey *ww_caches_begin(ww_cache_history *history, const ww_launch *launch);
/* Fills in the flow of the launch's traffic, and frees its survey, if it had one. */
void ww_caches_end(ww_cache_history *history, const ww_launch *launch, ww_survey *survey,
                   const ww_analysis_result *counts);
