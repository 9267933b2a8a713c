/* suld, sust and sured.
 *
 * A surface is rows of bytes. An access must be aligned to its own size, and is out of range unless
 * it lies wholly within a row. An operation's sources are the handle, any layer, the position, and
 * the data to store. */
#include "engine/texture/instruction.h"
#include "engine/texture/texel.h"

#include "engine/simd.h"

#include <pthread.h>
#include <string.h>

enum { LANES = WW_WARP_LANES };

typedef enum { RANGE_TRAP, RANGE_CLAMP, RANGE_ZERO } range_mode;
typedef enum { REDUCE_ADD, REDUCE_MIN, REDUCE_MAX, REDUCE_AND, REDUCE_OR } reduction;

typedef struct {
    ww_image_geometry geometry;
    ww_access_kind kind;
    range_mode range;
    bool by_texel; /* .p: x counts texels rather than bytes */
    unsigned element_bytes, element_count;
    reduction reduction;
    bool is_signed;
} transfer;

/* Where a warp's accesses fall. */
typedef struct {
    uint32_t lanes; /* those that are in range */
    uint8_t *bytes[LANES];
    const void *const *data;
} places;

static bool is_reachable(ww_image_geometry geometry, const ww_texture_image *image) {
    return geometry.shape == image->shape ||
           (geometry.shape == WW_IMAGE_PLANES && image->shape == WW_IMAGE_VOLUME);
}

/* Clamps a coordinate to [0, last], and sets the top bit of `outside` where that changed it. */
static void clamp(const int32_t *restrict wanted, int32_t last, int32_t *restrict clamped,
                  int32_t *restrict outside) {
    for (int lane = 0; lane < LANES; lane++) {
        clamped[lane] = WW_MIN(WW_MAX(wanted[lane], 0), last);
        outside[lane] |= -(clamped[lane] != wanted[lane]);
    }
}

static uint32_t misaligned_lanes(const int32_t *x, unsigned size_bytes) {
    int32_t misaligned[LANES];
    for (int lane = 0; lane < LANES; lane++)
        misaligned[lane] = -(x[lane] & (int32_t)(size_bytes - 1));
    return ww_simd_mask32(misaligned);
}

static bool fail_range(ww_block *block, const ww_op *op, const ww_texture_image *image,
                       const int32_t *const wanted[3], int lane) {
    const uint32_t *size = image->levels[0].size;
    return ww_fail(block, op, WW_LAUNCH_ILLEGAL_ADDRESS,
                   "surface access at (%d, %d, %d) is outside its %u x %u x %u array of %u-byte "
                   "texels%s",
                   wanted[0][lane], wanted[1][lane], wanted[2][lane], size[0], size[1], size[2],
                   ww_texel_bytes(image->format),
                   ((const transfer *)op->data)->by_texel ? "" : " (x counts bytes)");
}

static bool locate(ww_block *block, const ww_op *op, const ww_binding *binding,
                   const void *const *sources, uint32_t lanes, unsigned size_bytes, places *found) {
    static const int32_t zeros[LANES];
    const transfer *form = op->data;
    const ww_texture_image *image = &binding->texture->image;
    const ww_image_level *level = &image->levels[0];
    const int32_t *wanted[3] = {zeros, zeros, zeros};
    int32_t layer[LANES], at[3][LANES], outside[LANES] = {0};
    found->data = sources + 1;
    if (form->geometry.layered) {
        const int32_t *operand = *found->data++;
        for (int lane = 0; lane < LANES; lane++)
            layer[lane] = operand[lane] & 0xffff;
        wanted[2] = layer;
    }
    for (unsigned d = 0; d < form->geometry.dimensions; d++)
        wanted[d] = *found->data++;

    uint32_t misaligned = form->by_texel ? 0 : lanes & misaligned_lanes(wanted[0], size_bytes);
    if (misaligned)
        return ww_fail(block, op, WW_LAUNCH_MISALIGNED_ADDRESS,
                       "surface access of %u bytes at x = %d is misaligned: x counts bytes",
                       size_bytes, wanted[0][__builtin_ctz(misaligned)]);
    int32_t fitting = (int32_t)(level->size[0] * ww_texel_bytes(image->format) / size_bytes);
    uint32_t unit_bytes = form->by_texel ? size_bytes : 1;
    clamp(wanted[0], (fitting - 1) * (int32_t)(size_bytes / unit_bytes), at[0], outside);
    clamp(wanted[1], (int32_t)level->size[1] - 1, at[1], outside);
    clamp(wanted[2], (int32_t)level->size[2] - 1, at[2], outside);
    uint32_t beyond = form->range == RANGE_CLAMP ? 0 : lanes & ww_simd_mask32(outside);
    if (beyond && form->range == RANGE_TRAP)
        return fail_range(block, op, image, wanted, __builtin_ctz(beyond));

    found->lanes = fitting && is_reachable(form->geometry, image) ? lanes & ~beyond : 0;
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t row = (uint32_t)at[2][lane] * level->size[1] + (uint32_t)at[1][lane];
        found->bytes[lane] = binding->host + level->offset_bytes +
                             (uint64_t)row * level->row_pitch_bytes + at[0][lane] * unit_bytes;
    }
    if (binding->seen)
        ww_texels_note(binding, form->kind, size_bytes, (const uint8_t *const *)found->bytes,
                       found->lanes);
    return true;
}

/* Each case is a copy of constant size. */
static inline void copy_element(void *to, const void *from, unsigned size_bytes) {
    if (size_bytes == 4)
        memcpy(to, from, 4);
    else if (size_bytes == 1)
        memcpy(to, from, 1);
    else if (size_bytes == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 8);
}

/* A 64-bit element is loaded as two results. */
static bool load(ww_block *block, const ww_op *op, const ww_binding *binding,
                 const void *const *sources, uint32_t lanes, ww_channel results[4]) {
    const transfer *form = op->data;
    unsigned size_bytes = form->element_bytes;
    places found;
    if (!locate(block, op, binding, sources, lanes, size_bytes * form->element_count, &found))
        return false;
    memset(results, 0, form->element_count * sizeof *results);
    for (unsigned i = 0; i < form->element_count; i++)
        WW_EACH_BIT (lane, found.lanes)
            copy_element(&results[i][lane], found.bytes[lane] + i * size_bytes, size_bytes);
    return true;
}

static const void *element_of(const transfer *form, const void *row, unsigned lane) {
    return (const char *)row + lane * WW_MAX(form->element_bytes, 4);
}

static bool store(ww_block *block, const ww_op *op, const ww_binding *binding,
                  const void *const *sources, uint32_t lanes, ww_channel results[4]) {
    (void)results;
    const transfer *form = op->data;
    ww_texel_format format = binding->texture->image.format;
    unsigned size_bytes = form->element_bytes;
    places found;
    if (!locate(block, op, binding, sources, lanes,
                form->by_texel ? ww_texel_bytes(format) : size_bytes * form->element_count, &found))
        return false;
    WW_EACH_BIT (lane, found.lanes) {
        uint32_t values[4] = {0};
        uint8_t *to = form->by_texel ? (uint8_t *)values : found.bytes[lane];
        for (unsigned i = 0; i < form->element_count; i++)
            copy_element(to + i * size_bytes, element_of(form, found.data[i], lane), size_bytes);
        if (form->by_texel)
            ww_texel_store(format, values, found.bytes[lane]);
    }
    return true;
}

/* Both values are in the top bits. */
static uint64_t combine(reduction how, bool is_signed, uint64_t old, uint64_t value) {
    bool less = is_signed ? (int64_t)value < (int64_t)old : value < old;
    const uint64_t results[] = {old + value, less ? value : old, less ? old : value, old & value,
                                old | value};
    return results[how];
}

static bool reduce(ww_block *block, const ww_op *op, const ww_binding *binding,
                   const void *const *sources, uint32_t lanes, ww_channel results[4]) {
    (void)results;
    const transfer *form = op->data;
    bool is_signed =
        form->by_texel ? binding->texture->image.format.kind == WW_TEXEL_SIGNED : form->is_signed;
    places found;
    if (!locate(block, op, binding, sources, lanes, form->element_bytes, &found))
        return false;
    /* Rows of narrow texels may start anywhere, so the host's atomics will not do. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    unsigned spare_bits = 64 - 8 * form->element_bytes;
    pthread_mutex_lock(&lock);
    WW_EACH_BIT (lane, found.lanes) {
        uint64_t old = 0, value = 0;
        copy_element(&old, found.bytes[lane], form->element_bytes);
        copy_element(&value, element_of(form, found.data[0], lane), form->element_bytes);
        value = combine(form->reduction, is_signed, old << spare_bits, value << spare_bits) >>
                spare_bits;
        copy_element(found.bytes[lane], &value, form->element_bytes);
    }
    pthread_mutex_unlock(&lock);
    return true;
}

static const ww_op *run_load(ww_block *block, const ww_op *op) {
    return ww_image_run(block, op, load);
}

static const ww_op *run_store(ww_block *block, const ww_op *op) {
    return ww_image_run(block, op, store);
}

static const ww_op *run_reduce(ww_block *block, const ww_op *op) {
    return ww_image_run(block, op, reduce);
}

/* NULL when the instruction is not understood. */
static transfer *take_transfer(ww_lowering *lowering, const ww_ptx_instruction *in,
                               ww_access_kind kind) {
    transfer *form = WW_NEW(ww_lowering_arena(lowering), transfer, 1);
    int addressing = ww_take_choice(lowering, "b p");
    int range = ww_take_choice(lowering, "trap clamp zero");
    ww_take_choice(lowering, "ca cg cs cv wb wt");
    if (addressing < 0 || in->type_count != 1 || !ww_take_geometry(lowering, &form->geometry))
        return NULL;
    form->kind = kind;
    form->by_texel = addressing == 1;
    form->range = range < 0 ? RANGE_TRAP : (range_mode)range;
    form->element_bytes = ww_ptx_type_bits(in->types[0]) / 8;
    form->element_count = ww_take_vector(lowering);
    form->is_signed = ww_ptx_type_kind(in->types[0]) == WW_KIND_SIGNED;
    bool fits = form->element_bytes && form->element_bytes <= 8 && form->element_count <= 4 &&
                form->element_bytes * form->element_count <= WW_MAX_TEXEL_BYTES;
    return fits && form->geometry.shape != WW_IMAGE_CUBES ? form : NULL;
}

static const ww_op *run_join(ww_block *block, const ww_op *op) {
    ww_lanes low = ww_read(block, op, 0), high = ww_read(block, op, 1);
    uint64_t *row = ww_write_begin(block, op, 0);
    WW_EACH_BIT (warp, ww_active(block)->warps) {
        const uint32_t *lows = ww_warp_of(low, warp), *highs = ww_warp_of(high, warp);
        for (int lane = 0; lane < LANES; lane++)
            row[warp * LANES + lane] = (uint64_t)highs[lane] << 32 | lows[lane];
    }
    ww_write_end(block, op, 0);
    return op + 1;
}

bool ww_lower_suld(ww_lowering *lowering, const ww_ptx_instruction *in) {
    transfer *form = take_transfer(lowering, in, WW_ACCESS_LOAD);
    if (!form || form->by_texel)
        return false;
    const ww_ptx_operand *results = ww_operand(lowering, 0);
    bool is_wide = form->element_bytes == 8;
    if (is_wide) {
        form->element_bytes = 4;
        form->element_count *= 2;
    }
    ww_reg src[WW_MAX_SOURCES], dst[4];
    unsigned count =
        ww_image_sources(lowering, ww_operand(lowering, 1), form->geometry, WW_TYPE_S32, src);
    for (unsigned i = 0; i < form->element_count; i++)
        dst[i] = is_wide ? ww_temporary(lowering, WW_CLASS_32)
                         : ww_destination(lowering, ww_item(lowering, results, i), in->types[0]);
    ww_op *op = ww_emit(lowering, run_load, dst, form->element_count, src, count);
    op->data = form;
    op->immediate = (1U << form->element_count) - 1;
    for (unsigned i = 0; is_wide && i < form->element_count / 2; i++) {
        ww_reg whole = ww_destination(lowering, ww_item(lowering, results, i), in->types[0]);
        ww_emit(lowering, run_join, &whole, 1, dst + 2 * i, 2);
    }
    return true;
}

static bool emit_write(ww_lowering *lowering, const ww_ptx_instruction *in, const transfer *form,
                       ww_handler *run) {
    ww_reg src[WW_MAX_SOURCES];
    unsigned count =
        ww_image_sources(lowering, ww_operand(lowering, 0), form->geometry, WW_TYPE_S32, src);
    for (unsigned i = 0; i < form->element_count; i++)
        src[count++] =
            ww_source(lowering, ww_item(lowering, ww_operand(lowering, 1), i), in->types[0]);
    ww_emit(lowering, run, NULL, 0, src, count)->data = form;
    return true;
}

bool ww_lower_sust(ww_lowering *lowering, const ww_ptx_instruction *in) {
    const transfer *form = take_transfer(lowering, in, WW_ACCESS_STORE);
    return form && (!form->by_texel || form->element_bytes == 4) &&
           emit_write(lowering, in, form, run_store);
}

bool ww_lower_sured(ww_lowering *lowering, const ww_ptx_instruction *in) {
    transfer *form = take_transfer(lowering, in, WW_ACCESS_ATOMIC);
    int how = ww_take_choice(lowering, "add min max and or");
    if (!form || how < 0 || form->element_count != 1 || form->element_bytes < 4)
        return false;
    form->reduction = (reduction)how;
    return emit_write(lowering, in, form, run_reduce);
}
