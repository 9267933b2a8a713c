/* What the parts of the text report write with. */
#pragma once

#include "report/contents.h"

typedef struct {
    const ww_report *report;
    ww_arena *arena;
    ww_text_style style;
    ww_text *out;
} ww_page;

typedef enum {
    WW_INK_PLAIN,
    WW_INK_BOLD,
    WW_INK_RED,
    WW_INK_YELLOW,
    WW_INK_CYAN,
    WW_INK_BLUE
} ww_ink;

/* Whatever the arguments hold is made printable, so lines are ended by ww_page_end_line alone. */
void ww_page_put(ww_page *page, ww_ink ink, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void ww_page_end_line(ww_page *page);

/* The source line with carets and a label under it, or the label alone when there is no source.
 * `margin` is the width of the line number. */
void ww_page_quote(ww_page *page, ww_location at, const char *label, ww_ink ink, int margin);

void ww_page_time_parts(ww_page *page);
void ww_page_kernels(ww_page *page);
/* The tables of kernels, processes, library work and ranges: those that have rows. */
void ww_page_tables(ww_page *page);
