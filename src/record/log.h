/* Writes the log of what the host asked of the GPU. Not thread-safe.
 *
 * The first steps are kept one by one. Later ones are folded: one step then stands for every time
 * that its activity came straight after one other, and holds their sums. That keeps the loops of
 * any nest with their mean numbers of rounds, whatever the length of the run. When even those are
 * too many, activities lose what tells them apart. No total is ever lost. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "record/writer.h"

enum { WW_LOG_EXACT_STEPS = 8192 };

/* Zeroed, but for the first two fields, it is empty. */
typedef struct {
    ww_record_writer *writer;
    ww_arena *arena;
    ww_map activities, folds;
    WW_VEC(const ww_record_activity *) latest; /* of each thread */
    size_t exact_count;
} ww_log;

/* Logs one more time that the activity was done; its `function` must never change, and need not be
 * in the record. `amounts` holds what is known of that time already, but for `activity`, `after`
 * and `count`. Returns the step that it became part of, which never moves. */
ww_record_step *ww_log_add(ww_log *log, ww_record_activity activity, const ww_record_step *amounts);
/* The same for one more time of a folded step, without looking it up. False when its activity does
 * not come after the same one this time. */
bool ww_log_repeat(ww_log *log, ww_record_step *step, double host_ns, double call_ns);
