/* Texture and surface objects: what the runtime tells the engine about them.
 *
 * An object is an image in device memory and, for a texture, the way to sample it. Kernels name it
 * by a handle from one table for the whole process. The table does not own the image's memory: a
 * kernel that reaches for memory that has gone fails its launch. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    WW_TEXEL_UNSIGNED,
    WW_TEXEL_SIGNED,
    WW_TEXEL_FLOAT,
    WW_TEXEL_UNORM, /* unsigned integers that read as floats from 0 to 1 */
    WW_TEXEL_SNORM, /* signed integers that read as floats from -1 to 1 */
    WW_TEXEL_SRGB   /* bytes on the sRGB curve, but for the last of several channels */
} ww_texel_kind;

typedef struct {
    ww_texel_kind kind;
    uint8_t channel_count, channel_bytes; /* each 1, 2 or 4 */
} ww_texel_format;

static inline uint32_t ww_texel_bytes(ww_texel_format format) {
    return format.channel_count * format.channel_bytes;
}

/* The hardware's kinds of image. An instruction made for another kind reads zeros. */
typedef enum {
    WW_IMAGE_BUFFER, /* linear memory */
    WW_IMAGE_LINES,  /* a layered 1-D array */
    WW_IMAGE_PLANES, /* pitched memory; a 1-D, 2-D or layered 2-D array */
    WW_IMAGE_VOLUME,
    WW_IMAGE_CUBES
} ww_image_shape;

enum { WW_MAX_LEVELS = 16, WW_CUBE_FACES = 6 };

/* Layers and cube faces count as the third dimension. A dimension that is not used is 1. Each
 * slice follows the last row of the one before. */
typedef struct {
    uint64_t offset_bytes;
    uint32_t row_pitch_bytes;
    uint32_t size[3];
} ww_image_level;

typedef struct {
    uint64_t address;
    ww_image_shape shape;
    ww_texel_format format;
    bool layered;
    uint32_t level_count;
    ww_image_level levels[WW_MAX_LEVELS];
} ww_texture_image;

/* In CUDA's order. */
typedef enum { WW_EDGE_WRAP, WW_EDGE_CLAMP, WW_EDGE_MIRROR, WW_EDGE_BORDER } ww_edge_mode;

typedef struct {
    ww_edge_mode edges[3];
    bool normalized, linear, linear_levels, seamless, anisotropic;
    float border[4];
    float level_bias, min_level, max_level;
} ww_sampler;

/* Returns the new object's handle, which fits in 32 bits, or 0 when the table is full. A surface
 * has no sampler. `owner` is the caller's. */
uint64_t ww_texture_create(const ww_texture_image *image, const ww_sampler *sampler, void *owner);
/* NULL unless the handle is live and owned. */
void *ww_texture_owner(uint64_t handle);
/* These take a live handle. Once it is disowned, only kernels can use it. When it is destroyed,
 * none may be using it. */
void ww_texture_disown(uint64_t handle);
void ww_texture_destroy(uint64_t handle);

/* For a process whose kernels hold a driver's handles: gives ours for one of them, or 0. It is
 * called on workers. Set it before the first launch. */
typedef uint64_t ww_texture_translator(uint64_t foreign_handle, bool is_surface);
void ww_texture_translate_with(ww_texture_translator *translate);
