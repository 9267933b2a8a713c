/* Takes a watched block's events apart into requests, and keeps the block within its budget. */
#include "analysis/cache/replay.h"

#include "analysis/cache/queues.h"
#include "analysis/traffic.h"

#include <math.h>

enum {
    REQUEST_WORK = 4,  /* what a request costs beyond its lines */
    PHASE_EVENTS = 16, /* lanes that step by a word each time finish a burst in this many */
    CLOSE_SITES = 16,  /* a warp issues accesses that are this near one after the other */
    THREAD_SHIFT = 52
};

/* Phases are whole multiples of a few events, and of fewer as the block overspends. */
static void advance(const ww_replayed_block *replay, ww_replayed_access *stream) {
    uint32_t events = stream->events[stream->phase], unit = PHASE_EVENTS;
    if (replay->work > 16 * replay->budget || replay->lines.count > 2 * replay->budget)
        unit = 1;
    else if (replay->work > 4 * replay->budget)
        unit = PHASE_EVENTS / 2;
    if (events && events % unit == 0 && replay->work > replay->budget * (1 + stream->phase) / 2)
        stream->phase++;
}

bool ww_reach_add(ww_reach *reach, uint64_t address, uint64_t size_bytes) {
    uint32_t i = 0;
    while (i < WW_MIN(reach->count, WW_MAX_STREAM_BUFFERS) && reach->addresses[i] != address)
        i++;
    if (i < WW_MAX_STREAM_BUFFERS) {
        reach->addresses[i] = address;
        reach->sizes_bytes[i] = size_bytes;
    }
    reach->count = WW_MAX(reach->count, i + 1);
    return i == 0;
}

static void extend(ww_replayed_access *stream, const ww_region *region, uint64_t low,
                   uint64_t high) {
    ww_reach *reach = &stream->reach;
    if (!region || !ww_reach_add(reach, region->address, region->size_bytes))
        return;
    reach->on_host = ww_is_on_host(region->kind);
    reach->first = reach->end ? WW_MIN(reach->first, low) : low;
    reach->end = WW_MAX(reach->end, high + stream->width_bytes);
}

static void note_order(ww_replayed_block *replay, const ww_replayed_access *stream) {
    bool follows = stream->kind == replay->kind && stream->site > replay->site;
    replay->event++;
    if (!follows || stream->site - replay->site > CLOSE_SITES)
        replay->run_event = replay->event;
    replay->follows_store =
        follows && stream->space == WW_TRAFFIC_GLOBAL && stream->kind == WW_ACCESS_STORE;
    replay->site = stream->site;
    replay->kind = stream->kind;
}

/* False when the event is only counted. It then ages the cache as the late ones did. */
static bool begin_event(ww_replayed_block *replay, ww_replayed_access *stream, uint32_t requests,
                        uint64_t address) {
    stream->sweeps += !stream->sweeps || address < stream->last_address;
    stream->last_address = address;
    if (stream->phase < WW_PHASES)
        advance(replay, stream);
    if (stream->phase < WW_PHASES) {
        stream->events[stream->phase]++;
        note_order(replay, stream);
        return true;
    }
    double rate = stream->late_fills / fmax(stream->seen[WW_PHASE_LATE][WW_SEEN_REQUESTS], 1);
    stream->later_requests += requests;
    replay->clock += requests * rate;
    return false;
}

static void follow_threads(ww_replayed_block *replay, const ww_line_request *request,
                           double *seen) {
    uint32_t known = replay->thread_addresses.count, lanes = __builtin_popcount(request->lanes);
    WW_EACH_BIT (lane, request->lanes)
        WW_TABLE_GET(&replay->thread_addresses, bool,
                     request->addresses[lane] ^ (uint64_t)(request->warp * WW_WARP_LANES + lane)
                                                    << THREAD_SHIFT);
    seen[WW_SEEN_FOLLOWED_LANES] += lanes;
    seen[WW_SEEN_THREAD_REPEATS] += lanes - (replay->thread_addresses.count - known);
    replay->work += lanes / 2;
}

static void serve(ww_replayed_block *replay, ww_replayed_access *stream,
                  const ww_line_request *request, bool follows_threads) {
    double *seen = stream->seen[stream->phase];
    ww_owner owner =
        (stream - WW_TABLE_AT(&replay->streams, ww_replayed_access, 0)) * WW_PHASES + stream->phase;
    seen[WW_SEEN_LANES] += __builtin_popcount(request->lanes);
    replay->work += REQUEST_WORK + request->line_count;
    if (stream->kind == WW_ACCESS_ATOMIC)
        ww_queues_count(replay, stream, owner, request);
    if (stream->space == WW_TRAFFIC_SHARED)
        return;
    seen[WW_SEEN_LINES] += request->line_count;
    seen[WW_SEEN_IRREGULAR_REQUESTS] += ww_request_is_irregular(request);
    if (follows_threads)
        follow_threads(replay, request, seen);
    double clock = replay->clock;
    ww_l1_serve(replay, stream, owner, request);
    if (stream->phase == WW_PHASE_LATE)
        stream->late_fills += replay->clock - clock;
}

static ww_replayed_access *stream_for(ww_replayed_block *replay, uint32_t site,
                                      ww_traffic_space space, ww_access_kind kind,
                                      uint32_t width_bytes) {
    ww_replayed_access *stream =
        WW_TABLE_GET(&replay->streams, ww_replayed_access, ww_stream_key(site, space, kind));
    stream->site = site;
    stream->space = space;
    stream->kind = kind;
    stream->width_bytes = width_bytes;
    return stream;
}

/* L1 has the banks of shared memory, and looks up four lines at a time. */
static uint32_t passes_of(const ww_replayed_access *stream, const ww_line_request *request,
                          const uint32_t *offsets) {
    uint32_t passes = WW_MAX(ww_divide_up(request->line_count, 4), stream->width_bytes / 4);
    if (stream->space != WW_TRAFFIC_GLOBAL || request->line_count == 1 || stream->width_bytes > 16)
        return passes;
    ww_cost_rule rule = {WW_TRAFFIC_SHARED, stream->kind, stream->width_bytes};
    return WW_MAX(passes, ww_cost_fast(rule, offsets, request->lanes).cost);
}

static void serve_warp(ww_replayed_block *replay, ww_replayed_access *stream,
                       const ww_access *access, unsigned warp, const uint32_t *offsets) {
    ww_line_request request;
    ww_request_of_access(&request, stream->space, access, warp, offsets);
    ww_cost_rule rule = {stream->space, stream->kind, stream->width_bytes};
    double *seen = stream->seen[stream->phase];
    seen[WW_SEEN_REQUESTS] += !(access->repeated_warps >> warp & 1);
    seen[WW_SEEN_COST] += ww_cost_fast(rule, offsets, request.lanes).cost;
    seen[WW_SEEN_PASSES] += passes_of(stream, &request, offsets);
    extend(stream, access->window->region, request.low, request.high);
    serve(replay, stream, &request, warp == (unsigned)__builtin_ctz(access->lanes->warps));
}

void ww_replay_access(ww_replayed_block *replay, const ww_block_view *block,
                      const ww_access *access) {
    const ww_access_spec *spec = access->spec;
    const ww_mask *lanes = access->lanes;
    ww_traffic_space space = ww_traffic_space_of(access);
    if (spec->hidden || !lanes->warps ||
        (space == WW_TRAFFIC_SHARED && spec->kind != WW_ACCESS_ATOMIC))
        return;
    ww_replayed_access *stream =
        stream_for(replay, spec->site, space, spec->kind, spec->width_bytes);
    stream->skips_l1 = spec->kind == WW_ACCESS_ATOMIC ||
                       (space == WW_TRAFFIC_GLOBAL &&
                        (spec->skips_l1 || spec->bulk ||
                         (spec->order != WW_ORDER_WEAK && spec->scope != WW_SCOPE_BLOCK)));
    unsigned last_warp = WW_MAX_WARPS - 1 - __builtin_clz(lanes->warps);
    unsigned last_thread =
        (last_warp + 1) * WW_WARP_LANES - 1 - __builtin_clz(lanes->lanes[last_warp]);
    uint64_t first =
        access->origin + ww_access_offset(access, block->geometry, ww_mask_first(lanes));
    uint64_t last = access->origin + ww_access_offset(access, block->geometry, last_thread);
    extend(stream, access->window->region, WW_MIN(first, last), WW_MAX(first, last));
    if (!begin_event(replay, stream, __builtin_popcount(lanes->warps & ~access->repeated_warps),
                     first))
        return;
    _Alignas(64) uint32_t row[WW_MAX_THREADS];
    const uint32_t *offsets = ww_access_offsets(access, block->geometry, lanes->warps, row);
    WW_EACH_BIT (warp, lanes->warps)
        serve_warp(replay, stream, access, warp, offsets + (size_t)warp * WW_WARP_LANES);
}

void ww_replay_texels(ww_replayed_block *replay, const ww_texel_access *access) {
    ww_replayed_access *stream =
        stream_for(replay, access->site, WW_TRAFFIC_TEXTURE, access->kind, access->width_bytes);
    ww_line_request request;
    ww_request_of_texels(&request, access);
    stream->skips_l1 = access->kind == WW_ACCESS_ATOMIC;
    if (request.lanes)
        extend(stream, access->region, request.low, request.high);
    if (!begin_event(replay, stream, 1, request.low))
        return;
    double *seen = stream->seen[stream->phase];
    seen[WW_SEEN_REQUESTS]++;
    seen[WW_SEEN_PASSES] += passes_of(stream, &request, NULL);
    for (uint32_t i = 0; i < request.line_count; i++)
        seen[WW_SEEN_COST] += __builtin_popcount(ww_sectors_of(request.bytes[i]));
    if (request.lanes)
        serve(replay, stream, &request, access->warp == 0);
}

void ww_replay_release(ww_replayed_block *replay) {
    ww_table_release(&replay->streams);
    ww_table_release(&replay->lines);
    ww_table_release(&replay->thread_addresses);
    ww_table_release(&replay->queues[0]);
    ww_table_release(&replay->queues[1]);
}

static double new_bytes_in(const ww_replayed_access *stream, ww_phase phase) {
    return stream->kind == WW_ACCESS_STORE
               ? stream->seen[phase][WW_SEEN_FIRST_WRITES] * WW_SECTOR_BYTES
               : stream->seen[phase][WW_SEEN_FIRST_BURSTS] * WW_BURST_BYTES;
}

double ww_late_weight(const ww_replayed_block *replay, const ww_replayed_access *stream,
                      ww_seen kind) {
    double weight =
        1 + ww_share(stream->later_requests, stream->seen[WW_PHASE_LATE][WW_SEEN_REQUESTS]);
    double late_bytes = new_bytes_in(stream, WW_PHASE_LATE);
    if (kind == WW_SEEN_LOCAL_LINES)
        return 1;
    if (kind < WW_SEEN_WAITING_REQUESTS || stream->reach.count != 1 || late_bytes == 0)
        return weight;
    double span = (double)(stream->reach.end - stream->reach.first);
    bool stays_in_l1 = stream->kind == WW_ACCESS_LOAD && !stream->skips_l1 &&
                       span * replay->sizes->resident_per_sm <= replay->sizes->l1_bytes;
    if (kind < WW_SEEN_FIRST_REQUESTS && !stays_in_l1)
        return weight;
    return ww_clamp((span - new_bytes_in(stream, WW_PHASE_EARLY)) / late_bytes, 1, weight);
}

double ww_replay_total(const ww_replayed_block *replay, const ww_replayed_access *stream,
                       ww_seen kind) {
    return stream->seen[WW_PHASE_EARLY][kind] +
           stream->seen[WW_PHASE_LATE][kind] * ww_late_weight(replay, stream, kind);
}
