/* `warpwise tune`: check every option, read the project, search, and give the patch. The summary
 * goes to standard error, and the patch to standard output unless it is sent elsewhere. */
#include "base/cpus.h"
#include "base/file.h"
#include "base/process.h"
#include "cli/backend.h"
#include "cli/commands.h"
#include "cli/keeper.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/tune_options.h"
#include "report/gate.h"
#include "tune/patch.h"
#include "tune/summary.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_JOBS = 1024 };

static void say(const char *note) {
    ww_say("note", note);
}

/* A terminal has one line, which is kept up to date; a log gets one every few seconds. */
static void show_progress(size_t variants, double seconds) {
    enum { LOG_SECONDS = 10 };
    static double shown_at;
    bool is_terminal = isatty(STDERR_FILENO);
    if (seconds - shown_at < (is_terminal ? 0.25 : LOG_SECONDS))
        return;
    shown_at = seconds;
    dprintf(STDERR_FILENO, "%swarpwise: tuning: %zu variant%s in %.0f s%s", is_terminal ? "\r" : "",
            variants, variants == 1 ? "" : "s", seconds, is_terminal ? "\033[K\r" : "\n");
}

static void clear_progress(void) {
    if (isatty(STDERR_FILENO))
        dprintf(STDERR_FILENO, "\033[K");
}

static bool choose_backend(ww_arena *arena, const ww_options *options, ww_recipe *recipe,
                           ww_space *space, ww_error *err) {
    ww_settings ignored = {0};
    ww_backend backend = {0};
    const char *asked = options->values[WW_OPTION_BACKEND], *name = ww_option_gpu(options);
    /* The launcher's machines may have the GPU that this one lacks. */
    backend.on_gpu = recipe->launcher.count && asked && strcmp(asked, "gpu") == 0;
    if (!backend.on_gpu && !ww_backend_choose(arena, options, &ignored, &backend, err))
        return false;
    if (name && !ww_gpu_load(name, &space->gpu, err))
        return false;
    if (name && ww_path_has_extension(name, ".gpu"))
        name = ww_path_resolve(arena, name);
    recipe->measures = backend.on_gpu;
    recipe->gpu = name ? name : backend.gpu_like;
    if (name && !backend.on_gpu)
        WW_PUSH(arena, &recipe->run_options, ww_arena_printf(arena, "--gpu=%s", name));
    if (options->values[WW_OPTION_DEVICES])
        WW_PUSH(arena, &recipe->run_options,
                ww_arena_printf(arena, "--devices=%s", options->values[WW_OPTION_DEVICES]));
    return true;
}

static bool check_operands(const ww_options *options, ww_error *err) {
    const char *build = options->values[WW_OPTION_BUILD], *run = options->values[WW_OPTION_RUN];
    if (!build != !run)
        return ww_error_set(err,
                            "--build and --run go together: --build make --run \"./app 1000\"");
    if (build && (options->inputs.count || options->words.count || options->compiler_flags.count))
        return ww_error_set(err,
                            "with --build and --run, give no sources, flags or arguments besides");
    if (options->values[WW_OPTION_LAUNCH] && !options->inputs.count)
        return ww_error_set(err, "--launch needs the kernel's source file");
    if (build || options->inputs.count)
        return true;
    if (!options->words.count)
        return ww_error_set(err, "give a source file: warpwise tune app.cu");
    return ww_error_set(err,
                        "`%s` is not a source file, and tuning needs the source. For a project "
                        "with its own build: warpwise tune --build make --run %s",
                        options->words.items[0], options->words.items[0]);
}

/* The present folder if it holds the sources, else the one that does: a patch cannot climb. */
static const char *root_of(ww_arena *arena, const char *folder, const ww_words *inputs) {
    const char *root = NULL;
    bool all_here = true;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path =
            ww_is_source(inputs->items[i]) ? ww_path_resolve(arena, inputs->items[i]) : NULL;
        root = root || !path ? root : ww_path_folder(arena, path);
        while (path && !ww_path_within(root, path))
            root = ww_path_folder(arena, root);
        all_here &= !path || ww_path_within(folder, path);
    }
    return all_here ? folder : root;
}

static bool read_project(ww_arena *arena, const ww_options *options, ww_runner *runner,
                         ww_error *err) {
    ww_recipe *recipe = &runner->recipe;
    recipe->folder = ww_path_resolve(arena, ".");
    recipe->self = ww_path_resolve(arena, "/proc/self/exe");
    if (!recipe->folder || !recipe->self)
        return ww_error_set(err, "cannot find the present folder, or warpwise's own");
    recipe->root = root_of(arena, recipe->folder, &options->inputs);
    if (recipe->build_command)
        return ww_project_search(arena, recipe->root, &runner->original, err) &&
               (runner->original.count ||
                ww_error_set(err, "there is no CUDA source under %s", recipe->root));
    /* A link, or a way round through `..`, would lead out of the copy. */
    for (size_t i = 0; i < options->inputs.count; i++) {
        const char *given = options->inputs.items[i], *path = ww_path_resolve(arena, given);
        const char *within =
            path && recipe->root == recipe->folder ? ww_path_within(recipe->folder, path) : NULL;
        WW_PUSH(arena, &recipe->inputs, within && *within != '-' ? within : path ? path : given);
    }
    return ww_project_read(arena, recipe->root, &options->inputs, &options->compiler_flags,
                           &runner->original, err);
}

static bool read_options(ww_arena *arena, const ww_options *options, ww_runner *runner,
                         ww_space *space, ww_error *err) {
    const char *const *values = options->values;
    ww_recipe *recipe = &runner->recipe;
    *recipe = (ww_recipe){.flags = options->compiler_flags,
                          .arguments = options->words,
                          .launch = values[WW_OPTION_LAUNCH],
                          .build_command = values[WW_OPTION_BUILD],
                          .run_command = values[WW_OPTION_RUN],
                          .is_exact = values[WW_OPTION_EXACT] != NULL,
                          .jobs = ww_usable_cpu_count(),
                          .say = say,
                          .relay = ww_relay,
                          .show_progress = show_progress};
    *space = (ww_space){.flags = options->compiler_flags, .exact = recipe->is_exact};
    if (values[WW_OPTION_LAUNCHER] &&
        !ww_words_split(arena, values[WW_OPTION_LAUNCHER], &recipe->launcher, err))
        return false;
    return check_operands(options, err) && ww_tune_read_limits(options, recipe, err) &&
           ww_tune_read_space(arena, options, space, err) &&
           ww_option_count(options, WW_OPTION_JOBS, 1, MAX_JOBS, &recipe->jobs, err) &&
           ww_tune_check_patch(options, err) &&
           (ww_process_find(arena, "diff") ||
            ww_error_set(err, "`diff`, which writes the patch, is not in PATH")) &&
           choose_backend(arena, options, recipe, space, err) &&
           read_project(arena, options, runner, err) &&
           ww_knobs_check(arena, space, runner->original, err);
}

static void say_what_next(const ww_options *options, const ww_search *search) {
    const ww_recipe *recipe = &search->runner->recipe;
    const char *path = options->values[WW_OPTION_PATCH];
    if (!search->kept.count || options->values[WW_OPTION_APPLY])
        return;
    const char *where = recipe->root == recipe->folder
                            ? ""
                            : ww_arena_printf(search->arena, " in %s", recipe->root);
    if (path && *where && *path != '/' && !ww_is_standard_output(path))
        path = ww_arena_printf(search->arena, "%s/%s", recipe->folder, path);
    if (path && !ww_is_standard_output(path))
        say(ww_arena_printf(search->arena,
                            "`patch -p1 < %s`%s makes these edits, and so does --apply", path,
                            where));
    else
        say(ww_arena_printf(
            search->arena,
            "no file has been changed: --apply makes these edits, and so does `patch -p1`%s",
            where));
}

/* The patch is given even when it cannot be applied, so that the search is not lost. */
static bool give_answer(const ww_options *options, const ww_search *search, ww_error *err) {
    const char *const *values = options->values;
    const char *json_path = values[WW_OPTION_JSON], *patch_path = values[WW_OPTION_PATCH];
    const ww_runner *runner = search->runner;
    ww_text patch = {0}, text = {0};
    ww_error refusal;
    if (!ww_patch_write(search->arena, runner->original, search->version, runner->work.path, &patch,
                        err))
        return false;
    bool must_apply = values[WW_OPTION_APPLY] && search->kept.count;
    bool applied = must_apply && ww_patch_apply(search->arena, runner->recipe.root,
                                                runner->original, search->version, &refusal);
    ww_summary_write_text(search, values[WW_OPTION_ALL] != NULL, &text);
    ww_write_all(STDERR_FILENO, text.bytes, text.length);
    ww_text_release(&text);
    say_what_next(options, search);
    if (applied)
        say("the edits have been made to your files");
    if (json_path)
        ww_summary_write_json(search, patch.bytes ? patch.bytes : "", applied, &text);
    patch_path = patch_path || ww_is_standard_output(json_path) ? patch_path : "-";
    bool written = !json_path || ww_output_write(json_path, &text, err);
    written &= !patch_path || ww_output_write(patch_path, &patch, err);
    ww_text_release(&patch);
    return written && (applied == must_apply || ww_error_set(err, "%s", refusal.message));
}

bool ww_command_tune(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    ww_runner runner = {.arena = arena};
    ww_space space;
    ww_error ignored;
    if (!read_options(arena, options, &runner, &space, err))
        return false;
    ww_keeper_if_interrupted("interrupted; the same command goes on from here");
    ww_search search = {arena, &space, .runner = &runner};
    bool done = ww_runner_open(&runner, err);
    if (done && !*space.gpu.name && !ww_gpu_load(runner.outcome.gpu, &space.gpu, &ignored))
        done = ww_gpu_load(runner.recipe.gpu ? runner.recipe.gpu : ww_gpu_default(NULL, 0),
                           &space.gpu, err);
    done = done && ww_search_run(&search, err);
    clear_progress();
    ww_signals_hold();
    done = done && give_answer(options, &search, err);
    ww_runner_close(&runner);
    if (done || !runner.program_failed)
        return done;
    ww_say("error", err->message);
    *status = WW_STATUS_PROGRAM_FAILED;
    return true;
}
