/* The paths within a bench. */
#include "tune/runner/bench.h"

const char *ww_bench_path(const ww_bench *bench, const char *name, const char *ending) {
    return ww_arena_printf(bench->runner->arena, "%s/%s%s", bench->folder, name, ending);
}

ww_shadow ww_bench_shadow(const ww_bench *bench) {
    const ww_recipe *recipe = &bench->runner->recipe;
    return (ww_shadow){recipe->root, recipe->folder, ww_bench_path(bench, "tree", ""),
                       recipe->build_command != NULL};
}

const char *ww_bench_redirect(const ww_bench *bench, const char *text) {
    return ww_shadow_redirect(bench->runner->arena, ww_bench_shadow(bench), text);
}

const char *ww_bench_working_folder(const ww_bench *bench) {
    return ww_bench_path(bench, "tree", bench->runner->recipe.folder);
}

void ww_bench_add_words(const ww_bench *bench, ww_words *to, ww_words from) {
    for (size_t i = 0; i < from.count; i++)
        WW_PUSH(bench->runner->arena, to, ww_bench_redirect(bench, from.items[i]));
}

ww_bench ww_bench_of(ww_runner *runner, ww_version version) {
    return (ww_bench){runner, version,
                      ww_arena_printf(runner->arena, "%s/%016llx", runner->work.path,
                                      (unsigned long long)ww_version_hash(version))};
}
