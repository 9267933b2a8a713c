/* The order that CUDA imposes between streams. Work in a device's legacy stream waits for all
 * earlier work in its blocking streams, and theirs for all earlier work in the legacy stream. Each
 * side remembers what it has awaited already, so a program that uses only one side pays nothing. */
#include "capture/cudart/checks/checks.h"

#include <stdlib.h>

static bool is_legacy(const ww_queue *queue) {
    return queue == queue->device->legacy;
}

static void add_marker(ww_markers *markers, ww_marker marker) {
    if (!ww_marker_reached(marker))
        WW_PUSH(NULL, markers, marker);
}

/* Forgets those that have been reached, and adds the rest unless `markers` is NULL. */
static void mark_retired(ww_markers *retired, ww_markers *markers) {
    size_t count = retired->count;
    retired->count = 0;
    for (size_t i = 0; i < count; i++)
        add_marker(retired, retired->items[i]);
    for (size_t i = 0; markers && i < retired->count; i++)
        WW_PUSH(NULL, markers, retired->items[i]);
}

static void mark_ahead_of_legacy(ww_device *device, ww_markers *markers) {
    for (size_t i = 0; i < device->ahead_of_legacy.count; i++)
        add_marker(markers, ww_stream_mark(device->ahead_of_legacy.items[i]->stream));
    mark_retired(&device->retired, markers);
}

static void wait_for_markers(ww_stream *stream, ww_markers *markers) {
    for (size_t i = 0; i < markers->count; i++)
        ww_stream_wait(stream, markers->items[i]);
    free(markers->items);
}

static void order_legacy(ww_device *device) {
    ww_markers markers = {0};
    mark_ahead_of_legacy(device, &markers);
    wait_for_markers(device->legacy->stream, &markers);
    for (size_t i = 0; i < device->ahead_of_legacy.count; i++)
        device->ahead_of_legacy.items[i]->ahead_place = 0;
    device->ahead_of_legacy.count = 0;
    device->retired.count = 0;
}

static void order_blocking(ww_queue *queue) {
    ww_device *device = queue->device;
    if (!queue->ahead_place) {
        WW_PUSH(NULL, &device->ahead_of_legacy, queue);
        queue->ahead_place = device->ahead_of_legacy.count;
    }
    if (!device->legacy)
        return;
    ww_marker end = ww_stream_mark(device->legacy->stream);
    if (end.position != queue->legacy_position && !ww_marker_reached(end))
        ww_stream_wait(queue->stream, end);
    queue->legacy_position = end.position;
}

static cudaError_t check_not_captured(ww_queue *queue) {
    if (queue->capture)
        return ww_spoil_capture(queue->capture, cudaErrorStreamCaptureUnsupported);
    return is_legacy(queue) ? ww_check_legacy_use(queue->device) : cudaSuccess;
}

cudaError_t ww_order(ww_queue *queue) {
    WW_TRY(check_not_captured(queue));
    ww_follow_default_streams(queue);
    if (is_legacy(queue))
        order_legacy(queue->device);
    else if (ww_is_blocking(queue))
        order_blocking(queue);
    return cudaSuccess;
}

cudaError_t ww_mark_queue(ww_queue *queue, ww_markers *markers) {
    WW_TRY(check_not_captured(queue));
    WW_TRY(ww_check_unsafe_call());
    ww_host_follows_queue(queue);
    add_marker(markers, ww_stream_mark(queue->stream));
    if (is_legacy(queue))
        mark_ahead_of_legacy(queue->device, markers);
    return cudaSuccess;
}

/* The last of each list takes its place. */
void ww_retire_queue(ww_queue *queue) {
    ww_device *device = queue->device;
    ww_queues *all = &device->queues, *ahead = &device->ahead_of_legacy;
    all->items[queue->index] = all->items[--all->count];
    all->items[queue->index]->index = queue->index;
    if (queue->ahead_place) {
        ahead->items[queue->ahead_place - 1] = ahead->items[--ahead->count];
        ahead->items[queue->ahead_place - 1]->ahead_place = queue->ahead_place;
    }
    if (!ww_is_blocking(queue))
        return;
    if (device->retired.count == device->retired.capacity)
        mark_retired(&device->retired, NULL);
    add_marker(&device->retired, ww_stream_mark(queue->stream));
}

void ww_after_queued_work(void (*function)(void *), void *context) {
    ww_device *device = ww_current_device();
    ww_markers markers = {0};
    if (!device->tidying)
        device->tidying = ww_stream_create(ww_runtime.engine, device->ordinal);
    ww_engine_mark(ww_runtime.engine, WW_EVERY_GROUP, &markers);
    wait_for_markers(device->tidying, &markers);
    ww_stream_call_host(device->tidying, function, context);
}
