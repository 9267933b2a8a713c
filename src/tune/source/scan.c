/* The scanner. It does not evaluate conditions, so both sides of an #if are scanned, except what
 * would confuse the brackets: `#if 0`, and the other sides of a branch that leaves one open. */
#include "base/limits.h"
#include "base/text.h"
#include "tune/source/tokens.h"

#include <stdlib.h>
#include <string.h>

enum { PADDING = 8, MAX_CONDITIONS = 256 };

typedef WW_VEC(ww_cu_token) token_run; /* on the heap */

typedef struct {
    int depth; /* of brackets, at its #if */
    bool skipping, was_skipping;
} condition;

typedef struct {
    ww_arena *arena;
    ww_cu_file *file;
    const char *at, *end;
    uint32_t line;
    int depth, open_launches;
    condition conditions[MAX_CONDITIONS];
    size_t condition_count;
} scanner;

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_name_letter(char letter) {
    return ((letter | 32) >= 'a' && (letter | 32) <= 'z') || letter == '_' || letter == '$' ||
           is_digit(letter) || letter & 0x80;
}

static size_t continuation_length(const char *at) {
    if (*at != '\\')
        return 0;
    size_t blanks = strspn(at + 1, " \t\r");
    return at[1 + blanks] == '\n' ? blanks + 2 : 0;
}

static const char *end_of_line(const char *at, const char *end) {
    while (at < end && *at != '\n')
        at += continuation_length(at) ? continuation_length(at) : 1;
    return at;
}

static void move_to(scanner *self, const char *to) {
    for (; self->at < to; self->at++)
        self->line += *self->at == '\n';
}

static const char *after(const scanner *self, const char *from, const char *text, size_t length) {
    const char *found = memmem(from, self->end - from, text, length);
    return found ? found + length : self->end;
}

/* Stops at a token or at the end of a line. */
static void skip_blanks(scanner *self) {
    while (self->at < self->end && *self->at != '\n') {
        const char *at = self->at;
        if (continuation_length(at))
            move_to(self, at + continuation_length(at));
        else if (ww_starts_with(at, "//"))
            move_to(self, end_of_line(at, self->end));
        else if (ww_starts_with(at, "/*"))
            move_to(self, after(self, at + 2, "*/", 2));
        else if ((unsigned char)*at <= ' ')
            self->at++;
        else
            break;
    }
}

static const char *end_of_quoted(const scanner *self, const char *open) {
    const char *at = open + 1;
    while (at < self->end && *at != *open && *at != '\n')
        at += continuation_length(at) ? continuation_length(at)
                                      : 1U + (*at == '\\' && at + 1 < self->end);
    return at + (at < self->end && *at == *open);
}

static const char *end_of_raw_string(const scanner *self, const char *quote) {
    size_t length = strcspn(quote + 1, "(\n");
    const char *closing = ww_arena_printf(self->arena, ")%.*s\"", (int)length, quote + 1);
    return after(self, quote + 1 + length, closing, length + 2);
}

static const char *end_of_number(const char *at) {
    while (is_name_letter(*at) || *at == '.' || (*at == '\'' && is_name_letter(at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
        at++;
    return at;
}

static const char *end_of_sign(scanner *self) {
    static const char *const signs[] = {"<<=", ">>=", "...", "::", "->", "++", "--", "<<",
                                        ">>",  "<=",  ">=",  "==", "!=", "&&", "||", "+=",
                                        "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "##"};
    const char *at = self->at;
    if (ww_starts_with(at, "<<<") || (self->open_launches && ww_starts_with(at, ">>>"))) {
        self->open_launches = *at == '<';
        return at + 3;
    }
    for (size_t i = 0; i < WW_COUNT_OF(signs); i++)
        if (ww_starts_with(at, signs[i]))
            return at + strlen(signs[i]);
    return at + 1;
}

static ww_cu_token read_token(scanner *self) {
    const char *start = self->at, *end = start;
    ww_cu_token token = {.file = self->file, .line = self->line};
    if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        token.kind = WW_CU_NUMBER;
        end = end_of_number(start);
    } else if (is_name_letter(*start)) {
        while (is_name_letter(*end))
            end++;
        bool is_raw = *end == '"' && end[-1] == 'R' && end - start <= 3;
        token.kind = is_raw ? WW_CU_STRING : WW_CU_NAME;
        end = is_raw ? end_of_raw_string(self, end) : end;
    } else if (*start == '"' || *start == '\'') {
        token.kind = WW_CU_STRING;
        end = end_of_quoted(self, start);
    } else {
        token.kind = WW_CU_SIGN;
        end = end_of_sign(self);
    }
    token.offset = start - self->file->bytes;
    token.length = end - start;
    token.text = ww_arena_strndup(self->arena, start, token.length);
    move_to(self, end);
    return token;
}

static bool closes(ww_at close, ww_at open) {
    int pair = ww_word_index(close->text, ") ] } >>>");
    return open && pair >= 0 && pair == ww_word_index(open->text, "( [ { <<<");
}

/* Pads the run, pairs its brackets and frees it. A bracket without a partner is no one's parent. */
static ww_tokens finish(scanner *self, const token_run *run) {
    ww_cu_token *all = WW_NEW(self->arena, ww_cu_token, run->count + 2 * PADDING);
    for (size_t i = 0; i < run->count + 2 * PADDING; i++)
        all[i] = i - PADDING < run->count ? run->items[i - PADDING]
                                          : (ww_cu_token){.text = "", .file = self->file};
    free(run->items);
    ww_cu_token *first = all + PADDING, *end = first + run->count, *open = NULL;
    for (ww_cu_token *at = first; at < end; at++) {
        if (closes(at, open)) {
            open->match = at;
            at->match = open;
            open = (ww_cu_token *)open->parent;
        }
        at->parent = open;
        if (ww_is(at, "( [ { <<<"))
            open = at;
    }
    for (ww_cu_token *at = first; open && at < end; at++)
        if (at->parent && !at->parent->match)
            at->parent = NULL;
    return (ww_tokens){first, end};
}

static bool is_skipping(const scanner *self) {
    return self->condition_count && self->conditions[self->condition_count - 1].skipping;
}

static void follow_condition(scanner *self, ww_at word) {
    if (ww_is(word, "if ifdef ifndef") && self->condition_count < MAX_CONDITIONS) {
        bool is_never = ww_match(word, "if 0") && !word[2].kind, outer = is_skipping(self);
        self->conditions[self->condition_count++] =
            (condition){self->depth, outer || is_never, outer};
    } else if (self->condition_count && ww_is(word, "else elif")) {
        condition *last = &self->conditions[self->condition_count - 1];
        last->skipping = last->was_skipping || self->depth != last->depth;
    } else if (self->condition_count && ww_is(word, "endif")) {
        self->condition_count--;
    }
}

/* Returns its first word. */
static ww_at read_directive(scanner *self) {
    token_run run = {0};
    self->at++;
    for (skip_blanks(self); self->at < self->end && *self->at != '\n'; skip_blanks(self))
        WW_PUSH(NULL, &run, read_token(self));
    ww_tokens directive = finish(self, &run);
    if (!is_skipping(self))
        WW_PUSH(self->arena, &self->file->directives, directive);
    follow_condition(self, directive.first);
    return directive.first;
}

bool ww_cu_scan(ww_arena *arena, ww_cu_file *file) {
    scanner self = {arena, file, file->bytes, file->bytes + file->size_bytes, .line = 1};
    token_run run = {0};
    ww_at pragma = NULL;
    file->directives = (ww_token_runs){0};
    if (ww_starts_with(self.at, "\xef\xbb\xbf"))
        self.at += 3;
    for (skip_blanks(&self); self.at < self.end && self.depth <= WW_MAX_BRACKET_NESTING;
         skip_blanks(&self)) {
        if (*self.at == '\n') {
            move_to(&self, self.at + 1);
        } else if (*self.at == '#') {
            ww_at word = read_directive(&self);
            pragma = ww_is(word, "pragma") ? word : pragma;
        } else {
            ww_cu_token token = read_token(&self);
            token.pragma = pragma;
            pragma = NULL;
            if (is_skipping(&self))
                continue;
            self.depth += ww_is(&token, "( [ {") - ww_is(&token, ") ] }");
            WW_PUSH(NULL, &run, token);
        }
    }
    file->code = finish(&self, &run);
    return self.depth <= WW_MAX_BRACKET_NESTING;
}
