/* A finding in words. Those that say the same of the same line, as a template's instances do, are
 * folded into one. */
#include "report/view/view.h"

#include "base/map.h"
#include "rules/gain.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum { SHORT_RELATED = 4, SHORT_KERNELS = 3 };

/* Less is no gain; and a gain at scale is named when it differs by more than this share. */
static const double LEAST_GAIN = 1.005, NOTABLE_SHARE = 0.1;

#define SAY(...) WW_VIEW_SAY(view, __VA_ARGS__)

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

const char *ww_view_short_gain(const ww_view *view, json_object *finding) {
    double now = ww_doc_number(finding, "gain"), at_scale = ww_doc_number(finding, "gain_at_scale");
    if (now < WW_WORTH_A_WARNING && at_scale >= WW_WORTH_A_WARNING)
        return SAY("%s at scale", ww_view_ratio(view, at_scale));
    return now < LEAST_GAIN ? "" : ww_view_ratio(view, now);
}

static const char *say_gain_now(const ww_view *view, json_object *finding, bool differs_at_scale) {
    double gain = ww_doc_number(finding, "gain");
    const char *ratio = ww_view_ratio(view, gain);
    if (gain < LEAST_GAIN)
        return SAY("none%s%s", differs_at_scale ? " at this size" : "",
                   gain < 1 / WW_WORTH_A_WARNING ? SAY(" (%s)", ratio) : "");
    const char *saved = ww_say_time(view->arena, ww_doc_number(finding, "saved_ns"));
    if (ww_doc_is(finding, "gain_of", "run") || !ww_doc_get(finding, "kernel"))
        return SAY("%s for the run, %s less, leaving out the host's set-up", ratio, saved);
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
                differs ? SAY("; %s at scale", ww_view_ratio(view, at_scale)) : "",
                ww_doc_text(view->document, "gpu")));
    if (ww_doc_flag(finding, "pays_on_consumer"))
        WW_PUSH(view->arena, details,
                SAY("this would be a warning on a consumer GPU: %s at scale on an " WW_CONSUMER_GPU,
                    ww_view_ratio(view, ww_doc_number(finding, "gain_on_consumer"))));
}

/* Places with the same label share a sentence. */
static void add_related(const ww_view *view, ww_sentences *details, json_object *finding) {
    json_object **all = ww_doc_items(finding, "related");
    size_t count = ww_doc_length(finding, "related");
    for (size_t i = 0, end; i < count; i = end) {
        const char *label = ww_doc_text(all[i], "label");
        const char *text = SAY("%s: %s", label, say_line(view, all[i]));
        size_t left_out = 0;
        for (end = i + 1; end < count && ww_doc_is(all[end], "label", label); end++) {
            if (end - i >= SHORT_RELATED && !view->all)
                left_out++;
            else if (ww_doc_is(all[end], "file", ww_doc_text(all[end - 1], "file")))
                text = SAY("%s, %.0f", text, ww_doc_number(all[end], "line"));
            else
                text = SAY("%s, %s", text, say_line(view, all[end]));
        }
        WW_PUSH(view->arena, details, left_out ? SAY("%s and %zu more", text, left_out) : text);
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
