/* An affine access has the same cost wherever it has the same steps and the same phase within a
 * sector, so that cost is worked out once and remembered: for one warp, and for a set of
 * warps.
 */
#include "analysis/traffic.h"

#include "analysis/faults.h"
#include "engine/simd.h"

#include <stdlib.h>

void ww_traffic_init(ww_traffic_table *table, const ww_kernel *kernel, bool fast) {
    *table = (ww_traffic_table){.fast = fast};
    table->counters = WW_NEW(&table->arena, ww_traffic_counter *,
                             (size_t)ww_kernel_access_count(kernel) * WW_TRAFFIC_SPACES);
}

void ww_traffic_release(ww_traffic_table *table) {
    ww_arena_release(&table->arena);
}

void ww_traffic_clear(ww_traffic_table *table) {
    for (size_t i = 0; i < table->used.count; i++) {
        ww_traffic_counter *counter = table->counters[table->used.items[i]];
        counter->used = false;
        counter->known_blocks = counter->known_warps = counter->worst_excess = 0;
    }
    table->used.count = 0;
}

static ww_traffic_counter *start_counter(ww_traffic_table *table, uint32_t index, uint32_t site,
                                         ww_access_kind kind, uint32_t width_bytes) {
    if (!table->counters[index])
        table->counters[index] = WW_NEW(&table->arena, ww_traffic_counter, 1);
    ww_traffic_counter *counter = table->counters[index];
    ww_traffic *totals = &counter->totals;
    WW_PUSH(&table->arena, &table->used, index);
    counter->used = true;
    counter->quiet_count = 0;
    totals->site = site;
    totals->space = index % WW_TRAFFIC_SPACES;
    counter->phase_bits = totals->space == WW_TRAFFIC_GLOBAL ? WW_COST_PHASES - 1 : 3;
    totals->kind = kind;
    totals->width_bytes = width_bytes;
    totals->requests = totals->cost = totals->ideal_cost = 0;
    totals->first.lanes = totals->worst.lanes = 0;
    return counter;
}

static void take_sample(ww_warp_sample *sample, const ww_block_view *block, const ww_access *access,
                        unsigned warp, ww_cost cost) {
    const ww_geometry *g = block->geometry;
    *sample = (ww_warp_sample){.lanes = access->lanes->lanes[warp],
                               .warp = warp,
                               .cost = cost.cost,
                               .ideal_cost = cost.ideal,
                               .block = block->index,
                               .buffer = ww_buffer_of(access->window)};
    WW_EACH_BIT (lane, sample->lanes)
        sample->addresses[lane] =
            access->origin + ww_access_offset(access, g, warp * WW_WARP_LANES + lane);
    unsigned first = warp * WW_WARP_LANES + __builtin_ctz(sample->lanes), below = first + g->size.x;
    sample->has_row_step =
        ww_dim3_index(g->size, first).y + 1 < g->size.y && ww_mask_has(access->lanes, below);
    if (sample->has_row_step)
        sample->row_step_bytes =
            (int64_t)ww_access_offset(access, g, below) - ww_access_offset(access, g, first);
}

static inline void add_warp(ww_traffic_counter *counter, const ww_block_view *block,
                            const ww_access *access, unsigned warp, ww_cost cost) {
    ww_traffic *totals = &counter->totals;
    totals->cost += cost.cost;
    totals->ideal_cost += cost.ideal;
    if (cost.cost - cost.ideal < counter->worst_excess)
        return;
    if (!counter->worst_excess)
        take_sample(&totals->first, block, access, warp, cost);
    take_sample(&totals->worst, block, access, warp, cost);
    counter->worst_excess = cost.cost - cost.ideal + 1;
}

static ww_cost_rule rule_of(const ww_traffic *totals) {
    return (ww_cost_rule){totals->space, totals->kind, totals->width_bytes};
}

static ww_cost affine_warp_cost(const ww_traffic_counter *counter, const ww_geometry *g,
                                const ww_access *access, unsigned warp) {
    uint32_t offsets[WW_WARP_LANES];
    const uint32_t base = access->affine.term[0], *step = counter->steps;
    for (size_t lane = 0, at = (size_t)warp * WW_WARP_LANES; lane < WW_WARP_LANES; lane++, at++)
        offsets[lane] = base + step[0] * g->coordinate[0][at] + step[1] * g->coordinate[1][at] +
                        step[2] * g->coordinate[2][at];
    return ww_cost_fast(rule_of(&counter->totals), offsets, access->lanes->lanes[warp]);
}

static inline ww_cost remembered_cost(ww_traffic_counter *counter, const ww_geometry *g,
                                      const ww_access *access, unsigned warp) {
    uint32_t lanes = access->lanes->lanes[warp];
    uint32_t phase = ww_affine_at_warp(&access->affine, g, warp) & counter->phase_bits;
    uint32_t place = g->regular ? phase : phase + warp * WW_COST_PHASES;
    unsigned memo = ww_cost_memo(lanes + (g->regular ? 0 : warp), phase);
    ww_warp_cost *known = &counter->warps[memo];
    if (!(counter->known_warps >> memo & 1) || known->lanes != lanes || known->place != place) {
        ww_cost cost = affine_warp_cost(counter, g, access, warp);
        counter->known_warps |= 1ULL << memo;
        *known = (ww_warp_cost){lanes, place, cost.cost - 1, cost.ideal - 1};
    }
    return (ww_cost){known->cost + 1, known->ideal + 1};
}

static bool has_steps(const ww_traffic_counter *counter, const ww_affine *affine) {
    return counter->steps[0] == (uint32_t)affine->term[1] &&
           counter->steps[1] == (uint32_t)affine->term[2] &&
           counter->steps[2] == (uint32_t)affine->term[3];
}

static void count_affine(ww_traffic_counter *counter, const ww_block_view *block,
                         const ww_access *access) {
    ww_traffic *totals = &counter->totals;
    if (!has_steps(counter, &access->affine)) {
        for (int axis = 0; axis < WW_AXES; axis++)
            counter->steps[axis] = access->affine.term[1 + axis];
        counter->known_blocks = counter->known_warps = 0;
    }
    access->notes->counter = counter;
    if (ww_traffic_repeats(counter, access))
        return;
    totals->requests += __builtin_popcount(access->lanes->warps);
    uint64_t cost_before = totals->cost, ideal_before = totals->ideal_cost;
    WW_EACH_BIT (warp, access->lanes->warps)
        add_warp(counter, block, access, warp,
                 remembered_cost(counter, block->geometry, access, warp));
    uint32_t phase = access->affine.term[0] & counter->phase_bits;
    if (access->lanes_key) {
        unsigned memo = ww_cost_memo(access->lanes_key, phase);
        counter->known_blocks |= 1ULL << memo;
        counter->blocks[memo] =
            (ww_block_cost){access->lanes_key, phase, __builtin_popcount(access->lanes->warps),
                            totals->cost - cost_before, totals->ideal_cost - ideal_before};
    }
}

/* Addresses that are not affine over the block often still repeat from warp to warp. */
static ww_cost irregular_cost(ww_traffic_counter *counter, const uint32_t *offsets,
                              uint32_t lanes) {
    uint32_t start = offsets[__builtin_ctz(lanes)] & ~counter->phase_bits, changes[WW_WARP_LANES];
    WW_INDEPENDENT_LANES
    for (int lane = 0; lane < WW_WARP_LANES; lane++) {
        changes[lane] = counter->last_offsets[lane] ^ (offsets[lane] - start);
        counter->last_offsets[lane] = offsets[lane] - start;
    }
    if ((ww_simd_test(changes, UINT32_MAX) & lanes) | (lanes ^ counter->last_lanes))
        counter->last_cost = ww_cost_fast(rule_of(&counter->totals), offsets, lanes);
    counter->last_lanes = lanes;
    return counter->last_cost;
}

static void count_irregular(ww_traffic_counter *counter, const ww_block_view *block,
                            const ww_access *access, bool fast) {
    counter->totals.requests += __builtin_popcount(access->lanes->warps & ~access->repeated_warps);
    WW_EACH_BIT (warp, access->lanes->warps) {
        const uint32_t *offsets = access->offsets + (size_t)warp * WW_WARP_LANES;
        uint32_t lanes = access->lanes->lanes[warp];
        add_warp(counter, block, access, warp,
                 fast ? irregular_cost(counter, offsets, lanes)
                      : ww_cost_plain(rule_of(&counter->totals), offsets, lanes));
    }
}

void ww_traffic_count_anew(ww_traffic_table *table, const ww_block_view *block,
                           const ww_access *access) {
    const ww_access_spec *spec = access->spec;
    uint32_t index = spec->number * WW_TRAFFIC_SPACES + ww_traffic_space_of(access);
    ww_traffic_counter *counter = table->counters[index];
    if (spec->hidden)
        return;
    if (!counter || !counter->used)
        counter = start_counter(table, index, spec->site, spec->kind, spec->width_bytes);
    if (access->offsets)
        count_irregular(counter, block, access, table->fast);
    else
        count_affine(counter, block, access);
}

static void settle(ww_traffic_counter *counter) {
    counter->totals.requests += counter->quiet_count * counter->quiet.requests;
    counter->totals.cost += counter->quiet_count * counter->quiet.cost;
    counter->totals.ideal_cost += counter->quiet_count * counter->quiet.ideal;
    counter->quiet_count = 0;
}

void ww_traffic_settle(ww_traffic_table *table) {
    for (size_t i = 0; i < table->used.count; i++)
        settle(table->counters[table->used.items[i]]);
}

/* Lanes must come twice in a row. The phase that they then have sets the cost, and others join it
 * if theirs is the same. */
void ww_traffic_quieten(const ww_access *access) {
    ww_notes *notes = access->notes;
    ww_traffic_counter *counter = notes->counter;
    if (!counter || !access->lanes_key)
        return;
    if (notes->quiet_lanes_key != access->lanes_key) {
        notes->quiet_lanes_key = access->lanes_key;
        notes->quiet_phases = 0;
        return;
    }
    const ww_block_cost *known = &counter->blocks[ww_cost_memo(
        access->lanes_key, access->affine.term[0] & counter->phase_bits)];
    if (!notes->quiet_phases) {
        settle(counter);
        counter->quiet = *known;
        notes->quiet_count = &counter->quiet_count;
    }
    if (known->cost == counter->quiet.cost && known->ideal == counter->quiet.ideal)
        notes->quiet_phases |= 1U << access->affine.term[0] % WW_COST_PHASES;
}

void ww_traffic_merge(ww_traffic_table *into, const ww_traffic_table *from) {
    for (size_t i = 0; i < from->used.count; i++) {
        uint32_t index = from->used.items[i];
        const ww_traffic_counter *more = from->counters[index];
        const ww_traffic *added = &more->totals;
        ww_traffic_counter *counter = into->counters[index];
        if (!counter || !counter->used)
            counter = start_counter(into, index, added->site, added->kind, added->width_bytes);
        ww_traffic *totals = &counter->totals;
        totals->requests += added->requests;
        totals->cost += added->cost;
        totals->ideal_cost += added->ideal_cost;
        if (!totals->first.lanes || added->first.block < totals->first.block)
            totals->first = added->first;
        if (more->worst_excess > counter->worst_excess ||
            (more->worst_excess == counter->worst_excess &&
             added->worst.block < totals->worst.block)) {
            totals->worst = added->worst;
            counter->worst_excess = more->worst_excess;
        }
    }
}

static int compare_indices(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Accesses are numbered in site order. */
void ww_traffic_sort(ww_traffic_table *table) {
    if (table->used.count > 1)
        qsort(table->used.items, table->used.count, sizeof(uint32_t), compare_indices);
}

const ww_traffic *ww_traffic_at(const ww_traffic_table *table, size_t used_index) {
    return &table->counters[table->used.items[used_index]]->totals;
}

ww_access_kind ww_texel_access_kind(const ww_site *site) {
    if (site->pipe != WW_PIPE_TEXTURE)
        return WW_ACCESS_NONE;
    const char *opcode = site->instruction->opcode;
    return !strcmp(opcode, "sust")    ? WW_ACCESS_STORE
           : !strcmp(opcode, "sured") ? WW_ACCESS_ATOMIC
                                      : WW_ACCESS_LOAD;
}
