/* Which of the GPU's work CUPTI is asked to time. Timing a launch costs a quarter as much as making
 * it, so in a flood of launches of shapes that are well known already, it mostly rests. */
#pragma once

#include "capture/cupti/kernels.h"

CUptiResult ww_timing_start(void);
/* Before a launch, or with NULL before a graph's. Returns whether it will be timed. */
bool ww_timing_before_launch(const ww_traced_shape *shape);
/* Before a copy or a fill, which always are. */
void ww_timing_before_transfer(void);
