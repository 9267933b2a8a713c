/* Turns events into steps. A step is checked when it is new and something on its path could race
 * with it, unless its shape shows that it is private; only then is the path played into the cells.
 * A path that grows too long starts again, as if at a barrier. */
#include "analysis/race/within.h"

#include "analysis/race/privacy.h"
#include "hardware/sizes.h"

#include <string.h>

void ww_within_join(ww_within *within, const ww_traits *traits, const ww_launch *launch,
                    uint64_t serial) {
    if (memcmp(&within->shape, &launch->block, sizeof launch->block) != 0)
        ww_steps_clear(&within->steps);
    within->shape = launch->block;
    within->launch = serial;
    size_t shared_bytes = 0;
    for (size_t i = 0; i < launch->kernel->shared_variables.count; i++) {
        const ww_shared_variable *variable = &launch->kernel->shared_variables.items[i];
        size_t size_bytes = variable->dynamic ? launch->dynamic_shared_bytes : variable->size_bytes;
        shared_bytes = WW_MAX(shared_bytes, variable->packed_offset + size_bytes);
    }
    ww_cells_reserve(&within->cells, traits, shared_bytes);
}

void ww_within_release(ww_within *within) {
    ww_steps_release(&within->steps);
    ww_cells_release(&within->cells);
}

void ww_within_restart(ww_within *within) {
    within->area_count = 0;
    if (within->cells.played)
        ww_cells_forget(&within->cells);
    ww_steps_rewind(&within->steps);
}

static void order(ww_within *within, uint32_t what, const ww_mask *threads) {
    if (ww_steps_are_full(&within->steps))
        ww_within_restart(within);
    bool is_new;
    if (within->steps.at->depth)
        ww_steps_take(&within->steps, &(ww_move){.key.what = what, .lanes = threads}, &is_new);
}

void ww_within_order(ww_within *within, const ww_trait *trait, const ww_mask *lanes) {
    uint32_t what =
        (trait->releases ? WW_STEP_RELEASE : 0) | (trait->acquires ? WW_STEP_ACQUIRE : 0);
    if (what)
        order(within, what, lanes);
}

void ww_within_sync(ww_within *within, const ww_block_view *block, const ww_sync *sync) {
    if (sync->kind == WW_SYNC_BLOCK) {
        ww_within_restart(within);
    } else if (sync->kind == WW_SYNC_FENCE) {
        order(within, WW_STEP_RELEASE, sync->threads);
    } else if (sync->kind == WW_SYNC_WARP || sync->kind == WW_SYNC_GROUP ||
               sync->kind == WW_SYNC_ARRIVE) {
        ww_mask threads = *sync->threads; /* lanes that have exited count as present */
        WW_EACH_BIT (warp, threads.warps)
            threads.lanes[warp] |= ~ww_mask_lanes(block->live, warp);
        order(within,
              sync->kind == WW_SYNC_WARP    ? WW_STEP_WARP_SYNC
              : sync->kind == WW_SYNC_GROUP ? WW_STEP_RELEASE | WW_STEP_ACQUIRE
                                            : WW_STEP_RELEASE,
              &threads);
    }
}

/* Numbers the region; 0 when the interval has touched too many. */
static uint32_t area_of(ww_within *within, const ww_block_view *block, const ww_access *access) {
    for (uint32_t i = 0; i < within->area_count; i++)
        if (within->areas[i].address == access->window->address)
            return i + 1;
    if (within->area_count == WW_MAX_AREAS)
        return 0;
    uint32_t first = ww_access_offset(access, block->geometry, ww_mask_first(access->lanes));
    within->areas[within->area_count].address = access->window->address;
    uint32_t unit_bytes = WW_MAX(1U << within->cells.traits->global_shift, WW_WORD_BYTES);
    within->areas[within->area_count].shift = -(first & -unit_bytes);
    return ++within->area_count;
}

/* Adds the access to what its path has touched. Says whether anything there could race with it. */
static bool touch(ww_step *step, const ww_access *access) {
    const ww_shared_variable *variable = access->window->variable;
    uint64_t bit =
        1ULL << (variable ? variable->packed_offset * 0x9E3779B1U >> 27 : 31 + step->key.area);
    uint64_t *by = step->touched.by;
    ww_access_kind kind = access->spec->kind;
    step->variable = bit;
    by[kind] |= bit;
    if (kind != WW_ACCESS_LOAD && access->spec->width_bytes < WW_WORD_BYTES)
        step->touched.in_part |= bit;
    return bit &
           (by[WW_ACCESS_STORE] | by[kind == WW_ACCESS_LOAD ? WW_ACCESS_ATOMIC : WW_ACCESS_LOAD]);
}

static void take(ww_within *within, const ww_move *move, ww_sighting *sighting) {
    bool is_new;
    ww_step *step = ww_steps_take(&within->steps, move, &is_new);
    if (is_new) {
        bool may_race = touch(step, sighting->access);
        const ww_geometry *geometry = sighting->block->geometry;
        step->privacy = ww_privacy_of(step, within->cells.traits, geometry);
        if (!may_race || step->privacy != WW_PRIVACY_UNKNOWN ||
            ww_keeps_clear(step, within->cells.traits, geometry))
            step->valid_until = UINT64_MAX;
    }
    if (step->valid_until >= within->launch)
        return;
    ww_verdict verdict = ww_cells_check(&within->cells, step, sighting);
    step->valid_until = verdict == WW_VERDICT_CLEAN  ? UINT64_MAX
                        : verdict == WW_VERDICT_RACE ? within->launch
                                                     : 0;
}

void ww_within_access(ww_within *within, const ww_block_view *block, const ww_access *access,
                      ww_faults *faults) {
    const ww_trait *trait = &within->cells.traits->of[access->spec->number];
    if (block->geometry->thread_count == 1)
        return;
    if (ww_steps_are_full(&within->steps))
        ww_within_restart(within);
    bool shared = access->window->variable;
    uint32_t area = shared ? 0 : area_of(within, block, access);
    if (!trait->used_bytes || (!shared && !area)) {
        ww_within_order(within, trait, access->lanes);
        return;
    }
    ww_move move = {.lanes = access->lanes,
                    .offsets = access->offsets,
                    .shift = shared ? ww_shared_shift(access) : within->areas[area - 1].shift};
    if (access->offsets)
        move.key = (ww_step_key){.what = WW_STEP_FIRST_ACCESS + access->spec->number,
                                 .area = area,
                                 .term = {access->spec->bulk ? access->issuer : 0}};
    else
        move.key = ww_affine_key(access, area, move.shift);
    if (!ww_steps_repeat(&within->steps, move.key, within->launch))
        take(within, &move, &(ww_sighting){.block = block, .access = access, .faults = faults});
}
