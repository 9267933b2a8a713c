/* The accesses that one finding is about, and the ways to gather them. */
#pragma once

#include "model/memory_changes.h"
#include "rules/kernel/access.h"
#include "rules/kernel/gain.h"

/* A zeroed one is empty. */
typedef struct {
    WW_VEC(const ww_run_access *) members;
    const ww_run_access *leader; /* the member that costs most */
    bool *chosen;                /* for each instruction; NULL while it is empty */
    ww_record_cost total;
    ww_cache_flow flow;
    uint64_t lanes;
} ww_access_set;

void ww_access_set_add(ww_check *check, const ww_run_kernel *kernel, ww_access_set *set,
                       const ww_run_access *access);
void ww_access_set_add_all(ww_check *check, const ww_run_kernel *kernel, ww_access_set *set,
                           const ww_access_set *more);
/* How many of its accesses a thread makes, on average. */
double ww_access_set_per_thread(const ww_run_kernel *kernel, const ww_access_set *set);

/* A new finding on the leader's line, with the other members' lines related. `*name` is what to
 * call the array in a sentence: "`taps`", or else `unnamed`. */
ww_finding *ww_access_set_finding(ww_check *check, const ww_run_kernel *kernel,
                                  const ww_access_set *set, const char *unnamed, const char **name);

/* The user's accesses to one allocation or variable. */
typedef struct {
    const ww_record_buffer *buffer;
    ww_access_set loads, stores, atomics;
    bool written; /* by the user's code, a library's, or someone whom an ordered load awaits */
} ww_array;

typedef WW_VEC(ww_array) ww_arrays;

ww_arrays ww_arrays_of(ww_check *check, const ww_run_kernel *kernel, ww_record_space space);

/* Whether it fits the constant cache, is only read, and is read by a warp's lanes together. */
bool ww_array_suits_constant(const ww_check *check, const ww_array *array);

/* A thread's accesses to one global address, which it works out once and uses several times. */
typedef struct {
    ww_access_set loads, stores;
    uint64_t addresses; /* how often a thread worked it out */
} ww_revisit;

typedef WW_VEC(ww_revisit) ww_revisits;

/* Leaves out volatile and ordered accesses, and those with a barrier, a fence or an atomic among
 * them, where other threads may be meant to see each value. */
ww_revisits ww_revisits_of(ww_check *check, const ww_run_kernel *kernel);

enum { WW_LEAST_TILE_REUSE = 3 };

/* How often a block's threads use each element, counting each thread once. */
double ww_block_reuse(const ww_cache_flow *flow);
/* Of passing global accesses through a tile in shared memory. */
ww_gain ww_gain_of_tile(ww_check *check, const ww_run_kernel *kernel, const ww_access_set *set);
