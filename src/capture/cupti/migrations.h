/* The moves of managed memory. CUPTI gives only their times, so each is charged to a step by when
 * it happened. Times here are on ww_clock_ns, with no pause cut out. */
#pragma once

#include "capture/cupti/session.h"

/* Tracing them takes a while to start, so this waits for the program's first managed memory. */
void ww_migrations_start(void);

/* These two take the session's lock. Without `all`, only a great many are settled. */
void ww_migrations_note_call(ww_record_step *step, uint64_t start_ns);
void ww_migrations_settle(bool all);

/* These two need it held. */
void ww_migrations_note_kernel(ww_record_step *step, uint64_t start_ns, uint64_t end_ns);
void ww_migrations_note_transfer(const CUpti_ActivityUnifiedMemoryCounter3 *transfer);
