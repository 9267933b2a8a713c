/* Places in the user's source, as opposed to the headers of the toolkit and the system. */
#pragma once

#include "base/arena.h"
#include "record/record.h"

typedef struct {
    const char *file;      /* NULL when it is not known */
    uint32_t line, column; /* from 1; the column counts bytes, and is 0 when it is not known */
    uint32_t length;       /* of the text to underline, in bytes; 0 leaves that to the writer */
    const ww_record_frame *origin; /* a host call, until ww_locate_origins finds its line */
} ww_location;

bool ww_is_library_file(const char *path);
/* The innermost of the place and its callers that is the user's, or NULL. */
const ww_record_place *ww_user_place(const ww_record_place *place);
/* The user's place if there is one, else the outermost. `place` may be NULL. */
ww_location ww_location_of(const ww_record_place *place);
/* Unknown locations count as one line. */
bool ww_same_line(ww_location a, ww_location b);

/* Gives each location that has an origin the user's nearest line on that stack, running addr2line
 * once for each module. Those without debugging information are left as they are. */
void ww_locate_origins(ww_arena *arena, ww_location *const *locations, size_t count);
/* "libcufft": the outermost of NVIDIA's libraries that the call came through, or NULL. */
const char *ww_origin_library(const ww_record_frame *origin);
/* Whether it came through a package of Python. */
bool ww_origin_is_in_python(const ww_record_frame *origin);
