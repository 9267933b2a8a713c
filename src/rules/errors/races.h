/* What the two rules about races in a launch share. */
#pragma once

#include "rules/rules.h"

/* One finding for each cause of races in that space. */
void ww_report_races(ww_check *check, const ww_run_kernel *kernel, ww_record_space space);
