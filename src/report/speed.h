/* How fast a launch shape ran, and why: its time, what bounds it, and its place on the roofline. */
#pragma once

#include "model/predict.h"
#include "report/contents.h"

/* Of FP32 and FP64 arithmetic. A ratio whose divisor is 0 is not finite. */
typedef struct {
    double flops_per_byte;   /* of DRAM traffic, when L2 starts empty and keeps nothing */
    double flops_per_access; /* that a thread makes to global memory */
    double ridge;            /* the flops per byte at which the two roofs meet */
    double flops_per_second, roof_flops_per_second;
    bool on_memory_side;
} ww_roofline;

/* Times and counts are summed over the shape's launches. */
typedef struct {
    double ns; /* 0 when it is not known */
    bool measured;
    double share; /* of all kernels' time */

    bool modelled;        /* the rest is known */
    ww_prediction launch; /* the mean one */
    double at_scale_ns;
    ww_bound bound_at_scale;
    double dram_share; /* of the peak */
    bool on_roofline;  /* its arithmetic is all of the kinds that flops count */
    ww_roofline roofline;
} ww_speed;

ww_speed ww_speed_of(const ww_report *report, const ww_run_shape *shape);
/* The time alone, which costs nothing to find. */
ww_speed ww_time_of(const ww_report *report, const ww_run_shape *shape);

/* Whether the report lists it among the kernels: it was analysed, or timed on a GPU. */
static inline bool ww_kernel_is_listed(const ww_run_kernel *kernel) {
    return kernel->instruction_count || kernel->time.measured_launches;
}

/* It is not worth the reader's time on this GPU, but would be on WW_CONSUMER_GPU. */
bool ww_finding_pays_on_consumer(const ww_finding *finding);
