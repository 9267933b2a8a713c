/* Builds one version in its bench: from sources, as `warpwise run` would, or by the user's command
 * under `warpwise build`.
 * The objects of the original's build are kept, and stand in for the sources that no edit reaches.
 */
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "toolchain/build.h"
#include "tune/runner/bench.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

const char *ww_bench_stamp(const ww_bench *bench, size_t index) {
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
            i, i, i, ww_bench_stamp(bench, i));
        if (ww_versions_differ_in(bench->runner->original, bench->version, i))
            WW_PUSH(arena, &stamps, (ww_splice){i, bench->version.items[i]->size_bytes, 0, text});
    }
    return ww_version_splice(arena, bench->version, stamps);
}

static bool build_by_command(ww_bench *bench, const char **output, ww_error *err) {
    ww_arena *arena = bench->runner->arena;
    const ww_recipe *recipe = &bench->runner->recipe;
    const char *text = recipe->build_command, *folder = ww_bench_working_folder(bench);
    const char *backend = !recipe->measures        ? "--backend=cpu"
                          : recipe->launcher.count ? "--backend=auto"
                                                   : "--backend=gpu";
    ww_words words = {0};
    const char *all[] = {
        recipe->self, "build",
        backend,      recipe->gpu ? ww_arena_printf(arena, "--gpu=%s", recipe->gpu) : NULL,
        "--",         "sh",
        "-c",         ww_bench_redirect(bench, text)};
    for (size_t i = 0; i < WW_COUNT_OF(all); i++)
        if (all[i])
            WW_PUSH(arena, &words, all[i]);
    WW_PUSH(arena, &words, NULL);
    const char *variables[] = {ww_arena_printf(arena, "PWD=%s", folder),
                               ww_arena_printf(arena, "TMPDIR=%s", bench->folder), NULL};
    ww_command command = {words.items, variables, .folder = folder};
    ww_process_result result = {0};
    if (!ww_shadow_make(arena, ww_bench_shadow(bench), stamped(bench), err) ||
        !ww_shadow_configure(arena, ww_bench_shadow(bench), err) ||
        !ww_process_run(arena, &command, &result, err))
        return false;
    *output = result.output;
    /* Our own last word is of the shell, which the user did not ask for. */
    char *last_word = strstr(result.output, "warpwise: error: `sh` ");
    if (last_word)
        *last_word = '\0';
    return !result.exit_status || ww_error_set(err, "`%s` failed in a copy of the project", text);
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

static const char *objects_folder(const ww_runner *runner) {
    return ww_arena_printf(runner->arena, "%s/.objects", runner->work.path);
}

static const char *object_of(const ww_runner *runner, const char *source) {
    const char *name = ww_path_name(source);
    return ww_arena_printf(runner->arena, "%s/%.*s.o", objects_folder(runner),
                           (int)(strrchr(name, '.') - name), name);
}

/* nvcc names what it keeps after its source. A header that a flag includes is not in our graph,
 * and with -x an object would be taken for a source. */
static bool can_reuse_objects(const ww_runner *runner) {
    const ww_recipe *recipe = &runner->recipe;
    bool can = recipe->inputs.count > 1 && !recipe->launch;
    for (size_t i = 0; i < recipe->inputs.count; i++)
        for (size_t k = 0; k < i; k++)
            can &= strcmp(object_of(runner, recipe->inputs.items[i]),
                          object_of(runner, recipe->inputs.items[k])) != 0;
    for (size_t i = 0; i < recipe->flags.count; i++)
        can &= !ww_starts_with(recipe->flags.items[i], "-include") &&
               !strstr(recipe->flags.items[i], "pre-include") &&
               !ww_starts_with(recipe->flags.items[i], "-x") &&
               !ww_starts_with(recipe->flags.items[i], "--x");
    return can;
}

static void reuse_objects(const ww_bench *bench, ww_build_request *request) {
    const ww_runner *runner = bench->runner;
    ww_error ignored;
    if (bench->version.items == runner->original.items &&
        ww_folder_make(objects_folder(runner), &ignored)) {
        WW_PUSH(runner->arena, &request->flags, "-keep");
        WW_PUSH(runner->arena, &request->flags,
                ww_arena_printf(runner->arena, "-keep-dir=%s", objects_folder(runner)));
        return;
    }
    for (size_t i = 0; i < request->inputs.count; i++) {
        const char *source = runner->recipe.inputs.items[i], *object = object_of(runner, source);
        const ww_cu_file *file = ww_version_file(runner->arena, runner->original, source);
        if (file && ww_file_exists(object) &&
            !ww_versions_differ_under(runner->arena, runner->original, bench->version, file->index))
            request->inputs.items[i] = object;
    }
}

static bool build_sources(ww_bench *bench, const char **output, ww_error *err) {
    ww_runner *runner = bench->runner;
    ww_build_request request = {.gpu = runner->recipe.gpu,
                                .on_gpu = runner->recipe.measures,
                                .folder = bench->folder,
                                .launch = runner->recipe.launch};
    ww_build build = {0};
    ww_bench_add_words(bench, &request.inputs, runner->recipe.inputs);
    ww_bench_add_words(bench, &request.flags, runner->recipe.flags);
    if (can_reuse_objects(runner))
        reuse_objects(bench, &request);
    if (!ww_shadow_make(runner->arena, ww_bench_shadow(bench), bench->version, err))
        return false;
    bool built = chdir(ww_bench_working_folder(bench)) == 0
                     ? ww_build_program(runner->arena, &request, &build, err)
                     : ww_error_set(err, "cannot enter %s: %s", ww_bench_working_folder(bench),
                                    strerror(errno));
    *output = build.output;
    if (built && bench->version.items == runner->original.items)
        learn_from_build(runner, &build);
    return chdir(runner->recipe.folder) == 0 && built &&
           symlink(build.program, ww_bench_path(bench, "program", "")) == 0;
}

bool ww_bench_build(ww_bench *bench, const char **output, ww_error *err) {
    const char *mark = ww_bench_path(bench, "built", "");
    *output = NULL;
    if (ww_file_exists(mark))
        return true;
    ww_folder_remove(bench->folder);
    return (bench->runner->recipe.build_command ? build_by_command : build_sources)(bench, output,
                                                                                    err) &&
           ww_file_write(mark, "", 0, err);
}
