/* The way into and out of every call, and the start of the runtime at the first call that needs a
 * device. As with CUDA, the child of a process that has started the runtime cannot use it. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/kernels.h"
#include "capture/cudart/timing/timing.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

ww_runtime_state ww_runtime;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { NOT_STARTED, RUNNING, FAILED } stage;

static _Thread_local struct {
    ww_call *innermost, *outermost;
    unsigned lock_depth;
    cudaError_t last_error;
    bool in_callback;
} thread;

static unsigned calls_under_way; /* outermost ones, in all threads */

void ww_lock(void) {
    if (!thread.lock_depth++)
        pthread_mutex_lock(&lock);
}

void ww_unlock(void) {
    if (!--thread.lock_depth)
        pthread_mutex_unlock(&lock);
}

void ww_without_lock(void (*function)(void *), void *context) {
    unsigned depth = thread.lock_depth;
    thread.lock_depth = 0;
    pthread_mutex_unlock(&lock);
    function(context);
    pthread_mutex_lock(&lock);
    thread.lock_depth = depth;
}

void ww_set_in_callback(bool inside) {
    thread.in_callback = inside;
}

bool ww_is_in_callback(void) {
    return stage == RUNNING && thread.in_callback;
}

bool ww_may_wait(void) {
    return stage == RUNNING && !thread.in_callback && !thread.outermost;
}

static void enter_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (thread.lock_depth)
        pthread_mutex_lock(&lock);
    if (stage != NOT_STARTED)
        stage = FAILED;
}

static const ww_resources *resources_of(const ww_launch *launch) {
    const ww_launch_context *context = launch->context;
    return ww_resources_with_trials(context->modules, launch, &ww_runtime.gpu);
}

static void configure(void) {
    ww_settings settings = ww_runtime.settings = ww_settings_read();
    __atomic_store_n(&ww_runtime.memory, ww_memory_create(), __ATOMIC_RELEASE);
    ww_recorder_start(&(ww_recorder_options){
        .memory = ww_runtime.memory,
        .directory = settings.record_folder,
        .analyse = !settings.no_analysis,
        .kernel_pattern = settings.kernel_pattern,
        .analysis = {.worker_count = settings.thread_count,
                     .no_fast_paths = settings.no_fast_paths,
                     .no_checks = settings.no_checks,
                     .no_value_checks = settings.quick},
        .window = ww_window_options_of(&settings),
        .is_quick = settings.quick,
        .resources_of = resources_of,
        .take_host_ns = ww_host_clock_split,
    });
    pthread_atfork(NULL, NULL, enter_child);
}

void ww_configure(void) {
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure);
}

static bool start(ww_error *err) {
    const ww_settings *settings = &ww_runtime.settings;
    const char *gpu_name = settings->gpu ? settings->gpu : ww_gpu_for_images();
    if (!ww_gpu_load(gpu_name, &ww_runtime.gpu, err))
        return false;
    ww_recorder_gpu(gpu_name);
    if (!ww_runtime.memory)
        return ww_error_set(err, "cannot reserve addresses for device memory; raise `ulimit -v`");
    ww_engine_options options = {.worker_count = settings->thread_count,
                                 .no_fast_paths = settings->no_fast_paths,
                                 .hooks = ww_launch_hooks};
    ww_runtime.engine = ww_engine_create(ww_runtime.memory, &options);
    ww_runtime.devices = ww_heap_alloc(settings->device_count * sizeof(ww_device));
    for (unsigned i = 0; i < settings->device_count; i++)
        ww_device_init(&ww_runtime.devices[i], (int)i);
    ww_watch_host_accesses();
    ww_declare_kernels();
    ww_watch_limits();
    ww_watch_exit();
    return true;
}

static cudaError_t admit(unsigned flags) {
    if (flags & WW_CALL_NO_DEVICE)
        return cudaSuccess;
    if (stage == NOT_STARTED) {
        ww_error err;
        stage = FAILED;
        if (start(&err))
            stage = RUNNING;
        else
            ww_recorder_problem(WW_RECORDER_UNSUPPORTED, "%s", err.message);
    }
    if (stage == FAILED)
        return cudaErrorInitializationError;
    if (flags & WW_CALL_NO_CONTEXT)
        return cudaSuccess;
    return thread.in_callback ? cudaErrorNotPermitted : ww_runtime.sticky_error;
}

/* The recorder is called outside the lock, since it may need the dynamic loader's, which a thread
 * holds while it registers a library's kernels. */
cudaError_t ww_call_enter(ww_call *call, const char *function, unsigned flags) {
    ww_configure();
    *call = (ww_call){.function = function, .flags = flags, .outer = thread.innermost};
    thread.innermost = call;
    if (!call->outer) {
        ww_host_clock_stop();
        thread.outermost = call;
        call->origin = ww_recorder_origin();
    }
    ww_lock();
    calls_under_way += !call->outer;
    ww_open_results();
    return admit(flags);
}

bool ww_other_calls_are_under_way(void) {
    return calls_under_way > 1;
}

int ww_call_leave(ww_call *call, int status) {
    if (!call->outer) {
        ww_close_results();
        calls_under_way--;
    }
    bool may_help = stage == RUNNING && !thread.in_callback;
    ww_unlock();
    thread.innermost = call->outer;
    if (call->outer)
        return status;
    if (may_help && !thread.lock_depth)
        ww_engine_help(ww_runtime.engine, status == cudaErrorNotReady);
    if (!thread.lock_depth)
        ww_give_way_to_exit();
    thread.outermost = NULL;
    const char *error = NULL;
    if (status && call->flags & WW_CALL_LIBRARY) {
        error = "an error status";
    } else if (status && status != cudaErrorNotReady && !(call->flags & WW_CALL_READS_ERROR)) {
        thread.last_error = status;
        error = cudaGetErrorName(status);
    }
    if (error)
        ww_watch_failure(call, status);
    ww_recorder_call(call->origin, call->function, call->size_bytes, error);
    ww_host_clock_resume(status == cudaErrorNotReady);
    return status;
}

ww_call *ww_call_current(void) {
    return thread.outermost;
}

cudaError_t ww_call_unsupported(const char *format, ...) {
    ww_error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.message, sizeof what.message, format, arguments);
    va_end(arguments);
    ww_recorder_problem(WW_RECORDER_UNSUPPORTED, "%s: %s", thread.outermost->function,
                        what.message);
    thread.outermost->unsupported = true;
    return cudaErrorNotSupported;
}

ww_memory *ww_runtime_memory(void) {
    return __atomic_load_n(&ww_runtime.memory, __ATOMIC_ACQUIRE);
}

WW_API_WITH(WW_CALL_NO_DEVICE | WW_CALL_READS_ERROR, cudaPeekAtLastError, (void), ()) {
    ww_errors_were_read();
    return thread.last_error;
}

WW_API_WITH(WW_CALL_NO_DEVICE | WW_CALL_READS_ERROR, cudaGetLastError, (void), ()) {
    cudaError_t error = thread.last_error;
    thread.last_error = cudaSuccess;
    ww_errors_were_read();
    return error;
}
