/* From two versions of the files to a patch, or to the user's files themselves. */
#pragma once

#include "base/text.h"
#include "tune/source/project.h"

/* Appends a unified diff for `patch -p1` and `git apply`. `scratch` is a folder of ours. */
bool ww_patch_write(ww_arena *arena, ww_version before, ww_version after, const char *scratch,
                    ww_text *patch, ww_error *err);
/* Changes all the files or none. Fails when one is no longer as it was in `before`. */
bool ww_patch_apply(ww_arena *arena, const char *root, ww_version before, ww_version after,
                    ww_error *err);
