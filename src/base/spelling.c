/* Case and punctuation are ignored. A mistake is a letter added, dropped or changed, or two that
 * are swapped, and a third of the letters may be mistakes. A word that is a good part of a name, as
 * "4090" is of "rtx4090", counts as one mistake. */
#include "base/spelling.h"

#include "base/bits.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LETTERS = 64, LEAST_PART_LETTERS = 3 };

typedef struct {
    char letters[MOST_LETTERS + 1];
    size_t length;
} word;

static word letters_of(const char *text) {
    word plain = {0};
    for (; *text && plain.length < MOST_LETTERS; text++)
        if (*text >= 'A' && *text <= 'Z')
            plain.letters[plain.length++] = (char)(*text - 'A' + 'a');
        else if ((*text >= 'a' && *text <= 'z') || (*text >= '0' && *text <= '9'))
            plain.letters[plain.length++] = *text;
    return plain;
}

static size_t count_mistakes(const word *typed, const word *name) {
    const char *a = typed->letters, *b = name->letters;
    uint8_t between[MOST_LETTERS + 1][MOST_LETTERS + 1]; /* the first i of a and the first j of b */
    for (size_t i = 0; i <= typed->length; i++)
        for (size_t j = 0; j <= name->length; j++) {
            size_t best = i + j;
            if (i && j)
                best = WW_MIN(WW_MIN(between[i - 1][j], between[i][j - 1]) + 1,
                              between[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = WW_MIN(best, between[i - 2][j - 2] + 1U);
            between[i][j] = best;
        }
    return between[typed->length][name->length];
}

static bool is_part(const word *part, const word *whole) {
    return part->length >= LEAST_PART_LETTERS && 3 * part->length >= whole->length &&
           strstr(whole->letters, part->letters);
}

void ww_spelling_offer(ww_spelling *spelling, const char *name) {
    word typed = letters_of(spelling->typed), known = letters_of(name);
    size_t mistakes = count_mistakes(&typed, &known);
    if (is_part(&typed, &known))
        mistakes = WW_MIN(mistakes, 1);
    if (!typed.length || 3 * mistakes > typed.length ||
        (*spelling->nearest && mistakes >= spelling->mistakes))
        return;
    spelling->mistakes = mistakes;
    (void)snprintf(spelling->nearest, sizeof spelling->nearest, "%s", name);
}

bool ww_spelling_suggest(const ww_spelling *spelling, const char *otherwise, ww_error *err) {
    ww_error said = *err;
    if (*spelling->nearest)
        return ww_error_set(err, "%s; did you mean `%s`?", said.message, spelling->nearest);
    return ww_error_set(err, "%s; %s", said.message, otherwise);
}
