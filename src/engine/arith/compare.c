/* Comparison and selection: setp, set, selp, slct and testp. Greater is less with the sources
 * exchanged, and set and slct are a comparison followed by a selection. */
#include "engine/arith/float.h"
#include "engine/arith/integer.h"
#include "engine/arith/predicate.h"

/* An operation whose result is a predicate, from sources of type T that are `bits` wide. */
#define TEST(name, count, bits, T, expression, ...)                                                \
    WW_LANE(name, count, bool, T, T, T, expression)                                                \
    WW_WARP_LOOP(name, count, T, T, T, int##bits##_t truth[WW_WARP_LANES];                         \
                 for (int i = 0; i < WW_WARP_LANES; i++) truth[i] =                                \
                     -(int##bits##_t)name##_lane(a[i], b[i], c[i], immediate);                     \
                 ((uint32_t *)row)[warp] = ww_simd_mask##bits(truth))                              \
    WW_DESCRIBE(name, count, WW_CLASS_PRED, __VA_ARGS__)

#define INTEGER_TESTS(bits)                                                                        \
    TEST(equal##bits, 2, bits, uint##bits##_t, a == b, .algebra = WW_ALGEBRA_EQUAL);               \
    TEST(unequal##bits, 2, bits, uint##bits##_t, a != b, .algebra = WW_ALGEBRA_NOT_EQUAL);         \
    TEST(less_u##bits, 2, bits, uint##bits##_t, a < b, .algebra = WW_ALGEBRA_LESS);                \
    TEST(at_most_u##bits, 2, bits, uint##bits##_t, a <= b, .algebra = WW_ALGEBRA_LESS_EQUAL);      \
    TEST(less_s##bits, 2, bits, int##bits##_t, a < b, .algebra = WW_ALGEBRA_LESS,                  \
         .is_signed = true);                                                                       \
    TEST(at_most_s##bits, 2, bits, int##bits##_t, a <= b, .algebra = WW_ALGEBRA_LESS_EQUAL,        \
         .is_signed = true)

#define FLOAT_TEST(name, bits, T, expression, holds)                                               \
    TEST(name##bits, 2, bits, T, expression, WW_AS(FLOAT_COMPARE), .detail = (holds))

#define FLOAT_TESTS(bits, T)                                                                       \
    FLOAT_TEST(equal_f, bits, T, a == b, WW_IF_EQUAL);                                             \
    FLOAT_TEST(unequal_f, bits, T, (a < b) | (a > b), WW_IF_LESS | WW_IF_GREATER);                 \
    FLOAT_TEST(less_f, bits, T, a < b, WW_IF_LESS);                                                \
    FLOAT_TEST(at_most_f, bits, T, a <= b, WW_IF_LESS | WW_IF_EQUAL);                              \
    FLOAT_TEST(equal_or_nan, bits, T, !((a < b) | (a > b)), WW_IF_EQUAL | WW_IF_UNORDERED);        \
    FLOAT_TEST(unequal_or_nan, bits, T, a != b, WW_IF_LESS | WW_IF_GREATER | WW_IF_UNORDERED);     \
    FLOAT_TEST(less_or_nan, bits, T, !(a >= b), WW_IF_LESS | WW_IF_UNORDERED);                     \
    FLOAT_TEST(at_most_or_nan, bits, T, !(a > b), WW_IF_LESS | WW_IF_EQUAL | WW_IF_UNORDERED);     \
    FLOAT_TEST(numbers, bits, T, !__builtin_isunordered(a, b),                                     \
               WW_IF_LESS | WW_IF_EQUAL | WW_IF_GREATER);                                          \
    FLOAT_TEST(any_nan, bits, T, __builtin_isunordered(a, b), WW_IF_UNORDERED)

INTEGER_TESTS(32);
INTEGER_TESTS(64);
FLOAT_TESTS(32, float);
FLOAT_TESTS(64, double);

/* Whether the magnitude of `a`, as an integer, is at least `b` and less than `c`. */
TEST(within32, 3, 32, uint32_t, (a & INT32_MAX) - b < c - b);
TEST(within64, 3, 64, uint64_t, (a & INT64_MAX) - b < c - b);

WW_LANE(select32, 3, uint32_t, uint32_t, uint32_t, uint32_t, c & 1 ? a : b)
WW_WARP_LOOP(select32, 3, uint32_t, uint32_t, uint32_t,
             ww_simd_blend32(WW_WARP_ROW(uint32_t), a, b, *c))
WW_DESCRIBE(select32, 3, WW_CLASS_32, .algebra = WW_ALGEBRA_SELECT);
WW_LANE(select64, 3, uint64_t, uint64_t, uint64_t, uint32_t, c & 1 ? a : b)
WW_WARP_LOOP(select64, 3, uint64_t, uint64_t, uint32_t,
             ww_simd_blend64(WW_WARP_ROW(uint64_t), a, b, *c))
WW_DESCRIBE(select64, 3, WW_CLASS_64, .algebra = WW_ALGEBRA_SELECT);
WW_BINARY(join_halves, uint32_t, uint32_t, a | b << 16);

typedef struct {
    const char *name;
    const ww_operation *by_type[6]; /* u32, s32, u64, s64, f32, f64 */
    const char *converse;           /* the same with the sources exchanged */
} relation;

static const relation relations[] = {
    {"eq", {&equal32, &equal32, &equal64, &equal64, &equal_f32, &equal_f64}, NULL},
    {"ne", {&unequal32, &unequal32, &unequal64, &unequal64, &unequal_f32, &unequal_f64}, NULL},
    {"lt", {&less_u32, &less_s32, &less_u64, &less_s64, &less_f32, &less_f64}, "gt"},
    {"le",
     {&at_most_u32, &at_most_s32, &at_most_u64, &at_most_s64, &at_most_f32, &at_most_f64},
     "ge"},
    {"lo", {&less_u32, NULL, &less_u64}, "hi"},
    {"ls", {&at_most_u32, NULL, &at_most_u64}, "hs"},
    {"equ", {[4] = &equal_or_nan32, &equal_or_nan64}, NULL},
    {"neu", {[4] = &unequal_or_nan32, &unequal_or_nan64}, NULL},
    {"ltu", {[4] = &less_or_nan32, &less_or_nan64}, "gtu"},
    {"leu", {[4] = &at_most_or_nan32, &at_most_or_nan64}, "geu"},
    {"num", {[4] = &numbers32, &numbers64}, NULL},
    {"nan", {[4] = &any_nan32, &any_nan64}, NULL},
};

/* The test of a set or setp. */
typedef struct {
    const ww_operation *operation, *combination;
    bool exchanged;
    ww_float_form form; /* of an integer, only `type` and `element_count` */
} comparison;

static bool take_comparison(ww_lowering *lowering, ww_ptx_type type, comparison *test) {
    *test = (comparison){.form = {.type = type, .element_count = 1}};
    unsigned column = ww_integer_variant(type);
    if (!ww_integer_bits(type)) {
        if (!ww_float_form_of(lowering, type, &test->form))
            return false;
        if (type != WW_TYPE_F32)
            ww_float_count(lowering, &test->form, 0);
        column = type == WW_TYPE_F64 ? 5 : 4;
    }
    test->combination = ww_predicate_take_combination(lowering);
    for (size_t i = 0; i < WW_COUNT_OF(relations); i++) {
        test->exchanged = relations[i].converse && ww_take(lowering, relations[i].converse);
        test->operation = relations[i].by_type[column];
        if (test->exchanged || ww_take(lowering, relations[i].name))
            return test->operation != NULL;
    }
    return false;
}

static ww_reg compared(ww_lowering *lowering, const ww_float_form *form, unsigned operand,
                       unsigned element) {
    if (!ww_type_is_float(form->type))
        return ww_integer_source(lowering, operand, form->type);
    ww_reg value = ww_arith_source(lowering, operand, form->type);
    if (form->type == WW_TYPE_F32 && form->flush)
        return ww_float_flushed(lowering, WW_FRESH, value);
    return ww_float_element(lowering, form, value, element);
}

static ww_reg emit_test(ww_lowering *lowering, ww_reg dst, const comparison *test,
                        unsigned element) {
    ww_reg a = compared(lowering, &test->form, test->exchanged ? 2 : 1, element);
    ww_reg b = compared(lowering, &test->form, test->exchanged ? 1 : 2, element);
    return WW_APPLY(lowering, dst, test->operation, a, b);
}

static ww_reg emit_combined(ww_lowering *lowering, ww_reg dst, const comparison *test,
                            ww_reg truth) {
    if (!test->combination)
        return ww_arith_move(lowering, dst, truth);
    return WW_APPLY(lowering, dst, test->combination, truth,
                    ww_arith_source(lowering, 3, WW_TYPE_PRED));
}

ww_reg ww_predicate_nonzero(ww_lowering *lowering, ww_reg value) {
    return WW_APPLY(lowering, WW_FRESH, &unequal32, value, ww_arith_word(lowering, 0));
}

bool ww_lower_setp(ww_lowering *lowering, const ww_ptx_instruction *in) {
    comparison test;
    if (!take_comparison(lowering, in->types[0], &test) ||
        in->operand_count != (test.combination ? 4 : 3))
        return false;
    const ww_ptx_operand *results = ww_operand(lowering, 0);
    bool pair = results->kind == WW_OPERAND_PAIR;
    ww_reg p = ww_destination(lowering, ww_item(lowering, results, 0), WW_TYPE_PRED);
    if (!pair && !test.combination) {
        emit_test(lowering, p, &test, 0);
        return true;
    }
    /* Either result may be the predicate source, so the second is worked out first, aside. */
    ww_reg first = emit_test(lowering, WW_FRESH, &test, 0), second = 0;
    if (pair) {
        second = test.form.element_count == 2 ? emit_test(lowering, WW_FRESH, &test, 1)
                                              : ww_predicate_not(lowering, WW_FRESH, first);
        second = emit_combined(lowering, WW_FRESH, &test, second);
    }
    emit_combined(lowering, p, &test, first);
    if (pair)
        ww_arith_move(lowering,
                      ww_destination(lowering, ww_item(lowering, results, 1), WW_TYPE_PRED),
                      second);
    return true;
}

/* What set writes for one element that passes; 0 if it cannot write this type. */
static uint32_t true_value(ww_ptx_type type, unsigned element_count) {
    if (type == WW_TYPE_F16 || type == WW_TYPE_F16X2)
        return 0x3c00;
    if (type == WW_TYPE_BF16 || type == WW_TYPE_BF16X2)
        return 0x3f80;
    if (type == WW_TYPE_F32)
        return 0x3f800000;
    if (ww_integer_bits(type) != 16 && ww_integer_bits(type) != 32)
        return 0;
    return element_count == 2 ? 0xffff : UINT32_MAX;
}

bool ww_lower_set(ww_lowering *lowering, const ww_ptx_instruction *in) {
    comparison test;
    if (in->type_count != 2 || !take_comparison(lowering, in->types[1], &test))
        return false;
    unsigned count = test.form.element_count;
    uint32_t value = true_value(in->types[0], count);
    if (!value)
        return false;
    ww_reg d = ww_arith_result(lowering, in->types[0]), results[2] = {0};
    for (unsigned i = 0; i < count; i++) {
        ww_reg truth =
            emit_combined(lowering, WW_FRESH, &test, emit_test(lowering, WW_FRESH, &test, i));
        results[i] = WW_APPLY(lowering, count == 1 ? d : WW_FRESH, &select32,
                              ww_arith_word(lowering, value), ww_arith_word(lowering, 0), truth);
    }
    if (count == 2)
        ww_arith_emit(lowering, d, &join_halves, results, 0);
    return true;
}

static bool lower_selection(ww_lowering *lowering, const ww_ptx_instruction *in, ww_reg choice) {
    ww_ptx_type type = in->types[0];
    if (!ww_integer_bits(type) && !ww_type_is_float(type))
        return false;
    WW_APPLY(lowering, ww_arith_result(lowering, type),
             ww_class_of(type) == WW_CLASS_64 ? &select64 : &select32,
             ww_arith_source(lowering, 1, type), ww_arith_source(lowering, 2, type), choice);
    return in->operand_count == 4;
}

bool ww_lower_selp(ww_lowering *lowering, const ww_ptx_instruction *in) {
    return lower_selection(lowering, in, ww_arith_source(lowering, 3, WW_TYPE_PRED));
}

bool ww_lower_slct(ww_lowering *lowering, const ww_ptx_instruction *in) {
    ww_float_form form = {.type = in->types[1]};
    bool is_float = form.type == WW_TYPE_F32 && ww_float_form_of(lowering, form.type, &form);
    if (!is_float && form.type != WW_TYPE_S32)
        return false;
    ww_reg choice = WW_APPLY(lowering, WW_FRESH, is_float ? &at_most_f32 : &at_most_s32,
                             ww_arith_word(lowering, 0), compared(lowering, &form, 3, 0));
    return lower_selection(lowering, in, choice);
}

bool ww_lower_testp(ww_lowering *lowering, const ww_ptx_instruction *in) {
    ww_ptx_type type = in->types[0];
    int property = ww_take_choice(lowering, "finite infinite number notanumber subnormal normal");
    bool wide = type == WW_TYPE_F64;
    if (property < 0 || (!wide && type != WW_TYPE_F32))
        return false;
    uint64_t normal = 1ULL << (wide ? 52 : 23), sign = 1ULL << (wide ? 63 : 31);
    uint64_t infinity = sign - normal;
    const uint64_t ranges[][2] = {{0, infinity},     {infinity, infinity + 1},
                                  {0, infinity + 1}, {infinity + 1, sign},
                                  {1, normal},       {0, infinity}};
    ww_class class = ww_class_of(type);
    const ww_operation *within = wide ? &within64 : &within32;
    ww_reg a = ww_arith_source(lowering, 1, type), p = ww_arith_result(lowering, WW_TYPE_PRED);
    bool wants_normal = property == 5;
    ww_reg found = WW_APPLY(lowering, wants_normal ? WW_FRESH : p, within, a,
                            ww_constant(lowering, class, ranges[property][0]),
                            ww_constant(lowering, class, ranges[property][1]));
    if (wants_normal) {
        /* Zeros count as normal, so these are the finite numbers that are not subnormal. */
        ww_reg subnormal = WW_APPLY(lowering, WW_FRESH, within, a, ww_constant(lowering, class, 1),
                                    ww_constant(lowering, class, normal));
        ww_predicate_xor(lowering, p, found, subnormal);
    }
    return true;
}
