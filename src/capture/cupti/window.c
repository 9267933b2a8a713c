/* The GPU backend's side of the window and of the limits on a run. The GPU's times of work outside
 * the window still arrive, and are dropped by their step. */
#include "capture/cupti/window.h"

#include "capture/cupti/activities.h"
#include "capture/limits.h"

static void wind_up(void) {
    ww_session_busy = true;
    ww_activities_abandon();
}

void ww_window_watch_limits(void) {
    static const ww_limit_hooks hooks = {.wind_up = wind_up};
    ww_limits_watch(&ww_session.settings, &hooks);
}

bool ww_window_admits(const char *name) {
    ww_admission admission = ww_recorder_admit(name);
    if (admission != WW_PAST_LIMIT)
        return admission == WW_INSIDE_WINDOW;
    if (!ww_any_stream_is_capturing())
        ww_driver.cuCtxSynchronize();
    wind_up();
    ww_limits_stop_at_launch(&ww_session.settings);
}

static void after_start(const ww_traced_call *call) {
    (void)call;
    ww_session_lock();
    if (ww_recorder_profiler_would_restart())
        ww_kernels_forget_shapes();
    ww_recorder_profile(true);
    ww_session_unlock();
}

static void after_stop(const ww_traced_call *call) {
    (void)call;
    ww_recorder_profile(false);
}

const ww_hook ww_window_hooks[] = {
    {"cuProfilerStart", .leave = after_start}, {"cuProfilerStop", .leave = after_stop}, {0}};
