/* The GPU's own times, which CUPTI gathers in buffers and hands over later. Each is added to the
 * step, and to the shape, of the call that asked for the work. These functions take the session's
 * lock. */
#pragma once

#include "capture/cupti/kernels.h"

CUptiResult ww_activities_start(void);
/* After a call that asked for work: a launch, which has a shape, or else a copy, fill or graph. */
void ww_activities_expect(const ww_traced_call *call, ww_record_step *step, ww_traced_shape *shape);

/* Takes the times that are ready, unless that was done a moment ago, so that a crash loses few. */
void ww_activities_collect(void);
void ww_activities_finish(void);
/* The same for a program that is being stopped: launches that still have no time are unfinished. */
void ww_activities_abandon(void);
