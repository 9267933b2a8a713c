/* Finds the texels that a warp's request reads, and their weights.
 *
 * A weight of one is split between two levels, then two slices, two columns and two rows. Each
 * split is rounded to 8 bits, so the weights are not the exact products of the fractions, but they
 * always add up to one. Lanes that use different levels are served in turns. */
#include "engine/texture/sample.h"

#include "engine/simd.h"

#include <string.h>

enum { LANES = WW_WARP_LANES };

static const ww_channel zeros;

typedef struct {
    const ww_binding *binding;
    const ww_texture_image *image;
    const ww_sampler *sampler;
    const ww_request *request;
    const void *position[3];
    int32_t layer[LANES]; /* the slice, unless the image is a volume */
    float face_position[2][LANES];
    const uint8_t *outside; /* the texel beyond the edges */
    bool is_integer, has_spans, seamless;
    int picked_tap; /* the tap that is to get all the weight, or -1 */
    uint32_t lanes; /* of this turn */
    bool faulted;
} lookup;

/* Where a warp's positions fall in one level. */
typedef struct {
    const ww_image_level *level;
    ww_span spans[3];
    unsigned sides[3]; /* 2 where the span has two sides, else 1 */
} footprint;

static bool is_readable(const ww_request *request, const ww_texture_image *image) {
    bool is_line = request->shape <= WW_IMAGE_LINES && image->shape <= WW_IMAGE_LINES;
    bool fits = image->shape == request->shape || (is_line && request->mode >= WW_READ_INTEGER);
    return fits && image->levels[0].size[0] && image->levels[0].size[1];
}

static void choose_layers(lookup *at) {
    const uint32_t *wanted = at->request->layer ? at->request->layer : zeros;
    uint32_t faces = at->image->shape == WW_IMAGE_CUBES ? WW_CUBE_FACES : 1;
    uint32_t last = at->image->levels[0].size[2] / faces - 1;
    int32_t beyond = at->request->mode == WW_READ_INTEGER ? WW_NO_TEXEL : (int32_t)(last * faces);
    /* A buffer stands for any layer but the one that all larger numbers saturate to. */
    uint32_t limit = at->image->shape == WW_IMAGE_BUFFER ? UINT16_MAX - 1 : last;
    for (int lane = 0; lane < LANES; lane++)
        at->layer[lane] =
            wanted[lane] > limit ? beyond : (int32_t)(WW_MIN(wanted[lane], last) * faces);
    if (faces == 1)
        return;
    uint32_t face[LANES];
    ww_cube_project(at->position, face, at->face_position);
    for (int lane = 0; lane < LANES; lane++)
        at->layer[lane] += (int32_t)face[lane];
    at->position[0] = at->face_position[0];
    at->position[1] = at->face_position[1];
}

static ww_axis axis_of(const lookup *at, const ww_image_level *level, unsigned dimension) {
    ww_axis axis = {(int32_t)level->size[dimension], at->sampler->edges[dimension], 0};
    if (at->sampler->normalized || at->image->shape == WW_IMAGE_CUBES)
        axis.fraction_bits = ww_fraction_bits(level, dimension);
    else if (axis.edge != WW_EDGE_BORDER)
        axis.edge = WW_EDGE_CLAMP;
    if (at->seamless)
        axis.edge = at->has_spans ? WW_EDGE_BORDER : WW_EDGE_CLAMP;
    return axis;
}

/* Returns the number of sides. A 1-D fetch is a 2-D one at y = 0, which a border can reach. */
static unsigned find_span(const lookup *at, const ww_image_level *level, unsigned dimension,
                          ww_span *span) {
    if (dimension == 2 && at->image->shape != WW_IMAGE_VOLUME) {
        memcpy(span->index[0], at->layer, sizeof at->layer);
        return 1;
    }
    const void *position = at->position[dimension];
    const int32_t *offset = at->request->offset[dimension];
    ww_axis axis = axis_of(at, level, dimension);
    if (!position && (at->is_integer || at->image->shape == WW_IMAGE_LINES ||
                      (axis.size == 1 && axis.edge != WW_EDGE_BORDER))) {
        memset(span->index[0], 0, sizeof span->index[0]);
        return 1;
    }
    if (at->is_integer)
        ww_span_integer(axis.size, position, offset, at->request->mode == WW_READ_CLAMPED, span);
    else if (at->has_spans)
        ww_span_linear(axis, position ? position : zeros, offset, span);
    else
        ww_span_nearest(axis, position ? position : zeros, offset, span);
    return at->has_spans ? 2 : 1;
}

static void find_footprint(const lookup *at, unsigned level, footprint *print) {
    print->level = &at->image->levels[level];
    for (unsigned d = 0; d < 3; d++)
        print->sides[d] = find_span(at, print->level, d, &print->spans[d]);
}

/* Linear memory may be described as larger than it is, which is harmless until that is read. */
static void check_allocation(lookup *at, const uint8_t **texels) {
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t end = (uintptr_t)texels[lane] - (uintptr_t)at->binding->host +
                       ww_texel_bytes(at->image->format);
        if (texels[lane] != at->outside && end > at->binding->allocated_bytes) {
            at->faulted |= at->lanes >> lane & 1;
            texels[lane] = at->outside;
        }
    }
}

static void locate(lookup *at, const ww_image_level *level, const int32_t *restrict x,
                   const int32_t *restrict y, const int32_t *restrict z,
                   const uint8_t **restrict texels) {
    const uint8_t *first = at->binding->host + level->offset_bytes, *outside = at->outside;
    uint32_t row_pitch = level->row_pitch_bytes, rows = level->size[1];
    int texel_shift = __builtin_ctz(ww_texel_bytes(at->image->format));
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t row = (uint32_t)z[lane] * rows + (uint32_t)y[lane];
        uint64_t offset = (uint64_t)row * row_pitch + ((uint64_t)(uint32_t)x[lane] << texel_shift);
        texels[lane] = (x[lane] | y[lane] | z[lane]) < 0 ? outside : first + offset;
    }
    if (at->binding->overhangs)
        check_allocation(at, texels);
    if (at->binding->seen)
        ww_texels_note(at->binding, WW_ACCESS_LOAD, 1U << texel_shift, texels, at->lanes);
}

/* Gives `second` its fraction of `first`. `half` is 128 to round halves up, or 127. */
static void split_weight(ww_tap *restrict first, ww_tap *restrict second,
                         const int32_t *restrict fraction, int32_t half) {
    for (int lane = 0; lane < LANES; lane++) {
        second->weight[lane] = (first->weight[lane] * fraction[lane] + half) >> 8;
        second->touched[lane] = fraction[lane] ? first->touched[lane] : 0;
        first->weight[lane] -= second->weight[lane];
    }
}

/* Three faces meet at a corner of a cube, so the fourth tap's weight goes to the other three. */
static void share_corner(ww_tap taps[4], unsigned corner, int lane) {
    int32_t weight = taps[corner].weight[lane], third = (weight + 1) / 3;
    for (unsigned step = 1; step < 4; step++) {
        taps[corner ^ step].weight[lane] += step < 3 ? third : weight - 2 * third;
        taps[corner ^ step].touched[lane] |= taps[corner].touched[lane];
    }
    taps[corner].weight[lane] = 0;
    taps[corner].texel[lane] = taps[corner ^ 3].texel[lane];
}

static void cross_seams(const lookup *at, const footprint *print, ww_tap taps[4], int lane) {
    const ww_image_level *level = print->level;
    int32_t size = (int32_t)level->size[0], layer = at->layer[lane];
    for (unsigned t = 0; t < 4; t++) {
        int32_t x = print->spans[0].index[t % 2][lane], y = print->spans[1].index[t / 2][lane];
        if (x == WW_NO_TEXEL && y == WW_NO_TEXEL) {
            share_corner(taps, t, lane);
        } else if (x == WW_NO_TEXEL || y == WW_NO_TEXEL) {
            x = x == WW_NO_TEXEL && t % 2 ? size : x;
            y = y == WW_NO_TEXEL && t / 2 ? size : y;
            uint32_t face = layer % WW_CUBE_FACES, first_face = layer - face;
            ww_cube_cross_edge(size, &face, &x, &y);
            uint64_t row = (uint64_t)(first_face + face) * size + y;
            taps[t].texel[lane] = at->binding->host + level->offset_bytes +
                                  row * level->row_pitch_bytes +
                                  x * ww_texel_bytes(at->image->format);
        }
    }
}

/* The plane's first tap comes with the weight of the whole plane. */
static void fill_plane(lookup *at, const footprint *print, unsigned side, ww_plane *plane) {
    const ww_span *x = &print->spans[0], *y = &print->spans[1];
    ww_tap *taps = plane->taps;
    plane->tap_count = print->sides[0] * print->sides[1];
    for (unsigned t = 0; t < plane->tap_count; t++)
        locate(at, print->level, x->index[t % 2], y->index[t / 2], print->spans[2].index[side],
               taps[t].texel);
    if (plane->tap_count > 1)
        split_weight(&taps[0], &taps[1], x->fraction, 128);
    if (plane->tap_count > 2) {
        split_weight(&taps[0], &taps[2], y->fraction, 127);
        split_weight(&taps[1], &taps[3], y->fraction, 128);
    }
    if (at->seamless && at->has_spans)
        WW_EACH_BIT (lane, at->lanes)
            cross_seams(at, print, taps, (int)lane);
}

/* Programs often filter at the centres of texels, where one tap has all the weight. */
static bool is_centered(const lookup *at, const footprint *print) {
    int32_t between[LANES];
    const int32_t *y = print->spans[print->sides[1] - 1].fraction;
    for (int lane = 0; lane < LANES; lane++)
        between[lane] = -(print->spans[0].fraction[lane] | y[lane]);
    return !(ww_simd_mask32(between) & at->lanes);
}

/* Fills one plane, or two for a filtered volume. */
static void fill_level(lookup *at, unsigned level, ww_plane *planes) {
    footprint print;
    find_footprint(at, level, &print);
    for (int lane = 0; at->picked_tap >= 0 && lane < LANES; lane++) {
        print.spans[0].fraction[lane] = at->picked_tap % 2 * WW_WEIGHT_ONE;
        print.spans[1].fraction[lane] = at->picked_tap / 2 * WW_WEIGHT_ONE;
    }
    if (at->request->fast && at->request->mode == WW_READ_SAMPLE && at->has_spans &&
        !at->seamless && is_centered(at, &print))
        print.sides[0] = print.sides[1] = 1;
    if (print.sides[2] == 2)
        split_weight(planes[0].taps, planes[1].taps, print.spans[2].fraction, 127);
    for (unsigned side = 0; side < print.sides[2]; side++)
        fill_plane(at, &print, side, &planes[side]);
}

static void read_texels(ww_texel_format format, unsigned channel, const uint8_t *const *texels,
                        ww_channel result) {
    if (channel >= format.channel_count) {
        memset(result, 0, sizeof(ww_channel));
        return;
    }
    ww_channel_load(format, channel, texels, result);
    ww_channel_normalize(ww_channel_kind(format, channel), format.channel_bytes, result);
}

static void read_nearest(lookup *at, unsigned level, ww_channel results[4]) {
    footprint print;
    const uint8_t *texels[LANES];
    find_footprint(at, level, &print);
    locate(at, print.level, print.spans[0].index[0], print.spans[1].index[0],
           print.spans[2].index[0], texels);
    WW_EACH_BIT (channel, at->request->wanted)
        read_texels(at->image->format, channel, texels, results[channel]);
}

static void give_all_weight(ww_plane *plane) {
    for (int lane = 0; lane < LANES; lane++) {
        plane->taps[0].weight[lane] = WW_WEIGHT_ONE;
        plane->taps[0].touched[lane] = UINT32_MAX;
    }
}

/* Each of the four goes through the filter with all the weight, unless it is an integer. Beyond the
 * corner of a seamless cube, that makes a mix of three texels. */
static void read_four(lookup *at, ww_channel results[4]) {
    static const int order[4] = {2, 3, 1, 0};
    ww_texel_format format = at->image->format;
    unsigned channel = at->request->gathered_channel;
    bool filters = format.kind > WW_TEXEL_SIGNED && channel < format.channel_count;
    ww_plane all, one;
    one.tap_count = 1;
    give_all_weight(&one);
    for (unsigned i = 0; i < 4; i++) {
        if (at->seamless || i == 0) {
            at->picked_tap = order[i];
            give_all_weight(&all);
            fill_level(at, 0, &all);
        }
        memcpy(one.taps[0].texel, all.taps[order[i]].texel, sizeof one.taps[0].texel);
        if (filters)
            ww_filter(format, channel, at->seamless ? &all : &one, 1, results[i]);
        else
            read_texels(format, channel, one.taps[0].texel, results[i]);
    }
}

/* `between` is the weight of the next level, or NULL. */
static void read_level(lookup *at, unsigned level, const int32_t *between, ww_channel results[4]) {
    if (!at->has_spans && !between) {
        read_nearest(at, level, results);
        return;
    }
    ww_plane planes[WW_MAX_PLANES];
    unsigned slices = at->has_spans && at->image->shape == WW_IMAGE_VOLUME ? 2 : 1;
    give_all_weight(planes);
    if (between) {
        split_weight(planes[0].taps, planes[slices].taps, between, 128);
        fill_level(at, WW_MIN(level + 1, at->image->level_count - 1), planes + slices);
    }
    fill_level(at, level, planes);
    ww_texel_format format = at->image->format;
    WW_EACH_BIT (i, at->request->wanted)
        if (i < format.channel_count)
            ww_filter(format, i, planes, between ? 2 * slices : slices, results[i]);
        else
            memset(results[i], 0, sizeof results[i]);
}

/* Returns whether the lanes read two levels each. */
static bool choose_levels(const lookup *at, uint32_t level[LANES], int32_t between[LANES]) {
    if (at->is_integer) {
        memcpy(level, at->request->level ? at->request->level : zeros, sizeof zeros);
        return false;
    }
    int32_t rounding = at->sampler->linear_levels ? 0 : WW_WEIGHT_ONE / 2;
    ww_level_of_detail(at->binding->texture, at->request, between);
    for (int lane = 0; lane < LANES; lane++) {
        level[lane] = (between[lane] + rounding) / WW_WEIGHT_ONE;
        between[lane] %= WW_WEIGHT_ONE;
    }
    return at->sampler->linear_levels;
}

static void read_levels(lookup *at, ww_channel results[4]) {
    uint32_t level[LANES];
    int32_t between[LANES], same[LANES];
    bool blends = choose_levels(at, level, between);
    for (uint32_t left = at->lanes; left; left &= ~at->lanes) {
        uint32_t turn = level[__builtin_ctz(left)];
        for (int lane = 0; lane < LANES; lane++)
            same[lane] = -(level[lane] == turn);
        at->lanes = left & ww_simd_mask32(same);
        ww_channel read[4] = {0};
        if (turn < at->image->level_count)
            read_level(at, turn, blends ? between : NULL, read);
        WW_EACH_BIT (i, at->request->wanted)
            ww_simd_blend32(results[i], read[i], results[i], at->lanes);
    }
}

bool ww_sample(const ww_binding *binding, const ww_request *request, uint32_t lanes,
               ww_channel results[4]) {
    const ww_texture *texture = binding->texture;
    if (!is_readable(request, &texture->image)) {
        memset(results, 0, 4 * sizeof *results);
        return true;
    }
    lookup at;
    at.binding = binding;
    at.image = &texture->image;
    at.sampler = &texture->sampler;
    at.request = request;
    memcpy(at.position, request->position, sizeof at.position);
    at.is_integer = request->mode >= WW_READ_INTEGER;
    at.outside = at.is_integer ? (const uint8_t *)zeros : texture->border;
    at.has_spans = request->mode == WW_READ_GATHER || (!at.is_integer && at.sampler->linear);
    at.seamless = at.image->shape == WW_IMAGE_CUBES && at.sampler->seamless;
    at.picked_tap = -1;
    at.lanes = lanes;
    at.faulted = false;
    choose_layers(&at);
    if (request->mode == WW_READ_GATHER)
        read_four(&at, results);
    else if (at.is_integer ? request->level != NULL : at.image->level_count > 1)
        read_levels(&at, results);
    else
        read_level(&at, 0, NULL, results);
    return !at.faulted;
}
