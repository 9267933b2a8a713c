/* `warpwise explain`. Case, blanks and punctuation do not matter in a question, and every kind of
 * topic gets to answer it: "misaligned address" is both a rule and an error. */
#include "base/vec.h"
#include "report/explain/topics.h"
#include "report/report.h"

#include <string.h>

enum { LEAST_NEAR_LETTERS = 3, MOST_NEAR = 6 };

static const struct {
    const char *name;
    void (*answer)(ww_question *question);
    void (*list)(ww_text *out);
} KINDS[] = {{"rules", ww_answer_rules, ww_list_rules},
             {"terms", ww_answer_terms, ww_list_terms},
             {"errors", ww_answer_errors, ww_list_errors},
             {"counters", ww_answer_counters, ww_list_counters}};

const char *ww_plain_spelling(ww_arena *arena, const char *text, size_t length) {
    char *plain = ww_arena_alloc(arena, length + 1), *end = plain;
    for (size_t i = 0; i < length; i++)
        if (text[i] >= 'A' && text[i] <= 'Z')
            *end++ = (char)(text[i] - 'A' + 'a');
        else if ((text[i] >= 'a' && text[i] <= 'z') || (text[i] >= '0' && text[i] <= '9'))
            *end++ = text[i];
    return plain;
}

/* A plural asks the same, and so does a profiler's metric with or without its ".sum". */
static bool is_same(const ww_question *question, const char *plain) {
    const char *asked = question->plain;
    size_t length = strlen(plain);
    if (!length || !ww_starts_with(asked, plain))
        return false;
    return !asked[length] || strcmp(asked + length, "s") == 0 ||
           (strstr(question->text, "__") && strchr(question->text, '.') &&
            strlen(ww_plain_spelling(question->arena, question->text,
                                     strcspn(question->text, "."))) == length);
}

bool ww_question_names(ww_question *question, const char *names) {
    for (size_t length; *names; names += length + strspn(names + length, ", ")) {
        length = strcspn(names, ",");
        const char *plain = ww_plain_spelling(question->arena, names, length);
        if (is_same(question, plain))
            return true;
        ww_spelling_offer(&question->spelling, ww_arena_strndup(question->arena, names, length));
        if (strlen(question->plain) >= LEAST_NEAR_LETTERS && strstr(plain, question->plain) &&
            question->near_count++ < MOST_NEAR)
            ww_text_printf(&question->near, "%s%.*s", question->near.length ? ", " : "",
                           (int)length, names);
    }
    return false;
}

void ww_put_paragraph(ww_text *out, const char *lead, const char *text, size_t columns) {
    size_t used = strlen(lead);
    ww_text_printf(out, "%s", lead);
    while (*text) {
        size_t length = strcspn(text, " ");
        bool fits = used + 1 + length <= columns;
        ww_text_printf(out, "%s%.*s", !used ? "" : fits ? " " : "\n", (int)length, text);
        used = used && fits ? used + 1 + length : length;
        text += length + strspn(text + length, " ");
    }
    ww_text_printf(out, "\n\n");
}

static bool answer(ww_question *question, ww_error *err) {
    size_t before = question->out->length;
    for (size_t i = 0; i < WW_COUNT_OF(KINDS); i++)
        if (strcmp(question->plain, KINDS[i].name) == 0)
            KINDS[i].list(question->out);
        else
            KINDS[i].answer(question);
    if (question->out->length > before)
        return true;
    ww_error_set(err, "there is no rule `%.200s`, nor such a term, error or counter%s%s",
                 question->text, question->near.length ? "; try " : "",
                 question->near.length ? question->near.bytes : "");
    return !question->near.length &&
           ww_spelling_suggest(&question->spelling, "`warpwise explain` lists them", err);
}

bool ww_explain(const char *topic, ww_text *out, ww_error *err) {
    if (!topic) {
        ww_list_rules(out);
        ww_text_printf(out, "\n`warpwise explain RULE` says why it costs and how to fix it. It "
                            "also takes a term of\nthe report, a CUDA or cuBLAS error, and a "
                            "counter under our name, ncu's or nvprof's:\n`warpwise explain terms`, "
                            "`errors` and `counters` list those.\n");
        return true;
    }
    ww_arena arena = {0};
    ww_question question = {.arena = &arena,
                            .text = topic,
                            .plain = ww_plain_spelling(&arena, topic, strlen(topic)),
                            .out = out,
                            .spelling.typed = topic};
    bool answered = answer(&question, err);
    if (answered && ww_ends_with(out->bytes, "\n\n"))
        out->bytes[--out->length] = '\0';
    ww_text_release(&question.near);
    ww_arena_release(&arena);
    return answered;
}
