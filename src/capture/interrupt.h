/* What a person who watches a run needs of the program: word of its progress, and that a signal or
 * a crash loses nothing of the launches that are running. */
#pragma once

#include "capture/limits.h"

/* Both must last. */
void ww_interrupt_watch(const ww_settings *settings, const ww_limit_hooks *hooks);
/* Around each launch that the emulator runs. */
void ww_interrupt_launch_began(void);
void ww_interrupt_launch_ended(void);
bool ww_interrupt_launch_is_running(void);

/* For a thread that is about to end the process, and may be in a signal's handler. It waits, but
 * not for long, until the work that is under way is in the record. */
void ww_interrupt_wind_up(void);
