/* The command's way from the records that a run left to a report. */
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
    int interruption;  /* a signal that asked the command itself to stop, or 0 */
    bool fewer_checks; /* --no-checks */
    double wall_ns;    /* for which the program ran; 0 when it is not known */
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

/* What every format and the exit status are made from: report/document.h. Its "command" is empty,
 * for the caller to fill. json_object_put frees it. */
struct json_object *ww_report_document(const ww_report *report);

/* `warpwise explain`: a rule, term, error or counter, or the list of rules when `topic` is NULL.
 * Fails on an unknown one. */
bool ww_explain(const char *topic, ww_text *out, ww_error *err);
/* The page docs/rules.md. */
void ww_explain_markdown(ww_text *out);
