/* Text is taken a token at a time: a word, a number, or one other character. */
#include "rules/source/phrases.h"

#include "base/text.h"

#include <string.h>

enum { MAX_STATEMENT_LINES = 8, MAX_WORD_BYTES = 32 };

static const char WORD[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool starts_number(const char *at) {
    return is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]));
}

static const char *token_end(const char *at) {
    const char *end = at + strspn(at, WORD);
    while (starts_number(at) &&
           (*end == '.' || ((*end == '-' || *end == '+') && (end[-1] | 32) == 'e')))
        end += 1 + strspn(end + 1, WORD);
    return end > at ? end : at + 1;
}

/* The first token from `at` on that is not in a comment; NULL at the end of the line. */
static const char *next_token(const char *at) {
    while (at && ww_starts_with(at, "/*"))
        at = (at = strstr(at + 2, "*/")) ? at + 2 : NULL;
    return at && *at && !ww_starts_with(at, "//") ? at : NULL;
}

#define EACH_TOKEN(at, text)                                                                       \
    for (const char *at = next_token(text); at; at = next_token(token_end(at)))

static bool is_among(const char *token, const char *words) {
    char word[MAX_WORD_BYTES] = {0};
    size_t length = token_end(token) - token;
    return length < sizeof word && *token != ' ' &&
           ww_word_index(memcpy(word, token, length), words) >= 0;
}

const char *ww_phrase_statement(ww_sources *sources, ww_location at) {
    ww_text joined = {0};
    bool ended = false;
    for (uint32_t i = 0; i < MAX_STATEMENT_LINES && !ended; i++) {
        EACH_TOKEN(token, ww_source_line(sources, at.file, at.line + i)) {
            ww_text_append(&joined, token, token_end(token) - token);
            ended |= *token == ';' || *token == '{';
        }
        if (joined.bytes)
            ww_text_append(&joined, " ", 1);
    }
    const char *text = joined.bytes ? ww_arena_strdup(sources->arena, joined.bytes) : NULL;
    ww_text_release(&joined);
    return text;
}

bool ww_phrase_has_word(const char *text, const char *words) {
    EACH_TOKEN(token, text)
    if (is_among(token, words))
        return true;
    return false;
}

static const char *narrow(ww_sources *sources, ww_location *at, const char *first,
                          const char *end) {
    at->column = first - ww_source_line(sources, at->file, at->line) + 1;
    at->length = end - first;
    return ww_arena_strndup(sources->arena, first, at->length);
}

/* Past the bracket that closes the one at `open`, or the last token of the line. */
static const char *call_end(const char *open) {
    const char *end = open;
    int depth = 0;
    EACH_TOKEN(token, open) {
        end = token_end(token);
        if (!(depth += (*token == '(') - (*token == ')')))
            break;
    }
    return end;
}

const char *ww_phrase_find_call(ww_sources *sources, ww_location *at, const char *names) {
    EACH_TOKEN(token, ww_source_line(sources, at->file, at->line)) {
        const char *open = token_end(token) + strspn(token_end(token), " \t");
        if (*open == '(' && is_among(token, names))
            return narrow(sources, at, token, call_end(open));
    }
    return NULL;
}

static bool is_double(const char *token) {
    size_t length = token_end(token) - token;
    if (!starts_number(token))
        return is_among(token, "M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_E M_LN2 M_LN10 "
                               "M_LOG2E M_SQRT2 M_SQRT1_2");
    return strspn(token, "0123456789.eE+-") >= length && strcspn(token, ".eE") < length;
}

const char *ww_phrase_find_double(ww_sources *sources, ww_location *at) {
    EACH_TOKEN(token, ww_source_line(sources, at->file, at->line))
    if (is_double(token))
        return narrow(sources, at, token, token_end(token));
    return NULL;
}
