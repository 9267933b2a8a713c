/* A stencil whose neighbours along one axis are loaded by other blocks too, so that they come from
 * L2 again and again. A thread that walks along that axis can keep them in registers. */
#pragma once

#include "rules/kernel/access_set.h"

/* Reports it under the present rule, if that clearly pays. */
bool ww_check_marching(ww_check *check, const ww_run_kernel *kernel, const ww_arrays *arrays);
