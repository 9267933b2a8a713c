/* What --help prints, and the parts of it that the man page shares. */
#pragma once

#include "cli/commands.h"

/* Of one command, or of all when that is NULL. */
void ww_help_write(ww_arena *arena, const ww_subcommand *only, ww_text *out);

/* Each as a whole command line. */
ww_words ww_help_usages(ww_arena *arena, const ww_subcommand *command);

typedef struct {
    const char *line, *purpose;
} ww_example;
typedef WW_VEC(ww_example) ww_examples;

ww_examples ww_help_examples(ww_arena *arena, const ww_subcommand *command);

/* The meaning of an exit status; NULL past the last. */
const char *ww_help_status(int status);
