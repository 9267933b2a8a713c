/* The templates of transfer.h for an access that has a route, whose lanes need no offsets. */
#pragma once

#include "engine/transfer.h"

WW_INLINE void ww_move_runs(ww_shape shape, const ww_data *data, uint32_t warps, uint8_t *origin,
                            uint32_t base, const uint32_t *starts, size_t step_bytes) {
    WW_EACH_WARP (warp, warps) {
        ww_move_run(shape, data, warp, WW_RUN_LANES, origin + (base + starts[2 * (size_t)warp + 1]),
                    step_bytes);
        ww_move_run(shape, data, warp, 0, origin + (base + starts[2 * (size_t)warp]), step_bytes);
    }
}

/* When thread t's bytes are at `start` plus t times their size. */
WW_INLINE void ww_move_linear(ww_shape shape, const ww_data *data, uint32_t warps, uint8_t *origin,
                              uint32_t start) {
    uint32_t width = shape.element_bytes * shape.count, warp_bytes = width * WW_WARP_LANES;
    WW_EACH_BIT (warp, warps) {
        uint8_t *bytes = origin + (start + warp * warp_bytes);
        ww_move_run(shape, data, warp, 0, bytes, width);
        ww_move_run(shape, data, warp, WW_RUN_LANES, bytes + warp_bytes / 2, width);
    }
}

/* Moves the warps of a route that need no mask, and returns the others. A load may fill inactive
 * lanes too, since the route has checked them. */
WW_INLINE uint32_t ww_move_whole_warps(ww_shape shape, const ww_data *data, const ww_block *block,
                                       const ww_route *route) {
    uint32_t base = route->access.affine.term[0], active = block->active.warps;
    uint32_t warps = active & ~(shape.stores ? block->partial_warps : block->geometry.ragged_warp);
    const uint32_t *starts = route->pattern.at_half_warp;
    if (shape.count > 1 && route->access.spec->order != WW_ORDER_WEAK)
        return active;
    if (route->motion == WW_MOTION_LINEAR)
        ww_move_linear(shape, data, warps, route->origin, base);
    else if (route->motion == WW_MOTION_RUNS)
        ww_move_runs(shape, data, warps, route->origin, base, starts,
                     (size_t)shape.element_bytes * shape.count);
    else if (route->motion == WW_MOTION_BROADCAST && !shape.stores)
        ww_move_runs(shape, data, warps = active, route->origin, base, starts, 0);
    else
        return active;
    return active & ~warps;
}

/* For blocks too narrow for runs of half a warp: a warp of runs of `count` lanes. */
WW_INLINE void ww_move_short_runs(ww_shape shape, const ww_data *data, size_t warp, uint32_t mask,
                                  uint8_t *origin, const uint32_t *offsets, size_t count) {
    size_t width = shape.element_bytes;
    uint8_t *lanes = (uint8_t *)ww_warp_of(data->elements[0], warp);
    for (size_t first = WW_WARP_LANES - count; first < WW_WARP_LANES; first -= count) {
        uint32_t all = (1U << count) - 1, chosen = mask >> first & all;
        uint8_t *bytes = origin + offsets[first];
        if (!shape.stores)
            memcpy(lanes + first * width, bytes, count * width);
        else if (chosen == all)
            memcpy(bytes, lanes + first * width, count * width);
        else
            WW_EACH_BIT (lane, chosen)
                memcpy(bytes + lane * width, lanes + (first + lane) * width, width);
    }
}

/* Moves the chosen lanes of half a warp, whose offsets are `step` apart. */
WW_INLINE void ww_move_strided(ww_shape shape, const ww_data *data, size_t warp, size_t first,
                               uint8_t *origin, uint32_t start, uint32_t step, uint32_t chosen) {
    if (chosen != UINT16_MAX) {
        WW_EACH_LANE (lane, shape, chosen)
            ww_move_lane(shape, data, warp, first + lane, origin + (start + lane * step));
        return;
    }
    uint32_t at = start + (shape.stores ? (WW_RUN_LANES - 1) * step : 0);
#pragma GCC unroll 16
    for (size_t i = 0; i < WW_RUN_LANES; i++, at += shape.stores ? -step : step) {
        __asm__("" : "+r"(at)); /* or the offsets are made in a vector, and taken out one by one */
        ww_move_lane(shape, data, warp, first + (shape.stores ? WW_RUN_LANES - 1 - i : i),
                     origin + at);
    }
}

/* The warps that ww_move_whole_warps leaves. */
WW_INLINE void ww_move_other_warps(ww_shape shape, const ww_data *data, ww_block *block,
                                   const ww_route *route, uint32_t warps) {
    const ww_geometry *g = &block->geometry;
    const ww_access *access = &route->access;
    uint32_t width = shape.element_bytes * shape.count, base = access->affine.term[0];
    bool contiguous = (uint32_t)access->affine.term[1] == width &&
                      (shape.count == 1 || access->spec->order == WW_ORDER_WEAK);
    if (contiguous && g->run_lanes >= WW_RUN_LANES) {
        WW_EACH_BIT (warp, warps)
            for (size_t half = 2; half-- > 0;)
                ww_move_run_of(shape, data, warp, half * WW_RUN_LANES,
                               route->origin +
                                   (base + route->pattern.at_half_warp[2 * (size_t)warp + half]),
                               block->active.lanes[warp] >> half * WW_RUN_LANES & UINT16_MAX);
        return;
    }
    if (g->run_lanes >= WW_RUN_LANES) {
        WW_EACH_BIT (warp, warps)
            for (size_t half = 2; half-- > 0;)
                ww_move_strided(shape, data, warp, half * WW_RUN_LANES, route->origin,
                                base + route->pattern.at_half_warp[2 * (size_t)warp + half],
                                access->affine.term[1],
                                block->active.lanes[warp] >> half * WW_RUN_LANES & UINT16_MAX);
        return;
    }
    ww_affine_fill32(block->worker->offsets, &access->affine, g, warps);
    WW_EACH_BIT (warp, warps) {
        const uint32_t *offsets = block->worker->offsets + (size_t)warp * WW_WARP_LANES;
        uint32_t mask = block->active.lanes[warp];
        bool has_runs = contiguous && ww_shape_is_single(shape) && !(g->ragged_warp >> warp & 1);
        if (has_runs && g->run_lanes == 8)
            ww_move_short_runs(shape, data, warp, mask, route->origin, offsets, 8);
        else if (has_runs && g->run_lanes == 4)
            ww_move_short_runs(shape, data, warp, mask, route->origin, offsets, 4);
        else
            ww_move_scattered(shape, data, warp, mask, route->origin, offsets, true);
    }
}
