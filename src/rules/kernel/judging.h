/* What the rules about execution share in deciding what to report, and where. */
#pragma once

#include "rules/kernel/gain.h"

/* A fix that mends no flaw which can be counted is offered only when it gains this much. */
#define WW_CLEAR_GAIN 1.15

/* The greater of the gain now and that at scale. */
double ww_gain_most(ww_gain gain);

/* For a fix to the shape of a small grid, which a grid that fills the GPU does not need. */
ww_gain ww_gain_here(ww_check *check, const ww_run_kernel *kernel, ww_fix *fix,
                     const void *context);
/* A ww_fix: blocks of `*(uint32_t *)threads`, with shared memory in proportion. */
void ww_resize_blocks(ww_workload *workload, const void *threads);
/* Whether the program tries the kernel with many block sizes, and so needs no advice on them. */
bool ww_tries_block_sizes(const ww_run_kernel *kernel);
/* Whether a launch is so short that nothing but starting it matters. */
bool ww_is_mostly_launch(const ww_workload *workload);

/* Whether one of these rules, or with NULL any rule, has warned of a fix that takes at least half
 * as much off the kernel's time, on a logarithmic scale. That one is then the cause. */
bool ww_yields_to(const ww_check *check, const ww_run_kernel *kernel, const char *rules,
                  ww_gain gain);

/* On the kernel's own line, with the line that launches this shape. */
ww_finding *ww_finding_add_for_shape(ww_check *check, const ww_run_shape *shape);

typedef struct {
    ww_location at;
    const ww_record_place *place;
    uint32_t instruction; /* the first that was added */
    double weight;
} ww_weighted_line;

typedef struct {
    ww_weighted_line *items;
    size_t count, capacity;
    ww_map indices; /* by line, until they are sorted */
} ww_weighted_lines;

void ww_lines_add(ww_check *check, ww_weighted_lines *lines, const ww_record_place *place,
                  uint32_t instruction, double weight);
/* The heaviest first. */
void ww_lines_sort(ww_weighted_lines *lines);
double ww_lines_weight(const ww_weighted_lines *lines);
/* Relates the first few, and the callers of the finding's own line. */
void ww_lines_relate(ww_check *check, ww_finding *finding, const ww_weighted_lines *lines,
                     const char *label);
