/* Questions about tokens and runs of them. */
#include "tune/source/tokens.h"

#include "base/text.h"

#include <string.h>

bool ww_is(ww_at at, const char *choices) {
    return at->kind && strchr(choices, *at->text) && ww_word_index(at->text, choices) >= 0;
}

bool ww_same_text(ww_at a, ww_at b) {
    return strcmp(a->text, b->text) == 0;
}

static bool is_word(const char *word, size_t length, const char *text) {
    return strlen(text) == length && memcmp(word, text, length) == 0;
}

static ww_at match_word(ww_at at, const char *word, size_t length) {
    if (is_word(word, length, "()") || is_word(word, length, "[]"))
        return ww_opens(at) && *at->text == *word ? at->match + 1 : NULL;
    if (is_word(word, length, "NAME"))
        return at->kind == WW_CU_NAME ? at + 1 : NULL;
    if (is_word(word, length, "NUMBER"))
        return at->kind == WW_CU_NUMBER ? at + 1 : NULL;
    return is_word(word, length, at->text) ? at + 1 : NULL;
}

ww_at ww_match(ww_at at, const char *pattern) {
    while (at && *pattern) {
        size_t length = strcspn(pattern, " ");
        at = match_word(at, pattern, length);
        pattern += length + (pattern[length] == ' ');
    }
    return at;
}

ww_at ww_find(ww_tokens span, const char *choices) {
    WW_EACH_TOKEN (at, span)
        if (ww_is(at, choices))
            return at;
    return NULL;
}

ww_at ww_find_outside(ww_tokens span, const char *choices) {
    for (ww_at at = span.first; at < span.end; at = ww_step(at))
        if (ww_is(at, choices))
            return at;
    return NULL;
}

bool ww_tokens_equal(ww_tokens a, ww_tokens b) {
    if (ww_tokens_length(a) != ww_tokens_length(b))
        return false;
    for (size_t i = 0; i < ww_tokens_length(a); i++)
        if (!ww_same_text(a.first + i, b.first + i))
            return false;
    return true;
}

ww_at ww_skip_template(ww_at open) {
    if (!ww_is(open, "<"))
        return NULL;
    int depth = 0;
    for (ww_at at = open; at->kind && !ww_is(at, "; { } ) ] && || ? >>>"); at = ww_step(at)) {
        depth += ww_is(at, "<") - ww_is(at, ">") - 2 * ww_is(at, ">>");
        if (depth <= 0)
            return at + 1;
    }
    return NULL;
}

ww_token_runs ww_split(ww_arena *arena, ww_tokens span) {
    ww_token_runs parts = {0};
    ww_at first = span.first;
    for (ww_at at = first; at < span.end;) {
        ww_at past = ww_skip_template(at);
        if (ww_is(at, ",")) {
            WW_PUSH(arena, &parts, (ww_tokens){first, at});
            first = at + 1;
        }
        at = past && past <= span.end ? past : ww_step(at);
    }
    if (first < span.end)
        WW_PUSH(arena, &parts, (ww_tokens){first, span.end});
    return parts;
}

ww_tokens ww_without_parentheses(ww_tokens span) {
    while (ww_tokens_length(span) > 2 && ww_match(span.first, "()") == span.end)
        span = ww_inside(span.first);
    return span;
}

const char *ww_tokens_text(ww_arena *arena, ww_tokens span) {
    if (span.first >= span.end)
        return "";
    ww_at last = span.end - 1;
    return ww_arena_strndup(arena, last->file->bytes + span.first->offset,
                            last->offset + last->length - span.first->offset);
}

static const char *start_of_line(ww_at at) {
    const char *newline = memrchr(at->file->bytes, '\n', at->offset);
    return newline ? newline + 1 : at->file->bytes;
}

const char *ww_indent_of(ww_arena *arena, ww_at at) {
    return ww_arena_strndup(arena, start_of_line(at), strspn(start_of_line(at), " \t"));
}

bool ww_begins_line(ww_at at) {
    const char *start = start_of_line(at);
    return start + strspn(start, " \t") == at->file->bytes + at->offset;
}

const char *ww_newline_of(ww_at at) {
    const ww_cu_file *file = at->file;
    const char *end = memchr(file->bytes + at->offset, '\n', file->size_bytes - at->offset);
    end = end ? end : memrchr(file->bytes, '\n', at->offset);
    return end && end > file->bytes && end[-1] == '\r' ? "\r\n" : "\n";
}
