/* Programs that were built before, in the user's cache folder. One is used again while nvcc's
 * arguments, the tools and every file that the build read are as they were. Whatever goes wrong
 * here only means that the program is built. */
#pragma once

#include "toolchain/build.h"

/* A zeroed one is never found and never stored. */
typedef struct {
    ww_arena *arena;
    const char *entry;    /* its folder in the cache */
    const char *work;     /* the build's own folder */
    const char *variable; /* for nvcc's environment: it makes the host compiler list its headers */
    ww_words arguments;
    double start_seconds;
} ww_cached_build;

/* Call it before the build. `generated` holds the texts of the sources that lie in `work`. */
ww_cached_build ww_cached_build_of(ww_arena *arena, const char *work, ww_words arguments,
                                   ww_words generated);
/* Puts the program at `build->program`, and restores what its build said. */
bool ww_cached_build_fetch(const ww_cached_build *cached, ww_build *build);
void ww_cached_build_store(const ww_cached_build *cached, ww_build *build);
