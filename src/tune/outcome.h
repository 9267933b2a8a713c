/* What came of building and running one version of the program. */
#pragma once

#include "base/vec.h"
#include "record/record.h"

struct json_object;

typedef struct {
    uint32_t grid[3], block[3];
    double ns;
} ww_seen_shape;

/* A kernel with all its overloads and instantiations, summed over its launches. */
typedef struct {
    const char *name; /* as its definition spells it */
    WW_VEC(double) samples_ns;
    double ns;          /* the median of the samples */
    double noise;       /* their standard deviation, as a part of `ns` */
    double at_scale_ns; /* predicted for the same blocks in a grid that fills the GPU, or 0 */
    uint64_t launches, threads;
    WW_VEC(ww_seen_shape) shapes; /* the longest first; the figures below are that one's */
    uint32_t registers, shared_bytes, spill_bytes;
    bool counted, has_double_arguments;
    bool is_aliased; /* two of its arguments pointed into one buffer */
    ww_counters counters;
} ww_seen_kernel;

typedef struct {
    const char *rule, *kernel, *cause, *message, *help; /* "" when there is none */
    WW_VEC(uint32_t) lines;                             /* its own, and then those related */
    double gain;                                        /* the larger of its two; at least 1 */
    bool is_error, is_warning;
} ww_seen_finding;

/* Stands among the kernels for copies to and from the host, with the calls that allocate. */
#define WW_COPIES "(copies)"
/* How the reason begins when a variant ran as if it had not been edited. */
#define WW_NOT_REACHED "the edit did not reach the program"

typedef struct {
    const char *failure; /* why it cannot stand in for the original, or NULL */
    bool is_unfinished;  /* time ran out, so nothing is known */
    double deviation;    /* of its results from the original's, beyond what that varies by */
    size_t run_count;
    double allocated_bytes;
    bool is_measured, is_checked;
    const char *gpu;
    WW_VEC(ww_seen_kernel *) kernels;
    WW_VEC(ww_seen_finding) findings;
} ww_outcome;

/* Both read a report of `warpwise run`: this one for all but the times, and first. */
void ww_outcome_describe(ww_arena *arena, ww_outcome *outcome, struct json_object *report);
void ww_outcome_add_times(ww_arena *arena, ww_outcome *outcome, struct json_object *report);
/* NULL when it did not run. The name may be qualified, and have template arguments. */
ww_seen_kernel *ww_outcome_kernel(const ww_outcome *outcome, const char *name);
double ww_outcome_kernel_ns(const ww_outcome *outcome);
