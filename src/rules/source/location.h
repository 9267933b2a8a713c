/* Places in the user's source, as opposed to the headers of the toolkit and the system. */
#pragma once

#include "base/arena.h"
#include "record/record.h"

typedef struct {
    const char *file;      /* NULL when it is not known */
    uint32_t line, column; /* from 1; the column counts bytes, and is 0 when it is not known */
    uint32_t length;       /* of the text to underline, in bytes; 0 leaves that to the writer */
    const ww_record_frame *origin; /* a host call whose line has not been found */
} ww_location;

static inline ww_location ww_call_at(const ww_record_frame *origin) {
    return (ww_location){.origin = origin};
}

bool ww_is_library_file(const char *path);
/* The innermost of the place and its callers that is the user's, or NULL. */
const ww_record_place *ww_user_place(const ww_record_place *place);
/* The user's place if there is one, else the outermost. `place` may be NULL. */
ww_location ww_location_of(const ww_record_place *place);
/* Unknown locations count as one line. */
bool ww_same_line(ww_location a, ww_location b);

/* For maps: equal for the same line. */
typedef struct {
    uint64_t file, line;
} ww_line_key;

ww_line_key ww_line_key_of(ww_location at);
/* By file and then by line, for sorting places that have both. */
int ww_order_of_lines(ww_location a, ww_location b);
