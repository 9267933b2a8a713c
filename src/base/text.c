/* Strings. Formatting switches this thread alone to the C locale, so the program that we are a
 * guest in never sees a change. */
#include "base/text.h"

#include "base/arena.h"
#include "base/bits.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void reserve(ww_text *text, size_t extra_bytes) {
    size_t needed = text->length + extra_bytes + 1;
    if (needed <= text->capacity)
        return;
    text->capacity = WW_MAX(needed, 2 * text->capacity);
    text->bytes = realloc(text->bytes, text->capacity);
    if (!text->bytes)
        ww_out_of_memory(text->capacity);
}

void ww_text_append(ww_text *text, const char *bytes, size_t length) {
    reserve(text, length);
    if (length)
        memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void ww_text_vprintf(ww_text *text, const char *format, va_list arguments) {
    enum { USUAL_BYTES = 127 };
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    va_list again;
    va_copy(again, arguments);
    reserve(text, USUAL_BYTES);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(text->bytes + text->length, room, format, arguments);
    if (length > 0 && (size_t)length >= room) {
        reserve(text, length);
        vsnprintf(text->bytes + text->length, (size_t)length + 1, format, again);
    }
    text->length += WW_MAX(length, 0);
    text->bytes[text->length] = '\0';
    va_end(again);
    uselocale(before);
    freelocale(plain);
}

void ww_text_printf(ww_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ww_text_vprintf(text, format, arguments);
    va_end(arguments);
}

void ww_text_release(ww_text *text) {
    free(text->bytes);
    *text = (ww_text){0};
}

const char *ww_last_line(char *text) {
    for (size_t length = strlen(text); length && text[length - 1] == '\n';)
        text[--length] = '\0';
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

bool ww_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ww_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *ww_skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

const char *ww_find_prefix(const char *text, const char *const *prefixes) {
    while (*prefixes && !ww_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

const char *ww_find_part(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

bool ww_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno && *value >= least && *value <= most;
}

bool ww_parse_decimal(const char *text, double *value) {
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && !*end && isfinite(*value);
}

int ww_word_index(const char *word, const char *choices) {
    for (int index = 0; *choices; index++) {
        const char *letter = word;
        while (*letter && *letter != ' ' && *letter == *choices)
            letter++, choices++;
        if (!*letter && (!*choices || *choices == ' '))
            return index;
        while (*choices && *choices++ != ' ')
            continue;
    }
    return -1;
}
