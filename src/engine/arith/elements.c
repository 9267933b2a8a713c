/* Taking floating-point operands apart into elements, and finishing the results; see float.h.
 *
 * A float has more than twice the precision of either half format, so a sum, product or quotient
 * that is rounded to a float and then to a half is rounded correctly. */
#include "engine/arith/float.h"

/* A NaN keeps its sign and payload. */
WW_INLINE float widen(uint32_t half) {
    float value = ww_format_decode(WW_FORMAT_F16, half);
    uint32_t nan = 0x7fc00000 | (half & 0x8000) << 16 | (half & 0x3ff) << 13;
    return __builtin_isnan(value) ? ww_float_of(nan) : value;
}

/* The immediate is the element's position in bits. */
WW_LANE(from_f16, 1, float, uint32_t, uint32_t, uint32_t, widen(a >> (uint32_t)immediate))
WW_LANE(convert_f16, 1, float, uint32_t, uint32_t, uint32_t, ww_format_decode(WW_FORMAT_F16, a))
WW_LANE(to_f16, 1, uint32_t, float, float, float, ww_f16_from_float(a))
WW_LANE(to_f16x2, 2, uint32_t, float, float, float,
        ww_f16_from_float(a) | (uint32_t)ww_f16_from_float(b) << 16)

#ifdef __AVX2__
WW_INLINE void widen_warp(float *d, const uint32_t *a, uint64_t position, bool canonical) {
    __m256i choice = _mm256_add_epi8(_mm256_set1_epi64x(0x0d0c090805040100),
                                     _mm256_set1_epi8((char)(position / 8)));
    for (int i = 0; i < WW_WARP_LANES; i += 8) {
        __m256i halves =
            _mm256_permute4x64_epi64(_mm256_shuffle_epi8(ww_simd_load(a + i), choice), 8);
        __m256 values = _mm256_cvtph_ps(_mm256_castsi256_si128(halves));
        _mm256_storeu_ps(d + i, canonical ? ww_float_canonical8(values) : values);
    }
}

WW_INLINE __m256i narrow8(const float *from) {
    return _mm256_cvtepu16_epi32(
        _mm256_cvtps_ph(ww_float_canonical8(_mm256_loadu_ps(from)), _MM_FROUND_TO_NEAREST_INT));
}

WW_INLINE void narrow_warp(uint32_t *d, const float *low, const float *high, bool both) {
    for (int i = 0; i < WW_WARP_LANES; i += 8) {
        __m256i upper = both ? _mm256_slli_epi32(narrow8(high + i), 16) : _mm256_setzero_si256();
        ww_simd_store(d + i, _mm256_or_si256(narrow8(low + i), upper));
    }
}

WW_WARP_LOOP(from_f16, 1, uint32_t, uint32_t, uint32_t,
             widen_warp(WW_WARP_ROW(float), a, immediate, false))
WW_WARP_LOOP(convert_f16, 1, uint32_t, uint32_t, uint32_t,
             widen_warp(WW_WARP_ROW(float), a, 0, true))
WW_WARP_LOOP(to_f16, 1, float, float, float, narrow_warp(WW_WARP_ROW(uint32_t), a, b, false))
WW_WARP_LOOP(to_f16x2, 2, float, float, float, narrow_warp(WW_WARP_ROW(uint32_t), a, b, true))
#else
WW_LOOP(from_f16, 1, float, uint32_t, uint32_t, uint32_t)
WW_LOOP(convert_f16, 1, float, uint32_t, uint32_t, uint32_t)
WW_LOOP(to_f16, 1, uint32_t, float, float, float)
WW_LOOP(to_f16x2, 2, uint32_t, float, float, float)
#endif

WW_DESCRIBE(from_f16, 1, WW_CLASS_32, WW_AS(FLOAT_FROM_HALF));
WW_DESCRIBE(convert_f16, 1, WW_CLASS_32, WW_AS(FLOAT_FROM_HALF), .detail = WW_HALF_CANONICAL);
WW_DESCRIBE(to_f16, 1, WW_CLASS_32, WW_AS(FLOAT_TO_HALVES));
WW_DESCRIBE(to_f16x2, 2, WW_CLASS_32, WW_AS(FLOAT_TO_HALVES));
WW_UNARY(from_bf16, uint32_t, uint32_t, a >> (uint32_t)immediate << 16, WW_AS(FLOAT_FROM_HALF),
         .detail = WW_HALF_BRAIN);
WW_UNARY(to_bf16, uint32_t, float, ww_bf16_from_float(a), WW_AS(FLOAT_TO_HALVES),
         .detail = WW_HALF_BRAIN);
WW_BINARY(to_bf16x2, uint32_t, float, ww_bf16_from_float(a) | (uint32_t)ww_bf16_from_float(b) << 16,
          WW_AS(FLOAT_TO_HALVES), .detail = WW_HALF_BRAIN);
WW_UNARY(from_f32x2, uint32_t, uint64_t, a >> immediate);
WW_BINARY(to_f32x2, uint64_t, uint32_t, a | (uint64_t)b << 32);

/* The immediate is the least magnitude that is kept. */
WW_UNARY(flush_below, uint32_t, uint32_t,
         (int32_t)(a &INT32_MAX) < (int32_t)immediate ? a & 1U << 31 : a);
WW_UNARY(flush, float, float, ww_float_canonical(ww_float_flush(a)));
WW_UNARY(saturate32, float, float, a > 0 ? WW_MIN(a, 1) : 0, WW_AS(FLOAT_SATURATE));
WW_UNARY(saturate64, double, double, a > 0 ? WW_MIN(a, 1) : 0, WW_AS(FLOAT_SATURATE));
WW_UNARY(rectify, float, float, a <= 0 ? 0 : a);

static bool is_half(const ww_float_form *form) {
    return form->element == WW_TYPE_F16 || form->element == WW_TYPE_BF16;
}

static ww_ptx_type element_of(ww_ptx_type type) {
    switch (type) {
    case WW_TYPE_F16:
    case WW_TYPE_F16X2:
        return WW_TYPE_F16;
    case WW_TYPE_BF16:
    case WW_TYPE_BF16X2:
        return WW_TYPE_BF16;
    case WW_TYPE_F32:
    case WW_TYPE_F32X2:
        return WW_TYPE_F32;
    default:
        return type == WW_TYPE_F64 ? type : WW_TYPE_NONE;
    }
}

bool ww_float_form_of(ww_lowering *lowering, ww_ptx_type type, ww_float_form *form) {
    ww_ptx_type element = element_of(type);
    *form =
        (ww_float_form){.type = type, .element = element, .element_count = element == type ? 1 : 2};
    form->flush = ww_take(lowering, "ftz");
    return element != WW_TYPE_NONE;
}

void ww_float_take_rounding(ww_lowering *lowering, ww_float_form *form) {
    int choice = ww_take_choice(lowering, is_half(form) ? "rn" : "rn rz rm rp");
    form->rounding_given = choice >= 0;
    form->rounding = choice >= 0 ? (ww_rounding)choice : WW_ROUND_NEAREST;
}

void ww_float_count(ww_lowering *lowering, const ww_float_form *form, unsigned flops) {
    ww_site *site = ww_lowering_site(lowering);
    if (form->element == WW_TYPE_F64) {
        site->pipe = WW_PIPE_FP64;
        site->fp64_flops = (uint8_t)flops;
    } else if (form->element == WW_TYPE_F32) {
        site->pipe = WW_PIPE_FP32;
        site->fp32_flops = (uint8_t)(flops * form->element_count);
    } else {
        site->pipe = WW_PIPE_FP16;
    }
}

/* With .ftz, zeroes a float that is subnormal once it is rounded to the precision of a half. */
static ww_reg flushed_half(ww_lowering *lowering, const ww_float_form *form, ww_reg value) {
    if (!form->flush)
        return value;
    float least = form->element == WW_TYPE_F16 ? 0x1.ffep-15F : 0x1p-126F;
    return WW_APPLY_WITH(lowering, WW_FRESH, &flush_below, ww_float_bits(least), value);
}

ww_reg ww_float_element(ww_lowering *lowering, const ww_float_form *form, ww_reg value,
                        unsigned index) {
    if (form->type == WW_TYPE_F32X2)
        return WW_APPLY_WITH(lowering, WW_FRESH, &from_f32x2, index ? 32 : 0, value);
    if (!is_half(form))
        return value;
    const ww_operation *unpack = form->element == WW_TYPE_F16 ? &from_f16 : &from_bf16;
    return flushed_half(lowering, form,
                        WW_APPLY_WITH(lowering, WW_FRESH, unpack, index ? 16 : 0, value));
}

ww_reg ww_float_from_f16(ww_lowering *lowering, ww_reg dst, ww_reg value) {
    return WW_APPLY(lowering, dst, &convert_f16, value);
}

ww_reg ww_float_pack(ww_lowering *lowering, ww_reg dst, ww_ptx_type element, const ww_reg *floats,
                     unsigned count) {
    static const ww_operation *const packs[2][2] = {{&to_f16, &to_f16x2}, {&to_bf16, &to_bf16x2}};
    return ww_arith_emit(lowering, dst, packs[element == WW_TYPE_BF16][count - 1], floats, 0);
}

ww_reg ww_float_flushed(ww_lowering *lowering, ww_reg dst, ww_reg value) {
    return WW_APPLY(lowering, dst, &flush, value);
}

ww_reg ww_float_saturated(ww_lowering *lowering, ww_reg dst, ww_reg value) {
    bool wide = ww_register_class(lowering, value) == WW_CLASS_64;
    return WW_APPLY(lowering, dst, wide ? &saturate64 : &saturate32, value);
}

ww_reg ww_float_rectified(ww_lowering *lowering, ww_reg dst, ww_reg value) {
    return WW_APPLY(lowering, dst, &rectify, value);
}

void ww_float_each_element(ww_lowering *lowering, const ww_float_form *form, const ww_reg *src,
                           unsigned count, ww_element_fn *emit, const void *context) {
    ww_reg d = ww_arith_result(lowering, form->type), results[2] = {0};
    ww_reg last = is_half(form) || form->element_count > 1 ? WW_FRESH : d;
    for (unsigned index = 0; index < form->element_count; index++) {
        ww_reg elements[WW_LANEWISE_SOURCES] = {0};
        for (unsigned i = 0; i < count; i++)
            elements[i] = ww_float_element(lowering, form, src[i], index);
        bool limited = form->saturate || form->relu;
        results[index] = emit(lowering, form, limited ? WW_FRESH : last, elements, context);
        if (form->relu)
            results[index] = ww_float_rectified(lowering, last, results[index]);
        else if (form->saturate)
            results[index] = ww_float_saturated(lowering, last, results[index]);
    }
    if (form->type == WW_TYPE_F32X2) {
        ww_arith_emit(lowering, d, &to_f32x2, results, 0);
    } else if (is_half(form)) {
        for (unsigned index = 0; index < form->element_count; index++)
            results[index] = flushed_half(lowering, form, results[index]);
        ww_float_pack(lowering, d, form->element, results, form->element_count);
    }
}

static const ww_operation *operation_for(const ww_float_form *form,
                                         const ww_float_function *function) {
    if (form->element == WW_TYPE_F64)
        return function->f64;
    return form->flush && !is_half(form) ? function->f32_flushed : function->f32;
}

ww_reg ww_float_apply(ww_lowering *lowering, const ww_float_form *form, ww_reg dst,
                      const ww_reg *src, const void *context) {
    return ww_arith_emit_rounded(lowering, dst, operation_for(form, context), src, form->rounding);
}

bool ww_float_lower(ww_lowering *lowering, const ww_ptx_instruction *in, const ww_float_form *form,
                    const ww_float_function *function) {
    const ww_operation *operation = operation_for(form, function);
    if (!operation || in->type_count != 1 || in->operand_count != operation->source_count + 1)
        return false;
    ww_reg src[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < operation->source_count; i++)
        src[i] = ww_arith_source(lowering, i + 1, form->type);
    ww_float_each_element(lowering, form, src, operation->source_count, ww_float_apply, function);
    return true;
}
