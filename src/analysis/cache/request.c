/* Gathers lanes into lines. An access is aligned to its width, so it lies within one sector. */
#include "analysis/cache/request.h"

enum { LOCAL_WARP_SHIFT = 32, IRREGULAR_LINES = 3 };

/* The line's number. Scattered lanes mostly have one each, which `hashes` tells without a search.
 */
WW_INLINE uint32_t line_of(ww_line_request *request, uint64_t key) {
    uint32_t hash = key * 0x9E3779B97F4A7C15 >> (64 - WW_LINE_HASH_BITS);
    for (uint32_t line = ww_bit_test(request->hashes, hash) ? request->line_count : 0; line--;)
        if (request->keys[line] == key)
            return line;
    ww_bit_set(request->hashes, hash);
    request->keys[request->line_count] = key;
    request->bytes[request->line_count] = (ww_line_bytes){0};
    return request->line_count++;
}

WW_INLINE uint32_t bytes_in_sector(uint64_t address, uint32_t width_bytes) {
    return ((1ULL << WW_MIN(width_bytes, WW_SECTOR_BYTES)) - 1) << address % WW_SECTOR_BYTES;
}

WW_INLINE void add_bytes(ww_line_request *request, uint64_t key, uint32_t offset, uint32_t bytes) {
    request->bytes[line_of(request, key)].of[offset / WW_SECTOR_BYTES] |= bytes;
}

static void start(ww_line_request *request, unsigned warp, uint32_t lanes) {
    request->warp = warp;
    request->lanes = lanes;
    request->line_count = 0;
    request->low = UINT64_MAX;
    request->high = 0;
    memset(request->hashes, 0, sizeof request->hashes);
}

/* Each word of a warp's threads is one line. */
static void add_local(ww_line_request *request, uint32_t width) {
    const uint64_t key = WW_LOCAL_LINES | (uint64_t)request->warp << LOCAL_WARP_SHIFT;
    WW_EACH_BIT (lane, request->lanes) {
        uint64_t address = request->addresses[lane];
        uint32_t offset = lane * WW_WORD_BYTES + address % WW_WORD_BYTES;
        for (uint32_t done = 0; done < width; done += WW_WORD_BYTES)
            add_bytes(request, key + (address + done) / WW_WORD_BYTES, offset,
                      bytes_in_sector(offset, WW_MIN(width, WW_WORD_BYTES)));
    }
}

/* Lanes that follow each other in one sector are added together. */
WW_INLINE void add_sectors(ww_line_request *request, uint64_t space, uint32_t line_bytes,
                           uint32_t width) {
    for (uint32_t left = request->lanes; left;) {
        const uint64_t first = request->addresses[__builtin_ctz(left)];
        uint32_t bytes = 0;
        for (uint64_t at;
             left && ((at = request->addresses[__builtin_ctz(left)]) ^ first) < WW_SECTOR_BYTES;
             left &= left - 1)
            bytes |= bytes_in_sector(at, width);
        add_bytes(request, space | first / line_bytes, first % line_bytes, bytes);
    }
}

void ww_request_of_access(ww_line_request *request, ww_traffic_space space, const ww_access *access,
                          unsigned warp, const uint32_t *offsets) {
    const uint32_t width = access->spec->width_bytes, lanes = access->lanes->lanes[warp];
    const uint64_t origin = access->origin;
    uint32_t active[WW_WARP_LANES], low = UINT32_MAX, high = 0;
    start(request, warp, lanes);
    ww_simd_fill(active, offsets[__builtin_ctz(lanes)], sizeof *active, sizeof active);
    ww_simd_blend32(active, offsets, active, lanes);
    for (int lane = 0; lane < WW_WARP_LANES; lane++) {
        request->addresses[lane] = origin + active[lane];
        low = WW_MIN(low, active[lane]);
        high = WW_MAX(high, active[lane]);
    }
    request->low = origin + low;
    request->high = origin + high;
    if (space == WW_TRAFFIC_LOCAL)
        add_local(request, width);
    else if (space == WW_TRAFFIC_CONSTANT)
        add_sectors(request, WW_CONSTANT_LINES, WW_BURST_BYTES, width);
    else
        add_sectors(request, 0, WW_LINE_BYTES, width);
}

void ww_request_of_texels(ww_line_request *request, const ww_texel_access *access) {
    start(request, access->warp, 0);
    for (unsigned tap = 0; tap < access->tap_count; tap++)
        WW_EACH_BIT (lane, access->lanes[tap]) {
            uint64_t address = access->addresses[tap][lane];
            if (!(request->lanes >> lane & 1))
                request->addresses[lane] = address;
            request->lanes |= 1U << lane;
            request->low = WW_MIN(request->low, address);
            request->high = WW_MAX(request->high, address);
            add_bytes(request, address / WW_LINE_BYTES, address % WW_LINE_BYTES,
                      bytes_in_sector(address, access->width_bytes));
        }
}

bool ww_request_is_irregular(const ww_line_request *request) {
    if (request->line_count < IRREGULAR_LINES)
        return false;
    uint64_t last = request->addresses[__builtin_ctz(request->lanes)], step = 0;
    int changes = -1;
    WW_EACH_BIT (lane, request->lanes) {
        changes += request->addresses[lane] - last != step;
        step = request->addresses[lane] - last;
        last = request->addresses[lane];
    }
    return 2 * changes > __builtin_popcount(request->lanes);
}
