/* Sources that have kernels and no `main`. */
#pragma once

#include "report/report.h"
#include "toolchain/build.h"

/* What each kernel of the build takes of an SM, and a launch to start from. Fails when the sources
 * have no kernel either. */
bool ww_bare_describe(ww_arena *arena, ww_words inputs, const ww_build *build, ww_bare_facts *facts,
                      ww_error *err);
