/* A thread other than the first may call exit. On a GPU the process would then end at once, but
 * here the queued work is finished first. The first thread must not get ahead meanwhile and end the
 * program in its own way, so it is held in its next call; not for ever, since a handler may need a
 * lock that it has. */
#include "base/clock.h"
#include "capture/cudart/runtime.h"
#include "capture/interrupt.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 5, LOOK_EVERY_NS = 10 * 1000 * 1000 };

static atomic_bool is_exiting;

static void note_exit(void) {
    is_exiting = gettid() != getpid();
}

void ww_watch_exit(void) {
    (void)atexit(note_exit);
}

void ww_give_way_to_exit(void) {
    if (!is_exiting || gettid() != getpid())
        return;
    for (uint64_t busy_ns = ww_clock_ns(); ww_seconds_since(busy_ns) < PATIENCE_SECONDS;) {
        nanosleep(&(struct timespec){.tv_nsec = LOOK_EVERY_NS}, NULL);
        if (ww_interrupt_launch_is_running())
            busy_ns = ww_clock_ns();
    }
    is_exiting = false;
}
