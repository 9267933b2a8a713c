/* A report's first and last lines. */
#include "report/view/view.h"

#include "rules/wording.h"

#define SAY(...) WW_SAY(view, __VA_ARGS__)

ww_view ww_view_of(ww_arena *arena, json_object *document, bool all) {
    return (ww_view){arena, document, all, ww_doc_kernels_of(arena, document, false)};
}

bool ww_view_has_body(const ww_view *view) {
    static const char *const LISTS[] = {"other_kernels", "library_work", "ranges", "findings",
                                        "allowed"};
    size_t count = 0;
    for (size_t i = 0; i < WW_COUNT_OF(LISTS); i++)
        count += ww_doc_length(view->document, LISTS[i]);
    return count || ww_doc_has_launches(view->document);
}

static const char *say_sources(const ww_view *view) {
    json_object *document = view->document;
    bool calibrated = !ww_doc_get(document, "calibrated") || ww_doc_flag(document, "calibrated");
    if (ww_doc_is(document, "backend", "gpu"))
        return SAY("times are measured, counts sampled, bounds and gains predicted%s",
                   calibrated ? "" : " (uncalibrated)");
    if (!json_object_object_get_ex(document, "timeline", NULL) && view->kernels.ns <= 0)
        return "this report has counts, and no times";
    bool sampled = ww_doc_get(document, "results_valid") && !ww_doc_flag(document, "results_valid");
    return SAY("%s predicted%s", sampled ? "counts are sampled, times" : "times are",
               calibrated ? "" : " from its data sheet (uncalibrated)");
}

const char *ww_view_heading(const ww_view *view) {
    uint64_t launches = 0, kernels = ww_doc_length(view->document, "other_kernels");
    WW_DOC_EACH (kernel, view->document, "other_kernels")
        launches += ww_doc_count(kernel, "launches");
    for (size_t i = 0; i < view->kernels.all.count; i++) {
        launches += view->kernels.all.items[i]->launches;
        kernels += view->kernels.all.items[i]->launches > 0;
    }
    const char *gpu = ww_doc_text(view->document, "gpu");
    return SAY("%s of %s on %s %s; %s", ww_say_count(view->arena, launches, "launch"),
               ww_say_count(view->arena, kernels, "kernel"),
               ww_doc_is(view->document, "backend", "gpu") ? "this machine's" : "an emulated",
               *gpu ? gpu : "GPU", say_sources(view));
}

const char *ww_view_command(const ww_view *view, json_object *run) {
    enum { MOST_WORDS = 12 };
    const char *text = "";
    size_t count = ww_doc_length(run, "command");
    for (size_t i = 0; i < count && i <= MOST_WORDS; i++)
        text = SAY("%s%s%s", text, i ? " " : "",
                   i < MOST_WORDS ? ww_doc_text(ww_doc_items(run, "command")[i], "") : "...");
    return text;
}

typedef struct {
    size_t of[WW_SEVERITY_NOTE + 1], in_baseline, for_consumers;
    bool has_baseline;
} tally;

static tally count_findings(const ww_view *view) {
    tally counts = {0};
    WW_DOC_EACH (finding, view->document, "findings") {
        ww_severity severity = ww_doc_severity(finding);
        bool known = severity != WW_SEVERITY_NOTE && ww_doc_flag(finding, "in_baseline");
        ++*(known ? &counts.in_baseline : &counts.of[severity]);
        counts.has_baseline |= ww_doc_get(finding, "in_baseline") != NULL;
        counts.for_consumers += ww_doc_flag(finding, "pays_on_consumer");
    }
    return counts;
}

const char *ww_view_verdict(const ww_view *view) {
    json_object *document = view->document;
    tally counts = count_findings(view);
    size_t found = ww_doc_length(document, "findings"),
           allowed = ww_doc_length(document, "allowed");
    if (!found && (ww_doc_has_notice(document, "unsupported") ||
                   ww_doc_has_notice(document, "failed") || !ww_doc_has_counts(document)))
        return NULL;
    const char *text = NULL, *new = counts.has_baseline ? "new " : "";
    for (int i = 0; i < WW_SEVERITY_NOTE + view->all; i++) {
        const char *noun = SAY("%s%s", i < WW_SEVERITY_NOTE ? new : "", ww_severity_name(i));
        const char *count = ww_say_count(view->arena, counts.of[i], noun);
        if (counts.of[i])
            text = text ? SAY("%s, %s", text, count) : count;
    }
    if (!text)
        text = found + allowed ? SAY("no %serrors or warnings", new)
                               : "no findings in what was analysed";
    if (found + allowed && !ww_doc_flag(document, "program.complete"))
        text = SAY("%s in what ran", text);
    if (counts.in_baseline)
        text = SAY("%s; %zu in the baseline", text, counts.in_baseline);
    return allowed ? SAY("%s; %zu allowed by comments", text, allowed) : text;
}

const char *ww_view_notes(const ww_view *view) {
    tally counts = count_findings(view);
    if (!counts.of[WW_SEVERITY_NOTE])
        return NULL;
    const char *text = ww_say_count(view->arena, counts.of[WW_SEVERITY_NOTE], "note");
    return counts.for_consumers
               ? SAY("%s (%zu would be %s on a consumer GPU)", text, counts.for_consumers,
                     counts.for_consumers == 1 ? "a warning" : "warnings")
               : text;
}

const char *ww_view_notice_word(json_object *notice) {
    static const char *const WORDS[][2] = {{"unsupported", "error"},
                                           {"failed", "failed"},
                                           {"cut-short", "incomplete"},
                                           {"not-analysed", "not analysed"}};
    for (size_t i = 0; i < WW_COUNT_OF(WORDS); i++)
        if (ww_doc_is(notice, "kind", WORDS[i][0]))
            return WORDS[i][1];
    return "note";
}
