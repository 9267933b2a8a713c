/* The command is three processes, each the child of the last:
 *
 *   the front    is the one that the user started. It only waits, and relays signals.
 *   the keeper   inherits every orphan. It has a session of its own, so that it lives through a
 *                signal to the whole group; when either of the others ends, it ends what is left
 *                and sweeps.
 *   the worker   stays in the front's group and on its terminal, and does the work. */
#include "cli/keeper.h"

#include "base/scratch.h"
#include "cli/family.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "report/gate.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 1 };

static ww_error *interrupted; /* shared by all three */

void ww_keeper_if_interrupted(const char *message) {
    ww_error_set(interrupted, "%s", message);
}

static void relay_next_signal(pid_t child) {
    ww_signal taken = ww_signals_take(INFINITY);
    if (taken.is_sent)
        ww_signal_relay(taken, child);
}

static _Noreturn void exit_like(int status) {
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    int number = WTERMSIG(status);
    ww_error why = *interrupted;
    if (!ww_signal_asks_to_stop(number))
        ww_error_set(&why, "warpwise itself was ended by signal %d (%s)%s", number,
                     strsignal(number), number == SIGKILL ? "; has memory run out?" : "");
    ww_say("error", why.message);
    _exit(WW_STATUS_COULD_NOT_WORK);
}

static _Noreturn void be_front(pid_t keeper) {
    int status = 0;
    while (waitpid(keeper, &status, WNOHANG) == 0)
        relay_next_signal(keeper);
    exit_like(status);
}

/* Its own name keeps it from those who kill every process that is called warpwise. */
static _Noreturn void be_keeper(pid_t front, pid_t worker, bool spares_servers) {
    int status = 0;
    bool has_ended = false;
    setsid();
    prctl(PR_SET_NAME, "ww-keeper");
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    while (getppid() == front && !(has_ended = ww_family_reap(worker, &status)))
        relay_next_signal(worker);
    if (!has_ended)
        kill(worker, SIGKILL);
    bool has_exited = has_ended && WIFEXITED(status);
    if (!has_exited || !spares_servers)
        ww_family_end(PATIENCE_SECONDS);
    if (!has_exited)
        ww_progress_clear_terminal();
    ww_scratch_sweep();
    exit_like(getppid() == front ? status : 0);
}

static bool refuse(ww_error *err) {
    return ww_error_set(err, "cannot start a process: %s%s", strerror(errno),
                        errno == EAGAIN ? "; see `ulimit -u`" : "");
}

bool ww_keeper_start(bool spares_servers, ww_error *err) {
    interrupted = ww_shared_alloc(sizeof *interrupted);
    ww_keeper_if_interrupted("interrupted");
    ww_signals_hold();
    pid_t front = getpid(), keeper = fork();
    if (keeper < 0)
        return refuse(err);
    if (keeper > 0)
        be_front(keeper);
    ww_family_adopt_orphans();
    pid_t worker = fork();
    if (worker < 0)
        return refuse(err);
    if (worker > 0)
        be_keeper(front, worker, spares_servers);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ww_signals_let_stop();
    return true;
}
