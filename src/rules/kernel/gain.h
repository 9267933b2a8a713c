/* What a finding is worth: the model, run again on what the fixed kernel would do. */
#pragma once

#include "model/predict.h"
#include "rules/rules.h"

#define WW_WORTH_A_WARNING 1.05
/* A kernel's gain is uncertain by a few percent, so this is where 5% can be relied on. */
#define WW_SURE_GAIN 1.1
/* The GPU of ww_gain.on_consumer. */
#define WW_CONSUMER_GPU "rtx4090"

/* Changes a copy of a workload, which may be for another GPU, or at scale. */
typedef void ww_fix(ww_workload *workload, const void *context);

/* Over all the kernel's launches. It is zeroed when the kernel cannot be modelled. */
ww_gain ww_gain_of(ww_check *check, const ww_run_kernel *kernel, ww_fix *fix, const void *context);

/* Whether a launch is so short that its input is taken for a test. */
bool ww_is_test_sized(const ww_workload *workload);
/* For a large edit, which is offered only if it pays at the size that the user cares about. */
static inline double ww_gain_that_matters(ww_gain gain) {
    return gain.test_sized ? gain.at_scale : gain.now;
}
/* Whether a warning would follow from it. */
bool ww_gain_pays(ww_gain gain);
/* A warning that one of these rules, separated by spaces, has given for the kernel; or NULL. Rules
 * run in the order of rules.def, so a later one yields a cause to an earlier one. */
const ww_finding *ww_earlier_warning(const ww_check *check, const ww_run_kernel *kernel,
                                     const char *rules);

/* Gives a finding its gain, and the severity that follows from it. */
void ww_finding_set_gain(ww_finding *finding, ww_gain gain);

static inline void ww_finding_weigh(ww_check *check, ww_finding *finding, ww_fix *fix,
                                    const void *context) {
    ww_finding_set_gain(finding, ww_gain_of(check, finding->kernel, fix, context));
}

/* The shape that takes most of the kernel's time, and its mean launch; NULL when there is none. */
const ww_run_shape *ww_main_shape(const ww_run_kernel *kernel);
const ww_workload *ww_main_workload(ww_check *check, const ww_run_kernel *kernel);
