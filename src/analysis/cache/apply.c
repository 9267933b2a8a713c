/* Each access's flow is scaled by its counts, and its range moved to where its first warp began
 * this time, so that one survey serves launches on other buffers and on other parts of them. */
#include "analysis/cache/apply.h"

#include "analysis/cache/guess.h"

#include <math.h>
#include <stdlib.h>

enum { NO_USE = -1 };

/* Beyond this factor, an access's counts are unlike those of the survey. */
#define MUCH 1.5

typedef struct ww_placed_access {
    double first_read_bytes, first_write_bytes, fill_bytes;
    int use;
} placed_access;

typedef struct ww_buffer_use {
    uint64_t address;
    double limit_bytes;
    ww_l2_range range;
} buffer_use;

static uint64_t key_of(const ww_traffic *traffic) {
    return ww_stream_key(traffic->site, traffic->space, traffic->kind);
}

ww_cache_profile ww_profile_create(const ww_survey *survey, const ww_analysis_result *counts) {
    ww_cache_profile profile = {.accesses = ww_survey_conclude(survey, counts)};
    for (size_t i = 0; i < counts->traffic_count; i++)
        *WW_TABLE_GET(&profile.anchors, uint64_t, key_of(counts->traffic[i])) =
            ww_anchor_of(counts->traffic[i]);
    return profile;
}

void ww_profile_release(ww_cache_profile *profile) {
    ww_table_release(&profile->accesses);
    ww_table_release(&profile->anchors);
}

void ww_apply_scratch_release(ww_apply_scratch *scratch) {
    free(scratch->accesses.items);
    free(scratch->uses.items);
    free(scratch->ranges.items);
    free(scratch->found.items);
}

static bool is_unlike(double ratio) {
    return ratio > MUCH || ratio < 1 / MUCH;
}

/* `lanes` is 0 unless they were counted. */
static ww_cache_flow scaled_flow(const ww_surveyed_access *like, const ww_traffic *traffic,
                                 double by_requests, double by_cost, double lanes) {
    const ww_cache_flow *known = &like->flow;
    double by_lanes = lanes > 0 ? ww_share(lanes, known->lanes) : by_requests;
    ww_cache_flow flow = {0};
    ww_cache_flow_add(&flow, known, by_cost);
    flow.l1_missed_requests = known->l1_missed_requests * by_requests;
    flow.cold_missed_requests = known->cold_missed_requests * by_requests;
    flow.uniform_requests = known->uniform_requests * by_requests;
    flow.l2_sectors = round(flow.l2_sectors);
    flow.lanes = known->lanes * by_lanes;
    flow.block_repeats = known->block_repeats * by_lanes;
    flow.thread_repeats = known->thread_repeats * by_lanes;
    if (traffic->kind == WW_ACCESS_ATOMIC)
        flow.longest_queues =
            fmin(fmax(flow.longest_queues, (double)traffic->requests), flow.lanes);
    if (traffic->space != WW_TRAFFIC_SHARED && traffic->space != WW_TRAFFIC_TEXTURE) {
        if (is_unlike(ww_share(by_cost, by_requests)) && traffic->kind != WW_ACCESS_ATOMIC) {
            double lines = (double)traffic->cost * ww_lines_per_sector(traffic);
            flow.l2_requests *= ww_share(lines, flow.lines);
            flow.lines = lines;
        }
        flow.l1_passes = fmax(flow.l1_passes, (double)traffic->requests);
        flow.lines = ww_clamp(flow.lines, (double)traffic->requests, (double)traffic->cost);
    }
    return flow;
}

/* Moves and stretches a range, as far as its buffer allows. */
static ww_l2_range moved(const ww_reach *reach, const ww_buffer *buffer, uint64_t shift,
                         double bytes) {
    uint64_t length = WW_MAX(reach->end - reach->first, (uint64_t)bytes);
    length = WW_MAX(WW_MIN(length, buffer->size_bytes), 1);
    int64_t offset = (int64_t)(reach->first + shift - buffer->address);
    uint64_t first =
        buffer->address + WW_MIN((uint64_t)WW_MAX(offset, 0), buffer->size_bytes - length);
    return (ww_l2_range){first, first + length, bytes, 0};
}

static int add_use(ww_apply_scratch *scratch, const ww_buffer *buffer, bool has_limit,
                   ww_l2_range range) {
    size_t at = 0;
    while (at < scratch->uses.count && scratch->uses.items[at].address != buffer->address)
        at++;
    if (at == scratch->uses.count)
        WW_PUSH(NULL, &scratch->uses,
                (buffer_use){buffer->address,
                             (double)ww_round_up(buffer->size_bytes, WW_BURST_BYTES),
                             {range.first, range.end, 0, 0}});
    buffer_use *use = &scratch->uses.items[at];
    use->range =
        (ww_l2_range){WW_MIN(use->range.first, range.first), WW_MAX(use->range.end, range.end),
                      use->range.bytes + range.bytes, use->range.dirty_bytes + range.dirty_bytes};
    use->limit_bytes = has_limit ? use->limit_bytes : INFINITY;
    return (int)at;
}

static placed_access place(const ww_apply_context *context, const ww_surveyed_access *like,
                           ww_traffic *traffic, double by_cost) {
    placed_access placed = {.use = NO_USE};
    ww_cache_flow *flow = &traffic->flow;
    ww_buffer buffer = traffic->first.buffer;
    if (!like->reach.count || traffic->space == WW_TRAFFIC_CONSTANT)
        return placed;
    if (!traffic->first.lanes)
        buffer = (ww_buffer){.kind = like->reach.on_host ? WW_REGION_PINNED : WW_REGION_DEVICE,
                             .address = like->reach.addresses[0],
                             .size_bytes = like->reach.sizes_bytes[0]};
    if (ww_is_on_host(buffer.kind)) {
        flow->host_sectors = flow->l2_sectors;
        flow->cold_read_bytes = flow->cold_write_bytes = flow->scattered_bytes = 0;
        flow->cold_missed_requests = flow->l1_missed_requests;
        return placed;
    }
    const uint64_t *anchor = WW_TABLE_FIND(&context->profile->anchors, uint64_t, key_of(traffic));
    ww_l2_range range = moved(&like->reach, &buffer, anchor ? ww_anchor_of(traffic) - *anchor : 0,
                              like->footprint_bytes * by_cost);
    range.dirty_bytes = like->first_write_bytes * by_cost;
    return (placed_access){like->first_read_bytes * by_cost, like->first_write_bytes * by_cost,
                           like->fill_bytes * by_cost,
                           add_use(context->scratch, &buffer, like->reach.count == 1, range)};
}

/* A site's threads are counted, and are the lanes of an access that has the site to itself. */
static double counted_lanes(const ww_analysis_result *counts, size_t at) {
    const ww_traffic *traffic = counts->traffic[at];
    const ww_site_counts *site = &counts->sites[traffic->site];
    for (size_t other = at ? at - 1 : 1; other <= at + 1 && other < counts->traffic_count;
         other += 2)
        if (counts->traffic[other]->site == traffic->site &&
            counts->traffic[other]->kind == traffic->kind)
            return 0;
    return traffic->requests <= site->warps ? (double)site->guarded_threads : 0;
}

/* Returns its cost if the profile does not describe it well. */
static double describe(const ww_apply_context *context, const ww_analysis_result *counts,
                       size_t at) {
    ww_traffic *traffic = (ww_traffic *)counts->traffic[at];
    if (traffic->space == WW_TRAFFIC_SHARED && traffic->kind != WW_ACCESS_ATOMIC) {
        WW_PUSH(NULL, &context->scratch->accesses, (placed_access){.use = NO_USE});
        return 0;
    }
    const ww_surveyed_access *like =
        WW_TABLE_FIND(&context->profile->accesses, ww_surveyed_access, key_of(traffic));
    ww_surveyed_access guessed;
    bool is_known = like && like->seen[WW_SEEN_REQUESTS] > 0;
    if (!is_known) {
        guessed = ww_guess_access(traffic);
        like = &guessed;
    }
    double by_requests = ww_share((double)traffic->requests, like->seen[WW_SEEN_REQUESTS]);
    if (traffic->space == WW_TRAFFIC_TEXTURE && is_known) {
        traffic->cost = traffic->ideal_cost = llround(like->seen[WW_SEEN_COST] * by_requests);
        traffic->width_bytes = like->width_bytes;
    }
    double by_cost = ww_share((double)traffic->cost, like->seen[WW_SEEN_COST]);
    traffic->flow = scaled_flow(like, traffic, by_requests, by_cost, counted_lanes(counts, at));
    WW_PUSH(NULL, &context->scratch->accesses, place(context, like, traffic, by_cost));
    return !is_known || is_unlike(by_cost) ? (double)traffic->cost : 0;
}

/* What L2 does for one access. */
typedef struct {
    double real;              /* of its first bytes, those that its buffer has room for */
    double found;             /* of those, the ones that earlier work left there */
    double evicting, lasting; /* of those that it writes: for which others leave; that stay */
} l2_shares;

/* A partly written sector is completed from DRAM only when it leaves L2. In a launch of few waves,
 * all the blocks that share a burst wait for it together. */
static void settle(ww_cache_flow *flow, placed_access placed, l2_shares l2, double waves) {
    double read = placed.first_read_bytes, written = placed.first_write_bytes;
    double cold_bytes = flow->cold_read_bytes + flow->cold_write_bytes;
    double fills = ww_share(placed.fill_bytes, flow->cold_write_bytes);
    double read_again = fmax(flow->cold_read_bytes - placed.fill_bytes - read, 0);
    double written_again = fmax(flow->cold_write_bytes - written, 0);
    read *= l2.real;
    written *= l2.real;
    flow->cold_write_bytes = written_again + written;
    flow->cold_read_bytes = read_again + read + fills * flow->cold_write_bytes;
    flow->scattered_bytes *= ww_share(flow->cold_read_bytes + flow->cold_write_bytes, cold_bytes);
    flow->flushed_bytes =
        round(read_again + read + (1 + fills) * (written_again + written * (1 - l2.lasting)));
    flow->dram_write_bytes = written_again + written * l2.evicting;
    flow->dram_read_bytes = read_again + read * (1 - l2.found) + fills * flow->dram_write_bytes;
    double missing =
        read + read_again > 0 ? (read_again + read * (1 - l2.found)) / (read + read_again) : 1;
    double together = read > 0 ? flow->l1_missed_requests / fmax(waves, 1) : 0;
    flow->l2_missed_requests = fmax(flow->cold_missed_requests, together) * missing;
}

double ww_profile_apply(const ww_apply_context *context, const ww_analysis_result *counts) {
    ww_apply_scratch *scratch = context->scratch;
    double cost = 0, unlike_cost = 0, footprint_bytes = 0, dirty_bytes = 0;
    scratch->accesses.count = scratch->uses.count = scratch->ranges.count = scratch->found.count =
        0;
    for (size_t i = 0; i < counts->traffic_count; i++) {
        unlike_cost += describe(context, counts, i);
        cost +=
            counts->traffic[i]->space == WW_TRAFFIC_SHARED ? 0 : (double)counts->traffic[i]->cost;
    }
    for (size_t i = 0; i < scratch->uses.count; i++) {
        ww_l2_range range = scratch->uses.items[i].range;
        double bytes = fmin(range.bytes, scratch->uses.items[i].limit_bytes);
        range.bytes = ww_clamp(bytes, 1, (double)(range.end - range.first));
        range.dirty_bytes = fmin(range.dirty_bytes, range.bytes);
        footprint_bytes += bytes;
        dirty_bytes += range.dirty_bytes;
        WW_PUSH(NULL, &scratch->ranges, range);
        WW_PUSH(NULL, &scratch->found, 0);
    }
    double written_bytes = ww_residency_pass(context->l2, context->l2_size, scratch->ranges.items,
                                             scratch->ranges.count, scratch->found.items);
    l2_shares l2 = {.evicting = fmin(ww_share(written_bytes, dirty_bytes), 1),
                    .lasting =
                        fmin(fmin(context->l2_size.write_back_bytes / fmax(footprint_bytes, 1),
                                  context->l2_size.usable_bytes / fmax(dirty_bytes, 1)),
                             1)};
    for (size_t i = 0; i < counts->traffic_count; i++) {
        placed_access placed = scratch->accesses.items[i];
        if (counts->traffic[i]->space == WW_TRAFFIC_SHARED)
            continue;
        const buffer_use *use = placed.use == NO_USE ? NULL : &scratch->uses.items[placed.use];
        l2.real = use ? fmin(use->limit_bytes / fmax(use->range.bytes, 1), 1) : 1;
        l2.found = use ? scratch->found.items[placed.use] : 0;
        settle(&((ww_traffic *)counts->traffic[i])->flow, placed, l2, context->waves);
    }
    return ww_share(unlike_cost, cost);
}
