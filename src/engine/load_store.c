/* ld and st. Source 0 is the address, `immediate` its offset and `data` the access. */
#include "engine/decoder.h"
#include "engine/route_transfer.h"
#include "engine/trace.h"

#include <stdatomic.h>

typedef struct {
    ww_shape shape;
    ww_data data;
} transfer;

static ww_shape shape_of(const ww_access_spec *spec) {
    unsigned element_bytes = ww_ptx_type_bits(spec->type) / 8;
    return (ww_shape){.stores = spec->kind == WW_ACCESS_STORE,
                      .is_signed = ww_ptx_type_kind(spec->type) == WW_KIND_SIGNED,
                      .element_bytes = element_bytes,
                      .count = spec->width_bytes / element_bytes};
}

void ww_access_stored(const ww_block_view *view, const ww_access *access, unsigned thread,
                      uint8_t *bytes) {
    const ww_block *block = ww_block_of(view);
    ww_shape shape = shape_of(access->spec);
    for (size_t e = 0; e < shape.count; e++) {
        uint64_t bits =
            ww_value_of_thread(block, ww_source_value(block, access->op, e + 1), thread);
        memcpy(bytes + e * shape.element_bytes, &bits, shape.element_bytes);
    }
}

/* Lanes can be moved together unless each must be one indivisible access, or an earlier piece of
 * this access has filled some of the register. */
WW_INLINE void move_piece(ww_block *block, const ww_access *access, uint8_t *origin, ww_shape shape,
                          const transfer *t) {
    ww_data own;
    if (access->window->space == WW_SPACE_LOCAL)
        ww_move_local(block, access, shape, &t->data);
    else
        ww_move_by_offsets(shape, ww_data_copy(&own, &t->data, shape), access->lanes, origin,
                           access->offsets,
                           block->fast && access->lanes == &block->active &&
                               (shape.count == 1 || access->spec->order == WW_ORDER_WEAK));
}

static void move_any(ww_block *block, const ww_access *access, uint8_t *origin, void *context) {
    const transfer *t = context;
    if (access->window->space == WW_SPACE_LOCAL) {
        ww_move_local(block, access, t->shape, &t->data);
        return;
    }
    WW_EACH_BIT (warp, access->lanes->warps)
        WW_EACH_LANE (lane, t->shape, access->lanes->lanes[warp])
            ww_move_lane(
                t->shape, &t->data, warp, lane,
                origin + ww_access_offset(access, &block->geometry, warp * WW_WARP_LANES + lane));
}

/* What all threads load from one address stays uniform. */
WW_INLINE void load_uniform(ww_block *block, const ww_op *op, ww_shape shape, const uint8_t *from) {
    _Alignas(16) uint8_t bytes[WW_MAX_ACCESS_BYTES];
    ww_copy_at_once(bytes, from, (size_t)shape.element_bytes * shape.count);
    for (size_t e = 0; e < shape.count; e++)
        ww_value_set_uniform(block, op->dst[e],
                             ww_element_at(shape, bytes + e * shape.element_bytes));
}

WW_INLINE void begin_transfer(ww_block *block, const ww_op *op, ww_shape shape, ww_data *data) {
    size_t row_step = ww_warp_bytes(shape.element_bytes == 8 ? WW_CLASS_64 : WW_CLASS_32);
    for (unsigned e = 0; e < shape.count; e++)
        data->elements[e] = shape.stores
                                ? ww_value_lanes(block, ww_source_value(block, op, e + 1), e + 1)
                                : (ww_lanes){ww_value_begin(block, op->dst[e], e), row_step};
}

WW_INLINE const ww_op *end_transfer(ww_block *block, const ww_op *op, ww_shape shape) {
    for (unsigned e = 0; !shape.stores && e < shape.count; e++)
        ww_value_end(block, op->dst[e], e);
    return op + 1;
}

WW_INLINE const ww_op *run_by_lanes(ww_block *block, const ww_op *op, ww_shape shape,
                                    ww_mover *move) {
    const ww_access_spec *spec = op->data;
    ww_lanes addresses = ww_value_lanes(block, ww_source_value(block, op, 0), 0);
    transfer t;
    t.shape = shape;
    begin_transfer(block, op, shape, &t.data);
    block->effects += shape.stores && !ww_space_is_narrow(spec->space);
    if (!ww_access_lanes(block, op, spec, &block->active, addresses, (int64_t)op->immediate, move,
                         &t))
        return NULL;
    return end_transfer(block, op, shape);
}

typedef void warp_mover(ww_block *block, const ww_route *route, const ww_data *data,
                        uint32_t warps);

WW_INLINE void move_other_warps(ww_block *block, const ww_route *route, const ww_data *data,
                                uint32_t warps, ww_shape shape) {
    if (route->motion == WW_MOTION_LOCAL) {
        ww_move_local(block, &route->access, shape, data);
    } else if (route->motion == WW_MOTION_UNIFORM) {
        unsigned last =
            31 - __builtin_clz(warps); /* of stores to one address, the one that stays */
        ww_move_lane(shape, data, last, __builtin_ctz(block->active.lanes[last]),
                     route->origin + (uint32_t)route->access.affine.term[0]);
    } else {
        ww_data own;
        ww_move_other_warps(shape, ww_data_copy(&own, data, shape), block, route, warps);
    }
}

WW_INLINE const ww_op *run_transfer(ww_block *block, const ww_op *op, ww_shape shape,
                                    ww_handler *by_lanes, warp_mover *move_others) {
    const ww_route *route = ww_access_affine(block, op, (size_t)shape.element_bytes * shape.count);
    if (!route)
        return by_lanes(block, op);
    if (!shape.stores && route->motion == WW_MOTION_UNIFORM) {
        load_uniform(block, op, shape, route->origin + (uint32_t)route->access.affine.term[0]);
        return op + 1;
    }
    if (shape.stores)
        block->effects += route->global;
    ww_data data, copy;
    begin_transfer(block, op, shape, &data);
    uint32_t others = ww_move_whole_warps(shape, &data, block, route);
    if (others)
        move_others(block, route, ww_data_copy(&copy, &data, shape), others);
    return end_transfer(block, op, shape);
}

/* The shapes that get loops of their own: stores, is_signed, element bytes, count. */
// clang-format off
#define COMMON_SHAPES(X)                                                                           \
    X(0, 0, 4, 1) X(0, 0, 8, 1) X(1, 0, 4, 1) X(1, 0, 8, 1)                                        \
    X(0, 0, 4, 2) X(0, 0, 4, 4) X(0, 0, 8, 2) X(0, 0, 1, 1) X(0, 1, 1, 1) X(0, 0, 2, 1)            \
    X(0, 1, 2, 1) X(0, 0, 1, 4) X(0, 0, 2, 2) X(1, 0, 4, 2) X(1, 0, 4, 4) X(1, 0, 8, 2)            \
    X(1, 0, 1, 1) X(1, 0, 2, 1) X(1, 0, 1, 4) X(1, 0, 2, 2)
// clang-format on

#define DEFINE_SHAPE(s, i, b, n)                                                                   \
    static void move_##s##i##b##n(ww_block *block, const ww_access *access, uint8_t *origin,       \
                                  void *context) {                                                 \
        move_piece(block, access, origin, (ww_shape){s, i, b, n}, context);                        \
    }                                                                                              \
    WW_NOINLINE void move_others_##s##i##b##n(ww_block *block, const ww_route *route,              \
                                              const ww_data *data, uint32_t warps) {               \
        move_other_warps(block, route, data, warps, (ww_shape){s, i, b, n});                       \
    }                                                                                              \
    WW_NOINLINE const ww_op *run_lanes_##s##i##b##n(ww_block *block, const ww_op *op) {            \
        return run_by_lanes(block, op, (ww_shape){s, i, b, n}, move_##s##i##b##n);                 \
    }                                                                                              \
    static const ww_op *run_##s##i##b##n(ww_block *block, const ww_op *op) {                       \
        return run_transfer(block, op, (ww_shape){s, i, b, n}, run_lanes_##s##i##b##n,             \
                            move_others_##s##i##b##n);                                             \
    }
COMMON_SHAPES(DEFINE_SHAPE)

static const ww_op *run_any(ww_block *block, const ww_op *op) {
    const ww_access_spec *spec = op->data;
    transfer t = {.shape = shape_of(spec)};
    const ww_route *route = ww_access_affine(block, op, spec->width_bytes);
    if (!route)
        return run_by_lanes(block, op, t.shape, move_any);
    if (!t.shape.stores && route->motion == WW_MOTION_UNIFORM) {
        load_uniform(block, op, t.shape, route->origin + (uint32_t)route->access.affine.term[0]);
        return op + 1;
    }
    block->effects += t.shape.stores && route->global;
    begin_transfer(block, op, t.shape, &t.data);
    move_any(block, &route->access, route->origin, &t);
    return end_transfer(block, op, t.shape);
}

static ww_handler *handler_for(const ww_access_spec *spec) {
    static const struct {
        ww_shape shape;
        ww_handler *run;
    } handlers[] = {
#define AS_ROW(s, i, b, n) {{s, i, b, n}, run_##s##i##b##n},
        COMMON_SHAPES(AS_ROW)};
    ww_shape shape = shape_of(spec);
    shape.is_signed &= !shape.stores && shape.element_bytes < 4;
    for (size_t i = 0; i < WW_COUNT_OF(handlers); i++) {
        const ww_shape *known = &handlers[i].shape;
        if (known->stores == shape.stores && known->is_signed == shape.is_signed &&
            known->element_bytes == shape.element_bytes && known->count == shape.count)
            return handlers[i].run;
    }
    return run_any;
}

/* Keeps the host from reordering around an access that other threads synchronise through. */
static const ww_op *run_ordered(ww_block *block, const ww_op *op) {
    atomic_thread_fence(memory_order_acq_rel);
    (void)block;
    return op + 1;
}

static const ww_op *run_poll(ww_block *block, const ww_op *op) {
    ww_note_poll(block, op);
    return op + 1;
}

static void emit_access(ww_lowering *l, ww_access_spec spec, ww_address address, const ww_reg *data,
                        unsigned count) {
    bool stores = spec.kind == WW_ACCESS_STORE, ordered = spec.order != WW_ORDER_WEAK;
    spec.space = address.space;
    spec.width_bytes = ww_ptx_type_bits(spec.type) / 8 * count;
    if (!spec.width_bytes || spec.width_bytes > WW_MAX_ACCESS_BYTES || count > WW_MAX_ELEMENTS ||
        (spec.width_bytes & (spec.width_bytes - 1))) {
        ww_refuse(l, "no access has this size");
        return;
    }
    ww_reg sources[1 + WW_MAX_ELEMENTS] = {ww_address_base(l, address)};
    memcpy(sources + 1, data, count * sizeof *data);
    if (ordered && stores)
        ww_emit(l, run_ordered, NULL, 0, NULL, 0);
    else if (ordered)
        ww_emit(l, run_poll, NULL, 0, sources, 1)->immediate = address.offset;
    ww_op *op =
        ww_emit(l, handler_for(&spec), data, stores ? 0 : count, sources, stores ? 1 + count : 1);
    ww_attach_access(op, ww_new_access(l, spec));
    op->role = stores ? WW_ROLE_STORE : WW_ROLE_LOAD;
    op->immediate = address.offset;
    ww_last_draft(l)->loads = !stores;
    ww_last_draft(l)->polls = !stores && ordered;
    if (ordered && !stores)
        ww_emit(l, run_ordered, NULL, 0, NULL, 0);
}

void ww_emit_load(ww_lowering *l, ww_address address, ww_ptx_type type, const ww_reg *dst,
                  unsigned count) {
    emit_access(l, (ww_access_spec){.kind = WW_ACCESS_LOAD, .type = type}, address, dst, count);
}

void ww_emit_store(ww_lowering *l, ww_address address, ww_ptx_type type, const ww_reg *src,
                   unsigned count) {
    emit_access(l, (ww_access_spec){.kind = WW_ACCESS_STORE, .type = type}, address, src, count);
}

/* A named parameter of the kernel is read once a launch, into an input. */
static bool load_parameter(ww_lowering *l, const ww_ptx_operand *operand, ww_ptx_type type,
                           const ww_reg *dst, unsigned count) {
    const ww_ptx_operand *base = ww_item(l, operand, 0);
    const ww_parameter *parameter =
        base->kind == WW_OPERAND_VARIABLE ? ww_kernel_parameter(l, base->variable) : NULL;
    uint64_t offset = operand->offset + base->offset, element_bytes = ww_ptx_type_bits(type) / 8;
    if (!parameter || offset > parameter->size_bytes ||
        offset + element_bytes * count > parameter->size_bytes)
        return false;
    for (unsigned e = 0; e < count; e++) {
        ww_register input = {ww_class_of(type), WW_INPUT_PARAMETER, type,
                             parameter->offset + offset + e * element_bytes};
        ww_emit_move(l, dst[e], ww_input(l, input), false);
    }
    return true;
}

static bool is_call_parameter(ww_lowering *l, const ww_ptx_operand *operand) {
    const ww_ptx_operand *base = ww_item(l, operand, 0);
    if (base->kind == WW_OPERAND_VARIABLE)
        return !ww_kernel_parameter(l, base->variable);
    return !l->routine->function->entry && !ww_take(l, "param::entry");
}

static bool lower_access(ww_lowering *l, const ww_ptx_instruction *in, ww_access_kind kind) {
    bool stores = kind == WW_ACCESS_STORE;
    const ww_ptx_operand *place = ww_operand(l, !stores), *values = ww_operand(l, stores);
    ww_access_spec spec = {.kind = kind, .type = in->types[0]};
    ww_ptx_space space = ww_take_space(l);
    unsigned count = ww_take_vector(l);
    ww_reg data[WW_MAX_ELEMENTS];
    ww_take_ordering(l, &spec);
    if (in->type_count != 1 || ww_ptx_type_bits(spec.type) < 8 ||
        (spec.type == WW_TYPE_B128 && count > 1))
        return false;
    if (spec.type == WW_TYPE_B128) {
        ww_halves(l, ww_item(l, values, 0), data);
        spec.type = WW_TYPE_B64;
        count = 2;
    } else {
        for (unsigned e = 0; e < count; e++)
            data[e] = (stores ? ww_source : ww_destination)(l, ww_item(l, values, e), spec.type);
    }
    if (space == WW_SPACE_PARAM && !stores && load_parameter(l, place, spec.type, data, count))
        return true;
    spec.hidden = space == WW_SPACE_PARAM;
    if (spec.hidden && is_call_parameter(l, place))
        space = WW_SPACE_LOCAL;
    emit_access(l, spec, ww_address_of(l, place, space), data, count);
    return true;
}

bool ww_lower_load(ww_lowering *l, const ww_ptx_instruction *in) {
    return lower_access(l, in, WW_ACCESS_LOAD);
}

bool ww_lower_store(ww_lowering *l, const ww_ptx_instruction *in) {
    return lower_access(l, in, WW_ACCESS_STORE);
}
