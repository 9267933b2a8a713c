/* Logic and shifts. A predicate's row is a word a warp, so its logic needs no loop over lanes. */
#include "engine/arith/integer.h"
#include "engine/arith/predicate.h"

#define ON_PREDICATES(name, count, expression, what)                                               \
    WW_LANE(name, count, uint32_t, uint32_t, uint32_t, uint32_t, expression)                       \
    WW_WARP_LOOP(name, count, uint32_t, uint32_t, uint32_t,                                        \
                 ((uint32_t *)row)[warp] = name##_lane(*a, *b, *c, 0))                             \
    static uint64_t name##_bit(const uint64_t *sources, uint64_t immediate) {                      \
        return name##_scalar(sources, immediate) & 1;                                              \
    }                                                                                              \
    static const ww_operation name = {                                                             \
        WW_CLASS_PRED, count, {.loop = name##_loop, .scalar = name##_bit, what}}

ON_PREDICATES(and1, 2, (a & b), WW_AS(AND));
ON_PREDICATES(or1, 2, a | b, WW_AS(OR));
ON_PREDICATES(xor1, 2, a ^ b, WW_AS(XOR));
ON_PREDICATES(not1, 1, ~a, WW_AS(NOT));
WW_BINARY(and32, uint32_t, uint32_t, (a & b), .algebra = WW_ALGEBRA_AND);
WW_BINARY(and64, uint64_t, uint64_t, (a & b), .algebra = WW_ALGEBRA_AND);
WW_BINARY(or32, uint32_t, uint32_t, a | b, .algebra = WW_ALGEBRA_OR);
WW_BINARY(or64, uint64_t, uint64_t, a | b, .algebra = WW_ALGEBRA_OR);
WW_BINARY(xor32, uint32_t, uint32_t, a ^ b, WW_AS(XOR));
WW_BINARY(xor64, uint64_t, uint64_t, a ^ b, WW_AS(XOR));
WW_UNARY(not32, uint32_t, uint32_t, ~a, .algebra = WW_ALGEBRA_NOT);
WW_UNARY(not64, uint64_t, uint64_t, ~a, .algebra = WW_ALGEBRA_NOT);
WW_UNARY(is_zero32, uint32_t, uint32_t, (a & (uint32_t)immediate) == 0);
WW_UNARY(is_zero64, uint64_t, uint64_t, a == 0);

WW_INLINE uint32_t choose_bits(uint32_t choice, uint32_t set, uint32_t clear) {
    return clear ^ ((set ^ clear) & choice);
}

/* The function of b and c whose truth table is the low 4 bits of `table`. */
WW_INLINE uint32_t look_up2(uint32_t b, uint32_t c, uint32_t table) {
    return choose_bits(b, choose_bits(c, -(table >> 3 & 1), -(table >> 2 & 1)),
                       choose_bits(c, -(table >> 1 & 1), -(table & 1)));
}

WW_TERNARY(look_up3, uint32_t, uint32_t,
           choose_bits(a, look_up2(b, c, (uint32_t)immediate >> 4),
                       look_up2(b, c, (uint32_t)immediate)),
           WW_AS(LOOK_UP));

WW_INLINE uint64_t shift_right_signed64(uint64_t value, uint32_t amount) {
    uint64_t sign = -(value >> 63);
    return ww_shift_right64(value ^ sign, amount) ^ sign;
}

#ifdef __AVX2__
WW_INLINE __m256i amounts64(const uint32_t *amounts) {
    return _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)amounts));
}

WW_INLINE __m256i shift_right_signed64x4(__m256i values, __m256i amounts) {
    __m256i signs = _mm256_cmpgt_epi64(_mm256_setzero_si256(), values);
    return _mm256_srlv_epi64(values ^ signs, amounts) ^ signs;
}
#endif

/* AVX2's shifts clamp their amounts as PTX's do, but compilers do not make use of that. */
#define SHIFT(name, bits, expression, instruction, direction, sign)                                \
    WW_LANE(name, 2, uint##bits##_t, uint##bits##_t, uint32_t, uint32_t, expression)               \
    WW_VECTOR_LOOP(                                                                                \
        name, 2, uint##bits##_t, uint##bits##_t, uint32_t, uint32_t,                               \
        instruction(ww_simd_load(a + i), (bits) == 64 ? amounts64(b + i) : ww_simd_load(b + i)))   \
    WW_DESCRIBE(name, 2, WW_CLASS_##bits, .algebra = WW_ALGEBRA_SHIFT_##direction,                 \
                .is_signed = sign)

SHIFT(left32, 32, ww_shift_left32(a, b), _mm256_sllv_epi32, LEFT, false);
SHIFT(left64, 64, ww_shift_left64(a, b), _mm256_sllv_epi64, LEFT, false);
SHIFT(right_u32, 32, ww_shift_right32(a, b), _mm256_srlv_epi32, RIGHT, false);
SHIFT(right_s32, 32, (int32_t)a >> WW_MIN(b, 31), _mm256_srav_epi32, RIGHT, true);
SHIFT(right_u64, 64, ww_shift_right64(a, b), _mm256_srlv_epi64, RIGHT, false);
SHIFT(right_s64, 64, shift_right_signed64(a, b), shift_right_signed64x4, RIGHT, true);

WW_INLINE uint32_t funnel(uint32_t low, uint32_t high, uint32_t right) {
    return ww_shift_left32(high, 32 - right) | ww_shift_right32(low, right);
}

/* The immediate masks the amount. */
WW_TERNARY(funnel_left, uint32_t, uint32_t, funnel(a, b, 32 - WW_MIN(c & (uint32_t)immediate, 32)),
           WW_AS(FUNNEL_LEFT));
WW_TERNARY(funnel_right, uint32_t, uint32_t, funnel(a, b, WW_MIN(c &(uint32_t)immediate, 32)),
           WW_AS(FUNNEL_RIGHT));

const ww_operation *ww_predicate_take_combination(ww_lowering *lowering) {
    static const ww_operation *const combinations[] = {NULL, &and1, &or1, &xor1};
    return combinations[ww_take_choice(lowering, "and or xor") + 1];
}

ww_reg ww_predicate_not(ww_lowering *lowering, ww_reg dst, ww_reg value) {
    return WW_APPLY(lowering, dst, &not1, value);
}

ww_reg ww_predicate_xor(ww_lowering *lowering, ww_reg dst, ww_reg a, ww_reg b) {
    return WW_APPLY(lowering, dst, &xor1, a, b);
}

typedef const ww_operation *const by_class[WW_CLASS_COUNT];

static bool lower_logic(ww_lowering *lowering, const ww_ptx_instruction *in, by_class choices) {
    ww_ptx_type type = in->types[0];
    return (type == WW_TYPE_PRED || ww_integer_bits(type)) &&
           ww_arith_plain(lowering, in, choices[ww_class_of(type)], 0);
}

bool ww_lower_and(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_logic(lowering, in, (by_class){&and1, &and32, &and64});
}

bool ww_lower_or(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_logic(lowering, in, (by_class){&or1, &or32, &or64});
}

bool ww_lower_xor(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_logic(lowering, in, (by_class){&xor1, &xor32, &xor64});
}

bool ww_lower_not(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_logic(lowering, in, (by_class){&not1, &not32, &not64});
}

bool ww_lower_cnot(ww_lowering *lowering, const ww_ptx_instruction *in) {
    unsigned bits = ww_integer_bits(in->types[0]);
    return bits && ww_arith_plain(lowering, in, bits == 64 ? &is_zero64 : &is_zero32,
                                  UINT64_MAX >> (64 - bits));
}

bool ww_lower_lop3(ww_lowering *lowering, const ww_ptx_instruction *in) {
    const ww_ptx_operand *results = ww_operand(lowering, 0), *table = ww_operand(lowering, 4);
    if (in->types[0] != WW_TYPE_B32 || table->kind != WW_OPERAND_INTEGER)
        return false;
    ww_reg src[3];
    for (unsigned i = 0; i < 3; i++)
        src[i] = ww_arith_source(lowering, i + 1, WW_TYPE_B32);
    ww_reg d = ww_destination(lowering, ww_item(lowering, results, 0), WW_TYPE_B32);
    ww_arith_emit(lowering, d, &look_up3, src, table->bits);

    const ww_operation *combination = ww_predicate_take_combination(lowering);
    if (combination)
        WW_APPLY(lowering, ww_destination(lowering, ww_item(lowering, results, 1), WW_TYPE_PRED),
                 combination, ww_predicate_nonzero(lowering, d),
                 ww_arith_source(lowering, 5, WW_TYPE_PRED));
    return true;
}

bool ww_lower_shift(ww_lowering *lowering, const ww_ptx_instruction *in) {
    static const ww_operation *const shifts[2][4] = {
        {&left32, &left32, &left64, &left64}, {&right_u32, &right_s32, &right_u64, &right_s64}};
    ww_ptx_type type = in->types[0];
    if (!ww_integer_bits(type) || in->operand_count != 3)
        return false;
    bool right = strcmp(in->opcode, "shr") == 0;
    ww_reg a = right ? ww_integer_source(lowering, 1, type) : ww_arith_source(lowering, 1, type);
    ww_reg amount = ww_arith_source(lowering, 2, WW_TYPE_U32);
    WW_APPLY(lowering, ww_arith_result(lowering, type), shifts[right][ww_integer_variant(type)], a,
             amount);
    return true;
}

bool ww_lower_shf(ww_lowering *lowering, const ww_ptx_instruction *in) {
    int right = ww_take_choice(lowering, "l r"), wraps = ww_take_choice(lowering, "clamp wrap");
    return right >= 0 && wraps >= 0 && in->types[0] == WW_TYPE_B32 &&
           ww_arith_plain(lowering, in, right ? &funnel_right : &funnel_left,
                          wraps ? 31 : UINT32_MAX);
}
