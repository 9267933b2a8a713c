/* What a report holds. Everything is decided as it is built, and json.c makes its document. */
#pragma once

#include "model/timeline.h"
#include "report/report.h"
#include "rules/rules.h"

typedef enum {
    WW_NOTICE_UNSUPPORTED, /* warpwise could not do its job */
    WW_NOTICE_FAILED,      /* the program or one of its launches */
    WW_NOTICE_CUT_SHORT,
    WW_NOTICE_NOT_ANALYSED,
    WW_NOTICE_REMARK
} ww_notice_kind;

/* Something about the run itself that is no rule's finding. */
typedef struct {
    ww_notice_kind kind;
    const char *message;
    const ww_run_kernel *kernel; /* or NULL */
    ww_location at;
} ww_notice;

typedef struct {
    const ww_finding *finding;
    const char *reason; /* may be empty */
} ww_allowed;

struct ww_report {
    ww_arena *arena;
    ww_run_facts facts;
    ww_run run;
    const char *gpu_name; /* or NULL */
    const ww_gpu *gpu;    /* NULL when its description could not be loaded */
    ww_sources *sources;
    WW_VEC(const ww_run_shape *) bare_shapes; /* of kernels that have no program */
    bool lacks_program;     /* its file has gone or changed since its records were kept */
    const char *folder;     /* the present one, or NULL */
    double kernels_ns;      /* the time of them all */
    ww_timelines timelines; /* the longest first */
    ww_findings findings;
    WW_VEC(ww_allowed) allowed;
    WW_VEC(ww_notice) notices;
};

void ww_notice_add(ww_report *report, ww_notice_kind kind, const char *message);
void ww_report_add_notices(ww_report *report);
/* Moves the findings that a comment silences to `allowed`. */
void ww_report_set_allowed_aside(ww_report *report);
void ww_report_add_gpu_notices(ww_report *report);
/* Names the kernels that have no sample, and marks what findings have counted as sampled. */
void ww_report_add_sample_notices(ww_report *report);
void ww_report_add_window_notices(ww_report *report);
/* In place of all other notices, when the sources have no `main`. */
void ww_report_add_bare(ww_report *report);
void ww_report_leave_out_driver(ww_report *report);
/* Completes the facts from records that were kept. */
bool ww_report_take_kept(ww_report *report, ww_error *err);
/* Whether it is the user's, and no process launched it. */
bool ww_declared_is_unlaunched(const ww_run_declared *kernel);

/* "a, b, c and 2 more"; NULL for none. A zeroed one is empty. */
typedef struct {
    const char *text;
    size_t count, named_count; /* instances of a template may have one short name */
} ww_names;

void ww_names_add(ww_arena *arena, ww_names *names, const char *name);
const char *ww_names_say(ww_arena *arena, ww_names names);
bool ww_report_has_notice(const ww_report *report, ww_notice_kind kind);
/* The program ran to its own end, and all that it asked for was done and recorded. */
bool ww_report_is_complete(const ww_report *report);
size_t ww_report_analysed_kernels(const ww_report *report);
/* Relative, for a file under the present folder. */
const char *ww_report_path(const ww_report *report, const char *path);

/* The most warp instructions of any rank, or process that did work, over their mean; 0 unless there
 * are several. */
double ww_report_imbalance(const ww_report *report);

typedef struct {
    ww_location at;
    ww_counters counters;
} ww_line_counts;

typedef WW_VEC(ww_line_counts) ww_lines;

/* The user's lines that ran, by file and line. The shape's counts must not be pooled. */
ww_lines ww_lines_of(ww_arena *arena, const ww_run_shape *shape);
