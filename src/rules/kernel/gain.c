/* A fix is tried on the shapes that take most of a kernel's time. What the model says of each is a
 * ratio, which is then applied to the shape's own time, measured or predicted. */
#include "rules/kernel/gain.h"

#include "base/map.h"
#include "base/text.h"
#include "record/counters.h"

#include <math.h>

enum { MOST_SHAPES = 6, MOST_UNDERESTIMATE = 4, TEST_SIZE_IN_EMPTY_KERNELS = 5 };

/* A long launch is probably at the size that its user cares about, and a fix that slows even a
 * short one is a gamble. */
static const double SURE_GAIN_AT_ANOTHER_SIZE = 1.5;

/* A workload as it is, and its time. */
typedef struct {
    const ww_workload *workload;
    double ns;
} baseline;

typedef struct {
    const ww_run_shape *shape;
    baseline now, at_scale, on_consumer;
} modelled_shape;

typedef WW_VEC(modelled_shape) modelled_kernel;

struct ww_gains {
    ww_map kernels;
    ww_gpu consumer;
    bool has_consumer;
};

static baseline baseline_of(const ww_workload *workload) {
    return (baseline){workload, workload ? ww_predict(workload, NULL).ns : 0};
}

static baseline scaled_baseline(ww_arena *arena, const ww_workload *workload) {
    ww_workload *scaled = workload ? ww_workload_copy(arena, workload) : NULL;
    if (scaled)
        ww_workload_to_scale(scaled);
    return baseline_of(scaled);
}

/* The one with most time after `previous`, which is NULL for the first. Ties go by launch order. */
static const ww_run_shape *next_shape(const ww_run_kernel *kernel, const ww_run_shape *previous) {
    const ww_run_shape *best = NULL;
    double limit = previous ? ww_time_ns(&previous->time) : INFINITY;
    bool past_previous = false;
    for (size_t i = 0; i < kernel->shapes.count; i++) {
        const ww_run_shape *shape = kernel->shapes.items[i];
        double ns = ww_time_ns(&shape->time);
        if ((ns < limit || (ns == limit && past_previous)) && shape->profiles.count &&
            (!best || ns > ww_time_ns(&best->time)))
            best = shape;
        past_previous |= shape == previous;
    }
    return best;
}

const ww_run_shape *ww_main_shape(const ww_run_kernel *kernel) {
    return next_shape(kernel, NULL);
}

static struct ww_gains *gains_of(ww_check *check) {
    if (!check->gains) {
        ww_error ignored;
        check->gains = WW_NEW(check->arena, struct ww_gains, 1);
        check->gains->has_consumer =
            ww_gpu_load(WW_CONSUMER_GPU, &check->gains->consumer, &ignored);
    }
    return check->gains;
}

static const modelled_kernel *model_of(ww_check *check, const ww_run_kernel *kernel) {
    struct ww_gains *gains = gains_of(check);
    modelled_kernel *shapes = ww_map_get(&gains->kernels, (const void *)&kernel, sizeof(void *));
    if (shapes)
        return shapes;
    shapes = WW_NEW(check->arena, modelled_kernel, 1);
    ww_map_put(check->arena, &gains->kernels, (const void *)&kernel, sizeof(void *), shapes);
    const ww_run_shape *shape = NULL;
    for (int i = 0; i < MOST_SHAPES && (shape = next_shape(kernel, shape)); i++) {
        const ww_workload *workload = ww_workload_of(check->arena, check->gpu, shape);
        if (!workload)
            continue;
        modelled_shape modelled = {shape, baseline_of(workload),
                                   .at_scale = scaled_baseline(check->arena, workload)};
        if (!shapes->count && gains->has_consumer)
            modelled.on_consumer = scaled_baseline(
                check->arena, ww_workload_of(check->arena, &gains->consumer, shape));
        WW_PUSH(check->arena, shapes, modelled);
    }
    return shapes;
}

const ww_workload *ww_main_workload(ww_check *check, const ww_run_kernel *kernel) {
    const modelled_kernel *shapes = model_of(check, kernel);
    return shapes->count ? shapes->items[0].now.workload : NULL;
}

/* The time after the fix, over the time before. */
static double what_remains(baseline before, ww_fix *fix, const void *context) {
    ww_arena scratch = {0};
    ww_workload *fixed = ww_workload_copy(&scratch, before.workload);
    fix(fixed, context);
    double ns = ww_predict(fixed, NULL).ns;
    ww_arena_release(&scratch);
    return ns > 0 && before.ns > 0 ? ns / before.ns : 1;
}

/* A measured time far beyond the model's has another cause, such as page faults, that no fix of
 * the kernel touches. */
static double explained_ns(const ww_record_time *time) {
    return time->measured_launches && time->predicted_launches
               ? fmin(time->measured_ns, MOST_UNDERESTIMATE * time->predicted_ns)
               : ww_time_ns(time);
}

bool ww_is_test_sized(const ww_workload *workload) {
    return ww_predict(workload, NULL).ns <
           TEST_SIZE_IN_EMPTY_KERNELS * workload->gpu->rates.queued_kernel_ns;
}

ww_gain ww_gain_of(ww_check *check, const ww_run_kernel *kernel, ww_fix *fix, const void *context) {
    const modelled_kernel *shapes = model_of(check, kernel);
    double before = 0, after = 0, after_at_scale = 0;
    for (size_t i = 0; i < shapes->count; i++) {
        const modelled_shape *modelled = &shapes->items[i];
        double ns = ww_time_ns(&modelled->shape->time);
        before += ns;
        after += ns - explained_ns(&modelled->shape->time) *
                          (1 - what_remains(modelled->now, fix, context));
        after_at_scale += ns * what_remains(modelled->at_scale, fix, context);
    }
    if (before <= 0)
        return (ww_gain){0};
    baseline consumer = shapes->items[0].on_consumer;
    return (ww_gain){.now = before / after,
                     .at_scale = before / after_at_scale,
                     .test_sized = ww_is_test_sized(shapes->items[0].now.workload),
                     .on_consumer =
                         consumer.workload ? 1 / what_remains(consumer, fix, context) : 0,
                     .saved_ns = ww_time_ns(&kernel->time) * (1 - after / before)};
}

bool ww_gain_pays(ww_gain gain) {
    bool is_harmless_test = gain.test_sized && gain.now * WW_SURE_GAIN >= 1;
    return gain.now >= WW_SURE_GAIN ||
           gain.at_scale >= (is_harmless_test ? WW_SURE_GAIN : SURE_GAIN_AT_ANOTHER_SIZE);
}

const ww_finding *ww_earlier_warning(const ww_check *check, const ww_run_kernel *kernel,
                                     const char *rules) {
    ww_findings own = ww_findings_of(check, kernel);
    for (size_t i = 0; i < own.count; i++) {
        const ww_finding *finding = own.items[i];
        if (finding->severity == WW_SEVERITY_WARNING &&
            (!rules || ww_word_index(finding->rule->name, rules) >= 0))
            return finding;
    }
    return NULL;
}

void ww_finding_set_gain(ww_finding *finding, ww_gain gain) {
    finding->gain = gain;
    finding->severity = ww_gain_pays(gain) ? WW_SEVERITY_WARNING : WW_SEVERITY_NOTE;
}
