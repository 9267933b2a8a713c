/* One watched block's way through its share of an SM's caches, worked out as the block runs.
 *
 * A long block is not followed to its end. Each access goes through an early phase, which warms
 * the cache, and a late one, which stands for all that it does afterwards: that is only counted,
 * and its extent noted. */
#pragma once

#include "analysis/cache/request.h"
#include "analysis/cache/table.h"

typedef enum { WW_PHASE_EARLY, WW_PHASE_LATE, WW_PHASES } ww_phase;

typedef enum {
    WW_SEEN_REQUESTS,
    WW_SEEN_COST,
    WW_SEEN_LANES,
    WW_SEEN_LINES,
    WW_SEEN_PASSES,
    WW_SEEN_IRREGULAR_REQUESTS,
    WW_SEEN_PARTIAL_SECTORS,
    WW_SEEN_UNIFORM_REQUESTS,
    WW_SEEN_LONGEST_QUEUES,
    WW_SEEN_FOLLOWED_LANES, /* those of each event's first warp */
    WW_SEEN_THREAD_REPEATS, /* among them */
    WW_SEEN_FAR_SECTORS,    /* that came back after longer than L2 would last, were all private */
    /* From here on they stop growing once L1 holds all that the access touches, */
    WW_SEEN_WAITING_REQUESTS,
    WW_SEEN_L2_REQUESTS,
    WW_SEEN_L2_SECTORS,
    /* and from here on once the block has touched it all. */
    WW_SEEN_FIRST_REQUESTS, /* that wait for a burst that the block has not read before */
    WW_SEEN_FIRST_BURSTS,
    WW_SEEN_FIRST_SECTORS, /* the misses in L1 of what it never held */
    WW_SEEN_FIRST_WRITES,  /* sectors */
    WW_SEEN_BLIND_WRITES,  /* those of them that the block had not read */
    WW_SEEN_NEW_BYTES,
    WW_SEEN_LOCAL_LINES,
    WW_SEEN_KINDS
} ww_seen;

enum { WW_MAX_STREAM_BUFFERS = 4 };

/* The buffers that an access has fallen in. The extent is within the first. */
typedef struct {
    uint32_t count; /* past the limit when there are more */
    uint64_t addresses[WW_MAX_STREAM_BUFFERS], sizes_bytes[WW_MAX_STREAM_BUFFERS];
    uint64_t first, end;
    bool on_host;
} ww_reach;

/* What one block does at one access. */
typedef struct {
    uint32_t site;
    ww_traffic_space space;
    ww_access_kind kind;
    uint32_t width_bytes;
    bool skips_l1;
    ww_phase phase; /* WW_PHASES once it is no longer followed */
    uint32_t events[WW_PHASES];
    double seen[WW_PHASES][WW_SEEN_KINDS];
    double late_fills, later_requests;
    ww_reach reach;
    uint64_t last_address, sweeps; /* how often it has gone back to a lower address, plus one */
} ww_replayed_access;

/* Names a stream of the block, and a phase. */
typedef uint32_t ww_owner;

typedef struct {
    ww_line_bytes touched, written;
    ww_owner reader[WW_LINE_BURSTS], writer[WW_LINE_SECTORS]; /* the first of each */
    double used_at;                                           /* by the clock */
    uint32_t used_in;                                         /* an event */
    uint8_t valid, stored;                                    /* sectors in L1 now */
    uint8_t loaded, fetched; /* the sectors that ever were, and the bursts that came from L2 */
    uint8_t arriving, arriving_first; /* the sectors of that event; those new to the block */
    uint8_t leaving, leaving_partial; /* the sectors that later stores may still join */
    bool joinable;                    /* in that event */
    ww_owner sender;                  /* the store that began them */
} ww_replayed_line;

/* The turns that the block takes at one address, or in one atomic unit. */
typedef struct {
    uint32_t turns[WW_PHASES];
    ww_owner owner; /* the last to come */
} ww_replayed_queue;

typedef struct {
    const ww_cache_sizes *sizes;
    bool ran;
    ww_table streams;          /* of ww_replayed_access, by ww_stream_key */
    ww_table lines;            /* of ww_replayed_line */
    ww_table thread_addresses; /* of bool */
    ww_table queues[2]; /* of ww_replayed_queue, for global atomics: by address, and by unit */
    uint32_t event;
    double clock, constant_clock; /* the distinct lines that have passed */
    uint32_t site,
        run_event; /* of the last event; the first of the loads that lead straight to it */
    ww_access_kind kind;
    bool follows_store;    /* it is a store to global memory, just after another */
    uint64_t work, budget; /* in lines looked up, or as much time */
} ww_replayed_block;

static inline uint64_t ww_stream_key(uint32_t site, ww_traffic_space space, ww_access_kind kind) {
    return (uint64_t)site << 16 | space << 8 | kind;
}

static inline uint32_t ww_owner_stream(ww_owner owner) {
    return owner / WW_PHASES;
}

static inline ww_phase ww_owner_phase(ww_owner owner) {
    return owner % WW_PHASES;
}

void ww_replay_access(ww_replayed_block *replay, const ww_block_view *block,
                      const ww_access *access);
void ww_replay_texels(ww_replayed_block *replay, const ww_texel_access *access);
void ww_replay_release(ww_replayed_block *replay);

/* What one of a stream's late sightings of this kind stands for. */
double ww_late_weight(const ww_replayed_block *replay, const ww_replayed_access *stream,
                      ww_seen kind);
/* Over the whole block. */
double ww_replay_total(const ww_replayed_block *replay, const ww_replayed_access *stream,
                       ww_seen kind);

/* False unless it is the first buffer. */
bool ww_reach_add(ww_reach *reach, uint64_t address, uint64_t size_bytes);

/* l1.c: passes one request through the cache. */
void ww_l1_serve(ww_replayed_block *replay, ww_replayed_access *stream, ww_owner owner,
                 const ww_line_request *request);
