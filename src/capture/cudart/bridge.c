/* The runtime's side of the bridge to the stand-ins for libraries (capture/library/bridge.h). */
#include "capture/library/bridge.h"
#include "base/arena.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/runtime.h"
#include "capture/recorder.h"

#include <stdlib.h>
#include <string.h>

/* The pointer that the thread's last look-up did not find, or NULL. */
static _Thread_local const void *missed;

static void *locate(const void *pointer, uint64_t *available_bytes) {
    ww_memory *memory = ww_runtime_memory();
    const ww_region *region = memory ? ww_memory_find(memory, (uintptr_t)pointer) : NULL;
    missed = region ? NULL : pointer;
    if (!region)
        return NULL;
    uint64_t offset = (uintptr_t)pointer - region->address;
    *available_bytes = region->size_bytes - offset;
    return region->host + offset;
}

static void mark_written(const void *pointer, uint64_t size_bytes) {
    ww_region *region = ww_region_holding(pointer, size_bytes);
    if (region && size_bytes)
        ww_memory_mark_written(region, (uintptr_t)pointer - region->address, size_bytes);
}

static bool is_device_only(const void *pointer) {
    const ww_memory *memory = ww_runtime_memory();
    return memory && ww_memory_is_device_range(memory, (uintptr_t)pointer);
}

/* Freed memory and host memory have rules of their own. */
static bool blame_missed(const char *message) {
    ww_pointee at = ww_pointee_of(missed);
    if (at.kind == WW_POINTS_INTO_FREED)
        WW_BLAME(WW_MISTAKE_FREED_IN_CALL, &at.region, "%s", message);
    else if (at.kind == WW_POINTS_INTO_HOST)
        WW_BLAME(WW_MISTAKE_HOST_POINTER_IN_CALL, NULL, "%s", message);
    return at.kind == WW_POINTS_INTO_FREED || at.kind == WW_POINTS_INTO_HOST;
}

static void problem(ww_bridge_problem kind, const char *message) {
    static const ww_recorder_problem_kind kinds[] = {
        [WW_BRIDGE_UNSUPPORTED] = WW_RECORDER_UNSUPPORTED,
        [WW_BRIDGE_BAD_RANGE] = WW_RECORDER_BAD_RANGE,
        [WW_BRIDGE_REMARK] = WW_RECORDER_REMARK,
    };
    ww_call *call = ww_call_current();
    if (call && kind == WW_BRIDGE_BAD_RANGE && ww_checks_host() && missed && blame_missed(message))
        return;
    if (call) {
        call->explained |= kind == WW_BRIDGE_BAD_RANGE;
        call->unsupported |= kind == WW_BRIDGE_UNSUPPORTED;
    }
    ww_recorder_problem_at(call ? call->origin : ww_recorder_origin(), kinds[kind], message);
}

static _Thread_local ww_call library_call;

/* Handles and settings still work after a sticky error. Work does not. */
static bool enter(const char *function) {
    missed = NULL;
    return !ww_call_enter(&library_call, function, WW_CALL_LIBRARY | WW_CALL_NO_CONTEXT);
}

static int leave(int status) {
    return ww_call_leave(&library_call, status);
}

static unsigned worker_count(void) {
    return ww_runtime.settings.thread_count;
}

static const ww_handle_kind handle_kinds[] = {[WW_BRIDGE_BLAS] = WW_HANDLE_BLAS,
                                              [WW_BRIDGE_BLAS_LT] = WW_HANDLE_BLAS_LT,
                                              [WW_BRIDGE_FFT] = WW_HANDLE_FFT,
                                              [WW_BRIDGE_RANDOM] = WW_HANDLE_RANDOM};

static void *handle_create(ww_bridge_owner owner, void *object) {
    return ww_handle_create(handle_kinds[owner], object);
}

static void *handle_object(ww_bridge_owner owner, const void *handle) {
    return ww_handle_object(handle_kinds[owner], handle);
}

static void handle_hide(const void *handle) {
    ww_lock();
    ww_life *life = ww_handle_life(handle);
    if (life)
        life->function = NULL;
    ww_unlock();
}

typedef struct {
    ww_bridge_work *work;
    uint32_t origin;
    max_align_t context[];
} queued_work;

static void run_queued(const void *context) {
    const queued_work *queued = context;
    ww_error err;
    if (queued->work(queued->context, &err))
        return;
    ww_recorder_problem_at(queued->origin, WW_RECORDER_BAD_RANGE, err.message);
    ww_fail_work(cudaErrorIllegalAddress);
}

static cudaError_t queue(cudaStream_t stream, ww_bridge_work *work, const void *context,
                         size_t context_bytes, uint64_t flops, uint64_t bytes) {
    WW_TRY(ww_runtime.sticky_error);
    queued_work *queued = ww_heap_alloc(sizeof *queued + context_bytes);
    queued->work = work;
    queued->origin = ww_call_current()->origin;
    memcpy(queued->context, context, context_bytes);
    cudaError_t status =
        ww_queue_function(stream, run_queued, queued, sizeof *queued + context_bytes,
                          (ww_library_cost){ww_call_current()->function, flops, bytes});
    free(queued);
    return status;
}

static cudaError_t copy(cudaStream_t stream, const ww_bridge_copy *rows) {
    WW_TRY(ww_runtime.sticky_error);
    ww_copy box = {.to = {rows->to, rows->to_pitch_bytes, 0},
                   .from = {rows->from, rows->from_pitch_bytes, 0},
                   .width_bytes = rows->width_bytes,
                   .height = rows->height,
                   .depth = 1,
                   .kind = cudaMemcpyDefault};
    return ww_queue_copy(&box, stream, rows->asynchronous ? WW_ASYNCHRONOUS : WW_SYNCHRONOUS);
}

static const ww_bridge bridge = {
    .locate = locate,
    .mark_written = mark_written,
    .is_device_only = is_device_only,
    .problem = problem,
    .library_work = ww_recorder_library_work,
    .range_push = ww_recorder_range_push,
    .range_pop = ww_recorder_range_pop,
    .range_start = ww_recorder_range_start,
    .range_end = ww_recorder_range_end,
    .mark = ww_recorder_mark,
    .handle_hide = handle_hide,
    .errors_were_read = ww_errors_were_read,
    .enter = enter,
    .leave = leave,
    .worker_count = worker_count,
    .without_lock = ww_without_lock,
    .handle_create = handle_create,
    .handle_object = handle_object,
    .handle_destroy = ww_handle_destroy,
    .queue = queue,
    .copy = copy,
    .finish_stream = ww_finish_stream,
    .finish_device = cudaDeviceSynchronize,
    .allocate = cudaMalloc,
    .release = cudaFree,
};

WW_EXPORT ww_bridge_function warpwise_bridge;

/* A range may be pushed before the first call of CUDA, so the recorder is started here. */
const ww_bridge *warpwise_bridge(uint32_t version) {
    ww_configure();
    return version == WW_BRIDGE_VERSION ? &bridge : NULL;
}
