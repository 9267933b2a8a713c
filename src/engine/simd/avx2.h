/* simd.h with AVX2. */
#pragma once

#include "engine/simd/one_by_one.h"
#include "engine/simd/x86.h"

WW_INLINE uint32_t ww_simd_mask32(const int32_t *lanes) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i += 8)
        mask |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(ww_simd_load(lanes + i))) << i;
    return mask;
}

WW_INLINE uint32_t ww_simd_mask64(const int64_t *lanes) {
    uint32_t mask = 0;
    for (int i = 0; i < 32; i += 4)
        mask |= (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(ww_simd_load(lanes + i))) << i;
    return mask;
}

WW_INLINE void ww_simd_blend32(uint32_t *to, const uint32_t *set, const uint32_t *clear,
                               uint32_t mask) {
    __m256i bits =
        _mm256_sllv_epi32(_mm256_set1_epi32((int)mask), _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
    for (int i = 0; i < 32; i += 8) {
        __m256 choice = _mm256_castsi256_ps(_mm256_slli_epi32(bits, 24 - i));
        _mm256_storeu_ps((float *)to + i,
                         _mm256_blendv_ps(_mm256_loadu_ps((const float *)clear + i),
                                          _mm256_loadu_ps((const float *)set + i), choice));
    }
}

WW_INLINE void ww_simd_blend64(uint64_t *to, const uint64_t *set, const uint64_t *clear,
                               uint32_t mask) {
    __m256i bits = _mm256_sllv_epi64(_mm256_set1_epi64x(mask), _mm256_setr_epi64x(3, 2, 1, 0));
    for (int i = 0; i < 32; i += 4) {
        __m256d choice = _mm256_castsi256_pd(_mm256_slli_epi64(bits, 60 - i));
        _mm256_storeu_pd((double *)to + i,
                         _mm256_blendv_pd(_mm256_loadu_pd((const double *)clear + i),
                                          _mm256_loadu_pd((const double *)set + i), choice));
    }
}

WW_INLINE void ww_simd_permute32(uint32_t *to, const uint32_t *from, const int32_t *index) {
    const float *source = (const float *)from;
    for (int i = 0; i < 32; i += 8) {
        __m256i lanes = ww_simd_load(index + i);
        __m256 odd = _mm256_castsi256_ps(_mm256_slli_epi32(lanes, 28)), half[2];
        for (size_t h = 0; h < 2; h++)
            half[h] = _mm256_blendv_ps(
                _mm256_permutevar8x32_ps(_mm256_loadu_ps(source + 16 * h), lanes),
                _mm256_permutevar8x32_ps(_mm256_loadu_ps(source + 16 * h + 8), lanes), odd);
        __m256 upper = _mm256_castsi256_ps(_mm256_slli_epi32(lanes, 27));
        _mm256_storeu_ps((float *)to + i, _mm256_blendv_ps(half[0], half[1], upper));
    }
}

WW_INLINE void ww_simd_count_earlier(int32_t *counts, const uint32_t *keys) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i key[4], count[4] = {{0}};
    for (size_t v = 0; v < 4; v++)
        key[v] = ww_simd_load(keys + 8 * v);
#pragma GCC unroll 31
    for (int earlier = 0; earlier < 31; earlier++) {
        __m256i other = _mm256_set1_epi32((int)keys[earlier]);
        __m256i later = _mm256_cmpgt_epi32(lanes, _mm256_set1_epi32(earlier % 8));
        int own = earlier / 8;
        count[own] = _mm256_sub_epi32(count[own],
                                      _mm256_and_si256(later, _mm256_cmpeq_epi32(key[own], other)));
        for (int v = own + 1; v < 4; v++)
            count[v] = _mm256_sub_epi32(count[v], _mm256_cmpeq_epi32(key[v], other));
    }
    for (size_t v = 0; v < 4; v++)
        ww_simd_store(counts + 8 * v, count[v]);
}

WW_INLINE void ww_simd_shift_lanes(uint32_t *to, const uint32_t *from) {
    const __m256i rotation = _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6);
    __m256i carried = ww_simd_load(from);
    for (int i = 0; i < 32; i += 8) {
        __m256i rotated = _mm256_permutevar8x32_epi32(ww_simd_load(from + i), rotation);
        ww_simd_store(to + i, _mm256_blend_epi32(rotated, carried, 1));
        carried = rotated;
    }
}

WW_INLINE void ww_simd_copy(void *to, const void *from, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += 32)
        ww_simd_store((char *)to + at, ww_simd_load((const char *)from + at));
}

WW_INLINE void ww_simd_fill(void *to, uint64_t bits, size_t lane_bytes, size_t size_bytes) {
    __m256i lanes =
        lane_bytes == 8 ? _mm256_set1_epi64x((int64_t)bits) : _mm256_set1_epi32((int)bits);
    for (size_t at = 0; at < size_bytes; at += 32)
        ww_simd_store((char *)to + at, lanes);
}

WW_INLINE uint32_t ww_simd_off_step(const uint32_t *lanes, uint32_t first, uint32_t step) {
    __m256i further =
        _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32((int)step));
    uint32_t on_step = 0;
    for (uint32_t i = 0; i < 16; i += 8) {
        __m256i due = _mm256_add_epi32(further, _mm256_set1_epi32((int)(first + i * step)));
        on_step |= (uint32_t)_mm256_movemask_ps(
                       _mm256_castsi256_ps(_mm256_cmpeq_epi32(due, ww_simd_load(lanes + i))))
                   << i;
    }
    return on_step ^ UINT16_MAX;
}

WW_INLINE uint32_t ww_simd_differences(const uint32_t *a, const uint32_t *b, uint32_t wanted) {
    uint32_t same = 0;
    for (unsigned i = 0; (uint64_t)wanted >> i; i += 8) {
        __m256i equal = _mm256_cmpeq_epi32(ww_simd_load(a + i), ww_simd_load(b + i));
        same |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(equal)) << i;
    }
    return wanted & ~same;
}

WW_INLINE uint32_t ww_simd_select_bits(uint32_t *to, const uint32_t *a, const uint32_t *b,
                                       uint32_t flip, uint32_t wanted) {
    uint32_t zeros = 0;
    for (unsigned i = 0; (uint64_t)wanted >> i; i += 8) {
        __m256i bits = ww_simd_load(a + i) & (ww_simd_load(b + i) ^ _mm256_set1_epi32((int)flip));
        __m256i is_zero = _mm256_cmpeq_epi32(bits, _mm256_setzero_si256());
        ww_simd_store(to + i, bits);
        zeros |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(is_zero)) << i;
    }
    return wanted & ~zeros;
}

WW_INLINE bool ww_simd_has_nan(const double *lanes) {
    __m256d nans = _mm256_setzero_pd();
    for (int i = 0; i < 32; i += 8)
        nans = _mm256_or_pd(nans, _mm256_cmp_pd(_mm256_loadu_pd(lanes + i),
                                                _mm256_loadu_pd(lanes + i + 4), _CMP_UNORD_Q));
    return _mm256_movemask_pd(nans);
}

WW_INLINE void ww_simd_load_some(void *lanes, const void *memory, uint32_t mask,
                                 size_t lane_bytes) {
    __m256i shifts = lane_bytes == 8 ? _mm256_setr_epi32(31, 31, 30, 30, 29, 29, 28, 28)
                                     : _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    for (size_t at = 0; at < 16 * lane_bytes; at += 32) {
        __m256i chosen =
            _mm256_sllv_epi32(_mm256_set1_epi32((int)(mask >> at / lane_bytes)), shifts);
        ww_simd_store((char *)lanes + at,
                      _mm256_maskload_epi32((const int *)memory + at / 4, chosen));
    }
}
