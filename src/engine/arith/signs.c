/* Floating-point instructions that never round: abs, neg, copysign, min and max. */
#include "engine/arith/float.h"

WW_FLOAT_OPERATION(absolute32, 1, __builtin_fabsf(a), WW_AS(FLOAT_ABSOLUTE));
WW_FLOAT_OPERATION(negate32, 1, -a, WW_AS(FLOAT_NEGATE));
WW_UNARY(absolute64, double, double, ww_double_nan(__builtin_fabs(a), a, 0, 0),
         WW_AS(FLOAT_ABSOLUTE));
WW_UNARY(negate64, double, double, ww_double_nan(-a, a, 0, 0), WW_AS(FLOAT_NEGATE));
WW_BINARY(copy_sign32, uint32_t, uint32_t, (a & 1U << 31) | (b & INT32_MAX));
WW_BINARY(copy_sign64, uint64_t, uint64_t, (a & 1ULL << 63) | (b & INT64_MAX));

/* A number wins over a NaN. Where the two are equal, choosing both ways round and merging the bits
 * makes -0 less than +0. */
WW_INLINE float extreme32(float a, float b, bool maximum) {
    float x = __builtin_isnan(a) ? b : a, y = __builtin_isnan(b) ? x : b;
    if (maximum)
        return ww_float_of(ww_float_bits(WW_MAX(x, y)) & ww_float_bits(WW_MAX(y, x)));
    return ww_float_of(ww_float_bits(WW_MIN(x, y)) | ww_float_bits(WW_MIN(y, x)));
}

WW_INLINE double extreme64(double a, double b, bool maximum) {
    double x = __builtin_isnan(a) ? b : a, y = __builtin_isnan(b) ? x : b;
    uint64_t better = maximum ? ww_double_bits(WW_MAX(x, y)) & ww_double_bits(WW_MAX(y, x))
                              : ww_double_bits(WW_MIN(x, y)) | ww_double_bits(WW_MIN(y, x));
    return ww_double_of(better | (__builtin_isnan(x) ? 1ULL << 51 : 0));
}

#ifdef __AVX2__
WW_INLINE __m256i extreme32x8(const float *first, const float *second, bool maximum) {
    __m256 a = _mm256_loadu_ps(first), b = _mm256_loadu_ps(second);
    __m256 x = _mm256_blendv_ps(a, b, _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
    __m256 y = _mm256_blendv_ps(b, x, _mm256_cmp_ps(b, b, _CMP_UNORD_Q));
    __m256 better = maximum ? _mm256_and_ps(_mm256_max_ps(x, y), _mm256_max_ps(y, x))
                            : _mm256_or_ps(_mm256_min_ps(x, y), _mm256_min_ps(y, x));
    return _mm256_castps_si256(ww_float_canonical8(better));
}
#endif

#define EXTREME32(name, maximum)                                                                   \
    WW_LANE(name, 2, float, float, float, float, ww_float_canonical(extreme32(a, b, maximum)))     \
    WW_VECTOR_LOOP(name, 2, float, float, float, float, extreme32x8(a + i, b + i, maximum))        \
    WW_DESCRIBE(name, 2, WW_CLASS_32,                                                              \
                .formula = (maximum) ? WW_FORMULA_FLOAT_MAXIMUM : WW_FORMULA_FLOAT_MINIMUM);       \
    WW_BINARY(name##_flushed, float, float, name##_lane(ww_float_flush(a), ww_float_flush(b), 0, 0))

EXTREME32(minimum32, false);
EXTREME32(maximum32, true);
WW_BINARY(minimum64, double, double, extreme64(a, b, false));
WW_BINARY(maximum64, double, double, extreme64(a, b, true));

/* These amend a result `c` from its sources. */
WW_TERNARY(keep_nan, float, float, __builtin_isunordered(a, b) ? ww_float_of(INT32_MAX) : c);
WW_TERNARY(xor_signs, float, uint32_t, ww_float_canonical(ww_float_of(((a ^ b) & 1U << 31) | c)));

bool ww_lower_float_sign(ww_lowering *lowering, const ww_ptx_instruction *in, bool negates) {
    static const ww_float_function functions[] = {{&absolute32, &absolute32_flushed, &absolute64},
                                                  {&negate32, &negate32_flushed, &negate64}};
    ww_float_form form;
    if (!ww_float_form_of(lowering, in->types[0], &form))
        return false;
    ww_float_count(lowering, &form, 0);
    return ww_float_lower(lowering, in, &form, &functions[negates]);
}

bool ww_lower_copysign(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (in->types[0] == WW_TYPE_F32)
        return ww_arith_plain(lowering, in, &copy_sign32, 0);
    return in->types[0] == WW_TYPE_F64 && ww_arith_plain(lowering, in, &copy_sign64, 0);
}

typedef struct {
    const ww_float_function *function;
    unsigned source_count;
    bool keeps_nan, absolute, xor_signs;
} extreme;

static ww_reg emit_better(ww_lowering *lowering, const ww_float_form *form, ww_reg dst,
                          const ww_reg pair[2], const extreme *how) {
    ww_reg better =
        ww_float_apply(lowering, form, how->keeps_nan ? WW_FRESH : dst, pair, how->function);
    return how->keeps_nan ? WW_APPLY(lowering, dst, &keep_nan, pair[0], pair[1], better) : better;
}

static ww_reg emit_extreme(ww_lowering *lowering, const ww_float_form *form, ww_reg dst,
                           const ww_reg *src, const void *context) {
    const extreme *how = context;
    ww_reg values[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < how->source_count; i++)
        values[i] = how->absolute ? WW_APPLY(lowering, WW_FRESH, &absolute32, src[i]) : src[i];
    if (how->source_count == 3) {
        values[1] = emit_better(lowering, form, WW_FRESH, values, how);
        return emit_better(lowering, form, dst, values + 1, how);
    }
    ww_reg better = emit_better(lowering, form, how->xor_signs ? WW_FRESH : dst, values, how);
    return how->xor_signs ? WW_APPLY(lowering, dst, &xor_signs, src[0], src[1], better) : better;
}

bool ww_lower_float_extreme(ww_lowering *lowering, const ww_ptx_instruction *in, bool maximum) {
    static const ww_float_function functions[] = {{&minimum32, &minimum32_flushed, &minimum64},
                                                  {&maximum32, &maximum32_flushed, &maximum64}};
    ww_float_form form;
    if (!ww_float_form_of(lowering, in->types[0], &form) || in->operand_count < 3 ||
        in->operand_count > 4)
        return false;
    extreme how = {.function = &functions[maximum], .source_count = in->operand_count - 1U};
    if (form.element != WW_TYPE_F64) {
        how.keeps_nan = ww_take(lowering, "NaN");
        how.absolute = ww_take(lowering, "abs");
        how.xor_signs = how.absolute && how.source_count == 2 && ww_take(lowering, "xorsign");
    }
    if (form.element != WW_TYPE_F32)
        ww_float_count(lowering, &form, 0);
    ww_reg src[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < how.source_count; i++)
        src[i] = ww_arith_source(lowering, i + 1, form.type);
    ww_float_each_element(lowering, &form, src, how.source_count, emit_extreme, &how);
    return true;
}
