/* Every rule comes down to finding the lanes that are first to hold some key. */
#include "analysis/cost.h"

#include "base/bits.h"
#include "engine/arith/formats.h"
#include "engine/simd.h"

enum { LANES = 32, BANKS = 32, SECTOR_BYTES = 32, WAVEFRONT_BYTES = 128 };

/* Gives each inactive lane a key of its own. Offsets end well below these. */
WW_INLINE void set_apart(uint32_t *distinct, const uint32_t *keys, uint32_t lanes) {
    uint32_t unused[LANES];
    for (uint32_t lane = 0; lane < LANES; lane++)
        unused[lane] = UINT32_MAX - lane;
    ww_simd_blend32(distinct, keys, unused, lanes);
}

/* For each active lane, how many earlier active lanes hold its key. */
WW_INLINE void count_earlier(int32_t *counts, const uint32_t *keys, uint32_t lanes, bool fast) {
    uint32_t distinct[LANES];
    if (fast) {
        set_apart(distinct, keys, lanes);
        ww_simd_count_earlier(counts, distinct);
        return;
    }
    for (uint32_t lane = 0; lane < LANES; lane++) {
        counts[lane] = 0;
        WW_EACH_BIT (earlier, lanes & ((1U << lane) - 1))
            counts[lane] += keys[earlier] == keys[lane];
    }
}

/* The bits in which each lane's offset differs from that of the active lane before it. False if any
 * is less than the one before: otherwise lanes that share anything are next to each other. */
WW_INLINE bool find_changes(uint32_t *changes, const uint32_t *offsets, uint32_t lanes) {
    uint32_t before[LANES], falls[LANES];
    int32_t previous[LANES];
    if (lanes == UINT32_MAX) {
        ww_simd_shift_lanes(before, offsets);
    } else {
        /* The exponent of a float finds the top bit, once no carry can reach that. */
        for (int lane = 0; lane < LANES; lane++) {
            uint32_t earlier = lanes & ((1U << lane) - 1);
            previous[lane] =
                (int32_t)((ww_float_bits((float)(int32_t)(earlier & ~(earlier >> 1))) >> 23) + 1) &
                31;
        }
        ww_simd_permute32(before, offsets, previous);
    }
    for (int lane = 0; lane < LANES; lane++) {
        changes[lane] = offsets[lane] ^ before[lane];
        falls[lane] = offsets[lane] ^ WW_MAX(offsets[lane], before[lane]);
    }
    return !(ww_simd_test(falls, UINT32_MAX) & lanes & (lanes - 1));
}

WW_INLINE uint32_t firsts_by_changes(const uint32_t *changes, unsigned unit_shift, uint32_t lanes) {
    return (ww_simd_test(changes, UINT32_MAX << unit_shift) | (lanes & -lanes)) & lanes;
}

/* The active lanes that are the first to hold their offset divided by `unit`. */
WW_INLINE uint32_t firsts(const uint32_t *offsets, unsigned unit_shift, uint32_t lanes, bool fast) {
    uint32_t keys[LANES], found = 0;
    int32_t counts[LANES];
    for (int lane = 0; lane < LANES; lane++)
        keys[lane] = offsets[lane] >> unit_shift;
    if (fast) {
        set_apart(keys, keys, lanes);
        return ww_simd_firsts(keys) & lanes;
    }
    count_earlier(counts, keys, lanes, false);
    WW_EACH_BIT (lane, lanes)
        found |= (uint32_t)!counts[lane] << lane;
    return found;
}

/* The same, quicker when the offsets never fall. */
WW_INLINE uint32_t firsts_if_sorted(const uint32_t *offsets, unsigned unit_shift, uint32_t lanes,
                                    bool fast) {
    uint32_t changes[LANES];
    return fast && find_changes(changes, offsets, lanes)
               ? firsts_by_changes(changes, unit_shift, lanes)
               : firsts(offsets, unit_shift, lanes, fast);
}

WW_INLINE uint32_t distinct(const uint32_t *offsets, unsigned unit_shift, uint32_t lanes,
                            bool fast) {
    return __builtin_popcount(firsts(offsets, unit_shift, lanes, fast));
}

WW_INLINE ww_cost global_cost(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes,
                              bool fast) {
    uint32_t sectors, addresses = __builtin_popcount(lanes), changes[LANES];
    if (fast && addresses == 1) {
        sectors = 1;
    } else if (rule.kind == WW_ACCESS_ATOMIC) {
        /* Lanes that share an address take turns, and each turn counts its sectors again. */
        int32_t turns[LANES];
        uint32_t keys[LANES];
        count_earlier(turns, offsets, lanes, fast);
        for (int lane = 0; lane < LANES; lane++)
            keys[lane] = offsets[lane] / SECTOR_BYTES * LANES + turns[lane];
        sectors = distinct(keys, 0, lanes, fast);
    } else if (fast && find_changes(changes, offsets, lanes)) {
        sectors = __builtin_popcount(firsts_by_changes(changes, 5, lanes));
        addresses = __builtin_popcount(firsts_by_changes(changes, 0, lanes));
    } else {
        sectors = distinct(offsets, 5, lanes, fast);
        if (sectors == 1)
            addresses = 1;
        else if (sectors < addresses)
            addresses = distinct(offsets, 0, lanes, fast);
    }
    return (ww_cost){sectors, ww_divide_up((uint64_t)addresses * rule.width_bytes, SECTOR_BYTES)};
}

/* Word w of lane l lies at byte 128 w + 4 l, so eight lanes share a sector. */
WW_INLINE ww_cost local_cost(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes,
                             bool fast) {
    uint32_t keys[LANES], words = WW_MAX(rule.width_bytes / 4, 1), octets = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        keys[lane] = offsets[lane] / 4 * 4 + lane / 8;
    for (int shift = 0; shift < LANES; shift += 8)
        octets += (lanes >> shift & 0xff) != 0;
    return (ww_cost){distinct(keys, 0, lanes, fast) * words, octets * words};
}

WW_INLINE uint32_t count_bits(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = (bits + (bits >> 4)) & 0x0f0f0f0f;
    bits += bits >> 8;
    return (bits + (bits >> 16)) & 0x3f;
}

/* The most lanes in any one bank. Each bank's lanes are those that agree with it in every bit. */
WW_INLINE uint32_t fullest_bank(const uint32_t *offsets, unsigned unit_shift, uint32_t lanes) {
    enum { BANK_BITS = 5 };
    uint32_t with_bit[BANK_BITS], most = 0;
    for (unsigned bit = 0; bit < BANK_BITS; bit++)
        with_bit[bit] = bit + 2 < unit_shift ? 0 : ww_simd_test(offsets, 4U << bit);
    for (uint32_t bank = 0; bank < BANKS; bank++) {
        uint32_t members = lanes;
        for (unsigned bit = 0; bit < BANK_BITS; bit++)
            members &= with_bit[bit] ^ ((bank >> bit & 1) - 1);
        most = WW_MAX(most, count_bits(members));
    }
    return most;
}

/* The most distinct words in any one bank. */
WW_INLINE uint32_t deepest_bank(const uint32_t *offsets, unsigned unit_shift, uint32_t lanes,
                                bool fast) {
    uint32_t banks = 0;
    for (uint32_t lane = 0; fast && lane < LANES; lane++)
        banks |= (lanes >> lane & 1) << (offsets[lane] % WAVEFRONT_BYTES >> unit_shift);
    if (fast && __builtin_popcount(banks) == __builtin_popcount(lanes))
        return 1;
    lanes = firsts_if_sorted(offsets, unit_shift, lanes, fast);
    if (fast)
        return __builtin_popcount(banks) == __builtin_popcount(lanes)
                   ? 1
                   : fullest_bank(offsets, unit_shift, lanes);
    uint32_t depth[BANKS] = {0}, deepest = 0;
    WW_EACH_BIT (lane, lanes) {
        uint32_t here = ++depth[offsets[lane] % WAVEFRONT_BYTES >> unit_shift];
        deepest = WW_MAX(deepest, here);
    }
    return deepest;
}

/* Whether every active lane has the address of lane ^ distance, or that lane is inactive. */
WW_INLINE bool is_paired(const uint32_t *offsets, uint32_t lanes, unsigned distance) {
    WW_EACH_BIT (lane, lanes)
        if (lanes >> (lane ^ distance) & 1 && offsets[lane] != offsets[lane ^ distance])
            return false;
    return true;
}

WW_INLINE ww_cost shared_cost(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes,
                              bool fast) {
    if (rule.width_bytes <= 4)
        return (ww_cost){deepest_bank(offsets, 2, lanes, fast), 1};
    uint32_t group = WAVEFRONT_BYTES / rule.width_bytes;
    if (rule.kind == WW_ACCESS_LOAD &&
        (is_paired(offsets, lanes, 1) || is_paired(offsets, lanes, 2)))
        group *= 2;
    ww_cost total = {0, 0};
    for (uint32_t first = 0; first < LANES; first += group) {
        uint32_t members = lanes & (uint32_t)((1ULL << group) - 1) << first;
        total.cost +=
            members ? deepest_bank(offsets, __builtin_ctz(rule.width_bytes), members, fast) : 0;
        total.ideal += members != 0;
    }
    return total;
}

WW_INLINE ww_cost cost_of(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes, bool fast) {
    switch (rule.space) {
    case WW_TRAFFIC_GLOBAL:
        return global_cost(rule, offsets, lanes, fast);
    case WW_TRAFFIC_SHARED:
        return shared_cost(rule, offsets, lanes, fast);
    case WW_TRAFFIC_LOCAL:
        return local_cost(rule, offsets, lanes, fast);
    default:
        return (ww_cost){__builtin_popcount(firsts_if_sorted(offsets, 0, lanes, fast)), 1};
    }
}

ww_cost ww_cost_plain(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes) {
    return cost_of(rule, offsets, lanes, false);
}

ww_cost ww_cost_fast(ww_cost_rule rule, const uint32_t *offsets, uint32_t lanes) {
    return cost_of(rule, offsets, lanes, true);
}
