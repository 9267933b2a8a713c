/* Stream-ordered allocation. Memory is allocated at once, and freed when the stream gets there.
 * Pools reuse nothing, so that a use after free is seen; they keep the books that CUDA's would. */
#include "base/bits.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <stdlib.h>

enum { RESERVE_UNIT_BYTES = 32 << 20, REUSE_POLICIES = 3 };

struct ww_pool {
    cudaMemPool_t handle; /* NULL once destroyed; the pool lasts while it has allocations */
    ww_device *device;
    ww_region_kind kind;
    ww_usage usage;
    uint64_t max_bytes, release_threshold_bytes;
    int reuse[REUSE_POLICIES];
    enum cudaMemAccessFlags access[WW_MAX_DEVICES];
};

static WW_VEC(ww_pool *) pools;

void ww_usage_add(ww_usage *usage, uint64_t size_bytes) {
    usage->used_bytes += size_bytes;
    usage->used_high_bytes = WW_MAX(usage->used_high_bytes, usage->used_bytes);
    usage->reserved_bytes =
        WW_MAX(usage->reserved_bytes, ww_round_up(usage->used_bytes, RESERVE_UNIT_BYTES));
    usage->reserved_high_bytes = WW_MAX(usage->reserved_high_bytes, usage->reserved_bytes);
}

void ww_usage_trim(ww_usage *usage, uint64_t keep_bytes) {
    if (keep_bytes < usage->reserved_bytes)
        usage->reserved_bytes =
            ww_round_up(WW_MAX(keep_bytes, usage->used_bytes), RESERVE_UNIT_BYTES);
}

void ww_pool_take_back(ww_pool *pool, uint64_t size_bytes) {
    pool->usage.used_bytes -= size_bytes;
}

void ww_trim_pools(void) {
    for (size_t i = pools.count; i--;) {
        ww_pool *pool = pools.items[i];
        ww_usage_trim(&pool->usage, pool->release_threshold_bytes);
        if (!pool->handle && !pool->usage.used_bytes) {
            pools.items[i] = pools.items[--pools.count];
            free(pool);
        }
    }
}

void ww_reset_pools(ww_device *device) {
    device->pool = NULL;
    device->graph_usage = (ww_usage){0};
    ww_trim_pools();
}

static ww_pool *create_pool(ww_device *device, ww_region_kind kind) {
    ww_pool *pool = ww_heap_alloc(sizeof *pool);
    *pool = (ww_pool){.handle = ww_handle_create(WW_HANDLE_POOL, pool),
                      .device = device,
                      .kind = kind,
                      .reuse = {1, 1, 1}};
    if (kind != WW_REGION_PINNED)
        pool->access[device->ordinal] = cudaMemAccessFlagsProtReadWrite;
    WW_PUSH(NULL, &pools, pool);
    return pool;
}

static ww_pool *default_pool(ww_device *device) {
    if (!device->default_pool)
        device->default_pool = create_pool(device, WW_REGION_DEVICE);
    return device->default_pool;
}

static ww_pool *current_pool(ww_device *device) {
    return device->pool ? device->pool : default_pool(device);
}

static cudaError_t find_pool(cudaMemPool_t handle, ww_pool **pool) {
    *pool = ww_handle_object(WW_HANDLE_POOL, handle);
    return *pool ? cudaSuccess : cudaErrorInvalidValue;
}

WW_API(cudaMemPoolCreate, (cudaMemPool_t * handle, const struct cudaMemPoolProps *properties),
       (handle, properties)) {
    if (!handle || !properties || ww_check_location(properties->location) ||
        (properties->allocType != cudaMemAllocationTypePinned &&
         properties->allocType != cudaMemAllocationTypeManaged))
        return cudaErrorInvalidValue;
    bool on_device = properties->location.type == cudaMemLocationTypeDevice;
    ww_region_kind kind = on_device ? WW_REGION_DEVICE : WW_REGION_PINNED;
    ww_pool *pool = create_pool(
        on_device ? &ww_runtime.devices[properties->location.id] : ww_current_device(),
        properties->allocType == cudaMemAllocationTypeManaged ? WW_REGION_MANAGED : kind);
    pool->max_bytes = properties->maxSize;
    return WW_GIVE(handle, pool->handle);
}

WW_API(cudaMemPoolDestroy, (cudaMemPool_t handle), (handle)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    if (pool == pool->device->default_pool)
        return cudaErrorInvalidValue;
    if (pool == pool->device->pool)
        pool->device->pool = NULL;
    ww_handle_destroy(handle);
    pool->handle = NULL;
    return cudaSuccess;
}

WW_API(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * handle, int ordinal), (handle, ordinal)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    return WW_GIVE(handle, default_pool(device)->handle);
}

WW_API(cudaDeviceGetMemPool, (cudaMemPool_t * handle, int ordinal), (handle, ordinal)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    return WW_GIVE(handle, current_pool(device)->handle);
}

WW_API(cudaDeviceSetMemPool, (int ordinal, cudaMemPool_t handle), (ordinal, handle)) {
    ww_device *device;
    ww_pool *pool;
    WW_TRY(ww_find_device(ordinal, &device));
    WW_TRY(find_pool(handle, &pool));
    if (pool->device != device || pool->kind != WW_REGION_DEVICE)
        return cudaErrorInvalidValue;
    device->pool = pool;
    return cudaSuccess;
}

static cudaError_t check_device_pool(const struct cudaMemLocation *location,
                                     enum cudaMemAllocationType type) {
    if (!location)
        return cudaErrorInvalidValue;
    if (location->type != cudaMemLocationTypeDevice || type != cudaMemAllocationTypePinned)
        return ww_call_unsupported("only a device's own pool is supported");
    return cudaSuccess;
}

WW_API(cudaMemGetDefaultMemPool,
       (cudaMemPool_t * handle, struct cudaMemLocation *location, enum cudaMemAllocationType type),
       (handle, location, type)) {
    WW_TRY(check_device_pool(location, type));
    return cudaDeviceGetDefaultMemPool_body(handle, location->id);
}

WW_API(cudaMemGetMemPool,
       (cudaMemPool_t * handle, struct cudaMemLocation *location, enum cudaMemAllocationType type),
       (handle, location, type)) {
    WW_TRY(check_device_pool(location, type));
    return cudaDeviceGetMemPool_body(handle, location->id);
}

WW_API(cudaMemSetMemPool,
       (struct cudaMemLocation * location, enum cudaMemAllocationType type, cudaMemPool_t handle),
       (location, type, handle)) {
    WW_TRY(check_device_pool(location, type));
    return cudaDeviceSetMemPool_body(location->id, handle);
}

WW_API(cudaMemPoolTrimTo, (cudaMemPool_t handle, size_t keep_bytes), (handle, keep_bytes)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    ww_usage_trim(&pool->usage, keep_bytes);
    return cudaSuccess;
}

static bool is_reuse_policy(enum cudaMemPoolAttr attribute) {
    return (unsigned)attribute - cudaMemPoolReuseFollowEventDependencies < REUSE_POLICIES;
}

WW_API(cudaMemPoolGetAttribute, (cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value),
       (handle, attribute, value)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    if (is_reuse_policy(attribute))
        return WW_GIVE((int *)value, pool->reuse[attribute - 1]);
    const uint64_t sizes[] = {
        [cudaMemPoolAttrReleaseThreshold] = pool->release_threshold_bytes,
        [cudaMemPoolAttrReservedMemCurrent] = pool->usage.reserved_bytes,
        [cudaMemPoolAttrReservedMemHigh] = pool->usage.reserved_high_bytes,
        [cudaMemPoolAttrUsedMemCurrent] = pool->usage.used_bytes,
        [cudaMemPoolAttrUsedMemHigh] = pool->usage.used_high_bytes,
    };
    if (!attribute || (unsigned)attribute >= WW_COUNT_OF(sizes))
        return cudaErrorInvalidValue;
    return WW_GIVE((uint64_t *)value, sizes[attribute]);
}

/* A high-water mark can only be set to zero, which brings it down to the present level. */
static cudaError_t reset_high_mark(uint64_t *high_bytes, uint64_t now_bytes, const void *value) {
    if (!value || *(const uint64_t *)value)
        return cudaErrorInvalidValue;
    *high_bytes = now_bytes;
    return cudaSuccess;
}

WW_API(cudaMemPoolSetAttribute, (cudaMemPool_t handle, enum cudaMemPoolAttr attribute, void *value),
       (handle, attribute, value)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    ww_usage *usage = &pool->usage;
    if (attribute == cudaMemPoolAttrReservedMemHigh)
        return reset_high_mark(&usage->reserved_high_bytes, usage->reserved_bytes, value);
    if (attribute == cudaMemPoolAttrUsedMemHigh)
        return reset_high_mark(&usage->used_high_bytes, usage->used_bytes, value);
    if (value && is_reuse_policy(attribute))
        pool->reuse[attribute - 1] = *(const int *)value;
    else if (value && attribute == cudaMemPoolAttrReleaseThreshold)
        pool->release_threshold_bytes = *(const uint64_t *)value;
    else
        return cudaErrorInvalidValue;
    return cudaSuccess;
}

WW_API(cudaMemPoolSetAccess,
       (cudaMemPool_t handle, const struct cudaMemAccessDesc *list, size_t count),
       (handle, list, count)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    if (count && !list)
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < count; i++) {
        WW_TRY(ww_check_location(list[i].location));
        if (list[i].location.type == cudaMemLocationTypeDevice)
            pool->access[list[i].location.id] = list[i].flags;
    }
    return cudaSuccess;
}

WW_API(cudaMemPoolGetAccess,
       (enum cudaMemAccessFlags * flags, cudaMemPool_t handle, struct cudaMemLocation *location),
       (flags, handle, location)) {
    ww_pool *pool;
    WW_TRY(find_pool(handle, &pool));
    WW_TRY(location ? ww_check_location(*location) : cudaErrorInvalidValue);
    if (location->type == cudaMemLocationTypeDevice)
        return WW_GIVE(flags, pool->access[location->id]);
    return WW_GIVE(flags, pool->kind == WW_REGION_DEVICE ? cudaMemAccessFlagsProtNone
                                                         : cudaMemAccessFlagsProtReadWrite);
}

cudaError_t ww_describe_allocation(int device, size_t size_bytes, ww_work *work) {
    ww_region *region;
    WW_TRY(ww_allocate_on(&ww_runtime.devices[device], WW_REGION_DEVICE, size_bytes, &region));
    *(ww_allocation *)region->owner = (ww_allocation){.from_graph = true};
    *work = (ww_work){.type = cudaGraphNodeTypeMemAlloc, .pointer = ww_pointer_to(region)};
    return cudaSuccess;
}

cudaError_t ww_describe_free(void *pointer, ww_work *work) {
    const ww_region *region = ww_allocation_at(pointer);
    *work = (ww_work){.type = cudaGraphNodeTypeMemFree, .pointer = pointer};
    return region && ((ww_allocation *)region->owner)->from_graph ? cudaSuccess
                                                                  : cudaErrorInvalidValue;
}

void ww_hold_graph_allocation(void *pointer) {
    ((ww_allocation *)ww_allocation_at(pointer)->owner)->node_count++;
}

void ww_drop_graph_allocation(void *pointer) {
    ww_region *region = ww_allocation_at(pointer);
    ww_allocation *allocation = region->owner;
    if (--allocation->node_count || allocation->live)
        return;
    ww_disown(region);
    ww_after_queued_work(ww_free_region, region);
}

cudaError_t ww_issue_allocation(const ww_work *work) {
    ww_region *region = ww_allocation_at(work->pointer);
    ww_allocation *allocation = region->owner;
    region->freed_origin = 0;
    if (!allocation->live)
        ww_usage_add(&ww_runtime.devices[region->device].graph_usage, region->size_bytes);
    allocation->live = true;
    return cudaSuccess;
}

cudaError_t ww_issue_free(ww_queue *queue, const ww_work *work) {
    ww_region *region = ww_allocation_at(work->pointer);
    const ww_allocation *allocation = region ? region->owner : NULL;
    if (!allocation || !allocation->live || (!allocation->pool && region->kind != WW_REGION_DEVICE))
        return ww_refuse_free(work->pointer);
    ww_watch_work(queue, work);
    ww_time_buffer(WW_DOES_FREE, region, queue);
    if (ww_end_allocation(region))
        ww_stream_call(queue->stream, ww_free_region, region, true);
    return cudaSuccess;
}

static cudaError_t allocate_from(ww_pool *pool, void **pointer, size_t size_bytes,
                                 ww_queue *queue) {
    WW_TRY(WW_GIVE(pointer, NULL));
    if (!size_bytes)
        return cudaSuccess;
    if (queue->capture) {
        ww_work work;
        WW_TRY(ww_describe_allocation(pool->device->ordinal, size_bytes, &work));
        *pointer = work.pointer;
        return ww_capture_work(queue, &work);
    }
    ww_region *region;
    if (pool->max_bytes && size_bytes > pool->max_bytes - pool->usage.used_bytes)
        return cudaErrorMemoryAllocation;
    WW_TRY(ww_order(queue));
    WW_TRY(ww_allocate_on(pool->device, pool->kind, size_bytes, &region));
    ((ww_allocation *)region->owner)->pool = pool;
    ww_usage_add(&pool->usage, size_bytes);
    ww_time_buffer(WW_DOES_ALLOCATE, region, queue);
    *pointer = ww_pointer_to(region);
    return cudaSuccess;
}

WW_API_PTSZ(cudaMallocAsync, (void **pointer, size_t size_bytes, cudaStream_t stream),
            (pointer, size_bytes, stream)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return allocate_from(current_pool(queue->device), pointer, size_bytes, queue);
}

WW_API_PTSZ(cudaMallocFromPoolAsync,
            (void **pointer, size_t size_bytes, cudaMemPool_t handle, cudaStream_t stream),
            (pointer, size_bytes, handle, stream)) {
    ww_pool *pool;
    ww_queue *queue;
    WW_TRY(find_pool(handle, &pool));
    WW_TRY(ww_find_queue(stream, &queue));
    return allocate_from(pool, pointer, size_bytes, queue);
}

WW_API_PTSZ(cudaFreeAsync, (void *pointer, cudaStream_t stream), (pointer, stream)) {
    ww_queue *queue;
    ww_work work = {.type = cudaGraphNodeTypeMemFree, .pointer = pointer};
    WW_TRY(ww_find_queue(stream, &queue));
    if (!pointer)
        return cudaSuccess;
    if (queue->capture)
        WW_TRY(ww_describe_free(pointer, &work));
    return ww_submit(stream, &work);
}

WW_API(cudaDeviceGraphMemTrim, (int ordinal), (ordinal)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    ww_usage_trim(&device->graph_usage, 0);
    return cudaSuccess;
}

/* CUDA counts graphs as using all that is reserved for them. */
WW_API(cudaDeviceGetGraphMemAttribute,
       (int ordinal, enum cudaGraphMemAttributeType attribute, void *value),
       (ordinal, attribute, value)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    if ((unsigned)attribute > cudaGraphMemAttrReservedMemHigh)
        return cudaErrorInvalidValue;
    bool high =
        attribute == cudaGraphMemAttrUsedMemHigh || attribute == cudaGraphMemAttrReservedMemHigh;
    const ww_usage *usage = &device->graph_usage;
    return WW_GIVE((uint64_t *)value, high ? usage->reserved_high_bytes : usage->reserved_bytes);
}

WW_API(cudaDeviceSetGraphMemAttribute,
       (int ordinal, enum cudaGraphMemAttributeType attribute, void *value),
       (ordinal, attribute, value)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    if (attribute != cudaGraphMemAttrUsedMemHigh && attribute != cudaGraphMemAttrReservedMemHigh)
        return cudaErrorInvalidValue;
    ww_usage *usage = &device->graph_usage;
    return reset_high_mark(&usage->reserved_high_bytes, usage->reserved_bytes, value);
}
