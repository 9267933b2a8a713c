/* The source that a report carries: the line of each finding and notice, and the stretches of the
 * user's files around all that ran or was named. Nothing else of those files is kept. */
#include "report/json.h"

#include "base/bits.h"
#include "report/document.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 500,
    CONTEXT_LINES = 2,
    MAX_GAP_LINES = 8, /* a shorter one between two stretches is filled in */
    MAX_SOURCE_LINES = 50000
};

static json_object *piece(const char *start, size_t length) {
    ww_text text = {0};
    ww_text_append(&text, start, WW_MIN(length, MAX_LINE_BYTES));
    json_object *string = ww_json_text(text.bytes ?: "");
    ww_text_release(&text);
    return string;
}

json_object *ww_json_quote(const ww_report *report, ww_location at) {
    const char *line = ww_source_line(report->sources, at.file, at.line);
    size_t indent = line ? strspn(line, " \t") : 0, length = line ? strlen(line) : 0;
    while (length > indent && strchr(" \t", line[length - 1]))
        length--;
    if (length == indent)
        return NULL;
    size_t start = at.column > indent && at.column <= length ? at.column - 1 : indent;
    size_t end = at.length ? WW_MIN(start + at.length, length) : length;
    size_t before = WW_MIN(start, MAX_LINE_BYTES);
    json_object *quote = json_object_new_object();
    ww_json_put(quote, "before", piece(line + start - before, before));
    ww_json_put(quote, "marked", piece(line + start, end - start));
    ww_json_put(quote, "after", piece(line + end, length - end));
    ww_json_put(quote, "whole", json_object_new_boolean(length <= MAX_LINE_BYTES));
    return quote;
}

static int by_place(const void *left, const void *right) {
    return ww_order_of_lines(*(const ww_location *)left, *(const ww_location *)right);
}

static size_t add_stretch(const ww_report *report, json_object *array, ww_location first,
                          uint32_t last_line) {
    uint32_t line = first.line > CONTEXT_LINES ? first.line - CONTEXT_LINES : 1;
    if (ww_is_library_file(first.file) || !ww_source_line(report->sources, first.file, line))
        return 0;
    json_object *stretch = ww_json_add_object(array);
    ww_json_put_text(stretch, "file", ww_report_path(report, first.file));
    ww_json_put_count(stretch, "first_line", line);
    json_object *lines = ww_json_put_array(stretch, "lines");
    for (const char *text; line <= last_line + CONTEXT_LINES &&
                           (text = ww_source_line(report->sources, first.file, line));
         line++)
        json_object_array_add(lines, piece(text, strlen(text)));
    return json_object_array_length(lines);
}

json_object *ww_json_sources(const ww_report *report, ww_location *named, size_t count) {
    json_object *array = json_object_new_array();
    if (count)
        qsort(named, count, sizeof *named, by_place);
    for (size_t first = 0, end, lines = 0; first < count && lines < MAX_SOURCE_LINES; first = end) {
        end = first + 1;
        while (end < count && strcmp(named[end].file, named[first].file) == 0 &&
               named[end].line - named[end - 1].line <= MAX_GAP_LINES + 2 * CONTEXT_LINES)
            end++;
        lines += add_stretch(report, array, named[first], named[end - 1].line);
    }
    return array;
}
