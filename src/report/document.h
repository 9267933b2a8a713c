/* A report as its JSON, which docs/report.schema.json describes. Every format, the exit status and
 * every comparison are made from this alone, so a saved report gives what its run gave.
 *
 * A saved report may be older than a field, or edited, so reading never fails: what is absent or of
 * another type is empty text, 0, false or an empty list. A path is keys joined by dots. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "rules/rules.h"

#include <json-c/json.h>

enum { WW_REPORT_VERSION = 1 };

#define WW_REPORT_FORMAT "warpwise-report"

/* NULL when it is absent or null. An empty path is the node itself. */
json_object *ww_doc_get(json_object *node, const char *path);
const char *ww_doc_text(json_object *node, const char *path);
bool ww_doc_is(json_object *node, const char *path, const char *text);
/* No figure of a report is negative, or infinite. */
double ww_doc_number(json_object *node, const char *path);
uint64_t ww_doc_count(json_object *node, const char *path);
bool ww_doc_flag(json_object *node, const char *path);
size_t ww_doc_length(json_object *node, const char *path);
json_object **ww_doc_items(json_object *node, const char *path);

#define WW_DOC_EACH(item, node, path)                                                              \
    for (json_object **item##_at = ww_doc_items(node, path),                                       \
                     **item##_end = item##_at + ww_doc_length(node, path), *(item);                \
         item##_at < item##_end && ((item) = *item##_at, true); item##_at++)

/* An unknown one is a note. */
ww_severity ww_doc_severity(json_object *finding);
/* An error for what failed, a note for a remark, and otherwise a warning. */
ww_severity ww_doc_notice_severity(json_object *notice);
bool ww_doc_has_notice(json_object *document, const char *kind);
bool ww_doc_has_launches(json_object *document);
/* Whether any kernel's instructions were counted. */
bool ww_doc_has_counts(json_object *document);

/* The text that the report keeps of the "file" and "line" of `place`; empty when it has none. */
const char *ww_doc_source_line(json_object *document, json_object *place);

/* The entries of "kernels" that are one kernel's launch shapes. */
typedef struct {
    const char *name;
    WW_VEC(json_object *) shapes;
    json_object *leading; /* that with most time, or failing that most instructions */
    uint64_t launches;
    double ns;
    bool measured;
} ww_doc_kernel;

typedef struct {
    WW_VEC(ww_doc_kernel *) all; /* in order of first launch */
    double ns;
    bool measured; /* any */
} ww_doc_kernels;

/* With `by_name`, overloads and namesakes in other files count as one. */
ww_doc_kernels ww_doc_kernels_of(ww_arena *arena, json_object *document, bool by_name);
double ww_doc_kernel_sum(const ww_doc_kernel *kernel, const char *path);

/* document_file.c */

/* NULL for what is not a report, is damaged, or has a later version. json_object_put frees it. */
json_object *ww_doc_read(const char *path, ww_error *err);
/* Any JSON, indented, with each list or object of plain numbers on one line. */
void ww_doc_write(json_object *node, ww_text *out);
/* The same in one line. */
void ww_doc_write_compact(json_object *node, ww_text *out);
