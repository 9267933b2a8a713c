/* Logs the program's calls with their measured times. The log's clock stands still while a sample
 * holds the program up. */
#pragma once

#include "capture/cupti/session.h"

/* Counts the call and, if it succeeded, logs it; `amounts` has all but the host's times. Returns
 * its step, or NULL. */
ww_record_step *ww_steps_log(const ww_traced_call *call, uint32_t origin,
                             ww_record_activity activity, ww_record_step amounts);
/* As ww_recorder_repeat. It is so quick that its own time is left to the host's. */
bool ww_steps_repeat(const ww_traced_call *call, uint32_t origin, ww_repeatable *last);
/* Says that the calling thread's time from `start_ns` to now was ours, and not the program's. */
void ww_steps_leave_out(uint64_t start_ns);
/* Says that the calling thread has just waited this long for the GPU on our behalf. The program is
 * spared as much at its next wait, and the log gives it back there. */
void ww_steps_owe_wait(uint64_t waited_ns);
/* For the recorder's own steps. */
double ww_steps_take_host_ns(void);
/* What the calling thread has done so far was starting CUDA, which the log does not hold. */
void ww_steps_restart_clock(void);
void ww_steps_exit(void);

/* Whether the host waits in it for earlier work. */
bool ww_activity_waits(const ww_record_activity *is);
