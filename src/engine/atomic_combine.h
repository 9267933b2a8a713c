/* What an atomic makes of the old value of a word. Only atomic.c includes this. */
#pragma once

#include "engine/arith/formats.h"
#include "engine/lower.h"

#include <math.h>

/* In the order of `operation_names`. */
typedef enum { ADD, MIN, MAX, AND, OR, XOR, INC, DEC, EXCH, CAS } operation;
static const char operation_names[] = "add min max and or xor inc dec exch cas";

static inline float combine_floats(operation op, float a, float b) {
    return ww_float_canonical(op == ADD ? a + b : op == MIN ? fminf(a, b) : fmaxf(a, b));
}

static inline uint32_t combine_halves(operation op, bool brain, uint32_t a, uint32_t b,
                                      unsigned count) {
    uint32_t result = 0;
    for (unsigned shift = 0; shift < 16 * count; shift += 16) {
        uint16_t x = a >> shift, y = b >> shift;
        result |= (uint32_t)(brain ? ww_bf16_from_float(combine_floats(op, ww_bf16_to_float(x),
                                                                       ww_bf16_to_float(y)))
                                   : ww_f16_from_float(combine_floats(op, ww_f16_to_float(x),
                                                                      ww_f16_to_float(y))))
                  << shift;
    }
    return result;
}

WW_INLINE uint64_t combine_integers(operation op, ww_ptx_type type, uint64_t old, uint64_t b,
                                    uint64_t c) {
    bool less = type == WW_TYPE_S32   ? (int32_t)old < (int32_t)b
                : type == WW_TYPE_S64 ? (int64_t)old < (int64_t)b
                                      : old < b;
    switch (op) {
    case ADD:
        return old + b;
    case MIN:
        return less ? old : b;
    case MAX:
        return less ? b : old;
    case AND:
        return old & b;
    case OR:
        return old | b;
    case XOR:
        return old ^ b;
    case INC:
        return old >= b ? 0 : old + 1;
    case DEC:
        return old == 0 || old > b ? b : old - 1;
    case EXCH:
        return b;
    default:
        return old == (type == WW_TYPE_B16 ? (uint16_t)b : b) ? c : old;
    }
}

/* A float sum in global memory flushes subnormals; one in shared memory does not. */
WW_INLINE uint64_t combine(operation op, ww_ptx_type type, bool flush, uint64_t old, uint64_t b,
                           uint64_t c) {
    switch (type) {
    case WW_TYPE_F32:
        if (!flush)
            return ww_float_bits(ww_float_canonical(ww_float_of(old) + ww_float_of(b)));
        return ww_float_bits(ww_float_canonical(
            ww_float_flush(ww_float_flush(ww_float_of(old)) + ww_float_flush(ww_float_of(b)))));
    case WW_TYPE_F64:
        return ww_double_bits(ww_double_of(old) + ww_double_of(b));
    case WW_TYPE_F16:
    case WW_TYPE_BF16:
        return combine_halves(op, type == WW_TYPE_BF16, old, b, 1);
    case WW_TYPE_F16X2:
    case WW_TYPE_BF16X2:
        return combine_halves(op, type == WW_TYPE_BF16X2, old, b, 2);
    default:
        return combine_integers(op, type, old, b, c);
    }
}
