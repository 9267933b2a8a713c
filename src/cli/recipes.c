/* `warpwise recipes`: lists the ladders, or copies one out. It never replaces a file that differs.
 */
#include "recipes/recipes.h"
#include "base/file.h"
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/output.h"

#include <string.h>

static void put_ladders(ww_rungs rungs, ww_text *out) {
    for (size_t i = 0; i < rungs.count; i++) {
        const ww_rung *rung = &rungs.items[i];
        if (*rung->after)
            ww_text_printf(out, " > %s", rung->name);
        else
            ww_text_printf(out, "%s%-12s %s", i ? "\n" : "", rung->ladder, rung->name);
    }
    ww_text_printf(out, "\n\n`warpwise recipes NAME [FOLDER]` copies one out.\n");
}

static void put_rungs(ww_rungs rungs, const char *ladder, ww_text *out) {
    ww_text_printf(out, "\n%-19s %7s %-18s %s\n", "rung", "gain", "over", "idea");
    for (const ww_rung *rung = rungs.items; rung < rungs.items + rungs.count; rung++)
        if (!strcmp(rung->ladder, ladder))
            ww_text_printf(out, "%-19s %7s %-18s %s\n", rung->name, rung->gain, rung->after,
                           rung->idea);
    ww_text_printf(out, "The gains were measured on an H100.\n");
}

static bool is_free_for(ww_arena *arena, const char *path, const char *text, ww_error *err) {
    if (!ww_file_exists(path))
        return true;
    const char *present = ww_file_read(arena, path, strlen(text), NULL, err);
    return (present && !strcmp(present, text)) ||
           ww_error_set(err, "%s exists and differs, so nothing was copied; name another folder",
                        path);
}

static bool copy_out(ww_arena *arena, ww_recipe_files files, const char *folder, ww_text *out,
                     ww_error *err) {
    const char **paths = WW_NEW(arena, const char *, files.count);
    for (size_t i = 0; i < files.count; i++) {
        paths[i] = ww_arena_printf(arena, "%s/%s", folder, files.items[i].name);
        if (!is_free_for(arena, paths[i], files.items[i].text, err))
            return false;
    }
    if (!ww_folder_make(folder, err))
        return false;
    ww_text_printf(out, "Copied");
    for (size_t i = 0; i < files.count; i++) {
        if (!ww_file_write(paths[i], files.items[i].text, strlen(files.items[i].text), err))
            return false;
        ww_text_printf(out, " %s", files.items[i].name);
    }
    return true;
}

static bool refuse(ww_rungs rungs, const char *ladder, ww_error *err) {
    ww_spelling spelling = {.typed = ladder};
    for (size_t i = 0; i < rungs.count; i++)
        ww_spelling_offer(&spelling, rungs.items[i].ladder);
    ww_error_set(err, "no recipe is named `%s`", ladder);
    return ww_spelling_suggest(&spelling, "`warpwise recipes` lists them", err);
}

bool ww_command_recipes(ww_arena *arena, const ww_options *options, int *status, ww_error *err) {
    (void)status;
    ww_text text = {0};
    ww_rungs rungs = ww_recipe_rungs(arena);
    if (!options->words.count) {
        put_ladders(rungs, &text);
        return ww_output_write("-", &text, err);
    }
    const char *ladder = options->words.items[0];
    ww_recipe_files files = ww_recipe_files_of(arena, ladder);
    if (!files.count)
        return refuse(rungs, ladder, err);
    if (!copy_out(arena, files, options->words.count > 1 ? options->words.items[1] : ".", &text,
                  err)) {
        ww_text_release(&text);
        return false;
    }
    ww_text_printf(&text, ". Run one rung with `warpwise run %s.cu -- RUNG`.\n", ladder);
    put_rungs(rungs, ladder, &text);
    return ww_output_write("-", &text, err);
}
