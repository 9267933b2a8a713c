/* One page that needs nothing else. The report's words and figures go into it as JSON, and the
 * scripts of html/ draw them; they set text and never parse it as markup. */
#include "report/formats/formats.h"

#include "base/map.h"
#include "report/json.h"
#include "report/safe_text.h"
#include "report/view/view.h"
#include "rules/wording.h"

#include <string.h>

static const struct {
    const char *name, *text;
} FILES[] = {
#include "html.inc"
};

static json_object *shown(const ww_view *view, const char *text) {
    return text ? ww_json_text(ww_printable(view->arena, text, strlen(text))) : NULL;
}

static void put(const ww_view *view, json_object *object, const char *key, const char *text) {
    ww_json_put(object, key, shown(view, text));
}

/* Takes members of the document as they are, under the last key of each path. */
static void copy(const ww_view *view, json_object *object, json_object *from,
                 const char *const *paths) {
    for (; *paths; paths++) {
        json_object *value = ww_doc_get(from, *paths);
        const char *dot = strrchr(*paths, '.');
        ww_json_put(object, dot ? dot + 1 : *paths,
                    json_object_is_type(value, json_type_string)
                        ? shown(view, ww_doc_text(value, ""))
                        : json_object_get(value));
    }
}

#define COPY(object, from, ...) copy(view, object, from, (const char *const[]){__VA_ARGS__, NULL})

static void put_sentences(const ww_view *view, json_object *object, const char *key,
                          ww_sentences sentences) {
    json_object *array = ww_json_put_array(object, key);
    for (size_t i = 0; i < sentences.count; i++)
        json_object_array_add(array, shown(view, sentences.items[i]));
}

static void put_row(const ww_view *view, json_object *object, const ww_row *row) {
    json_object *cells = ww_json_put_array(object, "cells");
    for (int i = 0; row->cells[i]; i++)
        json_object_array_add(cells, shown(view, row->cells[i]));
    ww_json_put(object, "weight", ww_json_number_if(true, row->weight));
    ww_json_put_count(object, "order", row->order);
}

static void put_table(const ww_view *view, json_object *object, const ww_table *table) {
    put_row(view, object, &table->head);
    ww_json_put_count(object, "text_columns", table->text_columns);
    put(view, object, "footnote", table->footnote);
    json_object *rows = ww_json_put_array(object, "rows");
    for (size_t i = 0; i < table->rows.count; i++)
        put_row(view, ww_json_add_object(rows), &table->rows.items[i]);
}

static void put_tables(const ww_view *view, json_object *page, const char *key, ww_tables tables) {
    json_object *array = ww_json_put_array(page, key);
    for (size_t i = 0; i < tables.count; i++)
        put_table(view, ww_json_add_object(array), &tables.items[i]);
}

static void add_finding(const ww_view *view, json_object *page, json_object *finding) {
    json_object *object = ww_json_add_object(ww_doc_get(page, "findings"));
    COPY(object, finding, "rule", "kernel", "file", "line", "message", "label", "warp", "reason",
         "in_baseline", "quote.before", "quote.marked", "quote.after");
    put(view, object, "severity", ww_severity_name(ww_doc_severity(finding)));
    put(view, object, "place", ww_view_place(view, finding, false));
    put(view, object, "gain", ww_view_short_gain(view, finding));
    put_sentences(view, object, "details", ww_view_details(view, &(ww_entry){.finding = finding}));
    const ww_rule *rule = ww_rule_named(ww_doc_text(finding, "rule"));
    if (rule && !ww_doc_get(ww_doc_get(page, "rules"), rule->name)) {
        json_object *about = ww_json_put_object(ww_doc_get(page, "rules"), rule->name);
        ww_json_put_text(about, "why", rule->why);
        ww_json_put_text(about, "fix", rule->fix);
        ww_json_put_text(about, "before", rule->before);
        ww_json_put_text(about, "after", rule->after);
    }
}

static void put_findings(const ww_view *view, json_object *page) {
    ww_json_put_array(page, "findings");
    ww_json_put_object(page, "rules");
    WW_DOC_EACH (finding, view->document, "findings")
        add_finding(view, page, finding);
    WW_DOC_EACH (finding, view->document, "allowed")
        add_finding(view, page, finding);
    json_object *notices = ww_json_put_array(page, "notices");
    WW_DOC_EACH (notice, view->document, "notices") {
        json_object *object = ww_json_add_object(notices);
        COPY(object, notice, "message");
        put(view, object, "word", ww_view_notice_word(notice));
        put(view, object, "severity", ww_severity_name(ww_doc_notice_severity(notice)));
        put(view, object, "place", ww_view_place(view, notice, false));
    }
}

/* The columns of a line's heat, in the order of kernels.js, and the counters that add up to each.
 */
static const char *const HEAT[][3] = {{"ptx_warp_instructions"},
                                      {"ptx_thread_instructions"},
                                      {"global_load_sectors", "global_store_sectors"},
                                      {"global_ideal_sectors"},
                                      {"shared_wavefronts"},
                                      {"shared_ideal_wavefronts"}};

typedef struct {
    json_object *line;
    double sums[WW_COUNT_OF(HEAT)];
} heat;

static void add_heat(heat *sum, json_object *counters) {
    for (size_t i = 0; i < WW_COUNT_OF(HEAT); i++)
        for (const char *const *name = HEAT[i]; *name; name++)
            sum->sums[i] += ww_doc_number(counters, *name);
}

static void put_heat(const ww_view *view, json_object *object, const ww_doc_kernel *kernel) {
    WW_VEC(heat *) lines = {0};
    ww_map known = {0};
    for (size_t i = 0; i < kernel->shapes.count; i++)
        WW_DOC_EACH (line, kernel->shapes.items[i], "lines") {
            const char *key =
                WW_SAY(view, "%.0f %s", ww_doc_number(line, "line"), ww_doc_text(line, "file"));
            heat *sum = ww_map_get(&known, key, strlen(key));
            if (!sum) {
                sum = ww_arena_copy(view->arena, &(heat){.line = line}, sizeof *sum);
                ww_map_put(view->arena, &known, key, strlen(key), sum);
                WW_PUSH(view->arena, &lines, sum);
            }
            add_heat(sum, ww_doc_get(line, "counters"));
        }
    json_object *array = ww_json_put_array(object, "lines");
    for (size_t i = 0; i < lines.count; i++) {
        json_object *line = ww_json_add_object(array), *sums = ww_json_put_array(line, "heat");
        COPY(line, lines.items[i]->line, "file", "line");
        for (size_t k = 0; k < WW_COUNT_OF(HEAT); k++)
            json_object_array_add(sums, ww_json_number_if(true, lines.items[i]->sums[k]));
    }
}

static void put_kernels(const ww_view *view, json_object *page) {
    json_object *array = ww_json_put_array(page, "kernels");
    for (size_t i = 0; i < view->kernels.all.count; i++) {
        const ww_doc_kernel *kernel = view->kernels.all.items[i];
        json_object *object = ww_json_add_object(array);
        COPY(object, kernel->leading, "name", "file", "block", "registers", "shared_bytes",
             "dynamic_shared_bytes", "occupancy", "bounds_ns", "counters_source",
             "roofline.flops_per_byte", "roofline.flops_per_second");
        put(view, object, "short_name", ww_short_name(view->arena, kernel->name));
        put(view, object, "shape", ww_view_shape(view, kernel->leading, kernel->shapes.count));
        ww_json_put(object, "share", ww_json_number_if(true, kernel->ns / view->kernels.ns));
        put_heat(view, object, kernel);
    }
    json_object *sources = ww_json_put_array(page, "sources");
    WW_DOC_EACH (stretch, view->document, "sources") {
        json_object *object = ww_json_add_object(sources),
                    *lines = ww_json_put_array(object, "lines");
        COPY(object, stretch, "file", "first_line");
        WW_DOC_EACH (line, stretch, "lines")
            json_object_array_add(lines, shown(view, ww_doc_text(line, "")));
    }
}

static void put_trace(const ww_view *view, json_object *page) {
    ww_trace trace = ww_view_trace(view);
    bool several = trace.tracks.count && trace.tracks.items[0]->process !=
                                             trace.tracks.items[trace.tracks.count - 1]->process;
    put(view, page, "trace_caption", trace.caption);
    json_object *tracks = ww_json_put_array(page, "tracks");
    for (size_t i = 0; i < trace.tracks.count; i++) {
        const ww_track *track = trace.tracks.items[i];
        json_object *object = ww_json_add_object(tracks), *bars = ww_json_put_array(object, "bars");
        put(view, object, "name",
            several ? WW_SAY(view, "%s: %s", track->process_name, track->name) : track->name);
        for (size_t k = 0; k < track->bars.count; k++) {
            const ww_bar *is = &track->bars.items[k];
            json_object *bar = ww_json_add_object(bars);
            put(view, bar, "name", ww_short_name(view->arena, is->name));
            put(view, bar, "kind", is->kind);
            ww_json_put_count(bar, "start", (uint64_t)is->start_ns);
            ww_json_put_count(bar, "end", (uint64_t)is->end_ns);
        }
    }
}

static json_object *page_of(const ww_view *view) {
    ww_view brief = *view;
    brief.all = false;
    ww_table time = ww_view_time_table(view);
    json_object *page = json_object_new_object();
    COPY(page, view->document, "gpu", "backend", "release", "peaks", "occupancy_curves",
         "program.complete");
    put(view, page, "command", ww_view_command(view, view->document));
    put(view, page, "heading", ww_view_heading(view));
    put(view, page, "verdict", ww_view_verdict(&brief) ?: "nothing could be judged");
    put_table(view, ww_json_put_object(page, "time"), &time);
    put_sentences(view, page, "time_caveats", ww_view_time_caveats(view));
    put_tables(view, page, "kernel_tables", ww_view_kernel_tables(view));
    put_tables(view, page, "other_tables", ww_view_other_tables(view));
    put_findings(view, page);
    put_kernels(view, page);
    put_trace(view, page);
    return page;
}

/* With no "<" in it, nothing in the data can end its element. */
static void put_data(json_object *document, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = ww_view_of(&arena, document, true);
    json_object *page = page_of(&view);
    ww_text data = {0};
    ww_doc_write_compact(page, &data);
    for (const char *at = ww_printable(&arena, data.bytes, data.length); *at; at += *at == '<') {
        size_t length = strcspn(at, "<");
        ww_text_append(out, at, length);
        at += length;
        if (*at)
            ww_text_printf(out, "\\u003c");
    }
    ww_text_release(&data);
    json_object_put(page);
    ww_arena_release(&arena);
}

/* page.html names what goes into it as {{data}} or {{file}}. */
static void put_file(json_object *document, const char *name, size_t length, ww_text *out) {
    const char *text = NULL;
    for (size_t i = 0; i < WW_COUNT_OF(FILES); i++)
        if (strlen(FILES[i].name) == length && ww_starts_with(name, FILES[i].name))
            text = FILES[i].text;
    if (!text) {
        put_data(document, out);
        return;
    }
    for (const char *open; (open = strstr(text, "{{")); text = strstr(open, "}}") + 2) {
        ww_text_append(out, text, open - text);
        put_file(document, open + 2, strcspn(open + 2, "}"), out);
    }
    ww_text_append(out, text, strlen(text));
}

void ww_write_html(json_object *document, ww_text *out) {
    put_file(document, "page.html", strlen("page.html"), out);
}
