/* The kinds of thing that `warpwise explain` knows. Each kind can list itself, and writes what it
 * has on a question, which may be nothing. */
#pragma once

#include "base/arena.h"
#include "base/spelling.h"
#include "base/text.h"

enum { WW_TERMINAL_COLUMNS = 80 };

typedef struct {
    ww_arena *arena;
    const char *text;  /* as it was asked */
    const char *plain; /* its letters and digits, in lower case */
    ww_text *out;
    ww_text near; /* names that hold it, between commas */
    size_t near_count;
    ww_spelling spelling;
} ww_question;

const char *ww_plain_spelling(ww_arena *arena, const char *text, size_t length);
/* Whether it asks for one of the names, which have ", " between them. A near miss is noted. */
bool ww_question_names(ww_question *question, const char *names);

/* Fills lines with words, and leaves an empty line after them. */
void ww_put_paragraph(ww_text *out, const char *lead, const char *text, size_t columns);

void ww_answer_rules(ww_question *question);
void ww_answer_terms(ww_question *question);
void ww_answer_errors(ww_question *question);
void ww_answer_counters(ww_question *question);

void ww_list_rules(ww_text *out);
void ww_list_terms(ww_text *out);
void ww_list_errors(ww_text *out);
void ww_list_counters(ww_text *out);
