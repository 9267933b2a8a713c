/* Keeps integer values uniform or affine through arithmetic, so that an address costs a few scalar
 * operations for the whole block.
 *
 * Sums, and products with a uniform value, are exact under wrap-around as they stand. Whatever
 * looks at a value's size (widening, comparing, dividing) first proves that it does not wrap in the
 * active warps, and falls back to lanes when it cannot. */
#include "engine/algebra.h"

#include "engine/value.h"

/* A value that does not wrap: its terms as true integers, and its extremes. */
typedef struct {
    ww_affine exact;
    int64_t low, high;
} range;

#define SOURCE(index) ww_source_value(block, op, index)

/* The form of the first `count` sources together; lanes when the fast paths are off. */
WW_INLINE unsigned form_of(const ww_block *block, const ww_op *op, unsigned count) {
    unsigned form = block->least_form;
    for (unsigned i = 0; i < count; i++)
        form |= SOURCE(i)->form;
    return form;
}

WW_INLINE const ww_op *run_loop(ww_block *block, const ww_op *op, void *row,
                                const ww_lanes *const *sources, unsigned count) {
    return ((const ww_lanewise *)op->data)
        ->loop(row, sources[0], sources[count > 1], sources[count - 1], &block->active, op);
}

WW_INLINE const ww_op *run_scalar(ww_block *block, const ww_op *op, unsigned count) {
    uint64_t sources[WW_LANEWISE_SOURCES] = {0};
    for (unsigned i = 0; i < count; i++)
        sources[i] = SOURCE(i)->affine.term[0];
    ww_value_set_uniform(block, op->dst[0],
                         ((const ww_lanewise *)op->data)->scalar(sources, op->immediate));
    return op + 1;
}

WW_INLINE const ww_op *run_lanes(ww_block *block, const ww_op *op, unsigned count) {
    const ww_lanes *sources[WW_LANEWISE_SOURCES];
    for (unsigned i = 0; i < count; i++)
        sources[i] = ww_value_lanes_at(block, SOURCE(i), i);
    ww_value *result = &block->values[op->dst[0]];
    if (!ww_is_kept(block, op->dst[0])) {
        result->form = WW_FORM_LANES;
        return run_loop(block, op, result->row, sources, count);
    }
    run_loop(block, op, ww_value_begin_kept(block, result, 0), sources, count);
    if (block->shared_warps)
        ww_value_end_kept(block, result, 0);
    return op + 1;
}

/* The usual case, kept so short that it needs no stack: rows in, a row out. */
WW_INLINE const ww_op *run_rows(ww_block *block, const ww_op *op, unsigned count,
                                ww_handler *scalar, ww_handler *lanes) {
    const ww_lanes *sources[WW_LANEWISE_SOURCES];
    unsigned ready = WW_FORM_LANES;
    for (unsigned i = 0; i < count; i++) {
        ready &= SOURCE(i)->form | SOURCE(i)->spread;
        sources[i] = &SOURCE(i)->lanes;
    }
    if (form_of(block, op, count) == WW_FORM_UNIFORM)
        return scalar(block, op);
    if (ready != WW_FORM_LANES || ww_is_kept(block, op->dst[0]))
        return lanes(block, op);
    ww_value *result = &block->values[op->dst[0]];
    result->form = WW_FORM_LANES;
    return run_loop(block, op, result->row, sources, count);
}

#define HANDLER(name) WW_NOINLINE const ww_op *name(ww_block *block, const ww_op *op)
#define DEFINE_GENERAL(count)                                                                      \
    HANDLER(run_scalar_##count) {                                                                  \
        return run_scalar(block, op, count);                                                       \
    }                                                                                              \
    HANDLER(run_lanes_##count) {                                                                   \
        return run_lanes(block, op, count);                                                        \
    }                                                                                              \
    HANDLER(run_##count) {                                                                         \
        return run_rows(block, op, count, run_scalar_##count, run_lanes_##count);                  \
    }
DEFINE_GENERAL(1)
DEFINE_GENERAL(2)
DEFINE_GENERAL(3)

static ww_handler *const general[] = {[1] = run_1, run_2, run_3};

WW_INLINE const ww_op *yield(ww_block *block, const ww_op *op, ww_affine result, unsigned form) {
    ww_value_set(block, op->dst[0], result, form);
    return op + 1;
}

/* For results whose steps may have cancelled. */
WW_INLINE const ww_op *yield_simplest(ww_block *block, const ww_op *op, ww_affine result) {
    uint64_t steps = result.term[1] | result.term[2] | result.term[3];
    if (block->values[op->dst[0]].class == WW_CLASS_32 ? (uint32_t)steps : steps)
        return yield(block, op, result, WW_FORM_AFFINE);
    return yield(block, op, (ww_affine){{result.term[0]}}, WW_FORM_UNIFORM);
}

WW_INLINE ww_affine sum(ww_affine a, ww_affine b) {
    return (ww_affine){a.term + b.term};
}

WW_INLINE ww_affine scaled(ww_affine a, uint64_t factor) {
    return (ww_affine){a.term * factor};
}

WW_INLINE bool is_signed(const ww_op *op) {
    return ((const ww_lanewise *)op->data)->is_signed;
}

WW_INLINE int64_t extended(const ww_value *value, bool as_signed) {
    uint64_t bits = value->affine.term[0];
    if (value->class == WW_CLASS_64)
        return (int64_t)bits;
    return as_signed ? (int64_t)(int32_t)bits : (int64_t)(uint32_t)bits;
}

/* 64-bit values qualify only well inside the signed range, so that differences cannot overflow. */
WW_INLINE bool range_of(ww_block *block, const ww_value *value, bool as_signed, range *out) {
    const int64_t limit = INT64_MAX / 4;
    int64_t base = extended(value, as_signed);
    ww_sweep sweep = {0, 0};
    bool wide = value->class == WW_CLASS_64;
    if (wide && (base < -limit || base > limit))
        return false;
    if (value->form == WW_FORM_AFFINE) {
        if (wide && !ww_affine_is_short(&value->affine))
            return false;
        sweep = ww_sweep_of(&value->affine, ww_active_box(block));
    }
    out->low = base + sweep.low;
    out->high = base + sweep.high;
    out->exact = value->affine;
    if (!wide) {
        /* Sign-extends the steps, and the base if it is signed. */
        const ww_affine sign = {{(uint64_t)as_signed << 31, 1U << 31, 1U << 31, 1U << 31}};
        out->exact.term = ((value->affine.term & UINT32_MAX) ^ sign.term) - sign.term;
    }
    if (wide)
        return as_signed || out->low >= 0;
    return as_signed ? out->low >= INT32_MIN && out->high <= INT32_MAX
                     : out->low >= 0 && out->high <= UINT32_MAX;
}

static const ww_op *run_move(ww_block *block, const ww_op *op) {
    unsigned form = form_of(block, op, 1);
    return form == WW_FORM_LANES ? run_1(block, op) : yield(block, op, SOURCE(0)->affine, form);
}

static const ww_op *run_add(ww_block *block, const ww_op *op) {
    unsigned form = form_of(block, op, 2);
    if (form == WW_FORM_LANES)
        return run_2(block, op);
    return yield(block, op, sum(SOURCE(0)->affine, SOURCE(1)->affine), form);
}

static const ww_op *run_subtract(ww_block *block, const ww_op *op) {
    if (form_of(block, op, 2) == WW_FORM_LANES)
        return run_2(block, op);
    return yield_simplest(block, op, sum(SOURCE(0)->affine, scaled(SOURCE(1)->affine, -1)));
}

static const ww_op *run_negate(ww_block *block, const ww_op *op) {
    if (form_of(block, op, 1) != WW_FORM_AFFINE)
        return run_1(block, op);
    ww_affine result = scaled(SOURCE(0)->affine, -1);
    result.term[0] -= ((const ww_lanewise *)op->data)->algebra == WW_ALGEBRA_NOT;
    return yield(block, op, result, WW_FORM_AFFINE);
}

/* Sorts the first two sources into one of any form and a uniform one; false if neither is. */
WW_INLINE bool one_is_uniform(const ww_block *block, const ww_op *op, const ww_value **any,
                              const ww_value **uniform) {
    bool swap = SOURCE(1)->form != WW_FORM_UNIFORM;
    *any = SOURCE(swap);
    *uniform = SOURCE(!swap);
    return (*uniform)->form == WW_FORM_UNIFORM;
}

WW_INLINE const ww_op *multiply(ww_block *block, const ww_op *op, unsigned count, bool wide) {
    const ww_value *a, *b;
    range widened;
    unsigned form = form_of(block, op, count);
    if (form == WW_FORM_LANES || !one_is_uniform(block, op, &a, &b) ||
        (wide && !range_of(block, a, is_signed(op), &widened)))
        return general[count](block, op);
    ww_affine result = wide ? scaled(widened.exact, extended(b, is_signed(op)))
                            : scaled(a->affine, b->affine.term[0]);
    return yield(block, op, count == 3 ? sum(result, SOURCE(2)->affine) : result, form);
}

static const ww_op *run_multiply(ww_block *block, const ww_op *op) {
    return multiply(block, op, 2, false);
}

static const ww_op *run_multiply_add(ww_block *block, const ww_op *op) {
    return multiply(block, op, 3, false);
}

HANDLER(run_any_multiply_wide) {
    return op->src_count == 3 ? multiply(block, op, 3, true) : multiply(block, op, 2, true);
}

HANDLER(run_any_widen) {
    range a;
    unsigned form = form_of(block, op, 1);
    if (form == WW_FORM_LANES || !range_of(block, SOURCE(0), is_signed(op), &a))
        return run_1(block, op);
    return yield(block, op, a.exact, form);
}

/* Most indices are so small that no thread of any block could wrap them, signed or not. */
WW_INLINE bool is_small(const ww_value *value) {
    const ww_affine large = {{0xc0000000, 0xfffc0000, 0xfffc0000, 0xfffc0000}};
    return ww_simd_are_apart(&value->affine, &large);
}

WW_INLINE ww_affine widened_small(const ww_value *value) {
    return (ww_affine){value->affine.term & UINT32_MAX};
}

WW_INLINE const ww_op *multiply_small(ww_block *block, const ww_op *op, unsigned count) {
    unsigned form = form_of(block, op, count);
    uint32_t factor = SOURCE(1)->affine.term[0];
    if (form == WW_FORM_LANES || SOURCE(1)->form != WW_FORM_UNIFORM || factor > INT32_MAX ||
        !is_small(SOURCE(0)))
        return run_any_multiply_wide(block, op);
    ww_affine result = scaled(widened_small(SOURCE(0)), factor);
    return yield(block, op, count == 3 ? sum(result, SOURCE(2)->affine) : result, form);
}

static const ww_op *run_multiply_wide(ww_block *block, const ww_op *op) {
    return multiply_small(block, op, 2);
}

static const ww_op *run_multiply_add_wide(ww_block *block, const ww_op *op) {
    return multiply_small(block, op, 3);
}

static const ww_op *run_widen(ww_block *block, const ww_op *op) {
    unsigned form = form_of(block, op, 1);
    if (form == WW_FORM_LANES || !is_small(SOURCE(0)))
        return run_any_widen(block, op);
    return yield(block, op, widened_small(SOURCE(0)), form);
}

WW_INLINE bool is_affine_by_uniform(const ww_block *block, const ww_op *op) {
    return form_of(block, op, 1) == WW_FORM_AFFINE && SOURCE(1)->form == WW_FORM_UNIFORM;
}

static const ww_op *run_shift_left(ww_block *block, const ww_op *op) {
    uint32_t count = SOURCE(1)->affine.term[0];
    if (!is_affine_by_uniform(block, op) || count >= 32)
        return run_2(block, op);
    return yield(block, op, scaled(SOURCE(0)->affine, 1ULL << count), WW_FORM_AFFINE);
}

/* Floor division that keeps both parts affine. Each step goes whole to the quotient or to the
 * remainder; that is exact when the remainder then stays within [0, divisor). */
WW_INLINE bool split(ww_block *block, const range *a, int64_t divisor, ww_affine *quotient,
                     ww_affine *remainder) {
    bool power_of_two = (divisor & (divisor - 1)) == 0;
    for (int i = 0; i <= WW_AXES; i++) {
        int64_t term = (int64_t)a->exact.term[i];
        int64_t whole = power_of_two ? term >> __builtin_ctzll(divisor) : term / divisor;
        if (i > 0 && whole * divisor != term)
            whole = 0;
        quotient->term[i] = whole;
        remainder->term[i] = term - whole * divisor;
    }
    ww_sweep sweep = ww_sweep_of(remainder, ww_active_box(block));
    int64_t base = (int64_t)remainder->term[0];
    return base + sweep.low >= 0 && base + sweep.high < divisor;
}

static const ww_op *run_shift_right(ww_block *block, const ww_op *op) {
    range a;
    ww_affine quotient, remainder;
    uint32_t count = SOURCE(1)->affine.term[0];
    if (!is_affine_by_uniform(block, op) || count >= 32 ||
        !range_of(block, SOURCE(0), is_signed(op), &a) ||
        !split(block, &a, 1LL << count, &quotient, &remainder))
        return run_2(block, op);
    return yield_simplest(block, op, quotient);
}

static const ww_op *run_divide(ww_block *block, const ww_op *op) {
    range a;
    ww_affine quotient, remainder;
    int64_t divisor = extended(SOURCE(1), is_signed(op));
    if (!is_affine_by_uniform(block, op) || divisor <= 0 ||
        !range_of(block, SOURCE(0), is_signed(op), &a) || a.low < 0 ||
        !split(block, &a, divisor, &quotient, &remainder))
        return run_2(block, op);
    bool divides = ((const ww_lanewise *)op->data)->algebra == WW_ALGEBRA_DIVIDE;
    return yield_simplest(block, op, divides ? quotient : remainder);
}

/* The value's bits below bit `count`, if they are affine. */
WW_INLINE bool low_bits(ww_block *block, const range *a, unsigned count, ww_affine *bits) {
    ww_affine quotient;
    *bits = count ? a->exact : (ww_affine){0};
    return count == 0 || count == 64 ||
           (count < 62 && split(block, a, 1LL << count, &quotient, bits));
}

/* Masks that are one run of bits: the difference of two remainders. */
static const ww_op *run_and(ww_block *block, const ww_op *op) {
    const ww_value *value, *mask_value;
    range a;
    if (form_of(block, op, 2) != WW_FORM_AFFINE || !one_is_uniform(block, op, &value, &mask_value))
        return run_2(block, op);
    uint64_t mask = extended(mask_value, true), above = mask + (mask & -mask);
    ww_affine below_top, below_bottom;
    if (!mask || above & (above - 1) || !range_of(block, value, true, &a) ||
        !low_bits(block, &a, above ? __builtin_ctzll(above) : 64, &below_top) ||
        !low_bits(block, &a, __builtin_ctzll(mask), &below_bottom))
        return run_2(block, op);
    return yield_simplest(block, op, sum(below_top, scaled(below_bottom, -1)));
}

/* A superset of the bits that are ever set in the value. */
WW_INLINE uint64_t possible_bits(ww_block *block, const ww_value *value) {
    range a;
    if (value->form == WW_FORM_UNIFORM)
        return extended(value, false);
    if (!range_of(block, value, false, &a))
        return UINT64_MAX;
    uint64_t steps = a.exact.term[1] | a.exact.term[2] | a.exact.term[3];
    uint64_t fixed_low = (steps & -steps) - 1;
    uint64_t varying = (UINT64_MAX >> __builtin_clzll((a.low ^ a.high) | 1)) & ~fixed_low;
    return a.low | varying;
}

/* Compilers write a sum as `or` when its terms share no bits. */
static const ww_op *run_or(ww_block *block, const ww_op *op) {
    if (form_of(block, op, 2) != WW_FORM_AFFINE ||
        possible_bits(block, SOURCE(0)) & possible_bits(block, SOURCE(1)))
        return run_2(block, op);
    return yield(block, op, sum(SOURCE(0)->affine, SOURCE(1)->affine), WW_FORM_AFFINE);
}

/* The extremes of source 0 less source 1, when both are affine and neither wraps. */
WW_INLINE bool difference(ww_block *block, const ww_op *op, int64_t *low, int64_t *high) {
    range a, b;
    if (form_of(block, op, 2) != WW_FORM_AFFINE || !range_of(block, SOURCE(0), is_signed(op), &a) ||
        !range_of(block, SOURCE(1), is_signed(op), &b))
        return false;
    *low = a.low - b.high;
    *high = a.high - b.low;
    return true;
}

static const ww_op *run_extreme(ww_block *block, const ww_op *op) {
    int64_t low, high;
    if (!difference(block, op, &low, &high) || (low < 0 && high > 0))
        return run_2(block, op);
    bool wants_least = ((const ww_lanewise *)op->data)->algebra == WW_ALGEBRA_MINIMUM;
    const ww_value *chosen = SOURCE((high <= 0) != wants_least);
    return yield(block, op, chosen->affine, chosen->form);
}

static const ww_op *run_compare(ww_block *block, const ww_op *op) {
    enum { LESS = WW_IF_LESS, EQUAL = WW_IF_EQUAL, GREATER = WW_IF_GREATER };
    static const uint8_t holds_when[] = {
        [WW_ALGEBRA_EQUAL] = EQUAL,     [WW_ALGEBRA_NOT_EQUAL] = LESS | GREATER,
        [WW_ALGEBRA_LESS] = LESS,       [WW_ALGEBRA_LESS_EQUAL] = LESS | EQUAL,
        [WW_ALGEBRA_GREATER] = GREATER, [WW_ALGEBRA_GREATER_EQUAL] = GREATER | EQUAL};
    int64_t low, high;
    if (!difference(block, op, &low, &high))
        return run_2(block, op);
    unsigned possible = (low < 0) * LESS | (low <= 0 && high >= 0) * EQUAL | (high > 0) * GREATER;
    unsigned holding = possible & holds_when[((const ww_lanewise *)op->data)->algebra];
    if (holding && holding != possible)
        return run_2(block, op);
    return yield(block, op, (ww_affine){{holding != 0}}, WW_FORM_UNIFORM);
}

static const ww_op *run_select(ww_block *block, const ww_op *op) {
    const ww_value *chosen = SOURCE(!(SOURCE(2)->affine.term[0] & 1));
    if (!block->fast || SOURCE(2)->form != WW_FORM_UNIFORM || chosen->form == WW_FORM_LANES)
        return run_3(block, op);
    return yield(block, op, chosen->affine, chosen->form);
}

ww_handler *ww_algebra_handler(const ww_lanewise *operation, unsigned source_count) {
    static ww_handler *const by_algebra[] = {
        [WW_ALGEBRA_MOVE] = run_move,
        [WW_ALGEBRA_ADD] = run_add,
        [WW_ALGEBRA_SUBTRACT] = run_subtract,
        [WW_ALGEBRA_NEGATE] = run_negate,
        [WW_ALGEBRA_NOT] = run_negate,
        [WW_ALGEBRA_MULTIPLY] = run_multiply,
        [WW_ALGEBRA_MULTIPLY_ADD] = run_multiply_add,
        [WW_ALGEBRA_WIDEN] = run_widen,
        [WW_ALGEBRA_MULTIPLY_WIDE] = run_multiply_wide,
        [WW_ALGEBRA_MULTIPLY_ADD_WIDE] = run_multiply_add_wide,
        [WW_ALGEBRA_SHIFT_LEFT] = run_shift_left,
        [WW_ALGEBRA_SHIFT_RIGHT] = run_shift_right,
        [WW_ALGEBRA_AND] = run_and,
        [WW_ALGEBRA_OR] = run_or,
        [WW_ALGEBRA_DIVIDE] = run_divide,
        [WW_ALGEBRA_REMAINDER] = run_divide,
        [WW_ALGEBRA_MINIMUM] = run_extreme,
        [WW_ALGEBRA_MAXIMUM] = run_extreme,
        [WW_ALGEBRA_SELECT] = run_select,
        [WW_ALGEBRA_EQUAL... WW_ALGEBRA_GREATER_EQUAL] = run_compare,
    };
    return operation->algebra ? by_algebra[operation->algebra] : general[source_count];
}
