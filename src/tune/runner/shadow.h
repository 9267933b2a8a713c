/* A copy of the project to build and run in, so that nothing of the user's is written to. The
 * project's absolute path is repeated under the copy's folder, with links to whatever lies beside
 * it on the way, so that `../data` and `-I../include` mean what they did. */
#pragma once

#include "tune/source/project.h"

typedef struct {
    const char *root;       /* the project's */
    const char *folder;     /* in which the program runs, which is copied too */
    const char *tree;       /* under which the copy's path is the project's own */
    bool is_built_in_place; /* by the project's own build, which needs all of its files */
} ww_shadow;

bool ww_shadow_make(ww_arena *arena, ww_shadow shadow, ww_version version, ww_error *err);
/* The text, with every mention of the project's folder turned to the copy's. */
const char *ww_shadow_redirect(ww_arena *arena, ww_shadow shadow, const char *text);
/* Configures afresh the CMake trees that were copied: as they are, they build the original. */
bool ww_shadow_configure(ww_arena *arena, ww_shadow shadow, ww_error *err);
