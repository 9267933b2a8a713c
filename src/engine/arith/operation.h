/* How arithmetic is defined and emitted.
 *
 * An operation is one C expression over the sources `a`, `b` and `c`, and perhaps `immediate`. The
 * macros here make both of its forms from that: the loop over lanes and the function of one lane.
 * Loops compute every lane of an active warp, so an expression must be harmless on any bits, and
 * should not branch, so that it vectorises.
 *
 * Only the common instructions have an operation each. The others are lowered to a few of them in a
 * row: a 16-bit division extends its sources and divides in 32 bits, and half precision is computed
 * in floats. That keeps every form vectorised, and the number of loops small. */
#pragma once

#include "engine/arith/formats.h"
#include "engine/lower.h"
#include "engine/simd.h"

typedef struct {
    ww_class result;
    unsigned source_count;
    ww_lanewise lanewise;
} ww_operation;

#define WW_UNUSED __attribute__((unused))

/* NAME_lane and NAME_scalar. D, A, B and C are the types of the result and the sources. */
#define WW_LANE(name, count, D, A, B, C, expression)                                               \
    WW_INLINE D name##_lane(A a, WW_UNUSED B b, WW_UNUSED C c, WW_UNUSED uint64_t immediate) {     \
        return (D)(expression);                                                                    \
    }                                                                                              \
    static uint64_t name##_scalar(const uint64_t *sources, uint64_t immediate) {                   \
        A a;                                                                                       \
        B b;                                                                                       \
        C c;                                                                                       \
        memcpy(&a, sources, sizeof a);                                                             \
        memcpy(&b, sources + ((count) > 1), sizeof b);                                             \
        memcpy(&c, sources + (count)-1, sizeof c);                                                 \
        D d = name##_lane(a, b, c, immediate);                                                     \
        uint64_t bits = 0;                                                                         \
        memcpy(&bits, &d, sizeof d);                                                               \
        return bits;                                                                               \
    }

/* The head of a ww_lane_loop. */
#define WW_LANE_LOOP(name)                                                                         \
    static const ww_op *name(void *row, const ww_lanes *first, const ww_lanes *second,             \
                             const ww_lanes *third, const ww_mask *active, const ww_op *op)

/* NAME_loop, which runs the statements for each active `warp`, with a, b and c at its lanes. */
#define WW_WARP_LOOP(name, count, A, B, C, ...)                                                    \
    WW_LANE_LOOP(name##_loop) {                                                                    \
        const ww_lanes as = *first, bs = *second, cs = *third;                                     \
        WW_UNUSED const uint64_t immediate = op->immediate;                                        \
        WW_EACH_BIT (warp, active->warps) {                                                        \
            const A *a = ww_warp_of(as, warp);                                                     \
            WW_UNUSED const B *b = ww_warp_of((count) > 1 ? bs : as, warp);                        \
            WW_UNUSED const C *c = ww_warp_of((count) > 2 ? cs : (count) > 1 ? bs : as, warp);     \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return op + 1;                                                                             \
    }

#define WW_WARP_ROW(D) ((D *)row + (size_t)warp * WW_WARP_LANES)

/* NAME_loop from NAME_lane. */
#define WW_LOOP(name, count, D, A, B, C)                                                           \
    WW_WARP_LOOP(name, count, A, B, C, D *d = WW_WARP_ROW(D);                                      \
                 WW_INDEPENDENT_LANES for (int i = 0; i < WW_WARP_LANES; i++) d[i] =               \
                     name##_lane(a[i], b[i], c[i], immediate))

/* NAME_loop for the few operations that compilers vectorise badly. With AVX2, `vector` gives the
 * 32 bytes of results from lane `i` on. */
#ifdef __AVX2__
#define WW_VECTOR_LOOP(name, count, D, A, B, C, vector)                                            \
    WW_WARP_LOOP(name, count, A, B, C,                                                             \
                 for (size_t i = 0; i < WW_WARP_LANES; i += 32 / sizeof(D))                        \
                     ww_simd_store(WW_WARP_ROW(D) + i, vector))
#else
#define WW_VECTOR_LOOP(name, count, D, A, B, C, vector) WW_LOOP(name, count, D, A, B, C)
#endif

#define WW_AS(what) .formula = WW_FORMULA_##what

/* The operation NAME. Further arguments initialise its ww_lanewise. */
#define WW_DESCRIBE(name, count, class, ...)                                                       \
    static const ww_operation name = {                                                             \
        class, count, {.loop = name##_loop, .scalar = name##_scalar, __VA_ARGS__}}

#define WW_OPERATION(name, count, D, A, B, C, expression, ...)                                     \
    WW_LANE(name, count, D, A, B, C, expression)                                                   \
    WW_LOOP(name, count, D, A, B, C)                                                               \
    WW_DESCRIBE(name, count, sizeof(D) == 8 ? WW_CLASS_64 : WW_CLASS_32, __VA_ARGS__)

/* Operations whose sources all have the type S. */
#define WW_UNARY(name, D, S, ...) WW_OPERATION(name, 1, D, S, S, S, __VA_ARGS__)
#define WW_BINARY(name, D, S, ...) WW_OPERATION(name, 2, D, S, S, S, __VA_ARGS__)
#define WW_TERNARY(name, D, S, ...) WW_OPERATION(name, 3, D, S, S, S, __VA_ARGS__)

/* For expressions that cannot vectorise: computes the active lanes only. */
#define WW_SERIAL(name, count, T, expression, ...)                                                 \
    WW_LANE(name, count, T, T, T, T, expression)                                                   \
    WW_WARP_LOOP(name, count, T, T, T,                                                             \
                 WW_EACH_BIT (i, active->lanes[warp]) WW_WARP_ROW(T)[i] =                          \
                     name##_lane(a[i], b[i], c[i], immediate))                                     \
    WW_DESCRIBE(name, count, sizeof(T) == 8 ? WW_CLASS_64 : WW_CLASS_32, __VA_ARGS__)

/* Each of these returns `dst`, which may be WW_FRESH for a new temporary. */
#define WW_FRESH UINT32_MAX
ww_reg ww_arith_emit(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                     const ww_reg *src, uint64_t immediate);
/* For an operation that rounds once, as the host's floating-point mode says. */
ww_reg ww_arith_emit_rounded(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                             const ww_reg *src, ww_rounding rounding);
/* Likewise, to a float: an inexact result takes the neighbour whose last bit is set. Rounding that
 * to a narrower format gives what rounding the exact result would. */
ww_reg ww_arith_emit_odd(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                         const ww_reg *src);
ww_reg ww_arith_move(ww_lowering *lowering, ww_reg dst, ww_reg src);

#define WW_APPLY_WITH(lowering, dst, operation, immediate, ...)                                    \
    ww_arith_emit(lowering, dst, operation, (ww_reg[WW_LANEWISE_SOURCES]){__VA_ARGS__}, immediate)
#define WW_APPLY(lowering, dst, operation, ...)                                                    \
    WW_APPLY_WITH(lowering, dst, operation, 0, __VA_ARGS__)

/* Operand `index` as a source, and operand 0 as the destination. */
ww_reg ww_arith_source(ww_lowering *lowering, unsigned index, ww_ptx_type type);
ww_reg ww_arith_result(ww_lowering *lowering, ww_ptx_type type);
/* Emits an operation from the instruction's operands, all sources being of its first type. */
bool ww_arith_plain(ww_lowering *lowering, const ww_ptx_instruction *in,
                    const ww_operation *operation, uint64_t immediate);

static inline ww_reg ww_arith_word(ww_lowering *lowering, uint32_t bits) {
    return ww_constant(lowering, WW_CLASS_32, bits);
}

static inline bool ww_type_is_float(ww_ptx_type type) {
    return type != WW_TYPE_NONE && ww_ptx_type_kind(type) == WW_KIND_FLOAT;
}

static inline bool ww_type_is_signed(ww_ptx_type type) {
    return type != WW_TYPE_NONE && ww_ptx_type_kind(type) == WW_KIND_SIGNED;
}

/* The width of an integer or bit type of 8 to 64 bits that is not packed; otherwise 0. */
unsigned ww_integer_bits(ww_ptx_type type);
