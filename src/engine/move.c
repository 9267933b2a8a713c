/* Instructions that move bits without computing: mov, with packing and unpacking, and conversions
 * between address spaces. */
#include "engine/move.h"

#include "engine/arith/operation.h"
#include "engine/decoder.h"
#include "engine/value.h"

WW_UNARY(copy32, uint32_t, uint32_t, a, .algebra = WW_ALGEBRA_MOVE);
WW_UNARY(copy64, uint64_t, uint64_t, a, .algebra = WW_ALGEBRA_MOVE);
WW_UNARY(truncation, uint32_t, uint64_t, a, .algebra = WW_ALGEBRA_MOVE);
WW_UNARY(zero_extension, uint64_t, uint32_t, a, .algebra = WW_ALGEBRA_WIDEN);
WW_UNARY(sign_extension, int64_t, int32_t, a, .algebra = WW_ALGEBRA_WIDEN, .is_signed = true);
WW_BINARY(add64, uint64_t, uint64_t, a + b, .algebra = WW_ALGEBRA_ADD);
WW_BINARY(pack32, uint32_t, uint32_t, (a & ((1U << immediate) - 1)) | b << immediate);
WW_BINARY(pack64, uint64_t, uint32_t, a | (uint64_t)b << 32, WW_AS(PACK));
WW_UNARY(unpack32, uint32_t, uint32_t, a >> immediate, WW_AS(UNPACK));
WW_UNARY(unpack64, uint32_t, uint64_t, a >> immediate, WW_AS(UNPACK));

/* `immediate` is all ones to invert. */
WW_WARP_LOOP(predicate, 1, uint32_t, uint32_t, uint32_t, ((uint32_t *)row)[warp] = *a ^ immediate)

static uint64_t predicate_scalar(const uint64_t *sources, uint64_t immediate) {
    return (sources[0] ^ immediate) & 1;
}

static const ww_lanewise copy_predicate = {predicate_loop, predicate_scalar,
                                           .algebra = WW_ALGEBRA_MOVE};
static const ww_lanewise invert_predicate = {predicate_loop, predicate_scalar, WW_AS(NOT)};

void ww_emit_move(ww_lowering *l, ww_reg dst, ww_reg src, bool is_signed) {
    ww_class to = ww_register_class(l, dst), from = ww_register_class(l, src);
    const ww_lanewise *operation = from == WW_CLASS_64 ? &truncation.lanewise : &copy32.lanewise;
    if (to == WW_CLASS_PRED)
        operation = &copy_predicate;
    else if (to == WW_CLASS_64)
        operation = from == WW_CLASS_64 ? &copy64.lanewise
                    : is_signed         ? &sign_extension.lanewise
                                        : &zero_extension.lanewise;
    ww_emit_lanewise(l, operation, dst, &src, 1, 0);
}

static ww_reg emit_new(ww_lowering *l, const ww_lanewise *operation, ww_class class,
                       const ww_reg *sources, unsigned count, uint64_t immediate) {
    ww_reg result = ww_temporary(l, class);
    ww_emit_lanewise(l, operation, result, sources, count, immediate);
    return result;
}

ww_reg ww_emit_not(ww_lowering *l, ww_reg predicate) {
    return emit_new(l, &invert_predicate, WW_CLASS_PRED, &predicate, 1, UINT32_MAX);
}

static ww_ptx_type bits_type(unsigned bits) {
    return bits == 8    ? WW_TYPE_B8
           : bits == 16 ? WW_TYPE_B16
           : bits == 32 ? WW_TYPE_B32
                        : WW_TYPE_B64;
}

/* Joins `count` elements of `bits` each, the first lowest, into `dst`. */
static void pack(ww_lowering *l, ww_reg dst, const ww_ptx_operand *items, unsigned count,
                 unsigned bits) {
    unsigned half_bits = count / 2 * bits;
    ww_reg halves[2];
    if (count == 1) {
        ww_emit_move(l, dst, ww_source(l, items, bits_type(bits)), false);
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        halves[i] =
            count == 2 ? ww_source(l, &items[i], bits_type(bits)) : ww_temporary(l, WW_CLASS_32);
        if (count > 2)
            pack(l, halves[i], &items[i * count / 2], count / 2, bits);
    }
    ww_emit_lanewise(l, half_bits == 32 ? &pack64.lanewise : &pack32.lanewise, dst, halves, 2,
                     half_bits);
}

static void unpack(ww_lowering *l, ww_reg src, const ww_ptx_operand *items, unsigned count,
                   unsigned bits) {
    const ww_lanewise *shift =
        ww_register_class(l, src) == WW_CLASS_64 ? &unpack64.lanewise : &unpack32.lanewise;
    for (unsigned i = count; i-- > 0;) {
        ww_reg dst = ww_destination(l, &items[i], bits_type(bits));
        if (i)
            ww_emit_lanewise(l, shift, dst, &src, 1, (uint64_t)i * bits);
        else
            ww_emit_move(l, dst, src, false);
    }
}

static bool lower_pack(ww_lowering *l, const ww_ptx_instruction *in, bool packs) {
    const ww_ptx_operand *vector = ww_operand(l, packs), *whole = ww_operand(l, !packs);
    ww_ptx_type type = in->types[0];
    unsigned count = vector->item_count, bits = ww_ptx_type_bits(type) / count;
    if ((count != 2 && count != 4) || bits < 8)
        return false;
    ww_reg parts[2];
    unsigned part_count = type == WW_TYPE_B128 ? 2 : 1, each = count / part_count;
    if (type == WW_TYPE_B128)
        ww_halves(l, whole, parts);
    else
        parts[0] = (packs ? ww_destination : ww_source)(l, whole, type);
    for (size_t i = 0; i < part_count; i++)
        (packs ? pack : unpack)(l, parts[i], &vector->items[i * each], each, bits);
    return true;
}

bool ww_lower_mov(ww_lowering *l, const ww_ptx_instruction *in) {
    const ww_ptx_operand *to = ww_operand(l, 0), *from = ww_operand(l, 1);
    unsigned count = ww_take_vector(l);
    ww_ptx_type type = in->types[0];
    if (in->type_count != 1)
        return false;
    if (count == 1 && (to->item_count > 1 || from->item_count > 1))
        return lower_pack(l, in, from->item_count > 1);
    if (type == WW_TYPE_B128) {
        ww_reg dst[2], src[2];
        ww_halves(l, to, dst);
        ww_halves(l, from, src);
        ww_emit_move(l, dst[0], src[0], false);
        ww_emit_move(l, dst[1], src[1], false);
        return true;
    }
    for (unsigned i = 0; i < count; i++) {
        ww_reg src = ww_source(l, ww_item(l, from, i), type);
        ww_emit_move(l, ww_destination(l, ww_item(l, to, i), type), src, false);
    }
    return true;
}

bool ww_lower_cvta(ww_lowering *l, const ww_ptx_instruction *in) {
    bool to_space = ww_take(l, "to");
    ww_ptx_space space = ww_take_space(l);
    if (in->type_count != 1 || space == WW_SPACE_GENERIC ||
        (!to_space && ww_class_of(in->types[0]) != WW_CLASS_64))
        return false;
    bool narrow = ww_space_is_narrow(space);
    ww_reg src = ww_source(l, ww_operand(l, 1), narrow ? WW_TYPE_U32 : in->types[0]);
    ww_reg dst = ww_destination(l, ww_operand(l, 0), in->types[0]);
    if (to_space || !narrow) {
        ww_emit_move(l, dst, src, false);
        return true;
    }
    ww_reg terms[] = {emit_new(l, &zero_extension.lanewise, WW_CLASS_64, &src, 1, 0),
                      ww_constant(l, WW_CLASS_64, ww_space_window(space))};
    ww_emit_lanewise(l, &add64.lanewise, dst, terms, 2, 0);
    return true;
}

static bool is_in_space(const ww_block *block, uint64_t address, ww_ptx_space space) {
    ww_ptx_space found = ww_space_of_generic(address);
    if (ww_space_is_narrow(space) || found != WW_SPACE_GLOBAL)
        return found == space || (found == WW_SPACE_PARAM && space == WW_SPACE_GLOBAL);
    if (space == WW_SPACE_GLOBAL)
        return true; /* the constant and parameter windows lie within the global one */
    const ww_region *region = ww_memory_find(block->view.memory, address);
    return region && region->kind == WW_REGION_CONSTANT;
}

static const ww_op *run_isspacep(ww_block *block, const ww_op *op) {
    uint64_t address;
    if (block->fast && ww_read_uniform(block, op, 0, &address)) {
        ww_value_set_uniform(block, op->dst[0], is_in_space(block, address, op->immediate));
        return op + 1;
    }
    ww_lanes addresses = ww_read(block, op, 0);
    uint32_t *row = ww_write_begin(block, op, 0);
    WW_EACH_BIT (warp, block->active.warps) {
        const uint64_t *lanes = ww_warp_of(addresses, warp);
        row[warp] = 0;
        WW_EACH_BIT (lane, block->active.lanes[warp])
            row[warp] |= (uint32_t)is_in_space(block, lanes[lane], op->immediate) << lane;
    }
    ww_write_end(block, op, 0);
    return op + 1;
}

bool ww_lower_isspacep(ww_lowering *l, const ww_ptx_instruction *in) {
    ww_reg src = ww_source(l, ww_operand(l, 1), WW_TYPE_U64);
    ww_reg dst = ww_destination(l, ww_operand(l, 0), WW_TYPE_PRED);
    ww_ptx_space space = ww_take_space(l);
    ww_emit(l, run_isspacep, &dst, 1, &src, 1)->immediate = space;
    return space != WW_SPACE_GENERIC && in->type_count == 0;
}
