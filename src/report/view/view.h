/* A report in words: the sentences and tables that the text, Markdown and HTML share. They hold the
 * user's names as they are, for each format to make safe in its own way. */
#pragma once

#include "report/document.h"

typedef struct {
    ww_arena *arena;
    json_object *document;
    bool all; /* notes too, and nothing folded or left out */
    ww_doc_kernels kernels;
} ww_view;

typedef WW_VEC(const char *) ww_sentences;

/* summary.c */

ww_view ww_view_of(ww_arena *arena, json_object *document, bool all);
/* False when there is nothing to tell but notices. */
bool ww_view_has_body(const ww_view *view);
/* "3 launches of 3 kernels on an emulated h100; times are predicted" */
const char *ww_view_heading(const ww_view *view);
/* "app.cu -- input.txt"; empty when the report does not say. */
const char *ww_view_command(const ww_view *view, json_object *run);
/* "2 warnings; 1 in the baseline", or NULL where that would call a failed run clean. */
const char *ww_view_verdict(const ww_view *view);
/* "2 notes (1 would be a warning on a consumer GPU)", or NULL. */
const char *ww_view_notes(const ww_view *view);
/* "not analysed", for a notice. */
const char *ww_view_notice_word(json_object *notice);

/* findings.c */

typedef struct {
    json_object *finding;
    ww_sentences other_kernels; /* whose findings say the same of the same line */
} ww_entry;

typedef WW_VEC(ww_entry *) ww_entries;

/* In order. Notes and a baseline's findings are only in a view of all. */
ww_entries ww_view_entries(const ww_view *view);
/* "app.cu:12:9 in scale", or the part that is known, for a finding or a notice. */
const char *ww_view_place(const ww_view *view, json_object *node, bool with_column);
/* "1.06x", "1.8x", "12x" */
const char *ww_view_ratio(const ww_view *view, double ratio);
/* "1.8x" or "6x at scale"; empty when there is none. */
const char *ww_view_short_gain(const ww_view *view, json_object *finding);
/* Its gain, evidence, other places and, last, help. */
ww_sentences ww_view_details(const ww_view *view, const ww_entry *entry);

/* Tables */

enum { WW_TABLE_COLUMNS = 10 };

typedef struct {
    const char *cells[WW_TABLE_COLUMNS + 1]; /* up to a NULL */
    double weight;
    size_t order; /* in which it was added */
} ww_row;

typedef struct {
    ww_row head;
    unsigned text_columns; /* a bit for each that does not hold numbers */
    WW_VEC(ww_row) rows;
    const char *footnote; /* or NULL */
} ww_table;

typedef WW_VEC(ww_table) ww_tables;

/* tables.c */

void ww_table_add(const ww_view *view, ww_table *table, ww_row row);
/* Sorts it, heaviest first, and drops the columns in which nothing is known. */
void ww_table_finish(ww_table *table);
/* Those of library work, ranges and processes that have rows. */
ww_tables ww_view_other_tables(const ww_view *view);
/* "16x16, 32x8 (+2)", from anything that has a "grid" and a "block". */
const char *ww_view_shape(const ww_view *view, json_object *shape, size_t shapes);

/* kernel_tables.c */

/* The first says where the time goes and why; a view of all adds the counts, the roofline and the
 * instruction mix. A row's order is the index of its kernel in the view. */
ww_tables ww_view_kernel_tables(const ww_view *view);

/* time_parts.c: where the time of the longest process goes */

/* Each row's weight is its time. It has none when the report has no timeline. */
ww_table ww_view_time_table(const ww_view *view);
/* The same in a sentence, or NULL. */
const char *ww_view_time_sentence(const ww_view *view);
/* What must be known to read either rightly. */
ww_sentences ww_view_time_caveats(const ww_view *view);

/* tracks.c */

typedef struct {
    const char *name, *kind;
    double start_ns, end_ns;
    uint64_t bytes;
} ww_bar;

typedef struct {
    const char *name, *process_name;
    size_t process;
    bool on_gpu;
    WW_VEC(ww_bar) bars;
} ww_track;

typedef struct {
    WW_VEC(ww_track *) tracks; /* process by process, the host's first */
    const char *caption;       /* where its times come from, and what it lacks */
} ww_trace;

ww_trace ww_view_trace(const ww_view *view);
/* "rank 3" or "pid 1234" */
const char *ww_view_process(const ww_view *view, json_object *process);

/* changes.c: the view's document is a diff */

/* "fixed 2, new 0, 1.8x faster (predicted)" */
const char *ww_view_change_line(const ww_view *view);
/* The kernels, with the largest change first. */
ww_table ww_view_change_table(const ww_view *view);
/* What was compared, and why its figures might mislead. */
ww_sentences ww_view_change_remarks(const ww_view *view);

typedef struct {
    const char *path, *word;
    bool only_in_all;
} ww_change_list;

/* The lists of findings, up to one with no path. */
extern const ww_change_list ww_change_lists[];
