/* Replacing files so that readers see the old contents or the new, and never a part. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct {
    const char *path, *target; /* as it was given, and with links followed */
    char *name;                /* its own, beside the target */
    bool has_name;
    int descriptor;
} ww_draft;

/* Writes the new contents beside the file, with its owner and permissions. Whatever can fail for
 * want of room fails here. One that succeeds must be committed or discarded. */
bool ww_draft_write(ww_arena *arena, const char *path, const void *bytes, size_t size_bytes,
                    ww_draft *draft, ww_error *err);
bool ww_draft_commit(ww_draft *draft, ww_error *err);
void ww_draft_discard(ww_draft *draft);
