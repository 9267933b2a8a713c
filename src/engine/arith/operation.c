/* Emitting operations, with any rounding.
 *
 * Directed rounding changes the host's mode around a call of the ordinary loop. The call goes
 * through a pointer that is only known at run time, so the compiler cannot move arithmetic across
 * the change, and the rounded form is as well vectorised as the plain one. */
#include "engine/arith/operation.h"

#include <fenv.h>

static void set_rounding(ww_rounding rounding) {
#ifdef __AVX2__
    /* Several times quicker than fesetround, which also sets the x87 unit. */
    static const unsigned modes[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                                     _MM_ROUND_UP};
    _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | modes[rounding]);
#else
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[rounding]);
#endif
}

static const ww_lanewise *begin_rounded(uint64_t immediate) {
    const ww_rounded *call = (const void *)(uintptr_t)immediate;
    set_rounding(call->rounding);
    return call->plain;
}

WW_LANE_LOOP(rounded_loop) {
    static const ww_op with_no_immediate;
    begin_rounded(op->immediate)->loop(row, first, second, third, active, &with_no_immediate);
    set_rounding(WW_ROUND_NEAREST);
    return op + 1;
}

static uint64_t rounded_scalar(const uint64_t *sources, uint64_t immediate) {
    uint64_t result = begin_rounded(immediate)->scalar(sources, 0);
    set_rounding(WW_ROUND_NEAREST);
    return result;
}

static const ww_lanewise rounded = {
    .loop = rounded_loop, .scalar = rounded_scalar, .formula = WW_FORMULA_ROUNDED};

/* From a result rounded down and up. Of two zeros, the upper has the sign that is wanted. */
WW_BINARY(odd_one, uint32_t, uint32_t, a & 1 ? a : b, WW_AS(ODD_ONE));

static ww_reg or_new(ww_lowering *lowering, ww_reg dst, ww_class class) {
    return dst == WW_FRESH ? ww_temporary(lowering, class) : dst;
}

ww_reg ww_arith_emit(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                     const ww_reg *src, uint64_t immediate) {
    dst = or_new(lowering, dst, operation->result);
    ww_emit_lanewise(lowering, &operation->lanewise, dst, src, operation->source_count, immediate);
    return dst;
}

ww_reg ww_arith_emit_rounded(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                             const ww_reg *src, ww_rounding rounding) {
    if (rounding == WW_ROUND_NEAREST)
        return ww_arith_emit(lowering, dst, operation, src, 0);
    ww_rounded *call = ww_arena_alloc(ww_lowering_arena(lowering), sizeof *call);
    *call = (ww_rounded){&operation->lanewise, rounding};
    dst = or_new(lowering, dst, operation->result);
    ww_emit_lanewise(lowering, &rounded, dst, src, operation->source_count, (uintptr_t)call);
    return dst;
}

ww_reg ww_arith_emit_odd(ww_lowering *lowering, ww_reg dst, const ww_operation *operation,
                         const ww_reg *src) {
    ww_reg down = ww_arith_emit_rounded(lowering, WW_FRESH, operation, src, WW_ROUND_DOWN);
    ww_reg up = ww_arith_emit_rounded(lowering, WW_FRESH, operation, src, WW_ROUND_UP);
    return WW_APPLY(lowering, dst, &odd_one, down, up);
}

ww_reg ww_arith_move(ww_lowering *lowering, ww_reg dst, ww_reg src) {
    if (dst == WW_FRESH)
        return src;
    ww_emit_move(lowering, dst, src, false);
    return dst;
}

ww_reg ww_arith_source(ww_lowering *lowering, unsigned index, ww_ptx_type type) {
    return ww_source(lowering, ww_operand(lowering, index), type);
}

ww_reg ww_arith_result(ww_lowering *lowering, ww_ptx_type type) {
    return ww_destination(lowering, ww_operand(lowering, 0), type);
}

bool ww_arith_plain(ww_lowering *lowering, const ww_ptx_instruction *in,
                    const ww_operation *operation, uint64_t immediate) {
    static const ww_ptx_type results[] = {
        [WW_CLASS_PRED] = WW_TYPE_PRED, [WW_CLASS_32] = WW_TYPE_B32, [WW_CLASS_64] = WW_TYPE_B64};
    if (!operation || in->type_count == 0 || in->operand_count != operation->source_count + 1)
        return false;
    ww_ptx_type type = in->types[0];
    ww_reg src[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < operation->source_count; i++)
        src[i] = ww_arith_source(lowering, i + 1, type);
    if (ww_class_of(type) != operation->result)
        type = results[operation->result];
    ww_arith_emit(lowering, ww_arith_result(lowering, type), operation, src, immediate);
    return true;
}

unsigned ww_integer_bits(ww_ptx_type type) {
    if (type == WW_TYPE_NONE || type == WW_TYPE_U16X2 || type == WW_TYPE_S16X2 ||
        ww_type_is_float(type))
        return 0;
    unsigned bits = ww_ptx_type_bits(type);
    return bits >= 8 && bits <= 64 ? bits : 0;
}
