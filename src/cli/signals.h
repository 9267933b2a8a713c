/* The signals that the command passes on to the program, and those of them that ask it to stop. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Call it first. From then on a write past the limit on files' sizes is an error like any other. */
void ww_signals_start(void);
/* Makes them wait for ww_signals_take. */
void ww_signals_hold(void);
/* Lets those that ask to stop end this process again. */
void ww_signals_let_stop(void);
/* As they were when the command began, for a child that is to be or become another program. */
void ww_signals_restore(void);

typedef struct {
    int number;      /* 0 when none came */
    bool is_sent;    /* by a process. Those from the terminal have reached the whole group */
    bool is_relayed; /* by ww_signal_relay */
    pid_t sender;    /* the first, when it is relayed */
} ww_signal;

/* Waits for at most that long. The end of a child counts as SIGCHLD. */
ww_signal ww_signals_take(double seconds);
void ww_signal_relay(ww_signal taken, pid_t child);

/* One that was ignored when the command began, as under nohup, does not. */
bool ww_signal_asks_to_stop(int number);
/* One that does, and is waiting; or 0. */
int ww_signals_pending_stop(void);
