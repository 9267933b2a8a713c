/* What all tables share, and those that are not of kernels. */
#include "report/view/view.h"

#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RANGE_DEPTH = 64, PROCESSES_IN_ORDER = 6 };

#define SAY(...) WW_SAY(view, __VA_ARGS__)

void ww_table_add(const ww_view *view, ww_table *table, ww_row row) {
    row.order = table->rows.count;
    WW_PUSH(view->arena, &table->rows, row);
}

static int heaviest_first(const void *left, const void *right) {
    const ww_row *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void drop_cell(ww_row *row, int column) {
    for (; row->cells[column]; column++)
        row->cells[column] = row->cells[column + 1];
}

static void drop_column_if_unknown(ww_table *table, int column) {
    for (size_t i = 0; i < table->rows.count; i++)
        if (strcmp(table->rows.items[i].cells[column], "?") != 0)
            return;
    for (size_t i = 0; i < table->rows.count; i++)
        drop_cell(&table->rows.items[i], column);
    drop_cell(&table->head, column);
    unsigned earlier = (1U << column) - 1;
    table->text_columns = (table->text_columns & earlier) | (table->text_columns >> 1 & ~earlier);
}

void ww_table_finish(ww_table *table) {
    if (table->rows.count)
        qsort(table->rows.items, table->rows.count, sizeof(ww_row), heaviest_first);
    for (int column = WW_TABLE_COLUMNS - 1; column > 0; column--)
        if (table->head.cells[column])
            drop_column_if_unknown(table, column);
}

static const char *say_extent(const ww_view *view, json_object *shape, const char *path) {
    uint32_t sizes[3] = {0};
    for (size_t i = 0; i < WW_COUNT_OF(sizes) && i < ww_doc_length(shape, path); i++)
        sizes[i] = ww_doc_count(ww_doc_items(shape, path)[i], "");
    return ww_say_extent(view->arena, (ww_record_extent){sizes[0], sizes[1], sizes[2]});
}

const char *ww_view_shape(const ww_view *view, json_object *shape, size_t shapes) {
    return SAY("%s, %s%s", say_extent(view, shape, "grid"), say_extent(view, shape, "block"),
               shapes > 1 ? SAY(" (+%zu)", shapes - 1) : "");
}

static const char *count(const ww_view *view, json_object *node, const char *path) {
    return ww_doc_get(node, path) ? ww_say_number(view->arena, ww_doc_count(node, path)) : "-";
}

static ww_table processes(const ww_view *view) {
    static const char WORK[] = "counters.ptx_warp_instructions";
    ww_table table = {{.cells = {"process", "launches", "warp instr", "share"}}, .text_columns = 1};
    bool many = ww_doc_length(view->document, "processes") > PROCESSES_IN_ORDER;
    double all = 0, imbalance = ww_doc_number(view->document, "imbalance");
    WW_DOC_EACH (process, view->document, "processes")
        all += ww_doc_number(process, WORK);
    WW_DOC_EACH (process, view->document, "processes") {
        double work = ww_doc_number(process, WORK);
        if (ww_doc_get(process, "rank") || ww_doc_count(process, "launches") ||
            ww_doc_count(process, "library_flops"))
            ww_table_add(view, &table,
                         (ww_row){{ww_view_process(view, process), count(view, process, "launches"),
                                   count(view, process, WORK), SAY("%u%%", ww_percent(work, all))},
                                  .weight = many ? work : 0});
    }
    if (table.rows.count < 2)
        table.rows.count = 0;
    if (imbalance > 0)
        table.footnote = SAY("imbalance: the busiest runs %sx the mean of the warp instructions",
                             ww_say_ratio(view->arena, imbalance));
    return table;
}

static ww_table library_work(const ww_view *view) {
    ww_table table = {{.cells = {"library work", "shape", "calls", "flops", "bytes"}},
                      .text_columns = 3};
    WW_DOC_EACH (work, view->document, "library_work")
        ww_table_add(
            view, &table,
            (ww_row){{ww_doc_text(work, "function"), ww_doc_text(work, "shape"),
                      count(view, work, "calls"), count(view, work, "flops"),
                      count(view, work, "bytes")},
                     .weight = ww_doc_number(work, "flops") + ww_doc_number(work, "bytes")});
    return table;
}

/* A range comes after its parent. `first` is the index after that, and so 0 at the top. */
static void add_ranges(const ww_view *view, ww_table *table, size_t first, int depth) {
    json_object **all = ww_doc_items(view->document, "ranges");
    size_t end = ww_doc_length(view->document, "ranges");
    for (size_t i = first; i < end && depth < MAX_RANGE_DEPTH; i++) {
        json_object *range = all[i], *parent = ww_doc_get(range, "parent");
        if ((parent ? ww_doc_count(parent, "") + 1 : 0) != first)
            continue;
        ww_table_add(view, table,
                     (ww_row){.cells = {SAY("%*s%s%s", 2 * depth, "", ww_doc_text(range, "name"),
                                            ww_doc_flag(range, "mark") ? " (mark)" : ""),
                                        count(view, range, "count"), count(view, range, "launches"),
                                        count(view, range, "ptx_warp_instructions"),
                                        count(view, range, "library_calls")}});
        add_ranges(view, table, i + 1, depth + 1);
    }
}

ww_tables ww_view_other_tables(const ww_view *view) {
    ww_table ranges = {
        {.cells = {"NVTX range", "times", "launches", "warp instr", "library calls"}},
        .text_columns = 1};
    add_ranges(view, &ranges, 0, 0);
    ww_table all[] = {library_work(view), ranges, processes(view)};
    ww_tables tables = {0};
    for (size_t i = 0; i < WW_COUNT_OF(all); i++) {
        ww_table_finish(&all[i]);
        if (all[i].rows.count)
            WW_PUSH(view->arena, &tables, all[i]);
    }
    return tables;
}
