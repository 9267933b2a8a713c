/* The counting rules: known patterns, and the SIMD forms against the plain ones on random warps. */
#include "analysis/cost.h"
#include "unit.h"

enum { LANES = 32, RANDOM_WARPS = 200000 };

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return *seed >> 32;
}

WW_TEST(strides_cost_what_the_rules_say) {
    static const struct {
        ww_cost_rule rule;
        uint32_t first, step, lanes;
        ww_cost expected;
    } cases[] = {
        {{WW_TRAFFIC_GLOBAL, WW_ACCESS_LOAD, 4}, 0, 4, UINT32_MAX, {4, 4}},
        {{WW_TRAFFIC_GLOBAL, WW_ACCESS_LOAD, 4}, 4, 4, UINT32_MAX, {5, 4}},
        {{WW_TRAFFIC_GLOBAL, WW_ACCESS_LOAD, 4}, 0, 0, UINT32_MAX, {1, 1}},
        {{WW_TRAFFIC_GLOBAL, WW_ACCESS_STORE, 4}, 0, 128, 0xFFFF, {16, 2}},
        {{WW_TRAFFIC_GLOBAL, WW_ACCESS_ATOMIC, 4}, 0, 0, UINT32_MAX, {32, 4}},
        {{WW_TRAFFIC_SHARED, WW_ACCESS_LOAD, 4}, 0, 128, UINT32_MAX, {32, 1}},
        {{WW_TRAFFIC_SHARED, WW_ACCESS_LOAD, 4}, 0, 132, UINT32_MAX, {1, 1}},
        {{WW_TRAFFIC_SHARED, WW_ACCESS_LOAD, 16}, 0, 0, UINT32_MAX, {2, 2}},
        {{WW_TRAFFIC_SHARED, WW_ACCESS_STORE, 16}, 0, 0, UINT32_MAX, {4, 4}},
        {{WW_TRAFFIC_LOCAL, WW_ACCESS_LOAD, 8}, 16, 0, UINT32_MAX, {8, 8}},
        {{WW_TRAFFIC_LOCAL, WW_ACCESS_LOAD, 4}, 16, 4, UINT32_MAX, {32, 4}},
        {{WW_TRAFFIC_CONSTANT, WW_ACCESS_LOAD, 4}, 0, 4, 0x7, {3, 1}},
    };
    for (size_t i = 0; i < WW_COUNT_OF(cases); i++) {
        uint32_t offsets[LANES];
        for (uint32_t lane = 0; lane < LANES; lane++)
            offsets[lane] = cases[i].first + lane * cases[i].step;
        ww_cost cost = ww_cost_plain(cases[i].rule, offsets, cases[i].lanes);
        if (cost.cost != cases[i].expected.cost || cost.ideal != cases[i].expected.ideal)
            fail_msg("case %zu costs %u, ideally %u", i, cost.cost, cost.ideal);
    }
}

/* Strided, repeated or scattered, anywhere in a window. Inactive lanes hold anything. */
static void fill_offsets(uint64_t *seed, uint32_t width_bytes, uint32_t lanes, uint32_t *offsets) {
    uint32_t first = next_random(seed) % (3U << 30) / width_bytes >> next_random(seed) % 32;
    uint32_t step = next_random(seed) % 70 >> next_random(seed) % 6;
    uint32_t repeat = next_random(seed) % 3, scatter = (1U << next_random(seed) % 20) >> 8;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t index = first + (lane >> repeat) * step + next_random(seed) % (scatter + 1);
        offsets[lane] = lanes >> lane & 1 ? index * width_bytes : next_random(seed);
    }
}

WW_TEST(the_fast_forms_equal_the_plain_ones) {
    static const ww_access_kind kinds[] = {WW_ACCESS_LOAD, WW_ACCESS_STORE, WW_ACCESS_ATOMIC};
    uint64_t seed = 1;
    for (int i = 0; i < RANDOM_WARPS; i++) {
        ww_cost_rule rule = {i % WW_TRAFFIC_TEXTURE, kinds[next_random(&seed) % WW_COUNT_OF(kinds)],
                             1U << next_random(&seed) % 5};
        uint32_t lanes = UINT32_MAX, offsets[LANES];
        for (uint32_t thinned = next_random(&seed) % 8; thinned > 3; thinned--)
            lanes &= next_random(&seed);
        lanes |= 1U << next_random(&seed) % LANES;
        fill_offsets(&seed, rule.width_bytes, lanes, offsets);
        ww_cost plain = ww_cost_plain(rule, offsets, lanes);
        ww_cost fast = ww_cost_fast(rule, offsets, lanes);
        if (plain.cost != fast.cost || plain.ideal != fast.ideal || plain.cost < plain.ideal)
            fail_msg("warp %d: %u (ideally %u) plain, %u (%u) fast", i, plain.cost, plain.ideal,
                     fast.cost, fast.ideal);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(strides_cost_what_the_rules_say),
                                       cmocka_unit_test(the_fast_forms_equal_the_plain_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
