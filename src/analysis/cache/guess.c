/* An access that no watched block came to is rare, so it is taken to miss L1 if it is global, and
 * to be anywhere in its buffer. */
#include "analysis/cache/guess.h"

#include <math.h>

double ww_lines_per_sector(const ww_traffic *traffic) {
    const ww_warp_sample *sample = &traffic->worst;
    uint32_t lines = 0;
    if (traffic->space == WW_TRAFFIC_CONSTANT)
        return 1;
    if (traffic->space != WW_TRAFFIC_GLOBAL || !sample->lanes)
        return 1.0 / WW_LINE_SECTORS;
    WW_EACH_BIT (lane, sample->lanes) {
        bool is_new = true;
        WW_EACH_BIT (other, sample->lanes & ((1U << lane) - 1))
            is_new &=
                sample->addresses[other] / WW_LINE_BYTES != sample->addresses[lane] / WW_LINE_BYTES;
        lines += is_new;
    }
    return ww_share(lines, sample->cost);
}

static void guess_queues(const ww_traffic *traffic, ww_cache_flow *flow) {
    const ww_warp_sample *sample = &traffic->first;
    uint32_t sharers = 0;
    WW_EACH_BIT (lane, sample->lanes)
        sharers += sample->addresses[lane] == ww_anchor_of(traffic);
    double requests = (double)traffic->requests;
    flow->longest_queues = requests * fmax(sharers, 1);
    flow->uniform_requests = sharers == (uint32_t)__builtin_popcount(sample->lanes) ? requests : 0;
    if (traffic->space != WW_TRAFFIC_GLOBAL)
        return;
    double size_bytes = (double)sample->buffer.size_bytes;
    double turns = flow->uniform_requests > 0 ? requests : flow->lanes;
    flow->hottest_address_turns = ceil(turns / fmax(size_bytes / traffic->width_bytes, 1));
    flow->hottest_line_turns = ceil(turns / fmax(size_bytes / WW_ATOMIC_UNIT_BYTES, 1));
}

ww_surveyed_access ww_guess_access(const ww_traffic *traffic) {
    double requests = (double)traffic->requests, cost = (double)traffic->cost;
    const ww_buffer *buffer = &traffic->first.buffer;
    ww_surveyed_access access = {.seen = {[WW_SEEN_REQUESTS] = requests, [WW_SEEN_COST] = cost}};
    ww_cache_flow *flow = &access.flow;
    flow->lanes = requests *
                  (traffic->first.lanes ? __builtin_popcount(traffic->first.lanes) : WW_WARP_LANES);
    if (traffic->kind == WW_ACCESS_ATOMIC)
        guess_queues(traffic, flow);
    if (traffic->space == WW_TRAFFIC_SHARED)
        return access;
    flow->l1_passes = flow->lines = fmax(cost * ww_lines_per_sector(traffic), requests);
    if (traffic->kind == WW_ACCESS_LOAD && traffic->space != WW_TRAFFIC_GLOBAL)
        return access;
    flow->l2_requests = flow->lines;
    flow->l2_sectors = cost;
    if (traffic->kind == WW_ACCESS_STORE &&
        flow->lanes * traffic->width_bytes < cost * WW_SECTOR_BYTES)
        flow->partial_sectors = cost;
    if (traffic->space != WW_TRAFFIC_GLOBAL)
        return access;
    access.reach = (ww_reach){1,
                              {buffer->address},
                              {buffer->size_bytes},
                              buffer->address,
                              buffer->address + buffer->size_bytes,
                              ww_is_on_host(buffer->kind)};
    access.footprint_bytes =
        fmin(cost * WW_SECTOR_BYTES, (double)ww_round_up(buffer->size_bytes, WW_SECTOR_BYTES));
    if (traffic->kind != WW_ACCESS_STORE) {
        flow->l1_missed_requests = requests;
        flow->cold_missed_requests = requests * access.footprint_bytes / (cost * WW_SECTOR_BYTES);
        flow->cold_read_bytes = access.first_read_bytes = access.footprint_bytes;
    }
    if (traffic->kind != WW_ACCESS_LOAD)
        flow->cold_write_bytes = access.first_write_bytes = access.footprint_bytes;
    return access;
}
