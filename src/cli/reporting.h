/* What `run` and `report` do with a report: hold it against the baseline, write the formats that
 * were asked for, and give the exit status. */
#pragma once

#include "cli/options.h"
#include "report/formats/formats.h"
#include "report/gate.h"
#include "report/report.h"

typedef struct {
    ww_arena *arena;
    const ww_options *options;
    ww_gate gate;
    json_object *baseline; /* or NULL */
} ww_reporting;

/* Checks the options and reads the baseline, so that no run is wasted on a mistake in them. */
bool ww_reporting_create(ww_arena *arena, const ww_options *options, ww_reporting *reporting,
                         ww_error *err);
void ww_reporting_destroy(ww_reporting *reporting);

/* Whether an option names a gate or a format. */
bool ww_reporting_was_asked_for(const ww_reporting *reporting);

/* Of a run that has just ended, which is also kept and compared with the last. */
bool ww_reporting_finish_run(const ww_reporting *reporting, const ww_report *report, int *status,
                             ww_error *err);
bool ww_reporting_show(const ww_reporting *reporting, json_object *document, int *status,
                       ww_error *err);

typedef void ww_text_writer(json_object *document, ww_text_style style, ww_text *out);

/* For a command whose answer is the text: it goes to standard output, unless a format does. */
bool ww_reporting_print(const ww_reporting *reporting, ww_text_writer *write, json_object *document,
                        ww_error *err);
