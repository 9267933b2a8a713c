/* L1 and the constant cache, for one block.
 *
 * L1 has lines of 128 bytes, and fills them by sectors. Stores leave their bytes in it and go on to
 * L2 at once, those to local memory too. Nothing is evicted here: a line is gone once as many
 * others have come in since its last use as the block's share of the cache holds. That is LRU
 * without the lists, and it leaves a record of all that the block has touched. Real warps drift and
 * real sets fill unevenly, so lines last from 3/4 to 5/4 of that time. */
#include "analysis/cache/replay.h"

typedef struct {
    ww_replayed_block *replay;
    const ww_replayed_access *stream;
    ww_owner owner;
    double *seen;
    bool waits, waits_first;
} service;

static double lifetime_lines(const service *s, const ww_replayed_line *line) {
    const ww_cache_sizes *sizes = s->replay->sizes;
    uint32_t number = line - WW_TABLE_AT(&s->replay->lines, ww_replayed_line, 0);
    double spread = 0.75 + (number * 0x9E3779B1U >> 24) / 512.0;
    if (s->stream->space == WW_TRAFFIC_CONSTANT)
        return spread * sizes->constant_bytes / WW_BURST_BYTES;
    return spread * sizes->l1_bytes / WW_LINE_BYTES / sizes->resident_per_sm;
}

/* Makes the line the most recent, and returns how many have come in since it was. */
static uint32_t refresh(const service *s, ww_replayed_line *line) {
    uint32_t *clock =
        s->stream->space == WW_TRAFFIC_CONSTANT ? &s->replay->constant_clock : &s->replay->clock;
    uint32_t age = *clock - line->used_at;
    if (s->stream->skips_l1 || age >= lifetime_lines(s, line))
        line->valid = line->stored = 0;
    *clock += !(line->valid | line->stored);
    line->used_at = *clock;
    if (line->filled_in != s->replay->event)
        line->arriving = line->arriving_first = 0;
    line->filled_in = s->replay->event;
    return age;
}

static void send(const service *s, uint32_t sectors, uint32_t known_sectors, uint32_t age) {
    const ww_cache_sizes *sizes = s->replay->sizes;
    s->seen[WW_SEEN_L2_REQUESTS]++;
    s->seen[WW_SEEN_L2_SECTORS] += __builtin_popcount(sectors);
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
static void load(service *s, ww_replayed_line *line, ww_line_bytes bytes, uint32_t age) {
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

static void store(const service *s, ww_replayed_line *line, ww_line_bytes bytes, uint32_t age) {
    uint32_t wanted = ww_sectors_of(bytes), dirty = ww_sectors_of(line->written);
    if (s->stream->kind == WW_ACCESS_STORE)
        send(s, wanted, dirty, age);
    s->seen[WW_SEEN_FIRST_WRITES] += __builtin_popcount(wanted & ~dirty);
    s->seen[WW_SEEN_BLIND_WRITES] +=
        __builtin_popcount(wanted & ~dirty & ~sectors_in(line->fetched));
    WW_EACH_BIT (sector, wanted) {
        s->seen[WW_SEEN_PARTIAL_SECTORS] +=
            s->stream->kind == WW_ACCESS_STORE && bytes.of[sector] != UINT32_MAX;
        line->written.of[sector] |= bytes.of[sector];
        if (!(dirty >> sector & 1))
            line->writer[sector] = s->owner;
    }
    line->stored |= wanted;
}

void ww_l1_serve(ww_replayed_block *replay, ww_replayed_access *stream, ww_owner owner,
                 const ww_line_request *request) {
    service s = {replay, stream, owner, stream->seen[stream->phase], false, false};
    uint32_t known_lines = replay->lines.count, new_bytes = 0;
    for (uint32_t i = 0; i < request->line_count; i++) {
        ww_replayed_line *line = WW_TABLE_GET(&replay->lines, ww_replayed_line, request->keys[i]);
        ww_line_bytes bytes = request->bytes[i];
        uint32_t age = refresh(&s, line);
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
