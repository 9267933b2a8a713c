/* A table of the text report. It shows its heaviest rows, and says how many more there are. */
#pragma once

#include "report/page.h"

enum { WW_TABLE_COLUMNS = 14, WW_TABLE_SHORT_ROWS = 12 };

typedef struct {
    const char *cells[WW_TABLE_COLUMNS];
    double weight;
    size_t order;
} ww_table_row;

typedef struct {
    ww_table_row head;
    int text_columns;      /* the first ones; the others hold numbers */
    int later_text_column; /* one more, or 0 */
    WW_VEC(ww_table_row) rows;
} ww_table;

void ww_table_add(ww_page *page, ww_table *table, ww_table_row row);
/* After an empty line; nothing when it has no rows. */
void ww_table_put(ww_page *page, ww_table *table);
