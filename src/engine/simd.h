/* The few steps that compilers do not vectorise from plain C: moving between lanes, bit masks and
 * memory. The engine is built once for each file of simd/, and the best build is chosen at run
 * time. Arrays hold the 32 lanes of a warp unless a comment says otherwise. */
#pragma once

#include "base/bits.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* For what lane loops call, since a call stops the vectoriser, and for templates. */
#define WW_INLINE static inline __attribute__((always_inline))

/* For the rare half of a hot function, which would otherwise cost the usual half its registers. */
#define WW_NOINLINE static __attribute__((noinline))

/* Before a loop whose lanes do not depend on each other, although its arrays may be the same. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define WW_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define WW_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

/* The top bits of the lanes, as a mask. */
WW_INLINE uint32_t ww_simd_mask32(const int32_t *lanes);
WW_INLINE uint32_t ww_simd_mask64(const int64_t *lanes);
/* The lanes that have any of these bits. */
WW_INLINE uint32_t ww_simd_test(const uint32_t *lanes, uint32_t bits);
WW_INLINE bool ww_simd_has_nan(const double *lanes);

/* to = mask ? set : clear. `to` may be either source. */
WW_INLINE void ww_simd_blend32(uint32_t *to, const uint32_t *set, const uint32_t *clear,
                               uint32_t mask);
WW_INLINE void ww_simd_blend64(uint64_t *to, const uint64_t *set, const uint64_t *clear,
                               uint32_t mask);
/* to[lane] = from[index[lane]], for indices below 32. `to` must not be `from`. */
WW_INLINE void ww_simd_permute32(uint32_t *to, const uint32_t *from, const int32_t *index);
/* to[lane] = from[lane - 1]; lane 0 keeps its own. */
WW_INLINE void ww_simd_shift_lanes(uint32_t *to, const uint32_t *from);

/* For each lane, how many earlier lanes hold the same key. */
WW_INLINE void ww_simd_count_earlier(int32_t *counts, const uint32_t *keys);
/* The lanes whose key no earlier lane holds. */
WW_INLINE uint32_t ww_simd_firsts(const uint32_t *keys);
/* Those of 16 lanes that are not `first` plus their number times `step`. */
WW_INLINE uint32_t ww_simd_off_step(const uint32_t *lanes, uint32_t first, uint32_t step);

/* For a constant size that is a multiple of 64 bytes. A fill repeats the low 4 or 8 of `bits`. */
WW_INLINE void ww_simd_copy(void *to, const void *from, size_t size_bytes);
WW_INLINE void ww_simd_fill(void *to, uint64_t bits, size_t lane_bytes, size_t size_bytes);

/* These move 16 lanes of 4 or 8 bytes that lie side by side, and touch no memory for a lane outside
 * the mask. A load may change all 16. */
WW_INLINE void ww_simd_load_some(void *lanes, const void *memory, uint32_t mask, size_t lane_bytes);
WW_INLINE void ww_simd_store_some(void *memory, const void *lanes, uint32_t mask,
                                  size_t lane_bytes);

/* Whether two vectors of four 64-bit words agree in all but the first. */
WW_INLINE bool ww_simd_same_tail(const void *a, const void *b);

/* Whether two such vectors have no bit in common. */
WW_INLINE bool ww_simd_are_apart(const void *a, const void *b);

/* These work on a word for each warp of a block, and may leave out those that are not `wanted`. */

/* The wanted words in which two arrays differ. */
WW_INLINE uint32_t ww_simd_differences(const uint32_t *a, const uint32_t *b, uint32_t wanted);
/* to = a & (b ^ flip). Returns the wanted words that are then not 0. */
WW_INLINE uint32_t ww_simd_select_bits(uint32_t *to, const uint32_t *a, const uint32_t *b,
                                       uint32_t flip, uint32_t wanted);
/* to = (to, or 0 outside `held`) | (more, or 0 outside `wanted`). Other words may change. */
WW_INLINE void ww_simd_merge_bits(uint32_t *to, uint32_t held, const uint32_t *more,
                                  uint32_t wanted);

/* Two bits for each wanted word: whether its lower half is not 0, and its upper. */
WW_INLINE uint64_t ww_simd_half_warps(const uint32_t *words, uint32_t wanted);

#if defined __AVX512F__
#include "engine/simd/avx512.h"
#elif defined __AVX2__
#include "engine/simd/avx2.h"
#else
#include "engine/simd/portable.h"
#endif
