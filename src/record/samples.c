/* A profile may be pooled from several shapes, and then has the factor of those that were sampled,
 * taken together. */
#include "record/samples.h"

#include "base/map.h"

#include <math.h>

typedef struct {
    double launches, sampled_launches;
} profile_share;

/* For a structure that holds nothing but counts. */
static void scale_counts(void *counts, size_t size_bytes, double factor) {
    uint64_t *count = counts;
    for (size_t i = 0; i < size_bytes / sizeof *count; i++)
        count[i] = (uint64_t)fmin((double)count[i] * factor + 0.5, 0x1p63);
}

static uint64_t counted_launches(const ww_record_shape *shape) {
    return shape->weighed_launches ?: shape->sampled_launches;
}

/* Under --quick, a shape that is cheap is run whole, and then its counts are exact. */
static bool ran_whole(const ww_record_shape *shape) {
    return shape->weighed_launches &&
           shape->sampled_blocks == (shape->begun - shape->skipped) * ww_record_volume(shape->grid);
}

static void scale_shape(ww_record_shape *shape) {
    uint64_t launches = shape->begun - shape->skipped;
    ww_record_time *time = &shape->time;
    shape->timed_launches = time->measured_launches;
    if (time->measured_launches && time->measured_launches < launches) {
        time->measured_ns *= (double)launches / (double)time->measured_launches;
        time->measured_launches = launches;
    }
    if (!shape->sampled_launches)
        return;
    scale_counts(&shape->counters, sizeof shape->counters,
                 (double)launches / (double)counted_launches(shape));
    if (!time->predicted_launches)
        return;
    double factor = (double)launches / (double)time->predicted_launches;
    time->predicted_launches = launches;
    time->predicted_ns *= factor;
    time->longest_blocks *= factor;
}

static profile_share *share_of(const ww_map *shares, const ww_record_profile *profile) {
    return ww_map_get(shares, (const void *)&profile, sizeof(void *));
}

static double factor_of(const ww_map *shares, const ww_record_profile *profile) {
    const profile_share *share = share_of(shares, profile);
    return share ? share->launches / share->sampled_launches : 1;
}

static void add_share(ww_arena *arena, ww_map *shares, const ww_record_shape *shape) {
    profile_share *share = share_of(shares, shape->profile) ?: WW_NEW(arena, profile_share, 1);
    ww_map_put(arena, shares, (const void *)&shape->profile, sizeof(void *), share);
    share->launches += (double)(shape->begun - shape->skipped);
    share->sampled_launches += (double)counted_launches(shape);
}

void ww_record_scale_samples(ww_arena *arena, ww_record *record) {
    ww_map shares = {0};
    for (size_t i = 0; i < record->entries[WW_ENTRY_SHAPE].count; i++) {
        ww_record_shape *shape = (ww_record_shape *)record->entries[WW_ENTRY_SHAPE].items[i];
        scale_shape(shape);
        if (shape->sampled_launches && shape->profile)
            add_share(arena, &shares, shape);
        if (ran_whole(shape))
            shape->sampled_launches = shape->sampled_blocks = 0;
    }
    for (size_t i = 0; shares.count && i < record->entries[WW_ENTRY_PROFILE].count; i++) {
        const ww_record_profile *profile = record->entries[WW_ENTRY_PROFILE].items[i];
        scale_counts(profile->tallies, ww_record_length(profile->tallies) * sizeof(ww_record_tally),
                     factor_of(&shares, profile));
    }
    for (size_t i = 0; shares.count && i < record->entries[WW_ENTRY_TRAFFIC].count; i++) {
        ww_record_traffic *traffic =
            (ww_record_traffic *)record->entries[WW_ENTRY_TRAFFIC].items[i];
        ww_cache_flow once = traffic->flow;
        double factor = factor_of(&shares, traffic->profile);
        scale_counts(&traffic->total, sizeof traffic->total, factor);
        ww_cache_flow_add(&traffic->flow, &once, factor - 1);
    }
}
