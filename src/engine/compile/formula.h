/* What the formulas are written with: AVX-512's opcodes, and steps that add nodes for each part of
 * a term. Each formula gives the same bits as its operation's loop, which the tests of the
 * instructions hold both to. Only the three files of formulas include this. */
#pragma once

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

static inline ww_x86_opcode sized(ww_x86_opcode opcode, ww_class class) {
    return opcode | (class == WW_CLASS_64 ? WW_X86_W : 0);
}

static inline ww_x86_opcode packed(ww_x86_opcode opcode, ww_class class) {
    return opcode | (class == WW_CLASS_64 ? WW_X86_W | WW_X86_66 : 0);
}

static inline ww_dag_id node(work *w, ww_x86_opcode opcode, ww_dag_id first, ww_dag_id second,
                             unsigned immediate) {
    return ww_dag_add(w->dag, (ww_dag_node){opcode, first, second, .immediate = immediate});
}

/* The instruction, for each part of `second`. */
static inline ww_dag_term each(work *w, ww_dag_node instruction, ww_dag_term tied,
                               ww_dag_term first, ww_dag_term second) {
    ww_dag_term result = {.class = second.class};
    for (unsigned i = 0; i < ww_part_count(second.class); i++) {
        instruction.tied = tied.part[i];
        instruction.first = first.part[i];
        instruction.second = second.part[i];
        result.part[i] = ww_dag_add(w->dag, instruction);
    }
    return result;
}

static inline ww_dag_term integer(work *w, ww_x86_opcode opcode, ww_dag_term a, ww_dag_term b) {
    return each(w,
                (ww_dag_node){.opcode = b.class == WW_CLASS_PRED ? opcode : sized(opcode, b.class)},
                none, a, b);
}

static inline ww_dag_term constant_like(work *w, ww_dag_term like, uint64_t bits) {
    return ww_dag_constant(w->dag, like.class, bits);
}

static inline ww_dag_term with_bits(work *w, ww_x86_opcode opcode, ww_dag_term a, uint64_t bits) {
    return integer(w, opcode, a, constant_like(w, a, bits));
}

static inline ww_dag_term sum(work *w, ww_dag_term a, ww_dag_term b) {
    return integer(w, b.class == WW_CLASS_64 ? VPADDQ : VPADDD, a, b);
}

static inline ww_dag_term difference(work *w, ww_dag_term a, ww_dag_term b) {
    return integer(w, b.class == WW_CLASS_64 ? VPSUBQ : VPSUBD, a, b);
}

static inline ww_dag_term test(work *w, ww_x86_opcode opcode, unsigned immediate, ww_dag_term a,
                               ww_dag_term b) {
    ww_dag_term truth = each(w, (ww_dag_node){opcode, .immediate = immediate}, none, a, b);
    if (truth.class == WW_CLASS_64)
        truth.part[0] = node(w, KUNPCKBW, truth.part[1], truth.part[0], 0);
    return (ww_dag_term){{truth.part[0]}, .class = WW_CLASS_PRED};
}

static inline ww_dag_term choose(work *w, ww_dag_term truth, ww_dag_term set, ww_dag_term clear) {
    ww_dag_term result = {.class = set.class};
    for (unsigned i = 0; i < ww_part_count(set.class); i++) {
        ww_dag_id mask = i ? node(w, WW_KSHIFTRW, WW_NO_NODE, truth.part[0], 8) : truth.part[0];
        result.part[i] = ww_dag_add(w->dag, (ww_dag_node){sized(VPBLENDM, set.class), clear.part[i],
                                                          set.part[i], .mask = mask});
    }
    return result;
}

/* From 32-bit lanes to 64, by an instruction that reads eight of them. */
static inline ww_dag_term widen_by(work *w, ww_x86_opcode opcode, ww_dag_term a) {
    ww_dag_id upper = a.uniform ? a.part[0] : node(w, VSHUFI64X2, a.part[0], a.part[0], 0xee);
    return each(w, (ww_dag_node){.opcode = opcode}, none, none,
                (ww_dag_term){{a.part[0], upper}, .class = WW_CLASS_64});
}

static inline ww_dag_term widen(work *w, ww_dag_term a, bool is_signed) {
    return widen_by(w, is_signed ? VPMOVSXDQ : VPMOVZXDQ, a);
}

static inline ww_dag_term narrow_by(work *w, ww_x86_opcode opcode, ww_dag_term a) {
    ww_dag_term parts = each(w, (ww_dag_node){opcode, .rounding = w->rounding}, none, none, a);
    return (ww_dag_term){{node(w, VINSERTI64X4, parts.part[0], parts.part[1], 1)},
                         .class = WW_CLASS_32};
}

static inline ww_dag_term odd_one(work *w, ww_dag_term a, ww_dag_term b) {
    return choose(w, test(w, WW_VPTESTMD, 0, a, constant_like(w, a, 1)), a, b);
}

/* x86's code for each of ww_rounding. */
static inline unsigned rounding_code(ww_rounding rounding) {
    static const uint8_t codes[] = {[WW_ROUND_DOWN] = 1, [WW_ROUND_UP] = 2, [WW_ROUND_ZERO] = 3};
    return codes[rounding];
}

/* Each gives `none` for an operation that is not its own. */
ww_dag_term ww_formula_by_algebra(work *w);
ww_dag_term ww_formula_on_bits(work *w);
ww_dag_term ww_formula_from_integer(work *w);
ww_dag_term ww_formula_on_floats(work *w);
