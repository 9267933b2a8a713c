/* A finding in words. Those that say the same of the same line, as a template's instances do, are
 * folded into one. */
#include "report/view/view.h"

#include "base/map.h"
#include "rules/kernel/gain.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHORT_RELATED = 4, LEAST_RANGE = 3, SHORT_KERNELS = 3 };

/* Less is no gain; and a gain at scale is named when it differs by more than this share. */
static const double LEAST_GAIN = 1.005, NOTABLE_SHARE = 0.1;
/* No measurement supports the digits of a larger one. */
static const double MOST_GAIN_AT_SCALE = 100;

#define SAY(...) WW_SAY(view, __VA_ARGS__)

static const char *say_line(const ww_view *view, json_object *node) {
    return SAY("%s:%.0f", ww_doc_text(node, "file"), ww_doc_number(node, "line"));
}

/* Returns the earlier entry that has this finding's message, or its kernel's template. */
static ww_entry *remember(const ww_view *view, ww_map *known, ww_entry *entry) {
    json_object *finding = entry->finding;
    const char *kernel = ww_doc_text(finding, "kernel");
    const char *likes[] = {ww_doc_text(finding, "message"), ww_base_name(view->arena, kernel)};
    if (view->all || !*kernel || !ww_doc_get(finding, "file"))
        return NULL;
    for (size_t i = 0; i < WW_COUNT_OF(likes); i++) {
        likes[i] = SAY("%s %d %s %s", ww_doc_text(finding, "rule"), ww_doc_severity(finding),
                       say_line(view, finding), likes[i]);
        ww_entry *earlier = ww_map_get(known, likes[i], strlen(likes[i]));
        if (earlier)
            return earlier;
    }
    for (size_t i = 0; i < WW_COUNT_OF(likes); i++)
        ww_map_put(view->arena, known, likes[i], strlen(likes[i]), entry);
    return NULL;
}

ww_entries ww_view_entries(const ww_view *view) {
    ww_entries entries = {0};
    ww_map known = {0};
    WW_DOC_EACH (finding, view->document, "findings") {
        if (!view->all &&
            (ww_doc_severity(finding) == WW_SEVERITY_NOTE || ww_doc_flag(finding, "in_baseline")))
            continue;
        ww_entry *entry =
            ww_arena_copy(view->arena, &(ww_entry){.finding = finding}, sizeof *entry);
        ww_entry *earlier = remember(view, &known, entry);
        if (earlier)
            WW_PUSH(view->arena, &earlier->other_kernels, ww_doc_text(finding, "kernel"));
        else
            WW_PUSH(view->arena, &entries, entry);
    }
    return entries;
}

const char *ww_view_place(const ww_view *view, json_object *node, bool with_column) {
    const char *kernel = ww_doc_text(node, "kernel");
    const char *text = *ww_doc_text(node, "file") ? say_line(view, node) : "";
    if (*text && with_column && ww_doc_count(node, "column"))
        text = SAY("%s:%.0f", text, ww_doc_number(node, "column"));
    return *kernel ? SAY("%s%sin %s", text, *text ? " " : "", ww_short_name(view->arena, kernel))
                   : text;
}

const char *ww_view_ratio(const ww_view *view, double ratio) {
    return ratio < 1.195 ? SAY("%.2fx", ratio) : SAY("%sx", ww_say_ratio(view->arena, ratio));
}

static const char *say_at_scale(const ww_view *view, double gain) {
    return gain > MOST_GAIN_AT_SCALE ? SAY("over %.0fx at scale", MOST_GAIN_AT_SCALE)
                                     : SAY("%s at scale", ww_view_ratio(view, gain));
}

const char *ww_view_short_gain(const ww_view *view, json_object *finding) {
    double now = ww_doc_number(finding, "gain"), at_scale = ww_doc_number(finding, "gain_at_scale");
    if (now < WW_WORTH_A_WARNING && at_scale >= WW_WORTH_A_WARNING)
        return say_at_scale(view, at_scale);
    return now < LEAST_GAIN ? "" : ww_view_ratio(view, now);
}

static const char *say_gain_now(const ww_view *view, json_object *finding, bool differs_at_scale) {
    double gain = ww_doc_number(finding, "gain");
    const char *ratio = ww_view_ratio(view, gain);
    if (gain < LEAST_GAIN)
        return SAY("none%s%s", differs_at_scale ? " at this size" : "",
                   gain < 1 / WW_WORTH_A_WARNING ? SAY(" (%s)", ratio) : "");
    const char *saved = ww_say_time(view->arena, ww_doc_number(finding, "saved_ns"));
    if (!ww_doc_get(finding, "kernel"))
        return SAY("%s for the run, %s less, leaving out the host's set-up", ratio, saved);
    if (ww_doc_is(finding, "gain_of", "run"))
        return SAY("%s for the kernels, %s less", ratio, saved);
    return SAY("%s for this kernel, %s of all kernels' %s", ratio, saved,
               ww_say_time(view->arena, view->kernels.ns));
}

static void add_gain(const ww_view *view, ww_sentences *details, json_object *finding) {
    double now = ww_doc_number(finding, "gain"), at_scale = ww_doc_number(finding, "gain_at_scale");
    if (now <= 0)
        return;
    bool differs = at_scale >= WW_WORTH_A_WARNING &&
                   (now < WW_WORTH_A_WARNING || fabs(at_scale / now - 1) > NOTABLE_SHARE);
    WW_PUSH(view->arena, details,
            SAY("gain: %s%s (predicted for %s)", say_gain_now(view, finding, differs),
                differs ? SAY("; %s", say_at_scale(view, at_scale)) : "",
                ww_doc_text(view->document, "gpu")));
    if (ww_doc_flag(finding, "pays_on_consumer"))
        WW_PUSH(view->arena, details,
                SAY("this would be a warning on a consumer GPU: %s at scale on an " WW_CONSUMER_GPU,
                    ww_view_ratio(view, ww_doc_number(finding, "gain_on_consumer"))));
}

static int by_file_and_line(const void *left, const void *right) {
    json_object *a = *(json_object *const *)left, *b = *(json_object *const *)right;
    return ww_order_of_lines(
        (ww_location){ww_doc_text(a, "file"), .line = ww_doc_count(a, "line")},
        (ww_location){ww_doc_text(b, "file"), .line = ww_doc_count(b, "line")});
}

static bool in_one_file(json_object *a, json_object *b) {
    return ww_doc_is(a, "file", ww_doc_text(b, "file"));
}

/* "a.cu:3, 7-12, b.cu:5" */
static const char *say_lines(const ww_view *view, json_object **places, size_t count) {
    ww_text text = {0};
    places = ww_arena_copy(view->arena, (const void *)places, count * sizeof(json_object *));
    qsort((void *)places, count, sizeof(json_object *), by_file_and_line);
    for (size_t i = 0, end; i < count; i = end) {
        double line = ww_doc_number(places[i], "line");
        end = i + 1;
        while (end < count && in_one_file(places[i], places[end]) &&
               ww_doc_number(places[end], "line") == line + (double)(end - i))
            end++;
        end = end - i < LEAST_RANGE ? i + 1 : end;
        ww_text_printf(&text, "%s%s", i ? ", " : "",
                       i && in_one_file(places[i - 1], places[i]) ? SAY("%.0f", line)
                                                                  : say_line(view, places[i]));
        if (end > i + 1)
            ww_text_printf(&text, "-%.0f", ww_doc_number(places[end - 1], "line"));
    }
    const char *said = ww_arena_strdup(view->arena, text.bytes);
    ww_text_release(&text);
    return said;
}

/* Places with the same label share a sentence. */
static void add_related(const ww_view *view, ww_sentences *details, json_object *finding) {
    json_object **all = ww_doc_items(finding, "related");
    size_t count = ww_doc_length(finding, "related");
    for (size_t i = 0, end; i < count; i = end) {
        const char *label = ww_doc_text(all[i], "label");
        end = i + 1;
        while (end < count && ww_doc_is(all[end], "label", label))
            end++;
        size_t shown = view->all || end - i <= SHORT_RELATED + 1 ? end - i : SHORT_RELATED;
        WW_PUSH(view->arena, details,
                SAY("%s: %s%s", label, say_lines(view, all + i, shown),
                    shown < end - i ? SAY(" and %zu more", end - i - shown) : ""));
    }
}

static const char *say_other_kernels(const ww_view *view, const ww_sentences *names) {
    const char *text = "also in";
    for (size_t i = 0; i < names->count && i < SHORT_KERNELS; i++)
        text = SAY("%s%s %s", text, i ? "," : "", ww_short_name(view->arena, names->items[i]));
    return names->count > SHORT_KERNELS ? SAY("%s and %zu more", text, names->count - SHORT_KERNELS)
                                        : text;
}

ww_sentences ww_view_details(const ww_view *view, const ww_entry *entry) {
    ww_sentences details = {0};
    json_object *finding = entry->finding;
    if (ww_doc_flag(finding, "in_baseline"))
        WW_PUSH(view->arena, &details, "the baseline has this too");
    if (ww_doc_get(finding, "line_count_in_baseline"))
        WW_PUSH(view->arena, &details,
                SAY("new: it is on %.0f lines, and in the baseline on %.0f",
                    ww_doc_number(finding, "line_count"),
                    ww_doc_number(finding, "line_count_in_baseline")));
    if (ww_doc_get(finding, "reason"))
        WW_PUSH(view->arena, &details,
                SAY("allowed: %s", *ww_doc_text(finding, "reason") ? ww_doc_text(finding, "reason")
                                                                   : "no reason is given"));
    add_gain(view, &details, finding);
    if (*ww_doc_text(finding, "evidence"))
        WW_PUSH(view->arena, &details, ww_doc_text(finding, "evidence"));
    add_related(view, &details, finding);
    if (entry->other_kernels.count)
        WW_PUSH(view->arena, &details, say_other_kernels(view, &entry->other_kernels));
    WW_PUSH(view->arena, &details, SAY("help: %s", ww_doc_text(finding, "help")));
    return details;
}
