/* Columns are as wide as the rows that are shown need. */
#include "report/table.h"

#include "base/bits.h"
#include "report/safe_text.h"
#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>

void ww_table_add(ww_page *page, ww_table *table, ww_table_row row) {
    row.order = table->rows.count;
    WW_PUSH(page->arena, &table->rows, row);
}

static int heaviest_first(const void *left, const void *right) {
    const ww_table_row *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static size_t columns_of(ww_page *page, const char *cell) {
    return cell ? ww_columns(ww_printable(page->arena, cell, strlen(cell))) : 0;
}

static void put_row(ww_page *page, const ww_table *of, const ww_table_row *row,
                    const size_t *widths, ww_ink ink) {
    for (int i = 0; i < WW_TABLE_COLUMNS && row->cells[i]; i++) {
        int gap = (int)(widths[i] - columns_of(page, row->cells[i]));
        bool left = i < of->text_columns || i == of->later_text_column;
        ww_page_put(page, ink, "%*s%s%*s", (i ? 2 : 0) + (left ? 0 : gap), "", row->cells[i],
                    left && i + 1 < WW_TABLE_COLUMNS && row->cells[i + 1] ? gap : 0, "");
    }
    ww_page_end_line(page);
}

void ww_table_put(ww_page *page, ww_table *table) {
    size_t count = table->rows.count, widths[WW_TABLE_COLUMNS];
    size_t shown = page->style.all || count == WW_TABLE_SHORT_ROWS + 1
                       ? count
                       : WW_MIN(count, WW_TABLE_SHORT_ROWS);
    if (!count)
        return;
    qsort(table->rows.items, count, sizeof(ww_table_row), heaviest_first);
    for (int i = 0; i < WW_TABLE_COLUMNS; i++) {
        widths[i] = columns_of(page, table->head.cells[i]);
        for (size_t k = 0; k < shown; k++)
            widths[i] = WW_MAX(widths[i], columns_of(page, table->rows.items[k].cells[i]));
    }
    ww_page_end_line(page);
    put_row(page, table, &table->head, widths, WW_INK_BOLD);
    for (size_t k = 0; k < shown; k++)
        put_row(page, table, &table->rows.items[k], widths, WW_INK_PLAIN);
    if (shown < count) {
        ww_page_put(page, WW_INK_PLAIN, "and %s more; --all lists them",
                    ww_say_number(page->arena, count - shown));
        ww_page_end_line(page);
    }
}
