/* The emulated devices: choosing one, its flags and limits, peers, waiting and resetting. They are
 * all alike, and each can reach all the others. */
#include "base/bits.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

enum {
    SHARED_MEMORY_LIMIT = 7, /* a cudaLimit that only the driver API names */
    MAX_STACK_BYTES = 512 << 10,
    PRINTF_BYTES_PER_SM = 64 << 10,
    MAX_L2_FETCH_BYTES = 128
};

static _Thread_local int current_ordinal;

static void restore_defaults(ww_device *device) {
    const ww_gpu *gpu = &ww_runtime.gpu;
    size_t *limits = device->limits;
    limits[cudaLimitStackSize] = 1024;
    limits[cudaLimitPrintfFifoSize] = (size_t)gpu->sm_count * PRINTF_BYTES_PER_SM;
    limits[cudaLimitMallocHeapSize] = 8 << 20;
    limits[cudaLimitDevRuntimeSyncDepth] = 2;
    limits[cudaLimitDevRuntimePendingLaunchCount] = 2048;
    limits[cudaLimitMaxL2FetchGranularity] = 64;
    limits[cudaLimitPersistingL2CacheSize] =
        WW_MIN(gpu->l2_bytes / 16 * 3, gpu->persisting_l2_max_bytes);
    limits[SHARED_MEMORY_LIMIT] = gpu->shared_bytes_per_block_optin;
    device->cache_preference = cudaFuncCachePreferNone;
    device->peers = 0;
}

void ww_device_init(ww_device *device, int ordinal) {
    device->ordinal = ordinal;
    ww_describe_device(&device->properties, ordinal);
    restore_defaults(device);
}

ww_device *ww_current_device(void) {
    return &ww_runtime.devices[current_ordinal];
}

cudaError_t ww_find_device(int ordinal, ww_device **device) {
    if ((unsigned)ordinal >= ww_runtime.settings.device_count)
        return cudaErrorInvalidDevice;
    *device = &ww_runtime.devices[ordinal];
    return cudaSuccess;
}

WW_API_QUERY(cudaGetDeviceCount, (int *count), (count)) {
    return WW_GIVE(count, (int)ww_runtime.settings.device_count);
}

WW_API_QUERY(cudaGetDevice, (int *ordinal), (ordinal)) {
    return WW_GIVE(ordinal, current_ordinal);
}

WW_API_QUERY(cudaSetDevice, (int ordinal), (ordinal)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    current_ordinal = ordinal;
    return cudaSuccess;
}

WW_API_QUERY(cudaChooseDevice, (int *ordinal, const struct cudaDeviceProp *wanted),
             (ordinal, wanted)) {
    return wanted ? WW_GIVE(ordinal, 0) : cudaErrorInvalidValue;
}

WW_API_QUERY(cudaSetValidDevices, (int *ordinals, int count), (ordinals, count)) {
    ww_device *device;
    if (count < 0 || (count && !ordinals))
        return cudaErrorInvalidValue;
    for (int i = 0; i < count; i++)
        WW_TRY(ww_find_device(ordinals[i], &device));
    if (count)
        current_ordinal = ordinals[0];
    return cudaSuccess;
}

static cudaError_t set_flags(ww_device *device, unsigned flags) {
    if (flags & ~cudaDeviceMask || __builtin_popcount(flags & cudaDeviceScheduleMask) > 1)
        return cudaErrorInvalidValue;
    device->flags = flags;
    return cudaSuccess;
}

WW_API_QUERY(cudaSetDeviceFlags, (unsigned flags), (flags)) {
    return set_flags(ww_current_device(), flags);
}

WW_API_QUERY(cudaGetDeviceFlags, (unsigned *flags), (flags)) {
    return WW_GIVE(flags, ww_current_device()->flags | cudaDeviceMapHost);
}

WW_API_QUERY(cudaInitDevice, (int ordinal, unsigned device_flags, unsigned flags),
             (ordinal, device_flags, flags)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    return flags & cudaInitDeviceFlagsAreValid ? set_flags(device, device_flags) : cudaSuccess;
}

/* From sm_90 on, kernels cannot wait for the kernels that they launch. */
static cudaError_t check_limit(enum cudaLimit limit) {
    if ((unsigned)limit >= WW_LIMIT_COUNT)
        return cudaErrorInvalidValue;
    if (limit == cudaLimitDevRuntimeSyncDepth && ww_runtime.gpu.major >= 9)
        return cudaErrorUnsupportedLimit;
    return cudaSuccess;
}

WW_API(cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit), (value, limit)) {
    WW_TRY(check_limit(limit));
    return WW_GIVE(value, ww_current_device()->limits[limit]);
}

static void note_heap(void *found, ww_region *region) {
    *(bool *)found |= region->kind == WW_REGION_HEAP && region->device == current_ordinal;
}

static bool heap_is_in_use(void) {
    bool found = false;
    ww_memory_each(ww_runtime.memory, note_heap, &found);
    return found;
}

WW_API(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), (limit, value)) {
    WW_TRY(check_limit(limit));
    if ((limit == cudaLimitStackSize && value > MAX_STACK_BYTES) ||
        (limit == cudaLimitMallocHeapSize && heap_is_in_use()) ||
        (limit == cudaLimitMaxL2FetchGranularity && value > MAX_L2_FETCH_BYTES))
        return cudaErrorInvalidValue;
    if (limit == cudaLimitStackSize)
        value = ww_round_up(value, 16);
    if (limit == cudaLimitPersistingL2CacheSize)
        value = WW_MIN(value, (size_t)ww_runtime.gpu.persisting_l2_max_bytes);
    ww_current_device()->limits[limit] = value;
    return cudaSuccess;
}

WW_API(cudaDeviceGetCacheConfig, (enum cudaFuncCache * preference), (preference)) {
    return WW_GIVE(preference, ww_current_device()->cache_preference);
}

WW_API(cudaDeviceSetCacheConfig, (enum cudaFuncCache preference), (preference)) {
    if ((unsigned)preference > cudaFuncCachePreferEqual)
        return cudaErrorInvalidValue;
    ww_current_device()->cache_preference = preference;
    return cudaSuccess;
}

/* Banks have been four bytes wide, whatever is asked, since Maxwell. */
WW_API(cudaDeviceGetSharedMemConfig, (enum cudaSharedMemConfig * banks), (banks)) {
    return WW_GIVE(banks, cudaSharedMemBankSizeFourByte);
}

WW_API(cudaDeviceSetSharedMemConfig, (enum cudaSharedMemConfig banks), (banks)) {
    return (unsigned)banks <= cudaSharedMemBankSizeEightByte ? cudaSuccess : cudaErrorInvalidValue;
}

WW_API(cudaCtxResetPersistingL2Cache, (void), ()) {
    return cudaSuccess;
}

WW_API_QUERY(cudaDeviceCanAccessPeer, (int *can, int ordinal, int peer), (can, ordinal, peer)) {
    ww_device *device;
    WW_TRY(ww_find_device(ordinal, &device));
    WW_TRY(ww_find_device(peer, &device));
    return WW_GIVE(can, ordinal != peer);
}

WW_API_QUERY(cudaDeviceGetP2PAttribute,
             (int *value, enum cudaDeviceP2PAttr attribute, int from, int to),
             (value, attribute, from, to)) {
    ww_device *device;
    WW_TRY(ww_find_device(from, &device));
    WW_TRY(ww_find_device(to, &device));
    if (from == to)
        return cudaErrorInvalidDevice;
    if (attribute < cudaDevP2PAttrPerformanceRank ||
        attribute > cudaDevP2PAttrOnlyPartialNativeAtomicSupported)
        return cudaErrorInvalidValue;
    return WW_GIVE(value, attribute != cudaDevP2PAttrPerformanceRank &&
                              attribute != cudaDevP2PAttrOnlyPartialNativeAtomicSupported);
}

WW_API(cudaDeviceEnablePeerAccess, (int ordinal, unsigned flags), (ordinal, flags)) {
    ww_device *peer, *device = ww_current_device();
    WW_TRY(ww_find_device(ordinal, &peer));
    if (flags)
        return cudaErrorInvalidValue;
    if (peer == device)
        return cudaErrorPeerAccessUnsupported;
    if (device->peers >> ordinal & 1)
        return cudaErrorPeerAccessAlreadyEnabled;
    device->peers |= 1U << ordinal;
    return cudaSuccess;
}

WW_API(cudaDeviceDisablePeerAccess, (int ordinal), (ordinal)) {
    ww_device *peer, *device = ww_current_device();
    WW_TRY(ww_find_device(ordinal, &peer));
    if (!(device->peers >> ordinal & 1))
        return cudaErrorPeerAccessNotEnabled;
    device->peers &= ~(1U << ordinal);
    return cudaSuccess;
}

WW_API(cudaDeviceSynchronize, (void), ()) {
    WW_TRY(ww_check_device_wait(ww_current_device()));
    cudaError_t status = ww_wait_for_device(ww_current_device());
    ww_time_order(WW_DOES_SYNC_DEVICE, NULL, 0, NULL);
    return status;
}

/* Waits for every device, since the others' kernels may be using this one's memory. */
WW_API_QUERY(cudaDeviceReset, (void), ()) {
    ww_device *device = ww_current_device();
    for (unsigned i = 0; i < ww_runtime.settings.device_count; i++) {
        ww_wait_for_device(&ww_runtime.devices[i]);
        ww_runtime.devices[i].peers &= ~(1U << device->ordinal);
    }
    ww_forgive_leaks();
    ww_destroy_queues(device);
    ww_destroy_events(device);
    ww_arrays_reset(device->ordinal);
    ww_unload_images(device->ordinal);
    ww_free_device_regions(device);
    ww_reset_pools(device);
    restore_defaults(device);
    ww_clear_failure();
    return cudaSuccess;
}
