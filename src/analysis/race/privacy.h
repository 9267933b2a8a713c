/* Tells from its shape alone that a step cannot race: on the path to it, no two threads have been
 * at one place of its variable. Steps whose lanes depend on data are new in every block, and most
 * of them are of this kind. */
#pragma once

#include "analysis/race/steps.h"
#include "analysis/race/traits.h"

/* For a new step of an access. */
ww_privacy ww_privacy_of(const ww_step *step, const ww_traits *traits, const ww_geometry *geometry);

static inline const ww_trait *ww_trait_of_step(const ww_traits *traits, const ww_step *step) {
    return &traits->of[step->key.what - WW_STEP_FIRST_ACCESS];
}
