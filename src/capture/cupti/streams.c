/* Streams are numbered as they are first seen. A handle that is used again after its stream was
 * destroyed keeps its number, so the tables do not grow with a program that makes streams in a
 * loop.
 */
#include "capture/cupti/streams.h"

#include "capture/cupti/describe.h"
#include "capture/cupti/sampler.h"

#include <string.h>

typedef struct {
    uint32_t number;
    bool live, non_blocking;
} known_stream;

static ww_map contexts, streams;
static _Atomic uint32_t stream_count;
static _Atomic int capture_count;

/* With the GPU backend, a GPU that the user names describes this one. */
static void describe_gpu(CUdevice device) {
    ww_arena arena = {0};
    ww_error err;
    ww_gpu gpu;
    const ww_settings *settings = &ww_session.settings;
    const char *name =
        settings->gpu ?: ww_describe_device(&arena, device, settings->record_folder, &err);
    bool known = name && ww_gpu_load(name, &gpu, &err);
    ww_session_lock();
    if (!known) {
        ww_recorder_problem(WW_RECORDER_REMARK, "%s", err.message);
    } else if (!ww_session.gpu.sm_count) {
        ww_session.gpu = gpu;
        ww_recorder_gpu(name);
    } else if (strcmp(gpu.name, ww_session.gpu.name) != 0) {
        ww_recorder_problem(WW_RECORDER_REMARK,
                            "the program also used the %s; occupancy and gains are for the %s",
                            gpu.name, ww_session.gpu.name);
    }
    ww_session_unlock();
    ww_arena_release(&arena);
}

ww_context *ww_context_of(const ww_traced_call *call) {
    ww_context found = {.handle = call->data->context};
    ww_session_lock();
    ww_context *context = ww_session_find(&contexts, found.handle);
    ww_session_unlock();
    if (context)
        return context;
    if (found.handle && ww_driver.cuCtxGetDevice(&found.device) == CUDA_SUCCESS)
        describe_gpu(found.device);
    ww_session_lock();
    context = ww_arena_copy(&ww_session.arena, &found, sizeof found);
    ww_session_keep(&contexts, found.handle, context);
    ww_session_unlock();
    return context;
}

void ww_context_forget(CUcontext handle) {
    ww_session_lock();
    ww_session_keep(&contexts, handle, NULL);
    ww_session.generation++;
    ww_session_unlock();
}

CUstream ww_stream_handle(const ww_traced_call *call, CUstream stream) {
    return stream ?: call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

static known_stream look_up(CUstream stream) {
    ww_session_lock();
    known_stream *entry = ww_session_find(&streams, stream);
    if (!entry) {
        entry = WW_NEW(&ww_session.arena, known_stream, 1);
        entry->number = ++stream_count;
        ww_session_keep(&streams, stream, entry);
    }
    known_stream known = *entry;
    ww_session_unlock();
    if (known.live)
        return known;
    unsigned flags = 0;
    known.live = ww_driver.cuStreamGetFlags(stream, &flags) == CUDA_SUCCESS;
    known.non_blocking = flags & CU_STREAM_NON_BLOCKING;
    ww_session_lock();
    *entry = known;
    ww_session_unlock();
    return known;
}

void ww_stream_describe(const ww_traced_call *call, const ww_context *context, CUstream stream,
                        ww_record_activity *activity) {
    static _Thread_local uint32_t own_number;
    activity->device = context->device;
    stream = ww_stream_handle(call, stream);
    if (stream == CU_STREAM_PER_THREAD) {
        activity->stream = own_number = own_number ?: ++stream_count;
    } else if (stream != CU_STREAM_LEGACY) {
        known_stream known = look_up(stream);
        activity->stream = known.number;
        activity->flags |= known.non_blocking ? WW_NON_BLOCKING : 0;
    }
}

bool ww_any_stream_is_capturing(void) {
    return capture_count > 0;
}

bool ww_stream_is_capturing(const ww_traced_call *call, CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    stream = ww_stream_handle(call, stream);
    return capture_count > 0 && stream != CU_STREAM_LEGACY &&
           ww_driver.cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A sample's calls would spoil a capture, so one that another thread is taking ends first. */
static void before_capture(const ww_traced_call *call) {
    (void)call;
    capture_count++;
    ww_sampler_await();
}

static void after_begin_capture(const ww_traced_call *call) {
    capture_count -= call->status != CUDA_SUCCESS;
}

static void after_end_capture(const ww_traced_call *call) {
    capture_count -= call->status == CUDA_SUCCESS ||
                     call->status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                     call->status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

WW_HOOK(after_destroy, cuStreamDestroy_v2) {
    ww_session_lock();
    known_stream *entry = ww_session_find(&streams, p->hStream);
    if (entry)
        entry->live = false;
    ww_session_unlock();
}

const ww_hook ww_stream_hooks[] = {
    {"cuStreamBeginCapture_v2", before_capture, after_begin_capture, true},
    {"cuStreamBeginCaptureToGraph", before_capture, after_begin_capture, true},
    {"cuStreamEndCapture", NULL, after_end_capture, true},
    {"cuStreamDestroy_v2", NULL, after_destroy, false},
    {0}};
