/* The one way into a stream, and the work that is a function on the host. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/quick/quick.h"
#include "capture/cudart/timing/timing.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BRIEF_BYTES = 256 << 10 };

/* Work that owns its payload, on its way to another thread. */
typedef struct {
    ww_work work;
    _Alignas(16) uint8_t payload[];
} task;

static atomic_size_t queued_payload_bytes;

size_t ww_queued_payload_bytes(void) {
    return queued_payload_bytes;
}

static task *create_task(const ww_work *work) {
    task *created = malloc(sizeof *created + work->payload_bytes);
    if (!created)
        return NULL;
    created->work = *work;
    queued_payload_bytes += work->payload_bytes;
    if (work->payload_bytes)
        created->work.payload = memcpy(created->payload, work->payload, work->payload_bytes);
    return created;
}

static void call_program(cudaHostFn_t function, void *context) {
    ww_flush_device_output();
    ww_set_in_callback(true);
    function(context);
    ww_set_in_callback(false);
}

void ww_perform(const ww_work *work) {
    if (work->type == cudaGraphNodeTypeHost) {
        call_program(work->host.fn, work->host.userData);
        return;
    }
    ww_begin_touching(work);
    if (ww_is_quick() && ww_quick_perform(work)) {
        ww_end_touching(work);
        return;
    }
    if (!ww_quick_host_is_stale())
        ww_compare_copy(work);
    if (work->type == cudaGraphNodeTypeMemcpy)
        ww_perform_copy(&work->copy, work->payload);
    else if (work->type == cudaGraphNodeTypeMemset)
        ww_perform_fill(&work->fill);
    else
        work->library_function(work->payload);
    ww_end_touching(work);
}

static void run_task(void *context) {
    task *queued = context;
    if (!ww_work_failure())
        ww_perform(&queued->work);
    queued_payload_bytes -= queued->work.payload_bytes;
    free(queued);
}

static bool is_brief(const ww_work *work) {
    const ww_copy *copy = &work->copy;
    const ww_fill *fill = &work->fill;
    if (work->type == cudaGraphNodeTypeMemcpy)
        return copy->width_bytes * copy->height * copy->depth <= BRIEF_BYTES;
    if (work->type == cudaGraphNodeTypeMemset)
        return fill->width * fill->element_bytes * fill->height * fill->depth <= BRIEF_BYTES;
    return work->library.bytes && work->library.bytes + work->library.flops <= BRIEF_BYTES;
}

static cudaError_t issue_task(ww_queue *queue, const ww_work *work) {
    task *created = create_task(work);
    if (!created)
        return cudaErrorMemoryAllocation;
    ww_watch_work(queue, work);
    ww_time_work(queue, &created->work);
    if (work->type == cudaGraphNodeTypeHost)
        ww_stream_call_host(queue->stream, run_task, created);
    else
        ww_stream_call(queue->stream, run_task, created, is_brief(work));
    return cudaSuccess;
}

cudaError_t ww_issue(ww_queue *queue, const ww_work *work) {
    switch (work->type) {
    case cudaGraphNodeTypeKernel:
        return work->library_function ? issue_task(queue, work) : ww_issue_launch(queue, work);
    case cudaGraphNodeTypeMemcpy:
    case cudaGraphNodeTypeMemset:
    case cudaGraphNodeTypeHost:
        return issue_task(queue, work);
    case cudaGraphNodeTypeGraph:
        return ww_issue_graph(queue, work->child);
    case cudaGraphNodeTypeWaitEvent:
        return ww_issue_event_wait(queue, work->event);
    case cudaGraphNodeTypeEventRecord:
        return ww_issue_event_record(queue, work->event);
    case cudaGraphNodeTypeMemAlloc:
        return ww_issue_allocation(work);
    case cudaGraphNodeTypeMemFree:
        return ww_issue_free(queue, work);
    default:
        return cudaSuccess;
    }
}

cudaError_t ww_submit(cudaStream_t stream, const ww_work *work) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    if (queue->capture)
        return ww_capture_work(queue, work);
    WW_TRY(ww_order(queue));
    return ww_issue(queue, work);
}

cudaError_t ww_queue_function(cudaStream_t stream, void (*function)(const void *context),
                              const void *context, size_t context_bytes, ww_library_cost cost) {
    return ww_submit(stream, &(ww_work){.type = cudaGraphNodeTypeKernel,
                                        .library_function = function,
                                        .library = cost,
                                        .payload = (void *)context,
                                        .payload_bytes = context_bytes});
}

WW_API_PTSZ(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *context),
            (stream, function, context)) {
    if (!function)
        return cudaErrorInvalidValue;
    return ww_submit(stream,
                     &(ww_work){.type = cudaGraphNodeTypeHost, .host = {function, context}});
}

typedef struct {
    cudaStreamCallback_t function;
    cudaStream_t stream;
    void *context;
} callback;

static void tell_callback(void *context) {
    const callback *told = context;
    told->function(told->stream, ww_work_failure(), told->context);
}

/* Unlike a host function, a callback runs after a failure too, and is told of it. */
static void run_callback(void *context) {
    call_program(tell_callback, context);
    free(context);
}

WW_API_PTSZ(cudaStreamAddCallback,
            (cudaStream_t stream, cudaStreamCallback_t function, void *context, unsigned flags),
            (stream, function, context, flags)) {
    ww_queue *queue;
    if (!function || flags)
        return cudaErrorInvalidValue;
    WW_TRY(ww_find_queue(stream, &queue));
    WW_TRY(ww_order(queue));
    callback *queued = ww_heap_alloc(sizeof *queued);
    *queued = (callback){function, stream, context};
    ww_watch_work(queue, &(ww_work){.type = cudaGraphNodeTypeHost});
    ww_stream_call_host(queue->stream, run_callback, queued);
    return cudaSuccess;
}
