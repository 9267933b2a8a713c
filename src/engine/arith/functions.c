/* Division, roots and the approximate functions.
 *
 * The GPU's approximations come from tables that are not published. These ones stay within the
 * manual's error bounds and agree on the special cases, but may differ in the last bits. They are
 * series, written out, so that they vectorise and are the same on any host. */
#include "engine/arith/float.h"

#define LN2 0.6931471805599453
#define TURN 6.283185307179586

/* Adding and subtracting this rounds a smaller number to an integer. */
static const float FLOAT_ROUNDER = 0x1.8p23F;

WW_INLINE float power_of_two(int32_t exponent) {
    return ww_float_of((uint32_t)(exponent + 127) << 23);
}

WW_INLINE float exponential2(float a) {
    static const float series[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                   1.0F / 6,    0.5F,       1,          1};
    /* A NaN passes through the limits, and through the series. */
    float x = WW_MIN(200, WW_MAX(-200, a)), shifted = x + FLOAT_ROUNDER;
    float y = (x - (shifted - FLOAT_ROUNDER)) * (float)LN2, fraction = series[0];
#pragma GCC unroll 8
    for (size_t i = 1; i < WW_COUNT_OF(series); i++)
        fraction = __builtin_fmaf(fraction, y, series[i]);
    /* In two steps, because the exponent may be beyond the normal range. */
    int32_t whole = (int32_t)(ww_float_bits(shifted) - ww_float_bits(FLOAT_ROUNDER));
    return fraction * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
}

/* log m = 2 atanh((m - 1) / (m + 1)), for a significand m between sqrt(1/2) and sqrt(2). */
WW_INLINE float logarithm2(float a) {
    bool subnormal = a < 0x1p-126F;
    uint32_t bits = ww_float_bits(a * (subnormal ? 0x1p24F : 1));
    int32_t exponent = (int32_t)(bits - 0x3f3504f3) >> 23;
    float m = ww_float_of(bits - ((uint32_t)exponent << 23));
    float s = (m - 1) / (m + 1), z = s * s;
    float series = s + s * z * (1.0F / 3 + z * (1.0F / 5 + z * (1.0F / 7 + z * (1.0F / 9))));
    float result = ((float)exponent - (subnormal ? 24.0F : 0)) + series * (float)(2 / LN2);
    result = a < __builtin_inff() ? result : a;
    result = a == 0 ? -__builtin_inff() : result;
    return a < 0 ? __builtin_nanf("") : result;
}

/* The angle in turns, between -1/2 and 1/2. */
WW_INLINE float turns_of(float angle) {
    double turns = angle * (1 / TURN);
    return (float)(turns - __builtin_rint(turns));
}

/* For at most a quarter of a turn. */
WW_INLINE float sine_of_turns(float turns) {
    float x = turns * (float)TURN, z = x * x;
    float tail = 1.0F / 362880 - z * (1.0F / 39916800 - z * (1.0F / 6227020800.0F));
    float result = x - x * z * (1.0F / 6 - z * (1.0F / 120 - z * (1.0F / 5040 - z * tail)));
    return __builtin_fabsf(turns) == 0.25F ? turns * 4 : result;
}

WW_INLINE float sine(float a) {
    float turns = turns_of(a), size = __builtin_fabsf(turns);
    float result = __builtin_copysignf(sine_of_turns(WW_MIN(size, 0.5F - size)), turns);
    return __builtin_fabsf(a) < 0x1p-126F ? a * 0 : result;
}

WW_INLINE float hyperbolic_tangent(float a) {
    float size = __builtin_fabsf(a), z = a * a;
    float small = size - size * z * (1.0F / 3 - z * (2.0F / 15 - z * (17.0F / 315)));
    float large = 1 - 2 / (exponential2(size * (float)(2 / LN2)) + 1);
    return __builtin_copysignf(size < 0.25F ? small : large, a);
}

/* The coarse double-precision forms read and write only the upper word. */
WW_INLINE double upper_word(double a) {
    uint64_t bits = ww_double_bits(a);
    uint64_t kept = bits & 0x7ff0000000000000 ? 0xffffffff00000000 : 0x8000000000000000;
    return ww_double_of(__builtin_isnan(a) ? 0x7fffffff00000000 : bits & kept);
}

WW_INLINE double coarse_source(double a) {
    return upper_word(ww_double_of(ww_double_bits(a) & 0xffffffff00000000));
}

WW_IEEE_OPERATION(divide32, 2, a / b, 2 * a / b, WW_AS(FLOAT_DIVIDE));
/* The GPU multiplies by a reciprocal, which is zero when it would be subnormal. */
WW_FLOAT_OPERATION(divide_quickly, 2, a / (__builtin_fabsf(b) > 0x1p126F ? b * 0x1p126F : b));
WW_IEEE_OPERATION(reciprocal32, 1, 1 / a, 2 / a, WW_AS(FLOAT_RECIPROCAL));
WW_IEEE_OPERATION(root32, 1, __builtin_sqrtf(a), 2 * __builtin_sqrtf(a), WW_AS(FLOAT_ROOT));
WW_FLOAT_OPERATION(reciprocal_root32, 1, 1 / __builtin_sqrtf(a), WW_AS(FLOAT_RECIPROCAL_ROOT));
WW_UNARY(exponential32, float, float, ww_float_canonical(exponential2(a)));
WW_UNARY(exponential32_flushed, float, float, ww_float_flush(exponential32_lane(a, 0, 0, 0)));
WW_FLOAT_OPERATION(logarithm32, 1, logarithm2(a));
WW_UNARY(sine32, float, float, ww_float_canonical(sine(a)));
WW_UNARY(cosine32, float, float,
         ww_float_canonical(sine_of_turns(0.25F - __builtin_fabsf(turns_of(a)))));
WW_UNARY(tanh32, float, float, ww_float_canonical(hyperbolic_tangent(a)));
WW_DOUBLE_OPERATION(divide64, 2, ww_double_nan(a / b, a, b, 0), a / b, WW_AS(FLOAT_DIVIDE));
WW_UNARY(reciprocal64, double, double, ww_double_nan(1 / a, a, 0, 0), WW_AS(FLOAT_RECIPROCAL));
WW_UNARY(root64, double, double, ww_double_nan(__builtin_sqrt(a), a, 0, 0), WW_AS(FLOAT_ROOT));
WW_UNARY(reciprocal_root64, double, double, ww_double_nan(1 / __builtin_sqrt(a), a, 0, 0),
         WW_AS(FLOAT_RECIPROCAL_ROOT));
WW_UNARY(coarse_reciprocal, double, double, upper_word(1 / coarse_source(a)));
WW_UNARY(coarse_reciprocal_root, double, double, upper_word(1 / __builtin_sqrt(coarse_source(a))));

/* `exact` needs a rounding modifier, and `approximate` needs .approx. Either may be NULL. */
static bool lower_function(ww_lowering *lowering, const ww_ptx_instruction *in,
                           const ww_float_function *exact, const ww_float_function *approximate) {
    ww_float_form form;
    if (!ww_float_form_of(lowering, in->types[0], &form))
        return false;
    if (approximate && ww_take(lowering, "approx")) {
        ww_lowering_site(lowering)->pipe = WW_PIPE_SPECIAL;
        return ww_float_lower(lowering, in, &form, approximate);
    }
    ww_lowering_site(lowering)->pipe = form.type == WW_TYPE_F64 ? WW_PIPE_FP64 : WW_PIPE_SPECIAL;
    ww_float_take_rounding(lowering, &form);
    bool full = form.type == WW_TYPE_F32 && in->operand_count == 3 && ww_take(lowering, "full");
    return exact && (form.rounding_given || full) && ww_float_lower(lowering, in, &form, exact);
}

bool ww_lower_float_div(ww_lowering *lowering, const ww_ptx_instruction *in) {
    static const ww_float_function exact = {&divide32, &divide32_flushed, &divide64};
    static const ww_float_function quick = {&divide_quickly, &divide_quickly_flushed, NULL};
    return lower_function(lowering, in, &exact, &quick);
}

bool ww_lower_rcp(ww_lowering *lowering, const ww_ptx_instruction *in) {
    static const ww_float_function exact = {&reciprocal32, &reciprocal32_flushed, &reciprocal64};
    static const ww_float_function quick = {&reciprocal32, &reciprocal32_flushed,
                                            &coarse_reciprocal};
    return lower_function(lowering, in, &exact, &quick);
}

bool ww_lower_sqrt(ww_lowering *lowering, const ww_ptx_instruction *in) {
    static const ww_float_function root = {&root32, &root32_flushed, &root64};
    return lower_function(lowering, in, &root, &root);
}

bool ww_lower_rsqrt(ww_lowering *lowering, const ww_ptx_instruction *in) {
    bool coarse = in->types[0] == WW_TYPE_F64 && ww_take(lowering, "ftz");
    ww_float_function function = {&reciprocal_root32, &reciprocal_root32_flushed,
                                  coarse ? &coarse_reciprocal_root : &reciprocal_root64};
    return lower_function(lowering, in, NULL, &function);
}

bool ww_lower_ex2(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_function(lowering, in, NULL,
                          &(ww_float_function){&exponential32, &exponential32_flushed, NULL});
}

bool ww_lower_lg2(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_function(lowering, in, NULL,
                          &(ww_float_function){&logarithm32, &logarithm32_flushed, NULL});
}

bool ww_lower_sin(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_function(lowering, in, NULL, &(ww_float_function){&sine32, &sine32, NULL});
}

bool ww_lower_cos(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_function(lowering, in, NULL, &(ww_float_function){&cosine32, &cosine32, NULL});
}

bool ww_lower_tanh(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_function(lowering, in, NULL, &(ww_float_function){&tanh32, NULL, NULL});
}
