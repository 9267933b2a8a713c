/* Stopping the program where the user asked, and telling them of a run that will be long. */
#pragma once

#include "record/settings.h"

typedef struct {
    /* Stops the work that is under way, and gets what it did into the record. It is called on a
     * thread of ours, and the process ends soon after. */
    void (*wind_up)(void);
    /* How long the emulator needs for what is queued; NULL on a GPU. */
    double (*seconds_left)(void);
} ww_limit_hooks;

/* Starts a thread that watches the clock, if there is anything to watch for. Both must last. */
void ww_limits_watch(const ww_settings *settings, const ww_limit_hooks *hooks);

/* Ends the process at --launch-limit. The work before it must be in the record. */
_Noreturn void ww_limits_stop_at_launch(const ww_settings *settings);
/* As if it had been sent that signal, and did not handle it. */
_Noreturn void ww_limits_end_process(int number);
/* One that takes no signal, and that nothing waits for. */
bool ww_limits_start_thread(void *(*run)(void *));
