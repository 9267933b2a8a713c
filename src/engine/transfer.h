/* Moves data between memory and register rows. These are templates: the handlers of load_store.c
 * instantiate them with a constant shape, so that each loop is compiled for its element size. */
#pragma once

#include "engine/access.h"
#include "engine/simd.h"

#include <string.h>

enum { WW_MAX_ELEMENTS = 8, WW_MAX_ACCESS_BYTES = 32, WW_RUN_LANES = 16 };

typedef struct {
    bool stores, is_signed;
    unsigned element_bytes, count;
} ww_shape;

/* The registers of each element: rows for a load, sources for a store. */
typedef struct {
    ww_lanes elements[WW_MAX_ELEMENTS];
} ww_data;

/* A loop that stores to memory keeps its own copy in registers, where it must reload another's. */
WW_INLINE const ww_data *ww_data_copy(ww_data *to, const ww_data *from, ww_shape shape) {
    for (unsigned e = 0; e < shape.count; e++)
        to->elements[e] = from->elements[e];
    return to;
}

/* Lanes go from the last when they store: where several name one word, a GPU keeps the first one's
 * value, and programs that forgot an `if (lane == 0)` count on it. */
#define WW_EACH_LANE(lane, shape, lanes)                                                           \
    for (uint32_t lane##_left = (lanes), lane;                                                     \
         lane##_left &&                                                                            \
         ((lane) = (shape).stores ? 31 - __builtin_clz(lane##_left) : __builtin_ctz(lane##_left),  \
         true);                                                                                    \
         lane##_left = (shape).stores ? lane##_left ^ 1U << (lane)                                 \
                                      : lane##_left & (lane##_left - 1))

WW_INLINE uint64_t ww_element_at(ww_shape shape, const uint8_t *bytes) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, shape.element_bytes);
    if (shape.element_bytes >= 4 || !shape.is_signed)
        return bits;
    return shape.element_bytes == 1 ? (uint64_t)(int8_t)bits : (uint64_t)(int16_t)bits;
}

/* Moves one element of `count` lanes, whose bytes are `step_bytes` apart. */
WW_INLINE void ww_move_element(ww_shape shape, const void *warp, size_t lane, size_t count,
                               uint8_t *restrict bytes, size_t step_bytes) {
    uint32_t *restrict narrow = (uint32_t *)warp + lane;
    uint64_t *restrict wide = (uint64_t *)warp + lane;
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
    for (size_t i = 0; i < count; i++) {
        uint8_t *at = bytes + i * step_bytes;
        if (shape.element_bytes == 8)
            *(shape.stores ? (uint64_t *)at : &wide[i]) = shape.stores ? wide[i] : *(uint64_t *)at;
        else if (shape.element_bytes == 4)
            *(shape.stores ? (uint32_t *)at : &narrow[i]) =
                shape.stores ? narrow[i] : *(uint32_t *)at;
        else if (shape.element_bytes == 2 && shape.stores)
            *(uint16_t *)at = narrow[i];
        else if (shape.element_bytes == 2)
            narrow[i] = shape.is_signed ? (uint32_t) * (int16_t *)at : *(uint16_t *)at;
        else if (shape.stores)
            *at = narrow[i];
        else
            narrow[i] = shape.is_signed ? (uint32_t) * (int8_t *)at : *at;
    }
}

WW_INLINE void ww_move_elements(ww_shape shape, const ww_data *data, size_t warp, size_t lane,
                                size_t count, uint8_t *bytes, size_t step_bytes) {
    for (size_t e = 0; e < shape.count; e++)
        ww_move_element(shape, ww_warp_of(data->elements[e], warp), lane, count,
                        bytes + e * shape.element_bytes, step_bytes);
}

/* Moves half a warp whose bytes are contiguous, or, with no step, all the same. */
WW_INLINE void ww_move_run(ww_shape shape, const ww_data *data, size_t warp, size_t lane,
                           uint8_t *bytes, size_t step_bytes) {
    size_t lane_bytes = WW_MAX(shape.element_bytes, 4), run_bytes = lane_bytes * WW_RUN_LANES;
    for (size_t e = 0; !step_bytes && e < shape.count; e++) {
        uint64_t bits = ww_element_at(shape, bytes + e * shape.element_bytes);
        ww_simd_fill((char *)ww_warp_of(data->elements[e], warp) + lane * lane_bytes, bits,
                     lane_bytes, run_bytes);
    }
    uint8_t *lanes = (uint8_t *)ww_warp_of(data->elements[0], warp) + lane * lane_bytes;
    if (step_bytes == lane_bytes && shape.count == 1)
        ww_simd_copy(shape.stores ? bytes : lanes, shape.stores ? lanes : bytes, run_bytes);
    else if (step_bytes)
        ww_move_elements(shape, data, warp, lane, WW_RUN_LANES, bytes, step_bytes);
}

/* One indivisible access: lock-free code counts on that for vectors of up to 16 bytes. */
WW_INLINE void ww_copy_at_once(void *to, const void *from, size_t size_bytes) {
    typedef uint64_t pair __attribute__((vector_size(16), aligned(8)));
    if (size_bytes == 16)
        *(volatile pair *)to = *(const volatile pair *)from;
    else if (size_bytes == 8)
        *(volatile uint64_t *)to = *(const volatile uint64_t *)from;
    else
        memcpy(to, from, size_bytes);
}

WW_INLINE void ww_move_lane(ww_shape shape, const ww_data *data, size_t warp, size_t lane,
                            uint8_t *bytes) {
    _Alignas(16) uint8_t vector[WW_MAX_ACCESS_BYTES];
    size_t width = (size_t)shape.element_bytes * shape.count;
    if (shape.count > 1 && !shape.stores)
        ww_copy_at_once(vector, bytes, width);
    ww_move_elements(shape, data, warp, lane, 1, shape.count > 1 ? vector : bytes, 0);
    if (shape.count > 1 && shape.stores)
        ww_copy_at_once(bytes, vector, width);
}

/* Whether a lane is one word or double word, which simd.h can move under a mask. */
WW_INLINE bool ww_shape_is_single(ww_shape shape) {
    return shape.count == 1 && shape.element_bytes >= 4;
}

/* Moves the chosen lanes of half a warp, whose bytes are contiguous. */
WW_INLINE void ww_move_run_of(ww_shape shape, const ww_data *data, size_t warp, size_t first,
                              uint8_t *bytes, uint32_t chosen) {
    size_t width = (size_t)shape.element_bytes * shape.count;
    uint8_t *lanes = (uint8_t *)ww_warp_of(data->elements[0], warp) + first * width;
    if (ww_shape_is_single(shape) && shape.stores)
        ww_simd_store_some(bytes, lanes, chosen, width);
    else if (ww_shape_is_single(shape))
        ww_simd_load_some(lanes, bytes, chosen, width);
    else if (chosen == UINT16_MAX)
        ww_move_run(shape, data, warp, first, bytes, width);
    else
        WW_EACH_BIT (lane, chosen)
            ww_move_lane(shape, data, warp, first + lane, bytes + lane * width);
}

/* Moves lanes that may lie anywhere. With `whole`, a load may change the warp's other lanes: they
 * then repeat an active one, which is quicker than a loop that the CPU cannot foresee. */
WW_INLINE void ww_move_scattered(ww_shape shape, const ww_data *data, size_t warp, uint32_t lanes,
                                 uint8_t *origin, const uint32_t *offsets, bool whole) {
    enum { FEW_LANES = 8 };
    uint32_t harmless[WW_WARP_LANES];
    if (whole && !shape.stores && shape.count == 1 && __builtin_popcount(lanes) > FEW_LANES) {
        ww_simd_fill(harmless, offsets[__builtin_ctz(lanes)], 4, sizeof harmless);
        ww_simd_blend32(harmless, offsets, harmless, lanes);
        __asm__("" : "+m"(harmless)); /* or they are taken out of the vectors one by one */
        offsets = harmless;
        lanes = UINT32_MAX;
    }
    if (lanes != UINT32_MAX) {
        WW_EACH_LANE (lane, shape, lanes)
            ww_move_lane(shape, data, warp, lane, origin + offsets[lane]);
        return;
    }
#pragma GCC unroll 16
    for (size_t lane = WW_WARP_LANES; lane-- > 0;)
        ww_move_lane(shape, data, warp, lane, origin + offsets[lane]);
}

/* Whether the chosen lanes of each half of a warp are `step` apart; then, where its first would be.
 */
WW_INLINE bool ww_find_runs(const uint32_t *offsets, uint32_t lanes, uint32_t step,
                            int64_t starts[2]) {
    uint32_t astray = 0;
    for (size_t half = 0; half < 2; half++, offsets += WW_RUN_LANES, lanes >>= WW_RUN_LANES) {
        unsigned first = __builtin_ctz(lanes | 1U << (WW_RUN_LANES - 1));
        starts[half] = (int64_t)offsets[first] - first * step;
        astray |= ww_simd_off_step(offsets, starts[half], step) & lanes;
    }
    return !astray;
}

/* Addresses that are not affine over the block are often still runs or broadcasts. */
WW_INLINE void ww_move_by_offsets(ww_shape shape, const ww_data *data, const ww_mask *lanes,
                                  uint8_t *origin, const uint32_t *all_offsets, bool divisible) {
    WW_EACH_BIT (warp, lanes->warps) {
        const uint32_t *offsets = all_offsets + (size_t)warp * WW_WARP_LANES;
        uint32_t mask = lanes->lanes[warp];
        int64_t starts[2];
        if (divisible && ww_find_runs(offsets, mask, shape.element_bytes * shape.count, starts)) {
            ww_move_run_of(shape, data, warp, WW_RUN_LANES, origin + starts[1],
                           mask >> WW_RUN_LANES);
            ww_move_run_of(shape, data, warp, 0, origin + starts[0], mask & UINT16_MAX);
        } else if (divisible && !shape.stores && ww_find_runs(offsets, mask, 0, starts)) {
            for (size_t half = 0; half < 2; half++)
                if (mask >> half * WW_RUN_LANES & UINT16_MAX)
                    ww_move_run(shape, data, warp, half * WW_RUN_LANES, origin + starts[half], 0);
        } else {
            ww_move_scattered(shape, data, warp, mask, origin, offsets, divisible);
        }
    }
}

/* For local memory, where the words of different threads are interleaved. */
void ww_move_local(ww_block *block, const ww_access *access, ww_shape shape, const ww_data *data);
