/* Local memory. As on a GPU, one word of all the threads is contiguous, so an access at one address
 * is a copy of a row. */
#include "engine/simd.h"
#include "engine/transfer.h"

#include "engine/decoder.h"

static void move_pairs(bool stores, uint32_t *low, uint32_t *high, uint64_t *lanes, uint32_t mask) {
    uint32_t halves[2][WW_WARP_LANES];
    uint64_t joined[WW_WARP_LANES];
    if (!stores) {
        for (int lane = 0; lane < WW_WARP_LANES; lane++)
            joined[lane] = low[lane] | (uint64_t)high[lane] << 32;
        ww_simd_blend64(lanes, joined, lanes, mask);
        return;
    }
    for (int lane = 0; lane < WW_WARP_LANES; lane++) {
        halves[0][lane] = lanes[lane];
        halves[1][lane] = lanes[lane] >> 32;
    }
    ww_simd_blend32(low, halves[0], low, mask);
    ww_simd_blend32(high, halves[1], high, mask);
}

static void move_pairs_at(ww_block *block, ww_shape shape, const ww_data *data, unsigned warp,
                          uint32_t mask, uint32_t address) {
    for (unsigned e = 0; e < shape.count; e++, address += shape.element_bytes) {
        uint32_t *words = ww_local_row(block, address) + (size_t)warp * WW_WARP_LANES;
        void *lanes = (void *)ww_warp_of(data->elements[e], warp);
        move_pairs(shape.stores, words, words + ww_padded_threads(block), lanes, mask);
    }
}

static void move_lanes(ww_block *block, ww_shape shape, const ww_data *data, unsigned warp,
                       uint32_t mask, const uint32_t *addresses, unsigned e) {
    uint32_t row_bytes = 4 * ww_padded_threads(block), offsets[WW_WARP_LANES];
    uint8_t *column = (uint8_t *)(block->local + (size_t)warp * WW_WARP_LANES);
    const ww_data own = {{data->elements[e]}};
    uint32_t *halves = (uint32_t *)ww_warp_of(own.elements[0], warp);
    for (uint32_t lane = 0; lane < WW_WARP_LANES; lane++) {
        uint32_t address = addresses[lane] + e * shape.element_bytes;
        offsets[lane] = address / 4 * row_bytes + 4 * lane + address % 4;
    }
    if (shape.element_bytes == 4 && shape.stores) {
        ww_move_scattered((ww_shape){true, false, 4, 1}, &own, warp, mask, column, offsets, false);
    } else if (shape.element_bytes == 4) {
        ww_move_scattered((ww_shape){false, false, 4, 1}, &own, warp, mask, column, offsets, false);
    } else {
        WW_EACH_BIT (lane, mask) {
            if (shape.element_bytes < 4)
                ww_move_element(shape, halves, lane, 1, column + offsets[lane], 0);
            for (size_t w = 0; shape.element_bytes == 8 && w < 2; w++) {
                uint32_t *at = (uint32_t *)(column + offsets[lane] + w * row_bytes),
                         *held = halves + 2 * (size_t)lane + w;
                *(shape.stores ? at : held) = shape.stores ? *held : *at;
            }
        }
    }
}

void ww_move_local(ww_block *block, const ww_access *access, ww_shape shape, const ww_data *data) {
    const uint64_t *term = (const uint64_t *)&access->affine;
    const uint32_t *offsets = access->offsets;
    bool uniform = !offsets && !(uint32_t)(term[1] | term[2] | term[3]) && shape.element_bytes >= 4;
    if (!offsets && !uniform) {
        ww_affine_fill32(block->worker->offsets, &access->affine, &block->geometry,
                         access->lanes->warps);
        offsets = block->worker->offsets;
    }
    if (uniform && shape.element_bytes == 4) {
        for (unsigned e = 0; e < shape.count; e++) {
            const ww_lanes row = {(char *)ww_local_row(block, term[0] + 4 * (size_t)e),
                                  ww_warp_bytes(WW_CLASS_32)};
            ww_blend_rows(shape.stores ? row : data->elements[e],
                          shape.stores ? data->elements[e] : row, access->lanes);
        }
        return;
    }
    WW_EACH_BIT (warp, access->lanes->warps) {
        uint32_t mask = access->lanes->lanes[warp];
        if (uniform)
            move_pairs_at(block, shape, data, warp, mask, term[0]);
        for (unsigned e = 0; !uniform && e < shape.count; e++)
            move_lanes(block, shape, data, warp, mask, offsets + (size_t)warp * WW_WARP_LANES, e);
    }
}

/* The threads that call alloca together all get as much as the greediest. */
static const ww_op *run_alloca(ww_block *block, const ww_op *op) {
    uint64_t size_bytes = 0, start = ww_round_up(block->frame->local_end, op->immediate);
    WW_EACH_THREAD (thread, &block->active) {
        uint64_t wanted = ww_value_of_thread(block, ww_source_value(block, op, 0), thread);
        size_bytes = WW_MAX(size_bytes, WW_MIN(wanted, UINT32_MAX));
    }
    if (!ww_frame_resize(block, block->frame, start + ww_round_up(size_bytes, 16)))
        return ww_fail_limit(block, op, WW_LAUNCH_STACK_OVERFLOW, "alloca", WW_LIMIT_STACK_BYTES);
    ww_value_set_uniform(block, op->dst[0], start);
    return op + 1;
}

bool ww_lower_alloca(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg size = ww_source(l, ww_operand(l, 1), in->types[0]);
    ww_reg dst = ww_destination(l, ww_operand(l, 0), in->types[0]);
    uint64_t align_bytes = in->operand_count > 2 ? in->operands[2].bits : 0;
    ww_emit(l, run_alloca, &dst, 1, &size, 1)->immediate = WW_MAX(align_bytes, 16);
    return in->type_count == 1;
}

static const ww_op *run_stacksave(ww_block *block, const ww_op *op) {
    ww_value_set_uniform(block, op->dst[0], block->frame->local_end);
    return op + 1;
}

bool ww_lower_stacksave(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg dst = ww_destination(l, ww_operand(l, 0), in->types[0]);
    ww_emit(l, run_stacksave, &dst, 1, NULL, 0);
    return in->type_count == 1;
}

/* The frame has one end for all its threads, so it shrinks only when all of them are here. */
static const ww_op *run_stackrestore(ww_block *block, const ww_op *op) {
    ww_frame *frame = block->frame;
    uint64_t end = frame->local_base + frame->routine->local_bytes;
    WW_EACH_THREAD (thread, &block->active) {
        uint64_t saved = ww_value_of_thread(block, ww_source_value(block, op, 0), thread);
        end = WW_MAX(end, saved);
    }
    if (block->active_count == frame->thread_count && end < frame->local_end)
        frame->local_end = end;
    return op + 1;
}

bool ww_lower_stackrestore(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg saved = ww_source(l, ww_operand(l, 0), in->types[0]);
    ww_emit(l, run_stackrestore, NULL, 0, &saved, 1);
    return in->type_count == 1;
}
