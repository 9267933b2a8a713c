/* Reading and writing registers: the inline forms of what op.h offers, for the hot handlers.
 *
 * A write replaces the whole register, form and all, unless waiting threads still need its old
 * value. Only then is it turned into lanes and blended. */
#pragma once

#include "engine/block.h"
#include "engine/simd.h"

WW_INLINE size_t ww_warp_bytes(ww_class class) {
    return class == WW_CLASS_PRED ? 4 : (size_t) class * 4 * WW_WARP_LANES;
}

/* Brings the row of a uniform or affine value up to date for these warps. */
void ww_value_fill(const ww_block *block, ww_value *value, uint32_t warps);
void *ww_value_begin_kept(ww_block *block, ww_value *value, unsigned destination);
void ww_value_end_kept(ww_block *block, ww_value *value, unsigned destination);
void ww_value_set_kept(ww_block *block, ww_value *value, const ww_affine *affine);

WW_INLINE ww_value *ww_source_value(const ww_block *block, const ww_op *op, unsigned source) {
    return &block->values[op->src[source]];
}

WW_INLINE bool ww_is_kept(const ww_block *block, ww_reg reg) {
    return __builtin_expect(block->kept != NULL, 0) && ww_bit_test(block->kept, reg);
}

/* One warp of a uniform value. */
WW_INLINE void ww_value_spread(const ww_value *value, void *lanes) {
    uint64_t bits = value->affine.term[0];
    if (value->class == WW_CLASS_64)
        ww_simd_fill(lanes, bits, 8, ww_warp_bytes(WW_CLASS_64));
    else
        ww_simd_fill(lanes, value->class == WW_CLASS_PRED ? -(bits & 1) : bits, 4,
                     ww_warp_bytes(WW_CLASS_32));
}

WW_INLINE bool ww_value_has_lanes(const ww_value *value) {
    return (value->form | value->spread) == WW_FORM_LANES;
}

/* Valid until another value is read as this source. */
WW_INLINE const ww_lanes *ww_value_lanes_at(ww_block *block, ww_value *value, unsigned source) {
    if (__builtin_expect(ww_value_has_lanes(value), 1))
        return &value->lanes;
    if (value->form == WW_FORM_UNIFORM) {
        ww_worker *worker = block->worker;
        ww_value_spread(value, worker->broadcast[source]);
        worker->broadcast_lanes[source].first = (const char *)worker->broadcast[source];
        return &worker->broadcast_lanes[source];
    }
    if (block->active.warps & ~value->filled_warps)
        ww_value_fill(block, value, block->active.warps);
    return &value->lanes;
}

WW_INLINE ww_lanes ww_value_lanes(ww_block *block, ww_value *value, unsigned source) {
    return *ww_value_lanes_at(block, value, source);
}

WW_INLINE void *ww_value_begin(ww_block *block, ww_reg reg, unsigned destination) {
    ww_value *value = &block->values[reg];
    if (ww_is_kept(block, reg))
        return ww_value_begin_kept(block, value, destination);
    value->form = WW_FORM_LANES;
    return value->row;
}

WW_INLINE void ww_value_end(ww_block *block, ww_reg reg, unsigned destination) {
    if (ww_is_kept(block, reg) && block->shared_warps)
        ww_value_end_kept(block, &block->values[reg], destination);
}

/* `form` is WW_FORM_UNIFORM only if the steps are zero. */
WW_INLINE void ww_value_assign(ww_value *value, ww_affine affine, unsigned form) {
    value->affine = affine;
    value->form = form;
    value->filled_warps = 0;
}

WW_INLINE void ww_value_set(ww_block *block, ww_reg reg, ww_affine affine, unsigned form) {
    if (ww_is_kept(block, reg)) {
        ww_affine copy = affine; /* so that the usual path keeps `affine` in registers */
        ww_value_set_kept(block, &block->values[reg], &copy);
    } else {
        ww_value_assign(&block->values[reg], affine, form);
    }
}

/* Writes the same bits for all active threads. */
WW_INLINE void ww_value_set_uniform(ww_block *block, ww_reg reg, uint64_t bits) {
    ww_value_set(block, reg, (ww_affine){{bits}}, WW_FORM_UNIFORM);
}

/* Copies some lanes of a row of words. */
WW_INLINE void ww_blend_rows(ww_lanes to, ww_lanes from, const ww_mask *lanes) {
    WW_EACH_BIT (warp, lanes->warps) {
        uint32_t *words = (uint32_t *)ww_warp_of(to, warp);
        ww_simd_blend32(words, ww_warp_of(from, warp), words, lanes->lanes[warp]);
    }
}

/* One thread's value, whatever the form. */
uint64_t ww_value_of_thread(const ww_block *block, const ww_value *value, unsigned thread);
