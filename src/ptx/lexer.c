/* Splits PTX into tokens. Characters are classified here, not by <ctype.h>, and decimal numbers are
 * read in the C locale, because the program that we are loaded into may have set any other. */
#include "ptx/lexer.h"

#include "base/text.h"
#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>

static const bool in_name[256] = {
    ['a' ... 'z'] = true, ['A' ... 'Z'] = true, ['0' ... '9'] = true, ['_'] = true, ['$'] = true};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* NUL past the end. */
static char char_at(const ww_lexer *lexer, const char *at, size_t ahead) {
    return (char)(ahead < (size_t)(lexer->end - at) ? at[ahead] : '\0');
}

static const char *name_end(const ww_lexer *lexer, const char *at) {
    while (at < lexer->end && in_name[(uint8_t)*at])
        at++;
    return at;
}

static const char *digits_end(const ww_lexer *lexer, const char *at) {
    while (at < lexer->end && is_digit(*at))
        at++;
    return at;
}

static const char *line_end(const ww_lexer *lexer, const char *at) {
    const char *newline = memchr(at, '\n', lexer->end - at);
    return newline ? newline : lexer->end;
}

/* Returns `at` itself when no comment starts there. */
static const char *comment_end(ww_lexer *lexer, const char *at) {
    char second = char_at(lexer, at, 1);
    if (second == '/')
        return line_end(lexer, at);
    if (second != '*')
        return at;
    for (at += 2; at < lexer->end; at++) {
        if (*at == '*' && char_at(lexer, at, 1) == '/')
            return at + 2;
        lexer->line += *at == '\n';
    }
    return at;
}

/* NULL when the line ends first. */
static const char *string_end(const ww_lexer *lexer, const char *at) {
    for (at++; at < lexer->end && *at != '\n'; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && at + 1 < lexer->end && at[1] != '\n')
            at++;
    }
    return NULL;
}

/* Preprocessor lines and the old @@DWARF lines count as blank. */
static const char *blanks_end(ww_lexer *lexer, const char *at) {
    while (at < lexer->end) {
        const char *after = at;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            lexer->line += *at == '\n';
            after++;
        } else if (*at == '/') {
            after = comment_end(lexer, at);
        } else if (*at == '#' || (*at == '@' && char_at(lexer, at, 1) == '@')) {
            after = line_end(lexer, at);
        }
        if (after == at)
            break;
        at = after;
    }
    return at;
}

static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *value) {
    *value = 0;
    if (at >= end)
        return false;
    for (; at < end; at++) {
        unsigned letter = (unsigned)(*at | 0x20) - 'a';
        unsigned digit = is_digit(*at) ? (unsigned)(*at - '0') : letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return true;
}

/* An integer, or a float written as its bits. Returns the token's kind. */
static int read_exact_number(const char *at, const char *end, uint64_t *bits) {
    int prefix = *at == '0' && end - at > 2 ? at[1] | 0x20 : 0;
    if (prefix == 'f')
        return end - at == 10 && read_digits(at + 2, end, 16, bits) ? WW_TOKEN_F32
                                                                    : WW_TOKEN_INVALID;
    if (prefix == 'd')
        return end - at == 18 && read_digits(at + 2, end, 16, bits) ? WW_TOKEN_F64
                                                                    : WW_TOKEN_INVALID;
    bool suffixed = (end[-1] | 0x20) == 'u';
    bool prefixed = prefix == 'x' || prefix == 'b';
    unsigned base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : *at == '0' ? 8 : 10;
    if (!read_digits(prefixed ? at + 2 : at, end - suffixed, base, bits))
        return WW_TOKEN_INVALID;
    return suffixed || *bits > INT64_MAX ? WW_TOKEN_UNSIGNED : WW_TOKEN_SIGNED;
}

/* NULL unless a number with a point or an exponent starts at `at`. */
static const char *decimal_float_end(const ww_lexer *lexer, const char *at) {
    const char *whole_end = digits_end(lexer, at);
    const char *end = whole_end;
    if (char_at(lexer, end, 0) == '.')
        end = digits_end(lexer, end + 1);
    if ((char_at(lexer, end, 0) | 0x20) == 'e') {
        char sign = char_at(lexer, end, 1);
        size_t first_digit = sign == '+' || sign == '-' ? 2 : 1;
        if (is_digit(char_at(lexer, end, first_digit)))
            end = digits_end(lexer, end + first_digit);
    }
    return end != whole_end && !in_name[(uint8_t)char_at(lexer, end, 0)] ? end : NULL;
}

static int read_decimal_float(const char *at, const char *end, uint64_t *bits) {
    char copy[512] = {0};
    if ((size_t)(end - at) >= sizeof copy)
        return WW_TOKEN_INVALID;
    memcpy(copy, at, end - at);
    double value;
    ww_parse_decimal(copy, &value); /* one that is too large becomes infinite */
    memcpy(bits, &value, sizeof value);
    return WW_TOKEN_F64;
}

static const char *dotted_end(const ww_lexer *lexer, const char *at) {
    at = name_end(lexer, at + 1);
    while (char_at(lexer, at, 0) == ':' && char_at(lexer, at, 1) == ':')
        at = name_end(lexer, at + 2);
    return at;
}

static const char *read_punctuation(const ww_lexer *lexer, const char *at, ww_token *token) {
    static const struct {
        char first, second;
        int kind;
    } pairs[] = {{'<', '<', WW_TOKEN_SHIFT_LEFT}, {'>', '>', WW_TOKEN_SHIFT_RIGHT},
                 {'<', '=', WW_TOKEN_LESS_EQUAL}, {'>', '=', WW_TOKEN_GREATER_EQUAL},
                 {'=', '=', WW_TOKEN_EQUAL},      {'!', '=', WW_TOKEN_NOT_EQUAL},
                 {'&', '&', WW_TOKEN_AND},        {'|', '|', WW_TOKEN_OR}};
    token->kind = *at > ' ' && *at <= '~' ? *at : WW_TOKEN_INVALID;
    if (*at == ',' || *at == ';')
        return at + 1;
    for (size_t i = 0; i < WW_COUNT_OF(pairs); i++) {
        if (pairs[i].first == *at && pairs[i].second == char_at(lexer, at, 1)) {
            token->kind = pairs[i].kind;
            return at + 2;
        }
    }
    return at + 1;
}

/* Sets the kind and the value of the token at `at`, and returns its end. */
static const char *read_token(const ww_lexer *lexer, const char *at, ww_token *token) {
    char second = char_at(lexer, at, 1);
    bool numeric = is_digit(*at) || (*at == '.' && is_digit(second));
    const char *end = numeric ? decimal_float_end(lexer, at) : NULL;
    if (end) {
        token->kind = read_decimal_float(at, end, &token->bits);
    } else if (is_digit(*at)) {
        end = name_end(lexer, at);
        token->kind = read_exact_number(at, end, &token->bits);
    } else if (in_name[(uint8_t)*at] || (*at == '%' && in_name[(uint8_t)second])) {
        end = name_end(lexer, at + 1);
        token->kind = WW_TOKEN_NAME;
    } else if (*at == '.' && in_name[(uint8_t)second]) {
        end = dotted_end(lexer, at);
        token->kind = WW_TOKEN_DOTTED;
    } else if (*at == '"') {
        end = string_end(lexer, at);
        token->kind = end ? WW_TOKEN_STRING : WW_TOKEN_INVALID;
    } else {
        end = read_punctuation(lexer, at, token);
    }
    return end ? end : line_end(lexer, at);
}

ww_token ww_lexer_take(ww_lexer *lexer) {
    ww_token taken = lexer->token;
    const char *at = blanks_end(lexer, lexer->next);
    lexer->token = (ww_token){.kind = WW_TOKEN_END, .text = at};
    lexer->next = at < lexer->end ? read_token(lexer, at, &lexer->token) : at;
    lexer->token.length = (uint32_t)(lexer->next - at);
    return taken;
}

ww_lexer ww_lexer_start(const char *text, const char *end, uint32_t line, ww_error *err) {
    ww_lexer lexer = {.next = text, .end = end, .line = line, .err = err};
    ww_lexer_take(&lexer);
    return lexer;
}

ww_token ww_lexer_peek(const ww_lexer *lexer) {
    ww_lexer ahead = *lexer;
    ww_lexer_take(&ahead);
    return ahead.token;
}

/* The next brace, slash or quote. Most of a module passes only through here. */
static const char *next_structure(ww_lexer *lexer, const char *at) {
    static const bool stops[256] = {['{'] = true, ['}'] = true, ['/'] = true, ['"'] = true};
    uint32_t newlines = 0;
    for (; at < lexer->end && !stops[(uint8_t)*at]; at++)
        newlines += *at == '\n';
    lexer->line += newlines;
    return at;
}

bool ww_lexer_skip_block(ww_lexer *lexer) {
    if (lexer->token.kind != '{')
        return ww_lexer_expected(lexer, "'{'");
    uint32_t first_line = lexer->line;
    const char *at = lexer->next;
    for (size_t depth = 1; depth > 0;) {
        at = next_structure(lexer, at);
        if (at == lexer->end)
            return ww_lexer_fail(lexer, "the text ends inside the block that opens on line %u",
                                 first_line);
        depth += (*at == '{') - (*at == '}');
        const char *end = *at == '/'   ? comment_end(lexer, at)
                          : *at == '"' ? string_end(lexer, at) ?: line_end(lexer, at)
                                       : NULL;
        at = end && end != at ? end : at + 1;
    }
    lexer->next = at;
    ww_lexer_take(lexer);
    return true;
}

bool ww_lexer_skip_statement(ww_lexer *lexer) {
    for (size_t depth = 0; !ww_lexer_accept(lexer, ';'); ww_lexer_take(lexer)) {
        int kind = lexer->token.kind;
        if (kind == WW_TOKEN_END || (kind == '}' && depth == 0))
            return ww_lexer_expected(lexer, "';'");
        depth += (kind == '{') - (kind == '}');
    }
    return true;
}

bool ww_lexer_fail(const ww_lexer *lexer, const char *format, ...) {
    char message[sizeof lexer->err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return ww_error_set(lexer->err, "PTX line %u: %s", lexer->line, message);
}

bool ww_lexer_expected(const ww_lexer *lexer, const char *what) {
    if (lexer->token.kind == WW_TOKEN_END)
        return ww_lexer_fail(lexer, "expected %s, but the text ends", what);
    if (lexer->token.kind == WW_TOKEN_INVALID && lexer->token.length == 1)
        return ww_lexer_fail(lexer, "expected %s, but found the byte 0x%02x", what,
                             (uint8_t)*lexer->token.text);
    return ww_lexer_fail(lexer, "expected %s, but found '%.*s'", what,
                         WW_TOKEN_SHOWN(lexer->token));
}

bool ww_lexer_over_limit(const ww_lexer *lexer, ww_limit limit) {
    ww_error cause;
    ww_error_limit(&cause, "this", limit);
    return ww_lexer_fail(lexer, "%s", cause.message);
}

bool ww_lexer_expect(ww_lexer *lexer, char punctuation) {
    return ww_lexer_accept(lexer, punctuation) ||
           ww_lexer_expected(lexer, (char[]){'\'', punctuation, '\'', '\0'});
}

bool ww_lexer_expect_name(ww_lexer *lexer, ww_token *name) {
    *name = lexer->token;
    return ww_lexer_accept(lexer, WW_TOKEN_NAME) || ww_lexer_expected(lexer, "a name");
}

bool ww_lexer_expect_u32(ww_lexer *lexer, uint32_t *value) {
    *value = (uint32_t)lexer->token.bits;
    if (!ww_token_is_integer(lexer->token) || lexer->token.bits > UINT32_MAX)
        return ww_lexer_expected(lexer, "a 32-bit number");
    ww_lexer_take(lexer);
    return true;
}
