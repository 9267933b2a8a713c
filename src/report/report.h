/* The command's way from the records that a run left to what the user sees: build the report once,
 * write it in any format, and ask it for the exit status. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"
#include "record/record.h"

#include <stdint.h>

typedef struct {
    const char *range; /* or NULL */
    unsigned launch_skip;
} ww_window_facts;

typedef struct {
    const char *mangled_name, *file; /* the file may be NULL */
    uint32_t line;
    ww_record_resources resources;
    const char *launch; /* for --launch */
    uint32_t threads;   /* in a block of that */
} ww_bare_kernel;

/* Of sources that have no `main`. */
typedef struct {
    bool is_bare;   /* so nothing ran */
    bool is_driven; /* by --launch, in place of that */
    WW_VEC(ww_bare_kernel) kernels;
    WW_VEC(const char *) template_launches; /* for those that have no instance */
} ww_bare_facts;

/* What the command knows about the run. */
typedef struct {
    const char *record_directory;
    const char *gpu;       /* for a run whose records name none; may be NULL */
    int exit_status;       /* of the program, when `signal` is 0 */
    int signal;            /* that ended it, or 0 */
    const char *cut_short; /* why the command stopped it ("the time limit of 5 s"), or NULL */
    bool only_executed; /* `warpwise exec`: no rule runs, and the text has only what went wrong */
    bool on_gpu;
    ww_window_facts window;
    ww_bare_facts bare;
    /* The directory is one of --record-dir, and nothing else is known. It must hold a record. */
    bool is_kept;
} ww_run_facts;

typedef struct ww_report ww_report;

/* Reads and merges the records and runs the rules. The program's files must still exist, for the
 * host lines. A directory with no record is a run that made no CUDA call. A damaged record is
 * listed in the report, which is then incomplete; only an unreadable directory is an error. */
bool ww_report_build(ww_arena *arena, const ww_run_facts *facts, ww_report **report, ww_error *err);

typedef struct {
    bool colour;
    bool all; /* --all: notes too, and every table and row */
} ww_text_style;

/* Whether a terminal is on `descriptor` and NO_COLOR and TERM allow colour. */
bool ww_report_wants_colour(int descriptor);

/* Both append to `out`, which may stay empty after `warpwise exec`. */
void ww_report_write_text(const ww_report *report, ww_text_style style, ww_text *out);
void ww_report_write_json(const ww_report *report, ww_text *out);

typedef enum { WW_FAIL_ON_ERROR, WW_FAIL_ON_WARNING, WW_FAIL_ON_NEVER } ww_fail_on;

typedef struct {
    ww_fail_on fail_on;
    bool requested; /* --fail-on was given */
    bool allow_incomplete;
} ww_gate;

/* 0 fine, 1 a finding failed the gate, 2 warpwise could not do its job, 3 the program failed.
 * `why` is a sentence for the command to print when the report does not say it already, or NULL. */
int ww_report_exit_status(const ww_report *report, ww_gate gate, const char **why);

/* `warpwise explain`: a rule, term, error or counter, or the list of rules when `topic` is NULL.
 * Fails on an unknown one. */
bool ww_explain(const char *topic, ww_text *out, ww_error *err);
/* The page docs/rules.md. */
void ww_explain_markdown(ww_text *out);
