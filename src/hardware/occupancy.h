/* Theoretical occupancy: how many blocks of a kernel fit on one SM at once, what stops more from
 * fitting, and the nearest changes that would alter that. The SM is taken to give shared memory
 * all that it can, and a kernel to have opted in to large dynamic shared memory. */
#pragma once

#include "hardware/gpu.h"

typedef struct {
    uint32_t threads;      /* in a block */
    uint32_t registers;    /* for each thread */
    uint64_t shared_bytes; /* for each block, static and dynamic, without the driver's reserve */
    uint32_t barriers;     /* that a block uses; may be left 0 */
} ww_block_needs;

/* When several allow the same number of blocks, the first is the limiter. */
typedef enum {
    WW_LIMITER_WARPS,
    WW_LIMITER_BLOCKS,
    WW_LIMITER_REGISTERS,
    WW_LIMITER_SHARED,
    WW_LIMITER_BARRIERS,
    WW_LIMITER_COUNT
} ww_limiter;

typedef struct {
    uint32_t blocks, warps; /* on one SM; 0 when the kernel cannot be launched */
    uint32_t max_warps;
    double theoretical; /* warps / max_warps */
    ww_limiter limiter;
    uint32_t blocks_allowed[WW_LIMITER_COUNT]; /* by each alone; UINT32_MAX for no limit */
} ww_occupancy;

ww_occupancy ww_occupancy_of(const ww_gpu *gpu, ww_block_needs needs);

/* "warps", "blocks", "registers", "shared" or "barriers". */
const char *ww_limiter_name(ww_limiter limiter);

/* A value of one need, the others staying as they are, and the warps per SM that it gives. */
typedef struct {
    bool exists;
    uint64_t value;
    uint32_t warps;
} ww_cliff;

typedef struct {
    ww_cliff fewer_registers, less_shared; /* the most that gives more warps */
    ww_cliff more_registers, more_shared;  /* the least that gives fewer warps */
    ww_cliff better_block; /* of the multiples of 32 that give the most warps, the nearest */
} ww_cliffs;

ww_cliffs ww_occupancy_cliffs(const ww_gpu *gpu, ww_block_needs needs);
/* The registers that would give more warps, if that is few enough less for a cap to be worth a
 * try: a sixth, or a quarter when under half of the warps fit. Otherwise 0. */
uint32_t ww_occupancy_near_cap(const ww_gpu *gpu, ww_block_needs needs);
