/* Finds the shared loads that barriers keep apart from every write to shared memory, as those of a
 * tile mostly are. They cannot race, as long as the threads come to each barrier together. */
#pragma once

#include "analysis/race/traits.h"

/* Sets `isolated` in the traits of such loads, in the kernel's own function. */
void ww_find_isolated_loads(ww_traits *traits, const ww_kernel *kernel);
