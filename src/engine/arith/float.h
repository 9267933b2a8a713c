/* What the floating-point families share.
 *
 * Arithmetic is done on *elements*: floats or doubles. A half-precision or packed operand is taken
 * apart into floats, and the results are put together again. Functions that take `dst` return it;
 * see operation.h. */
#pragma once

#include "engine/arith/operation.h"

/* An instruction's type, and the modifiers that say how its result is finished. */
typedef struct {
    ww_ptx_type type;
    ww_ptx_type element; /* f16, bf16, f32 or f64 */
    unsigned element_count;
    ww_rounding rounding;
    bool rounding_given, flush, saturate, relu;
} ww_float_form;

/* Fails unless arithmetic is done in this type. Takes .ftz. */
bool ww_float_form_of(ww_lowering *lowering, ww_ptx_type type, ww_float_form *form);
/* Takes .rn, .rz, .rm or .rp where the type has it. */
void ww_float_take_rounding(ww_lowering *lowering, ww_float_form *form);
/* Sets the site's pipe from the type, and its flops from the number for one element. */
void ww_float_count(ww_lowering *lowering, const ww_float_form *form, unsigned flops);

/* Element `index` of a value. With .ftz, a half is flushed here and a float is not. */
ww_reg ww_float_element(ww_lowering *lowering, const ww_float_form *form, ww_reg value,
                        unsigned index);
/* An f16 as a float. Unlike ww_float_element, it gives the canonical NaN for any NaN. */
ww_reg ww_float_from_f16(ww_lowering *lowering, ww_reg dst, ww_reg value);
/* Rounds one or two floats, lowest first, to the nearest f16 or bf16, and packs them. */
ww_reg ww_float_pack(ww_lowering *lowering, ww_reg dst, ww_ptx_type element, const ww_reg *floats,
                     unsigned count);
ww_reg ww_float_flushed(ww_lowering *lowering, ww_reg dst, ww_reg value);
/* Limits a float or a double to [0, 1]. */
ww_reg ww_float_saturated(ww_lowering *lowering, ww_reg dst, ww_reg value);
ww_reg ww_float_rectified(ww_lowering *lowering, ww_reg dst, ww_reg value);

/* Emits the work on one element. */
typedef ww_reg ww_element_fn(ww_lowering *lowering, const ww_float_form *form, ww_reg dst,
                             const ww_reg *src, const void *context);
/* Emits it for each element of the sources, and finishes the results into operand 0. */
void ww_float_each_element(ww_lowering *lowering, const ww_float_form *form, const ww_reg *src,
                           unsigned count, ww_element_fn *emit, const void *context);

/* One function in each precision. Those that are missing are unsupported. */
typedef struct {
    const ww_operation *f32, *f32_flushed, *f64;
} ww_float_function;

/* A ww_element_fn whose context is a ww_float_function. */
ww_element_fn ww_float_apply;
/* Applies a function to the instruction's operands. */
bool ww_float_lower(ww_lowering *lowering, const ww_ptx_instruction *in, const ww_float_form *form,
                    const ww_float_function *function);

/* NAME and NAME_flushed, from an expression of floats. */
#define WW_FLOAT_OPERATION(name, count, expression, ...)                                           \
    WW_OPERATION(name, count, float, float, float, float, ww_float_canonical(expression),          \
                 __VA_ARGS__);                                                                     \
    WW_OPERATION(                                                                                  \
        name##_flushed, count, float, float, float, float,                                         \
        ww_float_flush(name##_lane(ww_float_flush(a), ww_float_flush(b), ww_float_flush(c), 0)))

/* With .ftz, a result is flushed if it would be below the normal range even with a wider exponent,
 * as a few that round to the least normal number are. `doubled` is twice the exact result, rounded.
 */
WW_INLINE float ww_float_flush_result(float result, float doubled) {
    bool tiny = (__builtin_fabsf(result) <= 0x1p-126F) & (__builtin_fabsf(doubled) < 0x1p-125F);
    return tiny ? __builtin_copysignf(0, result) : result;
}

#ifdef __AVX2__
WW_INLINE __m256 ww_float_canonical8(__m256 values) {
    __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(INT32_MAX));
    return _mm256_blendv_ps(values, nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

/* Runs NAME_loop in the host's own flushing mode, which on x86 is the GPU's. The compiler must not
 * see the arithmetic, or it may move it across the change of mode. */
#define WW_FLUSHED_LOOP(name, count)                                                               \
    WW_LANE_LOOP(name##_flushed_loop) {                                                            \
        ww_lane_loop *volatile hidden = name##_loop;                                               \
        unsigned mode = _mm_getcsr();                                                              \
        _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);                              \
        op = hidden(row, first, second, third, active, op);                                        \
        _mm_setcsr(mode);                                                                          \
        return op;                                                                                 \
    }
#else
#define WW_FLUSHED_LOOP(name, count) WW_LOOP(name##_flushed, count, float, float, float, float)
#endif

/* As WW_FLOAT_OPERATION, for an expression that is one correctly rounded step. */
#define WW_IEEE_OPERATION(name, count, expression, doubled, ...)                                   \
    WW_OPERATION(name, count, float, float, float, float, ww_float_canonical(expression),          \
                 __VA_ARGS__);                                                                     \
    WW_LANE(name##_flushed, count, float, float, float, float,                                     \
            (a = ww_float_flush(a), b = ww_float_flush(b), c = ww_float_flush(c),                  \
             ww_float_flush_result(name##_lane(a, b, c, 0), doubled)))                             \
    WW_FLUSHED_LOOP(name, count)                                                                   \
    WW_DESCRIBE(name##_flushed, count, WW_CLASS_32, .flushes = true, __VA_ARGS__)

/* Doubles keep a NaN's payload: the result is the first source that is a NaN, made quiet, or else
 * the default NaN. Hosts differ in both, so this is spelled out. */
WW_INLINE double ww_double_nan(double result, double first, double second, double third) {
    double source = __builtin_isnan(third) ? third : ww_double_of(0xfff8000000000000);
    source = __builtin_isnan(second) ? second : source;
    source = __builtin_isnan(first) ? first : source;
    return __builtin_isnan(result) ? ww_double_of(ww_double_bits(source) | 1ULL << 51) : result;
}

/* An operation on doubles whose `expression` takes care over NaNs. The warps that make none take
 * the much shorter `plain`. */
#define WW_DOUBLE_OPERATION(name, count, expression, plain, ...)                                   \
    WW_LANE(name, count, double, double, double, double, expression)                               \
    WW_INLINE double name##_plain(double a, WW_UNUSED double b, WW_UNUSED double c) {              \
        return plain;                                                                              \
    }                                                                                              \
    WW_WARP_LOOP(name, count, double, double, double, double *d = WW_WARP_ROW(double);             \
                 if (ww_double_try_warp(d, a, b, c, name##_plain)) continue;                       \
                 WW_INDEPENDENT_LANES for (int i = 0; i < WW_WARP_LANES; i++) d[i] =               \
                     name##_lane(a[i], b[i], c[i], 0))                                             \
    WW_DESCRIBE(name, count, WW_CLASS_64, __VA_ARGS__)

/* Writes nothing, and fails, when a result is a NaN. */
WW_INLINE bool ww_double_try_warp(double *d, const double *a, const double *b, const double *c,
                                  double plain(double, double, double)) {
    double results[WW_WARP_LANES];
    for (int i = 0; i < WW_WARP_LANES; i++)
        results[i] = plain(a[i], b[i], c[i]);
    if (ww_simd_has_nan(results))
        return false;
    ww_simd_copy(d, results, sizeof results);
    return true;
}

/* The multiplication to fuse into an add or sub, and which source it makes; or NULL. */
const ww_ptx_instruction *ww_float_fusable(ww_lowering *lowering, const ww_ptx_instruction *sum,
                                           bool flush, unsigned *source);

/* The floating-point sides of opcodes that integers have too. */
bool ww_lower_float_sum(ww_lowering *lowering, const ww_ptx_instruction *in, bool subtracts);
bool ww_lower_float_mul(ww_lowering *lowering, const ww_ptx_instruction *in);
bool ww_lower_float_div(ww_lowering *lowering, const ww_ptx_instruction *in);
bool ww_lower_float_sign(ww_lowering *lowering, const ww_ptx_instruction *in, bool negates);
bool ww_lower_float_extreme(ww_lowering *lowering, const ww_ptx_instruction *in, bool maximum);
