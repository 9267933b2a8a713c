/* The writers. Each appends a report's or a diff's document to `out`, and decides only its looks.
 */
#pragma once

#include "report/document.h"

typedef struct {
    bool colour;
    bool all;       /* --all: notes too, and every table and row */
    size_t columns; /* of the terminal; 0 when there is none, and lines are then left whole */
} ww_text_style;

/* Colour and columns for what is on `descriptor`, as far as NO_COLOR and TERM allow. */
ww_text_style ww_text_style_for(int descriptor, bool all);

void ww_write_text(json_object *document, ww_text_style style, ww_text *out);
/* Only what went wrong, for `warpwise exec`. */
void ww_write_notices(json_object *document, ww_text_style style, ww_text *out);
void ww_write_markdown(json_object *document, ww_text *out);
void ww_write_sarif(json_object *document, ww_text *out);
void ww_write_trace(json_object *document, ww_text *out);
void ww_write_html(json_object *document, ww_text *out);

void ww_write_diff_text(json_object *diff, ww_text_style style, ww_text *out);
/* The one line that ends a rerun. */
void ww_write_diff_line(json_object *diff, ww_text_style style, ww_text *out);
void ww_write_diff_markdown(json_object *diff, ww_text *out);
