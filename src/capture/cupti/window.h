/* The part of the run that is analysed, and where it is stopped. */
#pragma once

#include "capture/cupti/streams.h"

void ww_window_watch_limits(void);
/* Before the launch of a kernel, by its mangled name, or with NULL of a graph. Past
 * --launch-limit, this waits for the GPU and ends the process. */
bool ww_window_admits(const char *name);

extern const ww_hook ww_window_hooks[];
