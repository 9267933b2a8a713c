/* Integer arithmetic, logic and comparison in AVX-512. */
#include "engine/compile/formula.h"

static ww_dag_term fit(work *w, ww_dag_term a, ww_class class) {
    return a.class == class       ? a
           : class == WW_CLASS_64 ? widen(w, a, w->operation->is_signed)
                                  : narrow_by(w, VPMOVQD, a);
}

static ww_dag_term wide_product(work *w) {
    bool is_signed = w->operation->is_signed;
    return integer(w, is_signed ? VPMULDQ : VPMULUDQ, widen(w, w->a, false), widen(w, w->b, false));
}

static ww_dag_term shifted(work *w, ww_x86_opcode opcode) {
    return integer(w, opcode, w->a, w->a.class == WW_CLASS_64 ? widen(w, w->b, false) : w->b);
}

ww_dag_term ww_formula_by_algebra(work *w) {
    static const uint8_t relations[] = {
        [WW_ALGEBRA_EQUAL] = 0,     [WW_ALGEBRA_LESS] = 1,          [WW_ALGEBRA_LESS_EQUAL] = 2,
        [WW_ALGEBRA_NOT_EQUAL] = 4, [WW_ALGEBRA_GREATER_EQUAL] = 5, [WW_ALGEBRA_GREATER] = 6};
    const ww_dag_term a = w->a, b = w->b;
    bool is_signed = w->operation->is_signed;
    switch (w->operation->algebra) {
    case WW_ALGEBRA_MOVE:
    case WW_ALGEBRA_WIDEN:
        return fit(w, a, w->class);
    case WW_ALGEBRA_ADD:
        return sum(w, a, b);
    case WW_ALGEBRA_SUBTRACT:
        return difference(w, a, b);
    case WW_ALGEBRA_NEGATE:
        return difference(w, constant_like(w, a, 0), a);
    case WW_ALGEBRA_NOT:
        return with_bits(w, VPXOR, a, UINT64_MAX);
    case WW_ALGEBRA_MULTIPLY:
        return integer(w, VPMULL, a, b);
    case WW_ALGEBRA_MULTIPLY_ADD:
        return sum(w, integer(w, VPMULL, a, b), w->c);
    case WW_ALGEBRA_MULTIPLY_WIDE:
        return wide_product(w);
    case WW_ALGEBRA_MULTIPLY_ADD_WIDE:
        return sum(w, wide_product(w), w->c);
    case WW_ALGEBRA_SHIFT_LEFT:
        return shifted(w, VPSLLV);
    case WW_ALGEBRA_SHIFT_RIGHT:
        return shifted(w, is_signed ? VPSRAV : VPSRLV);
    case WW_ALGEBRA_AND:
        return integer(w, VPAND, a, b);
    case WW_ALGEBRA_OR:
        return integer(w, VPOR, a, b);
    case WW_ALGEBRA_MINIMUM:
        return integer(w, is_signed ? VPMINS : VPMINU, a, b);
    case WW_ALGEBRA_MAXIMUM:
        return integer(w, is_signed ? VPMAXS : VPMAXU, a, b);
    case WW_ALGEBRA_SELECT:
        return choose(w, w->c, a, b);
    case WW_ALGEBRA_EQUAL ... WW_ALGEBRA_GREATER_EQUAL:
        return test(w, sized(is_signed ? VPCMP : VPCMPU, a.class), relations[w->operation->algebra],
                    a, b);
    default:
        return none;
    }
}

/* The 32 bits from bit `right` on, where that may be 32. */
static ww_dag_term funnel(work *w, ww_dag_term right) {
    ww_dag_term left = difference(w, constant_like(w, right, 32), right);
    return integer(w, VPOR, integer(w, VPSLLV, w->b, left), integer(w, VPSRLV, w->a, right));
}

static ww_dag_term funnel_amount(work *w) {
    return with_bits(w, VPMINU, with_bits(w, VPAND, w->c, w->immediate), 32);
}

ww_dag_term ww_formula_on_bits(work *w) {
    const ww_dag_term a = w->a, b = w->b;
    bool on_masks = w->class == WW_CLASS_PRED;
    switch (w->operation->formula) {
    case WW_FORMULA_AND:
        return integer(w, WW_KANDW, a, b);
    case WW_FORMULA_OR:
        return integer(w, WW_KORW, a, b);
    case WW_FORMULA_NOT:
        return integer(w, KNOTW, none, a);
    case WW_FORMULA_XOR:
        return integer(w, on_masks ? KXORW : VPXOR, a, b);
    case WW_FORMULA_LOOK_UP:
        return each(w, (ww_dag_node){VPTERNLOGD, .immediate = (uint8_t)w->immediate}, a, b, w->c);
    case WW_FORMULA_ABSOLUTE:
        return integer(w, VPMAXS, a, difference(w, constant_like(w, a, 0), a));
    case WW_FORMULA_MULTIPLY_HIGH:
        return narrow_by(w, VPMOVQD, with_bits(w, VPSRLV, wide_product(w), 32));
    case WW_FORMULA_PACK:
        return integer(w, VPOR, widen(w, a, false), with_bits(w, VPSLLV, widen(w, b, false), 32));
    case WW_FORMULA_UNPACK:
        return fit(w, with_bits(w, VPSRLV, a, w->immediate), WW_CLASS_32);
    case WW_FORMULA_EXTEND_SIGN:
        return with_bits(w, VPSRAV, with_bits(w, VPSLLV, a, w->immediate), w->immediate);
    case WW_FORMULA_FUNNEL_LEFT:
        return funnel(w, difference(w, constant_like(w, a, 32), funnel_amount(w)));
    case WW_FORMULA_ODD_ONE:
        return odd_one(w, a, b);
    case WW_FORMULA_FUNNEL_RIGHT:
        return funnel(w, funnel_amount(w));
    default:
        return none;
    }
}
