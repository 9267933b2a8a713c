/* The state of the GPU backend in one process, and its way to NVTX. */
#include "capture/cupti/session.h"

#include "capture/cupti/steps.h"
#include "capture/library/bridge.h"
#include "capture/recorder_state.h"

#include <pthread.h>

ww_cupti_functions ww_cupti;
ww_session_state ww_session;
_Thread_local bool ww_session_busy;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const ww_resources *resources_of(const ww_launch *launch) {
    return ww_resources_with_trials(launch->context, launch, &ww_session.gpu);
}

static void start(void) {
    ww_settings settings = ww_session.settings = ww_settings_read();
    ww_session.memory = settings.no_sampling ? NULL : ww_memory_create();
    ww_recorder_start(&(ww_recorder_options){
        .memory = ww_session.memory,
        .directory = settings.record_folder,
        .analyse = true,
        .kernel_pattern = settings.kernel_pattern,
        .analysis = {.worker_count = settings.thread_count,
                     .no_fast_paths = settings.no_fast_paths,
                     .no_checks = settings.no_checks},
        .window = ww_window_options_of(&settings),
        .resources_of = resources_of,
        .take_host_ns = ww_steps_take_host_ns,
    });
}

void ww_session_start(void) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start);
}

void ww_session_lock(void) {
    pthread_mutex_lock(&lock);
}

void ww_session_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void *ww_session_find(const ww_map *table, const void *handle) {
    return ww_map_get(table, (const void *)&handle, sizeof handle);
}

void ww_session_keep(ww_map *table, const void *handle, void *value) {
    ww_map_put(&ww_session.arena, table, (const void *)&handle, sizeof handle, value);
}

const char *ww_session_string(const char *text) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return NULL;
    const char *kept = ww_record_string(recorder->writer, text);
    ww_recorder_unlock();
    return kept;
}

/* nvtx/injection.c is built into this library too, and may be called before the driver starts. */
const ww_bridge *ww_bridge_get(void) {
    static const ww_bridge ranges = {.range_push = ww_recorder_range_push,
                                     .range_pop = ww_recorder_range_pop,
                                     .range_start = ww_recorder_range_start,
                                     .range_end = ww_recorder_range_end,
                                     .mark = ww_recorder_mark};
    ww_session_start();
    return &ranges;
}
