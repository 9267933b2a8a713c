/* Each proof builds on what is known of the step before, in the same variable. */
#include "analysis/race/privacy.h"

#include <stdlib.h>

enum { SEARCHED_STEPS = 32, COVERING_STEPS = 4 };

/* The nearest step before it in the same variable, or NULL when that is far or there is none. */
static const ww_step *previous_of(const ww_step *step) {
    const ww_step *at = step->parent;
    for (int i = 0; at && i < SEARCHED_STEPS; i++, at = at->parent)
        if (at->variable == step->variable)
            return at;
    return NULL;
}

static bool is_one_thread(const ww_mask *mask) {
    uint32_t lanes = mask->lanes[__builtin_ctz(mask->warps)];
    return !(mask->warps & (mask->warps - 1)) && !(lanes & (lanes - 1));
}

/* Whether affine places keep all the threads of the block this far apart: each axis steps over all
 * that the axes with smaller steps cover. */
static bool keeps_apart(const ww_step *step, const ww_geometry *g, uint32_t apart_bytes) {
    const uint32_t extents[] = {g->extent.x, g->extent.y, g->extent.z};
    uint64_t steps[WW_AXES], whole = 0;
    for (int axis = 0; axis < WW_AXES; axis++) {
        steps[axis] = llabs((int32_t)step->key.term[1 + axis]);
        whole += steps[axis] * extents[axis];
    }
    for (int axis = 0; axis < WW_AXES; axis++) {
        uint64_t covered = apart_bytes;
        for (int other = 0; other < WW_AXES; other++)
            if (other != axis && steps[other] <= steps[axis])
                covered += steps[other] * (extents[other] - 1);
        if (extents[axis] > 1 && steps[axis] < covered)
            return false;
    }
    return whole <= UINT32_MAX;
}

static bool has_same_terms(const ww_step *a, const ww_step *b) {
    return !a->places && !b->places && !memcmp(a->key.term, b->key.term, sizeof a->key.term);
}

/* Whether each lane of `step` was at the same place in `earlier`. */
static bool covers(const ww_step *earlier, const ww_step *step) {
    const uint32_t warps = step->lanes.warps, *places = step->places;
    uint32_t others[WW_MAX_WARPS];
    if (!(places ? earlier->places != NULL : has_same_terms(earlier, step)) ||
        warps & ~earlier->lanes.warps ||
        ww_simd_select_bits(others, step->lanes.lanes, earlier->lanes.lanes, UINT32_MAX, warps))
        return false;
    WW_EACH_BIT (warp, places ? warps : 0) {
        size_t row = __builtin_popcount(earlier->lanes.warps & ((1U << warp) - 1));
        if (ww_simd_differences(earlier->places + row * WW_WARP_LANES, places,
                                step->lanes.lanes[warp]))
            return false;
        places += WW_WARP_LANES;
    }
    return true;
}

static bool is_covered(const ww_step *step, const ww_step *earlier, const ww_traits *traits) {
    uint32_t bytes = ww_trait_of_step(traits, step)->used_bytes;
    for (int i = 0; earlier && i < COVERING_STEPS; i++, earlier = previous_of(earlier)) {
        const ww_trait *trait = ww_trait_of_step(traits, earlier);
        if (!(bytes & ~trait->used_bytes) && !trait->spec->bulk && covers(earlier, step))
            return true;
    }
    return false;
}

ww_privacy ww_privacy_of(const ww_step *step, const ww_traits *traits, const ww_geometry *g) {
    const ww_access_spec *spec = ww_trait_of_step(traits, step)->spec;
    bool is_first = ww_step_is_first(step);
    const ww_step *previous = is_first ? NULL : previous_of(step);
    ww_privacy before = previous ? previous->privacy : WW_PRIVACY_UNKNOWN;
    if (spec->bulk || (!is_first && before == WW_PRIVACY_UNKNOWN))
        return WW_PRIVACY_UNKNOWN;
    if (is_one_thread(&step->lanes) &&
        (is_first || (before == WW_PRIVACY_ONE_THREAD &&
                      ww_mask_first(&previous->lanes) == ww_mask_first(&step->lanes))))
        return WW_PRIVACY_ONE_THREAD;
    uint32_t unit_bytes = 1U << (step->key.area ? traits->global_shift : traits->shared_shift);
    if ((is_first ? !step->places
                  : before == WW_PRIVACY_ONE_LAYOUT && has_same_terms(previous, step)) &&
        keeps_apart(step, g, WW_MAX(spec->width_bytes, unit_bytes)))
        return WW_PRIVACY_ONE_LAYOUT;
    return is_covered(step, previous, traits) ? WW_PRIVACY_FOUND : WW_PRIVACY_UNKNOWN;
}
