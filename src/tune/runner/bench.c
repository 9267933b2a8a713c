/* One version's folder: the copy of the project, the program built from it, and its runs. A GPU is
 * had by one run at a time, across all tuners of the user's: even starting CUDA disturbs another
 * process's times. Small programs may start together, and then take their turns. */
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "base/turns.h"
#include "toolchain/build.h"
#include "tune/runner/runner.h"
#include "tune/runner/shadow.h"

#include <errno.h>
#include <fcntl.h>
#include <json-c/json.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *in_bench(const ww_bench *bench, const char *name, const char *ending) {
    return ww_arena_printf(bench->runner->arena, "%s/%s%s", bench->folder, name, ending);
}

static ww_shadow shadow_of(const ww_bench *bench) {
    const ww_recipe *recipe = &bench->runner->recipe;
    return (ww_shadow){recipe->root, recipe->folder, in_bench(bench, "tree", ""),
                       recipe->build_command != NULL};
}

static const char *redirect(const ww_bench *bench, const char *text) {
    return ww_shadow_redirect(bench->runner->arena, shadow_of(bench), text);
}

static const char *working_folder(const ww_bench *bench) {
    return in_bench(bench, "tree", bench->runner->recipe.folder);
}

static void add_redirected(const ww_bench *bench, ww_words *to, ww_words from) {
    for (size_t i = 0; i < from.count; i++)
        WW_PUSH(bench->runner->arena, to, redirect(bench, from.items[i]));
}

ww_bench ww_bench_of(ww_runner *runner, ww_version version) {
    return (ww_bench){runner, version,
                      ww_arena_printf(runner->arena, "%s/%016llx", runner->work,
                                      (unsigned long long)ww_version_hash(version))};
}

static bool is_edited(const ww_bench *bench, size_t index) {
    const ww_cu_file *now = bench->version.items[index],
                     *was = bench->runner->original.items[index];
    return now->size_bytes != was->size_bytes ||
           memcmp(now->bytes, was->bytes, now->size_bytes) != 0;
}

static const char *stamp_of(const ww_bench *bench, size_t index) {
    return ww_arena_printf(bench->runner->arena, "%s/reached%zu", bench->folder, index);
}

/* A build of the user's may not compile our copy at all. So each edited file gets an ending that
 * makes a folder when the program starts, which proves that the program was made from it. */
static ww_version stamped(const ww_bench *bench) {
    ww_arena *arena = bench->runner->arena;
    ww_splices stamps = {0};
    for (size_t i = 0; i < bench->version.count; i++) {
        const char *text = ww_arena_printf(
            arena,
            "\n\n#ifndef WARPWISE_STAMP%zu\n#define WARPWISE_STAMP%zu\n"
            "extern int warpwise_mkdir(const char *, unsigned) __asm__(\"mkdir\");\n"
            "__attribute__((constructor)) static void warpwise_stamp%zu(void) {\n"
            "    warpwise_mkdir(\"%s\", 0700);\n}\n#endif\n",
            i, i, i, stamp_of(bench, i));
        if (is_edited(bench, i))
            WW_PUSH(arena, &stamps, (ww_splice){i, bench->version.items[i]->size_bytes, 0, text});
    }
    return ww_version_splice(arena, bench->version, stamps);
}

static bool build_by_command(ww_bench *bench, const char **output, ww_error *err) {
    ww_arena *arena = bench->runner->arena;
    const char *text = bench->runner->recipe.build_command, *theirs = getenv("NVCC_APPEND_FLAGS");
    const char *variables[] = {
        ww_arena_printf(arena, "NVCC_APPEND_FLAGS=%s -lineinfo -g", theirs ? theirs : ""),
        ww_arena_printf(arena, "PWD=%s", working_folder(bench)), NULL};
    ww_command command = {(const char *[]){"sh", "-c", redirect(bench, text), NULL}, variables,
                          working_folder(bench)};
    ww_process_result result = {0};
    if (!ww_shadow_make(arena, shadow_of(bench), stamped(bench), err) ||
        !ww_shadow_configure(arena, shadow_of(bench), err) ||
        !ww_process_run(arena, &command, &result, err))
        return false;
    *output = result.output;
    return !result.exit_status ||
           ww_error_set(err, "`%s` failed, with status %d", text, result.exit_status);
}

static bool needs_device_link(const ww_recipe *recipe) {
    bool needs = false;
    for (size_t i = 0; i < recipe->flags.count; i++)
        needs |= strstr(recipe->flags.items[i], "rdc") ||
                 strstr(recipe->flags.items[i], "relocatable") ||
                 strstr(recipe->flags.items[i], "lto") ||
                 ww_starts_with(recipe->flags.items[i], "-L");
    for (size_t i = 0; i < recipe->inputs.count; i++)
        needs |= ww_is_object(recipe->inputs.items[i]);
    return needs;
}

/* What the original's build found out is given to the variants' from the start. */
static void learn_from_build(ww_runner *runner, const ww_build *build) {
    ww_recipe *recipe = &runner->recipe;
    ww_words flags = {0};
    for (size_t i = 0; i < recipe->flags.count + build->remedies.count; i++)
        WW_PUSH(runner->arena, &flags,
                i < recipe->flags.count ? recipe->flags.items[i]
                                        : build->remedies.items[i - recipe->flags.count]);
    recipe->flags = flags;
    if (!needs_device_link(recipe))
        WW_PUSH(runner->arena, &recipe->flags, "-nodlink");
    for (size_t i = 0; i < build->notes.count; i++)
        recipe->say(build->notes.items[i]);
}

static bool build_sources(ww_bench *bench, const char **output, ww_error *err) {
    ww_runner *runner = bench->runner;
    ww_build_request request = {.gpu = runner->recipe.gpu, .folder = bench->folder};
    ww_build build = {0};
    add_redirected(bench, &request.inputs, runner->recipe.inputs);
    add_redirected(bench, &request.flags, runner->recipe.flags);
    if (!ww_shadow_make(runner->arena, shadow_of(bench), bench->version, err))
        return false;
    bool built =
        chdir(working_folder(bench)) == 0
            ? ww_build_program(runner->arena, &request, &build, err)
            : ww_error_set(err, "cannot enter %s: %s", working_folder(bench), strerror(errno));
    *output = build.output;
    if (built && bench->version.items == runner->original.items)
        learn_from_build(runner, &build);
    return chdir(runner->recipe.folder) == 0 && built &&
           symlink(build.program, in_bench(bench, "program", "")) == 0;
}

bool ww_bench_build(ww_bench *bench, const char **output, ww_error *err) {
    const char *mark = in_bench(bench, "built", "");
    *output = NULL;
    if (ww_file_exists(mark))
        return true;
    ww_folder_remove(bench->folder);
    return (bench->runner->recipe.build_command ? build_by_command : build_sources)(bench, output,
                                                                                    err) &&
           ww_file_write(mark, "", 0, err);
}

static void add_all(ww_arena *arena, ww_words *to, const char *const *words) {
    for (; *words; words++)
        WW_PUSH(arena, to, *words);
}

static ww_words command_for(const ww_bench *bench, ww_run_plan plan) {
    ww_arena *arena = bench->runner->arena;
    const ww_recipe *recipe = &bench->runner->recipe;
    ww_words words = {0};
    add_redirected(bench, &words, recipe->launcher);
    add_all(arena, &words,
            (const char *[]){recipe->self, "run", "--json", in_bench(bench, plan.name, ".json"),
                             "--backend", recipe->measures ? "gpu" : "cpu", NULL});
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
                (const char *[]){"sh", "-c", redirect(bench, recipe->run_command), NULL});
    else
        WW_PUSH(arena, &words, ww_path_resolve(arena, in_bench(bench, "program", "")));
    add_redirected(bench, &words, recipe->arguments);
    WW_PUSH(arena, &words, NULL);
    return words;
}

static char **environment_for(const ww_bench *bench, ww_run_plan plan, int shared_lock) {
    ww_arena *arena = bench->runner->arena;
    unsigned long long window = bench->runner->evidence.window_launches;
    ww_words changes = {0};
    WW_PUSH(arena, &changes, ww_arena_printf(arena, "PWD=%s", working_folder(bench)));
    WW_PUSH(arena, &changes, ww_arena_printf(arena, "TMPDIR=%s", bench->folder));
    WW_PUSH(arena, &changes,
            plan.is_checked ? ww_arena_printf(arena, WW_RESULTS_VARIABLE "=%s",
                                              in_bench(bench, plan.name, ".results"))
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
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, in_bench(bench, plan.name, ".out"),
                                     FRESH, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, in_bench(bench, plan.name, ".err"),
                                     FRESH, 0600);
    posix_spawn_file_actions_addchdir_np(&actions, working_folder(bench));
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
        if ((double)(ww_clock_ns() - start_ns) > 1e9 * limit_seconds ||
            bench->runner->recipe.is_interrupted()) {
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
    size_t length = 0;
    char *text = ww_file_read(arena, path, 1 << 24, &length, &ignored);
    while (length && text[length - 1] == '\n')
        text[--length] = '\0';
    return !text ? "" : strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
}

bool ww_bench_execute(const ww_bench *bench, ww_run_plan plan, ww_bench_run *run, ww_error *err) {
    const char *results = in_bench(bench, plan.name, ".results"),
               *report = in_bench(bench, plan.name, ".json");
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
    *run = (ww_bench_run){.seconds = (double)(ww_clock_ns() - start_ns) / 1e9};
    if (failure)
        return ww_error_set(err, "cannot run %s: %s", command_for(bench, plan).items[0],
                            strerror(failure));
    if (!ended)
        return ww_error_set(err, "the program did not end within %.0f s", plan.limit_seconds);
    run->report = ww_file_exists(report) ? json_object_from_file(report) : NULL;
    return run->report ||
           ww_error_set(err, "the program could not be run: %s",
                        last_line_of(bench->runner->arena, in_bench(bench, plan.name, ".err")));
}

void ww_bench_evidence(const ww_bench *bench, ww_run_plan plan, ww_evidence *evidence) {
    *evidence = (ww_evidence){.folder = bench->folder};
    ww_evidence_read(bench->runner->arena, in_bench(bench, plan.name, ".results"),
                     in_bench(bench, plan.name, ".out"), evidence);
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
        if (is_edited(bench, i) && !ww_folder_exists(stamp_of(bench, i)))
            return ww_arena_printf(arena, WW_NOT_REACHED ": it was not built from the copy of %s",
                                   bench->version.items[i]->name);
    if (status && !(ended_window && status == 128 + SIGKILL))
        return ww_arena_printf(arena, "the program fails, with status %d", status);
    return NULL;
}
