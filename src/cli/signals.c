/* No handler is ever installed: signals are blocked, and taken one by one. */
#include "cli/signals.h"

#include "base/vec.h"

#include <math.h>
#include <stdint.h>
#include <unistd.h>

static const int STOPPING[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int OTHERS[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGCHLD};

static sigset_t at_first, held;

void ww_signals_start(void) {
    sigset_t too_large;
    sigemptyset(&too_large);
    sigaddset(&too_large, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &too_large, &at_first);
    sigemptyset(&held);
    for (size_t i = 0; i < WW_COUNT_OF(STOPPING); i++)
        sigaddset(&held, STOPPING[i]);
    for (size_t i = 0; i < WW_COUNT_OF(OTHERS); i++)
        sigaddset(&held, OTHERS[i]);
    /* Were it ignored, no child's status could be read. */
    signal(SIGCHLD, SIG_DFL);
}

void ww_signals_hold(void) {
    sigprocmask(SIG_BLOCK, &held, NULL);
}

void ww_signals_let_stop(void) {
    sigset_t stopping;
    sigemptyset(&stopping);
    for (size_t i = 0; i < WW_COUNT_OF(STOPPING); i++)
        sigaddset(&stopping, STOPPING[i]);
    sigprocmask(SIG_UNBLOCK, &stopping, NULL);
}

void ww_signals_restore(void) {
    sigprocmask(SIG_SETMASK, &at_first, NULL);
}

/* Of a terminal's hanging up, only the leader of the session is told. */
ww_signal ww_signals_take(double seconds) {
    siginfo_t info;
    seconds = fmin(fmax(seconds, 0), INT32_MAX);
    struct timespec patience = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    int number = sigtimedwait(&held, &info, &patience);
    if (number <= 0 || number == SIGCHLD || number == SIGPIPE)
        return (ww_signal){.number = number > 0 ? number : 0};
    bool is_relayed = info.si_code == SI_QUEUE && info.si_pid == getppid();
    return (ww_signal){number, info.si_code <= 0 || (number == SIGHUP && getsid(0) == getpid()),
                       is_relayed, is_relayed ? info.si_value.sival_int : info.si_pid};
}

void ww_signal_relay(ww_signal taken, pid_t child) {
    sigqueue(child, taken.number, (union sigval){.sival_int = taken.sender});
}

bool ww_signal_asks_to_stop(int number) {
    struct sigaction action;
    for (size_t i = 0; i < WW_COUNT_OF(STOPPING); i++)
        if (number == STOPPING[i])
            return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return false;
}

int ww_signals_pending_stop(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < WW_COUNT_OF(STOPPING); i++)
        if (sigismember(&pending, STOPPING[i]) && ww_signal_asks_to_stop(STOPPING[i]))
            return STOPPING[i];
    return 0;
}
