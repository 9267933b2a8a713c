/* cvt between integers, f16, bf16, f32 and f64.
 *
 * The source is first widened to a 32- or 64-bit integer, a float or a double, which is exact. On
 * its way to a half, it is rounded to odd as a float, so that it is in effect rounded once. */
#include "engine/arith/convert.h"
#include "engine/arith/integer.h"

WW_UNARY(widen_u32, uint64_t, uint32_t, a, .algebra = WW_ALGEBRA_WIDEN);
WW_UNARY(widen_s32, int64_t, int32_t, a, .algebra = WW_ALGEBRA_WIDEN, .is_signed = true);
WW_UNARY(truncate64, uint32_t, uint64_t, a, .algebra = WW_ALGEBRA_MOVE);

/* Unsigned values go by exact signed halves, so that they round once. A compiler's own way may
 * subtract, and then zero is negative when rounding down. */
WW_INLINE double exact_double(uint32_t a) {
    return (double)(int32_t)(a >> 16) * 0x1p16 + (double)(int32_t)(a & 0xffff);
}

WW_UNARY(u32_to_f32, float, uint32_t,
         (float)(int32_t)(a >> 16) * 0x1p16F + (float)(int32_t)(a & 0xffff), WW_AS(FROM_INTEGER));
WW_UNARY(s32_to_f32, float, int32_t, a, WW_AS(FROM_INTEGER), .is_signed = true);
WW_UNARY(u64_to_f32, float, uint64_t, a);
WW_UNARY(s64_to_f32, float, int64_t, a);
WW_UNARY(u32_to_f64, double, uint32_t, exact_double(a), WW_AS(FROM_INTEGER));
WW_UNARY(s32_to_f64, double, int32_t, a, WW_AS(FROM_INTEGER), .is_signed = true);
WW_UNARY(u64_to_f64, double, uint64_t,
         exact_double((uint32_t)(a >> 32)) * 0x1p32 + exact_double((uint32_t)a),
         WW_AS(FROM_INTEGER));
WW_UNARY(s64_to_f64, double, int64_t, a, WW_AS(FROM_INTEGER), .is_signed = true);
WW_UNARY(f32_to_f64, double, float, a, WW_AS(FLOAT_RESIZE));
WW_UNARY(f64_to_f32, float, double, a, WW_AS(FLOAT_RESIZE));
WW_UNARY(f64_to_f32_flushed, float, double, ww_float_flush_result((float)a, (float)(2 * a)));
WW_UNARY(bf16_to_f32, uint32_t, uint32_t, a << 16, WW_AS(FLOAT_FROM_HALF), .detail = WW_HALF_BRAIN);
/* If the float `b` is a NaN, gives the half `a` its sign, and its payload less `immediate` bits. */
WW_BINARY(restore_nan, uint32_t, uint32_t,
          (b & INT32_MAX) > 0x7f800000 ? (b >> 16 & 0x8000) | (b >> (uint32_t)immediate & 0x7fff)
                                       : a);

/* These truncate, and saturate. A NaN gives 0 from a float to 32 bits, and else the top bit. */
WW_INLINE int32_t float_to_s32(float a) {
    int32_t result = (int32_t)(__builtin_fabsf(a) < 0x1p31F ? a : 0);
    result = a >= 0x1p31F ? INT32_MAX : result;
    return a <= -0x1p31F ? INT32_MIN : result;
}

WW_INLINE uint32_t float_to_u32(float a) {
    float inside = a > 0 ? WW_MIN(a, 0x1.fffffep31F) : 0;
    return (uint32_t)inside | -(uint32_t)(a >= 0x1p32F);
}

WW_INLINE int64_t double_to_s64(double a) {
    if (a >= 0x1p63)
        return INT64_MAX;
    return a > -0x1p63 ? (int64_t)a : INT64_MIN;
}

WW_INLINE uint64_t double_to_u64(double a) {
    if (__builtin_isnan(a))
        return 1ULL << 63;
    if (a >= 0x1p64)
        return UINT64_MAX;
    return a > 0 ? (uint64_t)a : 0;
}

WW_UNARY(f32_to_u32, uint32_t, float, float_to_u32(a));
WW_UNARY(f32_to_s32, int32_t, float, float_to_s32(a), WW_AS(FLOAT_TO_INTEGER));
WW_UNARY(f32_to_u64, uint64_t, float, double_to_u64(a));
WW_UNARY(f32_to_s64, int64_t, float, double_to_s64(a));
/* The immediate is what a NaN gives. */
WW_UNARY(f64_to_u32, uint32_t, double,
         __builtin_isnan(a) ? (double)immediate : WW_MIN(a > 0 ? a : 0, (double)UINT32_MAX));
WW_UNARY(f64_to_s32, int32_t, double, a > INT32_MIN ? WW_MIN(a, INT32_MAX) : INT32_MIN);
WW_UNARY(f64_to_u64, uint64_t, double, double_to_u64(a));
WW_UNARY(f64_to_s64, int64_t, double, double_to_s64(a));

WW_UNARY(nearest32, float, float, ww_float_canonical(__builtin_rintf(a)), WW_AS(FLOAT_TO_WHOLE),
         .detail = WW_ROUND_NEAREST);
WW_UNARY(inward32, float, float, ww_float_canonical(__builtin_truncf(a)), WW_AS(FLOAT_TO_WHOLE),
         .detail = WW_ROUND_ZERO);
WW_UNARY(floor32, float, float, ww_float_canonical(__builtin_floorf(a)), WW_AS(FLOAT_TO_WHOLE),
         .detail = WW_ROUND_DOWN);
WW_UNARY(ceiling32, float, float, ww_float_canonical(__builtin_ceilf(a)), WW_AS(FLOAT_TO_WHOLE),
         .detail = WW_ROUND_UP);
WW_UNARY(nearest64, double, double, ww_double_nan(__builtin_rint(a), a, 0, 0),
         WW_AS(FLOAT_TO_WHOLE), .detail = WW_ROUND_NEAREST);
WW_UNARY(inward64, double, double, ww_double_nan(__builtin_trunc(a), a, 0, 0),
         WW_AS(FLOAT_TO_WHOLE), .detail = WW_ROUND_ZERO);
WW_UNARY(floor64, double, double, ww_double_nan(__builtin_floor(a), a, 0, 0), WW_AS(FLOAT_TO_WHOLE),
         .detail = WW_ROUND_DOWN);
WW_UNARY(ceiling64, double, double, ww_double_nan(__builtin_ceil(a), a, 0, 0),
         WW_AS(FLOAT_TO_WHOLE), .detail = WW_ROUND_UP);

static bool is_wide(ww_ptx_type type) {
    return ww_ptx_type_bits(type) == 64;
}

static bool lower_between_integers(ww_lowering *lowering, ww_ptx_type to, ww_ptx_type from) {
    bool saturates = ww_take(lowering, "sat");
    ww_reg value = saturates || ww_integer_bits(to) > ww_integer_bits(from)
                       ? ww_integer_source(lowering, 1, from)
                       : ww_arith_source(lowering, 1, from);
    if (saturates)
        value = ww_integer_saturate(lowering, value, from, to);
    ww_reg d = ww_arith_result(lowering, to);
    if (is_wide(to) && !is_wide(from))
        WW_APPLY(lowering, d, ww_type_is_signed(from) ? &widen_s32 : &widen_u32, value);
    else if (is_wide(from) && ww_integer_bits(to) < 32)
        ww_integer_extend(lowering, d, WW_APPLY(lowering, WW_FRESH, &truncate64, value), to);
    else
        ww_integer_extend(lowering, d, value, to);
    ww_lowering_site(lowering)->pipe = WW_PIPE_ALU;
    return true;
}

/* The source as a float or a double. */
static ww_reg float_source(ww_lowering *lowering, ww_ptx_type from, bool flush) {
    ww_float_form form = {.type = from, .element = from, .element_count = 1};
    ww_reg value = ww_float_element(lowering, &form, ww_arith_source(lowering, 1, from), 0);
    return flush && from == WW_TYPE_F32 ? ww_float_flushed(lowering, WW_FRESH, value) : value;
}

static const ww_operation *to_whole(ww_ptx_type from, int rounding) {
    static const ww_operation *const operations[2][4] = {
        {&nearest32, &inward32, &floor32, &ceiling32},
        {&nearest64, &inward64, &floor64, &ceiling64}};
    return operations[is_wide(from)][rounding];
}

static bool lower_to_integer(ww_lowering *lowering, ww_ptx_type to, ww_ptx_type from) {
    static const ww_operation *const conversions[2][4] = {
        {&f32_to_u32, &f32_to_s32, &f32_to_u64, &f32_to_s64},
        {&f64_to_u32, &f64_to_s32, &f64_to_u64, &f64_to_s64}};
    int rounding = ww_take_choice(lowering, "rni rzi rmi rpi");
    if (rounding < 0)
        return false;
    ww_take(lowering, "sat");
    /* Flushing matters only when rounding away from zero. */
    bool flush = ww_take(lowering, "ftz") && rounding >= WW_ROUND_DOWN;
    ww_reg value = float_source(lowering, from, flush);
    if (rounding != WW_ROUND_ZERO)
        value = WW_APPLY(lowering, WW_FRESH, to_whole(from, rounding), value);

    unsigned bits = ww_integer_bits(to);
    ww_reg d = ww_arith_result(lowering, to);
    value = WW_APPLY_WITH(lowering, bits < 32 ? WW_FRESH : d,
                          conversions[is_wide(from)][ww_integer_variant(to)],
                          1ULL << (WW_MIN(bits, 32) - 1), value);
    if (bits < 32) {
        ww_ptx_type word = ww_type_is_signed(to) ? WW_TYPE_S32 : WW_TYPE_U32;
        ww_arith_move(lowering, d, ww_integer_saturate(lowering, value, word, to));
    }
    return true;
}

/* What takes the widened source to a float, or to a double; NULL when it is one already. */
static const ww_operation *to_float(ww_ptx_type to, ww_ptx_type from) {
    static const ww_operation *const from_integers[2][4] = {
        {&u32_to_f32, &s32_to_f32, &u64_to_f32, &s64_to_f32},
        {&u32_to_f64, &s32_to_f64, &u64_to_f64, &s64_to_f64}};
    if (ww_integer_bits(from))
        return from_integers[is_wide(to)][ww_integer_variant(from)];
    if (is_wide(to) == is_wide(from))
        return NULL;
    return is_wide(to) ? &f32_to_f64 : &f64_to_f32;
}

static ww_reg any_source(ww_lowering *lowering, ww_ptx_type from, bool flush) {
    return ww_integer_bits(from) ? ww_integer_source(lowering, 1, from)
                                 : float_source(lowering, from, flush);
}

static bool lower_to_half(ww_lowering *lowering, ww_ptx_type to, ww_ptx_type from) {
    /* On the way to an f16, the GPU ignores .ftz. */
    ww_reg value = any_source(lowering, from, ww_take(lowering, "ftz") && to != WW_TYPE_F16);
    int whole = to == from ? ww_take_choice(lowering, "rni rzi rmi rpi") : -1;
    if (whole >= 0)
        value = WW_APPLY(lowering, WW_FRESH, to_whole(from, whole), value);
    const ww_operation *conversion = to_float(to, from);
    if (conversion)
        value = ww_arith_emit_odd(lowering, WW_FRESH, conversion, &value);
    if (ww_take(lowering, "sat"))
        value = ww_float_saturated(lowering, WW_FRESH, value);

    ww_reg d = ww_arith_result(lowering, to);
    bool keeps_payload = from == WW_TYPE_F64;
    ww_reg half =
        ww_narrow(lowering, keeps_payload ? WW_FRESH : d, to, &value, ww_narrowing_take(lowering));
    if (keeps_payload)
        WW_APPLY_WITH(lowering, d, &restore_nan, to == WW_TYPE_F16 ? 13 : 16, half, value);
    return true;
}

static bool lower_to_float(ww_lowering *lowering, ww_ptx_type to, ww_ptx_type from) {
    bool flush = ww_take(lowering, "ftz"), saturates = ww_take(lowering, "sat");
    int rounding = ww_take_choice(lowering, "rn rz rm rp");
    int whole = to == from ? ww_take_choice(lowering, "rni rzi rmi rpi") : -1;
    const ww_operation *step = whole >= 0 ? to_whole(from, whole) : to_float(to, from);
    if (flush && step == &f64_to_f32)
        step = &f64_to_f32_flushed;

    ww_reg d = ww_arith_result(lowering, to), value = saturates ? WW_FRESH : d;
    if (step) {
        ww_reg source = any_source(lowering, from, flush);
        value = ww_arith_emit_rounded(lowering, value, step, &source, WW_MAX(rounding, 0));
    } else if (from == WW_TYPE_F16) {
        value = ww_float_from_f16(lowering, value, ww_arith_source(lowering, 1, from));
    } else if (flush) {
        value = ww_float_flushed(lowering, value, float_source(lowering, from, false));
    } else if (from == WW_TYPE_BF16) {
        value = WW_APPLY(lowering, value, &bf16_to_f32, ww_arith_source(lowering, 1, from));
    } else {
        value = ww_arith_move(lowering, value, ww_arith_source(lowering, 1, from));
    }
    if (saturates)
        ww_float_saturated(lowering, d, value);
    return true;
}

static bool is_scalar(ww_ptx_type type) {
    return ww_integer_bits(type) || type == WW_TYPE_F16 || type == WW_TYPE_BF16 ||
           type == WW_TYPE_F32 || type == WW_TYPE_F64;
}

bool ww_lower_cvt(ww_lowering *lowering, const ww_ptx_instruction *in) {
    ww_ptx_type to = in->types[0], from = in->types[1];
    if (ww_take(lowering, "pack"))
        return ww_lower_cvt_pack(lowering, in);
    if (in->type_count != 2 || !is_scalar(to) || !is_scalar(from))
        return ww_lower_cvt_narrow(lowering, in);
    if (in->operand_count != 2)
        return false;
    if (to == WW_TYPE_F64 || from == WW_TYPE_F64)
        ww_lowering_site(lowering)->pipe = WW_PIPE_FP64;
    if (to == WW_TYPE_F16 || to == WW_TYPE_BF16)
        return lower_to_half(lowering, to, from);
    if (ww_type_is_float(to))
        return lower_to_float(lowering, to, from);
    if (ww_type_is_float(from))
        return lower_to_integer(lowering, to, from);
    return lower_between_integers(lowering, to, from);
}
