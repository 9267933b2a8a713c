/* What warpwise could not do comes first, since it may have caused the rest. */
#include "report/gate.h"

#define CANNOT_PASS ", so the gate cannot pass; --allow-incomplete lets it"

bool ww_gate_is_failed(json_object *document, ww_fail_on fail_on) {
    ww_severity least = fail_on == WW_FAIL_ON_WARNING ? WW_SEVERITY_WARNING : WW_SEVERITY_ERROR;
    WW_DOC_EACH (finding, document, "findings")
        if (ww_doc_severity(finding) <= least && !ww_doc_flag(finding, "in_baseline"))
            return fail_on != WW_FAIL_ON_NEVER;
    return false;
}

static bool ended_badly(json_object *document) {
    return ww_doc_count(document, "program.exit_status") != 0;
}

bool ww_run_was_whole(json_object *document) {
    return ww_doc_flag(document, "program.complete") && !ended_badly(document) &&
           !ww_doc_has_notice(document, "failed") && ww_doc_has_launches(document);
}

/* Why a gate would be passing on too little, or NULL. */
static const char *why_incomplete(json_object *document) {
    if (ww_doc_has_notice(document, "cut-short") ||
        (!ended_badly(document) && !ww_doc_flag(document, "program.complete")))
        return "the run was cut short" CANNOT_PASS;
    return ww_doc_has_counts(document) ? NULL : "no kernel was analysed" CANNOT_PASS;
}

ww_status ww_gate_status(json_object *document, ww_gate gate, const char **why) {
    *why = NULL;
    if (ww_doc_has_notice(document, "unsupported"))
        return WW_STATUS_COULD_NOT_WORK;
    if (ww_gate_is_failed(document, gate.fail_on))
        return WW_STATUS_FINDING;
    if (gate.requested && !gate.allow_incomplete && (*why = why_incomplete(document)))
        return WW_STATUS_COULD_NOT_WORK;
    /* A limit ends the program because it was asked to; Ctrl-C must also stop a script. */
    bool at_limit =
        ww_doc_has_notice(document, "cut-short") && !ww_doc_flag(document, "interrupted");
    /* A program may expect its own assertion to fail, but a gate does not let that through. */
    if ((ended_badly(document) && !at_limit) ||
        (gate.requested && ww_doc_has_notice(document, "failed")))
        return WW_STATUS_PROGRAM_FAILED;
    return WW_STATUS_FINE;
}
