/* simd.h in plain C. */
#pragma once

#include "engine/simd/one_by_one.h"

WW_INLINE uint32_t ww_simd_mask32(const int32_t *lanes) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(lanes[i] < 0) << i;
    return mask;
}

WW_INLINE uint32_t ww_simd_mask64(const int64_t *lanes) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(lanes[i] < 0) << i;
    return mask;
}

WW_INLINE void ww_simd_blend32(uint32_t *to, const uint32_t *set, const uint32_t *clear,
                               uint32_t mask) {
    for (int i = 0; i < 32; i++)
        to[i] = mask >> i & 1 ? set[i] : clear[i];
}

WW_INLINE void ww_simd_blend64(uint64_t *to, const uint64_t *set, const uint64_t *clear,
                               uint32_t mask) {
    for (int i = 0; i < 32; i++)
        to[i] = mask >> i & 1 ? set[i] : clear[i];
}

WW_INLINE void ww_simd_permute32(uint32_t *to, const uint32_t *from, const int32_t *index) {
    for (int i = 0; i < 32; i++)
        to[i] = from[index[i]];
}

WW_INLINE void ww_simd_count_earlier(int32_t *counts, const uint32_t *keys) {
    for (int lane = 0; lane < 32; lane++) {
        counts[lane] = 0;
        for (int earlier = 0; earlier < lane; earlier++)
            counts[lane] += keys[earlier] == keys[lane];
    }
}

WW_INLINE void ww_simd_shift_lanes(uint32_t *to, const uint32_t *from) {
    for (int i = 0; i < 32; i++)
        to[i] = from[i - (i > 0)];
}

WW_INLINE void ww_simd_copy(void *to, const void *from, size_t size_bytes) {
    memcpy(to, from, size_bytes);
}

WW_INLINE void ww_simd_fill(void *to, uint64_t bits, size_t lane_bytes, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += lane_bytes)
        memcpy((char *)to + at, &bits, lane_bytes);
}

WW_INLINE uint32_t ww_simd_off_step(const uint32_t *lanes, uint32_t first, uint32_t step) {
    uint32_t off = 0;
    for (uint32_t i = 0; i < 16; i++)
        off |= (uint32_t)(lanes[i] != first + i * step) << i;
    return off;
}

WW_INLINE bool ww_simd_same_tail(const void *a, const void *b) {
    return !memcmp((const char *)a + 8, (const char *)b + 8, 24);
}

WW_INLINE bool ww_simd_are_apart(const void *a, const void *b) {
    const uint64_t *x = a, *y = b;
    return !((x[0] & y[0]) | (x[1] & y[1]) | (x[2] & y[2]) | (x[3] & y[3]));
}

WW_INLINE uint32_t ww_simd_differences(const uint32_t *a, const uint32_t *b, uint32_t wanted) {
    uint32_t same = 0;
    for (unsigned i = 0; (uint64_t)wanted >> i; i++)
        same |= (uint32_t)(a[i] == b[i]) << i;
    return wanted & ~same;
}

WW_INLINE uint32_t ww_simd_select_bits(uint32_t *to, const uint32_t *a, const uint32_t *b,
                                       uint32_t flip, uint32_t wanted) {
    uint32_t some = 0;
    WW_EACH_BIT (i, wanted) {
        to[i] = a[i] & (b[i] ^ flip);
        some |= (uint32_t)(to[i] != 0) << i;
    }
    return some;
}

WW_INLINE bool ww_simd_has_nan(const double *lanes) {
    int64_t nans = 0;
    for (int i = 0; i < 32; i++)
        nans |= __builtin_isnan(lanes[i]);
    return nans;
}

WW_INLINE void ww_simd_load_some(void *lanes, const void *memory, uint32_t mask,
                                 size_t lane_bytes) {
    ww_simd_store_some(lanes, memory, mask, lane_bytes);
}
