/* SIGINT is taken only where it would have killed the program, and it still does: a thread of ours
 * first gets the work that is under way into the record. A second Ctrl-C does not wait for that. */
#include "capture/interrupt.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const ww_settings *watched;
static const ww_limit_hooks *hooks;
static pid_t watcher; /* a forked child has the handler, but not the thread */
static sem_t interrupted;
static _Atomic(uint64_t) begun_launches, ended_launches;

void ww_interrupt_launch_began(void) {
    begun_launches++;
}

void ww_interrupt_launch_ended(void) {
    ended_launches++;
}

static void on_interrupt(int number) {
    int cause = errno;
    bool is_idle = hooks->seconds_left && begun_launches <= ended_launches;
    if (is_idle || getpid() != watcher)
        (void)raise(number);
    else
        sem_post(&interrupted);
    errno = cause;
}

/* Of several processes, the last to write is the one shown. */
static void tell_progress(void) {
    ww_progress_note note = {ended_launches, ww_calendar_seconds() + hooks->seconds_left()};
    int file = open(watched->progress_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0) {
        (void)!pwrite(file, &note, sizeof note, 0);
        close(file);
    }
}

static void *watch(void *unused) {
    (void)unused;
    bool tells = watched->progress_path && hooks->seconds_left;
    while (tells ? sem_timedwait(&interrupted,
                                 &(struct timespec){.tv_sec = (time_t)ww_calendar_seconds() + 1})
                 : sem_wait(&interrupted))
        if (tells)
            tell_progress();
    hooks->wind_up();
    ww_limits_end_process(SIGINT);
}

void ww_interrupt_watch(const ww_settings *settings, const ww_limit_hooks *given) {
    watched = settings;
    hooks = given;
    watcher = getpid();
    if (!settings->record_folder || settings->no_analysis || sem_init(&interrupted, 0, 0) != 0 ||
        !ww_limits_start_thread(watch))
        return;
    struct sigaction present,
        ours = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    if (sigaction(SIGINT, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        sigaction(SIGINT, &ours, NULL);
}
