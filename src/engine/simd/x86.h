/* What the AVX2 and AVX-512 forms of simd.h share. */
#pragma once

#include <immintrin.h>

WW_INLINE __m256i ww_simd_load(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

WW_INLINE void ww_simd_store(void *to, __m256i value) {
    _mm256_storeu_si256((__m256i *)to, value);
}

WW_INLINE bool ww_simd_same_tail(const void *a, const void *b) {
    return _mm256_testz_si256(_mm256_xor_si256(ww_simd_load(a), ww_simd_load(b)),
                              _mm256_setr_epi64x(0, -1, -1, -1));
}

WW_INLINE bool ww_simd_are_apart(const void *a, const void *b) {
    return _mm256_testz_si256(ww_simd_load(a), ww_simd_load(b));
}
