/* What the AVX2 and portable forms of simd.h share: the steps that only AVX-512 has instructions
 * for. */
#pragma once

WW_INLINE uint32_t ww_simd_test(const uint32_t *lanes, uint32_t bits) {
    int32_t set[32];
    for (int i = 0; i < 32; i++)
        set[i] = -((lanes[i] & bits) != 0);
    return ww_simd_mask32(set);
}

WW_INLINE uint32_t ww_simd_firsts(const uint32_t *keys) {
    int32_t counts[32];
    ww_simd_count_earlier(counts, keys);
    return ~ww_simd_test((const uint32_t *)counts, UINT32_MAX);
}

WW_INLINE void ww_simd_store_some(void *memory, const void *lanes, uint32_t mask,
                                  size_t lane_bytes) {
    if (mask == UINT16_MAX)
        ww_simd_copy(memory, lanes, 16 * lane_bytes);
    WW_EACH_BIT (i, mask == UINT16_MAX ? 0 : mask)
        memcpy((char *)memory + i * lane_bytes, (const char *)lanes + i * lane_bytes, lane_bytes);
}

WW_INLINE void ww_simd_merge_bits(uint32_t *to, uint32_t held, const uint32_t *more,
                                  uint32_t wanted) {
    WW_EACH_BIT (i, wanted)
        to[i] = (to[i] & -(held >> i & 1)) | more[i];
}

WW_INLINE uint64_t ww_simd_half_warps(const uint32_t *words, uint32_t wanted) {
    uint64_t halves = 0;
    WW_EACH_BIT (i, wanted)
        halves |= (uint64_t)((words[i] & UINT16_MAX ? 1 : 0) | (words[i] >> 16 ? 2 : 0)) << 2 * i;
    return halves;
}
