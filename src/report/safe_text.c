/* UTF-8 is decoded here because the C library's functions depend on the locale. */
#include "report/safe_text.h"

#include "base/bits.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NOT_A_CHARACTER UINT32_MAX

static const char TAB[] = "    ", DOTS[] = "...", REPLACEMENT[] = "\xEF\xBF\xBD";

typedef struct {
    uint32_t first, last;
} code_range;

static const code_range UNPRINTABLE[] = {
    {0, 0x1F},        {0x7F, 0x9F},     {0x200B, 0x200F}, {0x2028, 0x202E},
    {0x2066, 0x2069}, {0xFEFF, 0xFEFF}, {0xFFFD, 0xFFFD}, {NOT_A_CHARACTER, NOT_A_CHARACTER}};
static const code_range COMBINING[] = {{0x300, 0x36F}, {0xFE00, 0xFE0F}};
static const code_range WIDE[] = {{0x1100, 0x115F}, {0x2E80, 0xA4CF},   {0xAC00, 0xD7A3},
                                  {0xF900, 0xFAFF}, {0xFE30, 0xFE6F},   {0xFF00, 0xFF60},
                                  {0xFFE0, 0xFFE6}, {0x1F300, 0x1FAFF}, {0x20000, 0x3FFFD}};

static bool in_ranges(const code_range *ranges, size_t count, uint32_t code) {
    for (size_t i = 0; i < count; i++)
        if (code >= ranges[i].first && code <= ranges[i].last)
            return true;
    return false;
}

#define IS(ranges, code) in_ranges(ranges, WW_COUNT_OF(ranges), code)

/* Returns the bytes taken: one, for what is not a character. */
static size_t decode(const char *text, size_t left, uint32_t *code) {
    static const uint32_t LEAST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t lead = text[0];
    size_t length = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
    *code = lead < 0x80 ? lead : NOT_A_CHARACTER;
    if (!length || length > left)
        return 1;
    uint32_t value = lead & 0x7F >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 1;
        value = value << 6 | (text[i] & 0x3F);
    }
    if (value < LEAST[length] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 1;
    *code = value;
    return length;
}

const char *ww_valid_utf8(ww_arena *arena, const char *text) {
    size_t length = strlen(text);
    char *valid = ww_arena_alloc(arena, length * strlen(REPLACEMENT) + 1), *end = valid;
    for (size_t at = 0, taken; at < length; at += taken) {
        uint32_t code;
        taken = decode(text + at, length - at, &code);
        end = code == NOT_A_CHARACTER ? stpcpy(end, REPLACEMENT) : mempcpy(end, text + at, taken);
    }
    return valid;
}

const char *ww_printable(ww_arena *arena, const char *text, size_t length) {
    char *printable = ww_arena_alloc(arena, length * strlen(TAB) + 1), *end = printable;
    for (size_t at = 0, taken; at < length; at += taken) {
        uint32_t code;
        taken = decode(text + at, length - at, &code);
        if (IS(UNPRINTABLE, code))
            end = stpcpy(end, code == '\t' ? TAB : code == '\n' ? " " : "?");
        else
            end = mempcpy(end, text + at, taken);
    }
    return printable;
}

/* Stops before the character that would pass `limit`. */
static size_t measure(const char *text, size_t limit, size_t *columns) {
    size_t at = 0, length = strlen(text);
    for (*columns = 0; at < length;) {
        uint32_t code;
        size_t taken = decode(text + at, length - at, &code);
        size_t width = IS(COMBINING, code) ? 0 : IS(WIDE, code) ? 2 : 1;
        if (width > limit - *columns)
            break;
        *columns += width;
        at += taken;
    }
    return at;
}

size_t ww_columns(const char *printable) {
    size_t columns;
    measure(printable, SIZE_MAX, &columns);
    return columns;
}

size_t ww_bytes_in_columns(const char *printable, size_t columns) {
    size_t used;
    return measure(printable, columns, &used);
}

const char *ww_beginning(ww_arena *arena, const char *printable, size_t columns) {
    if (ww_columns(printable) <= columns)
        return printable;
    size_t length = ww_bytes_in_columns(printable, columns - WW_MIN(columns, strlen(DOTS)));
    return ww_arena_printf(arena, "%.*s%s", (int)length, printable, DOTS);
}

const char *ww_ending(ww_arena *arena, const char *printable, size_t columns) {
    size_t all = ww_columns(printable);
    if (all <= columns)
        return printable;
    /* One more goes, in case the cut would fall within a wide character. */
    size_t cut = ww_bytes_in_columns(printable, all - columns + strlen(DOTS) + 1);
    return ww_arena_printf(arena, "%s%s", DOTS, printable + cut);
}
