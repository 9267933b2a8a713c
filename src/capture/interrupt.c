/* A signal is taken only where it would have killed the program, and it still does: a thread of
 * ours first gets the work that is under way into the record.
 *
 * After a request to stop, the thread that took it goes on meanwhile, since it may be running the
 * launch itself. One that has crashed cannot, and may hold what the launch needs, so it waits only
 * a while. */
#include "capture/interrupt.h"

#include "base/clock.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 5, ECHO_SECONDS = 1, LOOK_EVERY_NS = 1000000 };

static const int REQUESTS[] = {SIGINT, SIGTERM, SIGHUP, SIGXCPU};
static const int CRASHES[] = {SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL};

static const ww_settings *watched;
static const ww_limit_hooks *hooks;
static pid_t watcher; /* a forked child has the handlers, but not the thread */
static sem_t wanted;
static _Atomic int request;
static _Atomic uint64_t request_ns, begun_launches, ended_launches;
static atomic_bool is_wound_up;

void ww_interrupt_launch_began(void) {
    begun_launches++;
}

void ww_interrupt_launch_ended(void) {
    ended_launches++;
}

bool ww_interrupt_launch_is_running(void) {
    return begun_launches > ended_launches;
}

static bool has_work(void) {
    return watcher && getpid() == watcher && !is_wound_up &&
           (!hooks->seconds_left || ww_interrupt_launch_is_running());
}

void ww_interrupt_wind_up(void) {
    if (!has_work())
        return;
    sem_post(&wanted);
    for (uint64_t start_ns = ww_clock_ns();
         !is_wound_up && ww_seconds_since(start_ns) < PATIENCE_SECONDS;)
        nanosleep(&(struct timespec){.tv_nsec = LOOK_EVERY_NS}, NULL);
}

static bool is_handled_by(int number, void (*handler)(int)) {
    struct sigaction present;
    return sigaction(number, NULL, &present) == 0 && present.sa_handler == handler;
}

static void die_of(int number) {
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

/* A later request does not wait; one that comes at once is the first, come by another way. A
 * program may call this from a handler of its own, which it has put in our place. */
static void on_request(int number) {
    int cause = errno;
    if (!is_handled_by(number, on_request))
        return;
    if (!has_work() || (request && ww_seconds_since(request_ns) > ECHO_SECONDS)) {
        die_of(number);
    } else if (!request) {
        request_ns = ww_clock_ns();
        request = number;
        sem_post(&wanted);
    }
    errno = cause;
}

static void on_crash(int number) {
    ww_interrupt_wind_up();
    die_of(number);
}

/* The program has gone on, but must not end as if nothing had happened. */
__attribute__((destructor)) static void honour_request(void) {
    if (!request || getpid() != watcher)
        return;
    ww_interrupt_wind_up();
    ww_limits_end_process(request);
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

/* A thread that waits for a full pipe may hold a lock that winding up needs. */
static void *end_if_late(void *unused) {
    sleep(PATIENCE_SECONDS);
    (void)signal(request, SIG_DFL);
    kill(watcher, request);
    return unused;
}

static void *watch(void *unused) {
    bool tells = watched->progress_path && hooks->seconds_left;
    while (tells ? sem_timedwait(&wanted,
                                 &(struct timespec){.tv_sec = (time_t)ww_calendar_seconds() + 1})
                 : sem_wait(&wanted))
        if (tells)
            tell_progress();
    if (request)
        ww_limits_start_thread(end_if_late);
    hooks->wind_up();
    is_wound_up = true;
    if (request)
        ww_limits_end_process(request);
    return unused;
}

static void take_if_free(int number, void (*handler)(int)) {
    if (is_handled_by(number, SIG_DFL))
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void ww_interrupt_watch(const ww_settings *settings, const ww_limit_hooks *given) {
    watched = settings;
    hooks = given;
    if (!settings->record_folder || settings->no_analysis || sem_init(&wanted, 0, 0) != 0 ||
        !ww_limits_start_thread(watch))
        return;
    watcher = getpid();
    for (size_t i = 0; i < WW_COUNT_OF(REQUESTS); i++)
        take_if_free(REQUESTS[i], on_request);
    for (size_t i = 0; i < WW_COUNT_OF(CRASHES); i++)
        take_if_free(CRASHES[i], on_crash);
}
