/* Races between the blocks of a launch, in global memory.
 *
 * Order is kept for whole blocks. A block's time is cut into phases by its fences, and a write
 * after a fence releases the phases before it. An access comes after another block's when that one
 * has been released, and its own block has acquired: read a flag, or used an atomic's result.
 * Loads need no fence to be released by a flag: CUB's in-place selection relies on that. */
#pragma once

#include "analysis/race/pages.h"
#include "analysis/race/sighting.h"

enum { WW_LAST_PHASE = 63, WW_BLOCK_BITS = 26 }; /* what a stamp has room for */

/* An affine access that found no race. */
typedef struct {
    uint64_t launch, stamp, lanes_key, origin;
    ww_affine affine;
} ww_visited;

typedef struct {
    /* The block, plus one, whose store may not have landed. */
    _Alignas(64) _Atomic uint64_t storing;
    _Alignas(64) ww_visited visited[32]; /* by access number */
    ww_pages pages;
} ww_between_worker;

/* How many of a block's phases it has released. */
typedef struct {
    _Atomic uint8_t loads, stores;
} ww_released;

typedef struct {
    const ww_traits *traits;
    bool active; /* the launch has several blocks, and not too many to name in a stamp */
    uint64_t launch_count;
    ww_slot root;
    ww_released *released; /* by block; NULL when the kernel cannot acquire */
    ww_between_worker *workers;
    unsigned worker_count;
} ww_between;

/* Of one block; zero at its start. */
typedef struct {
    uint8_t phase, fenced_phases;
    bool acquired, has_loaded; /* the second is of this phase */
} ww_standing;

void ww_between_init(ww_between *between, const ww_traits *traits, unsigned worker_count);
void ww_between_release(ww_between *between);
void ww_between_begin(ww_between *between, const ww_launch *launch);
void ww_between_end(ww_between *between);

void ww_between_fence(ww_standing *standing, ww_scope scope);
/* Notes what an access releases and acquires, before it is checked. */
void ww_between_order(ww_between *between, ww_standing *standing, uint64_t block,
                      const ww_trait *trait);
void ww_between_access(ww_between *between, const ww_standing *standing, ww_sighting *sighting);

/* An atomic of one block is no atomic to another. */
static inline bool ww_is_plain_between(const ww_trait *trait) {
    return trait->strength == WW_STRENGTH_PLAIN || trait->spec->scope == WW_SCOPE_BLOCK;
}

/* At each event of a worker: the data of the one before has moved. */
static inline void ww_between_landed(ww_between *between, unsigned worker) {
    atomic_store_explicit(&between->workers[worker].storing, 0, memory_order_release);
}
