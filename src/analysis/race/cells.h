/* Finds the races between the threads of one block, by playing steps into shadow cells.
 *
 * A cell stands for a unit of memory as wide as the kernel's narrowest store, and in global
 * memory as a word unless the path writes parts of one. It keeps the last
 * store, and two threads' loads or atomics. Nothing is cleared at a barrier: entries carry their
 * time, and those from before it are void. A variable's steps are played only once one of them has
 * to be checked. */
#pragma once

#include "analysis/race/clocks.h"
#include "analysis/race/sighting.h"
#include "analysis/race/steps.h"

typedef enum {
    WW_VERDICT_CLEAN,
    WW_VERDICT_EQUAL, /* it would be a race if the values differed */
    WW_VERDICT_RACE
} ww_verdict;

typedef struct {
    const ww_traits *traits;
    struct ww_cell *shared, *global;
    size_t shared_count;
    uint32_t start_time, played; /* a step's time is the start plus its depth */
    /* Bits of variables: those whose steps are played, and those in which two threads have met. */
    uint64_t wanted, crowded;
    uint64_t in_part; /* regions whose units may be smaller than a word */
    ww_step *path[WW_MAX_STEPS + 1];
    bool agreed[WW_MAX_STEPS + 1]; /* some store of that step fell on another thread's */
    ww_mask agreeing;              /* the threads of such stores */
    ww_clocks clocks;
} ww_cells;

/* Makes room for this much shared memory. */
void ww_cells_reserve(ww_cells *cells, const ww_traits *traits, size_t shared_bytes);
void ww_cells_release(ww_cells *cells);
/* Voids all that has been played. */
void ww_cells_forget(ww_cells *cells);
/* Plays what is left of the path to `step`, and checks that step, which is the access in sight. */
ww_verdict ww_cells_check(ww_cells *cells, ww_step *step, ww_sighting *sighting);
