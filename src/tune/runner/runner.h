/* Builds versions of the program, runs them through `warpwise run` and compares them with the
 * original. Each trial is a process of its own, working in a copy of the project, and leaves its
 * outcome in the user's cache folder: so a search that is run again resumes where it stopped. */
#pragma once

#include "base/map.h"
#include "base/scratch.h"
#include "tune/runner/evidence.h"
#include "tune/source/project.h"

/* How the program is built and run. */
typedef struct {
    const char *root;   /* of the project */
    const char *folder; /* in which the command was given */
    /* Either these, */
    ww_words inputs, flags, arguments;
    const char *launch; /* of --launch, or NULL */
    /* or the user's two shell commands. */
    const char *build_command, *run_command;

    const char *self;     /* the warpwise command */
    const char *gpu;      /* to build for, or NULL */
    ww_words launcher;    /* what each run goes through */
    ww_words run_options; /* for `warpwise run` */
    bool measures;        /* on a GPU */
    bool is_exact;
    double tolerance;
    unsigned jobs;
    double budget_seconds;

    void (*say)(const char *note);
    void (*relay)(const char *output);
    void (*show_progress)(size_t variants, double seconds);
} ww_recipe;

/* On a GPU, a version is checked only along with the second. Without, one run does it all. */
typedef enum { WW_TIMED, WW_NOISE_KNOWN } ww_thoroughness;

typedef struct {
    ww_version version;
    ww_thoroughness wanted;
    ww_outcome outcome;
} ww_trial;

typedef struct {
    ww_arena *arena;
    ww_recipe recipe;
    ww_version original;
    ww_outcome outcome; /* the original's */
    ww_evidence evidence;
    ww_scratch work;
    const char *cache, *input, *lock; /* paths; the lock may be NULL */
    ww_error *trouble; /* shared with the trials: empty, unless one found the machine short of
                          something */
    uint64_t start_ns, session;
    double run_seconds, trial_seconds; /* of the original; and of a variant, with its build */
    size_t variant_count, cached_count;
    ww_map counted; /* the versions that those count, by their hashes */
    bool program_failed, has_one_stream;
    bool starts_together; /* many runs at once would fit in the GPU's memory */
} ww_runner;

/* original.c and pool.c. Set `arena`, `recipe` and `original` first, and call ww_runner_close
 * whatever happens. */

/* Builds and runs the original. Fails when it cannot be tuned. */
bool ww_runner_open(ww_runner *runner, ww_error *err);
void ww_runner_close(ww_runner *runner);
/* Fills the outcomes, in parallel. What has not ended with `reserve_seconds` of the budget left is
 * stopped. Fails only when the disk or the memory runs out. */
bool ww_runner_try(ww_runner *runner, ww_trial *trials, size_t count, double reserve_seconds,
                   ww_error *err);
/* Frees the disk of every version that has been built, but this one and the original. */
void ww_runner_sweep(ww_runner *runner, ww_version version);
double ww_runner_seconds_left(const ww_runner *runner);
void ww_runner_show_progress(const ww_runner *runner);

/* Returns when one may have ended, or after a moment. SIGCHLD must be blocked. */
void ww_wait_for_a_child(void);
