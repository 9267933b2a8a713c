/* What CUDA promises of the order of work, as vector clocks. They follow the program's calls and
 * not the emulator's progress, so a race is found however the work happened to run.
 *
 * Wherever the program might know more than its calls show, order is assumed: all host threads
 * share one clock; asking about a stream or an event counts as waiting for it; and so does queueing
 * a host function, or a kernel with pinned memory, either of which may signal to the host. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/graph.h"

#include <stdlib.h>

static ww_clock host;
static uint32_t last_tick;
static bool concurrent; /* the program has streams that can run at the same time */

static void join(ww_clock *restrict into, const ww_clock *restrict from) {
    for (size_t i = 0; i < WW_COUNT_OF(into->ticks); i++)
        into->ticks[i] = WW_MAX(into->ticks[i], from->ticks[i]);
}

static void publish(const ww_queue *queue) {
    join(&queue->device->clock, &queue->clock);
    if (ww_is_blocking(queue))
        join(&queue->device->blocking_clock, &queue->clock);
}

void ww_queue_follows(ww_queue *queue, const ww_clock *clock) {
    join(&queue->clock, clock);
    publish(queue);
}

void ww_follow_default_streams(ww_queue *queue) {
    const ww_device *device = queue->device;
    if (ww_checks_host() && ww_is_blocking(queue) && device->legacy)
        join(&queue->clock,
             queue == device->legacy ? &device->blocking_clock : &device->legacy->clock);
}

void ww_host_follows(const ww_clock *clock) {
    if (!ww_checks_host())
        return;
    join(&host, clock);
    ww_check_pinned_sources(&host);
}

void ww_host_follows_queue(ww_queue *queue) {
    ww_follow_default_streams(queue);
    ww_host_follows(&queue->clock);
}

void ww_host_follows_device(const ww_device *device) {
    ww_host_follows(&device->clock);
}

bool ww_host_has_waited(uint32_t lane, uint32_t tick) {
    return host.ticks[lane] >= tick;
}

ww_clock ww_clock_of(const ww_queue *queue) {
    ww_clock clock = queue->clock;
    join(&clock, &host);
    return clock;
}

/* One blocking stream takes turns with the legacy stream, so it costs nothing. */
void ww_watch_new_queue(ww_queue *queue, bool legacy) {
    static unsigned count, beside_legacy;
    queue->lane = count++ % WW_STREAM_LANES;
    beside_legacy += !legacy;
    concurrent |= !ww_is_blocking(queue) || beside_legacy > 1 || queue->device->ordinal > 0;
}

static bool touches_memory(const ww_work *work) {
    return work->type == cudaGraphNodeTypeMemcpy || work->type == cudaGraphNodeTypeMemset ||
           work->type == cudaGraphNodeTypeMemFree ||
           (work->type == cudaGraphNodeTypeKernel && !work->library_function);
}

/* A copy in a legacy stream that reaches another device is ordered with all the work of both. */
static bool follow_owner(const ww_queue *queue, const void *pointer) {
    const ww_region *region = ww_region_holding(pointer, 1);
    if (!region || region->device == queue->device->ordinal)
        return false;
    ww_host_follows_device(&ww_runtime.devices[region->device]);
    ww_host_follows_device(queue->device);
    return true;
}

static bool follow_peers(const ww_queue *queue, const ww_work *work) {
    if (work->type != cudaGraphNodeTypeMemcpy || queue != queue->device->legacy ||
        ww_runtime.settings.device_count == 1)
        return false;
    bool to_peer = follow_owner(queue, work->copy.to.pointer);
    return follow_owner(queue, work->copy.from.pointer) || to_peer;
}

uint32_t ww_watch_work(ww_queue *queue, const ww_work *work) {
    if (!ww_checks_host() || last_tick == UINT32_MAX)
        return 0;
    bool between_devices = follow_peers(queue, work);
    join(&queue->clock, &host);
    queue->clock.ticks[queue->lane] = ++last_tick;
    publish(queue);
    unsigned kinds = work->type == cudaGraphNodeTypeKernel ? ww_watch_parameters(work) : 0;
    bool signals = work->type == cudaGraphNodeTypeHost || kinds >> cudaMemoryTypeHost & 1;
    uint32_t ticket = 0;
    if (!ww_runtime.settings.no_checks) {
        ww_watch_pinned(queue, work);
        bool has_result =
            touches_memory(work) && ww_wants_result(work, kinds >> cudaMemoryTypeManaged & 1);
        if (has_result || (concurrent && touches_memory(work)))
            ticket = ww_log_work(queue, &host, work);
        if (has_result)
            ww_watch_result(queue, work, ticket);
    }
    if (signals || between_devices)
        ww_host_follows(&queue->clock);
    return ticket;
}

void ww_watch_graph(ww_graph_watch *watch, ww_queue *queue, const ww_graph *graph) {
    watch->nodes = NULL;
    if (!ww_checks_host() || ww_graph_is_chain(graph))
        return;
    concurrent = true;
    *watch = (ww_graph_watch){queue->clock, queue->clock,
                              ww_heap_alloc(graph->nodes.count * sizeof(ww_clock)), queue->lane};
}

void ww_watch_node_begin(ww_graph_watch *watch, ww_queue *queue, const ww_node *node) {
    if (!watch->nodes)
        return;
    queue->clock = watch->start;
    queue->lane = WW_STREAM_LANES + node->index % WW_GRAPH_LANES;
    for (size_t i = 0; i < node->dependencies.count; i++)
        join(&queue->clock, &watch->nodes[node->dependencies.items[i].node->index]);
}

void ww_watch_node_end(ww_graph_watch *watch, ww_queue *queue, const ww_node *node) {
    if (!watch->nodes)
        return;
    watch->nodes[node->index] = queue->clock;
    join(&watch->end, &queue->clock);
}

void ww_watch_graph_end(ww_graph_watch *watch, ww_queue *queue) {
    if (!watch->nodes)
        return;
    queue->clock = watch->end;
    queue->lane = watch->lane;
    free(watch->nodes);
}
