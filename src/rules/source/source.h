/* The user's source files, read when first needed. They serve to quote, to underline and to name
 * things as the user does. They may be missing or newer than the program, so every answer may be
 * "not found". */
#pragma once

#include "base/map.h"
#include "record/run.h"
#include "rules/source/location.h"

/* Zeroed but for the first two fields, it is ready. */
typedef struct {
    ww_arena *arena;
    const ww_run *run; /* NULL when no host line is wanted */
    ww_map files;
    struct ww_call_table *calls; /* what host_lines.c remembers */
} ww_sources;

/* The line's bytes as they are, without its ending or a byte-order mark; NULL if there is none. */
const char *ww_source_line(ww_sources *sources, const char *file, uint32_t line);

/* Narrows `at` to where its line reads or writes `name[...]`; false when it does not. */
bool ww_source_find_access(ww_sources *sources, ww_location *at, const char *name, bool writes);
/* "grid.cells", when that is the only member of `name` whose elements the line reads, or writes. */
const char *ww_source_member_array(ww_sources *sources, ww_location at, const char *name,
                                   bool writes);
/* Likewise "grid.width", of the members that it reads whole. */
const char *ww_source_member_value(ww_sources *sources, ww_location at, const char *name);
/* The one name whose elements the line reads, or writes; NULL when it has none or several. */
const char *ww_source_only_array(ww_sources *sources, ww_location at, bool writes);
/* Whether the text that `at` underlines, or else its line, selects a member of an element. */
bool ww_source_selects_member(ww_sources *sources, ww_location at);
/* Sets the length of `at` to reach the end of the condition or statement that starts there. */
void ww_source_span(ww_sources *sources, ww_location *at);

/* The name of a parameter of the function that is defined at `at`, or NULL. */
const char *ww_source_parameter(ww_sources *sources, ww_location at, const char *function,
                                unsigned index);

typedef struct {
    ww_location at;         /* no file when it was not found */
    const char *text;       /* "tile[TILE][TILE]" */
    unsigned dimensions;    /* its pairs of brackets */
    uint32_t element_bytes; /* 0 unless its type is a built-in one */
} ww_declaration;

/* The nearest `__shared__` declaration of `name` at or above `below`. */
ww_declaration ww_source_shared_array(ww_sources *sources, ww_location below, const char *name);
