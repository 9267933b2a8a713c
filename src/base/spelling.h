/* "Did you mean": finds the known name that a mistyped word was most likely meant to be. Set
 * `typed`, offer every name, and read `nearest`. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    const char *typed;
    char nearest[128]; /* empty when no name is near enough */
    size_t mistakes;
} ww_spelling;

void ww_spelling_offer(ww_spelling *spelling, const char *name);

/* Ends the message with "; did you mean `NAME`?", or else with "; " and `otherwise`. False. */
bool ww_spelling_suggest(const ww_spelling *spelling, const char *otherwise, ww_error *err);
