/* Texture and surface objects: the program's descriptions, checked as CUDA checks them, and put
 * into the engine's terms.
 *
 * CUDA does not check that linear memory is allocated, or as large as it is said to be. The engine
 * does, when a kernel reads it. */
#include "capture/cudart/arrays.h"

#include "base/bits.h"
#include "capture/cudart/work.h"

#include <stdlib.h>

typedef struct {
    struct cudaResourceDesc resource;
    struct cudaTextureDesc sampling;
    struct cudaResourceViewDesc view;
    ww_handle_kind kind;
    int device;
    uint64_t name; /* the engine's handle, which is also the program's */
    void *handle;  /* the runtime's, by which a reset finds it */
} object;

/* The GPU's description gives the limit for texels of 16 bytes. */
static size_t max_linear_texels(ww_texel_format format) {
    return (size_t)ww_runtime.gpu.max_texture_1d_linear * 16 / WW_MAX(ww_texel_bytes(format), 4);
}

WW_API_QUERY(cudaDeviceGetTexture1DLinearMaxWidth,
             (size_t * width, const struct cudaChannelFormatDesc *desc, int ordinal),
             (width, desc, ordinal)) {
    ww_device *device;
    ww_texel_format format;
    WW_TRY(ww_find_device(ordinal, &device));
    WW_TRY(ww_texel_format_of(desc, &format));
    if (!width)
        return cudaErrorInvalidValue;
    *width = max_linear_texels(format);
    return cudaSuccess;
}

static cudaError_t image_of_memory(const struct cudaResourceDesc *resource,
                                   ww_texture_image *image) {
    const struct cudaDeviceProp *p = ww_runtime_properties();
    bool is_linear = resource->resType == cudaResourceTypeLinear, fits;
    WW_TRY(ww_texel_format_of(is_linear ? &resource->res.linear.desc : &resource->res.pitch2D.desc,
                              &image->format));
    image->level_count = 1;
    if (is_linear) {
        size_t texels = resource->res.linear.sizeInBytes / ww_texel_bytes(image->format);
        image->address = (uintptr_t)resource->res.linear.devPtr;
        image->shape = WW_IMAGE_BUFFER;
        image->levels[0] = (ww_image_level){.size = {texels, 1, 1}};
        fits = texels <= max_linear_texels(image->format);
    } else {
        size_t width = resource->res.pitch2D.width, height = resource->res.pitch2D.height;
        size_t pitch_bytes = resource->res.pitch2D.pitchInBytes;
        image->address = (uintptr_t)resource->res.pitch2D.devPtr;
        image->shape = WW_IMAGE_PLANES;
        image->levels[0] =
            (ww_image_level){.row_pitch_bytes = pitch_bytes, .size = {width, height, 1}};
        fits = width <= (size_t)p->maxTexture2DLinear[0] &&
               height <= (size_t)p->maxTexture2DLinear[1] &&
               pitch_bytes <= (size_t)p->maxTexture2DLinear[2] &&
               pitch_bytes % p->texturePitchAlignment == 0;
    }
    return fits && image->address && image->address % p->textureAlignment == 0
               ? cudaSuccess
               : cudaErrorInvalidValue;
}

/* View formats come in threes, of 1, 2 and 4 channels. */
static cudaError_t format_of_view(enum cudaResourceViewFormat view, ww_texel_format *format) {
    static const ww_texel_format families[] = {{WW_TEXEL_UNSIGNED, 1, 1}, {WW_TEXEL_SIGNED, 1, 1},
                                               {WW_TEXEL_UNSIGNED, 1, 2}, {WW_TEXEL_SIGNED, 1, 2},
                                               {WW_TEXEL_UNSIGNED, 1, 4}, {WW_TEXEL_SIGNED, 1, 4},
                                               {WW_TEXEL_FLOAT, 1, 2},    {WW_TEXEL_FLOAT, 1, 4}};
    if (view == cudaResViewFormatNone || view > cudaResViewFormatUnsignedBlockCompressed7)
        return cudaErrorInvalidValue;
    if (view > cudaResViewFormatFloat4)
        return ww_call_unsupported("block-compressed views are not supported");
    *format = families[(view - 1) / 3];
    format->channel_count = 1U << (view - 1) % 3;
    return cudaSuccess;
}

static cudaError_t apply_view(const struct cudaResourceViewDesc *view, const ww_array *array,
                              ww_texture_image *image) {
    WW_TRY(format_of_view(view->format, &image->format));
    uint32_t faces = image->shape == WW_IMAGE_CUBES ? WW_CUBE_FACES : 1;
    uint32_t layer_count = image->layered ? array->extent.depth / faces : 1;
    if (ww_texel_bytes(image->format) != ww_texel_bytes(array->image.format) ||
        view->width != array->extent.width || view->height != array->extent.height ||
        view->depth != array->extent.depth || (!array->levels && view->lastMipmapLevel) ||
        (!image->layered && view->lastLayer))
        return cudaErrorInvalidValue;
    uint32_t last_level = WW_MIN(view->lastMipmapLevel, image->level_count - 1);
    uint32_t last_layer = WW_MIN(view->lastLayer, layer_count - 1);
    if (view->firstMipmapLevel > last_level || view->firstLayer > last_layer)
        return cudaErrorInvalidValue;
    image->level_count = last_level - view->firstMipmapLevel + 1;
    for (uint32_t i = 0; i < image->level_count; i++) {
        ww_image_level *level = &image->levels[i];
        *level = array->image.levels[view->firstMipmapLevel + i];
        level->offset_bytes +=
            (uint64_t)view->firstLayer * faces * level->size[1] * level->row_pitch_bytes;
        if (image->layered)
            level->size[2] = (last_layer - view->firstLayer + 1) * faces;
    }
    return cudaSuccess;
}

static cudaError_t image_of(const struct cudaResourceDesc *resource,
                            const struct cudaResourceViewDesc *view, ww_texture_image *image,
                            ww_texel_format *stored) {
    const ww_array *array;
    switch (resource->resType) {
    case cudaResourceTypeLinear:
    case cudaResourceTypePitch2D:
        WW_TRY(image_of_memory(resource, image));
        *stored = image->format;
        return cudaSuccess;
    case cudaResourceTypeArray:
        WW_TRY(ww_find_array(WW_HANDLE_ARRAY, resource->res.array.array, &array));
        break;
    case cudaResourceTypeMipmappedArray:
        WW_TRY(ww_find_array(WW_HANDLE_MIPMAPPED_ARRAY, resource->res.mipmap.mipmap, &array));
        break;
    default:
        return cudaErrorInvalidValue;
    }
    *image = array->image;
    *stored = image->format;
    return view ? apply_view(view, array, image) : cudaSuccess;
}

static bool is_narrow_integer(ww_texel_format format) {
    return format.kind < WW_TEXEL_FLOAT && format.channel_bytes < 4;
}

/* Narrow integers may be read as floats, and only what is read as floats can be filtered. CUDA
 * judges by the `stored` format, so a narrow view of wide texels is always read as floats. */
static cudaError_t apply_read_mode(const struct cudaTextureDesc *sampling, ww_texel_format stored,
                                   ww_texture_image *image) {
    bool wants_floats = sampling->readMode == cudaReadModeNormalizedFloat;
    bool is_narrow = is_narrow_integer(stored), is_normalized = stored.kind > WW_TEXEL_FLOAT;
    if (sampling->filterMode == cudaFilterModeLinear && stored.kind < WW_TEXEL_FLOAT &&
        !(wants_floats && is_narrow))
        return cudaErrorInvalidFilterSetting;
    if (!is_narrow && wants_floats != is_normalized)
        return cudaErrorInvalidNormSetting;
    if (is_normalized && image->shape == WW_IMAGE_BUFFER)
        return cudaErrorInvalidValue;
    ww_texel_format *format = &image->format;
    if (is_narrow_integer(*format) && (wants_floats || !is_narrow))
        format->kind = format->kind == WW_TEXEL_SIGNED ? WW_TEXEL_SNORM : WW_TEXEL_UNORM;
    if (sampling->sRGB && format->kind == WW_TEXEL_UNORM && format->channel_bytes == 1)
        format->kind = WW_TEXEL_SRGB;
    return cudaSuccess;
}

static cudaError_t sampler_of(const struct cudaTextureDesc *sampling, const ww_texture_image *image,
                              ww_sampler *sampler) {
    if (sampling->filterMode > cudaFilterModeLinear ||
        (sampling->seamlessCubemap && image->shape != WW_IMAGE_CUBES))
        return cudaErrorInvalidValue;
    bool mipmapped = image->level_count > 1;
    *sampler = (ww_sampler){.normalized = sampling->normalizedCoords || mipmapped,
                            .linear = sampling->filterMode == cudaFilterModeLinear &&
                                      image->format.kind >= WW_TEXEL_FLOAT,
                            .linear_levels = sampling->mipmapFilterMode == cudaFilterModeLinear,
                            .seamless = sampling->seamlessCubemap,
                            .anisotropic = sampling->maxAnisotropy > 1,
                            .level_bias = sampling->mipmapLevelBias,
                            .min_level = sampling->minMipmapLevelClamp,
                            .max_level = sampling->maxMipmapLevelClamp};
    for (int i = 0; i < 4; i++)
        sampler->border[i] = sampling->borderColor[i];
    for (int d = 0; d < 3; d++) {
        enum cudaTextureAddressMode mode = sampling->addressMode[d];
        if (mode > cudaAddressModeBorder)
            return cudaErrorInvalidValue;
        /* Levels make coordinates normalised, but do not make them repeat. */
        bool stops = mipmapped && !sampling->normalizedCoords && mode != cudaAddressModeBorder;
        sampler->edges[d] = stops ? WW_EDGE_CLAMP : (ww_edge_mode)mode;
    }
    return cudaSuccess;
}

static cudaError_t create(unsigned long long *name, const object *description,
                          const ww_texture_image *image, const ww_sampler *sampler) {
    object *made = ww_heap_alloc(sizeof *made);
    *made = *description;
    made->device = ww_current_device()->ordinal;
    made->name = ww_texture_create(image, sampler, made);
    if (!made->name) {
        free(made);
        return cudaErrorMemoryAllocation;
    }
    made->handle = ww_handle_create(made->kind, made);
    *name = made->name;
    return cudaSuccess;
}

WW_API(cudaCreateTextureObject,
       (cudaTextureObject_t * texture, const struct cudaResourceDesc *resource,
        const struct cudaTextureDesc *sampling, const struct cudaResourceViewDesc *view),
       (texture, resource, sampling, view)) {
    if (!texture || !resource)
        return cudaErrorInvalidValue;
    if (!sampling)
        return cudaErrorInvalidResourceHandle;
    ww_texture_image image = {0};
    ww_texel_format stored;
    ww_sampler sampler;
    WW_TRY(image_of(resource, view, &image, &stored));
    WW_TRY(apply_read_mode(sampling, stored, &image));
    WW_TRY(sampler_of(sampling, &image, &sampler));
    object description = {*resource, *sampling, .kind = WW_HANDLE_TEXTURE};
    if (view)
        description.view = *view;
    return create(texture, &description, &image, &sampler);
}

WW_API(cudaCreateSurfaceObject,
       (cudaSurfaceObject_t * surface, const struct cudaResourceDesc *resource),
       (surface, resource)) {
    if (!surface || !resource || resource->resType != cudaResourceTypeArray)
        return cudaErrorInvalidValue;
    const ww_array *array;
    WW_TRY(ww_find_array(WW_HANDLE_ARRAY, resource->res.array.array, &array));
    /* To a surface, the faces of a cube are layers, and a 1-D array is not a 2-D one. */
    ww_texture_image image = array->image;
    image.layered |= image.shape == WW_IMAGE_CUBES;
    if (image.shape != WW_IMAGE_VOLUME)
        image.shape = array->extent.height ? WW_IMAGE_PLANES : WW_IMAGE_LINES;
    return create(surface, &(object){*resource, .kind = WW_HANDLE_SURFACE}, &image, NULL);
}

static object *find(ww_handle_kind kind, uint64_t name) {
    object *found = ww_texture_owner(name);
    return found && found->kind == kind ? found : NULL;
}

static void retire(void *name) {
    ww_texture_destroy((uintptr_t)name);
}

/* Does not wait: kernels that were launched before may go on using the object. */
static void retire_after_queued_work(ww_device *device, void *name) {
    ww_markers markers = {0};
    ww_engine_mark(ww_runtime.engine, device->ordinal, &markers);
    if (!markers.count) {
        retire(name);
        return;
    }
    ww_stream *later = ww_stream_create(ww_runtime.engine, WW_NO_GROUP);
    for (size_t i = 0; i < markers.count; i++)
        ww_stream_wait(later, markers.items[i]);
    free(markers.items);
    ww_stream_call(later, retire, name, true);
    ww_stream_destroy(later);
}

/* CUDA takes any number here without complaint. */
static cudaError_t destroy(ww_handle_kind kind, uint64_t name) {
    object *found = find(kind, name);
    if (found) {
        ww_texture_disown(name);
        retire_after_queued_work(&ww_runtime.devices[found->device], (void *)(uintptr_t)name);
        ww_handle_destroy(found->handle);
        free(found);
    }
    return cudaSuccess;
}

WW_API(cudaDestroyTextureObject, (cudaTextureObject_t texture), (texture)) {
    return destroy(WW_HANDLE_TEXTURE, texture);
}

WW_API(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), (surface)) {
    return destroy(WW_HANDLE_SURFACE, surface);
}

static void destroy_if_on(void *each, void *device) {
    const object *found = each;
    if (found->device == *(int *)device)
        destroy(found->kind, found->name);
}

void ww_textures_reset(int device) {
    ww_handle_each(WW_HANDLE_TEXTURE, destroy_if_on, &device);
    ww_handle_each(WW_HANDLE_SURFACE, destroy_if_on, &device);
}

#define GETTER(function, kind, type, field)                                                        \
    WW_API(function, (struct type * result, unsigned long long name), (result, name)) {            \
        const object *found = find(kind, name);                                                    \
        if (!result || !found)                                                                     \
            return cudaErrorInvalidValue;                                                          \
        *result = found->field;                                                                    \
        return cudaSuccess;                                                                        \
    }

GETTER(cudaGetTextureObjectResourceDesc, WW_HANDLE_TEXTURE, cudaResourceDesc, resource)
GETTER(cudaGetTextureObjectTextureDesc, WW_HANDLE_TEXTURE, cudaTextureDesc, sampling)
GETTER(cudaGetTextureObjectResourceViewDesc, WW_HANDLE_TEXTURE, cudaResourceViewDesc, view)
GETTER(cudaGetSurfaceObjectResourceDesc, WW_HANDLE_SURFACE, cudaResourceDesc, resource)
