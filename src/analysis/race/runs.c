/* Runs start where a bit mask says that a lane does not follow the one before. */
#include "analysis/race/runs.h"

#include "engine/pattern.h"

enum { HALF_WARP = WW_WARP_LANES / 2 };

typedef struct {
    ww_lane_run *end;
    uint32_t width_bytes;
    uint64_t last_offset; /* of the last lane so far */
    unsigned next_thread; /* that would follow it */
} list;

WW_INLINE void add_run(list *l, uint32_t offset, unsigned thread, unsigned count) {
    if (__builtin_expect(offset == l->last_offset, 0)) {
        offset += l->width_bytes;
        thread++;
        if (!--count)
            return;
    }
    if (offset == l->last_offset + l->width_bytes && thread == l->next_thread)
        l->end[-1].count += count;
    else
        *l->end++ = (ww_lane_run){offset, thread, count};
    l->last_offset = offset + (count - 1) * l->width_bytes;
    l->next_thread = thread + count;
}

WW_INLINE unsigned run_length(uint32_t following, unsigned lane) {
    return __builtin_ctz(~(following >> lane >> 1)) + 1;
}

/* For lanes whose places, active or not, are side by side. */
WW_INLINE void add_row(list *l, uint32_t offset, unsigned thread, uint32_t lanes) {
    uint32_t following = lanes & lanes << 1;
    WW_EACH_BIT (lane, lanes & ~following)
        add_run(l, offset + lane * l->width_bytes, thread + lane, run_length(following, lane));
}

/* For a full warp in which no lane follows or repeats the one before. */
WW_INLINE void add_scattered(list *l, const uint32_t *offsets, unsigned thread) {
    add_run(l, offsets[0], thread, 1);
    ww_lane_run *restrict runs = l->end;
    for (unsigned lane = 1; lane < WW_WARP_LANES; lane++)
        runs[lane - 1] = (ww_lane_run){offsets[lane], thread + lane, 1};
    l->end += WW_WARP_LANES - 1;
    l->last_offset = offsets[WW_WARP_LANES - 1];
    l->next_thread = thread + WW_WARP_LANES;
}

WW_INLINE void add_warp(list *l, const uint32_t *offsets, unsigned thread, uint32_t lanes) {
    uint32_t steps[WW_WARP_LANES], surplus[WW_WARP_LANES];
    ww_simd_shift_lanes(steps, offsets);
    for (int lane = 0; lane < WW_WARP_LANES; lane++) {
        steps[lane] = offsets[lane] - steps[lane];
        surplus[lane] = steps[lane] - l->width_bytes;
    }
    lanes &= ww_simd_test(steps, UINT32_MAX) | ~(lanes << 1);
    uint32_t following = lanes & lanes << 1 & ~ww_simd_test(surplus, UINT32_MAX);
    if (lanes == UINT32_MAX && !following) {
        add_scattered(l, offsets, thread);
        return;
    }
    WW_EACH_BIT (lane, lanes & ~following)
        add_run(l, offsets[lane], thread + lane, run_length(following, lane));
}

size_t ww_lane_runs_of(const ww_access *access, const ww_geometry *g,
                       ww_lane_run runs[WW_MAX_THREADS]) {
    const ww_mask *lanes = access->lanes;
    const ww_affine *affine = &access->affine;
    const ww_pattern *pattern = access->offsets ? NULL : access->pattern;
    const uint32_t base = affine->term[0], width = access->spec->width_bytes;
    list l = {runs, width, 1ULL << 63, 0};
    _Alignas(64) uint32_t row[WW_MAX_THREADS];
    if (pattern && !(uint32_t)(affine->term[1] | affine->term[2] | affine->term[3])) {
        add_run(&l, base, ww_mask_first(lanes), 1);
    } else if (pattern && pattern->is_linear && (uint32_t)affine->term[1] == width &&
               access->lanes_key == g->all.warps) {
        add_run(&l, base, 0, g->thread_count);
    } else if (pattern && pattern->run_step == width) {
        WW_EACH_BIT (warp, lanes->warps)
            for (unsigned half = 2 * warp; half < 2 * warp + 2; half++)
                add_row(&l, base + pattern->at_half_warp[half], half * HALF_WARP,
                        (uint16_t)(lanes->lanes[warp] >> half % 2 * HALF_WARP));
    } else {
        const uint32_t *offsets = ww_access_offsets(access, g, lanes->warps, row);
        WW_EACH_BIT (warp, lanes->warps)
            add_warp(&l, offsets + (size_t)warp * WW_WARP_LANES, warp * WW_WARP_LANES,
                     lanes->lanes[warp]);
    }
    return l.end - runs;
}
