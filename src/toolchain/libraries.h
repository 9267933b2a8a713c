/* What a build needs in order to find the libraries that it names. */
#pragma once

#include "toolchain/flags.h"

/* Reads nvcc's arguments, the user's among them, and appends to them. */
void ww_libraries_add_flags(ww_arena *arena, const char *toolkit, ww_words *arguments);
