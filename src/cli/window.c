/* A window that the user asks for replaces the one that the program marks for a profiler. */
#include "cli/window.h"

enum { MOST_LAUNCHES = INT32_MAX, MOST_SECONDS = 366 * 24 * 3600 };

static bool read_time_limit(const char *text, double *seconds, ww_error *err) {
    *seconds = 0;
    return !text || (ww_parse_decimal(text, seconds) && *seconds > 0 && *seconds <= MOST_SECONDS) ||
           ww_error_set(err,
                        "--time-limit takes a number of seconds, above 0 and up to a year, "
                        "not `%s`",
                        text);
}

bool ww_window_read(const ww_options *options, ww_settings *settings, double *time_limit_seconds,
                    ww_error *err) {
    const char *const *values = options->values;
    settings->quick = values[WW_OPTION_QUICK] != NULL;
    settings->range = values[WW_OPTION_RANGE];
    settings->ignores_profiler = settings->range || values[WW_OPTION_LAUNCH_SKIP];
    if (settings->range && !*settings->range)
        return ww_error_set(err, "--range needs the name of an NVTX range");
    return read_time_limit(values[WW_OPTION_TIME_LIMIT], time_limit_seconds, err) &&
           ww_option_count(options, WW_OPTION_LAUNCH_SKIP, 0, MOST_LAUNCHES, &settings->launch_skip,
                           err) &&
           ww_option_count(options, WW_OPTION_LAUNCH_LIMIT, 1, MOST_LAUNCHES,
                           &settings->launch_limit, err);
}
