/* What nvcc's complaints mean. Some call for another try with one more flag; others can only be
 * explained. Both are recognised by words in its messages, which are asked for in English. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

typedef enum {
    WW_REMEDY_SEPARATE_COMPILATION,
    WW_REMEDY_LEGACY_HEADER,
    WW_REMEDY_EXTENDED_LAMBDA,
    WW_REMEDY_RELAXED_CONSTEXPR,
    WW_REMEDY_OPENMP,
    WW_REMEDY_UNOPTIMISED_HOST,
    WW_REMEDY_LARGE_ARRAYS,
    WW_REMEDY_OWN_ATOMICS,
    WW_REMEDY_MPI,
    WW_REMEDY_ALL_CUDA,
    WW_REMEDY_COUNT
} ww_remedy;

/* Whether a message in the output, as opposed to a line of quoted source, has these words. */
bool ww_build_says(const char *output, const char *sign);

/* When the output calls for this remedy, a note that tells the user of it; otherwise NULL. */
const char *ww_remedy_needed(ww_arena *arena, ww_remedy remedy, const char *output);
/* The flag that applies it. For the legacy header, its path is to follow. */
const char *ww_remedy_flag(ww_remedy remedy);

/* When a failure came of a full disk, too little memory or a limit, what to do about it; otherwise
 * NULL. Tools do not always say so, hence `folder`, which they wrote in; it may be NULL. */
const char *ww_shortage_in(const char *output, const char *folder);

/* What to do about a failed build, or NULL when nvcc's own words are all that can be said. */
const char *ww_build_advice(const char *output);
