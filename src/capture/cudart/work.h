/* Work, and the streams that it goes into. Whatever can be queued is described by a ww_work, which
 * is also what a graph node holds. It is checked when it is described. ww_submit then either adds
 * it to the graph being captured, or orders it against the legacy stream and issues it. */
#pragma once

#include "capture/cudart/kernels.h"

typedef struct ww_graph ww_graph;
typedef struct ww_capture ww_capture;

typedef struct {
    ww_function *function;
    ww_dim3 grid, block;
    uint32_t dynamic_shared_bytes, resident_blocks;
    bool cooperative;
    int device;
} ww_kernel_work;

typedef struct {
    ww_copy_side to;
    size_t width, height, depth; /* the width is in elements */
    unsigned element_bytes, value;
} ww_fill;

typedef struct {
    enum cudaGraphNodeType type;
    /* A library's work passes for a kernel, and has this instead of `kernel`. */
    void (*library_function)(const void *payload);
    union {
        ww_kernel_work kernel;
        ww_library_cost library;
        ww_copy copy;
        ww_fill fill;
        struct cudaHostNodeParams host;
        cudaEvent_t event;
        void *pointer; /* to allocate or free */
        ww_graph *child;
    };
    /* A kernel's parameters, a library's context, or the staged source of a copy. */
    void *payload;
    size_t payload_bytes;
    bool synchronous; /* a copy or a fill that was not asked for as ...Async */
    /* Of an issued copy, or NULL: its step, and where an upload's bytes were downloaded from. */
    ww_record_step *step;
    const void *source;
} ww_work;

typedef WW_VEC(cudaGraphNode_t) ww_node_handles;

/* The attributes of a stream or a kernel node. They are hints, and are only remembered. */
typedef WW_VEC(cudaLaunchAttribute) ww_hints;

/* A CUDA stream. */
struct ww_queue {
    ww_stream *stream;
    cudaStream_t handle;
    ww_device *device;
    uint32_t id; /* 0 for a legacy stream */
    unsigned flags;
    bool built_in;
    size_t index;             /* in its device's `queues` */
    size_t ahead_place;       /* in its `ahead_of_legacy`, from 1; 0 when it is not there */
    uint64_t legacy_position; /* how much of the legacy stream it has awaited */
    ww_clock clock;
    unsigned lane;
    ww_hints hints;
    ww_capture *capture;
    ww_node_handles capture_tail; /* what the next captured node depends on */
};

/* streams.c and ordering.c */

cudaError_t ww_find_queue(cudaStream_t stream, ww_queue **queue);
void ww_destroy_queues(ww_device *device);
cudaLaunchAttributeValue *ww_hint(ww_hints *hints, cudaLaunchAttributeID id);
void ww_hints_copy(ww_hints *to, const ww_hints *from);

static inline bool ww_is_blocking(const ww_queue *queue) {
    return !(queue->flags & cudaStreamNonBlocking);
}

/* Makes what is queued next wait as the legacy stream demands. Fails while capturing. */
cudaError_t ww_order(ww_queue *queue);
/* The points that a wait for the stream must see reached. */
cudaError_t ww_mark_queue(ww_queue *queue, ww_markers *markers);
/* Takes a stream that is being destroyed out of its device's lists. */
void ww_retire_queue(ww_queue *queue);
/* Runs the function on a thread of its own, once all that is queued now has finished. */
void ww_after_queued_work(void (*function)(void *), void *context);

/* work.c */

cudaError_t ww_submit(cudaStream_t stream, const ww_work *work);
/* Puts work into a stream that has been ordered already. */
cudaError_t ww_issue(ww_queue *queue, const ww_work *work);

/* Does anything but a launch that a stream would hand to another thread. Needs no lock. */
void ww_perform(const ww_work *work);
/* What the copies and library calls that are queued hold. */
size_t ww_queued_payload_bytes(void);

/* Each kind of work, in its own file. */

enum { WW_MAX_PARAMETER_BYTES = 32768 };

typedef struct {
    dim3 grid, block;
    uint32_t dynamic_shared_bytes; /* CUDA drops the upper bits too */
    void **arguments, **extra;
    bool cooperative;
} ww_launch_request;

/* The work's payload is valid until the next description, while the lock is held. */
cudaError_t ww_describe_launch(ww_function *function, const ww_launch_request *request, int device,
                               ww_work *work);
cudaError_t ww_issue_launch(ww_queue *queue, const ww_work *work);
cudaError_t ww_apply_attribute(const cudaLaunchAttribute *attribute, ww_launch_request *request);

ww_copy ww_linear_copy(void *to, const void *from, size_t size_bytes, enum cudaMemcpyKind kind);
cudaError_t ww_copy_to_symbol(const void *symbol, const void *from, size_t size_bytes,
                              size_t offset, enum cudaMemcpyKind kind, ww_copy *copy);
cudaError_t ww_copy_from_symbol(void *to, const void *symbol, size_t size_bytes, size_t offset,
                                enum cudaMemcpyKind kind, ww_copy *copy);
cudaError_t ww_copy_of_3d(const struct cudaMemcpy3DParms *parameters, ww_copy *copy);
/* The bytes from the first of a box to its last, or SIZE_MAX when that overflows. */
size_t ww_span_bytes(ww_copy_side side, size_t width_bytes, size_t height, size_t depth);
/* Whether the range is mapped, and is the program's own memory. */
bool ww_is_pageable(const void *pointer, size_t size_bytes);
/* Whether a large range of host bytes has no pages yet, going by the one in its middle. */
bool ww_seems_untouched(const void *bytes, size_t size_bytes);
cudaError_t ww_check_copy(const ww_copy *copy);
cudaError_t ww_check_fill(const ww_fill *fill);
cudaError_t ww_queue_fill(const ww_fill *fill, cudaStream_t stream, ww_synchrony synchrony);
/* NULL when the program has freed the memory since it asked. Needs no lock. */
uint8_t *ww_bytes_of_side(const void *pointer, size_t span_bytes);
/* These two run on any thread, without the lock. `staged` replaces the source, unless NULL. */
void ww_perform_copy(const ww_copy *copy, const void *staged);
void ww_perform_fill(const ww_fill *fill);

cudaError_t ww_check_event(cudaEvent_t event);
cudaError_t ww_issue_event_record(ww_queue *queue, cudaEvent_t event);
cudaError_t ww_issue_event_wait(ww_queue *queue, cudaEvent_t event);
cudaError_t ww_record_event(cudaEvent_t event, cudaStream_t stream, unsigned flags);
void ww_destroy_events(ww_device *device);

/* The allocation is made now, and becomes live when the work is issued. */
cudaError_t ww_describe_allocation(int device, size_t size_bytes, ww_work *work);
cudaError_t ww_describe_free(void *pointer, ww_work *work);
cudaError_t ww_issue_allocation(const ww_work *work);
cudaError_t ww_issue_free(ww_queue *queue, const ww_work *work);
/* Counts the nodes that name a graph's allocation. */
void ww_hold_graph_allocation(void *pointer);
void ww_drop_graph_allocation(void *pointer);

cudaError_t ww_issue_graph(ww_queue *queue, const ww_graph *graph);

/* results.c: for `warpwise tune`. None needs the lock. */

void ww_keep_launch_results(const ww_launch *launch);
/* `to` is where the copy has put its bytes. */
void ww_keep_copied_results(const ww_copy *copy, const uint8_t *to);
void ww_keep_shared_results(void);

/* capture.c */

cudaError_t ww_capture_work(ww_queue *queue, const ww_work *work);
/* Invalidates the capture, if there is one, and returns `status`. */
cudaError_t ww_spoil_capture(ww_capture *capture, cudaError_t status);
/* For a call that would wait or allocate: fails as the capture modes demand. */
cudaError_t ww_check_unsafe_call(void);
/* Fails if a stream that this would wait for is being captured: any of the device's, or those that
 * its legacy stream waits for. */
cudaError_t ww_check_device_wait(const ww_device *device);
cudaError_t ww_check_legacy_use(const ww_device *device);
uint64_t ww_capture_id(const ww_capture *capture);
/* NULL once it has ended. */
ww_capture *ww_find_capture(uint64_t id);
/* Makes the stream's next node depend on these too, drawing the stream into the capture. */
cudaError_t ww_join_capture(ww_queue *queue, ww_capture *capture, const ww_node_handles *nodes);
/* For a stream that is being destroyed. */
void ww_leave_capture(ww_queue *queue);
