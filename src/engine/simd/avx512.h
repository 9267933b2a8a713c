/* simd.h with the AVX-512 of x86-64-v4. A warp's words are two vectors. */
#pragma once

#include "engine/simd/x86.h"

#define WW_LANE_NUMBERS _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

WW_INLINE __m512i ww_simd_half(const void *lanes, size_t half) {
    return _mm512_loadu_si512((const char *)lanes + 64 * half);
}

WW_INLINE void ww_simd_set_half(void *lanes, size_t half, __m512i value) {
    _mm512_storeu_si512((char *)lanes + 64 * half, value);
}

WW_INLINE uint32_t ww_simd_mask32(const int32_t *lanes) {
    return _mm512_kunpackw(_mm512_movepi32_mask(ww_simd_half(lanes, 1)),
                           _mm512_movepi32_mask(ww_simd_half(lanes, 0)));
}

WW_INLINE uint32_t ww_simd_mask64(const int64_t *lanes) {
    __mmask8 parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = _mm512_movepi64_mask(ww_simd_half(lanes, i));
    return _mm512_kunpackw(_mm512_kunpackb(parts[3], parts[2]),
                           _mm512_kunpackb(parts[1], parts[0]));
}

WW_INLINE uint32_t ww_simd_test(const uint32_t *lanes, uint32_t bits) {
    __m512i wanted = _mm512_set1_epi32((int)bits);
    return _mm512_kunpackw(_mm512_test_epi32_mask(ww_simd_half(lanes, 1), wanted),
                           _mm512_test_epi32_mask(ww_simd_half(lanes, 0), wanted));
}

WW_INLINE bool ww_simd_has_nan(const double *lanes) {
    __mmask8 low =
        _mm512_cmp_pd_mask(_mm512_loadu_pd(lanes), _mm512_loadu_pd(lanes + 8), _CMP_UNORD_Q);
    __mmask8 high =
        _mm512_cmp_pd_mask(_mm512_loadu_pd(lanes + 16), _mm512_loadu_pd(lanes + 24), _CMP_UNORD_Q);
    return !_kortestz_mask8_u8(low, high);
}

WW_INLINE void ww_simd_blend32(uint32_t *to, const uint32_t *set, const uint32_t *clear,
                               uint32_t mask) {
    for (int i = 0; i < 2; i++)
        ww_simd_set_half(
            to, i,
            _mm512_mask_blend_epi32(mask >> 16 * i, ww_simd_half(clear, i), ww_simd_half(set, i)));
}

WW_INLINE void ww_simd_blend64(uint64_t *to, const uint64_t *set, const uint64_t *clear,
                               uint32_t mask) {
    for (int i = 0; i < 4; i++)
        ww_simd_set_half(
            to, i,
            _mm512_mask_blend_epi64(mask >> 8 * i, ww_simd_half(clear, i), ww_simd_half(set, i)));
}

WW_INLINE void ww_simd_permute32(uint32_t *to, const uint32_t *from, const int32_t *index) {
    __m512i low = ww_simd_half(from, 0), high = ww_simd_half(from, 1);
    for (int i = 0; i < 2; i++)
        ww_simd_set_half(to, i, _mm512_permutex2var_epi32(low, ww_simd_half(index, i), high));
}

WW_INLINE void ww_simd_shift_lanes(uint32_t *to, const uint32_t *from) {
    __m512i low = ww_simd_half(from, 0), high = ww_simd_half(from, 1);
    ww_simd_set_half(to, 0, _mm512_mask_alignr_epi32(low, 0xfffe, low, low, 15));
    ww_simd_set_half(to, 1, _mm512_alignr_epi32(high, low, 15));
}

/* The bits of each lane, counted. */
WW_INLINE __m512i ww_simd_popcounts(__m512i lanes) {
    const __m512i of_nibble = _mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100);
    const __m512i nibble = _mm512_set1_epi8(15);
    __m512i bytes =
        _mm512_add_epi8(_mm512_shuffle_epi8(of_nibble, lanes & nibble),
                        _mm512_shuffle_epi8(of_nibble, _mm512_srli_epi32(lanes, 4) & nibble));
    return _mm512_madd_epi16(_mm512_maddubs_epi16(bytes, _mm512_set1_epi8(1)),
                             _mm512_set1_epi16(1));
}

WW_INLINE void ww_simd_count_earlier(int32_t *counts, const uint32_t *keys) {
    __m512i high = ww_simd_half(keys, 1), count = ww_simd_popcounts(_mm512_conflict_epi32(high));
#pragma GCC unroll 16
    for (int i = 0; i < 16; i++) {
        __mmask16 same = _mm512_cmpeq_epi32_mask(high, _mm512_set1_epi32((int)keys[i]));
        count = _mm512_mask_add_epi32(count, same, count, _mm512_set1_epi32(1));
    }
    ww_simd_set_half(counts, 0, ww_simd_popcounts(_mm512_conflict_epi32(ww_simd_half(keys, 0))));
    ww_simd_set_half(counts, 1, count);
}

/* The upper half is compared with each rotation of the lower. */
WW_INLINE uint32_t ww_simd_firsts(const uint32_t *keys) {
    __m512i low = ww_simd_half(keys, 0), high = ww_simd_half(keys, 1);
    __m512i turned[] = {low, _mm512_alignr_epi32(low, low, 4), _mm512_alignr_epi32(low, low, 8),
                        _mm512_alignr_epi32(low, low, 12)};
    for (int i = 0; i < 4; i++)
        turned[i] = _mm512_min_epu32(
            _mm512_min_epu32(high ^ turned[i], high ^ _mm512_shuffle_epi32(turned[i], 0x39)),
            _mm512_min_epu32(high ^ _mm512_shuffle_epi32(turned[i], 0x4e),
                             high ^ _mm512_shuffle_epi32(turned[i], 0x93)));
    __m512i nearest = _mm512_min_epu32(_mm512_min_epu32(turned[0], turned[1]),
                                       _mm512_min_epu32(turned[2], turned[3]));
    __m512i in_low = _mm512_conflict_epi32(low), in_high = _mm512_conflict_epi32(high);
    return _mm512_kunpackw(
        _mm512_mask_testn_epi32_mask(_mm512_test_epi32_mask(nearest, nearest), in_high, in_high),
        _mm512_testn_epi32_mask(in_low, in_low));
}

WW_INLINE uint32_t ww_simd_off_step(const uint32_t *lanes, uint32_t first, uint32_t step) {
    __m512i further = _mm512_mullo_epi32(WW_LANE_NUMBERS, _mm512_set1_epi32((int)step));
    return _mm512_cmpneq_epi32_mask(ww_simd_half(lanes, 0),
                                    _mm512_add_epi32(further, _mm512_set1_epi32((int)first)));
}

WW_INLINE void ww_simd_copy(void *to, const void *from, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes / 64; i++)
        ww_simd_set_half(to, i, ww_simd_half(from, i));
}

WW_INLINE void ww_simd_fill(void *to, uint64_t bits, size_t lane_bytes, size_t size_bytes) {
    __m512i lanes =
        lane_bytes == 8 ? _mm512_set1_epi64((int64_t)bits) : _mm512_set1_epi32((int)bits);
    for (size_t i = 0; i < size_bytes / 64; i++)
        ww_simd_set_half(to, i, lanes);
}

WW_INLINE void ww_simd_load_some(void *lanes, const void *memory, uint32_t mask,
                                 size_t lane_bytes) {
    if (lane_bytes == 4)
        ww_simd_set_half(lanes, 0, _mm512_maskz_loadu_epi32(mask, memory));
    for (size_t i = 0; lane_bytes == 8 && i < 2; i++)
        ww_simd_set_half(lanes, i,
                         _mm512_maskz_loadu_epi64(mask >> 8 * i, (const char *)memory + 64 * i));
}

WW_INLINE void ww_simd_store_some(void *memory, const void *lanes, uint32_t mask,
                                  size_t lane_bytes) {
    if (lane_bytes == 4)
        _mm512_mask_storeu_epi32(memory, mask, ww_simd_half(lanes, 0));
    for (size_t i = 0; lane_bytes == 8 && i < 2; i++)
        _mm512_mask_storeu_epi64((char *)memory + 64 * i, mask >> 8 * i, ww_simd_half(lanes, i));
}

WW_INLINE uint32_t ww_simd_differences(const uint32_t *a, const uint32_t *b, uint32_t wanted) {
    uint32_t differ = _mm512_cmpneq_epi32_mask(ww_simd_half(a, 0), ww_simd_half(b, 0));
    if (wanted >> 16)
        differ |= (uint32_t)_mm512_cmpneq_epi32_mask(ww_simd_half(a, 1), ww_simd_half(b, 1)) << 16;
    return wanted & differ;
}

WW_INLINE uint32_t ww_simd_select_bits(uint32_t *to, const uint32_t *a, const uint32_t *b,
                                       uint32_t flip, uint32_t wanted) {
    uint32_t some = 0;
    for (int i = 0; i <= (wanted >> 16 != 0); i++) {
        __m512i bits = ww_simd_half(a, i) & (ww_simd_half(b, i) ^ _mm512_set1_epi32((int)flip));
        ww_simd_set_half(to, i, bits);
        some |= (uint32_t)_mm512_test_epi32_mask(bits, bits) << 16 * i;
    }
    return wanted & some;
}

WW_INLINE void ww_simd_merge_bits(uint32_t *to, uint32_t held, const uint32_t *more,
                                  uint32_t wanted) {
    for (int i = 0; i <= (wanted >> 16 != 0); i++) {
        __m512i old = _mm512_maskz_mov_epi32(held >> 16 * i, ww_simd_half(to, i));
        ww_simd_set_half(to, i,
                         _mm512_mask_or_epi32(old, wanted >> 16 * i, old, ww_simd_half(more, i)));
    }
}

WW_INLINE uint64_t ww_simd_half_warps(const uint32_t *words, uint32_t wanted) {
    uint64_t halves = 0;
    for (int i = 0; i <= (wanted >> 16 != 0); i++)
        halves |= (uint64_t)_mm512_test_epi16_mask(ww_simd_half(words, i), ww_simd_half(words, i))
                  << 32 * i;
    return halves & _pdep_u64(wanted, UINT64_MAX / 3) * 3;
}
