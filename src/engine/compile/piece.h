/* A piece is a few operations in a row, arithmetic and affine loads, compiled into one loop over
 * half-warps. Values stay in the CPU's registers from one operation to the next, and a load is read
 * where it lies.
 *
 * It is made for the forms that its sources had in one run. Everything that can fail or that an
 * observer sees is done before the loop, in C, so the machine code only computes. */
#pragma once

#include "engine/block.h"
#include "engine/lanewise.h"

enum { WW_PIECE_OPERATIONS = 160, WW_SLOT_BYTES = 64, WW_SCRATCH_SLOTS = 1024 };

typedef struct {
    const uint8_t *thread_zero[WW_PIECE_OPERATIONS]; /* where each load's bytes would be for it */
    uint64_t slots[WW_SCRATCH_SLOTS][WW_SLOT_BYTES / sizeof(uint64_t)];
} ww_piece_scratch;

typedef void ww_piece_code(ww_value *values, const ww_route *routes, uint64_t half_warps,
                           const uint32_t *active_lanes, ww_piece_scratch *scratch);

typedef struct {
    ww_reg reg;
    uint8_t form;  /* uniform or lanes */
    bool can_fill; /* any form will do: it would gain nothing from being affine */
} ww_piece_source;

typedef struct {
    const ww_op *op;
    uint32_t width_bytes;
    uint32_t motions; /* a bit for each that the code can read */
} ww_piece_load;

typedef struct ww_piece {
    ww_piece_code *code;
    const ww_op *end;
    WW_VEC(ww_piece_source) sources;
    WW_VEC(ww_piece_load) loads;
    /* Those that it writes. Each uniform one comes back in a slot of scratch space, in order. */
    ww_regs results, uniform_results;
    const struct ww_piece *other; /* one for other forms, that starts at the same operation */
} ww_piece;

/* What an operation was seen to do. */
typedef struct {
    uint8_t source_forms[WW_LANEWISE_SOURCES], result_form;
    bool has_route;
    ww_motion motion;
} ww_seen;

/* Compiles as many of these operations as make one piece, from the first on. Returns how many it
 * has dealt with; `*piece` is NULL when they are better left as they are. */
size_t ww_piece_make(const ww_block *block, const ww_op *ops, const ww_seen *seen, size_t count,
                     ww_piece **piece);
