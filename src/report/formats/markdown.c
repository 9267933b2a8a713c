/* A summary for a pull request, short enough for one comment. All that comes from a report is
 * escaped; what stands between backquotes stays code. */
#include "report/formats/formats.h"

#include "base/bits.h"
#include "report/safe_text.h"
#include "report/view/view.h"

#include <ctype.h>
#include <string.h>

enum { FULL_FINDINGS = 5, BRIEF_FINDINGS = 20, MOST_ROWS = 10, MOST_COLUMNS = 400 };

#define SAY(...) WW_SAY(view, __VA_ARGS__)

static void put_escaped(ww_text *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool in_word = i && isalnum((uint8_t)text[i - 1]) && isalnum((uint8_t)text[i + 1]);
        const char *named = text[i] == '<' ? "lt" : text[i] == '>' ? "gt" : "amp";
        if (strchr("<>&", text[i]))
            ww_text_printf(out, "&%s;", named);
        else if (strchr("\\`*[]|~#@$!", text[i]) || (text[i] == '_' && !in_word))
            ww_text_printf(out, "&#%d;", text[i]);
        else
            ww_text_append(out, &text[i], 1);
    }
}

/* Backquotes are easier to read unrendered, but only where no renderer could be misled. */
static void put_code(ww_text *out, const char *text, size_t length) {
    bool is_tame = length && strcspn(text, "`|<\\") >= length;
    ww_text_printf(out, is_tame ? "`%.*s`" : "<code>", (int)length, text);
    if (!is_tame) {
        put_escaped(out, text, length);
        ww_text_printf(out, "</code>");
    }
}

static const char *shortened(const ww_view *view, const char *text) {
    return ww_beginning(view->arena, ww_printable(view->arena, text, strlen(text)), MOST_COLUMNS);
}

static const char *taken(const ww_view *view, ww_text *text) {
    const char *copy = ww_arena_strdup(view->arena, text->bytes ?: "");
    ww_text_release(text);
    return copy;
}

static const char *code(const ww_view *view, const char *text) {
    ww_text out = {0};
    text = shortened(view, text + strspn(text, " \t"));
    if (*text)
        put_code(&out, text, strlen(text));
    return taken(view, &out);
}

static const char *prose(const ww_view *view, const char *text) {
    ww_text out = {0};
    text = shortened(view, text);
    for (const char *open, *close; (open = strchr(text, '`')) && (close = strchr(open + 1, '`'));
         text = close + 1) {
        put_escaped(&out, text, open - text);
        put_code(&out, open + 1, close - open - 1);
    }
    put_escaped(&out, text, strlen(text));
    return taken(view, &out);
}

static void put_row(const ww_view *view, ww_text *out, const ww_row *row, bool is_head) {
    for (int i = 0; row->cells[i]; i++)
        ww_text_printf(out, "| %s ", (i || is_head ? prose : code)(view, row->cells[i]));
    ww_text_printf(out, "|\n");
}

static void put_table(const ww_view *view, ww_text *out, const ww_table *table) {
    size_t shown = WW_MIN(table->rows.count, MOST_ROWS);
    if (!shown)
        return;
    ww_text_printf(out, "\n");
    put_row(view, out, &table->head, true);
    for (int i = 0; table->head.cells[i]; i++)
        ww_text_printf(out, "| ---%s ", table->text_columns >> i & 1 ? "" : ":");
    ww_text_printf(out, "|\n");
    for (size_t i = 0; i < shown; i++)
        put_row(view, out, &table->rows.items[i], false);
    if (shown < table->rows.count)
        ww_text_printf(out, "\nAnd %zu more.\n", table->rows.count - shown);
    if (table->footnote)
        ww_text_printf(out, "\n%s\n", prose(view, table->footnote));
}

static const char *title_of(const ww_view *view, json_object *finding) {
    const char *gain = ww_view_short_gain(view, finding);
    const char *place = code(view, ww_view_place(view, finding, false));
    return SAY("**%s** %s%s%s%s: %s", ww_severity_name(ww_doc_severity(finding)),
               code(view, ww_doc_text(finding, "rule")), *place ? " at " : "", place,
               *gain ? SAY(" (%s, predicted)", gain) : "",
               prose(view, ww_doc_text(finding, "message")));
}

static void put_finding(const ww_view *view, ww_text *out, const ww_entry *entry) {
    json_object *finding = entry->finding;
    ww_text_printf(out, "\n%s\n\n", title_of(view, finding));
    if (ww_doc_get(finding, "quote"))
        ww_text_printf(out, "> %s\n\n",
                       code(view, SAY("%s%s%s", ww_doc_text(finding, "quote.before"),
                                      ww_doc_text(finding, "quote.marked"),
                                      ww_doc_text(finding, "quote.after"))));
    if (*ww_doc_text(finding, "label"))
        ww_text_printf(out, "- %s\n", prose(view, ww_doc_text(finding, "label")));
    ww_sentences details = ww_view_details(view, entry);
    for (size_t i = 0; i < details.count; i++)
        ww_text_printf(out, "- %s\n", prose(view, details.items[i]));
}

static void put_findings(const ww_view *view, ww_text *out) {
    ww_entries entries = ww_view_entries(view);
    size_t shown = WW_MIN(entries.count, FULL_FINDINGS + BRIEF_FINDINGS);
    for (size_t i = 0; i < shown; i++) {
        if (i == FULL_FINDINGS)
            ww_text_printf(out, "\nAlso:\n\n");
        if (i < FULL_FINDINGS)
            put_finding(view, out, entries.items[i]);
        else
            ww_text_printf(out, "- %s\n", title_of(view, entries.items[i]->finding));
    }
    if (shown < entries.count)
        ww_text_printf(out, "- and %zu more\n", entries.count - shown);
}

static void put_notices(const ww_view *view, ww_text *out) {
    size_t count = 0;
    WW_DOC_EACH (notice, view->document, "notices")
        if (count++ < BRIEF_FINDINGS)
            ww_text_printf(out, "%s- **%s**: %s %s\n", count == 1 ? "\nAbout the run:\n\n" : "",
                           ww_view_notice_word(notice), prose(view, ww_doc_text(notice, "message")),
                           code(view, ww_view_place(view, notice, false)));
    if (count > BRIEF_FINDINGS)
        ww_text_printf(out, "- and %zu more\n", count - BRIEF_FINDINGS);
}

void ww_write_markdown(json_object *document, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = ww_view_of(&arena, document, false);
    const char *command = code(&view, ww_view_command(&view, document));
    const char *time = ww_view_time_sentence(&view);
    ww_text_printf(out, "### warpwise: %s%s\n\n%s%s%s\n",
                   ww_view_verdict(&view) ?: "nothing could be judged",
                   ww_doc_flag(document, "program.complete") ? "" : " (the run is incomplete)",
                   command, *command ? ": " : "", prose(&view, ww_view_heading(&view)));
    if (time)
        ww_text_printf(out, "\n%s\n", prose(&view, time));
    ww_tables tables = ww_view_kernel_tables(&view);
    for (size_t i = 0; i < tables.count; i++)
        put_table(&view, out, &tables.items[i]);
    put_findings(&view, out);
    put_notices(&view, out);
    ww_arena_release(&arena);
}

void ww_write_diff_markdown(json_object *diff, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = {&arena, .document = diff};
    ww_sentences remarks = ww_view_change_remarks(&view);
    ww_table table = ww_view_change_table(&view);
    ww_text_printf(out, "### warpwise: %s\n", prose(&view, ww_view_change_line(&view)));
    for (size_t i = 0; i < remarks.count; i++)
        ww_text_printf(out, "\n%s\n", prose(&view, remarks.items[i]));
    put_table(&view, out, &table);
    for (const ww_change_list *list = ww_change_lists; list->path; list++) {
        size_t count = list->only_in_all ? 0 : ww_doc_length(diff, list->path);
        for (size_t i = 0; i < WW_MIN(count, BRIEF_FINDINGS); i++)
            ww_text_printf(out, "%s- %s: %s\n", i ? "" : "\n", list->word,
                           title_of(&view, ww_doc_items(diff, list->path)[i]));
        if (count > BRIEF_FINDINGS)
            ww_text_printf(out, "- and %zu more\n", count - BRIEF_FINDINGS);
    }
    ww_arena_release(&arena);
}
