/* Streams as the program sees them: making, naming, asking and waiting. */
#include "base/bits.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <pthread.h>
#include <stdlib.h>

enum { GREATEST_PRIORITY = -5 };

/* For each device, once used. A reset leaves a handle here that names nothing. */
static _Thread_local cudaStream_t own_streams[WW_MAX_DEVICES];
static pthread_key_t own_streams_key;

cudaLaunchAttributeValue *ww_hint(ww_hints *hints, cudaLaunchAttributeID id) {
    for (size_t i = 0; i < hints->count; i++)
        if (hints->items[i].id == id)
            return &hints->items[i].val;
    WW_PUSH(NULL, hints, (cudaLaunchAttribute){.id = id});
    return &hints->items[hints->count - 1].val;
}

void ww_hints_copy(ww_hints *to, const ww_hints *from) {
    if (to == from)
        return;
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        WW_PUSH(NULL, to, from->items[i]);
}

static ww_queue *create_queue(ww_device *device, unsigned flags, bool built_in, bool legacy) {
    static uint32_t last_id;
    ww_queue *queue = ww_heap_alloc(sizeof *queue);
    *queue = (ww_queue){.stream = ww_stream_create(ww_runtime.engine, device->ordinal),
                        .handle = ww_handle_create(WW_HANDLE_STREAM, queue),
                        .device = device,
                        .id = ++last_id,
                        .flags = flags,
                        .built_in = built_in,
                        .index = device->queues.count};
    WW_PUSH(NULL, &device->queues, queue);
    ww_watch_new_queue(queue, legacy);
    return queue;
}

static void destroy_queue(ww_queue *queue) {
    ww_leave_capture(queue);
    ww_retire_queue(queue);
    ww_stream_destroy(queue->stream);
    ww_handle_destroy(queue->handle);
    free(queue->hints.items);
    free((void *)queue->capture_tail.items);
    free(queue);
}

void ww_destroy_queues(ww_device *device) {
    while (device->queues.count)
        destroy_queue(device->queues.items[device->queues.count - 1]);
    device->legacy = NULL;
}

static void end_thread(void *streams) {
    if (!ww_may_wait())
        return;
    ww_lock();
    for (int i = 0; i < WW_MAX_DEVICES; i++) {
        ww_queue *queue = ww_handle_object(WW_HANDLE_STREAM, ((cudaStream_t *)streams)[i]);
        if (queue)
            destroy_queue(queue);
    }
    ww_unlock();
}

static ww_queue *own_queue(ww_device *device) {
    static bool has_key;
    ww_queue *queue = ww_handle_object(WW_HANDLE_STREAM, own_streams[device->ordinal]);
    if (queue)
        return queue;
    has_key = has_key || pthread_key_create(&own_streams_key, end_thread) == 0;
    if (has_key)
        pthread_setspecific(own_streams_key, (void *)own_streams);
    queue = create_queue(device, cudaStreamDefault, true, false);
    own_streams[device->ordinal] = queue->handle;
    return queue;
}

static ww_queue *legacy_queue(ww_device *device) {
    if (!device->legacy) {
        device->legacy = create_queue(device, cudaStreamDefault, true, true);
        device->legacy->id = 0;
    }
    return device->legacy;
}

cudaError_t ww_find_queue(cudaStream_t stream, ww_queue **queue) {
    ww_call *call = ww_call_current();
    if (stream == cudaStreamPerThread || (!stream && call->flags & WW_CALL_PER_THREAD))
        *queue = own_queue(ww_current_device());
    else if (stream == cudaStreamLegacy || !stream)
        *queue = legacy_queue(ww_current_device());
    else
        *queue = ww_handle_object(WW_HANDLE_STREAM, stream);
    return *queue ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t ww_check_stream(cudaStream_t stream) {
    ww_queue *queue;
    return ww_find_queue(stream, &queue);
}

static cudaError_t create_stream(cudaStream_t *stream, unsigned flags, int priority) {
    if (!stream || flags & ~cudaStreamNonBlocking)
        return cudaErrorInvalidValue;
    ww_queue *queue = create_queue(ww_current_device(), flags, false, false);
    if (priority < 0)
        ww_hint(&queue->hints, cudaLaunchAttributePriority)->priority =
            WW_MAX(priority, GREATEST_PRIORITY);
    ww_time_order(WW_DOES_PREPARE, NULL, 0, NULL);
    *stream = queue->handle;
    return cudaSuccess;
}

WW_API(cudaStreamCreate, (cudaStream_t * stream), (stream)) {
    return create_stream(stream, cudaStreamDefault, 0);
}

WW_API(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), (stream, flags)) {
    return create_stream(stream, flags, 0);
}

WW_API(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
       (stream, flags, priority)) {
    return create_stream(stream, flags, priority);
}

WW_API(cudaStreamDestroy, (cudaStream_t stream), (stream)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    if (queue->built_in)
        return cudaErrorInvalidResourceHandle;
    destroy_queue(queue);
    return cudaSuccess;
}

WW_API(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), (least, greatest)) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return cudaSuccess;
}

WW_API_PTSZ(cudaStreamGetPriority, (cudaStream_t stream, int *priority), (stream, priority)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return WW_GIVE(priority, ww_hint(&queue->hints, cudaLaunchAttributePriority)->priority);
}

WW_API_PTSZ(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), (stream, flags)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return WW_GIVE(flags, queue->flags);
}

WW_API_PTSZ(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), (stream, id)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return WW_GIVE(id, (unsigned long long)queue->id * WW_MAX_DEVICES + queue->device->ordinal + 1);
}

WW_API_PTSZ(cudaStreamGetDevice, (cudaStream_t stream, int *ordinal), (stream, ordinal)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return WW_GIVE(ordinal, queue->device->ordinal);
}

static cudaError_t find_hint(cudaStream_t stream, cudaLaunchAttributeID id,
                             cudaLaunchAttributeValue **hint) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    switch (id) {
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributeSynchronizationPolicy:
    case cudaLaunchAttributePriority:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributeMemSyncDomain:
    case cudaLaunchAttributeNvlinkUtilCentricScheduling:
        *hint = ww_hint(&queue->hints, id);
        return cudaSuccess;
    default:
        return cudaErrorInvalidValue;
    }
}

WW_API_PTSZ(cudaStreamGetAttribute,
            (cudaStream_t stream, cudaLaunchAttributeID id, cudaLaunchAttributeValue *value),
            (stream, id, value)) {
    cudaLaunchAttributeValue *hint;
    WW_TRY(find_hint(stream, id, &hint));
    return WW_GIVE(value, *hint);
}

WW_API_PTSZ(cudaStreamSetAttribute,
            (cudaStream_t stream, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value),
            (stream, id, value)) {
    cudaLaunchAttributeValue *hint;
    WW_TRY(find_hint(stream, id, &hint));
    return value ? WW_GIVE(hint, *value) : cudaErrorInvalidValue;
}

WW_API_PTSZ(cudaStreamCopyAttributes, (cudaStream_t to, cudaStream_t from), (to, from)) {
    ww_queue *target, *source;
    WW_TRY(ww_find_queue(from, &source));
    WW_TRY(ww_find_queue(to, &target));
    ww_hints_copy(&target->hints, &source->hints);
    return cudaSuccess;
}

WW_API_PTSZ(cudaStreamSynchronize, (cudaStream_t stream), (stream)) {
    return ww_finish_stream(stream);
}

WW_API_PTSZ(cudaStreamQuery, (cudaStream_t stream), (stream)) {
    ww_queue *queue;
    ww_markers markers = {0};
    WW_TRY(ww_find_queue(stream, &queue));
    WW_TRY(ww_mark_queue(queue, &markers));
    bool reached = true;
    for (size_t i = 0; i < markers.count; i++)
        reached = reached && ww_marker_reached(markers.items[i]);
    free(markers.items);
    if (reached)
        ww_time_order(WW_DOES_SYNC_STREAM, queue, 0, NULL);
    return ww_poll(reached);
}
