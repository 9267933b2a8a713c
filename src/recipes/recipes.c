/* Reads rungs.tsv, which scripts/recipe_pages.py writes, and finds a ladder's files by name. */
#include "recipes/recipes.h"

#include "base/text.h"

#include <string.h>

static const ww_recipe_file FILES[] = {
#include "recipes.inc"
};

static const char *text_of(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(FILES); i++)
        if (!strcmp(FILES[i].name, name))
            return FILES[i].text;
    return NULL;
}

ww_rungs ww_recipe_rungs(ww_arena *arena) {
    ww_rungs rungs = {0};
    char *rest = ww_arena_strdup(arena, text_of("rungs.tsv"));
    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        const char *cells[6];
        for (size_t i = 0; i < WW_COUNT_OF(cells); i++)
            cells[i] = strsep(&line, "\t");
        if (cells[5])
            WW_PUSH(arena, &rungs,
                    (ww_rung){cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]});
    }
    return rungs;
}

/* `wave` has wave.cu, wave.cuh and wave_mpi.cu. */
static bool belongs_to(const char *name, const char *ladder) {
    return ww_starts_with(name, ladder) && strchr("._", name[strlen(ladder)]);
}

ww_recipe_files ww_recipe_files_of(ww_arena *arena, const char *ladder) {
    ww_recipe_files files = {0};
    if (!text_of(ww_arena_printf(arena, "%s.cu", ladder)))
        return files;
    for (size_t i = 0; i < WW_COUNT_OF(FILES); i++)
        if (belongs_to(FILES[i].name, ladder) || !strcmp(FILES[i].name, "recipe.cuh"))
            WW_PUSH(arena, &files, FILES[i]);
    return files;
}
