/* The exit status that a report earns. */
#pragma once

#include "report/document.h"

typedef enum { WW_FAIL_ON_ERROR, WW_FAIL_ON_WARNING, WW_FAIL_ON_NEVER } ww_fail_on;

typedef enum {
    WW_STATUS_FINE,
    WW_STATUS_FINDING,
    WW_STATUS_COULD_NOT_WORK,
    WW_STATUS_PROGRAM_FAILED
} ww_status;

typedef struct {
    ww_fail_on fail_on;
    bool requested; /* by an option, so it must not pass on nothing */
    bool allow_incomplete;
} ww_gate;

/* `why` is a sentence for the command to print when the report does not say it already, or NULL. */
ww_status ww_gate_status(json_object *document, ww_gate gate, const char **why);
/* Whether a finding that is in no baseline reaches the level. */
bool ww_gate_is_failed(json_object *document, ww_fail_on fail_on);
/* Whether the program ran to its end, well, and some kernel was analysed or timed. */
bool ww_run_was_whole(json_object *document);
