/* Floating-point add, sub, mul and fma, in every precision. */
#include "engine/arith/float.h"

WW_IEEE_OPERATION(add32, 2, a + b, 2 * (a + b), WW_AS(FLOAT_ADD));
WW_IEEE_OPERATION(subtract32, 2, a - b, 2 * (a - b), WW_AS(FLOAT_SUBTRACT));
WW_IEEE_OPERATION(multiply32, 2, (a * b), (2 * a * b), WW_AS(FLOAT_MULTIPLY));
WW_IEEE_OPERATION(fuse32, 3, __builtin_fmaf(a, b, c), __builtin_fmaf(2 * a, b, 2 * c),
                  WW_AS(FLOAT_FUSE));
WW_DOUBLE_OPERATION(add64, 2, ww_double_nan(a + b, b, a, 0), a + b, WW_AS(FLOAT_ADD));
WW_DOUBLE_OPERATION(subtract64, 2, ww_double_nan(a - b, b, a, 0), a - b, WW_AS(FLOAT_SUBTRACT));
WW_DOUBLE_OPERATION(multiply64, 2, ww_double_nan((a * b), b, a, 0), (a * b), WW_AS(FLOAT_MULTIPLY));
WW_DOUBLE_OPERATION(fuse64, 3, ww_double_nan(__builtin_fma(a, b, c), b, c, a),
                    __builtin_fma(a, b, c), WW_AS(FLOAT_FUSE));
WW_UNARY(flip32, uint32_t, uint32_t, a ^ (uint32_t)immediate);
WW_UNARY(flip_float, float, float, ww_float_canonical(-a), WW_AS(FLOAT_NEGATE));
WW_UNARY(flip64, uint64_t, uint64_t, a ^ immediate);
WW_UNARY(flip_number, double, double, __builtin_isnan(a) ? a : -a, WW_AS(FLOAT_NEGATE));

/* Rounds to odd, as ww_arith_emit_odd does, given that the sum cannot overflow. */
WW_INLINE float sum_to_odd(float x, float y) {
    float sum = x + y, from_y = sum - x;
    float error = (x - (sum - from_y)) + (y - from_y);
    uint32_t bits = ww_float_bits(sum);
    uint32_t odd = (bits - ((bits ^ ww_float_bits(error)) >> 31)) | 1;
    return ww_float_canonical(__builtin_fabsf(error) > 0 ? ww_float_of(odd) : sum);
}

/* The product of two f16 is exactly a float. */
WW_TERNARY(fuse16, float, float, sum_to_odd((a * b), c), WW_AS(FLOAT_FUSE_TO_ODD));

static const ww_float_function sums[] = {{&add32, &add32_flushed, &add64},
                                         {&subtract32, &subtract32_flushed, &subtract64}};
static const ww_float_function product = {&multiply32, &multiply32_flushed, &multiply64};
static const ww_float_function fused = {&fuse32, &fuse32_flushed, &fuse64};

static ww_reg emit_fused(ww_lowering *lowering, const ww_float_form *form, ww_reg dst,
                         const ww_reg *src, WW_UNUSED const void *context) {
    if (form->element == WW_TYPE_F16)
        return ww_arith_emit(lowering, dst, &fuse16, src, 0);
    if (form->element == WW_TYPE_BF16)
        return ww_arith_emit_odd(lowering, dst, &fuse32, src);
    return ww_float_apply(lowering, form, dst, src, &fused);
}

static bool take_form(ww_lowering *lowering, const ww_ptx_instruction *in, unsigned flops,
                      ww_float_form *form) {
    if (!ww_float_form_of(lowering, in->types[0], form))
        return false;
    ww_float_take_rounding(lowering, form);
    form->saturate = ww_take(lowering, "sat");
    ww_float_count(lowering, form, flops);
    return true;
}

/* In a mixed-precision instruction, all sources but the last have its second type. */
static bool read_sources(ww_lowering *lowering, const ww_ptx_instruction *in, unsigned count,
                         ww_reg *src) {
    ww_float_form narrow = {0};
    bool mixed = in->type_count == 2;
    if (mixed &&
        (in->types[0] != WW_TYPE_F32 || !ww_float_form_of(lowering, in->types[1], &narrow) ||
         ww_ptx_type_bits(narrow.type) != 16))
        return false;
    for (unsigned i = 0; i < count; i++) {
        if (mixed && i + 1 < count)
            src[i] = ww_float_element(lowering, &narrow,
                                      ww_arith_source(lowering, i + 1, narrow.type), 0);
        else
            src[i] = ww_arith_source(lowering, i + 1, in->types[0]);
    }
    return in->operand_count == count + 1;
}

static ww_reg negated(ww_lowering *lowering, const ww_float_form *form, ww_reg value) {
    if (form->type == WW_TYPE_F64 || form->type == WW_TYPE_F32)
        return WW_APPLY(lowering, WW_FRESH, form->type == WW_TYPE_F64 ? &flip_number : &flip_float,
                        value);
    unsigned bits = ww_ptx_type_bits(form->type);
    uint64_t signs = 1ULL << (bits - 1) | 1ULL << (ww_ptx_type_bits(form->element) - 1);
    return WW_APPLY_WITH(lowering, WW_FRESH, bits == 64 ? &flip64 : &flip32, signs, value);
}

/* Lowers a sum as an fma if one of its sources is a product that can be fused. */
static bool lower_fused_sum(ww_lowering *lowering, const ww_ptx_instruction *in,
                            const ww_float_form *form, bool subtracts) {
    unsigned source;
    const ww_ptx_instruction *mul = ww_float_fusable(lowering, in, form->flush, &source);
    if (!mul)
        return false;
    ww_reg src[] = {ww_source(lowering, &mul->operands[1], form->type),
                    ww_source(lowering, &mul->operands[2], form->type),
                    ww_arith_source(lowering, 3 - source, form->type)};
    if (subtracts) {
        ww_reg *taken_away = &src[source == 1 ? 2 : 1];
        *taken_away = negated(lowering, form, *taken_away);
    }
    ww_float_each_element(lowering, form, src, 3, emit_fused, NULL);
    return true;
}

bool ww_lower_float_sum(ww_lowering *lowering, const ww_ptx_instruction *in, bool subtracts) {
    ww_float_form form;
    if (!take_form(lowering, in, 1, &form) || in->operand_count != 3)
        return false;
    if (!form.rounding_given && in->type_count == 1 &&
        lower_fused_sum(lowering, in, &form, subtracts))
        return true;
    ww_reg src[2];
    if (!read_sources(lowering, in, 2, src))
        return false;
    ww_float_each_element(lowering, &form, src, 2, ww_float_apply, &sums[subtracts]);
    return true;
}

bool ww_lower_float_mul(ww_lowering *lowering, const ww_ptx_instruction *in) {
    ww_float_form form;
    return take_form(lowering, in, 1, &form) && ww_float_lower(lowering, in, &form, &product);
}

bool ww_lower_fma(ww_lowering *lowering, const ww_ptx_instruction *in) {
    ww_float_form form;
    ww_reg src[3];
    if (!take_form(lowering, in, 2, &form) || !read_sources(lowering, in, 3, src))
        return false;
    form.relu = ww_ptx_type_bits(form.element) == 16 && ww_take(lowering, "relu");
    ww_float_each_element(lowering, &form, src, 3, emit_fused, NULL);
    return true;
}
