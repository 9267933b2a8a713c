/* NVIDIA's compiler and headers as it publishes them for pip. */
#pragma once

#include "toolchain/flags.h"

/* The Python whose pip is used: the one that warpwise was installed beside, or else PATH's. */
const char *ww_wheels_python(ww_arena *arena);

/* Has pip unpack the wheels, each "name==version", as `folder`, which is in the user's cache and
 * appears only when it is whole. `unwanted` is a part of it to drop, or NULL. */
bool ww_wheels_fetch(ww_arena *arena, ww_words wheels, const char *folder, const char *unwanted,
                     ww_error *err);

/* Fetches the compiler into the user's cache, where ww_wheels_find looks. */
bool ww_wheels_fetch_compiler(ww_arena *arena, ww_error *err);

/* Where pip put the compiler, for the Python that is installed in `prefix`; or NULL. */
const char *ww_wheels_in(ww_arena *arena, const char *prefix);
/* The same for the active virtual or conda environment, ~/.local, /usr/local and the cache. */
const char *ww_wheels_find(ww_arena *arena);

/* The wheels lack lib64 and libcudart.so, by which nvcc and the linker look for libraries. This
 * gives a whole toolkit, made of links in the user's cache; or NULL. */
const char *ww_wheels_complete(ww_arena *arena, const char *wheels, ww_error *err);
