/* The options that choose how much of a run is analysed, and where it is stopped. */
#pragma once

#include "cli/options.h"
#include "record/settings.h"

/* Completes the settings, but for the deadline. `time_limit_seconds` is 0 when there is none. */
bool ww_window_read(const ww_options *options, ww_settings *settings, double *time_limit_seconds,
                    ww_error *err);
