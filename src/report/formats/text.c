/* The text report: what ran, where the time goes, the findings, the notices and the totals. Unless
 * all is asked for, its length is bounded: the first findings are given in full, the next a line
 * each, and the rest are counted. */
#include "report/formats/page.h"

#include "base/bits.h"

#include <stdio.h>
#include <string.h>

enum {
    FULL_FINDINGS = 3,
    BRIEF_FINDINGS = 8,
    MOST_NOTICES = 10,
    ROWS_ALONE = 12,
    ROWS_ABOVE_FINDINGS = 5,
    INDENT = 2
};

#define SAY(...) WW_SAY(page->view, __VA_ARGS__)

static const ww_ink SEVERITY_INKS[] = {[WW_SEVERITY_ERROR] = WW_INK_RED,
                                       [WW_SEVERITY_WARNING] = WW_INK_YELLOW,
                                       [WW_SEVERITY_NOTE] = WW_INK_CYAN};

/* Returns the width of the margin. */
static int put_source(ww_page *page, json_object *node, ww_ink ink) {
    int margin = snprintf(NULL, 0, "%2.0f", ww_doc_number(node, "line"));
    const char *place = ww_view_place(page->view, node, true);
    if (*place) {
        ww_page_put(page, WW_INK_BLUE, "%*s-->", margin, "");
        ww_page_put(page, WW_INK_PLAIN, " %s", place);
        ww_page_end_line(page);
    }
    ww_page_quote(page, node, ink, margin);
    return margin;
}

static ww_ink put_rule(ww_page *page, json_object *finding) {
    ww_ink ink = SEVERITY_INKS[ww_doc_severity(finding)];
    ww_page_put(page, ink, "%s[%s]", ww_doc_text(finding, "severity"),
                ww_doc_text(finding, "rule"));
    return ink;
}

static void put_finding(ww_page *page, const ww_entry *entry) {
    ww_page_end_line(page);
    ww_ink ink = put_rule(page, entry->finding);
    ww_page_wrap(page, WW_INK_BOLD, SAY(": %s", ww_doc_text(entry->finding, "message")), INDENT);
    int margin = put_source(page, entry->finding, ink);
    ww_sentences details = ww_view_details(page->view, entry);
    for (size_t i = 0; i < details.count; i++) {
        ww_page_put(page, WW_INK_BLUE, "%*s = ", margin, "");
        ww_page_wrap(page, WW_INK_PLAIN, details.items[i], page->column);
    }
}

static void put_brief(ww_page *page, const ww_entry *entry) {
    const char *place = ww_view_place(page->view, entry->finding, false);
    const char *gain = ww_view_short_gain(page->view, entry->finding);
    size_t others = entry->other_kernels.count;
    put_rule(page, entry->finding);
    ww_page_cut(page, SAY("%s%s%s%s: %s", *place ? " " : "", place,
                          others ? SAY(" and %zu more", others) : "",
                          *gain ? SAY(", %s", gain) : "", ww_doc_text(entry->finding, "message")));
}

/* Returns how many were not given in full. */
static size_t put_findings(ww_page *page, ww_entries entries) {
    bool all_fit = page->style.all || entries.count <= FULL_FINDINGS + 1;
    size_t full = all_fit ? entries.count : FULL_FINDINGS;
    size_t listed = WW_MIN(entries.count, full + BRIEF_FINDINGS), left_out = 0;
    for (size_t i = 0; i < entries.count; i++) {
        if (i == full)
            ww_page_end_line(page);
        if (i < listed)
            (i < full ? put_finding : put_brief)(page, entries.items[i]);
        else
            left_out += 1 + entries.items[i]->other_kernels.count;
    }
    if (left_out)
        ww_page_cut(page, SAY("and %zu more", left_out));
    if (page->style.all)
        WW_DOC_EACH (finding, page->view->document, "allowed")
            put_finding(page, &(ww_entry){.finding = finding});
    return entries.count - full;
}

static void put_remark(ww_page *page, ww_ink ink, const char *word, const char *text) {
    ww_page_put(page, WW_INK_BOLD, "warpwise: ");
    if (word)
        ww_page_put(page, ink, "%s", word);
    ww_page_wrap(page, WW_INK_PLAIN, SAY("%s%s", word ? ": " : "", text), INDENT);
}

/* The limit is for each severity, so that many failures do not hide what was left unanalysed. */
static void put_notices(ww_page *page, bool all) {
    size_t counts[WW_COUNT_OF(SEVERITY_INKS)] = {0}, left_out = 0;
    WW_DOC_EACH (notice, page->view->document, "notices") {
        ww_severity severity = ww_doc_notice_severity(notice);
        ww_ink ink = SEVERITY_INKS[severity];
        if (counts[severity]++ >= MOST_NOTICES && !all) {
            left_out++;
            continue;
        }
        put_remark(page, ink, ww_view_notice_word(notice), ww_doc_text(notice, "message"));
        put_source(page, notice, ink);
    }
    if (left_out)
        put_remark(page, WW_INK_PLAIN, NULL, SAY("and %zu more such; --all lists them", left_out));
}

static void put_tables(ww_page *page, ww_tables tables, size_t most_rows) {
    for (size_t i = 0; i < tables.count; i++)
        ww_page_table(page, &tables.items[i], most_rows);
}

static void put_time(ww_page *page) {
    ww_table table = ww_view_time_table(page->view);
    ww_sentences caveats = ww_view_time_caveats(page->view);
    if (page->style.all)
        ww_page_table(page, &table, 0);
    else if (table.rows.count)
        ww_page_wrap(page, WW_INK_PLAIN, ww_view_time_sentence(page->view), INDENT);
    for (size_t i = 0; i < caveats.count; i++)
        ww_page_wrap(page, WW_INK_PLAIN, caveats.items[i], INDENT);
}

static void put_totals(ww_page *page, ww_entries entries, size_t shortened) {
    const char *text = ww_view_verdict(page->view);
    const char *notes = page->style.all ? NULL : ww_view_notes(page->view);
    if (!text)
        return;
    if (shortened || notes)
        text =
            SAY("%s; %s shows %s%s%s", text, shortened ? "`warpwise report --all`" : "--all",
                shortened ? "each in full" : "", shortened && notes ? ", and " : "", notes ?: "");
    if (entries.count)
        text = SAY("%s; `warpwise explain %s` says more", text,
                   ww_doc_text(entries.items[0]->finding, "rule"));
    put_remark(page, WW_INK_PLAIN, NULL, text);
}

void ww_write_text(json_object *document, ww_text_style style, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = ww_view_of(&arena, document, style.all);
    ww_page page = {&view, style, .out = out};
    ww_entries entries = ww_view_entries(&view);
    size_t shortened = 0, rows = entries.count ? ROWS_ABOVE_FINDINGS : ROWS_ALONE;
    if (ww_view_has_body(&view)) {
        ww_page_end_line(&page);
        put_remark(&page, WW_INK_PLAIN, NULL, ww_view_heading(&view));
        put_time(&page);
        put_tables(&page, ww_view_kernel_tables(&view), rows);
        shortened = put_findings(&page, entries);
        put_tables(&page, ww_view_other_tables(&view), rows);
        ww_page_end_line(&page);
    }
    put_notices(&page, style.all || !ww_view_has_body(&view));
    put_totals(&page, entries, shortened);
    ww_arena_release(&arena);
}

void ww_write_notices(json_object *document, ww_text_style style, ww_text *out) {
    ww_arena arena = {0};
    put_notices(&(ww_page){&(ww_view){&arena, .document = document}, style, .out = out}, true);
    ww_arena_release(&arena);
}

static void put_changes(ww_page *page, const ww_change_list *list) {
    json_object *diff = page->view->document;
    size_t count = ww_doc_length(diff, list->path);
    size_t shown = page->style.all ? count : WW_MIN(count, BRIEF_FINDINGS);
    if (!count || (list->only_in_all && !page->style.all))
        return;
    ww_page_end_line(page);
    for (size_t i = 0; i < shown; i++) {
        ww_page_put(page, strcmp(list->word, "fixed") == 0 ? WW_INK_GREEN : WW_INK_BOLD,
                    "%s: ", list->word);
        put_brief(page, &(ww_entry){.finding = ww_doc_items(diff, list->path)[i]});
    }
    if (shown < count)
        ww_page_cut(page, SAY("and %zu more; --all lists them", count - shown));
}

void ww_write_diff_text(json_object *diff, ww_text_style style, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = {&arena, diff, .all = style.all};
    ww_page page = {&view, style, .out = out};
    ww_sentences remarks = ww_view_change_remarks(&view);
    ww_table table = ww_view_change_table(&view);
    for (size_t i = 0; i < remarks.count; i++)
        put_remark(&page, WW_INK_YELLOW, i ? "note" : NULL, remarks.items[i]);
    ww_page_table(&page, &table, ROWS_ALONE);
    for (const ww_change_list *list = ww_change_lists; list->path; list++)
        put_changes(&page, list);
    ww_page_end_line(&page);
    put_remark(&page, WW_INK_PLAIN, NULL, ww_view_change_line(&view));
    ww_arena_release(&arena);
}

void ww_write_diff_line(json_object *diff, ww_text_style style, ww_text *out) {
    ww_arena arena = {0};
    ww_view view = {&arena, .document = diff};
    put_remark(&(ww_page){&view, style, .out = out}, WW_INK_PLAIN, "since the last run",
               ww_view_change_line(&view));
    ww_arena_release(&arena);
}
