/* A set of the threads of one block. */
#pragma once

#include "engine/simd.h"

enum { WW_WARP_LANES = 32, WW_MAX_WARPS = 32, WW_MAX_THREADS = WW_WARP_LANES * WW_MAX_WARPS };

typedef struct {
    uint32_t lanes[WW_MAX_WARPS]; /* meaningful only for the warps in `warps` */
    uint32_t warps;               /* those with at least one lane */
} ww_mask;

static inline uint32_t ww_mask_lanes(const ww_mask *mask, unsigned warp) {
    return mask->warps >> warp & 1 ? mask->lanes[warp] : 0;
}

static inline bool ww_mask_has(const ww_mask *mask, unsigned thread) {
    return ww_mask_lanes(mask, thread / WW_WARP_LANES) >> thread % WW_WARP_LANES & 1;
}

static inline void ww_mask_set(ww_mask *mask, unsigned warp, uint32_t lanes) {
    mask->lanes[warp] = lanes;
    mask->warps = (mask->warps & ~(1U << warp)) | (uint32_t)(lanes != 0) << warp;
}

static inline void ww_mask_add_thread(ww_mask *mask, unsigned thread) {
    unsigned warp = thread / WW_WARP_LANES;
    ww_mask_set(mask, warp, ww_mask_lanes(mask, warp) | 1U << thread % WW_WARP_LANES);
}

static inline void ww_mask_add(ww_mask *mask, const ww_mask *more) {
    ww_simd_merge_bits(mask->lanes, mask->warps, more->lanes, more->warps);
    mask->warps |= more->warps;
}

static inline void ww_mask_remove(ww_mask *mask, const ww_mask *less) {
    WW_EACH_BIT (warp, mask->warps & less->warps)
        ww_mask_set(mask, warp, mask->lanes[warp] & ~less->lanes[warp]);
}

/* Quicker than an assignment, since most blocks have no more than 16 warps. */
static inline void ww_mask_copy(ww_mask *to, const ww_mask *from) {
    enum { HALF = WW_MAX_WARPS / 2 };
    to->warps = from->warps;
    ww_simd_copy(to->lanes, from->lanes, HALF * sizeof *to->lanes);
    if (from->warps >> HALF)
        ww_simd_copy(to->lanes + HALF, from->lanes + HALF, HALF * sizeof *to->lanes);
}

/* The mask must not be empty. */
static inline unsigned ww_mask_first(const ww_mask *mask) {
    unsigned warp = __builtin_ctz(mask->warps);
    return warp * WW_WARP_LANES + __builtin_ctz(mask->lanes[warp]);
}

static inline unsigned ww_mask_count(const ww_mask *mask) {
    unsigned count = 0;
    WW_EACH_BIT (warp, mask->warps)
        count += __builtin_popcount(mask->lanes[warp]);
    return count;
}

/* As WW_EACH_BIT, but it counts through each run of consecutive warps, so that a loop over rows can
 * step its pointers where it would multiply. */
#define WW_EACH_WARP(warp, warps)                                                                  \
    for (uint64_t warp##_left = (warps), warp##_next; warp##_left; warp##_left &= warp##_next)     \
        for (size_t warp = __builtin_ctzll(warp##_left),                                           \
                    warp##_end =                                                                   \
                        __builtin_ctzll(warp##_next = warp##_left + (warp##_left & -warp##_left)); \
             warp != warp##_end; warp++)
