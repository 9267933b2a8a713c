/* Events. One that was last recorded in a stream is a point in that stream, and its time: on the
 * predicted timeline or, when nothing is analysed, the emulator's own. One that was last recorded
 * in a capture is a set of graph nodes. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { LEAST_HOST_NS = 10000 };

typedef struct {
    cudaEvent_t handle;
    ww_device *device;
    unsigned flags;
    ww_marker marker;
    ww_clock clock;
    ww_stamp *stamp;
    uint32_t number;     /* in the log; that of a destroyed event is used again */
    uint64_t capture_id; /* 0 outside captures */
    ww_node_handles nodes;
} event;

static WW_VEC(uint32_t) spare_numbers;

static uint32_t take_number(void) {
    static uint32_t last;
    return spare_numbers.count ? spare_numbers.items[--spare_numbers.count] : ++last;
}

static void take_time(void *context) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((ww_stamp *)context)->ns = 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
    ww_stamp_drop(context);
}

static cudaError_t find_event(cudaEvent_t handle, event **found) {
    *found = ww_handle_object(WW_HANDLE_EVENT, handle);
    return *found ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t ww_check_event(cudaEvent_t handle) {
    event *found;
    return find_event(handle, &found);
}

static cudaError_t create_event(cudaEvent_t *handle, unsigned flags) {
    unsigned known = cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
    if (!handle || flags & ~known ||
        (flags & cudaEventInterprocess && !(flags & cudaEventDisableTiming)))
        return cudaErrorInvalidValue;
    event *created = ww_heap_alloc(sizeof *created);
    *handle = ww_handle_create(WW_HANDLE_EVENT, created);
    *created = (event){
        .handle = *handle, .device = ww_current_device(), .flags = flags, .number = take_number()};
    return cudaSuccess;
}

static void destroy_if_on(void *object, void *device) {
    event *doomed = object;
    if (doomed->device != device)
        return;
    ww_handle_destroy(doomed->handle);
    ww_stamp_drop(doomed->stamp);
    WW_PUSH(NULL, &spare_numbers, doomed->number);
    free((void *)doomed->nodes.items);
    free(doomed);
}

void ww_destroy_events(ww_device *device) {
    ww_handle_each(WW_HANDLE_EVENT, destroy_if_on, device);
}

WW_API(cudaEventCreate, (cudaEvent_t * handle), (handle)) {
    return create_event(handle, cudaEventDefault);
}

WW_API(cudaEventCreateWithFlags, (cudaEvent_t * handle, unsigned flags), (handle, flags)) {
    return create_event(handle, flags);
}

WW_API(cudaEventDestroy, (cudaEvent_t handle), (handle)) {
    event *found;
    WW_TRY(find_event(handle, &found));
    destroy_if_on(found, found->device);
    return cudaSuccess;
}

cudaError_t ww_issue_event_record(ww_queue *queue, cudaEvent_t handle) {
    event *found;
    WW_TRY(find_event(handle, &found));
    if (!(found->flags & cudaEventDisableTiming)) {
        ww_stamp_drop(found->stamp);
        found->stamp = ww_heap_alloc(sizeof(ww_stamp));
        found->stamp->holders = ww_checks_host() ? 1 : 2;
        if (!ww_checks_host())
            ww_stream_call(queue->stream, take_time, found->stamp, true);
    }
    ww_time_order(WW_DOES_RECORD_EVENT, queue, found->number, found->stamp);
    found->marker = ww_stream_mark(queue->stream);
    found->clock = ww_clock_of(queue);
    found->capture_id = 0;
    return cudaSuccess;
}

cudaError_t ww_issue_event_wait(ww_queue *queue, cudaEvent_t handle) {
    event *found;
    WW_TRY(find_event(handle, &found));
    ww_queue_follows(queue, &found->clock);
    ww_time_order(WW_DOES_AWAIT_EVENT, queue, found->number, NULL);
    if (!ww_marker_reached(found->marker))
        ww_stream_wait(queue->stream, found->marker);
    return cudaSuccess;
}

cudaError_t ww_record_event(cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
    event *found;
    ww_queue *queue;
    WW_TRY(find_event(handle, &found));
    WW_TRY(ww_find_queue(stream, &queue));
    if (flags & ~cudaEventRecordExternal)
        return cudaErrorInvalidValue;
    if (found->device != queue->device)
        return cudaErrorInvalidResourceHandle;
    if (flags && !queue->capture)
        return cudaErrorIllegalState;
    if (flags || !queue->capture)
        return ww_submit(stream, &(ww_work){.type = cudaGraphNodeTypeEventRecord, .event = handle});
    found->capture_id = ww_capture_id(queue->capture);
    found->nodes.count = 0;
    for (size_t i = 0; i < queue->capture_tail.count; i++)
        WW_PUSH(NULL, &found->nodes, queue->capture_tail.items[i]);
    return cudaSuccess;
}

WW_API_PTSZ(cudaEventRecord, (cudaEvent_t handle, cudaStream_t stream), (handle, stream)) {
    return ww_record_event(handle, stream, cudaEventRecordDefault);
}

WW_API_PTSZ(cudaEventRecordWithFlags, (cudaEvent_t handle, cudaStream_t stream, unsigned flags),
            (handle, stream, flags)) {
    return ww_record_event(handle, stream, flags);
}

WW_API_PTSZ(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t handle, unsigned flags),
            (stream, handle, flags)) {
    event *found;
    ww_queue *queue;
    WW_TRY(find_event(handle, &found));
    WW_TRY(ww_find_queue(stream, &queue));
    if (flags & ~cudaEventWaitExternal)
        return cudaErrorInvalidValue;
    if (flags && !queue->capture)
        return cudaErrorIllegalState;
    if (!flags && found->capture_id) {
        ww_capture *capture = ww_find_capture(found->capture_id);
        return capture ? ww_join_capture(queue, capture, &found->nodes) : cudaErrorInvalidValue;
    }
    if (!flags && queue->capture)
        return found->marker.stream
                   ? ww_spoil_capture(queue->capture, cudaErrorStreamCaptureIsolation)
                   : cudaSuccess;
    return ww_submit(stream, &(ww_work){.type = cudaGraphNodeTypeWaitEvent, .event = handle});
}

/* For the calls that look at an event from the host. */
static cudaError_t find_real_event(cudaEvent_t handle, event **found) {
    WW_TRY(find_event(handle, found));
    ww_host_follows(&(*found)->clock);
    if (!(*found)->capture_id)
        return cudaSuccess;
    ww_capture *capture = ww_find_capture((*found)->capture_id);
    return capture ? ww_spoil_capture(capture, cudaErrorCapturedEvent) : cudaErrorInvalidValue;
}

WW_API(cudaEventQuery, (cudaEvent_t handle), (handle)) {
    event *found;
    WW_TRY(find_real_event(handle, &found));
    WW_TRY(ww_check_unsafe_call());
    bool reached = ww_marker_reached(found->marker);
    if (reached)
        ww_time_order(WW_DOES_SYNC_EVENT, NULL, found->number, NULL);
    return ww_poll(reached);
}

WW_API(cudaEventSynchronize, (cudaEvent_t handle), (handle)) {
    event *found;
    WW_TRY(find_real_event(handle, &found));
    WW_TRY(ww_check_unsafe_call());
    uint32_t number = found->number;
    cudaError_t status = ww_wait(found->marker);
    ww_time_order(WW_DOES_SYNC_EVENT, NULL, number, NULL);
    return status;
}

/* Events with no work between them time the host, and then short times count too. */
static double elapsed_ns(ww_stamp *from, ww_stamp *to) {
    if (!ww_checks_host())
        return to->ns - from->ns;
    from->holders++;
    to->holders++;
    ww_time_settle_to(from);
    ww_time_settle_to(to);
    double ns = round(to->ns - from->ns);
    if (from->work_count == to->work_count && to->host_ns - from->host_ns > fmax(ns, LEAST_HOST_NS))
        ns = to->host_ns - from->host_ns;
    ww_stamp_drop(from);
    ww_stamp_drop(to);
    return ns;
}

WW_API(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t first, cudaEvent_t second),
       (milliseconds, first, second)) {
    event *start, *end;
    if (!milliseconds)
        return cudaErrorInvalidValue;
    WW_TRY(find_real_event(first, &start));
    WW_TRY(find_real_event(second, &end));
    if (!start->stamp || !end->stamp || start->device != end->device)
        return cudaErrorInvalidResourceHandle;
    WW_TRY(ww_poll(ww_marker_reached(start->marker) && ww_marker_reached(end->marker)));
    ww_time_order(WW_DOES_READ_TIMER, NULL, end->number, NULL);
    *milliseconds = (float)(1e-6 * elapsed_ns(start->stamp, end->stamp));
    return cudaSuccess;
}
