/* Reads one process's record. The program could write anywhere in it, so nothing is trusted. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "record/record.h"

typedef struct {
    const ww_record_process *process;
    WW_VEC(const void *) entries[WW_ENTRY_KINDS]; /* the items of each, in the order written */
    WW_VEC(const ww_record_shape *) early_shapes; /* from before its window, and not among those */
    double log_ns; /* roughly how long its steps take, when they were left out */
} ww_record;

/* On success every pointer leads to an entry of the right kind, every string ends, and every index
 * and enumeration is in range. */
bool ww_record_read(ww_arena *arena, const char *path, ww_record *record, ww_error *err);
/* The same without the log of steps, which is most of a long run's record. */
bool ww_record_read_totals(ww_arena *arena, const char *path, ww_record *record, ww_error *err);
