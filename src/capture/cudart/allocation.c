/* Allocating and freeing device, managed and pinned memory, and saying what a pointer is. Device
 * memory is limited by the modelled GPU's capacity, not by the host's. */
#include "base/bits.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <stdlib.h>

enum {
    CONTEXT_BYTES = 256 << 20, /* a context takes some of the card for itself */
    ALIGN_BYTES = 512
};

static uint64_t free_bytes(const ww_device *device) {
    uint64_t total_bytes = device->properties.totalGlobalMem;
    return total_bytes - WW_MIN(CONTEXT_BYTES + device->allocated_bytes, total_bytes);
}

static uint64_t charge_of(const ww_region *region) {
    return region->kind == WW_REGION_DEVICE ? ww_round_up(region->size_bytes, ALIGN_BYTES) : 0;
}

static void own(ww_region *region, ww_device *device) {
    ww_call *call = ww_call_current();
    region->origin = call->origin;
    region->device = device->ordinal;
    region->owner = ww_heap_alloc(sizeof(ww_allocation));
    ((ww_allocation *)region->owner)->live = true;
    ww_life_begin(&((ww_allocation *)region->owner)->life);
    device->allocated_bytes += charge_of(region);
    call->size_bytes += region->size_bytes;
}

/* What a GPU of that size would have given is our failure, and not the program's. */
static cudaError_t refuse_for_host(const ww_device *device, size_t size_bytes) {
    if (size_bytes > free_bytes(device))
        return cudaErrorMemoryAllocation;
    ww_call_unsupported("this machine gives no more memory: raise `ulimit -v` or `ulimit -d`, or "
                        "use a smaller input");
    return cudaErrorMemoryAllocation;
}

cudaError_t ww_allocate_on(ww_device *device, ww_region_kind kind, size_t size_bytes,
                           ww_region **region) {
    if (kind == WW_REGION_DEVICE && size_bytes > free_bytes(device))
        return cudaErrorMemoryAllocation;
    *region = ww_memory_allocate(ww_runtime.memory, kind, size_bytes);
    if (!*region)
        return refuse_for_host(device, size_bytes);
    own(*region, device);
    return cudaSuccess;
}

cudaError_t ww_allocate(ww_region_kind kind, size_t size_bytes, ww_region **region) {
    WW_TRY(ww_check_unsafe_call());
    /* CUDA documents that work on the two sides of an allocation does not overlap. */
    ww_host_follows_device(ww_current_device());
    WW_TRY(ww_allocate_on(ww_current_device(), kind, size_bytes, region));
    ww_time_buffer(WW_DOES_ALLOCATE, *region, NULL);
    return cudaSuccess;
}

void ww_disown(ww_region *region) {
    ww_allocation *allocation = region->owner;
    ww_runtime.devices[region->device].allocated_bytes -= charge_of(region);
    ww_migration_forget(region);
    free(allocation->advice);
    free(allocation);
    region->owner = NULL;
}

bool ww_end_allocation(ww_region *region) {
    ww_allocation *allocation = region->owner;
    allocation->live = false;
    region->freed_origin = ww_call_current()->origin;
    if (allocation->pool)
        ww_pool_take_back(allocation->pool, region->size_bytes);
    if (allocation->from_graph)
        ww_runtime.devices[region->device].graph_usage.used_bytes -= region->size_bytes;
    if (allocation->node_count)
        return false;
    ww_disown(region);
    return true;
}

/* Any device may be using the region. Its books are closed first, so that a second thread cannot
 * free it while this one waits. */
cudaError_t ww_release(ww_region *region) {
    WW_TRY(ww_check_unsafe_call());
    ww_call_current()->size_bytes += region->size_bytes;
    ww_time_buffer(WW_DOES_FREE, region, NULL);
    bool last = ww_end_allocation(region);
    cudaError_t status = cudaSuccess;
    for (unsigned i = 0; i < ww_runtime.settings.device_count; i++)
        status = ww_wait_for_device(&ww_runtime.devices[i]);
    if (last)
        ww_free_region(region);
    return status;
}

typedef struct {
    int device;
    WW_VEC(ww_region *) regions;
} harvest;

static void gather(void *context, ww_region *region) {
    harvest *found = context;
    if ((region->owner || region->kind == WW_REGION_HEAP) && region->device == found->device)
        WW_PUSH(NULL, &found->regions, region);
}

void ww_free_device_regions(ww_device *device) {
    harvest found = {.device = device->ordinal};
    ww_memory_each(ww_runtime.memory, gather, &found);
    for (size_t i = 0; i < found.regions.count; i++) {
        ww_region *region = found.regions.items[i];
        const ww_allocation *allocation = region->owner;
        if (!allocation || (allocation->live && ww_end_allocation(region)))
            ww_free_region(region);
    }
    free((void *)found.regions.items);
}

ww_region *ww_region_holding(const void *pointer, size_t size_bytes) {
    ww_memory *memory = ww_runtime_memory();
    uint64_t address = (uintptr_t)pointer;
    ww_region *region = memory ? ww_memory_find(memory, address) : NULL;
    return region && size_bytes <= region->address + region->size_bytes - address ? region : NULL;
}

void *ww_host_bytes(const void *device_pointer, size_t size_bytes) {
    const ww_region *region = ww_region_holding(device_pointer, size_bytes);
    return region ? region->host + ((uintptr_t)device_pointer - region->address) : NULL;
}

ww_region *ww_allocation_at(const void *pointer) {
    ww_region *region = ww_region_holding(pointer, 1);
    return region && region->owner && ww_pointer_to(region) == pointer ? region : NULL;
}

static cudaError_t allocate(void **pointer, ww_region_kind kind, size_t size_bytes,
                            unsigned host_flags) {
    ww_region *region;
    WW_TRY(WW_GIVE(pointer, NULL));
    if (!size_bytes)
        return cudaSuccess;
    WW_TRY(ww_allocate(kind, size_bytes, &region));
    ((ww_allocation *)region->owner)->host_flags = host_flags;
    *pointer = ww_pointer_to(region);
    return cudaSuccess;
}

WW_API(cudaMalloc, (void **pointer, size_t size_bytes), (pointer, size_bytes)) {
    return allocate(pointer, WW_REGION_DEVICE, size_bytes, 0);
}

WW_API(cudaMallocManaged, (void **pointer, size_t size_bytes, unsigned flags),
       (pointer, size_bytes, flags)) {
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
        return cudaErrorInvalidValue;
    return allocate(pointer, WW_REGION_MANAGED, size_bytes, 0);
}

WW_API(cudaMallocHost, (void **pointer, size_t size_bytes), (pointer, size_bytes)) {
    return allocate(pointer, WW_REGION_PINNED, size_bytes, 0);
}

WW_API(cudaHostAlloc, (void **pointer, size_t size_bytes, unsigned flags),
       (pointer, size_bytes, flags)) {
    if (flags & ~(cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined))
        return cudaErrorInvalidValue;
    return allocate(pointer, WW_REGION_PINNED, size_bytes, flags);
}

static cudaError_t allocate_rows(void **pointer, size_t *pitch_bytes, struct cudaExtent extent) {
    size_t size_bytes;
    WW_TRY(WW_GIVE(pitch_bytes, ww_round_up(extent.width, ALIGN_BYTES)));
    if (*pitch_bytes < extent.width ||
        __builtin_mul_overflow(*pitch_bytes, extent.height, &size_bytes) ||
        __builtin_mul_overflow(size_bytes, extent.depth, &size_bytes))
        return cudaErrorMemoryAllocation;
    return allocate(pointer, WW_REGION_DEVICE, size_bytes, 0);
}

WW_API(cudaMallocPitch, (void **pointer, size_t *pitch_bytes, size_t width_bytes, size_t height),
       (pointer, pitch_bytes, width_bytes, height)) {
    return allocate_rows(pointer, pitch_bytes, (struct cudaExtent){width_bytes, height, 1});
}

WW_API(cudaMalloc3D, (struct cudaPitchedPtr * volume, struct cudaExtent extent), (volume, extent)) {
    if (!volume)
        return cudaErrorInvalidValue;
    *volume = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return allocate_rows(&volume->ptr, &volume->pitch, extent);
}

static cudaError_t release(const void *pointer, bool pinned) {
    if (!pointer)
        return cudaSuccess;
    ww_region *region = ww_allocation_at(pointer);
    if (!region || region->kind == WW_REGION_REGISTERED)
        return ww_refuse_free(pointer);
    const ww_allocation *allocation = region->owner;
    if (!allocation->live || (!allocation->pool && (region->kind == WW_REGION_PINNED) != pinned))
        return ww_refuse_free(pointer);
    return ww_release(region);
}

WW_API(cudaFree, (void *pointer), (pointer)) {
    return release(pointer, false);
}

WW_API(cudaFreeHost, (void *pointer), (pointer)) {
    return release(pointer, true);
}

WW_API(cudaHostRegister, (void *pointer, size_t size_bytes, unsigned flags),
       (pointer, size_bytes, flags)) {
    unsigned known = cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterIoMemory |
                     cudaHostRegisterReadOnly;
    if (!size_bytes || flags & ~known || !ww_is_pageable(pointer, size_bytes))
        return cudaErrorInvalidValue;
    WW_TRY(ww_check_unsafe_call());
    ww_region *region = ww_memory_register(ww_runtime.memory, pointer, size_bytes);
    if (!region)
        return cudaErrorHostMemoryAlreadyRegistered;
    own(region, ww_current_device());
    ((ww_allocation *)region->owner)->host_flags = flags & cudaHostRegisterPortable;
    ww_time_buffer(WW_DOES_ALLOCATE, region, NULL);
    return cudaSuccess;
}

WW_API(cudaHostUnregister, (void *pointer), (pointer)) {
    if (pointer && !ww_region_holding(pointer, 1))
        return cudaErrorHostMemoryNotRegistered;
    ww_region *region = ww_allocation_at(pointer);
    return region && region->kind == WW_REGION_REGISTERED ? ww_release(region)
                                                          : cudaErrorInvalidValue;
}

static const ww_allocation *page_locked_at(const void *pointer) {
    const ww_region *region = ww_region_holding(pointer, 1);
    return region && ww_memory_type_of(region) == cudaMemoryTypeHost ? region->owner : NULL;
}

WW_API(cudaHostGetDevicePointer, (void **device_pointer, void *pointer, unsigned flags),
       (device_pointer, pointer, flags)) {
    return !flags && page_locked_at(pointer) ? WW_GIVE(device_pointer, pointer)
                                             : cudaErrorInvalidValue;
}

WW_API(cudaHostGetFlags, (unsigned *flags, void *pointer), (flags, pointer)) {
    const ww_allocation *allocation = page_locked_at(pointer);
    return allocation ? WW_GIVE(flags, allocation->host_flags | cudaHostAllocMapped)
                      : cudaErrorInvalidValue;
}

enum cudaMemoryType ww_memory_type_of(const ww_region *region) {
    if (!region)
        return cudaMemoryTypeUnregistered;
    if (region->kind == WW_REGION_PINNED || region->kind == WW_REGION_REGISTERED)
        return cudaMemoryTypeHost;
    return region->kind == WW_REGION_MANAGED ? cudaMemoryTypeManaged : cudaMemoryTypeDevice;
}

WW_API(cudaPointerGetAttributes, (struct cudaPointerAttributes * attributes, const void *pointer),
       (attributes, pointer)) {
    const ww_region *region = ww_region_holding(pointer, 1);
    enum cudaMemoryType type = ww_memory_type_of(region);
    if (!attributes)
        return cudaErrorInvalidValue;
    /* Field by field, since the structure ended here before CUDA 13. */
    attributes->type = type;
    attributes->device = region ? region->device : cudaInvalidDeviceId;
    attributes->devicePointer = region ? (void *)pointer : NULL;
    attributes->hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    return cudaSuccess;
}

WW_API(cudaMemGetInfo, (size_t * available_bytes, size_t *total_bytes),
       (available_bytes, total_bytes)) {
    if (available_bytes)
        *available_bytes = free_bytes(ww_current_device());
    if (total_bytes)
        *total_bytes = ww_runtime_properties()->totalGlobalMem;
    return cudaSuccess;
}
