/* One warp's request as a cache sees it: lines, and the bytes wanted of each. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/cache/sizes.h"
#include "engine/observer.h"

/* A bit for each byte, by sector. */
typedef struct {
    uint32_t of[WW_LINE_SECTORS];
} ww_line_bytes;

enum { WW_MAX_REQUEST_LINES = WW_MAX_TAPS * WW_WARP_LANES, WW_LINE_HASH_BITS = 9 };

/* A line's key is its address over its size, but those of local and constant memory lie apart. */
#define WW_LOCAL_LINES (1ULL << 63)
#define WW_CONSTANT_LINES (1ULL << 62)

typedef struct {
    uint32_t warp, lanes;
    uint64_t addresses[WW_WARP_LANES]; /* for a filtered texture, of the first tap */
    uint64_t low, high;                /* the least and greatest address, of any tap */
    uint32_t line_count;
    uint64_t hashes[(1 << WW_LINE_HASH_BITS) / 64]; /* a bit for that of each key */
    uint64_t keys[WW_MAX_REQUEST_LINES];
    ww_line_bytes bytes[WW_MAX_REQUEST_LINES];
} ww_line_request;

/* `offsets` is the warp's. */
void ww_request_of_access(ww_line_request *request, ww_traffic_space space, const ww_access *access,
                          unsigned warp, const uint32_t *offsets);
void ww_request_of_texels(ww_line_request *request, const ww_texel_access *access);

/* Whether its addresses look like data: over several lines, and with no step that prevails. */
bool ww_request_is_irregular(const ww_line_request *request);

static inline uint32_t ww_sectors_of(ww_line_bytes bytes) {
    uint32_t sectors = 0;
    for (int sector = 0; sector < WW_LINE_SECTORS; sector++)
        sectors |= (uint32_t)(bytes.of[sector] != 0) << sector;
    return sectors;
}

/* The bursts that hold these sectors. */
static inline uint32_t ww_bursts_of(uint32_t sectors) {
    return (uint32_t)((sectors & 3) != 0) | (uint32_t)((sectors & 12) != 0) << 1;
}
