/* The ladders of recipes/, built into the command: their sources, and what was measured of them. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

typedef struct {
    const char *ladder, *name;
    const char *after;   /* the rung that it changes; empty for the first */
    const char *answers; /* the rule that asks for its idea; may be empty */
    const char *gain;    /* over `after`, measured on an H100 */
    const char *idea;
} ww_rung;

typedef WW_VEC(ww_rung) ww_rungs;

/* Ladder by ladder, from the bottom up. */
ww_rungs ww_recipe_rungs(ww_arena *arena);

typedef struct {
    const char *name, *text;
} ww_recipe_file;

typedef WW_VEC(ww_recipe_file) ww_recipe_files;

/* Its programs, and the headers that they include; none for an unknown ladder. */
ww_recipe_files ww_recipe_files_of(ww_arena *arena, const char *ladder);
