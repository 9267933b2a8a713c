/* What is done to one variant, and its log:
 *
 *   failure     why it cannot stand in for the original
 *   check       the report of the run with the checkers on, which without a GPU has the times too
 *   timings     the reports of runs that were only timed
 *   deviation, aliased */
#include "toolchain/remedies.h"
#include "tune/runner/bench.h"

#include <json-c/json.h>
#include <math.h>
#include <string.h>

enum { LEAST_TIMINGS = 3, MOST_TIMINGS = 9 };

static const double WANTED_PRECISION = 0.007;
static const double BRIEF_NS =
    200e3; /* so little kernel time is easily disturbed, and is taken twice */

static size_t length_of(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

ww_outcome ww_trial_outcome(ww_arena *arena, json_object *log) {
    ww_outcome outcome = {.deviation =
                              json_object_get_double(json_object_object_get(log, "deviation"))};
    json_object *check = json_object_object_get(log, "check"),
                *timings = json_object_object_get(log, "timings");
    json_object *aliased = json_object_object_get(log, "aliased");
    const char *failure = json_object_get_string(json_object_object_get(log, "failure"));
    outcome.failure = failure ? ww_arena_strdup(arena, failure) : NULL;
    outcome.is_checked = check != NULL;
    if (check || length_of(timings))
        ww_outcome_describe(arena, &outcome, check ? check : json_object_array_get_idx(timings, 0));
    for (size_t i = 0; i < length_of(timings); i++)
        ww_outcome_add_times(arena, &outcome, json_object_array_get_idx(timings, i));
    if (check && !length_of(timings))
        ww_outcome_add_times(arena, &outcome, check);
    for (size_t i = 0; i < length_of(aliased); i++) {
        ww_seen_kernel *kernel = ww_outcome_kernel(
            &outcome, json_object_get_string(json_object_array_get_idx(aliased, i)));
        if (kernel)
            kernel->is_aliased = true;
    }
    return outcome;
}

static bool is_noise_known(const ww_outcome *outcome) {
    double error_ns = 0;
    for (size_t i = 0; i < outcome->kernels.count; i++)
        if (strcmp(outcome->kernels.items[i]->name, WW_COPIES) != 0)
            error_ns += outcome->kernels.items[i]->ns * outcome->kernels.items[i]->noise;
    return outcome->run_count >= MOST_TIMINGS ||
           (outcome->run_count >= LEAST_TIMINGS &&
            error_ns <= WANTED_PRECISION * sqrt((double)outcome->run_count) *
                            ww_outcome_kernel_ns(outcome));
}

typedef enum { DONE, TIME, CHECK } step;

static step next_step(ww_runner *runner, const ww_trial *trial, json_object *log) {
    ww_outcome outcome = ww_trial_outcome(runner->arena, log);
    if (outcome.failure)
        return DONE;
    if (!runner->recipe.measures)
        return outcome.is_checked ? DONE : CHECK;
    size_t timings = length_of(json_object_object_get(log, "timings"));
    if (!timings || (timings == 1 && ww_outcome_kernel_ns(&outcome) < BRIEF_NS))
        return TIME;
    if (trial->wanted == WW_TIMED)
        return DONE;
    return !outcome.is_checked ? CHECK : is_noise_known(&outcome) ? DONE : TIME;
}

bool ww_trial_is_done(ww_runner *runner, const ww_trial *trial, json_object *log) {
    return next_step(runner, trial, log) == DONE;
}

/* A report's lines are most of it, and are not needed. */
static json_object *slimmed(json_object *report) {
    json_object *kernels = json_object_object_get(report, "kernels");
    for (size_t i = 0; i < length_of(kernels); i++)
        json_object_object_del(json_object_array_get_idx(kernels, i), "lines");
    return json_object_get(report);
}

void ww_trial_log_check(json_object *log, const ww_bench_run *run, const ww_evidence *evidence) {
    json_object *aliased = json_object_new_array();
    for (size_t i = 0; i < evidence->aliased.count; i++)
        json_object_array_add(aliased, json_object_new_string(evidence->aliased.items[i]));
    json_object_object_add(log, "aliased", aliased);
    json_object_object_add(log, "check", slimmed(run->report));
}

static const char *new_error(ww_arena *arena, const ww_outcome *original,
                             const ww_outcome *variant) {
    for (size_t i = 0; i < variant->findings.count; i++) {
        const ww_seen_finding *now = &variant->findings.items[i];
        bool is_new = now->is_error;
        for (size_t k = 0; k < original->findings.count; k++) {
            const ww_seen_finding *was = &original->findings.items[k];
            is_new &= !was->is_error || strcmp(was->rule, now->rule) != 0 ||
                      strcmp(was->kernel, now->kernel) != 0;
        }
        if (is_new)
            return ww_arena_printf(arena, "it brings in an error, %s: %s", now->rule, now->message);
    }
    return NULL;
}

static const char *judge(const ww_bench *bench, ww_run_plan plan, const ww_bench_run *run,
                         json_object *log) {
    ww_runner *runner = bench->runner;
    ww_evidence evidence;
    double deviation = 0;
    ww_bench_evidence(bench, plan, &evidence);
    ww_trial_log_check(log, run, &evidence);
    ww_outcome outcome = ww_trial_outcome(runner->arena, log);
    const char *complaint = ww_bench_complaint(bench, run, evidence.window_launches != 0);
    const char *reason = new_error(runner->arena, &runner->outcome, &outcome);
    if (!reason && (!complaint || evidence.outputs.count == runner->evidence.outputs.count))
        reason =
            ww_evidence_compare(runner->arena, (ww_witness){&runner->evidence, &runner->outcome},
                                (ww_witness){&evidence, &outcome},
                                runner->recipe.is_exact ? 0 : runner->recipe.tolerance, &deviation);
    json_object_object_add(log, "deviation", json_object_new_double(reason ? 0 : deviation));
    return reason && !(complaint && ww_shortage_in(complaint, NULL)) ? reason : complaint;
}

static const char *take_step(const ww_bench *bench, step next, json_object *log) {
    const ww_runner *runner = bench->runner;
    ww_run_plan plan = {
        next == CHECK, runner->recipe.measures ? 0 : 1, .name = "run",
        .limit_seconds = runner->recipe.launcher.count ? INFINITY : 30 + 20 * runner->run_seconds};
    ww_bench_run run;
    ww_error err;
    if (!ww_bench_execute(bench, plan, &run, &err))
        return ww_arena_strdup(runner->arena, err.message);
    if (next == CHECK)
        return judge(bench, plan, &run, log);
    if (!json_object_object_get(log, "timings"))
        json_object_object_add(log, "timings", json_object_new_array());
    json_object_array_add(json_object_object_get(log, "timings"), slimmed(run.report));
    return ww_bench_complaint(bench, &run, runner->evidence.window_launches != 0);
}

static const char *first_error(ww_arena *arena, const char *output, const ww_error *err) {
    const char *error = output ? strcasestr(output, "error") : NULL;
    return ww_arena_printf(arena, "it does not build: %.*s",
                           error ? (int)strcspn(error, "\r\n") : 200, error ? error : err->message);
}

bool ww_trial_perform(ww_runner *runner, const ww_trial *trial, json_object *log, ww_error *err) {
    ww_bench bench = ww_bench_of(runner, trial->version);
    const char *output, *failure = NULL, *shortage = NULL;
    if (!ww_bench_build(&bench, &output, err)) {
        failure = first_error(runner->arena, output, err);
        shortage = ww_shortage_in(output ?: "", bench.folder);
    }
    for (step next; !failure && (next = next_step(runner, trial, log)) != DONE;)
        failure = take_step(&bench, next, log);
    if (failure && (shortage = shortage ?: ww_shortage_in(failure, bench.folder)))
        return ww_error_set(err, "a variant could not be tried: %s", shortage);
    if (failure)
        json_object_object_add(log, "failure", json_object_new_string(failure));
    return ww_trial_log_save(runner, trial->version, log, err);
}
