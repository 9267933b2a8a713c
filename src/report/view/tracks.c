/* The trace as bars on tracks: a call is a bar on its host thread, and its work one on its stream.
 */
#include "report/view/view.h"

#include "base/map.h"
#include "rules/wording.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAY(...) WW_SAY(view, __VA_ARGS__)

/* The numbers of a span. */
enum { STEP, CALL_START, CALL_END, START, END, BYTES, FIGURES };

const char *ww_view_process(const ww_view *view, json_object *process) {
    const char *key = ww_doc_get(process, "rank") ? "rank" : "pid";
    return SAY("%s %.0f", key, ww_doc_number(process, key));
}

static const char *name_of_track(const ww_view *view, json_object *step, bool on_gpu) {
    double device = ww_doc_number(step, "device"), stream = ww_doc_number(step, "stream");
    if (!on_gpu)
        return SAY("host thread %.0f%s", ww_doc_number(step, "thread"),
                   ww_doc_is(step, "kind", "range") ? " ranges" : "");
    return SAY("%s%s", device > 0 ? SAY("GPU %.0f ", device) : "",
               stream > 0 ? SAY("stream %.0f", stream) : "default stream");
}

static ww_track *track_of(const ww_view *view, ww_trace *trace, ww_map *known, json_object *step,
                          bool on_gpu) {
    const char *name = name_of_track(view, step, on_gpu);
    size_t process = ww_doc_count(step, "process");
    const char *key = SAY("%zu %s", process, name);
    ww_track *track = ww_map_get(known, key, strlen(key));
    if (!track) {
        bool is_listed = process < ww_doc_length(view->document, "processes");
        track = WW_NEW(view->arena, ww_track, 1);
        *track = (ww_track){
            name,
            ww_view_process(view,
                            is_listed ? ww_doc_items(view->document, "processes")[process] : NULL),
            process, .on_gpu = on_gpu};
        ww_map_put(view->arena, known, key, strlen(key), track);
        WW_PUSH(view->arena, &trace->tracks, track);
    }
    return track;
}

static int by_process_and_name(const void *left, const void *right) {
    const ww_track *a = *(ww_track *const *)left, *b = *(ww_track *const *)right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return a->on_gpu != b->on_gpu ? a->on_gpu - b->on_gpu : strverscmp(a->name, b->name);
}

static const char *caption_of(const ww_view *view) {
    json_object *document = view->document;
    uint64_t left_out = ww_doc_count(document, "trace.left_out");
    if (!ww_doc_get(document, "trace"))
        return "This report has no timeline.";
    return SAY("%s%s",
               ww_doc_is(document, "timeline.source", "measured")
                   ? "Times are measured."
                   : "Times are predicted; the gaps between calls are the host's own, measured.",
               left_out ? SAY(" %s left out.", ww_say_count(view->arena, left_out, "later call"))
                        : "");
}

ww_trace ww_view_trace(const ww_view *view) {
    ww_trace trace = {.caption = caption_of(view)};
    ww_map known = {0};
    WW_DOC_EACH (span, view->document, "trace.spans") {
        double at[FIGURES] = {0};
        for (size_t i = 0; i < FIGURES && i < ww_doc_length(span, ""); i++)
            at[i] = ww_doc_number(ww_doc_items(span, "")[i], "");
        if (at[STEP] >= (double)ww_doc_length(view->document, "trace.steps"))
            continue;
        json_object *step = ww_doc_items(view->document, "trace.steps")[(size_t)at[STEP]];
        const char *name = ww_doc_text(step, "name"), *kind = ww_doc_text(step, "kind");
        const char *call = ww_doc_text(step, "call");
        if (ww_starts_with(call, "__cudaLaunch"))
            call = SAY("launch %s", name); /* what <<<>>> becomes */
        bool has_work = at[END] > at[START];
        if (has_work)
            WW_PUSH(view->arena, &track_of(view, &trace, &known, step, true)->bars,
                    (ww_bar){name, kind, at[START], at[END], (uint64_t)at[BYTES]});
        if (at[CALL_END] > at[CALL_START])
            WW_PUSH(view->arena, &track_of(view, &trace, &known, step, false)->bars,
                    (ww_bar){has_work && *call ? call : name, has_work ? "call" : kind,
                             at[CALL_START], at[CALL_END], (uint64_t)at[BYTES]});
    }
    if (trace.tracks.count)
        qsort((void *)trace.tracks.items, trace.tracks.count, sizeof(ww_track *),
              by_process_and_name);
    return trace;
}
