/* A texture or surface object as a running kernel finds it. */
#pragma once

#include "engine/observer.h"
#include "engine/op.h"
#include "engine/texture/texture.h"

enum { WW_MAX_TEXEL_BYTES = 16 };

typedef struct {
    ww_texture_image image;
    ww_sampler sampler;
    uint8_t border[WW_MAX_TEXEL_BYTES]; /* the sampler's colour, as a texel of the image */
} ww_texture;

typedef struct {
    const ww_texture *texture;
    uint8_t *host;            /* of the image's address */
    uint64_t allocated_bytes; /* from there to the end of the allocation */
    bool overhangs;           /* the image was described as larger than that */
    const ww_region *region;
    ww_texel_access *seen; /* where to note the texels that are touched, or NULL */
} ww_binding;

/* Notes one tap. Texels that are not in the image's memory, such as the border, are left out. */
void ww_texels_note(const ww_binding *binding, ww_access_kind kind, uint32_t width_bytes,
                    const uint8_t *const *texels, uint32_t lanes);

/* False, with the launch failed, when the handle or its memory is not live. */
bool ww_texture_bind(ww_block *block, const ww_op *op, uint64_t handle, ww_binding *binding);
