/* What text for a terminal is written with. */
#pragma once

#include "report/formats/formats.h"
#include "report/view/view.h"

typedef struct {
    const ww_view *view;
    ww_text_style style;
    ww_text *out;
    size_t column; /* that the line has reached */
} ww_page;

typedef enum {
    WW_INK_PLAIN,
    WW_INK_BOLD,
    WW_INK_RED,
    WW_INK_YELLOW,
    WW_INK_CYAN,
    WW_INK_BLUE,
    WW_INK_GREEN
} ww_ink;

/* Whatever the arguments hold is made printable, so lines are ended by these functions alone. */
void ww_page_put(ww_page *page, ww_ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void ww_page_end_line(ww_page *page);
/* These end the line with the text. On a terminal the first breaks it between words, and indents
 * what follows; the second cuts it. */
void ww_page_wrap(ww_page *page, ww_ink ink, const char *text, size_t indent);
void ww_page_cut(ww_page *page, const char *text);

/* A finding's or notice's source line with carets and its label, or the label alone when there is
 * no source. `margin` is the width of the line number. */
void ww_page_quote(ww_page *page, json_object *node, ww_ink ink, int margin);
/* After an empty line: its first rows, and the columns that fit. */
void ww_page_table(ww_page *page, const ww_table *table, size_t most_rows);
