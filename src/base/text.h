/* A string built piece by piece on the heap. A zeroed one is empty; once anything is appended,
 * `bytes` ends with a NUL. Numbers are formatted in the C locale, whatever the process has set. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *bytes;
    size_t length, capacity;
} ww_text;

void ww_text_append(ww_text *text, const char *bytes, size_t length);
void ww_text_printf(ww_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void ww_text_vprintf(ww_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void ww_text_release(ww_text *text);

/* Cuts the line breaks off the text's end, and returns the line before them. */
const char *ww_last_line(char *text);

bool ww_starts_with(const char *text, const char *prefix);
bool ww_ends_with(const char *text, const char *suffix);
/* Past any spaces and tabs. */
const char *ww_skip_blanks(const char *text);

/* The first of the strings, up to a NULL, that `text` starts with, or holds; or NULL. */
const char *ww_find_prefix(const char *text, const char *const *prefixes);
const char *ww_find_part(const char *text, const char *const *parts);
#define WW_STARTS_WITH_ANY(text, ...) ww_find_prefix(text, (const char *const[]){__VA_ARGS__, NULL})
#define WW_HOLDS_ANY(text, ...) ww_find_part(text, (const char *const[]){__VA_ARGS__, NULL})
/* True when all of `text` is a decimal integer from `least` to `most`. */
bool ww_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value);
/* True when all of `text` is a finite number such as 12.5 or 1e-3, with a point in any locale. */
bool ww_parse_decimal(const char *text, double *value);

/* The index of `word` among `choices`, which are separated by single spaces; or -1. */
int ww_word_index(const char *word, const char *choices);
