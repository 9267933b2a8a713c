/* Opens a session: builds the original, runs it twice to learn what varies, and names the session
 * by all that a variant's outcome depends on. */
#include "base/bits.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "hardware/gpu.h"
#include "tune/runner/bench.h"

#include <json-c/json.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_INPUT_BYTES = 1 << 30,
    INPUT_PATIENCE_MS = 200,

    RUNS_IN_BUDGET = 16,
    WINDOW_SHRINKS = 4
};

static void mix(ww_runner *runner, const void *bytes, size_t size_bytes) {
    uint64_t both[] = {runner->session, ww_hash(bytes, size_bytes)};
    runner->session = ww_hash(both, sizeof both);
}

static void mix_words(ww_runner *runner, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        mix(runner, words[i] ? words[i] : "", words[i] ? strlen(words[i]) : 0);
}

static void mix_recipe(ww_runner *runner) {
    const ww_recipe *recipe = &runner->recipe;
    struct stat status = {0};
    stat(recipe->self, &status);
    const char *texts[] = {recipe->folder,
                           recipe->build_command,
                           recipe->run_command,
                           recipe->gpu,
                           recipe->launch,
                           getenv("CUDA_VISIBLE_DEVICES"),
                           ww_arena_printf(runner->arena, "%d %d %g %lld %llx", recipe->measures,
                                           recipe->is_exact, recipe->tolerance,
                                           (long long)status.st_mtime,
                                           (unsigned long long)ww_version_hash(runner->original))};
    const ww_words lists[] = {recipe->inputs, recipe->flags, recipe->arguments, recipe->launcher,
                              recipe->run_options};
    mix_words(runner, texts, WW_COUNT_OF(texts));
    for (size_t i = 0; i < WW_COUNT_OF(lists); i++)
        mix_words(runner, lists[i].items, lists[i].count);
}

/* Every run reads the same input. A terminal, or a pipe with nothing in it, gives none. */
static bool keep_input(ww_runner *runner, ww_error *err) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    struct stat status;
    ww_text text = {0};
    char buffer[1 << 16];
    bool has_any =
        fstat(STDIN_FILENO, &status) == 0 && (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
    for (ssize_t count;
         has_any && text.length < MAX_INPUT_BYTES &&
         poll(&input, 1, text.length ? 10 * INPUT_PATIENCE_MS : INPUT_PATIENCE_MS) > 0 &&
         (count = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;)
        ww_text_append(&text, buffer, count);
    runner->input = ww_arena_printf(runner->arena, "%s/input", runner->work.path);
    mix(runner, text.bytes, text.length);
    bool kept = text.length < MAX_INPUT_BYTES
                    ? ww_file_write(runner->input, text.bytes, text.length, err)
                    : ww_error_set(err, "standard input is over the limit of 1 GiB");
    ww_text_release(&text);
    return kept;
}

/* A launcher's machines see the user's home, but not this machine's temporary folder. */
static bool make_folders(ww_runner *runner, ww_error *err) {
    ww_arena *arena = runner->arena;
    runner->cache = ww_cache_folder(arena, "tune");
    bool is_shared = runner->cache && runner->recipe.launcher.count;
    if (!ww_scratch_create(arena, is_shared ? WW_SCRATCH_IN_CACHE : WW_SCRATCH_TEMPORARY,
                           &runner->work, err))
        return false;
    runner->cache = runner->cache ?: runner->work.path;
    ww_trial_logs_forget_old(runner);
    const char *devices = getenv("CUDA_VISIBLE_DEVICES") ?: "";
    if (runner->recipe.measures && !runner->recipe.launcher.count)
        runner->lock =
            ww_arena_printf(arena, "%s/.gpu-%lx-%llx", runner->cache, (unsigned long)gethostid(),
                            (unsigned long long)ww_hash(devices, strlen(devices)));
    return true;
}

static bool mentions(const ww_runner *runner, const char *words) {
    for (size_t i = 0; i < runner->original.count; i++)
        if (ww_find(runner->original.items[i]->code, words))
            return true;
    return false;
}

/* A seed taken from the clock is the same all through one second. */
static void wait_for_another_seed(const ww_runner *runner) {
    bool reads_clock = mentions(runner, "time");
    for (time_t now = time(NULL); reads_clock && time(NULL) == now;)
        usleep(20000);
}

static bool run_original(ww_runner *runner, const ww_bench *bench, ww_run_plan plan,
                         ww_bench_run *run, ww_evidence *evidence, ww_error *err) {
    plan.limit_seconds = fmax(ww_runner_seconds_left(runner), 1);
    if (!ww_bench_execute(bench, plan, run, err))
        return run->seconds >= plan.limit_seconds &&
               ww_error_set(
                   err,
                   "the budget of %.0f s ran out while the original was running: give it a "
                   "smaller input, or raise --budget",
                   runner->recipe.budget_seconds);
    ww_bench_evidence(bench, plan, evidence);
    const char *complaint = ww_bench_complaint(bench, run, evidence->window_launches != 0);
    if (!complaint)
        return true;
    runner->program_failed = ww_starts_with(complaint, "the program fails");
    return ww_error_set(err, "%s, before any edit; `warpwise run` shows why", complaint);
}

/* A program that turns out to be long gets a window that holds all the kernels seen by then, and is
 * otherwise short. The window is remembered, since another would make the cache useless. */
static bool run_first(ww_runner *runner, const ww_bench *bench, ww_bench_run *run, ww_error *err) {
    const ww_recipe *recipe = &runner->recipe;
    ww_evidence *evidence = &runner->evidence;
    ww_run_plan plan = {true, recipe->measures ? 0 : 1,
                        fmax(recipe->budget_seconds / RUNS_IN_BUDGET, 1), .name = "first"};
    const char *path = ww_arena_printf(runner->arena, "%s/%016llx-%.0f.window", runner->cache,
                                       (unsigned long long)runner->session, plan.window_seconds);
    ww_error ignored;
    const char *known = ww_file_read(runner->arena, path, 64, NULL, &ignored);
    evidence->window_launches = known ? strtoull(known, NULL, 10) : 0;
    if (!run_original(runner, bench, plan, run, evidence, err))
        return false;
    uint64_t seen = evidence->window_launches;
    if (known || !seen)
        return true;
    evidence->window_launches =
        WW_MIN(seen, WW_MAX(seen / WINDOW_SHRINKS, 2 * evidence->last_new_launch));
    known = ww_arena_printf(runner->arena, "%llu", (unsigned long long)evidence->window_launches);
    ww_file_write(path, known, strlen(known), &ignored);
    return evidence->window_launches == seen ||
           run_original(runner, bench, plan, run, evidence, err);
}

/* A command of the user's may close the lock's file before the program starts. */
static bool can_start_together(const ww_runner *runner) {
    const double context_bytes = 600e6, share = 0.5;
    ww_gpu gpu;
    ww_error ignored;
    return !runner->recipe.run_command && ww_gpu_load(runner->outcome.gpu, &gpu, &ignored) &&
           (runner->outcome.allocated_bytes + context_bytes) * runner->recipe.jobs <
               share * (double)gpu.global_memory_bytes;
}

static bool study_original(ww_runner *runner, const ww_bench *bench, json_object *log,
                           ww_error *err) {
    const ww_recipe *recipe = &runner->recipe;
    ww_bench_run first = {0}, second = {0};
    ww_evidence again;
    if (!run_first(runner, bench, &first, err))
        return false;
    runner->run_seconds = first.seconds;
    ww_trial_log_check(log, &first, &runner->evidence);
    runner->outcome = ww_trial_outcome(runner->arena, log);
    if (ww_outcome_kernel_ns(&runner->outcome) <= 0)
        return ww_error_set(err, "the program ran no kernel, so there is nothing to tune");
    runner->starts_together = can_start_together(runner);
    wait_for_another_seed(runner);
    /* A second thread shows what depends on the order of atomics. */
    ww_run_plan plan = {true,
                        recipe->measures                   ? 0
                        : runner->evidence.window_launches ? 1
                                                           : 2,
                        .name = "second"};
    return run_original(runner, bench, plan, &second, &again, err) &&
           ww_evidence_settle(runner->arena, &runner->evidence, &again, recipe->tolerance, err);
}

/* On a GPU the original's times are cached too, so that a search that resumes takes the same path.
 */
static bool time_original(ww_runner *runner, json_object *log, ww_error *err) {
    json_object *cached = ww_trial_log_load(runner, runner->original);
    ww_trial trial = {runner->original, .wanted = WW_NOISE_KNOWN};
    if (runner->recipe.measures && json_object_object_get(cached, "timings") &&
        !json_object_object_get(cached, "failure"))
        log = cached;
    bool performed = ww_trial_perform(runner, &trial, log, err);
    runner->outcome = ww_trial_outcome(runner->arena, log);
    json_object_put(cached);
    return performed && (!runner->outcome.failure ||
                         ww_error_set(err, "%s, before any edit", runner->outcome.failure));
}

/* A copy of the text, with the paths in the bench turned back to the user's own. */
static const char *as_the_users(const ww_bench *bench, const char *text) {
    const char *tree = ww_bench_shadow(bench).tree;
    char *copy = ww_arena_strdup(bench->runner->arena, text), *to = copy;
    while (*text) {
        if (ww_starts_with(text, tree))
            text += strlen(tree);
        else
            *to++ = *text++;
    }
    *to = '\0';
    return copy;
}

bool ww_runner_open(ww_runner *runner, ww_error *err) {
    runner->start_ns = ww_clock_ns();
    runner->trouble = ww_shared_alloc(sizeof *runner->trouble);
    if (!make_folders(runner, err) || !keep_input(runner, err))
        return false;
    mix_recipe(runner);
    runner->has_one_stream = !runner->recipe.run_command &&
                             !mentions(runner, "cudaStream_t cudaStreamCreate cudaStreamPerThread");
    ww_bench bench = ww_bench_of(runner, runner->original);
    const char *output;
    if (!ww_bench_build(&bench, &output, err)) {
        if (output)
            runner->recipe.relay(as_the_users(&bench, output));
        return ww_error_set(err, "%s", as_the_users(&bench, err->message));
    }
    double build_seconds = ww_seconds_since(runner->start_ns);
    json_object *log = json_object_new_object();
    bool fine = study_original(runner, &bench, log, err);
    uint64_t results = ww_evidence_hash(&runner->evidence);
    mix(runner, &results, sizeof results);
    runner->trial_seconds = build_seconds + runner->run_seconds;
    fine = fine && time_original(runner, log, err);
    json_object_put(log);
    return fine;
}

void ww_runner_close(ww_runner *runner) {
    ww_scratch_destroy(&runner->work);
}
