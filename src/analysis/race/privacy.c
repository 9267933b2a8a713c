/* Privacy builds on what is known of the step before, in the same variable. Keeping clear is
 * shown against each earlier step, for all the threads of the block, active or not. */
#include "analysis/race/privacy.h"

#include <stdlib.h>

enum { SEARCHED_STEPS = 32, COVERING_STEPS = 4, COMPARED_STEPS = 24 };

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

static uint32_t unit_bytes_of(const ww_step *step, const ww_traits *traits) {
    return 1U << (step->key.area ? traits->global_shift : traits->shared_shift);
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
    if ((is_first ? !step->places
                  : before == WW_PRIVACY_ONE_LAYOUT && has_same_terms(previous, step)) &&
        keeps_apart(step, g, WW_MAX(spec->width_bytes, unit_bytes_of(step, traits))))
        return WW_PRIVACY_ONE_LAYOUT;
    return is_covered(step, previous, traits) ? WW_PRIVACY_FOUND : WW_PRIVACY_UNKNOWN;
}

typedef struct {
    int64_t first, end;
} span;

/* The bytes of an affine step, but for the axes that step by `pitch`. */
static span span_of(const ww_step *step, const ww_traits *traits, const ww_geometry *g,
                    int64_t pitch) {
    const int64_t extents[] = {g->extent.x, g->extent.y, g->extent.z};
    const int64_t base = (int32_t)step->key.term[0];
    span s = {base, base + ww_trait_of_step(traits, step)->spec->width_bytes};
    for (int axis = 0; axis < WW_AXES; axis++) {
        int64_t by = (int32_t)step->key.term[1 + axis];
        if (llabs(by) != pitch)
            *(by < 0 ? &s.first : &s.end) += by * (extents[axis] - 1);
    }
    return s;
}

static int64_t pitch_of(const ww_step *step) {
    int64_t pitch = 0;
    for (int axis = 0; axis < WW_AXES; axis++)
        pitch = WW_MAX(pitch, llabs((int32_t)step->key.term[1 + axis]));
    return pitch;
}

/* Either one ends before the other begins, or they lie in different columns of a matrix. Places
 * wrap at 32 bits, so they must not be too far apart. */
static bool are_disjoint(const ww_step *a, const ww_step *b, const ww_traits *traits,
                         const ww_geometry *g) {
    span x = span_of(a, traits, g, 0), y = span_of(b, traits, g, 0);
    if (WW_MAX(x.end, y.end) - WW_MIN(x.first, y.first) > UINT32_MAX)
        return false;
    if (x.end <= y.first || y.end <= x.first)
        return true;
    int64_t pitch = WW_MAX(pitch_of(a), pitch_of(b));
    x = span_of(a, traits, g, pitch);
    y = span_of(b, traits, g, pitch);
    int64_t column = pitch ? ((y.first - x.first) % pitch + pitch) % pitch : 0;
    return column >= x.end - x.first && column + (y.end - y.first) <= pitch;
}

static bool is_affine(const ww_step *step, const ww_traits *traits) {
    return !step->places && !ww_trait_of_step(traits, step)->spec->bulk;
}

bool ww_keeps_clear(const ww_step *step, const ww_traits *traits, const ww_geometry *g) {
    const ww_access_spec *spec = ww_trait_of_step(traits, step)->spec;
    if (!is_affine(step, traits))
        return false;
    bool is_spread = keeps_apart(step, g, WW_MAX(spec->width_bytes, unit_bytes_of(step, traits)));
    if (spec->kind != WW_ACCESS_LOAD && !is_spread && !is_one_thread(&step->lanes))
        return false;
    const ww_step *at = step;
    for (int i = 0; !ww_step_is_first(at); i++) {
        if (i == COMPARED_STEPS || !(at = previous_of(at)))
            return false;
        const ww_access_spec *earlier = ww_trait_of_step(traits, at)->spec;
        if (earlier->kind == WW_ACCESS_LOAD && spec->kind == WW_ACCESS_LOAD)
            continue;
        if (!is_affine(at, traits) || !((is_spread && has_same_terms(at, step) &&
                                         earlier->width_bytes <= spec->width_bytes) ||
                                        are_disjoint(at, step, traits, g)))
            return false;
    }
    return true;
}
