/* Running a tool, such as ptxas, and collecting what it prints. There is no shell, and the tool
 * gets none of our preloading. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *const *arguments; /* ends with NULL; the first is looked up in PATH */
    const char *const *variables; /* "NAME=value" to add to the environment, or NULL; likewise */
    const char *folder;           /* to run in, or NULL */
    /* In the user's process: a file of ours for its output. The program then sees nothing of it. */
    const char *log;
} ww_command;

typedef struct {
    char *output; /* standard output and standard error together, with a NUL after them */
    size_t output_bytes;
    int exit_status; /* 128 + N after signal N; 0 when the program ignores SIGCHLD */
} ww_process_result;

/* Waits for the tool, whose standard input is empty. False only when it could not be started. */
bool ww_process_run(ww_arena *arena, const ww_command *command, ww_process_result *result,
                    ww_error *err);

/* The executable of that name in PATH, or NULL. A name with a slash is taken as it is. */
char *ww_process_find(ww_arena *arena, const char *name);

/* This process's environment with `changes` applied: "NAME=value" sets and "NAME" removes. */
char **ww_process_environment(ww_arena *arena, const char *const *changes);
