/* Gives a launch its flow, from the survey of that launch or of one like it, and from what L2
 * holds. */
#pragma once

#include "analysis/cache/residency.h"
#include "analysis/cache/survey.h"

/* What a survey concluded, and where each access began in that launch. */
typedef struct {
    ww_table accesses; /* of ww_surveyed_access */
    ww_table anchors;  /* of uint64_t, by the same keys */
} ww_cache_profile;

ww_cache_profile ww_profile_create(const ww_survey *survey, const ww_analysis_result *counts);
void ww_profile_release(ww_cache_profile *profile);

/* Room for the work of one call, which is kept for the next. A zeroed one is ready. */
typedef struct {
    WW_VEC(struct ww_placed_access) accesses;
    WW_VEC(struct ww_buffer_use) uses;
    WW_VEC(ww_l2_range) ranges;
    WW_VEC(double) found;
} ww_apply_scratch;

void ww_apply_scratch_release(ww_apply_scratch *scratch);

typedef struct {
    const ww_cache_profile *profile;
    ww_residency *l2;
    ww_l2_size l2_size;
    double waves;
    ww_apply_scratch *scratch;
} ww_apply_context;

/* Fills in each traffic's flow, and the cost of those that are textures. Returns the share of the
 * launch's cost that is at accesses which the profile does not describe well. */
double ww_profile_apply(const ww_apply_context *context, const ww_analysis_result *counts);
