/* Runs a bench's program through `warpwise run`. A GPU is had by one run at a time, across all
 * tuners of the user's: even starting CUDA disturbs another process's times. Small programs may
 * start together, and then take their turns. */
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/turns.h"
#include "tune/runner/bench.h"

#include <fcntl.h>
#include <json-c/json.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_MESSAGES_BYTES = 16 << 20 };

static void add_all(ww_arena *arena, ww_words *to, const char *const *words) {
    for (; *words; words++)
        WW_PUSH(arena, to, *words);
}

static ww_words command_for(const ww_bench *bench, ww_run_plan plan) {
    ww_arena *arena = bench->runner->arena;
    const ww_recipe *recipe = &bench->runner->recipe;
    ww_words words = {0};
    ww_bench_add_words(bench, &words, recipe->launcher);
    add_all(arena, &words,
            (const char *[]){recipe->self, "run", "--json",
                             ww_bench_path(bench, plan.name, ".json"), "--backend",
                             recipe->measures ? "gpu" : "cpu", NULL});
    for (size_t i = 0; i < recipe->run_options.count; i++)
        WW_PUSH(arena, &words, recipe->run_options.items[i]);
    if (recipe->measures)
        add_all(arena, &words,
                (const char *[]){"--sample-time", plan.is_checked ? "4" : "0", NULL});
    if (plan.thread_count)
        add_all(
            arena, &words,
            (const char *[]){"--threads", ww_arena_printf(arena, "%u", plan.thread_count), NULL});
    if (recipe->run_command)
        add_all(arena, &words,
                (const char *[]){"sh", "-c", ww_bench_redirect(bench, recipe->run_command), NULL});
    else
        WW_PUSH(arena, &words, ww_path_resolve(arena, ww_bench_path(bench, "program", "")));
    ww_bench_add_words(bench, &words, recipe->arguments);
    WW_PUSH(arena, &words, NULL);
    return words;
}

static char **environment_for(const ww_bench *bench, ww_run_plan plan, int shared_lock) {
    ww_arena *arena = bench->runner->arena;
    unsigned long long window = bench->runner->evidence.window_launches;
    ww_words changes = {0};
    WW_PUSH(arena, &changes, ww_arena_printf(arena, "PWD=%s", ww_bench_working_folder(bench)));
    WW_PUSH(arena, &changes, ww_arena_printf(arena, "TMPDIR=%s", bench->folder));
    WW_PUSH(arena, &changes, "WARPWISE_HISTORY=off");
    WW_PUSH(arena, &changes,
            plan.is_checked ? ww_arena_printf(arena, WW_RESULTS_VARIABLE "=%s",
                                              ww_bench_path(bench, plan.name, ".results"))
                            : WW_RESULTS_VARIABLE);
    WW_PUSH(arena, &changes,
            shared_lock >= 0 ? ww_arena_printf(arena, WW_GPU_LOCK_VARIABLE "=%d", shared_lock)
                             : WW_GPU_LOCK_VARIABLE);
    /* With one queue to the GPU, a context is made in half the time. */
    if (bench->runner->has_one_stream)
        WW_PUSH(arena, &changes, "CUDA_DEVICE_MAX_CONNECTIONS=1");
    if (window)
        WW_PUSH(arena, &changes, ww_arena_printf(arena, WW_WINDOW_VARIABLE "=%llu", window));
    if (plan.window_seconds)
        WW_PUSH(arena, &changes,
                ww_arena_printf(arena, WW_WINDOW_TIME_VARIABLE "=%.0f", 1e3 * plan.window_seconds));
    WW_PUSH(arena, &changes, NULL);
    return ww_process_environment(arena, changes.items);
}

/* Returns an errno value. */
static int start(const ww_bench *bench, ww_run_plan plan, int shared_lock, pid_t *process) {
    enum { FRESH = O_WRONLY | O_CREAT | O_TRUNC };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, bench->runner->input, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
                                     ww_bench_path(bench, plan.name, ".out"), FRESH, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO,
                                     ww_bench_path(bench, plan.name, ".err"), FRESH, 0600);
    posix_spawn_file_actions_addchdir_np(&actions, ww_bench_working_folder(bench));
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    ww_words words = command_for(bench, plan);
    int failure =
        posix_spawnp(process, words.items[0], &actions, &attributes, (char *const *)words.items,
                     environment_for(bench, plan, shared_lock));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* False when it had to be stopped. */
static bool finish(const ww_bench *bench, pid_t process, uint64_t start_ns, double limit_seconds) {
    while (waitpid(process, NULL, WNOHANG) == 0) {
        if (ww_seconds_since(start_ns) > limit_seconds) {
            kill(process, SIGKILL);
            waitpid(process, NULL, 0);
            return false;
        }
        ww_runner_show_progress(bench->runner);
        ww_wait_for_a_child();
    }
    return true;
}

static const char *last_line_of(ww_arena *arena, const char *path) {
    ww_error ignored;
    char *text = ww_file_read(arena, path, MAX_MESSAGES_BYTES, NULL, &ignored);
    return text ? ww_last_line(text) : "";
}

bool ww_bench_execute(const ww_bench *bench, ww_run_plan plan, ww_bench_run *run, ww_error *err) {
    const char *results = ww_bench_path(bench, plan.name, ".results"),
               *report = ww_bench_path(bench, plan.name, ".json");
    ww_folder_remove(results);
    unlink(report);
    if (!ww_folder_make(results, err))
        return false;
    int lock = bench->runner->lock ? open(bench->runner->lock, O_RDWR | O_CREAT, 0600) : -1;
    bool shares = lock >= 0 && bench->runner->starts_together;
    if (lock >= 0)
        (shares ? ww_turn_share : ww_turn_take)(lock);
    pid_t process = 0;
    uint64_t start_ns = ww_clock_ns();
    int failure = start(bench, plan, shares ? lock : -1, &process);
    bool ended = !failure && finish(bench, process, start_ns, plan.limit_seconds);
    if (lock >= 0)
        close(lock);
    *run = (ww_bench_run){.seconds = ww_seconds_since(start_ns)};
    if (failure)
        return ww_error_set(err, "cannot run %s: %s", command_for(bench, plan).items[0],
                            strerror(failure));
    if (!ended)
        return ww_error_set(err, "the program did not end within %.0f s", plan.limit_seconds);
    run->report = ww_file_exists(report) ? json_object_from_file(report) : NULL;
    return run->report || ww_error_set(err, "the program could not be run: %s",
                                       last_line_of(bench->runner->arena,
                                                    ww_bench_path(bench, plan.name, ".err")));
}

void ww_bench_evidence(const ww_bench *bench, ww_run_plan plan, ww_evidence *evidence) {
    *evidence = (ww_evidence){.folder = bench->folder};
    ww_evidence_read(bench->runner->arena, ww_bench_path(bench, plan.name, ".results"),
                     ww_bench_path(bench, plan.name, ".out"), evidence);
}

const char *ww_bench_complaint(const ww_bench *bench, const ww_bench_run *run, bool ended_window) {
    ww_arena *arena = bench->runner->arena;
    json_object *program = json_object_object_get(run->report, "program");
    json_object *notices = json_object_object_get(run->report, "notices");
    int status = json_object_get_int(json_object_object_get(program, "exit_status"));
    for (size_t i = 0; notices && i < json_object_array_length(notices); i++) {
        json_object *notice = json_object_array_get_idx(notices, i);
        if (strcmp(json_object_get_string(json_object_object_get(notice, "kind")), "unsupported") ==
            0)
            return json_object_get_string(json_object_object_get(notice, "message"));
    }
    for (size_t i = 0; bench->runner->recipe.build_command && i < bench->version.count; i++)
        if (ww_versions_differ_in(bench->runner->original, bench->version, i) &&
            !ww_folder_exists(ww_bench_stamp(bench, i)))
            return ww_arena_printf(arena, WW_NOT_REACHED ": it was not built from the copy of %s",
                                   bench->version.items[i]->name);
    if (status && !(ended_window && status == 128 + SIGKILL))
        return ww_arena_printf(arena, "the program fails, with status %d%s", status,
                               status == 128 + SIGKILL ? " (out of memory?)" : "");
    return NULL;
}
