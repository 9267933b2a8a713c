/* The options of `warpwise tune` that have a grammar of their own. */
#pragma once

#include "cli/options.h"
#include "tune/edits/edits.h"
#include "tune/runner/runner.h"

/* --budget and --tolerance. */
bool ww_tune_read_limits(const ww_options *options, ww_recipe *recipe, ww_error *err);
/* --edits and --param. */
bool ww_tune_read_space(ww_arena *arena, const ww_options *options, ww_space *space, ww_error *err);
/* Refuses a --patch that cannot be written, or that would overwrite a source. */
bool ww_tune_check_patch(const ww_options *options, ww_error *err);
