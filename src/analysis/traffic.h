/* Counts the requests and cost of each access, and keeps two real warps of it. One worker owns a
 * table; the tables are merged when the launch ends. */
#pragma once

#include "analysis/cost.h"
#include "engine/observer.h"

/* A phase is the low bits of an address, on which a cost can depend. */
enum { WW_COST_PHASES = 32, WW_COST_MEMO_BITS = 6, WW_COST_MEMOS = 1 << WW_COST_MEMO_BITS };

typedef struct {
    uint64_t lanes_key;
    uint16_t phase, requests, cost, ideal;
} ww_block_cost;

typedef struct {
    uint32_t lanes;
    uint16_t place;      /* the phase; where warps are not alike, with the warp's number above it */
    uint8_t cost, ideal; /* less one */
} ww_warp_cost;

typedef struct {
    uint32_t phase_bits;
    uint32_t worst_excess; /* plus one; 0 before the first sample */
    uint64_t known_blocks; /* the valid entries of `blocks` */
    uint64_t quiet_count;  /* accesses that the engine counted alone, and `totals` lacks as yet */
    ww_traffic totals;
    ww_block_cost quiet; /* the cost of each of those */
    bool used;
    uint32_t steps[WW_AXES]; /* what the remembered costs are for */
    uint64_t known_warps;
    ww_block_cost blocks[WW_COST_MEMOS];
    ww_warp_cost warps[WW_COST_MEMOS];
    /* The last warp whose addresses were not affine: each lane's offset from the first's sector. */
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

/* Where a cost is remembered. */
WW_INLINE unsigned ww_cost_memo(uint64_t lanes, uint32_t phase) {
    return ((lanes * 0x9E3779B97F4A7C15ULL >> (64 - WW_COST_MEMO_BITS)) + phase) % WW_COST_MEMOS;
}

/* Counts an access that has the counter's steps, if its lanes and phase have been seen before. */
WW_INLINE bool ww_traffic_repeats(ww_traffic_counter *counter, const ww_access *access) {
    uint32_t phase = access->affine.term[0] & counter->phase_bits;
    unsigned memo = ww_cost_memo(access->lanes_key, phase);
    const ww_block_cost *known = &counter->blocks[memo];
    if (!(counter->known_blocks >> memo & 1) || known->lanes_key != access->lanes_key ||
        known->phase != phase)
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
