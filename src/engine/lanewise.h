/* Operations where each thread's result depends only on its own sources: all of the arithmetic.
 *
 * Such an operation is described once, as a loop over lanes and as the same function of one lane.
 * The engine chooses between them, and skips both when `algebra` lets it keep the result affine. */
#pragma once

#include "engine/op.h"

enum { WW_LANEWISE_SOURCES = 3 };

/* Fills the active warps of `row`, and returns the next operation. Lanes that are not active may be
 * computed or skipped. An operation with fewer sources gets its last one again. */
typedef const ww_op *ww_lane_loop(void *row, const ww_lanes *first, const ww_lanes *second,
                                  const ww_lanes *third, const ww_mask *active, const ww_op *op);
/* Bits above a source's type mean nothing. A predicate is 0 or 1, as a source and as a result. */
typedef uint64_t ww_lane_scalar(const uint64_t *sources, uint64_t immediate);

/* What an operation is, where the engine can make use of it. These apply to plain 32- and 64-bit
 * integer forms only (no saturation, carry or packing); the width is that of the registers. */
typedef enum {
    WW_ALGEBRA_NONE,
    WW_ALGEBRA_MOVE, /* any class; from 64 to 32 bits it truncates */
    WW_ALGEBRA_ADD,
    WW_ALGEBRA_SUBTRACT,
    WW_ALGEBRA_NEGATE,
    WW_ALGEBRA_NOT,
    WW_ALGEBRA_MULTIPLY,     /* .lo */
    WW_ALGEBRA_MULTIPLY_ADD, /* .lo */
    WW_ALGEBRA_WIDEN,        /* 32 to 64 bits */
    WW_ALGEBRA_MULTIPLY_WIDE,
    WW_ALGEBRA_MULTIPLY_ADD_WIDE,
    WW_ALGEBRA_SHIFT_LEFT,
    WW_ALGEBRA_SHIFT_RIGHT,
    WW_ALGEBRA_AND,
    WW_ALGEBRA_OR,
    WW_ALGEBRA_DIVIDE,
    WW_ALGEBRA_REMAINDER,
    WW_ALGEBRA_MINIMUM,
    WW_ALGEBRA_MAXIMUM,
    WW_ALGEBRA_SELECT, /* selp of any type: a, b, predicate */
    WW_ALGEBRA_EQUAL,  /* comparisons: two sources, one predicate */
    WW_ALGEBRA_NOT_EQUAL,
    WW_ALGEBRA_LESS,
    WW_ALGEBRA_LESS_EQUAL,
    WW_ALGEBRA_GREATER,
    WW_ALGEBRA_GREATER_EQUAL
} ww_algebra;

typedef struct {
    ww_lane_loop *loop;
    ww_lane_scalar *scalar;
    ww_algebra algebra;
    bool is_signed; /* where the algebra depends on it */
} ww_lanewise;
