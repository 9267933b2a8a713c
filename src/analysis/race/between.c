/* The checker's life over a launch, and the phases of its blocks. stamps.c checks the accesses. */
#include "analysis/race/between.h"

#include <stdlib.h>

void ww_between_init(ww_between *between, const ww_traits *traits, unsigned worker_count) {
    *between = (ww_between){.traits = traits, .worker_count = worker_count};
    between->workers = ww_heap_alloc(worker_count * sizeof *between->workers);
    for (unsigned i = 0; i < worker_count; i++)
        between->workers[i].pages.root = &between->root;
}

void ww_between_release(ww_between *between) {
    ww_between_end(between);
    free(between->workers);
}

void ww_between_begin(ww_between *between, const ww_launch *launch) {
    uint64_t blocks = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
    between->launch_count++;
    between->active = blocks > 1 && blocks <= 1U << WW_BLOCK_BITS;
    if (between->active && between->traits->acquires)
        between->released = ww_heap_alloc(blocks * sizeof *between->released);
}

void ww_between_end(ww_between *between) {
    for (unsigned i = 0; i < between->worker_count; i++)
        ww_pages_release(&between->workers[i].pages);
    free(between->released);
    between->released = NULL;
    between->root = NULL;
}

static void end_phase(ww_standing *standing) {
    standing->phase += standing->phase < WW_LAST_PHASE;
    standing->has_loaded = false;
}

void ww_between_fence(ww_standing *standing, ww_scope scope) {
    if (scope == WW_SCOPE_BLOCK)
        return;
    end_phase(standing);
    standing->fenced_phases = standing->phase;
}

static void synchronise(ww_standing *standing, ww_released *released, const ww_trait *trait,
                        bool plain) {
    standing->acquired |= trait->acquires;
    if (trait->kind == WW_ACCESS_LOAD) {
        standing->has_loaded |= plain;
        return;
    }
    if (trait->releases)
        ww_between_fence(standing, trait->spec->scope);
    if (!plain && standing->has_loaded)
        end_phase(standing);
    if (released->loads != standing->phase) /* neighbouring blocks share the cache line */
        atomic_store_explicit(&released->loads, standing->phase, memory_order_release);
    if (released->stores != standing->fenced_phases)
        atomic_store_explicit(&released->stores, standing->fenced_phases, memory_order_release);
}

void ww_between_order(ww_between *between, ww_standing *standing, uint64_t block,
                      const ww_trait *trait) {
    if (between->released)
        synchronise(standing, &between->released[block], trait, ww_is_plain_between(trait));
}
