/* Tells from the shapes of its steps alone that a path has no race, which spares the cells. Steps
 * are new in every block when their lanes depend on data, or when their places move apart from one
 * block to the next, as those of a tile and its pivot row do. */
#pragma once

#include "analysis/race/steps.h"
#include "analysis/race/traits.h"

/* For a new step of an access. */
ww_privacy ww_privacy_of(const ww_step *step, const ww_traits *traits, const ww_geometry *geometry);
/* For a new step of an access: whether it keeps clear of other threads in each step that it could
 * race with, and in itself. */
bool ww_keeps_clear(const ww_step *step, const ww_traits *traits, const ww_geometry *geometry);

static inline const ww_trait *ww_trait_of_step(const ww_traits *traits, const ww_step *step) {
    return &traits->of[step->key.what - WW_STEP_FIRST_ACCESS];
}
