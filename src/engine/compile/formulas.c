/* The arithmetic that pieces can hold, in AVX-512. Each formula gives the same bits as its
 * operation's loop; tests/e2e/test_instructions.py holds both to what an H100 gave. */
#include "engine/arith/formats.h"
#include "engine/compile/dag.h"

#define INTEGER WW_X86_INTEGER
#define INTEGER38 WW_X86_INTEGER38
#define INTEGER3A WW_X86_INTEGER3A
#define FLOAT(byte) ((byte) | WW_X86_0F)

/* For 32-bit lanes. `sized` and `packed` give the forms for 64. */
enum {
    VPADDD = INTEGER(0xfe),
    VPADDQ = INTEGER(0xd4),
    VPSUBD = INTEGER(0xfa),
    VPSUBQ = INTEGER(0xfb),
    VPMULL = INTEGER38(0x40),
    VPMULDQ = INTEGER38(0x28),
    VPMULUDQ = INTEGER(0xf4),
    VPAND = INTEGER(0xdb),
    VPOR = INTEGER(0xeb),
    VPXOR = INTEGER(0xef),
    VPSLLV = INTEGER38(0x47),
    VPSRLV = INTEGER38(0x45),
    VPSRAV = INTEGER38(0x46),
    VPMINS = INTEGER38(0x39),
    VPMINU = INTEGER38(0x3b),
    VPMAXS = INTEGER38(0x3d),
    VPMAXU = INTEGER38(0x3f),
    VPBLENDM = INTEGER38(0x64),
    VPCMP = INTEGER3A(0x1f) | WW_X86_TO_MASK,
    VPCMPU = INTEGER3A(0x1e) | WW_X86_TO_MASK,
    VPTERNLOGD = INTEGER3A(0x25),
    VPMOVSXDQ = INTEGER38(0x25),
    VPMOVZXDQ = INTEGER38(0x35),
    VPMOVQD = 0x35 | WW_X86_F3 | WW_X86_0F38 | WW_X86_REVERSED,
    VPMOVDW = 0x33 | WW_X86_F3 | WW_X86_0F38 | WW_X86_REVERSED,
    VPMOVZXWD = INTEGER38(0x33),
    VCVTPH2PS = INTEGER38(0x13),
    VCVTPS2PH = INTEGER3A(0x1d) | WW_X86_REVERSED,
    VSHUFI64X2 = INTEGER3A(0x43) | WW_X86_W,
    VINSERTI64X4 = INTEGER3A(0x3a) | WW_X86_W,
    VADD = FLOAT(0x58),
    VMUL = FLOAT(0x59),
    VSUB = FLOAT(0x5c),
    VMIN = FLOAT(0x5d),
    VDIV = FLOAT(0x5e),
    VMAX = FLOAT(0x5f),
    VSQRT = FLOAT(0x51),
    VCMP = FLOAT(0xc2) | WW_X86_IMMEDIATE | WW_X86_TO_MASK,
    VFMADD231 = INTEGER38(0xb8),
    VFNMADD231 = INTEGER38(0xbc),
    VRANGE = INTEGER3A(0x50),
    VRNDSCALEPS = INTEGER3A(0x08),
    VRNDSCALEPD = INTEGER3A(0x09),
    VCVTDQ2PS = FLOAT(0x5b),
    VCVTUDQ2PS = FLOAT(0x7a) | WW_X86_F2,
    VCVTDQ2PD = FLOAT(0xe6) | WW_X86_F3,
    VCVTUDQ2PD = FLOAT(0x7a) | WW_X86_F3,
    VCVTPS2PD = FLOAT(0x5a),
    VCVTPD2PS = FLOAT(0x5a) | WW_X86_66 | WW_X86_W,
    VCVTTPS2DQ = FLOAT(0x5b) | WW_X86_F3,
    KXORW = WW_X86_ON_MASKS(0x47),
    KNOTW = WW_X86_ON_MASKS(0x44) | WW_X86_SHORT,
    KUNPCKBW = WW_X86_ON_MASKS(0x4b) | WW_X86_66
};

enum { ORDERED = WW_IF_LESS | WW_IF_EQUAL | WW_IF_GREATER };

static const ww_dag_term none;

/* One operation on its way. */
typedef struct {
    ww_dag *dag;
    const ww_lanewise *operation;
    uint64_t immediate;
    unsigned rounding; /* as a node has it */
    ww_class class;    /* of the result */
    ww_dag_term a, b, c;
} work;

static ww_x86_opcode sized(ww_x86_opcode opcode, ww_class class) {
    return opcode | (class == WW_CLASS_64 ? WW_X86_W : 0);
}

static ww_x86_opcode packed(ww_x86_opcode opcode, ww_class class) {
    return opcode | (class == WW_CLASS_64 ? WW_X86_W | WW_X86_66 : 0);
}

static ww_dag_id node(work *w, ww_x86_opcode opcode, ww_dag_id first, ww_dag_id second,
                      unsigned immediate) {
    return ww_dag_add(w->dag, (ww_dag_node){opcode, first, second, .immediate = immediate});
}

/* The instruction, for each part of `second`. */
static ww_dag_term each(work *w, ww_dag_node instruction, ww_dag_term tied, ww_dag_term first,
                        ww_dag_term second) {
    ww_dag_term result = {.class = second.class};
    for (unsigned i = 0; i < ww_part_count(second.class); i++) {
        instruction.tied = tied.part[i];
        instruction.first = first.part[i];
        instruction.second = second.part[i];
        result.part[i] = ww_dag_add(w->dag, instruction);
    }
    return result;
}

static ww_dag_term integer(work *w, ww_x86_opcode opcode, ww_dag_term a, ww_dag_term b) {
    return each(w,
                (ww_dag_node){.opcode = b.class == WW_CLASS_PRED ? opcode : sized(opcode, b.class)},
                none, a, b);
}

static ww_dag_term constant_like(work *w, ww_dag_term like, uint64_t bits) {
    return ww_dag_constant(w->dag, like.class, bits);
}

static ww_dag_term with_bits(work *w, ww_x86_opcode opcode, ww_dag_term a, uint64_t bits) {
    return integer(w, opcode, a, constant_like(w, a, bits));
}

static ww_dag_term sum(work *w, ww_dag_term a, ww_dag_term b) {
    return integer(w, b.class == WW_CLASS_64 ? VPADDQ : VPADDD, a, b);
}

static ww_dag_term difference(work *w, ww_dag_term a, ww_dag_term b) {
    return integer(w, b.class == WW_CLASS_64 ? VPSUBQ : VPSUBD, a, b);
}

static ww_dag_term test(work *w, ww_x86_opcode opcode, unsigned immediate, ww_dag_term a,
                        ww_dag_term b) {
    ww_dag_term truth = each(w, (ww_dag_node){opcode, .immediate = immediate}, none, a, b);
    if (truth.class == WW_CLASS_64)
        truth.part[0] = node(w, KUNPCKBW, truth.part[1], truth.part[0], 0);
    return (ww_dag_term){{truth.part[0]}, .class = WW_CLASS_PRED};
}

static ww_dag_term choose(work *w, ww_dag_term truth, ww_dag_term set, ww_dag_term clear) {
    ww_dag_term result = {.class = set.class};
    for (unsigned i = 0; i < ww_part_count(set.class); i++) {
        ww_dag_id mask = i ? node(w, WW_KSHIFTRW, WW_NO_NODE, truth.part[0], 8) : truth.part[0];
        result.part[i] = ww_dag_add(w->dag, (ww_dag_node){sized(VPBLENDM, set.class), clear.part[i],
                                                          set.part[i], .mask = mask});
    }
    return result;
}

/* From 32-bit lanes to 64, by an instruction that reads eight of them. */
static ww_dag_term widen_by(work *w, ww_x86_opcode opcode, ww_dag_term a) {
    ww_dag_id upper = a.uniform ? a.part[0] : node(w, VSHUFI64X2, a.part[0], a.part[0], 0xee);
    return each(w, (ww_dag_node){.opcode = opcode}, none, none,
                (ww_dag_term){{a.part[0], upper}, .class = WW_CLASS_64});
}

static ww_dag_term widen(work *w, ww_dag_term a, bool is_signed) {
    return widen_by(w, is_signed ? VPMOVSXDQ : VPMOVZXDQ, a);
}

static ww_dag_term narrow_by(work *w, ww_x86_opcode opcode, ww_dag_term a) {
    ww_dag_term parts = each(w, (ww_dag_node){opcode, .rounding = w->rounding}, none, none, a);
    return (ww_dag_term){{node(w, VINSERTI64X4, parts.part[0], parts.part[1], 1)},
                         .class = WW_CLASS_32};
}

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

static ww_dag_term by_algebra(work *w) {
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

static ww_dag_term odd_one(work *w, ww_dag_term a, ww_dag_term b) {
    return choose(w, test(w, WW_VPTESTMD, 0, a, constant_like(w, a, 1)), a, b);
}

static ww_dag_term on_bits(work *w) {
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

static ww_dag_term from_integer(work *w, ww_dag_term a) {
    bool is_signed = w->operation->is_signed;
    if (w->class == WW_CLASS_32)
        return rounding(w, is_signed ? VCVTDQ2PS : VCVTUDQ2PS, none, none, a);
    ww_x86_opcode opcode = is_signed ? VCVTDQ2PD : VCVTUDQ2PD;
    if (a.class == WW_CLASS_32)
        return widen_by(w, opcode, a);
    return each(w, (ww_dag_node){opcode | WW_X86_W, .rounding = w->rounding}, none, none, a);
}

/* x86's code for each of ww_rounding. */
static unsigned rounding_code(ww_rounding rounding) {
    static const uint8_t codes[] = {[WW_ROUND_DOWN] = 1, [WW_ROUND_UP] = 2, [WW_ROUND_ZERO] = 3};
    return codes[rounding];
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

static ww_dag_term on_floats(work *w) {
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

static ww_dag_term apply(work *w) {
    ww_formula formula = w->operation->formula;
    if (formula >= WW_FORMULA_FIRST_FLOAT) {
        bool on_sign = w->class == WW_CLASS_32 &&
                       (formula == WW_FORMULA_FLOAT_NEGATE || formula == WW_FORMULA_FLOAT_ABSOLUTE);
        if (!on_sign)
            w->dag->subnormals |=
                w->operation->flushes ? WW_FLUSHES_SUBNORMALS : WW_KEEPS_SUBNORMALS;
        return on_floats(w);
    }
    if (w->operation->algebra == WW_ALGEBRA_MOVE && w->a.class == w->class)
        return w->a;
    w->a = ww_formula_settle(w->dag, w->a);
    w->b = ww_formula_settle(w->dag, w->b);
    w->c = ww_formula_settle(w->dag, w->c);
    return formula == WW_FORMULA_FROM_INTEGER ? from_integer(w, w->a)
           : formula                          ? on_bits(w)
                                              : by_algebra(w);
}

bool ww_formula_apply(ww_dag *dag, const ww_op *op, const ww_dag_term *sources,
                      ww_dag_term *result) {
    work w = {dag, op->data, op->immediate, 0, result->class, sources[0], sources[1], sources[2]};
    if (w.operation->formula == WW_FORMULA_ROUNDED) {
        const ww_rounded *rounded = (const void *)(uintptr_t)op->immediate;
        w.operation = rounded->plain;
        w.rounding = 1 + rounding_code(rounded->rounding);
    }
    *result = apply(&w);
    result->uniform = true;
    for (unsigned i = 0; i < op->src_count; i++)
        result->uniform &= sources[i].uniform;
    return result->part[0] != WW_NO_NODE;
}
