/* The shape of a block as the engine sees it, and values that are affine in it.
 *
 * Threads lie on three axes. These are x, y and z, except that a wide block with no z is folded
 * into (lane, warp of the row, y): then `tid / 32` and `tid % 32` are affine too. */
#pragma once

#include "engine/engine.h"
#include "engine/mask.h"

enum { WW_AXES = 3 };

/* term[0] + the sum of term[1 + axis] * coordinate, wrapping at the width of its register. It is a
 * vector so that it is always stored whole: reading back four scalar stores as one would stall. */
typedef struct {
    uint64_t term __attribute__((vector_size(8 * (1 + WW_AXES)), aligned(8)));
} ww_affine;

/* Bounds on the coordinates of some threads. */
typedef struct {
    int32_t low[WW_AXES + 1], high[WW_AXES + 1]; /* padded, so that boxes join as vectors */
} ww_box;

/* The least and the greatest that a value's steps add, reading each as 32 signed bits. */
typedef struct {
    int64_t low, high;
} ww_sweep;

typedef struct {
    /* Lanes past the last thread repeat its coordinates. */
    _Alignas(64) uint32_t coordinate[WW_AXES][WW_MAX_THREADS];
    uint32_t half_warp_at[WW_AXES][2 * WW_MAX_WARPS]; /* of each one's first lane */
    ww_mask all;
    ww_dim3 size, extent; /* along x, y and z, and along the axes */
    uint32_t thread_count, warp_count;
    uint32_t ragged_warp; /* the bit of the last warp, if it has fewer than 32 threads */
    bool regular;         /* the threads of every warp lie as those of the first do, shifted */
    uint32_t run_lanes;   /* aligned groups of this many lanes differ only along the first axis */
    ww_box warp_box[WW_MAX_WARPS];
    ww_affine tid[3];
    bool lane_is_affine;
    ww_affine lane, warp;
} ww_geometry;

void ww_geometry_init(ww_geometry *geometry, ww_dim3 size);
ww_box ww_geometry_box(const ww_geometry *geometry, uint32_t warps);

static inline ww_dim3 ww_dim3_index(ww_dim3 size, uint64_t linear) {
    return (ww_dim3){linear % size.x, linear / size.x % size.y, linear / size.x / size.y};
}

static inline uint64_t ww_affine_at(const ww_affine *value, const ww_geometry *geometry,
                                    unsigned thread) {
    return value->term[0] + value->term[1] * geometry->coordinate[0][thread] +
           value->term[2] * geometry->coordinate[1][thread] +
           value->term[3] * geometry->coordinate[2][thread];
}

/* At the warp's first lane. */
static inline uint64_t ww_affine_at_warp(const ww_affine *value, const ww_geometry *geometry,
                                         size_t warp) {
    return value->term[0] + value->term[1] * geometry->half_warp_at[0][2 * warp] +
           value->term[2] * geometry->half_warp_at[1][2 * warp] +
           value->term[3] * geometry->half_warp_at[2][2 * warp];
}

/* Whether each step, read as 64 bits, fits in 32. */
static inline bool ww_affine_is_short(const ww_affine *value) {
    const uint64_t half = 1U << 31;
    return !(((value->term[1] + half) | (value->term[2] + half) | (value->term[3] + half)) >> 32);
}

WW_INLINE ww_sweep ww_sweep_of(const ww_affine *value, const ww_box *box) {
    ww_sweep sweep = {0, 0};
    for (int axis = 0; axis < WW_AXES; axis++) {
        int64_t step = (int32_t)value->term[1 + axis];
        int64_t first = step * box->low[axis], last = step * box->high[axis];
        sweep.low += step < 0 ? last : first;
        sweep.high += step < 0 ? first : last;
    }
    return sweep;
}

/* Write the value's lanes for these warps. */
void ww_affine_fill32(uint32_t *row, const ww_affine *value, const ww_geometry *geometry,
                      uint32_t warps);
void ww_affine_fill64(uint64_t *row, const ww_affine *value, const ww_geometry *geometry,
                      uint32_t warps);
