/* The program's own time between its calls. It is the thread's time on a CPU, so that neither the
 * emulator's workers nor a busy machine add to it; the time that it sleeps is not seen. Reading
 * that clock is a system call, so a gap that is short by the wall clock is taken as it is, and a
 * recent reading is carried forward by the wall clock. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <time.h>

enum { SHORT_GAP_NS = 5000, RECENT_NS = 20000 };

static _Thread_local struct {
    int64_t wall_ns, cpu_ns;           /* when the last call ended; 0 while the clock is stopped */
    int64_t read_wall_ns, read_cpu_ns; /* at the last reading */
    int64_t own_ns, split_ns;
} thread;

static int64_t now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

void ww_host_clock_stop(void) {
    if (!thread.wall_ns)
        return;
    int64_t gap_ns = now_ns(CLOCK_MONOTONIC) - thread.wall_ns;
    thread.wall_ns = 0;
    if (gap_ns > SHORT_GAP_NS) {
        int64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - thread.cpu_ns;
        gap_ns = WW_MIN(gap_ns, cpu_ns);
    }
    thread.own_ns += WW_MAX(gap_ns, 0);
}

void ww_host_clock_resume(bool was_polling) {
    if (!ww_checks_host() || was_polling)
        return;
    thread.wall_ns = now_ns(CLOCK_MONOTONIC);
    if (thread.wall_ns - thread.read_wall_ns > RECENT_NS) {
        thread.read_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        thread.wall_ns = thread.read_wall_ns = now_ns(CLOCK_MONOTONIC);
    }
    thread.cpu_ns = thread.read_cpu_ns + thread.wall_ns - thread.read_wall_ns;
}

double ww_host_clock_split(void) {
    bool was_running = thread.wall_ns != 0;
    ww_host_clock_stop();
    int64_t own_ns = thread.own_ns;
    thread.split_ns += own_ns;
    thread.own_ns = 0;
    ww_host_clock_resume(!was_running);
    return (double)own_ns;
}

double ww_host_clock_take(double *since_call_ns) {
    int64_t own_ns = thread.own_ns;
    *since_call_ns = (double)(own_ns + thread.split_ns);
    thread.own_ns = thread.split_ns = 0;
    return (double)own_ns;
}
