/* Signals are blocked and taken one by one while we wait. Those from the terminal have reached the
 * program already; those sent to us by a process are passed on. */
#include "cli/child.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"
#include "record/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WIND_UP_SECONDS = 3, DYING_SECONDS = 2, CHILDREN_BYTES = 1 << 20 };

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

void ww_signals_hold(ww_signals *signals) {
    static const int others[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGCHLD};
    sigemptyset(&signals->held);
    for (size_t i = 0; i < WW_COUNT_OF(stopping_signals); i++)
        sigaddset(&signals->held, stopping_signals[i]);
    for (size_t i = 0; i < WW_COUNT_OF(others); i++)
        sigaddset(&signals->held, others[i]);
    /* Were it ignored, no child's status could be read. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals->held, &signals->before);
}

static bool asks_to_stop(int number) {
    struct sigaction action;
    for (size_t i = 0; i < WW_COUNT_OF(stopping_signals); i++)
        if (number == stopping_signals[i])
            return sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN;
    return false;
}

static int pending_stop(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < WW_COUNT_OF(stopping_signals); i++)
        if (sigismember(&pending, stopping_signals[i]) && asks_to_stop(stopping_signals[i]))
            return stopping_signals[i];
    return 0;
}

bool ww_signals_interrupted(void) {
    return pending_stop() != 0;
}

typedef struct {
    int status, interruption;
} outcome;

/* False when it is still running after that long. */
static bool wait_passing_signals(pid_t child, const sigset_t *held, double seconds, outcome *seen) {
    uint64_t start_ns = ww_clock_ns();
    while (waitpid(child, &seen->status, WNOHANG) == 0) {
        double left = fmin(seconds - (double)(ww_clock_ns() - start_ns) / 1e9, INT32_MAX);
        if (left <= 0)
            return false;
        siginfo_t sent;
        int number = sigtimedwait(held, &sent,
                                  &(struct timespec){(time_t)left, (long)(fmod(left, 1) * 1e9)});
        bool from_a_process = number > 0 && sent.si_code <= 0;
        if (from_a_process && number != SIGCHLD && number != SIGPIPE && sent.si_pid != child)
            kill(child, number);
        if (asks_to_stop(number) && !(from_a_process && sent.si_pid == child))
            seen->interruption = number;
    }
    return true;
}

static bool holds_record(const char *folder) {
    DIR *listing = folder ? opendir(folder) : NULL;
    const struct dirent *entry = NULL;
    while (listing && (entry = readdir(listing)) && !ww_ends_with(entry->d_name, WW_RECORD_SUFFIX))
        continue;
    bool found = entry != NULL;
    if (listing)
        closedir(listing);
    return found;
}

/* The program shares our process group, so its own processes are found by their parents. */
static void signal_family(pid_t first, int number) {
    ww_arena arena = {0};
    ww_error ignored;
    WW_VEC(pid_t) family = {0};
    WW_PUSH(&arena, &family, first);
    for (size_t i = 0; i < family.count; i++) {
        glob_t lists = {0};
        glob(ww_arena_printf(&arena, "/proc/%d/task/*/children", family.items[i]), 0, NULL, &lists);
        for (size_t k = 0; k < lists.gl_pathc; k++) {
            char *text = ww_file_read(&arena, lists.gl_pathv[k], CHILDREN_BYTES, NULL, &ignored);
            for (long pid; text && (pid = strtol(text, &text, 10)) > 0;)
                WW_PUSH(&arena, &family, (pid_t)pid);
        }
        globfree(&lists);
        kill(family.items[i], number);
    }
    ww_arena_release(&arena);
}

static ww_child_end wait_within(pid_t child, const sigset_t *held, ww_time_limit limit) {
    outcome seen = {0};
    bool ended = wait_passing_signals(child, held, limit.seconds ?: INFINITY, &seen);
    if (!ended && holds_record(limit.record_folder))
        ended = wait_passing_signals(child, held, WIND_UP_SECONDS, &seen);
    if (!ended) {
        signal_family(child, SIGTERM);
        if (!wait_passing_signals(child, held, DYING_SECONDS, &seen)) {
            signal_family(child, SIGKILL);
            wait_passing_signals(child, held, INFINITY, &seen);
        }
    }
    return (ww_child_end){.exit_status = WIFEXITED(seen.status) ? WEXITSTATUS(seen.status) : 0,
                          .signal = WIFSIGNALED(seen.status) ? WTERMSIG(seen.status) : 0,
                          .was_late = !ended,
                          .interruption = seen.interruption ?: pending_stop()};
}

bool ww_child_run(const char *path, const char *const *arguments, char *const *environment,
                  const ww_signals *signals, ww_time_limit limit, ww_child_end *end,
                  ww_error *err) {
    /* The child writes why it could not start to a pipe that closes when it does. */
    int ends[2], failure = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return ww_error_set(err, "cannot run %s: %s", path, strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        /* If we are killed outright, the program must not go on using every CPU. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &signals->before, NULL);
        execvpe(path, (char *const *)arguments, environment);
        failure = errno;
        ww_write_all(ends[1], &failure, sizeof failure);
        _exit(1);
    }
    if (child < 0)
        failure = errno;
    close(ends[1]);
    if (child > 0) {
        if (read(ends[0], &failure, sizeof failure) != sizeof failure)
            failure = 0;
        *end = wait_within(child, &signals->held, limit);
    }
    close(ends[0]);
    return !failure || ww_error_set(err, "cannot run %s: %s", path, strerror(failure));
}
