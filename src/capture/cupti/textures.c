/* The driver has accepted each description already, so nothing is checked but that we know it. */
#include "capture/cupti/textures.h"

#include "base/bits.h"
#include "engine/texture/texture.h"

#include <pthread.h>

enum { MAX_ARRAY_BYTES = 1 << 29 };

typedef struct {
    uint64_t foreign, own;
    bool is_surface;
    ww_region *texels; /* of an array, or NULL */
} texture_copy;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static WW_VEC(texture_copy) copies;
static const char *why_not;

/* In the order of the formats of views, which come in threes: of 1, 2 and 4 channels. */
static const struct {
    CUarray_format format;
    ww_texel_kind kind;
    uint8_t channel_bytes;
} FORMATS[] = {{CU_AD_FORMAT_UNSIGNED_INT8, WW_TEXEL_UNSIGNED, 1},
               {CU_AD_FORMAT_SIGNED_INT8, WW_TEXEL_SIGNED, 1},
               {CU_AD_FORMAT_UNSIGNED_INT16, WW_TEXEL_UNSIGNED, 2},
               {CU_AD_FORMAT_SIGNED_INT16, WW_TEXEL_SIGNED, 2},
               {CU_AD_FORMAT_UNSIGNED_INT32, WW_TEXEL_UNSIGNED, 4},
               {CU_AD_FORMAT_SIGNED_INT32, WW_TEXEL_SIGNED, 4},
               {CU_AD_FORMAT_HALF, WW_TEXEL_FLOAT, 2},
               {CU_AD_FORMAT_FLOAT, WW_TEXEL_FLOAT, 4}};

static bool refuse(const char *why) {
    why_not = why;
    return false;
}

static bool take_format(CUarray_format format, unsigned channels, CUresourceViewFormat view,
                        ww_texture_image *image) {
    for (size_t i = 0; i < WW_COUNT_OF(FORMATS); i++)
        if (FORMATS[i].format == format && (!view || view == 1 + 3 * i + channels / 2)) {
            image->format = (ww_texel_format){FORMATS[i].kind, channels, FORMATS[i].channel_bytes};
            return true;
        }
    return refuse("it uses a texture of a packed format, or through a view of another");
}

static ww_image_shape shape_of(const CUDA_ARRAY3D_DESCRIPTOR *array, bool is_surface) {
    bool layered = array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    if (array->Flags & CUDA_ARRAY3D_CUBEMAP && !is_surface)
        return WW_IMAGE_CUBES;
    if (array->Depth && !layered)
        return WW_IMAGE_VOLUME;
    return !array->Height && (layered || is_surface) ? WW_IMAGE_LINES : WW_IMAGE_PLANES;
}

static uint64_t end_of(const ww_image_level *level) {
    return level->offset_bytes + (uint64_t)level->row_pitch_bytes * level->size[1] * level->size[2];
}

static bool add_level(CUarray array, CUresourceViewFormat view, bool is_surface,
                      ww_texture_image *image) {
    CUDA_ARRAY3D_DESCRIPTOR is;
    if (ww_driver.cuArray3DGetDescriptor(&is, array) != CUDA_SUCCESS)
        return refuse("the driver does not describe the array of one of its textures");
    if (!take_format(is.Format, is.NumChannels, view, image))
        return false;
    image->shape = shape_of(&is, is_surface);
    image->layered = is.Flags & (CUDA_ARRAY3D_LAYERED | (is_surface ? CUDA_ARRAY3D_CUBEMAP : 0));
    ww_image_level *level = &image->levels[image->level_count++];
    *level = (ww_image_level){level == image->levels ? 0 : end_of(level - 1),
                              is.Width * ww_texel_bytes(image->format),
                              {is.Width, WW_MAX(is.Height, 1), WW_MAX(is.Depth, 1)}};
    return true;
}

static bool read_level(CUarray array, const ww_image_level *level, uint8_t *texels,
                       CUstream stream) {
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                          .srcArray = array,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstPitch = level->row_pitch_bytes,
                          .dstHeight = level->size[1],
                          .WidthInBytes = level->row_pitch_bytes,
                          .Height = level->size[1],
                          .Depth = level->size[2]};
    copy.dstHost = texels + level->offset_bytes;
    return (ww_driver.cuMemcpy3DAsync(&copy, stream) == CUDA_SUCCESS &&
            ww_driver.cuStreamSynchronize(stream) == CUDA_SUCCESS) ||
           refuse("the array of one of its textures could not be read");
}

static bool copy_arrays(const CUDA_RESOURCE_DESC *resource, CUresourceViewFormat view,
                        CUstream stream, texture_copy *copy, ww_texture_image *image) {
    CUarray levels[WW_MAX_LEVELS] = {resource->res.array.hArray};
    unsigned count = resource->resType == CU_RESOURCE_TYPE_ARRAY;
    while (resource->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY && count < WW_MAX_LEVELS &&
           !ww_driver.cuMipmappedArrayGetLevel(&levels[count], resource->res.mipmap.hMipmappedArray,
                                               count))
        count++;
    for (unsigned i = 0; i < WW_MAX(count, 1); i++)
        if (!add_level(levels[i], view, copy->is_surface, image))
            return false;
    uint64_t size_bytes = end_of(&image->levels[image->level_count - 1]);
    if (size_bytes <= MAX_ARRAY_BYTES)
        copy->texels = ww_memory_allocate(ww_session.memory, WW_REGION_VARIABLE, size_bytes);
    if (!copy->texels)
        return refuse("the array of one of its textures is too large to copy");
    ww_memory_expect_dense(copy->texels->host, size_bytes);
    image->address = copy->texels->address;
    for (unsigned i = 0; i < count; i++)
        if (!read_level(levels[i], &image->levels[i], copy->texels->host, stream))
            return false;
    return true;
}

static bool describe_memory(const CUDA_RESOURCE_DESC *resource, ww_texture_image *image) {
    const __typeof__(resource->res.linear) *line = &resource->res.linear;
    const __typeof__(resource->res.pitch2D) *plane = &resource->res.pitch2D;
    bool is_line = resource->resType == CU_RESOURCE_TYPE_LINEAR;
    if (!take_format(is_line ? line->format : plane->format,
                     is_line ? line->numChannels : plane->numChannels, CU_RES_VIEW_FORMAT_NONE,
                     image))
        return false;
    image->address = is_line ? line->devPtr : plane->devPtr;
    image->shape = is_line ? WW_IMAGE_BUFFER : WW_IMAGE_PLANES;
    image->level_count = 1;
    image->levels[0] =
        is_line
            ? (ww_image_level){.size = {line->sizeInBytes / ww_texel_bytes(image->format), 1, 1}}
            : (ww_image_level){0, plane->pitchInBytes, {plane->width, plane->height, 1}};
    return true;
}

static ww_sampler take_sampling(const CUDA_TEXTURE_DESC *is, ww_texture_image *image) {
    ww_texel_format *format = &image->format;
    if (format->kind < WW_TEXEL_FLOAT && format->channel_bytes < 4 &&
        !(is->flags & CU_TRSF_READ_AS_INTEGER))
        format->kind = format->kind == WW_TEXEL_SIGNED ? WW_TEXEL_SNORM : WW_TEXEL_UNORM;
    if (is->flags & CU_TRSF_SRGB && format->kind == WW_TEXEL_UNORM && format->channel_bytes == 1)
        format->kind = WW_TEXEL_SRGB;
    return (ww_sampler){
        .edges = {(ww_edge_mode)is->addressMode[0], (ww_edge_mode)is->addressMode[1],
                  (ww_edge_mode)is->addressMode[2]},
        .normalized = is->flags & CU_TRSF_NORMALIZED_COORDINATES || image->level_count > 1,
        .linear = is->filterMode == CU_TR_FILTER_MODE_LINEAR && format->kind >= WW_TEXEL_FLOAT,
        .linear_levels = is->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR,
        .seamless = is->flags & CU_TRSF_SEAMLESS_CUBEMAP,
        .anisotropic = is->maxAnisotropy > 1,
        .border = {is->borderColor[0], is->borderColor[1], is->borderColor[2], is->borderColor[3]},
        .level_bias = is->mipmapLevelBias,
        .min_level = is->minMipmapLevelClamp,
        .max_level = is->maxMipmapLevelClamp};
}

/* A texture that was made without a view has none to give. */
static bool make_copy(texture_copy *copy, CUstream stream) {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling = {0};
    CUDA_RESOURCE_VIEW_DESC view = {0};
    ww_texture_image image = {0};
    if (copy->is_surface ? ww_driver.cuSurfObjectGetResourceDesc(&resource, copy->foreign)
                         : ww_driver.cuTexObjectGetResourceDesc(&resource, copy->foreign) ||
                               ww_driver.cuTexObjectGetTextureDesc(&sampling, copy->foreign))
        return refuse("the driver does not know one of its textures or surfaces");
    if (!copy->is_surface && ww_driver.cuTexObjectGetResourceViewDesc(&view, copy->foreign))
        view = (CUDA_RESOURCE_VIEW_DESC){0};
    if (view.firstMipmapLevel || view.firstLayer)
        return refuse("it uses a view of a part of a texture");
    bool is_array = resource.resType == CU_RESOURCE_TYPE_ARRAY ||
                    resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    if (is_array ? !copy_arrays(&resource, view.format, stream, copy, &image)
                 : !describe_memory(&resource, &image))
        return false;
    ww_sampler sampler = copy->is_surface ? (ww_sampler){0} : take_sampling(&sampling, &image);
    copy->own = ww_texture_create(&image, copy->is_surface ? NULL : &sampler, NULL);
    return true;
}

uint64_t ww_texture_copy_of(uint64_t handle, bool is_surface, CUstream stream) {
    pthread_mutex_lock(&lock);
    size_t i = 0;
    while (i < copies.count &&
           (copies.items[i].foreign != handle || copies.items[i].is_surface != is_surface))
        i++;
    if (i == copies.count) {
        WW_PUSH(NULL, &copies, (texture_copy){.foreign = handle, .is_surface = is_surface});
        make_copy(&copies.items[i], stream);
    }
    uint64_t own = copies.items[i].own;
    pthread_mutex_unlock(&lock);
    return own;
}

ww_texture_summary ww_texture_copies_summarise(void) {
    return (ww_texture_summary){copies.count > 0, why_not};
}

void ww_texture_copies_clear(void) {
    for (size_t i = 0; i < copies.count; i++) {
        if (copies.items[i].own)
            ww_texture_destroy(copies.items[i].own);
        if (copies.items[i].texels)
            ww_memory_free(ww_session.memory, copies.items[i].texels);
    }
    copies.count = 0;
    why_not = NULL;
}
