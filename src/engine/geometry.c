/* Works out a block's axes once per shape, and expands affine values into lanes. */
#include "engine/geometry.h"

static void include_box(ww_box *box, const ww_box *other) {
    for (size_t axis = 0; axis < WW_COUNT_OF(box->low); axis++) {
        box->low[axis] = WW_MIN(box->low[axis], other->low[axis]);
        box->high[axis] = WW_MAX(box->high[axis], other->high[axis]);
    }
}

static void place_threads(ww_geometry *g, ww_dim3 extent) {
    g->regular = true;
    for (uint32_t thread = 0; thread < g->warp_count * WW_WARP_LANES; thread++) {
        uint32_t warp = thread / WW_WARP_LANES, lane = thread % WW_WARP_LANES;
        bool exists = thread < g->thread_count;
        ww_dim3 at = ww_dim3_index(extent, exists ? thread : g->thread_count - 1);
        ww_box point = {{(int)at.x, (int)at.y, (int)at.z}, {(int)at.x, (int)at.y, (int)at.z}};
        for (int axis = 0; axis < WW_AXES; axis++) {
            uint32_t *row = g->coordinate[axis];
            row[thread] = point.low[axis];
            if (lane % (WW_WARP_LANES / 2) == 0)
                g->half_warp_at[axis][thread / (WW_WARP_LANES / 2)] = row[thread];
            g->regular &= !exists || row[thread] - row[thread - lane] == row[lane];
        }
        if (lane == 0) {
            g->warp_box[warp] = point;
            g->all.lanes[warp] = 0;
        }
        include_box(&g->warp_box[warp], &point);
        g->all.lanes[warp] |= (uint32_t)exists << lane;
    }
}

/* The affine value that agrees with `thread / divisor % modulus` along each axis. */
static ww_affine fit(ww_dim3 extent, uint32_t divisor, uint32_t modulus) {
    const uint32_t sizes[] = {extent.x, extent.y, extent.z};
    const uint32_t strides[] = {1, extent.x, extent.x * extent.y};
    ww_affine value = {0};
    for (int axis = 0; axis < WW_AXES; axis++)
        value.term[1 + axis] = sizes[axis] > 1 ? strides[axis] / divisor % modulus : 0;
    return value;
}

void ww_geometry_init(ww_geometry *g, ww_dim3 size) {
    bool folded = size.x > WW_WARP_LANES && size.x % WW_WARP_LANES == 0 && size.z == 1;
    ww_dim3 extent = folded ? (ww_dim3){WW_WARP_LANES, size.x / WW_WARP_LANES, size.y} : size;
    g->size = size;
    g->extent = extent;
    g->thread_count = size.x * size.y * size.z;
    g->warp_count = ww_divide_up(g->thread_count, WW_WARP_LANES);
    g->all.warps = (1ULL << g->warp_count) - 1;
    g->ragged_warp = (uint32_t)(g->thread_count % WW_WARP_LANES != 0) << (g->warp_count - 1);
    g->run_lanes =
        extent.x == g->thread_count ? WW_WARP_LANES : 1U << __builtin_ctz(extent.x | WW_WARP_LANES);
    place_threads(g, extent);
    g->tid[0] = fit(extent, 1, size.x);
    g->tid[1] = fit(extent, size.x, size.y);
    g->tid[2] = fit(extent, size.x * size.y, size.z);
    g->lane = fit(extent, 1, WW_WARP_LANES);
    g->warp = fit(extent, WW_WARP_LANES, WW_MAX_WARPS);
    g->lane_is_affine = true;
    for (uint32_t thread = 0; thread < g->thread_count; thread++)
        g->lane_is_affine &= ww_affine_at(&g->lane, g, thread) == thread % WW_WARP_LANES &&
                             ww_affine_at(&g->warp, g, thread) == thread / WW_WARP_LANES;
}

ww_box ww_geometry_box(const ww_geometry *geometry, uint32_t warps) {
    ww_box box = geometry->warp_box[__builtin_ctz(warps)];
    WW_EACH_BIT (warp, warps & (warps - 1))
        include_box(&box, &geometry->warp_box[warp]);
    return box;
}

/* In a regular block the first warp's pattern serves all; each warp adds its own start. */
#define DEFINE_FILL(name, lane_type)                                                               \
    WW_INLINE void name##_warp(lane_type *restrict lanes, const ww_affine *value,                  \
                               const ww_geometry *g, size_t first, lane_type base) {               \
        const lane_type x = value->term[1], y = value->term[2], z = value->term[3];                \
        for (size_t at = first, lane = 0; lane < WW_WARP_LANES; at++, lane++)                      \
            lanes[lane] = base + x * g->coordinate[0][at] + y * g->coordinate[1][at] +             \
                          z * g->coordinate[2][at];                                                \
    }                                                                                              \
    void name(lane_type row[], const ww_affine *affine, const ww_geometry *g, uint32_t warps) {    \
        const ww_affine value = *affine;                                                           \
        if (!g->regular || !(warps & (warps - 1))) {                                               \
            WW_EACH_BIT (warp, warps)                                                              \
                name##_warp(row + (size_t)warp * WW_WARP_LANES, &value, g,                         \
                            (size_t)warp * WW_WARP_LANES, value.term[0]);                          \
            return;                                                                                \
        }                                                                                          \
        lane_type pattern[WW_WARP_LANES];                                                          \
        name##_warp(pattern, &value, g, 0, 0);                                                     \
        WW_EACH_BIT (warp, warps) {                                                                \
            lane_type start = ww_affine_at_warp(&value, g, warp);                                  \
            for (size_t lane = 0; lane < WW_WARP_LANES; lane++)                                    \
                row[(size_t)warp * WW_WARP_LANES + lane] = start + pattern[lane];                  \
        }                                                                                          \
    }

DEFINE_FILL(ww_affine_fill32, uint32_t)
DEFINE_FILL(ww_affine_fill64, uint64_t)
