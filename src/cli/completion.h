/* What the scripts of `warpwise completion` ask the command, as `warpwise __complete WORD...`. */
#pragma once

#include "cli/commands.h"

/* `words` follow "warpwise" up to the one being typed, and end with NULL. It writes a line
 * "CANDIDATE<tab>meaning" for each way to finish that one, or the line ":files" for the shell's
 * own choice of paths, or ":programs" for those and commands. */
void ww_complete(ww_arena *arena, char **words, ww_text *out);
