/* The commands. One that returns false could not do its job, and the exit status is then 2;
 * otherwise it is what the command left in `status`, which starts as 0. */
#pragma once

#include "cli/options.h"

typedef bool ww_command_function(ww_arena *arena, const ww_options *options, int *status,
                                 ww_error *err);

ww_command_function ww_command_run; /* and exec */
ww_command_function ww_command_device;
ww_command_function ww_command_occupancy;
ww_command_function ww_command_calibrate;
