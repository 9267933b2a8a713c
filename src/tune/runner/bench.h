/* The steps of a trial. A bench is one version's folder: the copy of the project, the program built
 * from it, and what its runs leave. */
#pragma once

#include "tune/runner/runner.h"
#include "tune/runner/shadow.h"

typedef struct {
    ww_runner *runner;
    ww_version version;
    const char *folder;
} ww_bench;

typedef struct {
    bool is_checked; /* its results are kept, and the checkers are on */
    unsigned thread_count;
    double window_seconds, limit_seconds;
    const char *name; /* of its files in the bench's folder */
} ww_run_plan;

typedef struct {
    struct json_object *report;

    double seconds;
} ww_bench_run;

/* bench.c */

ww_bench ww_bench_of(ww_runner *runner, ww_version version);
const char *ww_bench_path(const ww_bench *bench, const char *name, const char *ending);
ww_shadow ww_bench_shadow(const ww_bench *bench);
const char *ww_bench_working_folder(const ww_bench *bench);
/* These turn mentions of the project's folder to the copy's. */
const char *ww_bench_redirect(const ww_bench *bench, const char *text);
void ww_bench_add_words(const ww_bench *bench, ww_words *to, ww_words from);

/* building.c */

/* The folder that a program makes when it was built from our copy of that file. */
const char *ww_bench_stamp(const ww_bench *bench, size_t index);
/* Does nothing when it has been built. `output` is the compiler's, or NULL. */
bool ww_bench_build(ww_bench *bench, const char **output, ww_error *err);

/* running.c */

/* Fails when there is no report. */
bool ww_bench_execute(const ww_bench *bench, ww_run_plan plan, ww_bench_run *run, ww_error *err);
void ww_bench_evidence(const ww_bench *bench, ww_run_plan plan, ww_evidence *evidence);
/* NULL when the program ran as it should; else what went wrong. */
const char *ww_bench_complaint(const ww_bench *bench, const ww_bench_run *run, bool ended_window);

/* logs.c */
/* What is known of the version so far, which may be nothing. */
struct json_object *ww_trial_log_load(const ww_runner *runner, ww_version version);
bool ww_trial_log_save(const ww_runner *runner, ww_version version, struct json_object *log,
                       ww_error *err);
/* Drops from the cache what is a month old. */
void ww_trial_logs_forget_old(const ww_runner *runner);

/* trial.c: a trial's log, which is JSON, and holds the reports of its runs */

/* Does what the log lacks, adds it and saves it. Fails when the disk or the memory runs out, which
 * says nothing of the version. */
bool ww_trial_perform(ww_runner *runner, const ww_trial *trial, struct json_object *log,
                      ww_error *err);
bool ww_trial_is_done(ww_runner *runner, const ww_trial *trial, struct json_object *log);
ww_outcome ww_trial_outcome(ww_arena *arena, struct json_object *log);
/* Adds a checked run. */
void ww_trial_log_check(struct json_object *log, const ww_bench_run *run,
                        const ww_evidence *evidence);
