/* L1 and the constant cache, for one block.
 *
 * L1 has lines of 128 bytes, and fills them by sectors. Stores leave their bytes in it and go on to
 * L2 at once, those to local memory too. Nothing is evicted here: a line is gone once as many
 * others have come in since its last use as the block's share of the cache holds. That is LRU
 * without the lists, and it leaves a record of all that the block has touched. Real warps drift and
 * real sets fill unevenly, so lines last from 0.4 to 1.5 times that time. */
#include "analysis/cache/replay.h"

/* The replay runs each instruction in all warps before the next. A real warp issues a run of loads
 * with fewer others in between. */
#define RUN_AGEING 0.5

typedef struct {
    ww_replayed_block *replay;
    const ww_replayed_access *stream;
    ww_owner owner;
    double *seen;
    double joining;
    bool waits, waits_first;
} service;

/* From 0 to 1, evenly over the lines, and the same in every run. */
static double luck_of(const service *s, const ww_replayed_line *line) {
    uint32_t number = line - WW_TABLE_AT(&s->replay->lines, ww_replayed_line, 0);
    return (number * 0x9E3779B1U >> 24) / 256.0;
}

static double lifetime_lines(const service *s, const ww_replayed_line *line) {
    const ww_cache_sizes *sizes = s->replay->sizes;
    double spread = 0.4 + 1.1 * luck_of(s, line);
    if (s->stream->space == WW_TRAFFIC_CONSTANT)
        return spread * sizes->constant_bytes / WW_BURST_BYTES;
    return spread * sizes->l1_bytes / WW_LINE_BYTES / sizes->resident_per_sm;
}

/* Makes the line the most recent, and returns how long ago it was. A hit ages only the lines that
 * were more recent than it. */
static double refresh(const service *s, ww_replayed_line *line) {
    double *clock =
        s->stream->space == WW_TRAFFIC_CONSTANT ? &s->replay->constant_clock : &s->replay->clock;
    double age = *clock - line->used_at, spent = age / lifetime_lines(s, line);
    if (line->used_in >= s->replay->run_event)
        spent *= RUN_AGEING;
    if (s->stream->skips_l1 || spent >= 1)
        line->valid = line->stored = 0;
    *clock += line->valid | line->stored ? spent : 1;
    line->used_at = *clock;
    if (line->used_in != s->replay->event) {
        line->arriving = line->arriving_first = 0;
        line->joinable = s->replay->follows_store && line->used_in + 1 == s->replay->event;
        if (!line->joinable)
            line->leaving = line->leaving_partial = 0;
    }
    line->used_in = s->replay->event;
    return age;
}

static void send(const service *s, uint32_t sectors, uint32_t known_sectors, double age) {
    const ww_cache_sizes *sizes = s->replay->sizes;
    if (s->stream->kind != WW_ACCESS_ATOMIC) { /* queues.c counts their turns */
        s->seen[WW_SEEN_L2_REQUESTS]++;
        s->seen[WW_SEEN_L2_SECTORS] += __builtin_popcount(sectors);
    }
    if (sectors & known_sectors)
        s->seen[WW_SEEN_FAR_SECTORS] +=
            __builtin_popcount(sectors & known_sectors) *
            (1 - ww_l2_keeps(sizes->l2, sizes->resident_blocks * age * WW_LINE_BYTES));
}

/* Those whose wanted bytes the block has all written itself. */
static uint32_t own_sectors(const ww_replayed_line *line, ww_line_bytes bytes) {
    for (int sector = 0; sector < WW_LINE_SECTORS; sector++)
        bytes.of[sector] &= ~line->written.of[sector];
    return ~ww_sectors_of(bytes);
}

static uint32_t sectors_in(uint32_t bursts) {
    return (bursts & 1 ? 3 : 0) | (bursts & 2 ? 12 : 0);
}

/* A warp that finds a sector on its way, for another warp at the same instruction, waits too. */
static void load(service *s, ww_replayed_line *line, ww_line_bytes bytes, double age) {
    uint32_t wanted = ww_sectors_of(bytes), own = own_sectors(line, bytes);
    uint32_t missed = wanted & ~line->valid & ~(line->stored & own);
    if (missed) {
        if (s->stream->space == WW_TRAFFIC_CONSTANT)
            missed = sectors_in(1);
        uint32_t bursts = ww_bursts_of(missed & ~own) & ~line->fetched;
        send(s, missed, line->loaded | (own & wanted), age);
        s->seen[WW_SEEN_FIRST_SECTORS] += __builtin_popcount(missed & ~line->loaded);
        s->seen[WW_SEEN_FIRST_BURSTS] += __builtin_popcount(bursts);
        WW_EACH_BIT (burst, bursts)
            line->reader[burst] = s->owner;
        line->fetched |= bursts;
        line->loaded |= missed;
        line->valid |= missed;
        line->arriving |= missed;
        line->arriving_first |= sectors_in(bursts);
    }
    s->waits |= (wanted & line->arriving) != 0;
    s->waits_first |= (wanted & line->arriving_first) != 0;
}

static uint32_t whole_sectors(ww_line_bytes bytes) {
    for (int sector = 0; sector < WW_LINE_SECTORS; sector++)
        bytes.of[sector] = ~bytes.of[sector];
    return ~ww_sectors_of(bytes);
}

static double *seen_by(const service *s, ww_owner owner) {
    return WW_TABLE_AT(&s->replay->streams, ww_replayed_access, ww_owner_stream(owner))
        ->seen[ww_owner_phase(owner)];
}

/* Stores with no other access between them, as those of a small structure's fields, leave as one.
 */
static void send_store(const service *s, ww_replayed_line *line, ww_line_bytes bytes,
                       uint32_t dirty, double age) {
    uint32_t wanted = ww_sectors_of(bytes), added = wanted & ~line->leaving;
    uint32_t partial = wanted & ~whole_sectors(bytes);
    if (line->joinable && luck_of(s, line) < s->joining) {
        uint32_t whole = whole_sectors(line->written);
        s->seen[WW_SEEN_L2_SECTORS] += __builtin_popcount(added);
        s->seen[WW_SEEN_PARTIAL_SECTORS] += __builtin_popcount(added & partial);
        seen_by(s, line->sender)[WW_SEEN_PARTIAL_SECTORS] -=
            __builtin_popcount(line->leaving_partial & whole);
        line->leaving_partial = (line->leaving_partial & ~whole) | (added & partial);
    } else {
        send(s, wanted, dirty, age);
        s->seen[WW_SEEN_PARTIAL_SECTORS] += __builtin_popcount(partial);
        line->leaving_partial |= partial;
        line->sender = s->owner;
    }
    line->leaving |= wanted;
}

static void store(const service *s, ww_replayed_line *line, ww_line_bytes bytes, double age) {
    uint32_t wanted = ww_sectors_of(bytes), dirty = ww_sectors_of(line->written);
    s->seen[WW_SEEN_FIRST_WRITES] += __builtin_popcount(wanted & ~dirty);
    s->seen[WW_SEEN_BLIND_WRITES] +=
        __builtin_popcount(wanted & ~dirty & ~sectors_in(line->fetched));
    WW_EACH_BIT (sector, wanted & ~dirty)
        line->writer[sector] = s->owner;
    for (int sector = 0; sector < WW_LINE_SECTORS; sector++)
        line->written.of[sector] |= bytes.of[sector];
    line->stored |= wanted;
    if (s->stream->kind == WW_ACCESS_STORE)
        send_store(s, line, bytes, dirty, age);
}

/* As measured on an H100, by the elements from one lane to the next. */
static double joining_share(const ww_replayed_access *stream, const ww_line_request *request) {
    static const double BY_STRIDE[] = {1, 1, 1, 0.9, 0.45, 0.22, 0.14};
    uint32_t stride = request->line_count * 4 / WW_MAX(stream->width_bytes, 4);
    return stride < WW_COUNT_OF(BY_STRIDE) ? BY_STRIDE[stride] : 0;
}

void ww_l1_serve(ww_replayed_block *replay, ww_replayed_access *stream, ww_owner owner,
                 const ww_line_request *request) {
    service s = {replay, stream, owner, stream->seen[stream->phase], joining_share(stream, request),
                 false,  false};
    uint32_t known_lines = replay->lines.count, new_bytes = 0;
    for (uint32_t i = 0; i < request->line_count; i++) {
        ww_replayed_line *line = WW_TABLE_GET(&replay->lines, ww_replayed_line, request->keys[i]);
        ww_line_bytes bytes = request->bytes[i];
        double age = refresh(&s, line);
        if (stream->kind != WW_ACCESS_STORE)
            load(&s, line, bytes, age);
        if (stream->kind != WW_ACCESS_LOAD)
            store(&s, line, bytes, age);
        if (stream->skips_l1)
            line->valid = line->stored = 0;
        for (int sector = 0; sector < WW_LINE_SECTORS; sector++) {
            new_bytes += __builtin_popcount(bytes.of[sector] & ~line->touched.of[sector]);
            line->touched.of[sector] |= bytes.of[sector];
        }
    }
    s.seen[WW_SEEN_NEW_BYTES] += new_bytes;
    s.seen[WW_SEEN_WAITING_REQUESTS] += s.waits;
    s.seen[WW_SEEN_FIRST_REQUESTS] += s.waits_first;
    if (stream->space == WW_TRAFFIC_LOCAL)
        s.seen[WW_SEEN_LOCAL_LINES] += replay->lines.count - known_lines;
}
