/* A program that is stopped ends by SIGTERM, as if the user had sent it: none of its exit handlers
 * run, and whatever started it does not take it to have succeeded. */
#include "capture/limits.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/interrupt.h"
#include "capture/recorder.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define LOOK_EVERY_SECONDS 1.0
enum { QUIET_SECONDS = 3, LONG_RUN_SECONDS = 60, MINUTE_SECONDS = 60, SIGNAL_STATUS = 128 };

static const ww_settings *watched;
static const ww_limit_hooks *hooks;

void ww_limits_end_process(int number) {
    sigset_t only;
    (void)fflush(stdout);
    (void)signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
    _exit(SIGNAL_STATUS + number); /* the first process of a container outlives its own signals */
}

void ww_limits_stop_at_launch(const ww_settings *settings) {
    ww_recorder_problem(WW_RECORDER_CUT_SHORT, "the program was stopped here, at --launch-limit %u",
                        settings->launch_limit);
    ww_limits_end_process(SIGTERM);
}

/* Of the processes of a run, the first to find it long says so. */
static void suggest_quick(double seconds) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" WW_SUGGESTED_FILE, watched->record_folder);
    int marker = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (marker < 0)
        return;
    close(marker);
    char how_long[64] = "a minute";
    if (seconds >= 2 * MINUTE_SECONDS)
        (void)snprintf(how_long, sizeof how_long, "%ld minutes", lround(seconds / MINUTE_SECONDS));
    dprintf(STDERR_FILENO,
            "warpwise: note: this run will take %s or more; --quick runs only a sample of its "
            "kernels' work, and --time-limit stops it\n",
            how_long);
}

static double seconds_until(double deadline) {
    return deadline - ww_calendar_seconds();
}

static bool may_suggest(void) {
    return hooks->seconds_left && !watched->quick && !watched->no_analysis && !watched->deadline;
}

static void pause_for(double seconds) {
    long ns = (long)(fmin(fmax(seconds, 0), LOOK_EVERY_SECONDS) * 0.999e9);
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

static void *watch_length(void *unused) {
    for (uint64_t start_ns = ww_clock_ns();;) {
        pause_for(LOOK_EVERY_SECONDS);
        double seconds = (double)(ww_clock_ns() - start_ns) / 1e9;
        if (seconds >= QUIET_SECONDS && (seconds += hooks->seconds_left()) > LONG_RUN_SECONDS) {
            suggest_quick(seconds);
            return unused;
        }
    }
}

static void *watch_deadline(void *unused) {
    double deadline;
    if (!ww_parse_decimal(watched->deadline, &deadline))
        return unused;
    while (seconds_until(deadline) > 0)
        pause_for(seconds_until(deadline));
    ww_recorder_problem_at(0, WW_RECORDER_CUT_SHORT,
                           "the program was stopped at --time-limit; the report covers what ran "
                           "before");
    hooks->wind_up();
    ww_limits_end_process(SIGTERM);
}

bool ww_limits_start_thread(void *(*run)(void *)) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    if (started)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void ww_limits_watch(const ww_settings *settings, const ww_limit_hooks *given) {
    watched = settings;
    hooks = given;
    if (settings->record_folder && (settings->deadline || may_suggest()))
        ww_limits_start_thread(settings->deadline ? watch_deadline : watch_length);
    ww_interrupt_watch(settings, given);
}
