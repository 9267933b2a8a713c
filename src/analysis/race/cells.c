/* Shared memory has a cell for each unit. Global memory has a small table, in which a unit may push
 * out another: that can hide a race, but never make one up. */
#include "analysis/race/cells.h"

#include "analysis/race/privacy.h"
#include "hardware/sizes.h"

#include <stdlib.h>
#include <string.h>

enum {
    THREAD_BITS = 10,
    LAST_START_TIME = (1 << (32 - THREAD_BITS)) - 2 * WW_MAX_STEPS,
    GLOBAL_BITS = 14,
    GLOBAL_CELLS = 1 << GLOBAL_BITS,
    SCATTER = 0x2C9B /* odd, and about 0.7 of the table */
};

/* An entry is a time and a thread. */
typedef struct ww_cell {
    uint32_t tag, store, others[2];
} cell;

/* One step as it is played. */
typedef struct {
    ww_cells *cells;
    const ww_step *step;
    const ww_trait *trait;
    ww_sighting *sighting; /* NULL when the step has been checked before */
    uint32_t oldest;       /* entries below this are void */
    unsigned shift;
    ww_verdict verdict;
    bool is_crowded;
} play;

static cell *new_cells(size_t count) {
    cell *cells = calloc(count, sizeof(cell));
    if (!cells)
        ww_out_of_memory(count * sizeof(cell));
    return cells;
}

void ww_cells_reserve(ww_cells *cells, const ww_traits *traits, size_t shared_bytes) {
    size_t count = (shared_bytes >> traits->shared_shift) + 1;
    cells->traits = traits;
    if (count <= cells->shared_count)
        return;
    free(cells->shared);
    cells->shared = new_cells(count);
    cells->shared_count = count;
}

void ww_cells_release(ww_cells *cells) {
    free(cells->shared);
    free(cells->global);
}

void ww_cells_forget(ww_cells *cells) {
    cells->start_time += cells->played;
    cells->wanted = cells->crowded = cells->played = cells->agreeing.warps = 0;
    if (cells->start_time < LAST_START_TIME)
        return;
    cells->start_time = 0;
    memset(&cells->clocks, 0, sizeof cells->clocks);
    memset(cells->shared, 0, cells->shared_count * sizeof(cell));
    free(cells->global);
    cells->global = NULL;
}

static unsigned thread_of(uint32_t entry) {
    return entry % WW_MAX_THREADS;
}

static bool in_one_warp(uint32_t entry, uint32_t other) {
    return thread_of(entry ^ other) < WW_WARP_LANES;
}

static uint32_t depth_of(const play *p, uint32_t entry) {
    return (entry >> THREAD_BITS) - p->cells->start_time;
}

static const ww_trait *trait_of(const play *p, uint32_t entry) {
    return ww_trait_of_step(p->cells->traits, p->cells->path[depth_of(p, entry)]);
}

static inline bool is_unordered(const play *p, uint32_t entry, unsigned thread) {
    return entry >= p->oldest && thread_of(entry) != thread &&
           !ww_clocks_order(&p->cells->clocks, thread_of(entry), entry >> THREAD_BITS, thread);
}

/* For an entry that no release and acquire order. */
static bool races_with(const play *p, uint32_t entry, unsigned thread) {
    const ww_trait *earlier = trait_of(p, entry), *later = p->trait;
    if (!ww_traits_collide(earlier, later) ||
        ((earlier->collective || later->collective) && in_one_warp(entry, thread)))
        return false;
    if (earlier->strength == WW_STRENGTH_PLAIN)
        return true;
    /* A flag comes after its fence, yet whoever has seen it may go on to reset it. */
    bool seen = p->cells->clocks.acquired[thread / WW_WARP_LANES] >= entry >> THREAD_BITS;
    if (later->strength == WW_STRENGTH_PLAIN)
        return !(seen && p->cells->traits->releases);
    return earlier->strength == WW_STRENGTH_VOLATILE && later->strength == WW_STRENGTH_VOLATILE &&
           earlier->kind != later->kind && !seen;
}

static void tell(play *p, uint32_t entry, unsigned lane_thread, bool equal) {
    ww_rival rival = {trait_of(p, entry), p->sighting->block->index, thread_of(entry)};
    ww_sighting_tell(p->sighting, lane_thread, rival, equal);
    p->verdict = WW_MAX(p->verdict, equal ? WW_VERDICT_EQUAL : WW_VERDICT_RACE);
}

static bool is_agreeing(const ww_cells *cells, unsigned thread) {
    return ww_mask_has(&cells->agreeing, thread);
}

/* A thread that has stored the common value itself may read it. */
__attribute__((noinline)) static void check_reading(play *p, uint32_t entry, unsigned thread) {
    if (races_with(p, entry, thread) &&
        !(p->trait->kind == WW_ACCESS_LOAD && p->cells->agreed[depth_of(p, entry)] &&
          is_agreeing(p->cells, thread)))
        tell(p, entry, thread, false);
}

__attribute__((noinline)) static void check_storing(play *p, const cell *c, unsigned thread,
                                                    unsigned byte) {
    bool overwrites = is_unordered(p, c->store, thread), equal = false;
    if (overwrites) {
        p->cells->agreed[p->step->depth] = true;
        ww_mask_add_thread(&p->cells->agreeing, thread);
        ww_mask_add_thread(&p->cells->agreeing, thread_of(c->store));
    }
    if (!p->sighting)
        return;
    if (overwrites)
        equal =
            depth_of(p, c->store) == p->step->depth
                ? ww_sighting_agrees(p->sighting, thread, thread_of(c->store))
                : ww_sighting_keeps(p->sighting, thread, ((1U << (1U << p->shift)) - 1) << byte);
    if (overwrites && races_with(p, c->store, thread))
        tell(p, c->store, thread, equal);
    for (int i = 0; i < 2; i++) {
        if (!is_unordered(p, c->others[i], thread) || !races_with(p, c->others[i], thread))
            continue;
        if (equal && is_agreeing(p->cells, thread_of(c->others[i])))
            p->verdict = WW_MAX(p->verdict, WW_VERDICT_EQUAL);
        else
            tell(p, c->others[i], thread, false);
    }
}

/* Not 0 when the entry is another thread's, and is not void. Data decides that, so no branch. */
WW_INLINE uint32_t foreign(uint32_t entry, unsigned thread, uint32_t oldest) {
    return thread_of(entry ^ thread) & -(uint32_t)(entry >= oldest);
}

/* Keeps two threads, and of two warps if it can. */
WW_INLINE void remember_reader(cell *c, uint32_t entry, uint32_t oldest) {
    uint32_t last = c->others[0], before = c->others[1];
    uint32_t is_spare = before < oldest;
    is_spare |= in_one_warp(before, entry);
    is_spare |= !in_one_warp(last, entry);
    uint32_t moves = is_spare & (foreign(last, entry, oldest) != 0);
    c->others[1] = before ^ ((before ^ last) & -moves);
    c->others[0] = entry;
}

WW_INLINE void check_load(play *p, const cell *c, unsigned thread, bool others_matter) {
    if (is_unordered(p, c->store, thread))
        check_reading(p, c->store, thread);
    for (int i = 0; others_matter && i < 2; i++)
        if (is_unordered(p, c->others[i], thread))
            check_reading(p, c->others[i], thread);
}

static inline cell *global_cell(cell *table, uint32_t area, uint32_t unit) {
    uint32_t tag = (unit >> GLOBAL_BITS) * (WW_MAX_AREAS + 1) + area;
    cell *c = &table[(unit + tag * SCATTER) % GLOBAL_CELLS];
    if (c->tag != tag)
        *c = (cell){.tag = tag};
    return c;
}

/* Of neighbours that read one place, only the first and the last two leave a trace. */
WW_INLINE uint32_t without_traceless(const uint32_t *places, uint32_t lanes) {
    uint32_t before[WW_WARP_LANES];
    ww_simd_shift_lanes(before, places);
    uint32_t repeats = lanes & lanes << 1 & ~ww_simd_differences(before, places, UINT32_MAX);
    return lanes & ~(repeats & repeats >> 1 & repeats >> 2);
}

/* Plays the unit at `byte` of each lane of a warp. `global` and `stores` are constants. */
WW_INLINE void play_warp(play *p, unsigned warp, const uint32_t *places, unsigned byte, bool global,
                         bool stores) {
    const ww_step *step = p->step;
    const uint32_t now = (p->cells->start_time + step->depth) << THREAD_BITS, oldest = p->oldest;
    const uint32_t area = step->key.area, shift = p->shift, lanes = step->lanes.lanes[warp];
    const bool bulk = p->trait->spec->bulk, checks = p->sighting;
    const unsigned first = bulk ? step->key.term[0] : warp * WW_WARP_LANES, own = bulk ? 0 : ~0U;
    const bool others_matter =
        checks &&
        step->variable &
            step->touched.by[p->trait->kind == WW_ACCESS_LOAD ? WW_ACCESS_ATOMIC : WW_ACCESS_LOAD];
    cell *table = global ? p->cells->global : p->cells->shared;
    WW_EACH_BIT (lane, stores || checks ? lanes : without_traceless(places, lanes)) {
        unsigned thread = first + (lane & own);
        uint32_t unit = (places[lane] + byte) >> shift;
        cell *c = global ? global_cell(table, area, unit) : &table[unit];
        uint32_t meets = foreign(c->store, thread, oldest) | foreign(c->others[0], thread, oldest);
        if (stores) {
            if (__builtin_expect(meets | foreign(c->others[1], thread, oldest), 0)) {
                p->is_crowded = true;
                check_storing(p, c, thread, byte);
            }
            c->store = now | thread;
        } else if (meets || others_matter) {
            p->is_crowded |= meets != 0;
            if (checks)
                check_load(p, c, thread, others_matter);
            remember_reader(c, now | thread, oldest);
        } else {
            c->others[0] = now | thread;
        }
    }
}

static void play_unit(play *p, unsigned warp, const uint32_t *places, unsigned byte) {
    bool stores = p->trait->kind == WW_ACCESS_STORE;
    if (p->step->key.area && stores)
        play_warp(p, warp, places, byte, true, true);
    else if (p->step->key.area)
        play_warp(p, warp, places, byte, true, false);
    else if (stores)
        play_warp(p, warp, places, byte, false, true);
    else
        play_warp(p, warp, places, byte, false, false);
}

static unsigned unit_shift_of(const ww_cells *cells, const ww_step *step) {
    const unsigned least = cells->in_part & step->variable ? 0 : __builtin_ctz(WW_WORD_BYTES);
    return step->key.area ? WW_MAX(cells->traits->global_shift, least)
                          : cells->traits->shared_shift;
}

static ww_verdict play_access(ww_cells *cells, ww_step *step, const ww_geometry *g,
                              ww_sighting *sighting) {
    play p = {.cells = cells,
              .step = step,
              .trait = ww_trait_of_step(cells->traits, step),
              .sighting = sighting,
              .oldest = (cells->start_time + 1) << THREAD_BITS,
              .shift = unit_shift_of(cells, step)};
    const uint32_t *term = step->key.term, *places = step->places, unit_bytes = 1U << p.shift;
    _Alignas(64) uint32_t row[WW_MAX_THREADS];
    if (step->key.area && !cells->global)
        cells->global = new_cells(GLOBAL_CELLS);
    if (!places)
        ww_affine_fill32(row, &(ww_affine){{term[0], term[1], term[2], term[3]}}, g,
                         step->lanes.warps);
    WW_EACH_BIT (warp, step->lanes.warps) {
        for (unsigned byte = 0; byte < p.trait->spec->width_bytes; byte += unit_bytes)
            if (p.trait->used_bytes >> byte & ((1U << unit_bytes) - 1))
                play_unit(&p, warp, places ? places : row + (size_t)warp * WW_WARP_LANES, byte);
        places = places ? places + WW_WARP_LANES : NULL;
    }
    cells->crowded |= p.is_crowded ? step->variable : 0;
    if (!(cells->crowded & step->variable) && step->privacy == WW_PRIVACY_UNKNOWN)
        step->privacy = WW_PRIVACY_FOUND;
    return p.verdict;
}

/* Plays the variable's steps that were put off. What they leave does not depend on the clocks. */
static void want(ww_cells *cells, const ww_step *step, const ww_geometry *geometry) {
    cells->wanted |= step->variable;
    if (!ww_step_is_first(step))
        for (uint32_t depth = 1; depth < step->depth; depth++)
            if (cells->path[depth]->variable == step->variable)
                play_access(cells, cells->path[depth], geometry, NULL);
}

static void play_order(ww_cells *cells, const ww_step *step) {
    uint32_t what = step->key.what, now = cells->start_time + step->depth;
    if (what >= WW_STEP_FIRST_ACCESS) {
        const ww_trait *trait = ww_trait_of_step(cells->traits, step);
        what = (trait->releases ? WW_STEP_RELEASE : 0) |
               (trait->acquires && trait->strength == WW_STRENGTH_ATOMIC ? WW_STEP_ACQUIRE : 0);
    }
    if (what & WW_STEP_WARP_SYNC)
        ww_clocks_meet(&cells->clocks, &step->lanes, now);
    if (what & WW_STEP_RELEASE)
        ww_clocks_release(&cells->clocks, &step->lanes, now);
    if (what & WW_STEP_ACQUIRE)
        ww_clocks_acquire(&cells->clocks, &step->lanes, now);
}

/* A store that may fall on another thread's cannot be put off: the clocks say whether they agree.
 */
static ww_verdict play_step(ww_cells *cells, ww_step *step, const ww_geometry *geometry,
                            ww_sighting *sighting) {
    play_order(cells, step);
    cells->agreed[step->depth] = false;
    if (step->variable & ~cells->wanted &&
        (sighting || (step->privacy == WW_PRIVACY_UNKNOWN &&
                      ww_trait_of_step(cells->traits, step)->kind == WW_ACCESS_STORE)))
        want(cells, step, geometry);
    return step->variable & cells->wanted ? play_access(cells, step, geometry, sighting)
                                          : WW_VERDICT_CLEAN;
}

ww_verdict ww_cells_check(ww_cells *cells, ww_step *step, ww_sighting *sighting) {
    if (step->touched.in_part & cells->wanted & ~cells->in_part)
        ww_cells_forget(cells);
    cells->in_part = step->touched.in_part;
    for (ww_step *at = step; at->depth > cells->played; at = at->parent)
        cells->path[at->depth] = at;
    while (++cells->played < step->depth)
        play_step(cells, cells->path[cells->played], sighting->block->geometry, NULL);
    return play_step(cells, step, sighting->block->geometry, sighting);
}
