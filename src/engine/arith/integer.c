/* Integer add, sub, mul, mad, div, rem, abs, neg, min and max. Their floating-point namesakes are
 * passed on from here. A 16-bit form uses the 32-bit operation, on extended sources where their
 * upper bits would matter. */
#include "engine/arith/integer.h"

#include "engine/arith/float.h"

#define SIGNED .is_signed = true
#define IS(what) .algebra = WW_ALGEBRA_##what

WW_INLINE uint32_t magnitude32(uint32_t a) {
    return (int32_t)a < 0 ? -a : a;
}

WW_INLINE uint32_t saturated_sum(uint32_t a, uint32_t b) {
    uint32_t sum = a + b;
    return (int32_t)((sum ^ a) & (sum ^ b)) < 0 ? INT32_MAX + (a >> 31) : sum;
}

WW_INLINE uint32_t pack_halves(int32_t low, int32_t high) {
    return ((uint32_t)low & 0xffff) | (uint32_t)high << 16;
}

/* Applies a macro of two arguments to both halves of `a` and `b`. */
#define ON_HALVES(F, sign)                                                                         \
    pack_halves(F(ww_packed_element(a, 0, 16, sign), ww_packed_element(b, 0, 16, sign)),           \
                F(ww_packed_element(a, 1, 16, sign), ww_packed_element(b, 1, 16, sign)))

WW_BINARY(add32, uint32_t, uint32_t, a + b, IS(ADD));
WW_BINARY(add64, uint64_t, uint64_t, a + b, IS(ADD));
WW_BINARY(add_halves, uint32_t, uint32_t, ((a + b) & 0xffff) + (a & 0xffff0000) + (b & 0xffff0000));
WW_BINARY(add_saturated, uint32_t, uint32_t, saturated_sum(a, b));
WW_BINARY(subtract32, uint32_t, uint32_t, a - b, IS(SUBTRACT));
WW_BINARY(subtract64, uint64_t, uint64_t, a - b, IS(SUBTRACT));
WW_BINARY(subtract_saturated, uint32_t, uint32_t, ~saturated_sum(~a, b));
WW_UNARY(negate32, uint32_t, uint32_t, -a, IS(NEGATE));
WW_UNARY(negate64, uint64_t, uint64_t, -a, IS(NEGATE));
WW_UNARY(absolute32, uint32_t, uint32_t, magnitude32(a), WW_AS(ABSOLUTE));
WW_UNARY(absolute64, uint64_t, uint64_t, (int64_t)a < 0 ? -a : a, WW_AS(ABSOLUTE));

WW_BINARY(multiply32, uint32_t, uint32_t, (a * b), IS(MULTIPLY));
WW_BINARY(multiply64, uint64_t, uint64_t, (a * b), IS(MULTIPLY));
WW_TERNARY(multiply_add32, uint32_t, uint32_t, (a * b) + c, IS(MULTIPLY_ADD));
WW_TERNARY(multiply_add64, uint64_t, uint64_t, (a * b) + c, IS(MULTIPLY_ADD));
WW_BINARY(high16, uint32_t, uint32_t, (a * b) >> 16);
WW_BINARY(high_u32, uint32_t, uint32_t, ((uint64_t)a * b) >> 32, WW_AS(MULTIPLY_HIGH));
WW_BINARY(high_s32, int32_t, int32_t, ((int64_t)a * b) >> 32, WW_AS(MULTIPLY_HIGH),
          .is_signed = true);
WW_BINARY(high_u64, uint64_t, uint64_t, ((unsigned __int128)a * b) >> 64);
WW_BINARY(high_s64, int64_t, int64_t, ((__int128)a * b) >> 64);
WW_BINARY(wide_u32, uint64_t, uint32_t, ((uint64_t)a * b), IS(MULTIPLY_WIDE));
WW_BINARY(wide_s32, int64_t, int32_t, ((int64_t)a * b), IS(MULTIPLY_WIDE), SIGNED);
WW_OPERATION(wide_add_u32, 3, uint64_t, uint32_t, uint32_t, uint64_t, ((uint64_t)a * b) + c,
             IS(MULTIPLY_ADD_WIDE));
WW_OPERATION(wide_add_s32, 3, uint64_t, int32_t, int32_t, uint64_t, (uint64_t)((int64_t)a *b) + c,
             IS(MULTIPLY_ADD_WIDE), SIGNED);

/* Only signed conversions are single instructions. */
WW_INLINE double offset_double(uint32_t a) {
    return (double)(int32_t)(a - (1U << 31)) + 0x1p31;
}

/* A quotient of doubles truncates to the exact one, and unlike integer division it vectorises. */
WW_INLINE uint32_t quotient_u32(uint32_t a, uint32_t b) {
    double quotient = offset_double(a) / offset_double(WW_MAX(b, 1));
    return (uint32_t)(int32_t)(__builtin_floor(quotient) - 0x1p31) + (1U << 31);
}

WW_INLINE uint32_t quotient_s32(int32_t a, int32_t b) {
    int32_t divisor = (uint32_t)b + 1 > 1 ? b : 1;
    uint32_t quotient = (uint32_t)(int32_t)((double)a / (double)divisor);
    return b == -1 ? -quotient : quotient;
}

WW_INLINE uint64_t quotient_s64(uint64_t a, uint64_t b) {
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

/* Division by zero gives all ones on the GPU, for the remainder too. */
WW_BINARY(divide_u32, uint32_t, uint32_t, quotient_u32(a, b) | -(uint32_t)(b == 0), IS(DIVIDE));
WW_BINARY(divide_s32, uint32_t, int32_t, quotient_s32(a, b) | -(uint32_t)(b == 0), IS(DIVIDE),
          SIGNED);
WW_SERIAL(divide_u64, 2, uint64_t, b ? a / b : UINT64_MAX, IS(DIVIDE));
WW_SERIAL(divide_s64, 2, uint64_t, b ? quotient_s64(a, b) : UINT64_MAX, IS(DIVIDE), SIGNED);
WW_BINARY(remainder_u32, uint32_t, uint32_t, (a - quotient_u32(a, b) * b) | -(uint32_t)(b == 0),
          IS(REMAINDER));
WW_BINARY(remainder_s32, uint32_t, int32_t,
          ((uint32_t)a - quotient_s32(a, b) * (uint32_t)b) | -(uint32_t)(b == 0), IS(REMAINDER),
          SIGNED);
WW_SERIAL(remainder_u64, 2, uint64_t, b ? a % b : UINT64_MAX, IS(REMAINDER));
WW_SERIAL(remainder_s64, 2, uint64_t, b ? a - quotient_s64(a, b) * b : UINT64_MAX, IS(REMAINDER),
          SIGNED);

WW_BINARY(minimum_u32, uint32_t, uint32_t, WW_MIN(a, b), IS(MINIMUM));
WW_BINARY(minimum_s32, int32_t, int32_t, WW_MIN(a, b), IS(MINIMUM), SIGNED);
WW_BINARY(minimum_u64, uint64_t, uint64_t, WW_MIN(a, b), IS(MINIMUM));
WW_BINARY(minimum_s64, int64_t, int64_t, WW_MIN(a, b), IS(MINIMUM), SIGNED);
WW_BINARY(minimum_halves, uint32_t, uint32_t, ON_HALVES(WW_MIN, (uint32_t)immediate));
WW_BINARY(maximum_u32, uint32_t, uint32_t, WW_MAX(a, b), IS(MAXIMUM));
WW_BINARY(maximum_s32, int32_t, int32_t, WW_MAX(a, b), IS(MAXIMUM), SIGNED);
WW_BINARY(maximum_u64, uint64_t, uint64_t, WW_MAX(a, b), IS(MAXIMUM));
WW_BINARY(maximum_s64, int64_t, int64_t, WW_MAX(a, b), IS(MAXIMUM), SIGNED);
WW_BINARY(maximum_halves, uint32_t, uint32_t, ON_HALVES(WW_MAX, (uint32_t)immediate));

WW_BINARY(keep_bits, uint32_t, uint32_t, (a & b), IS(AND));
WW_UNARY(extend_sign, int32_t, uint32_t, (int32_t)(a << (uint32_t)immediate) >> (uint32_t)immediate,
         WW_AS(EXTEND_SIGN));

/* By ww_integer_variant. */
typedef const ww_operation *const variants[4];
static variants sums = {&add32, &add32, &add64, &add64};
static variants low_products = {&multiply32, &multiply32, &multiply64, &multiply64};
static variants high_products = {&high_u32, &high_s32, &high_u64, &high_s64};
static variants minima = {&minimum_u32, &minimum_s32, &minimum_u64, &minimum_s64};
static variants maxima = {&maximum_u32, &maximum_s32, &maximum_u64, &maximum_s64};

ww_reg ww_integer_extend(ww_lowering *lowering, ww_reg dst, ww_reg value, ww_ptx_type type) {
    unsigned bits = ww_ptx_type_bits(type);
    if (bits >= 32)
        return ww_arith_move(lowering, dst, value);
    if (ww_type_is_signed(type))
        return WW_APPLY_WITH(lowering, dst, &extend_sign, 32 - bits, value);
    return WW_APPLY(lowering, dst, &keep_bits, value, ww_arith_word(lowering, (1U << bits) - 1));
}

ww_reg ww_integer_source(ww_lowering *lowering, unsigned index, ww_ptx_type type) {
    return ww_integer_extend(lowering, WW_FRESH, ww_arith_source(lowering, index, type), type);
}

static uint64_t largest(ww_ptx_type type) {
    return UINT64_MAX >> (64 - ww_ptx_type_bits(type) + ww_type_is_signed(type));
}

ww_reg ww_integer_saturate(ww_lowering *lowering, ww_reg value, ww_ptx_type from, ww_ptx_type to) {
    ww_class class = ww_class_of(from);
    unsigned variant = ww_integer_variant(from);
    bool narrows = largest(to) < largest(from);
    if (narrows)
        value = WW_APPLY(lowering, WW_FRESH, minima[variant], value,
                         ww_constant(lowering, class, largest(to)));
    if (!ww_type_is_signed(from) || (ww_type_is_signed(to) && !narrows))
        return value;
    uint64_t least = ww_type_is_signed(to) ? ~largest(to) : 0;
    return WW_APPLY(lowering, WW_FRESH, maxima[variant], value,
                    ww_constant(lowering, class, class == WW_CLASS_32 ? (uint32_t)least : least));
}

ww_reg ww_integer_product(ww_lowering *lowering, ww_ptx_type type, bool high, ww_reg a, ww_reg b) {
    const ww_operation *product = (high ? high_products : low_products)[ww_integer_variant(type)];
    return WW_APPLY(lowering, WW_FRESH, product, a, b);
}

ww_reg ww_integer_add(ww_lowering *lowering, ww_reg dst, ww_reg a, ww_reg b, bool saturate) {
    const ww_operation *sum = ww_register_class(lowering, a) == WW_CLASS_64 ? &add64 : &add32;
    return WW_APPLY(lowering, dst, saturate ? &add_saturated : sum, a, b);
}

static bool is_packed(ww_ptx_type type) {
    return type == WW_TYPE_U16X2 || type == WW_TYPE_S16X2;
}

static bool is_integer(const ww_ptx_instruction *in) {
    return in->type_count == 1 && ww_integer_bits(in->types[0]) >= 16;
}

static bool take_saturation(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return in->types[0] == WW_TYPE_S32 && ww_take(lowering, "sat");
}

/* For operations whose result's low bits depend only on the sources' low bits. */
static bool lower_wrapping(ww_lowering *lowering, const ww_ptx_instruction *in, variants choices) {
    return is_integer(in) &&
           ww_arith_plain(lowering, in, choices[ww_integer_variant(in->types[0])], 0);
}

static bool lower_extended(ww_lowering *lowering, const ww_ptx_instruction *in, variants choices) {
    ww_ptx_type type = in->types[0];
    const ww_operation *operation = choices[ww_integer_variant(type)];
    if (!is_integer(in) || !operation || in->operand_count != operation->source_count + 1)
        return false;
    ww_reg src[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < operation->source_count; i++)
        src[i] = ww_integer_source(lowering, i + 1, type);
    ww_arith_emit(lowering, ww_arith_result(lowering, type), operation, src, 0);
    return true;
}

bool ww_lower_add(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_sum(lowering, in, false);
    if (ww_take(lowering, "cc"))
        return ww_lower_carry_out(lowering, in);
    if (is_packed(in->types[0]))
        return ww_arith_plain(lowering, in, &add_halves, 0);
    if (take_saturation(lowering, in))
        return ww_arith_plain(lowering, in, &add_saturated, 0);
    return lower_wrapping(lowering, in, sums);
}

bool ww_lower_sub(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_sum(lowering, in, true);
    if (ww_take(lowering, "cc"))
        return ww_lower_carry_out(lowering, in);
    if (take_saturation(lowering, in))
        return ww_arith_plain(lowering, in, &subtract_saturated, 0);
    return lower_wrapping(lowering, in,
                          (variants){&subtract32, &subtract32, &subtract64, &subtract64});
}

static bool lower_high(ww_lowering *lowering, const ww_ptx_instruction *in, bool adds) {
    ww_ptx_type type = in->types[0];
    const ww_operation *product =
        ww_integer_bits(type) == 16 ? &high16 : high_products[ww_integer_variant(type)];
    ww_reg a = ww_integer_source(lowering, 1, type), b = ww_integer_source(lowering, 2, type);
    ww_reg d = ww_arith_result(lowering, type);
    ww_reg high = WW_APPLY(lowering, adds ? WW_FRESH : d, product, a, b);
    if (adds)
        ww_integer_add(lowering, d, high, ww_arith_source(lowering, 3, type),
                       take_saturation(lowering, in));
    return true;
}

static bool lower_wide(ww_lowering *lowering, const ww_ptx_instruction *in, bool adds) {
    static const ww_operation *const operations[2][3] = {
        {&wide_u32, &wide_s32, &multiply32}, {&wide_add_u32, &wide_add_s32, &multiply_add32}};
    ww_ptx_type type = in->types[0];
    unsigned bits = ww_integer_bits(type);
    if (bits == 64)
        return false;
    ww_ptx_type wide = bits == 16 ? WW_TYPE_B32 : WW_TYPE_B64;
    ww_reg a = ww_integer_source(lowering, 1, type), b = ww_integer_source(lowering, 2, type);
    ww_reg c = adds ? ww_arith_source(lowering, 3, wide) : 0;
    WW_APPLY(lowering, ww_arith_result(lowering, wide),
             operations[adds][bits == 16 ? 2 : ww_type_is_signed(type)], a, b, c);
    return true;
}

static bool lower_product(ww_lowering *lowering, const ww_ptx_instruction *in, bool adds) {
    static variants low_sums = {&multiply_add32, &multiply_add32, &multiply_add64, &multiply_add64};
    if (!is_integer(in) || in->operand_count != 3 + adds)
        return false;
    if (ww_take(lowering, "hi"))
        return lower_high(lowering, in, adds);
    if (ww_take(lowering, "wide"))
        return lower_wide(lowering, in, adds);
    return ww_take(lowering, "lo") && lower_wrapping(lowering, in, adds ? low_sums : low_products);
}

bool ww_lower_mul(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_mul(lowering, in);
    return lower_product(lowering, in, false);
}

bool ww_lower_mad(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_fma(lowering, in);
    if (ww_take(lowering, "cc"))
        return ww_lower_carry_out(lowering, in);
    return lower_product(lowering, in, true);
}

bool ww_lower_div(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_div(lowering, in);
    return lower_extended(lowering, in,
                          (variants){&divide_u32, &divide_s32, &divide_u64, &divide_s64});
}

bool ww_lower_rem(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_extended(
        lowering, in, (variants){&remainder_u32, &remainder_s32, &remainder_u64, &remainder_s64});
}

bool ww_lower_abs(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_sign(lowering, in, false);
    return lower_extended(lowering, in, (variants){NULL, &absolute32, NULL, &absolute64});
}

bool ww_lower_neg(ww_lowering *lowering, const ww_ptx_instruction *in) {
    if (ww_type_is_float(in->types[0]))
        return ww_lower_float_sign(lowering, in, true);
    return lower_wrapping(lowering, in, (variants){NULL, &negate32, NULL, &negate64});
}

static bool lower_extreme(ww_lowering *lowering, const ww_ptx_instruction *in, bool maximum) {
    ww_ptx_type type = in->types[0];
    if (ww_type_is_float(type))
        return ww_lower_float_extreme(lowering, in, maximum);
    bool packed = is_packed(type);
    bool relu = (type == WW_TYPE_S32 || type == WW_TYPE_S16X2) && ww_take(lowering, "relu");
    if (!packed && !relu)
        return lower_extended(lowering, in, maximum ? maxima : minima);

    const ww_operation *lesser = packed ? &minimum_halves : &minimum_s32;
    const ww_operation *greater = packed ? &maximum_halves : &maximum_s32;
    uint32_t sign = type == WW_TYPE_S16X2 ? 0x8000 : 0;
    ww_reg a = ww_arith_source(lowering, 1, type), b = ww_arith_source(lowering, 2, type);
    ww_reg d = ww_arith_result(lowering, type);
    ww_reg t = WW_APPLY_WITH(lowering, relu ? WW_FRESH : d, maximum ? greater : lesser, sign, a, b);
    if (relu)
        WW_APPLY_WITH(lowering, d, greater, sign, t, ww_arith_word(lowering, 0));
    return in->operand_count == 3;
}

bool ww_lower_min(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_extreme(lowering, in, false);
}

bool ww_lower_max(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_extreme(lowering, in, true);
}
