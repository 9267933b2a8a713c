/* What the stack of a host call, its origin, says about the user's code. */
#pragma once

#include "rules/source/source.h"

/* A location that has an origin becomes the user's nearest line on that stack. Any other, or one in
 * a program without debugging information, stays as it is. */
ww_location ww_locate(ww_sources *sources, ww_location at);
/* Where that line is in a helper which is called from several lines, this stack's one; else none.
 */
ww_location ww_helper_caller(ww_sources *sources, const ww_record_frame *origin);

/* "libcufft": the outermost of NVIDIA's libraries that the call came through, or NULL. */
const char *ww_origin_library(const ww_record_frame *origin);
/* Whether it came through a package of Python. */
bool ww_origin_is_in_python(const ww_record_frame *origin);
