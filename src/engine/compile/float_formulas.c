/* Floating-point arithmetic and conversion in AVX-512. A float's NaN is made canonical only where
 * its bits can be seen. */
#include "engine/compile/formula.h"

enum { ORDERED = WW_IF_LESS | WW_IF_EQUAL | WW_IF_GREATER };

static ww_dag_term number_like(work *w, ww_dag_term like, float value) {
    return constant_like(w, like,
                         like.class == WW_CLASS_64 ? ww_double_bits(value) : ww_float_bits(value));
}

static ww_dag_term compare(work *w, unsigned holds, ww_dag_term a, ww_dag_term b) {
    /* The quiet predicates of vcmp, by the relations for which each holds. */
    static const uint8_t predicates[] = {0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07,
                                         0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f};
    return test(w, packed(VCMP, a.class), predicates[holds], a, b);
}

static ww_dag_term if_number(work *w, ww_dag_term value, ww_dag_term then, ww_dag_term otherwise) {
    return choose(w, compare(w, ORDERED, value, value), then, otherwise);
}

static ww_dag_term rounding(work *w, ww_x86_opcode opcode, ww_dag_term tied, ww_dag_term first,
                            ww_dag_term second) {
    return each(w, (ww_dag_node){packed(opcode, second.class), .rounding = w->rounding}, tied,
                first, second);
}

/* Of two doubles that are NaNs x86 keeps the first, and the GPU keeps `b` before `c` before `a`. */
static ww_dag_term arithmetic(work *w) {
    const ww_dag_term a = w->a, b = w->b, c = w->c;
    bool wide = w->class == WW_CLASS_64;
    switch (w->operation->formula) {
    case WW_FORMULA_FLOAT_ADD:
        return rounding(w, VADD, none, b, a);
    case WW_FORMULA_FLOAT_SUBTRACT:
        return wide ? rounding(w, VFNMADD231, a, b, number_like(w, a, 1))
                    : rounding(w, VSUB, none, a, b);
    case WW_FORMULA_FLOAT_MULTIPLY:
        return rounding(w, VMUL, none, b, a);
    case WW_FORMULA_FLOAT_FUSE:
        return rounding(w, VFMADD231, c, b,
                        wide && !a.no_nan && !c.no_nan ? if_number(w, c, a, c) : a);
    case WW_FORMULA_FLOAT_DIVIDE:
        return rounding(w, VDIV, none, a, b);
    case WW_FORMULA_FLOAT_RECIPROCAL:
        return rounding(w, VDIV, none, number_like(w, a, 1), a);
    case WW_FORMULA_FLOAT_ROOT:
        return rounding(w, VSQRT, none, none, a);
    case WW_FORMULA_FLOAT_RECIPROCAL_ROOT:
        return rounding(w, VDIV, none, number_like(w, a, 1), rounding(w, VSQRT, none, none, a));
    case WW_FORMULA_FLOAT_NEGATE:
        return wide ? rounding(w, VMUL, none, a, number_like(w, a, -1))
                    : with_bits(w, VPXOR, a, 1U << 31);
    case WW_FORMULA_FLOAT_ABSOLUTE:
        return wide ? if_number(w, a, with_bits(w, VPAND, a, INT64_MAX),
                                rounding(w, VADD, none, a, a))
                    : with_bits(w, VPAND, a, INT32_MAX);
    default:
        return none;
    }
}

/* vrange orders -0 before +0. */
static ww_dag_term extreme(work *w, bool maximum) {
    enum { SIGN_OF_CHOSEN = 4 };
    ww_dag_term x = if_number(w, w->a, w->a, w->b), y = if_number(w, w->b, w->b, x);
    return each(w, (ww_dag_node){VRANGE, .immediate = SIGN_OF_CHOSEN | maximum}, none, x, y);
}

/* The instruction gives the least integer for whatever does not fit. */
static ww_dag_term to_integer(work *w, ww_dag_term a) {
    ww_dag_term plain = each(w, (ww_dag_node){.opcode = VCVTTPS2DQ}, none, none, a);
    ww_dag_term too_large = compare(w, WW_IF_EQUAL | WW_IF_GREATER, a, number_like(w, a, 0x1p31F));
    return if_number(w, a, choose(w, too_large, constant_like(w, a, INT32_MAX), plain),
                     constant_like(w, a, 0));
}

ww_dag_term ww_formula_from_integer(work *w) {
    const ww_dag_term a = w->a;
    bool is_signed = w->operation->is_signed;
    if (w->class == WW_CLASS_32)
        return rounding(w, is_signed ? VCVTDQ2PS : VCVTUDQ2PS, none, none, a);
    ww_x86_opcode opcode = is_signed ? VCVTDQ2PD : VCVTUDQ2PD;
    if (a.class == WW_CLASS_32)
        return widen_by(w, opcode, a);
    return each(w, (ww_dag_node){opcode | WW_X86_W, .rounding = w->rounding}, none, none, a);
}

static ww_dag_term from_half(work *w) {
    ww_dag_term half = ww_formula_settle(w->dag, w->a);
    half = w->immediate ? with_bits(w, VPSRLV, half, w->immediate) : half;
    if (w->operation->detail == WW_HALF_BRAIN)
        return with_bits(w, VPSLLV, half, 16);
    ww_dag_term result = integer(w, VCVTPH2PS, none, integer(w, VPMOVDW, none, half));
    result.any_nan = w->operation->detail == WW_HALF_CANONICAL;
    return result;
}

static ww_dag_term to_half(work *w, ww_dag_term a) {
    if (w->operation->detail == WW_HALF_BRAIN) {
        ww_dag_term bias =
            with_bits(w, VPADDD, with_bits(w, VPAND, with_bits(w, VPSRLV, a, 16), 1), INT16_MAX);
        return if_number(w, a, with_bits(w, VPSRLV, sum(w, a, bias), 16),
                         constant_like(w, a, INT16_MAX));
    }
    a.any_nan = true;
    return integer(w, VPMOVZXWD, none, integer(w, VCVTPS2PH, none, ww_formula_settle(w->dag, a)));
}

static ww_dag_term fuse_to_odd(work *w) {
    w->rounding = 1 + rounding_code(WW_ROUND_DOWN);
    ww_dag_term down = rounding(w, VFMADD231, w->c, w->b, w->a);
    w->rounding = 1 + rounding_code(WW_ROUND_UP);
    return odd_one(w, down, rounding(w, VFMADD231, w->c, w->b, w->a));
}

ww_dag_term ww_formula_on_floats(work *w) {
    const ww_dag_term a = w->a;
    ww_dag_term result;
    switch (w->operation->formula) {
    case WW_FORMULA_FLOAT_COMPARE:
        return compare(w, w->operation->detail, a, w->b);
    case WW_FORMULA_FLOAT_SATURATE:
        return rounding(w, VMIN, none, rounding(w, VMAX, none, a, number_like(w, a, 0)),
                        number_like(w, a, 1));
    case WW_FORMULA_FLOAT_TO_INTEGER:
        return to_integer(w, a);
    case WW_FORMULA_FLOAT_RESIZE:
        return a.class == WW_CLASS_64 ? narrow_by(w, VCVTPD2PS, a)
                                      : widen_by(w, VCVTPS2PD, ww_formula_settle(w->dag, a));
    case WW_FORMULA_FLOAT_FROM_HALF:
        return from_half(w);
    case WW_FORMULA_FLOAT_TO_HALVES:
        return w->b.part[0]
                   ? integer(w, VPOR, to_half(w, a), with_bits(w, VPSLLV, to_half(w, w->b), 16))
                   : to_half(w, a);
    case WW_FORMULA_FLOAT_FUSE_TO_ODD:
        result = fuse_to_odd(w);
        break;
    case WW_FORMULA_FLOAT_MINIMUM:
    case WW_FORMULA_FLOAT_MAXIMUM:
        result = extreme(w, w->operation->formula == WW_FORMULA_FLOAT_MAXIMUM);
        break;
    case WW_FORMULA_FLOAT_TO_WHOLE:
        result =
            each(w,
                 (ww_dag_node){sized(a.class == WW_CLASS_64 ? VRNDSCALEPD : VRNDSCALEPS, a.class),
                               .immediate = rounding_code(w->operation->detail)},
                 none, none, a);
        break;
    default:
        result = arithmetic(w);
    }
    result.any_nan = result.class == WW_CLASS_32;
    return result;
}

ww_dag_term ww_formula_settle(ww_dag *dag, ww_dag_term term) {
    work w = {.dag = dag};
    if (!term.any_nan)
        return term;
    ww_dag_term settled = if_number(&w, term, term, constant_like(&w, term, INT32_MAX));
    settled.uniform = term.uniform;
    return settled;
}
