/* The way in. The driver calls InitializeInjection as it starts; that subscribes to the functions
 * that have a hook, and to no others, so that the rest cost the program nothing.
 *
 * The runtime's functions are watched only for their names. Its launches are not, since a second
 * pair of callbacks would slow every one of them. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/cupti/activities.h"
#include "capture/cupti/steps.h"
#include "capture/cupti/streams.h"
#include "capture/cupti/turns.h"
#include "capture/cupti/window.h"
#include "capture/recorder_state.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CALLBACK_IDS = 2048 };

static struct {
    const ww_hook *hook;
    bool per_thread;
    const char *runtime_name;
} by_id[MAX_CALLBACK_IDS];

static _Thread_local struct {
    const char *runtime_function;
    unsigned depth; /* of the driver's calls; only the outermost is traced */
    uint64_t start_ns;
} thread;

static pid_t traced_process;

static void on_driver_call(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const ww_hook *hook = by_id[id].hook;
    ww_traced_call call = {.data = data,
                           .function = thread.runtime_function ?: hook->name,
                           .per_thread = by_id[id].per_thread};
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (thread.depth++)
            return;
        if (hook->enter)
            hook->enter(&call);
        thread.start_ns = ww_clock_ns();
    } else if (thread.depth && !--thread.depth) {
        call.start_ns = thread.start_ns;
        call.end_ns = ww_clock_ns();
        call.status = *(const CUresult *)data->functionReturnValue;
        if (hook->leave && (call.status == CUDA_SUCCESS || hook->also_failures))
            hook->leave(&call);
    }
}

static void on_callback(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data) {
    (void)context;
    if (ww_session_busy || id >= MAX_CALLBACK_IDS)
        return;
    int saved_errno = errno;
    ww_session_busy = true;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && by_id[id].hook) {
        on_driver_call(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
        bool enters = ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
        thread.runtime_function = enters ? by_id[id].runtime_name : NULL;
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        CUcontext changed = ((const CUpti_ResourceData *)data)->context;
        if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
            ww_steps_restart_clock();
        else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
            ww_context_forget(changed);
    }
    ww_session_busy = false;
    errno = saved_errno;
}

static const ww_hook *find_hook(const char *name, size_t length) {
    const ww_hook *const tables[] = {ww_call_hooks, ww_image_hooks, ww_kernel_hooks,
                                     ww_stream_hooks, ww_window_hooks};
    for (size_t i = 0; i < WW_COUNT_OF(tables); i++)
        for (const ww_hook *hook = tables[i]; hook->name; hook++)
            if (strncmp(hook->name, name, length) == 0 && !hook->name[length])
                return hook;
    return NULL;
}

static void hook_driver_function(CUpti_SubscriberHandle subscriber, CUpti_CallbackId id) {
    const char *name = NULL;
    if (ww_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) || !name)
        return;
    by_id[id].per_thread = ww_ends_with(name, "_ptsz") || ww_ends_with(name, "_ptds");
    by_id[id].hook = find_hook(name, strlen(name) - (by_id[id].per_thread ? strlen("_ptsz") : 0));
    if (by_id[id].hook)
        ww_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

/* CUPTI's name is like "cudaMemcpy_ptds_v7000". */
static void name_runtime_function(CUpti_SubscriberHandle subscriber, CUpti_CallbackId id) {
    static const char *const PARTS[] = {"Malloc",     "Free",        "cudaHost",    "Memcpy",
                                        "Memset",     "Synchronize", "EventRec",    "EventElapsed",
                                        "WaitEvent",  "Prefetch",    "GraphLaunch", "HostFunc",
                                        "AddCallback"};
    const char *name = NULL;
    if (ww_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, id, &name) || !name)
        return;
    for (size_t i = 0; i < WW_COUNT_OF(PARTS) && !by_id[id].runtime_name; i++)
        if (strstr(name, PARTS[i])) {
            by_id[id].runtime_name = ww_arena_strndup(&ww_session.arena, name, strcspn(name, "_"));
            ww_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
        }
}

/* A copy that the program has loaded already, as PyTorch does, is the one to use. */
static bool open_cupti(ww_error *err) {
    const char *path = ww_session.settings.cupti_path ?: WW_CUPTI_SONAME;
    void *library = dlopen(WW_CUPTI_SONAME, RTLD_LAZY | RTLD_NOLOAD) ?: dlopen(path, RTLD_LAZY);
    if (!library)
        return ww_error_set(err, "%s", dlerror());
#define WW_FUNCTION(name)                                                                          \
    if (!(ww_cupti.name = dlsym(library, #name)))                                                  \
        return ww_error_set(err, "%s lacks " #name, path);
#include "capture/cupti/cupti.def"
    return true;
}

static bool subscribe(ww_error *err) {
    CUpti_SubscriberHandle subscriber;
    CUptiResult status = ww_cupti.cuptiSubscribe(&subscriber, on_callback, NULL);
    if (status == CUPTI_SUCCESS)
        status = ww_activities_start();
    if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return ww_error_set(err, "another profiler is attached to the program");
    if (status != CUPTI_SUCCESS) {
        const char *name = "an unknown error";
        ww_cupti.cuptiGetResultString(status, &name);
        return ww_error_set(err, "CUPTI failed with %s", name);
    }
    for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_IDS; id++) {
        hook_driver_function(subscriber, id);
        name_runtime_function(subscriber, id);
    }
    ww_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    ww_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                 CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    return true;
}

/* The child of a fork inherits this, but not the driver. */
static void finish(void) {
    if (getpid() != traced_process)
        return;
    ww_session_busy = true;
    ww_steps_exit();
    ww_activities_finish();
    ww_share_gpu();
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void) {
    ww_error err;
    ww_session_start();
    ww_recorder *recorder = traced_process ? NULL : ww_recorder_lock();
    if (!recorder)
        return 1;
    ww_record_writer_process(recorder->writer)->on_gpu = true;
    ww_recorder_unlock();
    traced_process = getpid();
    if (!ww_driver_open(&err) || !open_cupti(&err) || !subscribe(&err))
        ww_recorder_problem(WW_RECORDER_UNSUPPORTED,
                            "cannot measure on the GPU: %s; `--backend cpu` needs no GPU",
                            err.message);
    else if (atexit(finish) == 0)
        ww_window_watch_limits();
    return 1;
}
