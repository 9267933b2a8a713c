/* The caches as one launch finds them. */
#pragma once

#include "analysis/cache/plan.h"
#include "hardware/gpu.h"
#include "hardware/sizes.h"

enum {
    WW_BURST_BYTES = 64, /* the least that a load brings from DRAM; also a constant cache line */
    WW_ATOMIC_UNIT_BYTES = 512, /* atomics within so many take turns in L2 */
    WW_LINE_SECTORS = WW_LINE_BYTES / WW_SECTOR_BYTES,
    WW_LINE_BURSTS = WW_LINE_BYTES / WW_BURST_BYTES
};

typedef struct {
    double usable_bytes;     /* what comes back within this many bytes is still there */
    double outer_bytes;      /* and what takes more than this is not */
    double write_back_bytes; /* what was written goes to DRAM after this many */
} ww_l2_size;

typedef struct {
    double blocks, resident_blocks; /* of the launch, and on the whole GPU at once */
    double blocks_per_sm;           /* over the launch, on the SMs that it uses */
    double resident_per_sm;
    double l1_bytes; /* what shared memory leaves of it */
    double constant_bytes;
    ww_l2_size l2;
} ww_cache_sizes;

ww_l2_size ww_l2_size_of(const ww_gpu *gpu);
/* `registers` is 0 when it is not known. */
ww_cache_sizes ww_cache_sizes_of(const ww_gpu *gpu, const ww_launch *launch, uint32_t registers);

static inline bool ww_is_on_host(ww_region_kind kind) {
    return kind == WW_REGION_PINNED || kind == WW_REGION_REGISTERED;
}

static inline double ww_clamp(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}

/* 0 when there is no whole. */
static inline double ww_share(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

/* The share of some data that L2 still has after this many bytes, its own included, have passed. */
static inline double ww_l2_keeps(ww_l2_size l2, double distance_bytes) {
    return ww_clamp((l2.outer_bytes - distance_bytes) / (l2.outer_bytes - l2.usable_bytes), 0, 1);
}
