/* Colour, fitting lines to a terminal, quoting source and laying out tables. A quoted line loses
 * its indentation, and a long one is cut to the part around the carets. */
#include "report/formats/page.h"

#include "base/bits.h"
#include "report/safe_text.h"
#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LEAST_COLUMNS = 40, /* a narrower terminal is left to break the lines itself */
    QUOTE_COLUMNS = 240,
    LABEL_COLUMNS = 120,
    CELL_COLUMNS = 100,
    NAME_COLUMNS = 60,
    GAP_COLUMNS = 2
};

ww_text_style ww_text_style_for(int descriptor, bool all) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};
    ioctl(descriptor, TIOCGWINSZ, &size);
    return (ww_text_style){.colour = isatty(descriptor) && !(no_colour && *no_colour) &&
                                     !(terminal && strcmp(terminal, "dumb") == 0),
                           .all = all,
                           .columns = size.ws_col >= LEAST_COLUMNS ? size.ws_col : 0};
}

static const char *printable(const ww_page *page, const char *text) {
    return ww_printable(page->view->arena, text, strlen(text));
}

void ww_page_put(ww_page *page, ww_ink ink, const char *format, ...) {
    static const char *const CODES[] = {
        [WW_INK_BOLD] = "1",    [WW_INK_RED] = "1;31",  [WW_INK_YELLOW] = "1;33",
        [WW_INK_CYAN] = "1;36", [WW_INK_BLUE] = "1;34", [WW_INK_GREEN] = "1;32"};
    ww_text raw = {0};
    va_list arguments;
    va_start(arguments, format);
    ww_text_vprintf(&raw, format, arguments);
    va_end(arguments);
    const char *text = ww_printable(page->view->arena, raw.bytes, raw.length);
    ww_text_release(&raw);
    page->column += ww_columns(text);
    if (page->style.colour && ink != WW_INK_PLAIN)
        ww_text_printf(page->out, "\033[%sm%s\033[0m", CODES[ink], text);
    else
        ww_text_printf(page->out, "%s", text);
}

void ww_page_end_line(ww_page *page) {
    ww_text_append(page->out, "\n", 1);
    page->column = 0;
}

static size_t room_on(const ww_page *page) {
    size_t columns = page->style.columns;
    return columns ? columns - WW_MIN(page->column, columns) : SIZE_MAX;
}

void ww_page_wrap(ww_page *page, ww_ink ink, const char *text, size_t indent) {
    for (text = printable(page, text);;) {
        size_t length = ww_bytes_in_columns(text, room_on(page));
        const char *end = text[length] ? memrchr(text, ' ', length + 1) : text + length;
        end = end ?: strchrnul(text, ' ');
        ww_page_put(page, ink, "%.*s", (int)(end - text), text);
        ww_page_end_line(page);
        if (!*end)
            return;
        text = end + 1;
        ww_page_put(page, WW_INK_PLAIN, "%*s", (int)indent, "");
    }
}

void ww_page_cut(ww_page *page, const char *text) {
    ww_page_put(page, WW_INK_PLAIN, "%s",
                ww_beginning(page->view->arena, printable(page, text), room_on(page)));
    ww_page_end_line(page);
}

static void put_margin(ww_page *page, int margin, char sign) {
    ww_page_put(page, WW_INK_BLUE, "%*s %c", margin, "", sign);
    ww_page_put(page, WW_INK_PLAIN, " ");
}

static void put_carets(ww_page *page, size_t indent, size_t count, const char *label, ww_ink ink,
                       int margin) {
    size_t columns = page->style.columns ?: LABEL_COLUMNS, needed = ww_columns(label) + 1;
    char *carets = memset(ww_arena_alloc(page->view->arena, count + 1), '^', count);
    put_margin(page, margin, '|');
    size_t start = page->column;
    ww_page_put(page, ink, "%*s%s", (int)indent, "", carets);
    if (*label && page->column + needed > columns) {
        ww_page_end_line(page);
        put_margin(page, margin, '|');
        size_t spare = columns - WW_MIN(columns, start + needed);
        ww_page_put(page, WW_INK_PLAIN, "%*s", (int)WW_MIN(indent, spare), "");
    } else if (*label) {
        ww_page_put(page, WW_INK_PLAIN, " ");
    }
    ww_page_wrap(page, ink, label, start);
}

void ww_page_quote(ww_page *page, json_object *node, ww_ink ink, int margin) {
    ww_arena *arena = page->view->arena;
    const char *label = printable(page, ww_doc_text(node, "label"));
    if (!ww_doc_get(node, "quote")) {
        if (*label) {
            put_margin(page, margin, '=');
            ww_page_wrap(page, WW_INK_PLAIN, label, page->column);
        }
        return;
    }
    const char *before = printable(page, ww_doc_text(node, "quote.before"));
    const char *marked = printable(page, ww_doc_text(node, "quote.marked"));
    const char *after = printable(page, ww_doc_text(node, "quote.after"));
    ww_page_put(page, WW_INK_BLUE, "%*.0f |", margin, ww_doc_number(node, "line"));
    size_t room = WW_MIN(WW_MAX(room_on(page), LEAST_COLUMNS / 2) - 1, QUOTE_COLUMNS);
    size_t kept = WW_MIN(ww_columns(marked) + WW_MIN(ww_columns(after), 3), room * 2 / 3);
    before = ww_ending(arena, before + strspn(before, " "), room - kept);
    size_t indent = ww_columns(before);
    const char *rest =
        ww_beginning(arena, ww_arena_printf(arena, "%s%s", marked, after), room - indent);
    ww_page_put(page, WW_INK_PLAIN, " %s%s", before, rest);
    ww_page_end_line(page);
    size_t carets = WW_MIN(ww_columns(marked), ww_columns(rest));
    put_carets(page, indent, WW_MAX(carets, 1), label, ink, margin);
}

typedef struct {
    const ww_table *table;
    size_t widths[WW_TABLE_COLUMNS];
    int count; /* of the columns that fit */
} layout;

static const char *cell_of(const ww_page *page, const ww_row *row, int column) {
    size_t columns = page->style.columns;
    size_t most = column ? CELL_COLUMNS : NAME_COLUMNS;
    return ww_beginning(page->view->arena, printable(page, row->cells[column]),
                        columns && !page->style.all ? WW_MIN(most, columns / 2) : most);
}

static layout layout_of(const ww_page *page, const ww_table *table, size_t rows) {
    layout made = {.table = table};
    for (size_t used = 0; table->head.cells[made.count]; made.count++) {
        size_t width = ww_columns(cell_of(page, &table->head, made.count));
        for (size_t i = 0; i < rows; i++)
            width = WW_MAX(width, ww_columns(cell_of(page, &table->rows.items[i], made.count)));
        if (!page->style.all && made.count > 1 && used + width > room_on(page))
            break;
        made.widths[made.count] = width;
        used += width + GAP_COLUMNS;
    }
    return made;
}

static void put_row(ww_page *page, const layout *as, const ww_row *row, ww_ink ink) {
    size_t start = 0;
    for (int i = 0; i < as->count; start += as->widths[i++] + GAP_COLUMNS) {
        const char *cell = cell_of(page, row, i);
        size_t gap = as->table->text_columns >> i & 1 ? 0 : as->widths[i] - ww_columns(cell);
        if (*cell)
            ww_page_put(page, ink, "%*s%s", (int)(start + gap - page->column), "", cell);
    }
    ww_page_end_line(page);
}

void ww_page_table(ww_page *page, const ww_table *table, size_t most_rows) {
    size_t count = table->rows.count;
    size_t shown = page->style.all || count <= most_rows + 1 ? count : most_rows;
    if (!count)
        return;
    ww_page_end_line(page);
    layout as = layout_of(page, table, shown);
    put_row(page, &as, &table->head, WW_INK_BOLD);
    for (size_t i = 0; i < shown; i++)
        put_row(page, &as, &table->rows.items[i], WW_INK_PLAIN);
    if (shown < count)
        ww_page_cut(page, WW_SAY(page->view, "and %s more; --all lists them",
                                 ww_say_number(page->view->arena, count - shown)));
    if (table->footnote)
        ww_page_wrap(page, WW_INK_PLAIN, table->footnote, GAP_COLUMNS);
}
