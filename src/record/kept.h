/* A folder in which the records of many commands are kept, such as one for each rank of a job.
 *
 * Each command has a folder of its own in there while its program runs. Afterwards it writes into
 * its records how the program ended, and moves them up. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "record/record.h"

#define WW_RUNNING_PREFIX "running-"

/* Makes `folder` if need be. Returns the command's own, by its absolute path, or NULL. */
const char *ww_kept_begin(ww_arena *arena, const char *folder, ww_error *err);
/* Only the fields of `ending` that tell of the end are read. `count` becomes that of the records.
 */
bool ww_kept_end(ww_arena *arena, const char *own, const ww_record_process *ending, size_t *count,
                 ww_error *err);

/* This process's rank in an MPI or Slurm job, or -1. */
int32_t ww_own_rank(void);
