/* The busiest address may be one that all blocks share, one that a row or column of them shares, or
 * a block's own, and each scales differently. The largest of the three estimates stands.
 *
 * The busiest address of a small sample is mostly luck. So for the first estimate it is chosen in
 * half of the groups of blocks and measured in the other half, where one that only seemed busy, or
 * that belongs to a few blocks, counts for next to nothing. */
#include "analysis/cache/queues.h"

#include "analysis/cache/survey.h"

#include <math.h>

enum { BY_ADDRESS, BY_LINE };

static void take_turn(ww_table *queues, uint64_t key, ww_owner owner) {
    ww_replayed_queue *queue = WW_TABLE_GET(queues, ww_replayed_queue, key);
    queue->turns[ww_owner_phase(owner)]++;
    queue->owner = owner;
}

/* For each active lane, how many earlier ones have its place and turn. Units are those of memory,
 * counted from the request's first line; inactive lanes get odd keys, which no active one has. */
static void count_sharers(int32_t *sharers, const ww_line_request *request, unsigned unit_shift,
                          const int32_t *turns) {
    const uint64_t first = request->low - request->low % WW_LINE_BYTES;
    uint32_t keys[WW_WARP_LANES], odd[WW_WARP_LANES];
    for (uint32_t lane = 0; lane < WW_WARP_LANES; lane++) {
        uint32_t unit = (uint32_t)(request->addresses[lane] - first) >> unit_shift;
        keys[lane] = 2 * (turns ? unit * WW_WARP_LANES + turns[lane] : unit);
        odd[lane] = 1;
    }
    ww_simd_blend32(keys, keys, odd, request->lanes);
    ww_simd_count_earlier(sharers, keys);
}

static void take_turns(ww_replayed_block *replay, double *seen, ww_owner owner,
                       const ww_line_request *request, const int32_t *turns, uint32_t lanes) {
    int32_t in_sector[WW_WARP_LANES], in_line[WW_WARP_LANES];
    count_sharers(in_sector, request, __builtin_ctz(WW_SECTOR_BYTES), turns);
    count_sharers(in_line, request, __builtin_ctz(WW_LINE_BYTES), turns);
    WW_EACH_BIT (lane, lanes) {
        take_turn(&replay->queues[BY_ADDRESS], request->addresses[lane], owner);
        if (in_sector[lane])
            continue;
        take_turn(&replay->queues[BY_LINE], request->addresses[lane] / WW_ATOMIC_UNIT_BYTES, owner);
        seen[WW_SEEN_L2_SECTORS]++;
        seen[WW_SEEN_L2_REQUESTS] += !in_line[lane];
    }
}

void ww_queues_count(ww_replayed_block *replay, ww_replayed_access *stream, ww_owner owner,
                     const ww_line_request *request) {
    double *seen = stream->seen[stream->phase];
    bool is_uniform = request->low == request->high;
    int32_t last_turn = 0, turns[WW_WARP_LANES];
    count_sharers(turns, request, 0, NULL);
    WW_EACH_BIT (lane, request->lanes)
        last_turn = WW_MAX(last_turn, turns[lane]);
    if (stream->space != WW_TRAFFIC_SHARED)
        take_turns(replay, seen, owner, request, turns,
                   is_uniform ? request->lanes & -request->lanes : request->lanes);
    seen[WW_SEEN_UNIFORM_REQUESTS] += is_uniform;
    seen[WW_SEEN_LONGEST_QUEUES] += last_turn + 1;
    replay->work += 4ULL * __builtin_popcount(request->lanes);
}

/* One address or line, over the watched blocks. */
typedef struct {
    double turns[2]; /* in the even groups, and in the odd ones */
    double along_axis;
    ww_surveyed_access *access;
} place;

/* For the accesses to one buffer. */
typedef struct {
    double least;    /* the most that one place is known to get */
    double turns[2]; /* in each half */
    const place *busiest[2];
    double scaled_turns, footprint_bytes, extent_bytes;
} buffer_queues;

/* Only what a block comes back to in both phases is taken to go on after them. */
static double turns_of(const ww_replayed_block *block, const ww_replayed_queue *queue) {
    const ww_replayed_access *stream =
        WW_TABLE_AT(&block->streams, ww_replayed_access, ww_owner_stream(queue->owner));
    double weight =
        queue->turns[WW_PHASE_EARLY] ? ww_late_weight(block, stream, WW_SEEN_REQUESTS) : 1;
    return queue->turns[WW_PHASE_EARLY] + queue->turns[WW_PHASE_LATE] * weight;
}

/* An address that neighbours along only some axes use is taken to be used all along those. */
static double turns_along_axes(const ww_survey *survey, uint32_t at, int by, uint64_t key,
                               double turns) {
    double blocks = 1;
    for (int axis = 0; axis < WW_AXES; axis++) {
        int before = ww_plan_before(&survey->plan, at, axis);
        const ww_replayed_block *block = before < 0 ? NULL : &survey->blocks[before];
        const ww_replayed_queue *theirs =
            block ? WW_TABLE_FIND(&block->queues[by], ww_replayed_queue, key) : NULL;
        if (theirs) {
            blocks *= ww_dim3_along(survey->plan.grid, axis);
            turns = fmin(turns, turns_of(block, theirs));
        }
    }
    return blocks < survey->sizes.blocks ? turns * blocks : 0;
}

static bool shares_along_axes(const ww_surveyed_access *access) {
    return ww_irregularity(access) < 0.5 && access->writes.by_sharing[0] == 0 &&
           access->writes.by_sharing[WW_SHARINGS - 1] == 0;
}

static void add_block(const ww_survey *survey, uint32_t at, int by, const ww_table *accesses,
                      ww_table *places) {
    const ww_replayed_block *block = &survey->blocks[at];
    const ww_table *queues = &block->queues[by];
    bool is_probe = ww_plan_has_neighbours(&survey->plan, at);
    for (uint32_t i = 0; i < queues->count; i++) {
        const ww_replayed_queue *queue = WW_TABLE_AT(queues, ww_replayed_queue, i);
        place *sum = WW_TABLE_GET(places, place, queues->keys[i]);
        double turns = turns_of(block, queue);
        sum->access = ww_access_of_stream(accesses, block, ww_owner_stream(queue->owner));
        sum->turns[survey->plan.groups[at] % 2] += turns;
        if (is_probe && shares_along_axes(sum->access))
            sum->along_axis =
                fmax(sum->along_axis, turns_along_axes(survey, at, by, queues->keys[i], turns));
    }
}

static void add_place(buffer_queues *buffer, const place *here) {
    buffer->least = fmax(buffer->least, fmax(here->turns[0] + here->turns[1], here->along_axis));
    buffer->scaled_turns += (here->turns[0] + here->turns[1]) * here->access->scale;
    for (int half = 0; half < 2; half++) {
        buffer->turns[half] += here->turns[half];
        if (!buffer->busiest[half] || here->turns[half] > buffer->busiest[half]->turns[half])
            buffer->busiest[half] = here;
    }
}

static double hottest_of(const buffer_queues *buffer, double unit_bytes) {
    double shared = ww_share(buffer->busiest[0]->turns[1] + buffer->busiest[1]->turns[0],
                             buffer->turns[0] + buffer->turns[1]);
    double even = 1 / ww_clamp(buffer->footprint_bytes / fmin(unit_bytes, WW_SECTOR_BYTES), 1,
                               ceil(buffer->extent_bytes / unit_bytes));
    return fmin(fmax(buffer->least, buffer->scaled_turns * fmax(shared, even)),
                fmax(buffer->scaled_turns, 1));
}

static void find_hottest(const ww_survey *survey, ww_table *accesses, int by) {
    ww_table places = {0}, buffers = {0};
    for (uint32_t at = 0; at < survey->plan.count; at++)
        add_block(survey, at, by, accesses, &places);
    for (uint32_t i = 0; i < places.count; i++) {
        const place *here = WW_TABLE_AT(&places, place, i);
        add_place(WW_TABLE_GET(&buffers, buffer_queues, here->access->reach.addresses[0]), here);
    }
    WW_EACH_ACCESS (access, accesses) {
        buffer_queues *buffer = WW_TABLE_FIND(&buffers, buffer_queues, access->reach.addresses[0]);
        if (!buffer || access->kind != WW_ACCESS_ATOMIC)
            continue;
        buffer->footprint_bytes += access->distinct_bytes;
        buffer->extent_bytes += fmax((double)(access->reach.end - access->reach.first),
                                     access->reach.count > 1 ? access->distinct_bytes : 1);
    }
    WW_EACH_ACCESS (access, accesses) {
        const buffer_queues *buffer =
            WW_TABLE_FIND(&buffers, buffer_queues, access->reach.addresses[0]);
        if (!buffer || access->kind != WW_ACCESS_ATOMIC)
            continue;
        if (by == BY_ADDRESS)
            access->flow.hottest_address_turns = hottest_of(buffer, access->width_bytes);
        else
            access->flow.hottest_line_turns = hottest_of(buffer, WW_ATOMIC_UNIT_BYTES);
    }
    ww_table_release(&places);
    ww_table_release(&buffers);
}

void ww_survey_queues(const ww_survey *survey, ww_table *accesses) {
    find_hottest(survey, accesses, BY_ADDRESS);
    find_hottest(survey, accesses, BY_LINE);
}
