/* Finds pieces of arithmetic and control in the user's source. As in source.h, every answer may be
 * "not found". */
#pragma once

#include "rules/source/source.h"

/* The statement that starts at `at`, on one line and without comments; NULL with no source. */
const char *ww_phrase_statement(ww_sources *sources, ww_location at);
/* Whether one of `words`, which are separated by spaces, stands in the text as a whole word. */
bool ww_phrase_has_word(const char *text, const char *words);

/* These narrow `at` to what they find on its line, and return its text. */

/* `name(...)` for one of `names`, which are separated by spaces. */
const char *ww_phrase_find_call(ww_sources *sources, ww_location *at, const char *names);
/* A literal such as 0.5 or 1e-3 with no suffix, or M_PI and its kin. */
const char *ww_phrase_find_double(ww_sources *sources, ww_location *at);
