/* The tokens of PTX, read one at a time from text that need not end with a NUL. A lexer is a small
 * value: copy it to look ahead or to go back. Text that is no token becomes WW_TOKEN_INVALID, which
 * no rule of the grammar accepts, so reading itself never fails. */
#pragma once

#include "base/limits.h"

#include <stdint.h>
#include <string.h>

/* Punctuation of one character is its own kind. */
enum {
    WW_TOKEN_END = 256,
    WW_TOKEN_INVALID,
    WW_TOKEN_NAME,
    WW_TOKEN_DOTTED, /* a directive or a modifier, with its dot: ".reg", ".shared::cta", ".2d" */
    WW_TOKEN_SIGNED,
    WW_TOKEN_UNSIGNED,
    WW_TOKEN_F32,
    WW_TOKEN_F64,
    WW_TOKEN_STRING, /* with its quotes */
    WW_TOKEN_SHIFT_LEFT,
    WW_TOKEN_SHIFT_RIGHT,
    WW_TOKEN_LESS_EQUAL,
    WW_TOKEN_GREATER_EQUAL,
    WW_TOKEN_EQUAL,
    WW_TOKEN_NOT_EQUAL,
    WW_TOKEN_AND,
    WW_TOKEN_OR
};

typedef struct {
    int kind;
    uint32_t length;
    const char *text;
    uint64_t bits; /* a number's value */
} ww_token;

typedef struct {
    ww_token token; /* the current one, not yet consumed */
    const char *next, *end;
    uint32_t line;
    ww_error *err;
} ww_lexer;

ww_lexer ww_lexer_start(const char *text, const char *end, uint32_t line, ww_error *err);
/* Returns the current token and moves on. */
ww_token ww_lexer_take(ww_lexer *lexer);
/* The token after the current one. */
ww_token ww_lexer_peek(const ww_lexer *lexer);
/* Moves from a '{' to what follows its '}', without making tokens. */
bool ww_lexer_skip_block(ww_lexer *lexer);
/* Moves past the ';' that ends this statement. */
bool ww_lexer_skip_statement(ww_lexer *lexer);

/* These describe an error at the current line, and return false. */
bool ww_lexer_fail(const ww_lexer *lexer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool ww_lexer_expected(const ww_lexer *lexer, const char *what);
bool ww_lexer_over_limit(const ww_lexer *lexer, ww_limit limit);

bool ww_lexer_expect(ww_lexer *lexer, char punctuation);
bool ww_lexer_expect_name(ww_lexer *lexer, ww_token *name);
bool ww_lexer_expect_u32(ww_lexer *lexer, uint32_t *value);

/* The arguments of a "%.*s" that shows a token, cut to a length that fits a message. */
#define WW_TOKEN_SHOWN(token) (int)((token).length < 200 ? (token).length : 200), (token).text

static inline bool ww_token_is(ww_token token, const char *text) {
    return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

static inline bool ww_token_is_integer(ww_token token) {
    return token.kind == WW_TOKEN_SIGNED || token.kind == WW_TOKEN_UNSIGNED;
}

/* A name that has to be looked up, which WARP_SZ does not. */
static inline bool ww_token_is_symbol(ww_token token) {
    return token.kind == WW_TOKEN_NAME && !ww_token_is(token, "WARP_SZ");
}

static inline bool ww_lexer_accept(ww_lexer *lexer, int kind) {
    if (lexer->token.kind != kind)
        return false;
    ww_lexer_take(lexer);
    return true;
}

static inline bool ww_lexer_accept_word(ww_lexer *lexer, const char *text) {
    return ww_token_is(lexer->token, text) && ww_lexer_accept(lexer, lexer->token.kind);
}
