/* The slower halves of register access: expanding into lanes, and writes that must leave other
 * threads' values in place. */
#include "engine/value.h"

#include "engine/simd.h"

static void expand(const ww_block *block, void *row, ww_class class, const ww_affine *affine,
                   uint32_t warps) {
    uint64_t bits = affine->term[0];
    bool uniform = !(affine->term[1] | affine->term[2] | affine->term[3]);
    if (class == WW_CLASS_PRED) {
        WW_EACH_BIT (warp, warps)
            ((uint32_t *)row)[warp] = -(bits & 1);
    } else if (uniform) {
        size_t warp_bytes = ww_warp_bytes(class), half_bytes = ww_warp_bytes(WW_CLASS_32);
        bits = class == WW_CLASS_32 ? (uint32_t)bits * 0x100000001ULL : bits;
        WW_EACH_BIT (warp, warps) {
            ww_simd_fill((char *)row + warp * warp_bytes, bits, 8, half_bytes);
            if (class == WW_CLASS_64)
                ww_simd_fill((char *)row + warp * warp_bytes + half_bytes, bits, 8, half_bytes);
        }
    } else if (class == WW_CLASS_32) {
        ww_affine_fill32(row, affine, &block->geometry, warps);
    } else {
        ww_affine_fill64(row, affine, &block->geometry, warps);
    }
}

void ww_value_fill(const ww_block *block, ww_value *value, uint32_t warps) {
    expand(block, value->row, value->class, &value->affine, warps & ~value->filled_warps);
    value->filled_warps |= warps;
}

void *ww_value_begin_kept(ww_block *block, ww_value *value, unsigned destination) {
    if (value->form != WW_FORM_LANES) {
        uint32_t waiting = (block->live.warps & ~block->active.warps) | block->shared_warps;
        ww_value_fill(block, value, waiting);
        value->form = WW_FORM_LANES;
    }
    return block->shared_warps ? block->worker->staging[destination] : value->row;
}

void ww_value_end_kept(ww_block *block, ww_value *value, unsigned destination) {
    const uint64_t *staged = block->worker->staging[destination];
    const uint32_t *words = (const uint32_t *)staged, *lanes = block->active.lanes;
    uint32_t warps = block->active.warps, *narrow = value->row;
    uint64_t *wide = value->row;
    if (value->class == WW_CLASS_32) {
        ww_blend_rows(value->lanes, (ww_lanes){(const char *)words, value->warp_bytes},
                      &block->active);
    } else if (value->class == WW_CLASS_64) {
        WW_EACH_WARP (warp, warps)
            ww_simd_blend64(wide + warp * WW_WARP_LANES, staged + warp * WW_WARP_LANES,
                            wide + warp * WW_WARP_LANES, lanes[warp]);
    } else {
        WW_EACH_WARP (warp, warps)
            narrow[warp] = (narrow[warp] & ~lanes[warp]) | (words[warp] & lanes[warp]);
    }
}

void ww_value_set_kept(ww_block *block, ww_value *value, const ww_affine *affine) {
    if (value->form != WW_FORM_LANES && value->affine.term[0] == affine->term[0] &&
        ww_simd_same_tail(&value->affine, affine))
        return;
    expand(block, ww_value_begin_kept(block, value, 0), value->class, affine, block->active.warps);
    if (block->shared_warps)
        ww_value_end_kept(block, value, 0);
}

uint64_t ww_value_of_thread(const ww_block *block, const ww_value *value, unsigned thread) {
    const uint32_t *words = value->row;
    bool lanes = value->form == WW_FORM_LANES;
    uint64_t bits = lanes ? 0 : ww_affine_at(&value->affine, &block->geometry, thread);
    if (value->class == WW_CLASS_64)
        return lanes ? ((const uint64_t *)value->row)[thread] : bits;
    if (value->class == WW_CLASS_32)
        return lanes ? words[thread] : (uint32_t)bits;
    return (lanes ? words[thread / WW_WARP_LANES] >> thread % WW_WARP_LANES : bits) & 1;
}

const ww_mask *ww_active(const ww_block *block) {
    return &block->active;
}

ww_lanes ww_read(ww_block *block, const ww_op *op, unsigned source) {
    return ww_value_lanes(block, ww_source_value(block, op, source), source);
}

bool ww_read_uniform(const ww_block *block, const ww_op *op, unsigned source, uint64_t *bits) {
    const ww_value *value = ww_source_value(block, op, source);
    if (value->form != WW_FORM_UNIFORM)
        return false;
    *bits = ww_value_of_thread(block, value, 0);
    return true;
}

void *ww_write_begin(ww_block *block, const ww_op *op, unsigned destination) {
    return ww_value_begin(block, op->dst[destination], destination);
}

void ww_write_end(ww_block *block, const ww_op *op, unsigned destination) {
    ww_value_end(block, op->dst[destination], destination);
}
