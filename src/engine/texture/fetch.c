/* tex and tld4.
 *
 * An operation's sources are the handle, then those of these that it has: the layer, the position,
 * the level, two gradients, the offsets. Its destinations are only the results that the function
 * goes on to use: `tex2D<float>` asks for four and keeps one. */
#include "engine/arith/formats.h"
#include "engine/block.h"
#include "engine/texture/instruction.h"
#include "engine/texture/sample.h"

typedef enum { DETAIL_BASE, DETAIL_LEVEL, DETAIL_GRADIENTS } detail_form;

typedef struct {
    ww_image_geometry geometry;
    ww_read_mode mode;
    detail_form detail;
    unsigned wanted, gathered_channel;
    unsigned offset_bits;      /* that reach the hardware; 0 when there are no offsets */
    unsigned halves_in_result; /* 0 for 32-bit results */
} fetch;

static void fill_request(const fetch *form, const void *const *next, ww_request *request,
                         int32_t offsets[3][WW_WARP_LANES]) {
    unsigned dimensions = form->geometry.dimensions, spare_bits = 32 - form->offset_bits;
    *request = (ww_request){.mode = form->mode,
                            .shape = form->geometry.shape,
                            .wanted = form->wanted,
                            .gathered_channel = form->gathered_channel};
    if (form->geometry.layered)
        request->layer = *next++;
    for (unsigned d = 0; d < dimensions; d++)
        request->position[d] = *next++;
    if (form->detail == DETAIL_LEVEL)
        request->level = *next++;
    for (unsigned i = 0; form->detail == DETAIL_GRADIENTS && i < 2 * dimensions; i++)
        request->gradient[i / dimensions][i % dimensions] = *next++;
    for (unsigned d = 0; form->offset_bits && d < dimensions; d++) {
        const uint32_t *operand = *next++;
        for (int lane = 0; lane < WW_WARP_LANES; lane++)
            offsets[d][lane] = (int32_t)(operand[lane] << spare_bits) >> spare_bits;
        request->offset[d] = offsets[d];
    }
}

static void narrow(unsigned halves_in_result, ww_channel results[4]) {
    for (unsigned i = 0; i < 4; i++)
        for (int lane = 0; lane < WW_WARP_LANES; lane++)
            results[i][lane] = ww_f16_from_float(ww_float_of(results[i][lane]));
    for (unsigned i = 0; halves_in_result == 2 && i < 2; i++)
        for (int lane = 0; lane < WW_WARP_LANES; lane++)
            results[i][lane] = results[2 * i][lane] | results[2 * i + 1][lane] << 16;
}

static bool fetch_warp(ww_block *block, const ww_op *op, const ww_binding *binding,
                       const void *const *sources, uint32_t lanes, ww_channel results[4]) {
    const fetch *form = op->data;
    if (form->detail == DETAIL_GRADIENTS && binding->texture->sampler.anisotropic)
        return ww_fail(block, op, WW_LAUNCH_UNSUPPORTED,
                       "anisotropic filtering (maxAnisotropy above 1) is not supported");
    ww_request request;
    int32_t offsets[3][WW_WARP_LANES];
    fill_request(form, sources + 1, &request, offsets);
    request.fast = block->fast && !binding->seen; /* a GPU reads the taps that have no weight too */
    if (!ww_sample(binding, &request, lanes, results))
        return ww_fail(block, op, WW_LAUNCH_ILLEGAL_ADDRESS,
                       "the texture is larger than its allocation, and this fetch reads beyond it");
    if (form->halves_in_result)
        narrow(form->halves_in_result, results);
    return true;
}

static const ww_op *run_fetch(ww_block *block, const ww_op *op) {
    return ww_image_run(block, op, fetch_warp);
}

static bool is_used(ww_lowering *lowering, const ww_ptx_operand *result) {
    return result->kind != WW_OPERAND_SINK && (result->kind != WW_OPERAND_REGISTER ||
                                               ww_lowering_mentions(lowering, result->index) > 1);
}

/* Appends the first `count` items of an operand to the sources. */
static ww_reg *add_sources(ww_lowering *lowering, ww_reg *next, unsigned operand, unsigned count,
                           ww_ptx_type type) {
    for (unsigned i = 0; i < count; i++)
        *next++ = ww_source(lowering, ww_item(lowering, ww_operand(lowering, operand), i), type);
    return next;
}

/* Returns their number, or 0 when there is a depth to compare with. */
static unsigned lower_sources(ww_lowering *lowering, const ww_ptx_instruction *in, fetch *form,
                              ww_reg *src) {
    unsigned dimensions = form->geometry.dimensions, operand = 2;
    ww_reg *next = src + ww_image_sources(lowering, ww_operand(lowering, 1), form->geometry,
                                          in->types[1], src);
    if (form->detail == DETAIL_LEVEL)
        next = add_sources(lowering, next, operand++, 1, in->types[1]);
    for (int i = 0; form->detail == DETAIL_GRADIENTS && i < 2; i++)
        next = add_sources(lowering, next, operand++, dimensions, WW_TYPE_F32);
    if (operand < in->operand_count && in->operands[operand].kind == WW_OPERAND_VECTOR &&
        form->geometry.shape != WW_IMAGE_CUBES) {
        next = add_sources(lowering, next, operand++, dimensions, WW_TYPE_S32);
        form->offset_bits = form->mode == WW_READ_GATHER ? 6 : 4;
    }
    return operand == in->operand_count ? (unsigned)(next - src) : 0;
}

static bool emit_fetch(ww_lowering *lowering, const ww_ptx_instruction *in, fetch form) {
    ww_ptx_type type = in->types[0];
    form.halves_in_result = type == WW_TYPE_F16X2 ? 2 : type == WW_TYPE_F16;
    unsigned result_count = ww_take_vector(lowering), dst_count = 0, written = 0;
    ww_reg src[WW_MAX_SOURCES], dst[4];
    unsigned src_count = lower_sources(lowering, in, &form, src);
    if (!src_count || result_count != (type == WW_TYPE_F16X2 ? 2 : 4))
        return false;

    const ww_ptx_operand *first = ww_operand(lowering, 0);
    const ww_ptx_operand *results = first->kind == WW_OPERAND_PAIR ? &first->items[0] : first;
    for (unsigned i = 0; i < result_count; i++)
        if (is_used(lowering, ww_item(lowering, results, i))) {
            dst[dst_count++] = ww_destination(lowering, ww_item(lowering, results, i), type);
            written |= 1U << i;
        }
    form.wanted = form.halves_in_result ? 0xf : written;
    ww_op *op = ww_emit(lowering, run_fetch, dst, dst_count, src, src_count);
    op->data = ww_arena_copy(ww_lowering_arena(lowering), &form, sizeof form);
    op->immediate = written;
    /* Without sparse arrays, every texel is resident. */
    if (first->kind == WW_OPERAND_PAIR)
        ww_emit_move(lowering, ww_destination(lowering, &first->items[1], WW_TYPE_PRED),
                     ww_constant(lowering, WW_CLASS_PRED, 1), false);
    return true;
}

bool ww_lower_tex(ww_lowering *lowering, const ww_ptx_instruction *in) {
    int detail = ww_take_choice(lowering, "base level grad");
    fetch form = {.detail = detail < 0 ? DETAIL_BASE : (detail_form)detail};
    if (in->type_count != 2 || !ww_take_geometry(lowering, &form.geometry))
        return false;
    bool is_integer = in->types[1] == WW_TYPE_S32;
    if (is_integer && (form.geometry.shape == WW_IMAGE_CUBES || form.detail == DETAIL_GRADIENTS))
        return false;
    if (is_integer)
        form.mode = form.detail == DETAIL_LEVEL ? WW_READ_CLAMPED : WW_READ_INTEGER;
    if (form.geometry.shape == WW_IMAGE_LINES && !form.geometry.layered)
        form.geometry.shape = is_integer ? WW_IMAGE_BUFFER : WW_IMAGE_PLANES;
    return emit_fetch(lowering, in, form);
}

bool ww_lower_tld4(ww_lowering *lowering, const ww_ptx_instruction *in) {
    int channel = ww_take_choice(lowering, "r g b a");
    fetch form = {.mode = WW_READ_GATHER, .gathered_channel = (unsigned)channel};
    return channel >= 0 && in->type_count == 2 && ww_take_geometry(lowering, &form.geometry) &&
           (form.geometry.shape == WW_IMAGE_PLANES || form.geometry.shape == WW_IMAGE_CUBES) &&
           emit_fetch(lowering, in, form);
}
