/* Running the user's program as if it had been started by their shell: it has our terminal, our
 * descriptors and our process group, and gets the signals that are sent to us. */
#pragma once

#include "base/error.h"

#include <signal.h>

typedef struct {
    sigset_t held, before;
} ww_signals;

/* Holds back the signals that would end the command, so that it can report and clean up first. */
void ww_signals_hold(ww_signals *signals);
/* Whether one of them has asked us to stop. */
bool ww_signals_interrupted(void);

typedef struct {
    int exit_status;
    int signal;       /* that ended it, or 0 */
    bool was_late;    /* we ended it, because it passed its time limit */
    int interruption; /* a signal that asked us to stop meanwhile, or 0 */
} ww_child_end;

typedef struct {
    double seconds; /* 0 for none */
    /* Once a record is here, the program has our library in it, which stops it in good order and is
     * given a little longer. May be NULL. */
    const char *record_folder;
} ww_time_limit;

/* Waits for the program to end. False when it could not be started. */
bool ww_child_run(const char *path, const char *const *arguments, char *const *environment,
                  const ww_signals *signals, ww_time_limit limit, ww_child_end *end, ww_error *err);
