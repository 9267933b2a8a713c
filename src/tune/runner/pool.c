/* Runs trials side by side. A worker is a fork of the command and leads a process group, so that
 * its compiler and its program can be stopped with it. It hands back its log as a file. */
#include "base/clock.h"
#include "base/file.h"
#include "tune/runner/bench.h"

#include <dirent.h>
#include <errno.h>
#include <json-c/json.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    ww_trial *trial;
    pid_t process;
    uint64_t start_ns;
} worker;

double ww_runner_seconds_left(const ww_runner *runner) {
    return runner->recipe.budget_seconds - ww_seconds_since(runner->start_ns);
}

void ww_runner_show_progress(const ww_runner *runner) {
    if (runner->recipe.show_progress)
        runner->recipe.show_progress(runner->variant_count, runner->recipe.budget_seconds -
                                                                ww_runner_seconds_left(runner));
}

void ww_wait_for_a_child(void) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 100000000});
}

/* False when its log does not settle it. */
static bool take_outcome(ww_runner *runner, ww_trial *trial) {
    json_object *log = ww_trial_log_load(runner, trial->version);
    bool is_done = ww_trial_is_done(runner, trial, log);
    trial->outcome = ww_trial_outcome(runner->arena, log);
    trial->outcome.is_unfinished = !is_done;
    json_object_put(log);
    return is_done;
}

static bool is_new(ww_runner *runner, ww_version version) {
    uint64_t hash = ww_version_hash(version);
    bool is_known = ww_map_get(&runner->counted, &hash, sizeof hash) ||
                    hash == ww_version_hash(runner->original);
    ww_map_put(runner->arena, &runner->counted, &hash, sizeof hash, runner);
    return !is_known;
}

static _Noreturn void work(ww_runner *runner, const ww_trial *trial) {
    ww_error err;
    runner->recipe.show_progress = NULL;
    setpgid(0, 0);
    if (!ww_trial_perform(runner, trial, ww_trial_log_load(runner, trial->version), &err))
        *runner->trouble = err;
    _exit(0);
}

static bool has_ended(pid_t process) {
    siginfo_t how = {0};
    return waitid(P_PID, process, &how, WEXITED | WNOHANG | WNOWAIT) != 0 || how.si_pid;
}

/* Until it is reaped, its number cannot name another's group. */
static void reap(ww_runner *runner, worker *ended, bool is_stopped) {
    kill(-ended->process, SIGKILL);
    waitpid(ended->process, NULL, 0);
    if (take_outcome(runner, ended->trial)) {
        runner->variant_count += is_new(runner, ended->trial->version);
        runner->trial_seconds += (ww_seconds_since(ended->start_ns) - runner->trial_seconds) / 4;
    } else if (!is_stopped) {
        ended->trial->outcome = (ww_outcome){.failure = "its trial ended with no outcome"};
    }
    *ended = (worker){0};
}

static void start(ww_runner *runner, worker *idle, ww_trial *trial) {
    pid_t process = fork();
    if (process == 0)
        work(runner, trial);
    if (process < 0) {
        ww_error_set(runner->trouble, "cannot start a trial: %s", strerror(errno));
        return;
    }
    setpgid(process, process);
    *idle = (worker){trial, process, ww_clock_ns()};
}

/* Different moves may come to the same text, which has one bench. */
static size_t first_like(const ww_trial *trials, size_t index) {
    size_t first = 0;
    while (ww_version_hash(trials[first].version) != ww_version_hash(trials[index].version))
        first++;
    return first;
}

bool ww_runner_try(ww_runner *runner, ww_trial *trials, size_t count, double reserve_seconds,
                   ww_error *err) {
    const ww_recipe *recipe = &runner->recipe;
    worker *workers = WW_NEW(runner->arena, worker, recipe->jobs);
    for (size_t i = 0; i < count; i++)
        runner->cached_count +=
            take_outcome(runner, &trials[i]) && is_new(runner, trials[i].version);
    for (size_t next = 0;; ww_wait_for_a_child()) {
        bool must_stop =
            *runner->trouble->message || ww_runner_seconds_left(runner) <= reserve_seconds;
        size_t busy = 0;
        for (worker *each = workers; each < workers + recipe->jobs; each++) {
            if (each->trial && (must_stop || has_ended(each->process)))
                reap(runner, each, must_stop);
            while (next < count &&
                   (!trials[next].outcome.is_unfinished || first_like(trials, next) != next))
                next++;
            if (!each->trial && !must_stop && next < count)
                start(runner, each, &trials[next++]);
            busy += each->trial != NULL;
        }
        ww_runner_show_progress(runner);
        if (!busy)
            break;
    }
    for (size_t i = 0; i < count; i++)
        trials[i].outcome = trials[first_like(trials, i)].outcome;
    return !*runner->trouble->message ||
           ww_error_set(err, "%s; the same command goes on from here, and fewer --jobs need less",
                        runner->trouble->message);
}

void ww_runner_sweep(ww_runner *runner, ww_version version) {
    const char *kept = ww_bench_of(runner, version).folder;
    const char *original = ww_bench_of(runner, runner->original).folder;
    DIR *listing = opendir(runner->work.path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *path =
            ww_arena_printf(runner->arena, "%s/%s", runner->work.path, entry->d_name);
        if (*entry->d_name != '.' && strcmp(path, kept) != 0 && strcmp(path, original) != 0 &&
            ww_folder_exists(path))
            ww_folder_remove(path);
    }
    if (listing)
        closedir(listing);
}
