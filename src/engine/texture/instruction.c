/* Operands and dispatch for the instructions that take a texture or surface object, and the two
 * that only ask about one. */
#include "engine/texture/instruction.h"

#include "engine/block.h"
#include "engine/simd.h"

#include <string.h>

enum { LANES = WW_WARP_LANES };

bool ww_take_geometry(ww_lowering *lowering, ww_image_geometry *geometry) {
    static const ww_image_geometry geometries[] = {
        {WW_IMAGE_LINES, 1, false}, {WW_IMAGE_PLANES, 2, false}, {WW_IMAGE_VOLUME, 3, false},
        {WW_IMAGE_LINES, 1, true},  {WW_IMAGE_PLANES, 2, true},  {WW_IMAGE_CUBES, 3, false},
        {WW_IMAGE_CUBES, 3, true}};
    int choice = ww_take_choice(lowering, "1d 2d 3d a1d a2d cube acube");
    if (choice >= 0)
        *geometry = geometries[choice];
    return choice >= 0;
}

unsigned ww_image_sources(ww_lowering *lowering, const ww_ptx_operand *operand,
                          ww_image_geometry geometry, ww_ptx_type position_type, ww_reg *src) {
    const ww_ptx_operand *coordinates = ww_item(lowering, operand, 1);
    unsigned count = geometry.layered + geometry.dimensions;
    src[0] = ww_source(lowering, ww_item(lowering, operand, 0), WW_TYPE_U64);
    for (unsigned i = 0; i < count; i++)
        src[1 + i] = ww_source(lowering, ww_item(lowering, coordinates, i),
                               i < geometry.layered ? WW_TYPE_U32 : position_type);
    return 1 + count;
}

static uint32_t lanes_naming(const uint64_t *handles, uint64_t handle) {
    int64_t same[LANES];
    for (int lane = 0; lane < LANES; lane++)
        same[lane] = -(int64_t)(handles[lane] == handle);
    return ww_simd_mask64(same);
}

static bool serve(ww_block *block, const ww_op *op, ww_image_access *access, ww_binding *binding,
                  const void *const *sources, unsigned warp, uint32_t lanes,
                  uint32_t results[4][LANES]) {
    if (!block->view.replay || !block->observer || !block->observer->texels)
        return access(block, op, binding, sources, lanes, results);
    ww_texel_access seen;
    seen.site = op->site;
    seen.warp = warp;
    seen.tap_count = 0;
    binding->seen = &seen;
    bool ok = access(block, op, binding, sources, lanes, results);
    binding->seen = NULL;
    if (seen.tap_count)
        block->observer->texels(block->observer, &block->view, &seen);
    return ok;
}

static bool serve_each_object(ww_block *block, const ww_op *op, ww_image_access *access,
                              const void *const *sources, unsigned warp, uint32_t left,
                              uint32_t results[4][LANES]) {
    const uint64_t *handles = sources[0];
    while (left) {
        uint64_t handle = handles[__builtin_ctz(left)];
        uint32_t lanes = left & lanes_naming(handles, handle), part[4][LANES];
        ww_binding binding;
        if (!ww_texture_bind(block, op, handle, &binding) ||
            !serve(block, op, access, &binding, sources, warp, lanes, part))
            return false;
        WW_EACH_BIT (i, op->immediate)
            ww_simd_blend32(results[i], part[i], results[i], lanes);
        left &= ~lanes;
    }
    return true;
}

const ww_op *ww_image_run(ww_block *block, const ww_op *op, ww_image_access *access) {
    uint64_t handle;
    ww_binding binding;
    bool uniform = ww_read_uniform(block, op, 0, &handle);
    if (uniform && !ww_texture_bind(block, op, handle, &binding))
        return NULL;

    ww_lanes rows[WW_MAX_SOURCES];
    uint32_t *destinations[4];
    for (unsigned i = uniform; i < op->src_count; i++)
        rows[i] = ww_read(block, op, i);
    for (unsigned i = 0; i < op->dst_count; i++)
        destinations[i] = ww_write_begin(block, op, i);

    const ww_mask *active = ww_active(block);
    WW_EACH_BIT (warp, active->warps) {
        const void *sources[WW_MAX_SOURCES];
        uint32_t results[4][LANES], lanes = active->lanes[warp], **destination = destinations;
        for (unsigned i = uniform; i < op->src_count; i++)
            sources[i] = ww_warp_of(rows[i], warp);
        if (!(uniform ? serve(block, op, access, &binding, sources, warp, lanes, results)
                      : serve_each_object(block, op, access, sources, warp, lanes, results)))
            return NULL;
        WW_EACH_BIT (i, op->immediate)
            memcpy(*destination++ + warp * LANES, results[i], sizeof results[i]);
    }
    for (unsigned i = 0; i < op->dst_count; i++)
        ww_write_end(block, op, i);
    return op + 1;
}

/* The number of layers comes after the last dimension, and what comes after that is 0. */
static uint32_t size_of(const ww_texture_image *image, uint32_t level, unsigned dimension) {
    if (level >= image->level_count)
        return 0;
    const uint32_t *size = image->levels[level].size;
    uint32_t layers = image->layered ? size[2] : 0;
    const uint32_t sizes[][3] = {[WW_IMAGE_BUFFER] = {size[0]},
                                 [WW_IMAGE_LINES] = {size[0], layers},
                                 [WW_IMAGE_PLANES] = {size[0], size[1], layers},
                                 [WW_IMAGE_VOLUME] = {size[0], size[1], size[2]},
                                 [WW_IMAGE_CUBES] = {size[0], size[1], layers / WW_CUBE_FACES}};
    return sizes[image->shape][dimension];
}

static bool query(ww_block *block, const ww_op *op, const ww_binding *binding,
                  const void *const *sources, uint32_t lanes, uint32_t results[4][LANES]) {
    (void)block;
    const uint32_t *levels = sources[1];
    unsigned dimension = __builtin_ctzll(op->immediate);
    WW_EACH_BIT (lane, lanes)
        results[dimension][lane] = size_of(&binding->texture->image, levels[lane], dimension);
    return true;
}

static const ww_op *run_query(ww_block *block, const ww_op *op) {
    return ww_image_run(block, op, query);
}

/* txq and suq. The hardware answers only these questions about an object: a module that asks the
 * others does not load. */
bool ww_lower_image_query(ww_lowering *lowering, const ww_ptx_instruction *in) {
    (void)in;
    int dimension = ww_take_choice(lowering, "width height depth");
    if (dimension < 0)
        return false;
    const ww_ptx_operand *object = ww_item(lowering, ww_operand(lowering, 1), 0);
    ww_reg src[2] = {ww_source(lowering, object, WW_TYPE_U64),
                     ww_take(lowering, "level")
                         ? ww_source(lowering, ww_operand(lowering, 2), WW_TYPE_U32)
                         : ww_constant(lowering, WW_CLASS_32, 0)};
    ww_reg dst = ww_destination(lowering, ww_operand(lowering, 0), WW_TYPE_U32);
    ww_emit(lowering, run_query, &dst, 1, src, 2)->immediate = 1U << dimension;
    return true;
}
