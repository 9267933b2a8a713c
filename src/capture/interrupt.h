/* What a person who watches a run needs of the program: word of its progress, and that Ctrl-C
 * loses nothing of the launch that is running. */
#pragma once

#include "capture/limits.h"

/* Both must last. */
void ww_interrupt_watch(const ww_settings *settings, const ww_limit_hooks *hooks);

/* Around each launch that the emulator runs. */
void ww_interrupt_launch_began(void);
void ww_interrupt_launch_ended(void);
