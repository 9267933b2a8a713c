/* A diff in words. */
#include "report/view/view.h"

#include "rules/wording.h"

#include <math.h>
#include <string.h>

/* Less is the same speed: a prediction repeats, and a measurement wavers. */
static const double LEAST_PREDICTED_CHANGE = 1.005, LEAST_MEASURED_CHANGE = 1.02;

#define SAY(...) WW_SAY(view, __VA_ARGS__)

const ww_change_list ww_change_lists[] = {{"findings.new", "new", false},
                                          {"findings.fixed", "fixed", false},
                                          {"findings.unchecked", "not checked again", false},
                                          {"findings.kept", "still there", true},
                                          {0}};

/* "1.8x faster", "1.06x slower" or "same speed", from what has a "speedup". */
static const char *say_change(const ww_view *view, json_object *times) {
    double speedup = ww_doc_number(times, "speedup");
    if (speedup <= 0)
        return "?";
    double ratio = fmax(speedup, 1 / speedup);
    if (ratio < (ww_doc_is(view->document, "source", "measured") ? LEAST_MEASURED_CHANGE
                                                                 : LEAST_PREDICTED_CHANGE))
        return "same speed";
    return SAY("%s %s", ww_view_ratio(view, ratio), speedup > 1 ? "faster" : "slower");
}

/* The run's time has the host's in it, which wavers. So it is given only when it has news. */
static bool concerns_the_host(json_object *diff) {
    for (const ww_change_list *list = ww_change_lists; list < ww_change_lists + 2; list++)
        WW_DOC_EACH (finding, diff, list->path)
            if (ww_doc_is(finding, "gain_of", "run"))
                return ww_doc_get(diff, "gpu_phase.speedup") != NULL;
    return false;
}

const char *ww_view_change_line(const ww_view *view) {
    json_object *diff = view->document;
    size_t unchecked = ww_doc_length(diff, "findings.unchecked");
    const char *text = SAY("fixed %zu, new %zu%s", ww_doc_length(diff, "findings.fixed"),
                           ww_doc_length(diff, "findings.new"),
                           unchecked ? SAY(", %zu not checked again", unchecked) : "");
    if (!ww_doc_get(diff, "source") || !ww_doc_flag(diff, "old.whole") ||
        !ww_doc_flag(diff, "new.whole"))
        return text;
    const char *change = say_change(view, ww_doc_get(diff, "total"));
    if (concerns_the_host(diff))
        return SAY("%s, kernels %s (%s), with copies and calls %s (predicted)", text, change,
                   ww_doc_text(diff, "source"), say_change(view, ww_doc_get(diff, "gpu_phase")));
    return SAY("%s, %s (%s)", text, change, ww_doc_text(diff, "source"));
}

static const char *say_time(const ww_view *view, json_object *times, const char *path) {
    return ww_doc_get(times, path) ? ww_say_time(view->arena, ww_doc_number(times, path)) : "-";
}

static const char *say_name(const ww_view *view, json_object *side) {
    return ww_short_name(view->arena, ww_doc_text(side, "name"));
}

static const char *say_shape(const ww_view *view, json_object *side) {
    return ww_view_shape(view, side, ww_doc_count(side, "shapes"));
}

static const char *say_calls(const ww_view *view, json_object *side) {
    return ww_say_number(view->arena, ww_doc_count(side, "launches"));
}

/* "256 -> 128", or just one of them. */
static const char *say_both(const ww_view *view, json_object *kernel,
                            const char *(*say)(const ww_view *, json_object *)) {
    json_object *old = ww_doc_get(kernel, "old"), *new = ww_doc_get(kernel, "new");
    const char *before = say(view, old ?: new), *after = say(view, new ?: old);
    return strcmp(before, after) == 0 ? after : SAY("%s -> %s", before, after);
}

static void add_total(const ww_view *view, ww_table *table, const char *name, const char *path) {
    json_object *times = ww_doc_get(view->document, path);
    if (ww_doc_get(times, "speedup"))
        table->footnote = SAY("%s%s%s: %s -> %s, %s", table->footnote ?: "",
                              table->footnote ? "; " : "", name, say_time(view, times, "old_ns"),
                              say_time(view, times, "new_ns"), say_change(view, times));
}

ww_table ww_view_change_table(const ww_view *view) {
    ww_table table = {{.cells = {"kernel", "old", "new", "change", "calls", "grid, block"}},
                      .text_columns = 1 | 1 << 3 | 1 << 5};
    WW_DOC_EACH (kernel, view->document, "kernels") {
        const char *change = !ww_doc_get(kernel, "old")   ? "added"
                             : !ww_doc_get(kernel, "new") ? "gone"
                                                          : say_change(view, kernel);
        ww_table_add(
            view, &table,
            (ww_row){{say_both(view, kernel, say_name), say_time(view, kernel, "old_ns"),
                      say_time(view, kernel, "new_ns"), change, say_both(view, kernel, say_calls),
                      say_both(view, kernel, say_shape)},
                     .weight =
                         fabs(ww_doc_number(kernel, "old_ns") - ww_doc_number(kernel, "new_ns"))});
    }
    ww_table_finish(&table);
    add_total(view, &table, "all kernels", "total");
    if (concerns_the_host(view->document))
        add_total(view, &table, "with copies and calls", "gpu_phase");
    return table;
}

ww_sentences ww_view_change_remarks(const ww_view *view) {
    static const char *const SIDES[] = {"old", "new"};
    json_object *diff = view->document;
    const char *before = ww_view_command(view, ww_doc_get(diff, "old"));
    const char *after = ww_view_command(view, ww_doc_get(diff, "new"));
    ww_sentences remarks = {0};
    WW_PUSH(view->arena, &remarks,
            !*before || !*after          ? "two runs"
            : strcmp(before, after) == 0 ? SAY("two runs of %s", after)
                                         : SAY("from %s to %s", before, after));
    if (ww_doc_get(diff, "source"))
        remarks.items[0] = SAY("%s; times are %s for %s", remarks.items[0],
                               ww_doc_text(diff, "source"), ww_doc_text(diff, "new.gpu"));
    else
        WW_PUSH(view->arena, &remarks,
                SAY("times are not comparable: %s", ww_doc_text(diff, "why_not_comparable")));
    for (size_t i = 0; i < WW_COUNT_OF(SIDES); i++)
        if (!ww_doc_flag(ww_doc_get(diff, SIDES[i]), "whole"))
            WW_PUSH(view->arena, &remarks,
                    SAY("the %s run failed, was cut short or launched no kernel", SIDES[i]));
    return remarks;
}
