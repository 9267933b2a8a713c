/* All the processes that descend from this one, whatever group or session they have moved to. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent;
    const char *name;
} ww_relative;
typedef WW_VEC(ww_relative) ww_family;

/* From now on, those whose parents end become our children. */
void ww_family_adopt_orphans(void);
/* Parents come first. */
ww_family ww_family_list(ww_arena *arena);
void ww_family_signal(int number);

/* Reaps every child that has ended, and tells whether `child` was one; then `status` is its own. */
bool ww_family_reap(pid_t child, int *status);
/* Likewise reaps, and tells whether any is left. */
bool ww_family_remains(void);

/* Asks them all to end, and kills those that have not after that long. Signals must be held. */
void ww_family_end(double patience_seconds);
