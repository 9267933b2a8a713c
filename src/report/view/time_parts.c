/* Where the time of the longest process goes. */
#include "report/view/view.h"

#include "rules/wording.h"

#define SAY(...) WW_SAY(view, __VA_ARGS__)

enum { KERNELS, COPIES, MIGRATION, ALLOCATION, OVERHEAD, HOST, PARTS };

static const double NOTABLY_MORE = 1.05;

static const char *const NAMES[PARTS][2] = {[KERNELS] = {"kernels", "kernel_ns"},
                                            [COPIES] = {"copies and fills", "copy_ns"},
                                            [MIGRATION] = {"managed pages", "migration_ns"},
                                            [ALLOCATION] = {"allocating", "allocation_ns"},
                                            [OVERHEAD] = {"launching and waiting", "overhead_ns"},
                                            [HOST] = {"host code", "host_ns"}};

static const char *remark_on(const ww_view *view, json_object *timeline, size_t part) {
    double up = ww_doc_number(timeline, "uploaded_bytes");
    double down = ww_doc_number(timeline, "downloaded_bytes");
    if (part == HOST && !ww_doc_is(timeline, "source", "measured"))
        return "measured on this machine";
    if (part == COPIES && up + down > 0)
        return SAY("%s to the GPU, %s back", ww_say_bytes(view->arena, up),
                   ww_say_bytes(view->arena, down));
    return "";
}

/* Parts under a two-hundredth are left out, but for the kernels. */
ww_table ww_view_time_table(const ww_view *view) {
    json_object *timeline = ww_doc_get(view->document, "timeline");
    double total_ns = ww_doc_number(timeline, "total_ns");
    ww_table table = {
        {.cells = {"where the time goes", ww_say_time(view->arena, total_ns), "",
                   SAY("%s, from the first CUDA call on%s", ww_doc_text(timeline, "source"),
                       ww_doc_count(timeline, "processes") > 1 ? ", in the longest process" : "")}},
        .text_columns = 1 | 1 << 3};
    for (size_t i = 0; timeline && i < PARTS; i++) {
        double ns = ww_doc_number(timeline, NAMES[i][1]);
        unsigned percent = ww_percent(ns, total_ns);
        if (percent || i == KERNELS || (ns > 0 && view->all))
            ww_table_add(view, &table,
                         (ww_row){{NAMES[i][0], ww_say_time(view->arena, ns), SAY("%u%%", percent),
                                   remark_on(view, timeline, i)},
                                  .weight = ns});
    }
    return table;
}

const char *ww_view_time_sentence(const ww_view *view) {
    json_object *timeline = ww_doc_get(view->document, "timeline");
    ww_table table = ww_view_time_table(view);
    if (!table.rows.count)
        return NULL;
    ww_table_finish(&table);
    const char *text = SAY(
        "%s, %s %s%s:", table.head.cells[0], table.head.cells[1], ww_doc_text(timeline, "source"),
        ww_doc_count(timeline, "processes") > 1 ? " in the longest process" : "");
    for (size_t i = 0; i < table.rows.count; i++) {
        const char *const *cells = table.rows.items[i].cells;
        text = SAY("%s%s %s %s%s", text, i ? "," : "", cells[0],
                   *cells[2] == '0' ? "under 1%" : cells[2],
                   cells[0] == NAMES[HOST][0] && *cells[3] ? " (measured)" : "");
    }
    return text;
}

ww_sentences ww_view_time_caveats(const ww_view *view) {
    json_object *timeline = ww_doc_get(view->document, "timeline");
    uint64_t untimed = ww_doc_count(timeline, "untimed_launches");
    ww_sentences caveats = {0};
    double sum_ns = 0;
    for (size_t i = 0; i < PARTS; i++)
        sum_ns += ww_doc_number(timeline, NAMES[i][1]);
    if (untimed)
        WW_PUSH(view->arena, &caveats,
                SAY("%s not analysed, and taken as empty",
                    ww_say_count(view->arena, untimed, "launch")));
    if (sum_ns > NOTABLY_MORE * ww_doc_number(timeline, "total_ns"))
        WW_PUSH(view->arena, &caveats, "the parts overlap, so they come to more than the whole");
    if (view->all && !view->kernels.measured &&
        view->kernels.ns > NOTABLY_MORE * ww_doc_number(timeline, "kernel_ns") &&
        ww_doc_count(timeline, "processes") == 1)
        WW_PUSH(view->arena, &caveats,
                "below, each launch is timed alone, which adds to short kernels");
    if (ww_doc_flag(timeline, "predicted_event_times"))
        WW_PUSH(view->arena, &caveats,
                "cudaEventElapsedTime gave the program predicted times; its other clocks timed the "
                "emulator");
    return caveats;
}
