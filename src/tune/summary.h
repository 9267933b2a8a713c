/* What a search found, for people and for scripts. */
#pragma once

#include "base/text.h"
#include "tune/search.h"

/* Without `all`, only the first few rejected edits are listed. */
void ww_summary_write_text(const ww_search *search, bool all, ww_text *out);
void ww_summary_write_json(const ww_search *search, const char *patch, bool applied, ww_text *out);
