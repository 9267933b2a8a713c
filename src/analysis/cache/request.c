/* Gathers lanes into lines. An access is aligned to its width, so it lies within one sector. */
#include "analysis/cache/request.h"

enum { WORD_BYTES = 4, LOCAL_WARP_SHIFT = 32, IRREGULAR_LINES = 3 };

static inline void add_bytes(ww_line_request *request, uint64_t key, uint32_t offset,
                             uint32_t width_bytes) {
    uint32_t line = request->line_count;
    while (line && request->keys[line - 1] != key)
        line--;
    if (!line) {
        line = ++request->line_count;
        request->keys[line - 1] = key;
        request->bytes[line - 1] = (ww_line_bytes){0};
    }
    request->bytes[line - 1].of[offset / WW_SECTOR_BYTES] |=
        ((1ULL << WW_MIN(width_bytes, WW_SECTOR_BYTES)) - 1) << offset % WW_SECTOR_BYTES;
}

static void start(ww_line_request *request, unsigned warp, uint32_t lanes) {
    request->warp = warp;
    request->lanes = lanes;
    request->line_count = 0;
    request->low = UINT64_MAX;
    request->high = 0;
}

static inline void include(ww_line_request *request, uint64_t address) {
    request->low = WW_MIN(request->low, address);
    request->high = WW_MAX(request->high, address);
}

/* Each word of a warp's threads is one line. */
static void add_local(ww_line_request *request, unsigned lane, uint64_t address, uint32_t width) {
    uint64_t key = WW_LOCAL_LINES | (uint64_t)request->warp << LOCAL_WARP_SHIFT;
    for (uint32_t done = 0; done < width; done += WORD_BYTES)
        add_bytes(request, key + (address + done) / WORD_BYTES,
                  lane * WORD_BYTES + address % WORD_BYTES, WW_MIN(width, WORD_BYTES));
}

void ww_request_of_access(ww_line_request *request, ww_traffic_space space, const ww_access *access,
                          unsigned warp, const uint32_t *offsets) {
    uint32_t width = access->spec->width_bytes;
    start(request, warp, access->lanes->lanes[warp]);
    WW_EACH_BIT (lane, request->lanes) {
        uint64_t address = request->addresses[lane] = access->origin + offsets[lane];
        include(request, address);
        if (space == WW_TRAFFIC_LOCAL)
            add_local(request, lane, address, width);
        else if (space == WW_TRAFFIC_CONSTANT)
            add_bytes(request, WW_CONSTANT_LINES | address / WW_BURST_BYTES,
                      address % WW_BURST_BYTES, width);
        else
            add_bytes(request, address / WW_LINE_BYTES, address % WW_LINE_BYTES, width);
    }
}

void ww_request_of_texels(ww_line_request *request, const ww_texel_access *access) {
    start(request, access->warp, 0);
    for (unsigned tap = 0; tap < access->tap_count; tap++)
        WW_EACH_BIT (lane, access->lanes[tap]) {
            uint64_t address = access->addresses[tap][lane];
            if (!(request->lanes >> lane & 1))
                request->addresses[lane] = address;
            request->lanes |= 1U << lane;
            include(request, address);
            add_bytes(request, address / WW_LINE_BYTES, address % WW_LINE_BYTES,
                      access->width_bytes);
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
