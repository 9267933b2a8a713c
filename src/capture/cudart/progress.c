/* What the host learns of queued work, and when. A launch leaves its output and its failure here
 * as it ends, on a worker. The program sees them only when it next waits or polls, so what it
 * prints and which call fails do not depend on how fast the emulator happens to be. */
#include "base/text.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/quick/quick.h"
#include "capture/cudart/timing/timing.h"
#include "capture/interrupt.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_HELD_BYTES = 8 << 20, /* more output than this is not held back for the next wait */
    PATIENCE_MS = 500         /* at exit, with work that is waiting for the program */
};

static _Atomic(cudaError_t) failure;

static struct {
    pthread_mutex_t lock;
    ww_text output, error_output;
    atomic_bool any;
} held = {.lock = PTHREAD_MUTEX_INITIALIZER};

static cudaError_t error_for(ww_launch_status status) {
    switch (status) {
    case WW_LAUNCH_DONE:
    case WW_LAUNCH_SKIPPED:
        return cudaSuccess;
    case WW_LAUNCH_ILLEGAL_ADDRESS:
    case WW_LAUNCH_STACK_OVERFLOW:
    case WW_LAUNCH_INVALID_FREE:
        return cudaErrorIllegalAddress;
    case WW_LAUNCH_MISALIGNED_ADDRESS:
        return cudaErrorMisalignedAddress;
    case WW_LAUNCH_ASSERTED:
        return cudaErrorAssert;
    case WW_LAUNCH_DEADLOCK:
    case WW_LAUNCH_STOPPED:
        return cudaErrorLaunchTimeout;
    case WW_LAUNCH_UNSUPPORTED:
        return cudaErrorNotSupported;
    default:
        return cudaErrorLaunchFailure;
    }
}

static void write_out(ww_text *text, FILE *file) {
    if (!text->length)
        return;
    fwrite(text->bytes, 1, text->length, file);
    fflush(file);
    ww_text_release(text);
    *text = (ww_text){0};
}

void ww_flush_device_output(void) {
    if (!held.any)
        return;
    pthread_mutex_lock(&held.lock);
    write_out(&held.output, stdout);
    write_out(&held.error_output, stderr);
    held.any = false;
    pthread_mutex_unlock(&held.lock);
}

static void hold_output(const ww_launch_result *result) {
    pthread_mutex_lock(&held.lock);
    if (result->output_bytes)
        ww_text_append(&held.output, result->output, result->output_bytes);
    if (result->error_output_bytes)
        ww_text_append(&held.error_output, result->error_output, result->error_output_bytes);
    held.any = true;
    if (held.output.length > MAX_HELD_BYTES)
        write_out(&held.output, stdout);
    pthread_mutex_unlock(&held.lock);
}

void ww_fail_work(cudaError_t error) {
    cudaError_t none = cudaSuccess;
    atomic_compare_exchange_strong(&failure, &none, error);
}

static ww_observer *begin_launch(const ww_launch *launch) {
    const ww_launch_context *context = launch->context;
    ww_interrupt_launch_began();
    ww_begin_touching(launch);
    if (!ww_runtime.settings.quick)
        ww_memory_expect_launch(ww_runtime.memory, launch->parameters,
                                launch->kernel->parameter_bytes,
                                ww_dim3_volume(launch->grid) * ww_dim3_volume(launch->block));
    bool is_unwatched = context->tag.window == WW_NO_WINDOW || ww_quick_skips(launch);
    return is_unwatched ? NULL : ww_recorder_launch_begin(launch);
}

static void end_launch(const ww_launch *launch, ww_observer *observer,
                       const ww_launch_result *result) {
    const ww_launch_context *context = launch->context;
    ww_footprint footprint = {0};
    bool followed = observer && launch->wants_footprint;
    if (followed)
        ww_analysis_footprint(ww_analysis_of(observer), &footprint);
    ww_launch_status status = result->status;
    ww_recorded_launch ended =
        launch->sample
            ? ww_quick_end(launch, observer, result, followed ? &footprint : NULL, &status)
            : ww_recorder_launch_end(launch, observer, result, context->tag);
    ww_time_launch_end(launch, followed ? &footprint : NULL, ended.shape, ended.ns);
    ww_log_launch_end(launch, &footprint);
    ww_keep_launch_results(launch);
    ww_end_touching(launch);
    ww_interrupt_launch_ended();
    if (result->output_bytes || result->error_output_bytes)
        hold_output(result);
    if (error_for(status))
        ww_fail_work(error_for(status));
}

const ww_engine_hooks ww_launch_hooks = {
    .launch_begin = begin_launch, .launch_end = end_launch, .launch_prepare = ww_quick_prepare};

cudaError_t ww_work_failure(void) {
    return failure;
}

void ww_clear_failure(void) {
    failure = ww_runtime.sticky_error = cudaSuccess;
    ww_engine_resume(ww_runtime.engine);
}

cudaError_t ww_poll(bool reached) {
    ww_runtime.sticky_error = failure;
    if (reached || ww_runtime.sticky_error)
        ww_flush_device_output();
    if (ww_runtime.sticky_error)
        return ww_runtime.sticky_error;
    return reached ? cudaSuccess : cudaErrorNotReady;
}

static void wait_for_each(void *context) {
    const ww_markers *markers = context;
    for (size_t i = 0; i < markers->count; i++)
        ww_marker_wait(markers->items[i]);
}

static cudaError_t wait_for_all(ww_markers *markers) {
    ww_without_lock(wait_for_each, markers);
    ww_trim_pools();
    ww_keep_shared_results();
    return ww_poll(true);
}

cudaError_t ww_wait(ww_marker marker) {
    return wait_for_all(&(ww_markers){.items = &marker, .count = 1});
}

cudaError_t ww_wait_for_device(ww_device *device) {
    ww_markers markers = {0};
    ww_host_follows_device(device);
    ww_engine_mark(ww_runtime.engine, device->ordinal, &markers);
    cudaError_t status = wait_for_all(&markers);
    free(markers.items);
    return status;
}

cudaError_t ww_finish_stream(cudaStream_t stream) {
    ww_queue *queue;
    ww_markers markers = {0};
    WW_TRY(ww_find_queue(stream, &queue));
    WW_TRY(ww_mark_queue(queue, &markers));
    ww_queue as_it_was = *queue;
    cudaError_t status = wait_for_all(&markers);
    ww_time_order(WW_DOES_SYNC_STREAM, &as_it_was, 0, NULL);
    free(markers.items);
    return status;
}

/* Each image asks at exit, and the patience is spent only once. */
bool ww_drain(void) {
    static atomic_bool stalled;
    ww_host_clock_stop();
    if (ww_may_wait())
        stalled = !ww_engine_drain(ww_runtime.engine, stalled ? 0 : PATIENCE_MS);
    return !stalled;
}

/* A callback that exits cannot wait for its own stream. */
static void stop_launches(void) {
    ww_engine_halt(ww_runtime.engine);
    for (int ms = 0; ms < 10 * PATIENCE_MS && ww_interrupt_launch_is_running(); ms++)
        usleep(1000);
}

/* Like CUDA, this stops the kernels that would wait for ever, and drops the output that the program
 * has not waited for. */
__attribute__((destructor)) static void finish(void) {
    if (ww_is_in_callback())
        stop_launches();
    if (!ww_may_wait())
        return;
    if (!ww_drain()) {
        ww_engine_halt(ww_runtime.engine);
        ww_drain();
    }
    ww_time_exit();
    ww_report_leaks_last();
    if (held.any && held.output.length)
        ww_recorder_problem(WW_RECORDER_REMARK,
                            "the program ended without waiting for its kernels, so their printf "
                            "output was dropped, as on a GPU: call cudaDeviceSynchronize first");
}
