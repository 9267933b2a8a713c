/* The runtime's side of the window and of the limits on a run. */
#include "capture/cudart/kernels.h"
#include "capture/limits.h"

enum { PATIENCE_MS = 200 }; /* with work that is waiting for the program */

static void drain(void *unused) {
    (void)unused;
    ww_engine_drain(ww_runtime.engine, PATIENCE_MS);
}

/* The lock is kept, so that the program never learns that its work was stopped. */
static void wind_up(void) {
    ww_lock();
    ww_engine_halt(ww_runtime.engine);
    drain(NULL);
}

static double seconds_left(void) {
    return ww_engine_seconds_left(ww_runtime.engine);
}

void ww_watch_limits(void) {
    static const ww_limit_hooks hooks = {wind_up, seconds_left};
    ww_limits_watch(&ww_runtime.settings, &hooks);
}

ww_launch_tag ww_admit_launch(const ww_function *function) {
    ww_admission admission = ww_recorder_admit(function->name);
    if (admission == WW_PAST_LIMIT) {
        ww_without_lock(drain, NULL);
        ww_flush_device_output();
        ww_limits_stop_at_launch(&ww_runtime.settings);
    }
    return admission == WW_INSIDE_WINDOW ? ww_recorder_tag()
                                         : (ww_launch_tag){.window = WW_NO_WINDOW};
}

WW_API(cudaProfilerStart, (void), ()) {
    if (ww_recorder_profiler_would_restart())
        ww_without_lock(drain, NULL);
    ww_recorder_profile(true);
    return cudaSuccess;
}

WW_API(cudaProfilerStop, (void), ()) {
    ww_recorder_profile(false);
    return cudaSuccess;
}
