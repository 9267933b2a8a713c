/* Counts the requests and cost of each access, and keeps two real warps of it. One worker owns a
 * table; the tables are merged when the launch ends. */
#pragma once

#include "analysis/cost.h"
#include "engine/observer.h"

enum { WW_COST_PHASES = 32 };

typedef struct {
    uint64_t lanes_key;
    uint64_t requests, cost, ideal;
} ww_block_cost;

typedef struct {
    uint32_t phase_bits;                 /* the address bits that the cost can depend on */
    uint32_t known_blocks, known_phases; /* which phases of `block_at` and `cost_at` are valid */
    uint32_t worst_excess;               /* plus one; 0 before the first sample */
    uint64_t
        quiet_count; /* accesses that the engine counted alone, and `totals` does not yet hold */
    ww_block_cost quiet; /* the cost of each */
    ww_traffic totals;
    bool used;
    uint32_t steps[WW_AXES]; /* what the remembered costs are for */
    ww_block_cost block_at[WW_COST_PHASES];
    uint32_t lanes_at[WW_COST_PHASES];
    ww_cost cost_at[WW_COST_PHASES];
    /* The last warp whose addresses were not affine: each lane's offset from the first's
     * sector. */
    uint32_t last_offsets[WW_WARP_LANES], last_lanes;
    ww_cost last_cost;
} ww_traffic_counter;

typedef struct {
    ww_traffic_counter **counters; /* by access number and space; made when first needed */
    WW_VEC(uint32_t) used;         /* in this launch */
    bool fast;
    ww_arena arena;
} ww_traffic_table;

void ww_traffic_init(ww_traffic_table *table, const ww_kernel *kernel, bool fast);
void ww_traffic_release(ww_traffic_table *table);
void ww_traffic_clear(ww_traffic_table *table);

static inline ww_traffic_space ww_traffic_space_of(const ww_access *access) {
    static const uint8_t SPACES[] = {[WW_SPACE_GLOBAL] = WW_TRAFFIC_GLOBAL,
                                     [WW_SPACE_SHARED] = WW_TRAFFIC_SHARED,
                                     [WW_SPACE_LOCAL] = WW_TRAFFIC_LOCAL,
                                     [WW_SPACE_CONST] = WW_TRAFFIC_CONSTANT,
                                     [WW_SPACE_PARAM] = WW_TRAFFIC_CONSTANT};
    return SPACES[access->window->space];
}

/* Counts an access that has the counter's steps, if its lanes and phase have been seen before. */
WW_INLINE bool ww_traffic_repeats(ww_traffic_counter *counter, const ww_access *access) {
    uint32_t phase = access->affine.term[0] & counter->phase_bits;
    const ww_block_cost *known = &counter->block_at[phase];
    if (!(counter->known_blocks >> phase & 1) || known->lanes_key != access->lanes_key)
        return false;
    counter->totals.requests += known->requests;
    counter->totals.cost += known->cost;
    counter->totals.ideal_cost += known->ideal;
    return true;
}

void ww_traffic_count_anew(ww_traffic_table *table, const ww_block_view *block,
                           const ww_access *access);

WW_INLINE void ww_traffic_count(ww_traffic_table *table, const ww_block_view *block,
                                const ww_access *access) {
    if (!access->notes || !access->notes->counter ||
        !ww_traffic_repeats(access->notes->counter, access))
        ww_traffic_count_anew(table, block, access);
}
/* After an affine access has been counted: lets the engine count the likes of it alone. */
void ww_traffic_quieten(const ww_access *access);
/* Brings the totals up to date, when the launch has ended. */
void ww_traffic_settle(ww_traffic_table *table);
void ww_traffic_merge(ww_traffic_table *into, const ww_traffic_table *from);
/* Puts `used` in site order. */
void ww_traffic_sort(ww_traffic_table *table);
const ww_traffic *ww_traffic_at(const ww_traffic_table *table, size_t used_index);

/* What a texture or surface instruction does to memory; WW_ACCESS_NONE for any other. */
ww_access_kind ww_texel_access_kind(const ww_site *site);
