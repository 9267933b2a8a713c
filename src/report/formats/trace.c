/* The Chrome trace format, which Perfetto opens: each process has a track for each of its threads
 * and streams. Times are in microseconds. */
#include "report/formats/formats.h"

#include "report/json.h"
#include "report/view/view.h"

static json_object *microseconds(ww_arena *arena, double ns) {
    return json_object_new_double_s(ns / 1000, ww_arena_printf(arena, "%.3f", ns / 1000));
}

static json_object *add_event(json_object *events, const char *name, const char *phase,
                              const ww_trace *trace, size_t track) {
    json_object *event = ww_json_add_object(events);
    ww_json_put_text(event, "name", name);
    ww_json_put_text(event, "ph", phase);
    ww_json_put_count(event, "pid", trace->tracks.items[track]->process + 1);
    ww_json_put_count(event, "tid", track + 1);
    return event;
}

static void name_tracks(const ww_view *view, json_object *events, const ww_trace *trace) {
    const char *source = ww_doc_text(view->document, "timeline.source");
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const ww_track *track = trace->tracks.items[i];
        if (!i || track->process != trace->tracks.items[i - 1]->process)
            ww_json_put_text(
                ww_json_put_object(add_event(events, "process_name", "M", trace, i), "args"),
                "name", WW_SAY(view, "%s (%s times)", track->process_name, source));
        ww_json_put_text(
            ww_json_put_object(add_event(events, "thread_name", "M", trace, i), "args"), "name",
            track->name);
    }
}

void ww_write_trace(json_object *document, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = {&arena, .document = document};
    ww_trace trace = ww_view_trace(&view);
    json_object *root = json_object_new_object(), *events = ww_json_put_array(root, "traceEvents");
    name_tracks(&view, events, &trace);
    for (size_t i = 0; i < trace.tracks.count; i++)
        for (size_t k = 0; k < trace.tracks.items[i]->bars.count; k++) {
            const ww_bar *bar = &trace.tracks.items[i]->bars.items[k];
            json_object *event = add_event(events, bar->name, "X", &trace, i);
            ww_json_put_text(event, "cat", bar->kind);
            ww_json_put(event, "ts", microseconds(&arena, bar->start_ns));
            ww_json_put(event, "dur", microseconds(&arena, bar->end_ns - bar->start_ns));
            if (bar->bytes)
                ww_json_put_count(ww_json_put_object(event, "args"), "bytes", bar->bytes);
        }
    ww_json_put_text(root, "displayTimeUnit", "ns");
    json_object *about = ww_json_put_object(root, "otherData");
    ww_json_put_text(about, "gpu", ww_doc_text(document, "gpu"));
    ww_json_put_text(about, "note", trace.caption);
    ww_doc_write_compact(root, out);
    ww_text_append(out, "\n", 1);
    json_object_put(root);
    ww_arena_release(&arena);
}
