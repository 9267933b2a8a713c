/* The number of blocks of a kernel whose loops step by the whole grid, and so work with any. */
#include "tune/edits/ties.h"

static void offer(ww_proposer *self, ww_token_runs origins, uint32_t now, uint32_t blocks,
                  double promise) {
    ww_move *move = ww_move_begin(self, "blocks in the grid", promise);
    move->from = WW_TEXT(self, "%u", now);
    move->to = WW_TEXT(self, "%u", blocks);
    move->may_round = move->changes_launch = move->has_fixed_grid = true;
    for (size_t i = 0; i < origins.count; i++) {
        ww_move_set_number(self, move, origins.items[i], blocks);
        ww_move_affects_users(self, move, origins.items[i].first);
    }
    ww_move_offer(self, move);
}

static void propose_for_launch(ww_proposer *self, const ww_cu_launch *launch) {
    const ww_seen_shape *shape = ww_shape_of_launch(self, launch);
    if (!shape)
        return;
    ww_tokens extent = ww_extent_of(self->outline, launch->grid, 0);
    ww_token_runs origins = ww_origins_of(self->outline, extent, shape->grid[0]);
    const ww_gpu *gpu = &self->space->gpu;
    uint64_t threads = (uint64_t)shape->block[0] * shape->block[1] * shape->block[2] *
                       shape->grid[1] * shape->grid[2];
    uint32_t now = shape->grid[0], full = 1;
    while (threads && 2 * full * threads <= (uint64_t)gpu->sm_count * gpu->max_threads_per_sm)
        full *= 2;
    if (now < full)
        offer(self, origins, now, full, now < full / 4 ? 3 : 1.2);
    if (now < full / 4)
        offer(self, origins, now, full / 4, 1.5);
    if (now >= full)
        offer(self, origins, now, now > 4 * full ? full : 4 * now, 1.03);
}

static void propose(ww_proposer *self) {
    if (!ww_steps_by(self->outline, self->kernel, "gridDim", 0))
        return;
    for (size_t i = 0; i < self->outline->launches.count; i++)
        if (ww_same_text(self->outline->launches.items[i].name, self->kernel->name))
            propose_for_launch(self, &self->outline->launches.items[i]);
}

const ww_edit ww_edit_grid_size = {
    .name = "grid-size",
    .rules = "small-grid tail-wave",
    .least_predicted_gain = 1.15,
    .propose_for_kernel = propose,
};
