/* Linear interpolation written out by hand, which a texture unit does in one fetch. */
#pragma once

#include "rules/kernel/access_set.h"

/* Reports it under the present rule, if that clearly pays. */
bool ww_check_interpolation(ww_check *check, const ww_run_kernel *kernel, const ww_array *array);
