/* Names, paths and source come in any encoding and may hold anything. These make them fit to write.
 */
#pragma once

#include "base/arena.h"

/* Each byte that is not part of a UTF-8 character becomes U+FFFD. */
const char *ww_valid_utf8(ww_arena *arena, const char *text);
/* For a terminal: tabs become spaces; stray bytes, controls and what reorders text become `?`. */
const char *ww_printable(ww_arena *arena, const char *text, size_t length);
/* The columns that printable text takes. */
size_t ww_columns(const char *printable);
/* The bytes of the longest beginning of printable text that fits in so many columns. */
size_t ww_bytes_in_columns(const char *printable, size_t columns);
/* As much as fits in so many columns, with "..." for the rest. */
const char *ww_beginning(ww_arena *arena, const char *printable, size_t columns);
const char *ww_ending(ww_arena *arena, const char *printable, size_t columns);
