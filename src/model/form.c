/* Reads an opcode, its types and its modifiers out of a spelling such as "cvt.rn.f32.s64". */
#include "model/form.h"

#include "base/bits.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool read_type(const char *word, char *kind, uint8_t *bits) {
    if (ww_starts_with(word, "pred")) {
        *kind = 'p';
        *bits = 1;
    } else if (ww_starts_with(word, "f16") || ww_starts_with(word, "bf16") ||
               ww_starts_with(word, "tf32") || (word[0] == 'e' && word[1] && word[2] == 'm')) {
        *kind = 'h';
        *bits = word[0] == 't' ? 32 : word[0] == 'e' ? 8 : 16;
    } else if (word[0] && strchr("fsub", word[0]) && isdigit((unsigned char)word[1])) {
        *kind = word[0];
        *bits = (uint8_t)strtoul(word + 1, NULL, 10);
    } else {
        return false;
    }
    return true;
}

ww_form ww_form_of(const char *spelling) {
    ww_form form = {.spelling = spelling};
    memcpy(form.opcode, spelling, WW_MIN(strcspn(spelling, "."), sizeof form.opcode - 1));
    for (const char *dot = strchr(spelling, '.'); dot; dot = strchr(dot + 1, '.'))
        if (read_type(dot + 1, &form.kind, &form.bits) && !form.result_kind) {
            form.result_kind = form.kind;
            form.result_bits = form.bits;
        }
    return form;
}

bool ww_form_is(const ww_form *form, const char *opcodes) {
    return ww_word_index(form->opcode, opcodes) >= 0;
}

bool ww_form_has(const ww_form *form, const char *modifier) {
    size_t length = strlen(modifier);
    for (const char *dot = strchr(form->spelling, '.'); dot; dot = strchr(dot + 1, '.'))
        if (!strncmp(dot + 1, modifier, length) && strchr(".:", dot[1 + length]))
            return true;
    return false;
}
