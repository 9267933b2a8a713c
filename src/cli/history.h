/* The last runs' reports, kept in the user's cache folder. WARPWISE_HISTORY=off keeps none. */
#pragma once

#include "cli/options.h"
#include "report/document.h"

/* The path of the last report of this same command in this folder, or NULL. */
const char *ww_history_previous(ww_arena *arena, const ww_options *options);
/* How long that run took, or 0. */
double ww_history_previous_seconds(ww_arena *arena, const ww_options *options);
/* A cache that cannot be written is no failure of the run. */
void ww_history_keep(ww_arena *arena, const ww_options *options, json_object *document);

/* The last run in this folder, or else the last of all. NULL when there is none. */
const char *ww_history_last(ww_arena *arena, ww_error *err);
/* The run before that one: of the same command, or else in the same folder, or else any. */
const char *ww_history_before_last(ww_arena *arena, ww_error *err);
