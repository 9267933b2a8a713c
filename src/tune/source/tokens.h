/* A CUDA source file as tokens that know their place. The bytes are never decoded or changed, so
 * any encoding that nvcc reads will do. Macros are not expanded: each directive is a run of tokens
 * of its own. Every run has END tokens on both sides, so a few steps past either end are safe. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum { WW_CU_END, WW_CU_NAME, WW_CU_NUMBER, WW_CU_STRING, WW_CU_SIGN } ww_cu_kind;

typedef struct ww_cu_file ww_cu_file;

typedef struct ww_cu_token {
    ww_cu_kind kind;
    const char *text;
    const ww_cu_file *file;
    uint32_t offset, length, line;
    const struct ww_cu_token *match;  /* the other bracket of a pair; <<< and >>> are one too */
    const struct ww_cu_token *parent; /* the innermost opening bracket around it, or NULL */
    const struct ww_cu_token *pragma; /* the word `pragma` of a directive just before it, or NULL */
} ww_cu_token;

typedef const ww_cu_token *ww_at;

/* Tokens from `first` up to, and without, `end`. */
typedef struct {
    ww_at first, end;
} ww_tokens;

typedef WW_VEC(ww_tokens) ww_token_runs;
typedef WW_VEC(ww_at) ww_places;

struct ww_cu_file {
    const char *path; /* absolute */
    const char *name; /* from the project's root; NULL for a file outside it, which is only read */
    size_t index;     /* among the project's files */
    const char *bytes;
    size_t size_bytes;
    WW_VEC(size_t) included; /* the project's files that it includes */
    bool includes_unknown;   /* through a macro */
    ww_tokens code;
    ww_token_runs directives; /* without their `#` */
};

/* Fills `code` and `directives`. Any bytes at all can be scanned; where brackets nest past their
 * limit it stops, and returns false. */
bool ww_cu_scan(ww_arena *arena, ww_cu_file *file);

#define WW_EACH_TOKEN(at, span) for (ww_at at = (span).first; at < (span).end; at++)

/* Whether its text is one of `choices`, which are separated by spaces. */
bool ww_is(ww_at at, const char *choices);
bool ww_same_text(ww_at a, ww_at b);
/* Matches tokens against words separated by spaces, of which NAME and NUMBER stand for any such
 * token, and () and [] for a pair with all that is in it. Returns what follows, or NULL. */
ww_at ww_match(ww_at at, const char *pattern);

static inline ww_tokens ww_one(ww_at at) {
    return (ww_tokens){at, at + 1};
}

static inline size_t ww_tokens_length(ww_tokens span) {
    return span.end - span.first;
}

static inline bool ww_tokens_holds(ww_tokens span, ww_at at) {
    return (uintptr_t)at >= (uintptr_t)span.first && (uintptr_t)at < (uintptr_t)span.end;
}

static inline bool ww_opens(ww_at at) {
    return at->match && at->match > at;
}

/* What is between an opening bracket and its match; empty for any other token. */
static inline ww_tokens ww_inside(ww_at open) {
    return (ww_tokens){open + 1, ww_opens(open) ? open->match : open + 1};
}

/* The next token, stepping over a whole pair of brackets. */
static inline ww_at ww_step(ww_at at) {
    return ww_opens(at) ? at->match + 1 : at + 1;
}

static inline bool ww_is_member(ww_at at) {
    return ww_is(at - 1, ". ->");
}

/* The first token that is one of `choices`, at any depth or only outside brackets; or NULL. */
ww_at ww_find(ww_tokens span, const char *choices);
ww_at ww_find_outside(ww_tokens span, const char *choices);
bool ww_tokens_equal(ww_tokens a, ww_tokens b);
/* Splits at the commas outside brackets and template arguments. */
ww_token_runs ww_split(ww_arena *arena, ww_tokens span);
/* What follows the `>` that closes this `<`, or NULL when it does not open template arguments. */
ww_at ww_skip_template(ww_at open);
ww_tokens ww_without_parentheses(ww_tokens span);

/* The source from its first token to its last, as it is written. */
const char *ww_tokens_text(ww_arena *arena, ww_tokens span);
/* The blanks with which the token's line begins. */
const char *ww_indent_of(ww_arena *arena, ww_at at);
bool ww_begins_line(ww_at at);
/* "\r\n" or "\n", as the token's line ends. */
const char *ww_newline_of(ww_at at);
