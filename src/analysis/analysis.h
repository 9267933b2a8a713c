/* What is learnt from watching one launch: counts for each site, a few real warps, and faults.
 * All of it is the same at any worker count, but for what depends on the order of atomics. */
#pragma once

#include "engine/engine.h"
#include "hardware/cache_flow.h"

/* Where traffic went. A generic access is counted where its addresses pointed. */
typedef enum {
    WW_TRAFFIC_GLOBAL,
    WW_TRAFFIC_SHARED,
    WW_TRAFFIC_LOCAL,
    WW_TRAFFIC_CONSTANT,
    WW_TRAFFIC_TEXTURE, /* and surfaces; their cost is sampled, and they have no sample warps */
    WW_TRAFFIC_SPACES
} ww_traffic_space;

/* The memory that an access fell in, or missed. */
typedef struct {
    bool known, freed;
    ww_ptx_space space;
    ww_region_kind kind; /* for global and constant memory */
    const char *name;    /* mangled, or NULL */
    uint64_t address, size_bytes;
    uint32_t origin, freed_origin;
} ww_buffer;

/* One real warp at one access. */
typedef struct {
    uint32_t lanes; /* the active ones; 0 when there is no sample */
    uint32_t warp, cost, ideal_cost;
    uint64_t block; /* linear index */
    uint64_t addresses[32];
    bool has_row_step;
    int64_t row_step_bytes; /* how the first lane's address changes with threadIdx.y + 1 */
    ww_buffer buffer;
} ww_warp_sample;

/* One kind of access to one space at one site. The unit of cost is the sector for global and local
 * memory, the wavefront for shared memory and the distinct address for constant memory. The ideal
 * is the least that the same distinct bytes could cost. */
typedef struct {
    uint32_t site;
    ww_traffic_space space;
    ww_access_kind kind;
    uint32_t width_bytes; /* per lane */
    uint64_t requests, cost, ideal_cost;
    ww_warp_sample first, worst; /* the worst has the most cost above its ideal */
    ww_cache_flow flow;
} ww_traffic;

typedef struct {
    uint64_t warps, threads;  /* that reached it, whatever its guard */
    uint64_t guarded_threads; /* those of them whose guard let them execute it */
    uint64_t rounds;          /* how often a block came to it, with any number of its warps */
    /* For a conditional branch: the warps that split, and the first of them. */
    uint64_t divergent_warps;
    uint64_t sample_block;
    uint32_t sample_warp, sample_lanes, sample_taken;
} ww_site_counts;

/* Each says what a fault's `other` is. */
typedef enum {
    WW_FAULT_OUT_OF_BOUNDS,
    WW_FAULT_MISALIGNED,
    WW_FAULT_RACE,           /* the other access; `value` is a ww_race_span */
    WW_FAULT_EQUAL_STORES,   /* likewise: a race between stores of one value */
    WW_FAULT_UNINITIALIZED,  /* at the load; where the value was used */
    WW_FAULT_NOT_FINITE,     /* at the operation that made it; the store that it reached */
    WW_FAULT_STALLED_SUM,    /* at a float addition that no longer changes its accumulator */
    WW_FAULT_BARRIER_SPLIT,  /* a thread that is at another barrier, or went past this one */
    WW_FAULT_BARRIER_EXITED, /* a thread that returned before it */
    WW_FAULT_WRONG_MASK      /* a thread that the mask names and that never comes, or the thread
                                itself when the mask leaves it out; `address` is the mask */
} ww_fault_kind;

/* What holds both threads of a race. */
typedef enum { WW_SPAN_WARP, WW_SPAN_BLOCK, WW_SPAN_GRID } ww_race_span;

/* All the faults of one kind at one site, with the first of them. */
typedef struct {
    ww_fault_kind kind;
    uint32_t site;
    ww_access_kind access;
    ww_ptx_space space;
    uint32_t width_bytes;
    uint64_t address, thread_count;
    ww_dim3 block, thread;
    ww_buffer nearest;
    uint64_t value; /* for floats: the bits of the result, which has `width_bytes` */
    struct {
        uint32_t site; /* or WW_NO_SITE */
        ww_access_kind access;
        ww_dim3 block, thread;
    } other;
} ww_fault;

typedef struct {
    const ww_site_counts *sites;      /* one for each site of the kernel */
    const ww_traffic *const *traffic; /* by site, and then those that are textures */
    const ww_fault *faults;
    size_t traffic_count, fault_count;
    uint64_t most_steps; /* the rounds of the longest block, summed over the sites */
} ww_analysis_result;

/* For cache/caches.h: the surveys of a kernel, and what a copy or a fill does to its bytes. */
typedef struct ww_cache_history ww_cache_history;
typedef enum { WW_PASS_READ, WW_PASS_WRITE, WW_PASS_UPLOAD } ww_cache_pass;

typedef struct {
    unsigned worker_count;
    bool no_fast_paths, no_checks;
    bool no_value_checks;      /* for unwritten values, infinities and NaNs */
    ww_cache_history *history; /* the kernel's; NULL leaves out the cache models */
} ww_analysis_options;

/* Watches one launch of its kernel at a time, and can be used again for the next. */
typedef struct ww_analysis ww_analysis;

ww_analysis *ww_analysis_create(const ww_kernel *kernel, const ww_analysis_options *options);
void ww_analysis_destroy(ww_analysis *analysis);

/* For the engine's launch_begin hook. */
ww_observer *ww_analysis_begin(ww_analysis *analysis, const ww_launch *launch);
/* For launch_end. The result is valid until the analysis begins again. */
ww_analysis *ww_analysis_of(ww_observer *observer);
const ww_analysis_result *ww_analysis_end(ww_analysis *analysis);
/* Before that, for a launch that was stopped: the blocks that began then stand for them all. */
void ww_analysis_note_stopped(ww_analysis *analysis);
