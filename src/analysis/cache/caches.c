/* Decides which launches to survey.
 *
 * Launches are alike when they have the same block and about the same grid. The first of each kind
 * is surveyed. After that a kernel pays for surveys out of a credit that grows with the work it
 * does, so that they stay a small part of the run. They are wanted at launches 2, 10, 100 and so
 * on, after the counts have changed much, and for an early launch with new arguments. */
#include "analysis/cache/caches.h"

#include "analysis/cache/apply.h"
#include "base/map.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* Work is counted as in ww_replayed_block. */
enum {
    SURVEY_WORK = 1 << 18,
    BLOCK_WORK = 200,
    FIRST_CREDIT = 1 << 21,
    LAUNCH_CREDIT = 1,
    REQUESTS_PER_CREDIT = 128, /* or as many times four sectors */
    EARLY_LAUNCHES = 24,
    FREE_KINDS = 32,
    MAX_KINDS = 256
};

/* An H100's next kernel finds about half of a small copy from the host in L2, and at most this. */
enum { UPLOAD_KEPT_BYTES = 256 << 10 };

/* The share of a launch's cost that may be unlike its survey's. */
#define TOLERATED_CHANGE 0.25

struct ww_caches {
    pthread_mutex_t lock; /* for the histories too */
    ww_gpu gpu;
    ww_table devices; /* of ww_residency, by ordinal */
};

typedef struct {
    bool is_surveyed, is_stale;
    uint64_t launches, next_due, arguments;
    double resident_blocks;
    ww_cache_profile profile;
} launch_kind;

struct ww_cache_history {
    ww_caches *caches;
    uint32_t registers;
    ww_table kinds;
    uint64_t last_surveyed; /* a key of that table */
    double credit;
    ww_apply_scratch scratch;
};

ww_caches *ww_caches_create(const ww_gpu *gpu) {
    ww_caches *caches = ww_heap_alloc(sizeof *caches);
    pthread_mutex_init(&caches->lock, NULL);
    caches->gpu = *gpu;
    return caches;
}

void ww_caches_destroy(ww_caches *caches) {
    pthread_mutex_destroy(&caches->lock);
    ww_table_release(&caches->devices);
    free(caches);
}

void ww_caches_pass(ww_caches *caches, const ww_region *region, ww_l2_range range,
                    ww_cache_pass how) {
    double found;
    if (range.bytes == 0 || ww_is_on_host(region->kind))
        return;
    range.bytes = fmin(range.bytes, (double)(range.end - range.first));
    if (how == WW_PASS_UPLOAD)
        range.bytes = fmin(range.bytes / 2, UPLOAD_KEPT_BYTES);
    range.dirty_bytes = how == WW_PASS_READ ? 0 : range.bytes;
    pthread_mutex_lock(&caches->lock);
    ww_residency_pass(WW_TABLE_GET(&caches->devices, ww_residency, region->device),
                      ww_l2_size_of(&caches->gpu), &range, 1, &found);
    pthread_mutex_unlock(&caches->lock);
}

ww_cache_history *ww_cache_history_create(ww_caches *caches, uint32_t registers) {
    ww_cache_history *history = ww_heap_alloc(sizeof *history);
    *history = (ww_cache_history){.caches = caches, .registers = registers, .credit = FIRST_CREDIT};
    return history;
}

void ww_cache_history_destroy(ww_cache_history *history) {
    for (uint32_t i = 0; i < history->kinds.count; i++)
        ww_profile_release(&WW_TABLE_AT(&history->kinds, launch_kind, i)->profile);
    ww_table_release(&history->kinds);
    ww_apply_scratch_release(&history->scratch);
    free(history);
}

/* Two steps for each doubling. */
static uint64_t magnitude_of(uint32_t size) {
    return 63 - __builtin_clzll((uint64_t)size * size);
}

static uint64_t kind_key(const ww_launch *launch) {
    const uint64_t parts[] = {launch->block.x,
                              launch->block.y,
                              launch->block.z,
                              magnitude_of(launch->grid.x),
                              magnitude_of(launch->grid.y),
                              magnitude_of(launch->grid.z)};
    uint64_t key = 0;
    for (size_t i = 0; i < WW_COUNT_OF(parts); i++)
        key = key << (i < WW_AXES ? 11 : 6) | parts[i];
    return key;
}

/* Past the limit, a new kind passes for the one that was surveyed last. */
static launch_kind *kind_of(ww_cache_history *history, const ww_launch *launch) {
    uint64_t key = kind_key(launch);
    if (history->kinds.count >= MAX_KINDS && !WW_TABLE_FIND(&history->kinds, launch_kind, key))
        key = history->last_surveyed;
    return WW_TABLE_GET(&history->kinds, launch_kind, key);
}

static uint64_t arguments_of(const ww_launch *launch) {
    return ww_hash(launch->parameters, launch->kernel->parameter_bytes) ^
           ww_hash(&launch->grid, sizeof launch->grid);
}

static bool wants_survey(const ww_cache_history *history, const launch_kind *kind,
                         const ww_launch *launch) {
    if (launch->sample && !launch->sample->is_for_real)
        return true;
    if (!kind->is_surveyed)
        return history->kinds.count <= FREE_KINDS || history->credit > 0;
    if (history->credit > 0 && (kind->is_stale || kind->launches >= kind->next_due))
        return true;
    return kind->launches <= EARLY_LAUNCHES && history->credit > FIRST_CREDIT / 4.0 &&
           arguments_of(launch) != kind->arguments;
}

static ww_survey *create_survey(const ww_cache_history *history, const ww_launch *launch) {
    ww_survey *survey = ww_heap_alloc(sizeof *survey);
    survey->plan = ww_plan_blocks(launch->grid, launch->block);
    survey->sizes = ww_cache_sizes_of(&history->caches->gpu, launch, history->registers);
    for (uint32_t i = 0; i < survey->plan.count; i++)
        survey->blocks[i] = (ww_replayed_block){
            .sizes = &survey->sizes, .budget = SURVEY_WORK / WW_MAX(survey->plan.count, 2)};
    return survey;
}

/* Returns the work that it took. */
static double destroy_survey(ww_survey *survey) {
    double work = 0;
    for (uint32_t i = 0; i < survey->plan.count; i++) {
        work += BLOCK_WORK + (double)survey->blocks[i].work;
        ww_replay_release(&survey->blocks[i]);
    }
    free(survey);
    return work;
}

ww_survey *ww_caches_begin(ww_cache_history *history, const ww_launch *launch) {
    pthread_mutex_lock(&history->caches->lock);
    launch_kind *kind = kind_of(history, launch);
    kind->launches++;
    bool wanted = wants_survey(history, kind, launch);
    pthread_mutex_unlock(&history->caches->lock);
    return wanted ? create_survey(history, launch) : NULL;
}

static void remember(ww_cache_history *history, launch_kind *kind, const ww_launch *launch,
                     ww_cache_profile profile) {
    ww_profile_release(&kind->profile);
    kind->profile = profile;
    kind->is_surveyed = true;
    kind->arguments = arguments_of(launch);
    while (kind->next_due <= kind->launches)
        kind->next_due = kind->next_due < 2 ? 2 : kind->next_due < 10 ? 10 : 10 * kind->next_due;
    history->last_surveyed =
        history->kinds.keys[kind - WW_TABLE_AT(&history->kinds, launch_kind, 0)];
}

static double credit_for(const ww_analysis_result *counts) {
    uint64_t requests = 0;
    for (size_t i = 0; i < counts->traffic_count; i++)
        requests +=
            WW_MAX(counts->traffic[i]->requests, counts->traffic[i]->cost / WW_LINE_SECTORS);
    return LAUNCH_CREDIT + (double)requests / REQUESTS_PER_CREDIT;
}

void ww_caches_end(ww_cache_history *history, const ww_launch *launch, ww_survey *survey,
                   const ww_analysis_result *counts) {
    ww_caches *caches = history->caches;
    ww_cache_profile profile = survey ? ww_profile_create(survey, counts) : (ww_cache_profile){0};
    pthread_mutex_lock(&caches->lock);
    launch_kind *kind = kind_of(history, launch);
    if (survey) {
        remember(history, kind, launch, profile);
        kind->resident_blocks = survey->sizes.resident_blocks;
        history->credit -= destroy_survey(survey);
    }
    const launch_kind *like =
        kind->is_surveyed ? kind
                          : WW_TABLE_FIND(&history->kinds, launch_kind, history->last_surveyed);
    like = like ? like : kind;
    ww_apply_context context = {
        .profile = &like->profile,
        .l2 = WW_TABLE_GET(&caches->devices, ww_residency, launch->machine.ordinal),
        .l2_size = ww_l2_size_of(&caches->gpu),
        .waves = (double)ww_dim3_volume(launch->grid) / fmax(like->resident_blocks, 1),
        .scratch = &history->scratch};
    kind->is_stale = ww_profile_apply(&context, counts) > TOLERATED_CHANGE && !survey;
    history->credit = fmin(history->credit + credit_for(counts), FIRST_CREDIT);
    pthread_mutex_unlock(&caches->lock);
}
