/* Small integer and bit-set operations. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Runs the next statement with `index` at each set bit of a 32-bit word, lowest first. */
#define WW_EACH_BIT(index, word)                                                                   \
    for (uint32_t index##_left = (word), index;                                                    \
         index##_left && ((index) = __builtin_ctz(index##_left), true);                            \
         index##_left &= index##_left - 1)

static inline uint64_t ww_divide_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit;
}

static inline uint64_t ww_round_up(uint64_t value, uint64_t unit) {
    return ww_divide_up(value, unit) * unit;
}

static inline uint64_t ww_common_divisor(uint64_t a, uint64_t b) {
    return b ? ww_common_divisor(b, a % b) : a;
}

static inline bool ww_bit_test(const uint64_t *words, uint32_t bit) {
    return words[bit / 64] >> bit % 64 & 1;
}

static inline void ww_bit_set(uint64_t *words, uint32_t bit) {
    words[bit / 64] |= 1ULL << bit % 64;
}

static inline void ww_bit_clear(uint64_t *words, uint32_t bit) {
    words[bit / 64] &= ~(1ULL << bit % 64);
}
