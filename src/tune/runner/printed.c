/* Compares standard output line by line. A line is its words and its numbers: the words carry a
 * program's verdict on itself, and must always agree. */
#include "base/text.h"
#include "tune/runner/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What a faster program is expected to say differently. */
static const char *const TIMING_STEMS[] = {"time",       "elapsed", "took",   "speed",
                                           "flop",       "b/s",     "/s",     "bandwidth",
                                           "throughput", "perf",    "faster", "slower"};
static const char TIMING_UNITS[] =
    "s ms us ns sec msec usec secs seconds milliseconds microseconds";
static const char *const INCIDENTAL_STEMS[] = {"block",     "thread",    "grid",   "tile",
                                               "workgroup", "occupancy", "shared", "err",
                                               "diff",      "norm",      "dev"};

typedef struct {
    double value, unit; /* of its last digit; 0 for an integer */
} number;

typedef struct {
    const char *text, *words;
    WW_VEC(number) numbers;
    bool is_timing;
} line;

typedef WW_VEC(line) lines;

static bool mentions(const char *text, const char *const *stems, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasestr(text, stems[i]))
            return true;
    return false;
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static const char *read_number(ww_arena *arena, const char *at, line *into) {
    char *end;
    number found = {.value = strtod(at, &end)};
    const char *point = memchr(at, '.', end - at), *exponent = memchr(at, 'e', end - at);
    if (point)
        found.unit = pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) -
                                 (double)strspn(point + 1, "0123456789"));
    WW_PUSH(arena, &into->numbers, found);
    const char *unit = end + strspn(end, " (");
    into->is_timing |=
        ww_word_index(ww_arena_strndup(arena, unit, strcspn(unit, " ,.;)\r")), TIMING_UNITS) >= 0;
    return end;
}

static line read_line(ww_arena *arena, const char *text) {
    line read = {text, .is_timing = mentions(text, TIMING_STEMS, WW_COUNT_OF(TIMING_STEMS))};
    char *words = ww_arena_alloc(arena, strlen(text) + 1);
    read.words = words;
    for (const char *at = text; *at;) {
        if (is_digit(at[*at == '-']))
            at = read_number(arena, at, &read);
        else if (!strchr(" \t\r", *at++))
            *words++ = at[-1];
    }
    return read;
}

static lines read_lines(ww_arena *arena, const char *printed, const char *folder) {
    lines all = {0};
    char *rest = ww_arena_strdup(arena, printed ? printed : "");
    for (const char *text; (text = strsep(&rest, "\n"));)
        if (text[strspn(text, " \t\r")] && !strstr(text, folder))
            WW_PUSH(arena, &all, read_line(arena, text));
    return all;
}

static bool numbers_agree(const line *original, const line *again, const line *variant,
                          double tolerance) {
    if (original->is_timing ||
        mentions(original->words, INCIDENTAL_STEMS, WW_COUNT_OF(INCIDENTAL_STEMS)))
        return true;
    if (original->numbers.count != variant->numbers.count)
        return false;
    for (size_t i = 0; i < original->numbers.count && i < again->numbers.count; i++) {
        number was = original->numbers.items[i];
        double room = was.unit ? 1.5 * was.unit + tolerance * fabs(was.value) : 0;
        if (was.value == again->numbers.items[i].value &&
            fabs(was.value - variant->numbers.items[i].value) > room)
            return false;
    }
    return true;
}

static bool is_among(const lines *all, const char *words) {
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].words, words) == 0)
            return true;
    return false;
}

/* Where even the original varies in how many lines it prints, only new words count. */
const char *ww_printed_difference(ww_arena *arena, const ww_evidence *original,
                                  const ww_evidence *variant, double tolerance) {
    lines first = read_lines(arena, original->printed, original->folder);
    lines again = read_lines(arena, original->printed_again, original->folder);
    lines other = read_lines(arena, variant->printed, variant->folder);
    if (first.count == again.count && first.count != other.count)
        return ww_arena_printf(arena, "%zu lines, not %zu", other.count, first.count);
    for (size_t i = 0; i < other.count; i++) {
        const line *now = &other.items[i];
        if (first.count != again.count) {
            if (!now->is_timing && !is_among(&first, now->words) && !is_among(&again, now->words))
                return now->text;
            continue;
        }
        const line *was = &first.items[i];
        if (strcmp(was->words, again.items[i].words) != 0)
            continue;
        bool has_verdict = strcasestr(now->words, "fail") || strcasestr(was->words, "pass");
        if (strcmp(was->words, now->words) != 0
                ? !was->is_timing || has_verdict
                : tolerance >= 0 && !numbers_agree(was, &again.items[i], now, tolerance))
            return now->text;
    }
    return NULL;
}

bool ww_prints_anything(ww_arena *arena, const ww_evidence *original) {
    lines first = read_lines(arena, original->printed, original->folder);
    lines again = read_lines(arena, original->printed_again, original->folder);
    for (size_t i = 0; i < first.count && first.count == again.count; i++)
        if (!first.items[i].is_timing && strcmp(first.items[i].text, again.items[i].text) == 0)
            return true;
    return false;
}
