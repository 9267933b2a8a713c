/* Races between the threads of one block, in shared and in global memory. One of these follows a
 * block from its start to its end, and then the next block. */
#pragma once

#include "analysis/race/cells.h"

typedef struct {
    uint64_t launch; /* counted from 1 */
    uint32_t area_count;
    struct {
        uint64_t address;
        uint32_t shift;
    } areas[WW_MAX_AREAS];
    ww_dim3 shape;
    ww_steps steps;
    ww_cells cells;
} ww_within;

/* Prepares a zeroed or used one for the blocks of a launch. */
void ww_within_join(ww_within *within, const ww_traits *traits, const ww_launch *launch,
                    uint64_t serial);
void ww_within_release(ww_within *within);

/* At the start of a block, and at a barrier of all its threads. */
void ww_within_restart(ww_within *within);
void ww_within_sync(ww_within *within, const ww_block_view *block, const ww_sync *sync);
/* For an access that is not checked, but may release or acquire. */
void ww_within_order(ww_within *within, const ww_trait *trait, const ww_mask *lanes);
void ww_within_access(ww_within *within, const ww_block_view *block, const ww_access *access,
                      ww_faults *faults);

static inline uint32_t ww_shared_shift(const ww_access *access) {
    return access->window->variable->packed_offset + access->origin - access->window->address;
}

static inline ww_step_key ww_affine_key(const ww_access *access, uint32_t area, uint32_t shift) {
    return (ww_step_key){WW_STEP_FIRST_ACCESS + access->spec->number,
                         area,
                         {access->affine.term[0] + shift, access->affine.term[1],
                          access->affine.term[2], access->affine.term[3]},
                         access->lanes_key};
}

static inline void ww_within_shared_access(ww_within *within, const ww_block_view *block,
                                           const ww_access *access, ww_faults *faults) {
    if (!ww_steps_repeat(&within->steps, ww_affine_key(access, 0, ww_shared_shift(access)),
                         within->launch))
        ww_within_access(within, block, access, faults);
}
