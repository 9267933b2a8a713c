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

/* What an operation with no algebra is, where it can be compiled: see compile/formula.h. */
typedef enum {
    WW_FORMULA_NONE,
    WW_FORMULA_AND, /* these three are of predicates */
    WW_FORMULA_OR,
    WW_FORMULA_NOT,
    WW_FORMULA_XOR,
    WW_FORMULA_LOOK_UP,
    WW_FORMULA_ABSOLUTE,
    WW_FORMULA_MULTIPLY_HIGH,
    WW_FORMULA_PACK,
    WW_FORMULA_UNPACK,
    WW_FORMULA_EXTEND_SIGN,
    WW_FORMULA_FUNNEL_LEFT,
    WW_FORMULA_FUNNEL_RIGHT,
    WW_FORMULA_ODD_ONE,
    WW_FORMULA_FROM_INTEGER,
    WW_FORMULA_ROUNDED, /* the immediate points to a ww_rounded */
    WW_FORMULA_FLOAT_ADD,
    WW_FORMULA_FIRST_FLOAT = WW_FORMULA_FLOAT_ADD,
    WW_FORMULA_FLOAT_SUBTRACT,
    WW_FORMULA_FLOAT_MULTIPLY,
    WW_FORMULA_FLOAT_FUSE,
    WW_FORMULA_FLOAT_DIVIDE,
    WW_FORMULA_FLOAT_RECIPROCAL,
    WW_FORMULA_FLOAT_ROOT,
    WW_FORMULA_FLOAT_RECIPROCAL_ROOT,
    WW_FORMULA_FLOAT_NEGATE,
    WW_FORMULA_FLOAT_ABSOLUTE,
    WW_FORMULA_FLOAT_MINIMUM,
    WW_FORMULA_FLOAT_MAXIMUM,
    WW_FORMULA_FLOAT_SATURATE,
    WW_FORMULA_FLOAT_COMPARE,   /* `detail` has the relations for which it holds */
    WW_FORMULA_FLOAT_TO_WHOLE,  /* `detail` is the ww_rounding */
    WW_FORMULA_FLOAT_FROM_HALF, /* for these two, `detail` is a ww_half_kind */
    WW_FORMULA_FLOAT_TO_HALVES,
    WW_FORMULA_FLOAT_FUSE_TO_ODD,
    WW_FORMULA_FLOAT_TO_INTEGER,
    WW_FORMULA_FLOAT_RESIZE
} ww_formula;

typedef enum { WW_HALF_PLAIN, WW_HALF_CANONICAL, WW_HALF_BRAIN } ww_half_kind;
enum { WW_IF_LESS = 1, WW_IF_EQUAL = 2, WW_IF_GREATER = 4, WW_IF_UNORDERED = 8 };

typedef struct {
    ww_lane_loop *loop;
    ww_lane_scalar *scalar;
    ww_algebra algebra;
    bool is_signed; /* where the algebra or the formula depends on it */
    bool flushes;   /* subnormal sources and results, as x86 can */
    ww_formula formula;
    unsigned detail;
} ww_lanewise;

/* An operation that rounds once, and how it is to. */
typedef struct {
    const ww_lanewise *plain;
    unsigned rounding; /* a ww_rounding */
} ww_rounded;
