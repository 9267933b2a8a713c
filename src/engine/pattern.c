/* Works out a pattern, for all the half-warps of a block at once. */
#include "engine/pattern.h"

enum { HALF_WARP = WW_WARP_LANES / 2, HALVES_AT_ONCE = 16 };

void ww_pattern_fill(ww_pattern *pattern, const ww_affine *value, const ww_geometry *g,
                     ww_sweep sweep) {
    const uint32_t x = value->term[1], y = value->term[2], z = value->term[3];
    pattern->sweep = sweep;
    pattern->run_step = g->run_lanes >= HALF_WARP ? x : UINT32_MAX;
    pattern->is_linear = (g->extent.y == 1 || y == x * g->extent.x) &&
                         (g->extent.z == 1 || z == x * g->extent.x * g->extent.y);
    for (size_t first = 0; first < 2 * (size_t)g->warp_count; first += HALVES_AT_ONCE) {
        WW_INDEPENDENT_LANES
        for (size_t i = 0; i < HALVES_AT_ONCE; i++)
            pattern->at_half_warp[first + i] = x * g->half_warp_at[0][first + i] +
                                               y * g->half_warp_at[1][first + i] +
                                               z * g->half_warp_at[2][first + i];
    }
}
