/* Adds up the watched blocks, and scales each access by what was counted of it in all blocks. */
#include "analysis/cache/survey.h"

#include <math.h>

ww_replayed_block *ww_survey_enter(ww_survey *survey, uint64_t block) {
    int place = ww_plan_find(&survey->plan, block);
    if (place < 0)
        return NULL;
    survey->blocks[place].ran = true;
    return &survey->blocks[place];
}

static void add_reach(ww_reach *sum, const ww_reach *more) {
    for (uint32_t i = 0; i < WW_MIN(more->count, WW_MAX_STREAM_BUFFERS); i++)
        if (ww_reach_add(sum, more->addresses[i], more->sizes_bytes[i]) && i == 0) {
            sum->first = sum->end ? WW_MIN(sum->first, more->first) : more->first;
            sum->end = WW_MAX(sum->end, more->end);
            sum->on_host = more->on_host;
        }
    sum->count = WW_MAX(sum->count, more->count);
}

static void add_block(const ww_survey *survey, uint32_t place, ww_table *accesses) {
    const ww_replayed_block *block = &survey->blocks[place];
    for (uint32_t i = 0; i < block->streams.count; i++) {
        const ww_replayed_access *stream = WW_TABLE_AT(&block->streams, ww_replayed_access, i);
        ww_surveyed_access *access =
            WW_TABLE_GET(accesses, ww_surveyed_access, block->streams.keys[i]);
        access->space = stream->space;
        access->kind = stream->kind;
        access->width_bytes = stream->width_bytes;
        access->skips_l1 = stream->skips_l1;
        for (int kind = 0; kind < WW_SEEN_KINDS; kind++)
            access->seen[kind] += ww_replay_total(block, stream, kind);
        add_reach(&access->reach, &stream->reach);
        access->first_place = access->block_count > 0 ? access->first_place : place;
        access->last_place = place;
        access->block_count++;
        access->block_span_bytes += (double)(stream->reach.end - stream->reach.first);
        access->sweeps += (double)stream->sweeps;
    }
}

static bool is_per_request(ww_seen kind) {
    return kind == WW_SEEN_REQUESTS || kind == WW_SEEN_IRREGULAR_REQUESTS ||
           kind == WW_SEEN_UNIFORM_REQUESTS || kind == WW_SEEN_WAITING_REQUESTS ||
           kind == WW_SEEN_FIRST_REQUESTS;
}

/* A texture's cost is not counted, so only its requests can scale it. */
static void scale(ww_surveyed_access *access, double requests, double cost) {
    double by_requests = ww_share(requests, access->seen[WW_SEEN_REQUESTS]);
    access->scale = access->space == WW_TRAFFIC_TEXTURE
                        ? by_requests
                        : ww_share(cost, access->seen[WW_SEEN_COST]);
    for (int kind = 0; kind < WW_SEEN_KINDS; kind++)
        access->seen[kind] *= is_per_request(kind) ? by_requests : access->scale;
}

static void scale_all(ww_table *accesses, const ww_analysis_result *counts) {
    typedef struct {
        double requests, cost;
    } counted;
    ww_table totals = {0};
    for (size_t i = 0; i < counts->traffic_count; i++) {
        const ww_traffic *traffic = counts->traffic[i];
        counted *total = WW_TABLE_GET(&totals, counted,
                                      ww_stream_key(traffic->site, traffic->space, traffic->kind));
        total->requests += (double)traffic->requests;
        total->cost += (double)traffic->cost;
    }
    for (uint32_t i = 0; i < accesses->count; i++) {
        const counted *total = WW_TABLE_GET(&totals, counted, accesses->keys[i]);
        scale(WW_TABLE_AT(accesses, ww_surveyed_access, i), total->requests, total->cost);
    }
    ww_table_release(&totals);
}

/* The blocks between the outermost that came to an access and the next that did not may have come
 * to it too, and reached further. */
static void widen(const ww_block_plan *plan, ww_surveyed_access *access) {
    ww_reach *reach = &access->reach;
    const uint64_t *first = &plan->blocks[access->first_place],
                   *last = &plan->blocks[access->last_place];
    if (!reach->count)
        return;
    double block_bytes = (double)(reach->end - reach->first) / (double)(*last - *first + 1);
    if (access->first_place)
        reach->first -= (uint64_t)fmin(block_bytes * (double)(*first - first[-1] - 1),
                                       (double)(reach->first - reach->addresses[0]));
    if (access->last_place + 1 < plan->count)
        reach->end +=
            (uint64_t)fmin(block_bytes * (double)(last[1] - *last - 1),
                           (double)(reach->addresses[0] + reach->sizes_bytes[0] - reach->end));
}

static void state_the_plain(ww_surveyed_access *access) {
    const double *seen = access->seen;
    ww_cache_flow *flow = &access->flow;
    flow->lanes = seen[WW_SEEN_LANES];
    flow->uniform_requests = seen[WW_SEEN_UNIFORM_REQUESTS];
    flow->longest_queues = seen[WW_SEEN_LONGEST_QUEUES];
    if (access->space == WW_TRAFFIC_SHARED)
        return;
    flow->lines = seen[access->space == WW_TRAFFIC_CONSTANT ? WW_SEEN_COST : WW_SEEN_LINES];
    flow->l1_passes = seen[WW_SEEN_PASSES];
    flow->l1_missed_requests = fmin(seen[WW_SEEN_WAITING_REQUESTS], seen[WW_SEEN_REQUESTS]);
    flow->l2_requests = seen[WW_SEEN_L2_REQUESTS];
    flow->l2_sectors = seen[WW_SEEN_L2_SECTORS];
    flow->partial_sectors = fmax(seen[WW_SEEN_PARTIAL_SECTORS], 0);
    flow->block_repeats = fmax(flow->lanes - seen[WW_SEEN_NEW_BYTES] / access->width_bytes, 0);
    flow->thread_repeats =
        fmin(flow->lanes * ww_share(seen[WW_SEEN_THREAD_REPEATS], seen[WW_SEEN_FOLLOWED_LANES]),
             flow->block_repeats);
}

ww_table ww_survey_conclude(const ww_survey *survey, const ww_analysis_result *counts) {
    ww_table accesses = {0};
    for (uint32_t place = 0; place < survey->plan.count; place++)
        add_block(survey, place, &accesses);
    if (!accesses.count)
        return accesses;
    scale_all(&accesses, counts);
    WW_EACH_ACCESS (access, &accesses) {
        widen(&survey->plan, access);
        state_the_plain(access);
    }
    ww_survey_overlaps(survey, &accesses);
    ww_survey_dram(survey, &accesses);
    ww_survey_l1(survey, &accesses);
    ww_survey_queues(survey, &accesses);
    return accesses;
}
