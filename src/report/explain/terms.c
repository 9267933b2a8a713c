/* The words of the report: the glossary, the bounds of the time model, and a GPU's rates. */
#include "base/vec.h"
#include "hardware/rates.h"
#include "model/predict.h"
#include "report/explain/topics.h"

#include <string.h>

static const struct {
    const char *names, *meaning, *see;
} TERMS[] = {
#define WW_TERM(names, meaning, see) {names, meaning, see},
#include "report/explain/terms.def"
#undef WW_TERM
};

static const struct {
    const char *name, *meaning;
} BOUNDS[] = {
#define WW_BOUND(id, name, meaning) {name, meaning},
#include "model/bounds.def"
};

static const struct {
    const char *advice, *see;
} REMEDIES[WW_BOUNDS] = {
#define WW_REMEDY(id, advice, see) [WW_BOUND_##id] = {advice, see},
#include "report/explain/remedies.def"
#undef WW_REMEDY
};

static void put_if_any(ww_text *out, const char *lead, const char *text) {
    if (text)
        ww_put_paragraph(out, lead, text, WW_TERMINAL_COLUMNS);
}

static int first_name_length(const char *names) {
    return (int)strcspn(names, ",");
}

void ww_answer_terms(ww_question *question) {
    ww_text *out = question->out;
    for (size_t i = 0; i < WW_COUNT_OF(TERMS); i++)
        if (ww_question_names(question, TERMS[i].names)) {
            ww_text_printf(out, "%.*s\n\n", first_name_length(TERMS[i].names), TERMS[i].names);
            put_if_any(out, "", TERMS[i].meaning);
            put_if_any(out, "See also:", TERMS[i].see);
        }
    for (size_t i = 0; i < WW_BOUNDS; i++) {
        const char *name = BOUNDS[i].name;
        if (!ww_question_names(
                question,
                ww_arena_printf(question->arena, "%s, bound by %s, %s bound", name, name, name)))
            continue;
        ww_text_printf(out, "bound by %s\n\n", name);
        put_if_any(out, "The limit:", ww_arena_printf(question->arena, "%s.", BOUNDS[i].meaning));
        put_if_any(out, "What helps:", REMEDIES[i].advice);
        put_if_any(out, "See also:", REMEDIES[i].see);
    }
    for (size_t i = 0; i < WW_RATE_COUNT; i++)
        if (ww_question_names(question, ww_rate_rows[i].name)) {
            ww_text_printf(out, "%s (a rate in a GPU's description)\n\n", ww_rate_rows[i].name);
            put_if_any(out, "Of:", ww_rate_rows[i].meaning);
        }
}

void ww_list_terms(ww_text *out) {
    ww_text terms = {0}, bounds = {0};
    for (size_t i = 0; i < WW_COUNT_OF(TERMS); i++)
        ww_text_printf(&terms, "%s%.*s", i ? ", " : "", first_name_length(TERMS[i].names),
                       TERMS[i].names);
    for (size_t i = 0; i < WW_BOUNDS; i++)
        ww_text_printf(&bounds, "%s%s", i ? ", " : "", BOUNDS[i].name);
    put_if_any(out, "Terms:", terms.bytes);
    put_if_any(out, "Bounds:", bounds.bytes);
    ww_text_release(&terms);
    ww_text_release(&bounds);
}
