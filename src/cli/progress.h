/* The line that shows, on a terminal, how far a long run has come. */
#pragma once

#include "base/arena.h"

typedef struct ww_progress ww_progress;

/* NULL unless standard error is a terminal that can show it. The program tells of its work in the
 * file at `path`. `expected_seconds` is what the last run took, or 0. */
ww_progress *ww_progress_create(ww_arena *arena, const char *path, double expected_seconds);
/* Takes the line away. Does nothing for NULL. */
void ww_progress_destroy(ww_progress *progress);
/* For when the process that may have been drawing one has been killed. */
void ww_progress_clear_terminal(void);
