/* The program that --launch asks for: the user's source, and a `main` that fills buffers, makes the
 * launches and copies the buffers back. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* The file that messages and findings name for the text of the option. */
#define WW_LAUNCH_FILE "--launch"

/* `path` is absolute. `launches` is like "k<<<64, 256>>>(float[16384] = zero, 16384)", or several
 * of those with `;` between them. NULL when it cannot be understood. */
const char *ww_driver_source(ww_arena *arena, const char *path, const char *launches,
                             ww_error *err);
