/* Private folders that do not outlast the command, however it ends. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef enum {
    WW_SCRATCH_TEMPORARY, /* under $TMPDIR or /tmp, unless no program may run there */
    WW_SCRATCH_IN_CACHE /* where it can be renamed into the cache, and other machines may see it */
} ww_scratch_place;

typedef struct {
    const char *path; /* absolute */
    int lock;
} ww_scratch;

bool ww_scratch_create(ww_arena *arena, ww_scratch_place place, ww_scratch *scratch, ww_error *err);
/* Removes the folder, unless it has been renamed. Does nothing when `path` is NULL. */
void ww_scratch_destroy(ww_scratch *scratch);

/* Removes those of this user and this machine whose makers have ended. */
void ww_scratch_sweep(void);
