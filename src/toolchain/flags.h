/* The user's flags for nvcc. Most pass through unread; those that choose the architecture, the
 * runtime or the output are taken out, because warpwise decides these. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

typedef WW_VEC(const char *) ww_words;

/* Splits text at blanks as a shell would, minding quotes and backslashes, but expands nothing. */
bool ww_words_split(ww_arena *arena, const char *text, ww_words *words, ww_error *err);

/* For a source file, the extension by which nvcc knows its language; otherwise NULL. */
const char *ww_source_extension(const char *path);

static inline bool ww_is_source(const char *path) {
    return ww_source_extension(path) != NULL;
}

/* True for an object file or a library. */
bool ww_is_object(const char *path);

/* How many words of a command line the flag that starts with this one has: 1 or 2, or 0 when it is
 * not a flag of nvcc's. */
size_t ww_flag_word_count(const char *word);

typedef struct {
    int number;           /* 90 */
    const char *spelling; /* "90", or "90a" for features that only this architecture has */
} ww_architecture;

typedef struct {
    ww_words kept;
    WW_VEC(ww_architecture) architectures; /* those named that CUDA 13 still supports */
    ww_words notes;                        /* on what was left out */
    bool device_debug, optimisation_chosen;
} ww_flags;

/* Fails on a flag that would stop nvcc from making a program, such as -c. */
bool ww_flags_read(ww_arena *arena, const ww_words *words, ww_flags *flags, ww_error *err);
/* For one step of a project's build: only the architecture's flags are taken out. */
void ww_flags_read_step(ww_arena *arena, const ww_words *words, ww_flags *flags);
