/* A whole run: the records of all its processes, merged. The same code in several processes is one
 * kernel, and its launches of one shape are summed. Everything is in order of first appearance,
 * taking the processes by rank and then by age. Of many processes, only the longest keep their
 * logs. */
#pragma once

#include "record/reader.h"

typedef struct ww_run_kernel ww_run_kernel;

typedef struct ww_run_access {
    ww_record_access is; /* with the first sample and the worst of all the processes */
    ww_record_cost total;
    ww_cache_flow flow;
    size_t index;               /* among its kernel's */
    struct ww_run_access *next; /* of the same instruction */
} ww_run_access;

typedef struct {
    const ww_record_tally *tallies;
    WW_VEC(const ww_record_traffic *) traffic;
} ww_run_profile;

typedef struct {
    const ww_run_kernel *kernel;
    const ww_record_frame *origin; /* of its first launch, or NULL */
    ww_record_extent grid, block;  /* a grid of zeros stands for many different grids */
    uint32_t dynamic_shared_bytes;
    bool from_device;
    uint64_t launches; /* those that began to run */
    ww_counters counters;
    ww_record_time time;
    /* Its counts by instruction are the sum of these, unless pooled with other shapes'. */
    WW_VEC(const ww_run_profile *) profiles;
    bool pooled;
    /* As in ww_record_shape. Counts and times have been scaled to all the launches. */
    uint64_t sampled_launches, sampled_blocks, zero_samples, timed_launches;
    const char *why_unsampled;
} ww_run_shape;

struct ww_run_kernel {
    const char *name; /* demangled, without parameters */
    const ww_record_kernel *code;
    uint32_t instruction_count;          /* 0 when it was not analysed */
    ww_record_instruction *instructions; /* with a sample split from whichever process had one */
    ww_record_tally *tallies;            /* over all its shapes, as the rest is */
    ww_counters counters;
    ww_record_time time;
    uint64_t launches, skipped_launches, unfinished_launches;
    WW_VEC(ww_run_shape *) shapes;
    WW_VEC(ww_run_access *) accesses;
    ww_run_access **access_at; /* the first of each instruction, or NULL */
    WW_VEC(ww_record_fault *) faults;
    WW_VEC(ww_record_failure *) failures;
};

typedef struct {
    const char *path;
    ww_record record;
    uint64_t launches, library_flops;
    ww_counters counters;
} ww_run_process;

/* A kernel that some process has. */
typedef struct {
    const char *name; /* demangled, without parameters */
    bool was_launched;
    uint64_t outside_launches;
} ww_run_declared;

typedef struct {
    const char *gpu; /* NULL when no process named one */
    bool on_gpu;
    bool is_quick, left_work_out, used_profiler; /* as in ww_record_process, of any */
    uint64_t outside_launches;                   /* of the window */
    WW_VEC(ww_run_declared *) declared;
    WW_VEC(ww_run_process) processes;
    WW_VEC(ww_run_kernel *) kernels;
    WW_VEC(ww_run_shape *) shapes;
    WW_VEC(ww_record_call *) calls; /* by function and result, over all call sites */
    WW_VEC(ww_record_problem *) problems;
    WW_VEC(const ww_record_mistake *) mistakes; /* those that stand, process by process */
    WW_VEC(ww_record_library_work *) library_work;
    WW_VEC(ww_record_range *) ranges;
    WW_VEC(const char *) losses; /* a sentence for each record that is damaged or truncated */
} ww_run;

/* Fails only when the directory cannot be listed. */
bool ww_run_read(ww_arena *arena, const char *directory, ww_run *run, ww_error *err);
