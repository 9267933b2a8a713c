/* The stated limits on input: for each row of limits.def, the number WW_MAX_ID and the name
 * WW_LIMIT_ID by which a refusal cites it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define WW_LIMIT(id, most, unit, what) enum { WW_MAX_##id = (most) };
#include "base/limits.def"
#undef WW_LIMIT

typedef enum {
#define WW_LIMIT(id, most, unit, what) WW_LIMIT_##id,
#include "base/limits.def"
#undef WW_LIMIT
    WW_LIMIT_KINDS
} ww_limit;

/* Says "SUBJECT is over the limit of 1 GiB on a saved report", and returns false. */
bool ww_error_limit(ww_error *err, const char *subject, ww_limit limit);
/* ww_file_read, for a file whose size has a stated limit. */
char *ww_file_read_limited(ww_arena *arena, const char *path, ww_limit limit, size_t *size_bytes,
                           ww_error *err);
