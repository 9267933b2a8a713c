/* Running the user's program as if it had been started by their shell: it has our terminal, our
 * descriptors and our process group, and gets the signals that are sent to us. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *path;
    const char *const *arguments;
    char *const *environment;
    double limit_seconds; /* 0 for none */
    /* A process with a record here has our library in it, which stops it in good order and is given
     * a little longer. When this is NULL, what the program leaves running is left alone. */
    const char *record_folder;
} ww_child;

typedef struct {
    int exit_status;
    int signal;         /* that ended it, or 0 */
    bool was_late;      /* we ended it, because it passed its time limit */
    int interruption;   /* a signal that asked us to stop meanwhile, or 0 */
    const char *strays; /* the processes that it left and we ended, in words, or NULL */
    bool strays_used_cuda;
} ww_child_end;

/* Waits for the program, and a little for what it leaves running. False when it could not be
 * started. Signals must be held. */
bool ww_child_run(ww_arena *arena, const ww_child *child, ww_child_end *end, ww_error *err);
