/* The waiting groups of a block. There are few, so they are kept in a plain array. */
#include "engine/groups.h"

/* How many times all of a block's threads yield, with no effect, before it gives up its worker. */
enum { IDLE_ROUNDS = 2 };

/* Where a group stands in `frame`: at its operation, or after the call that it is inside. */
static const ww_op *position_in(const ww_group *group, const ww_frame *frame) {
    const ww_op *op = group->op;
    const ww_frame *at = group->frame;
    for (; at->depth > frame->depth; at = at->caller)
        op = at->call + 1;
    return at == frame ? op : NULL;
}

/* Notes that threads of the running frame wait at `op`. */
WW_INLINE void keep_registers(ww_block *block, const ww_op *op) {
    uint64_t *kept = block->frame->kept, held = -(uint64_t)(block->kept != NULL);
    uint64_t all = -(uint64_t)!block->fast;
    for (size_t word = block->frame->routine->written_count / 64 + 1; word-- > 0;)
        kept[word] = (kept[word] & held) | op->live[word] | all;
    block->kept = kept;
}

WW_INLINE void stop_at(ww_block *block, const ww_op *op) {
    block->next_stop = (uintptr_t)op < (uintptr_t)block->next_stop ? op : block->next_stop;
}

WW_NOINLINE void survey_waiting_groups(ww_block *block) {
    const ww_frame *frame = block->frame;
    for (const ww_group *group = block->groups.items, *end = group + block->groups.count;
         group < end; group++) {
        const ww_op *op = group->frame == frame ? group->op : position_in(group, frame);
        if (op)
            keep_registers(block, op);
        if (group->state == WW_READY && group->frame == frame)
            stop_at(block, op);
    }
}

WW_INLINE void measure_whole_warps(ww_block *block, uint32_t warps) {
    const ww_geometry *g = &block->geometry;
    block->partial_warps = g->ragged_warp & warps;
    block->shared_warps = 0;
    block->active_warp_count = __builtin_popcount(warps);
    block->active_count = __builtin_popcount(warps) * WW_WARP_LANES -
                          (g->ragged_warp & warps ? -g->thread_count % WW_WARP_LANES : 0);
    block->active_key = warps;
}

/* Sets of whole warps have a key, and so have sets in which each warp has the same lanes. */
WW_INLINE void measure(ww_block *block, const ww_mask *active) {
    uint32_t warps = active->warps;
    uint32_t incomplete = ww_simd_differences(active->lanes, block->geometry.all.lanes, warps);
    if (!incomplete) {
        measure_whole_warps(block, warps);
        return;
    }
    uint32_t partial = incomplete | (block->geometry.ragged_warp & warps), unlike = 0;
    uint32_t count = __builtin_popcount(warps & ~partial) * WW_WARP_LANES;
    uint32_t first = active->lanes[__builtin_ctz(warps)];
    WW_EACH_BIT (warp, partial) {
        count += __builtin_popcount(active->lanes[warp]);
        unlike |= active->lanes[warp] ^ first;
    }
    block->partial_warps = partial;
    block->shared_warps = ww_simd_differences(active->lanes, block->live.lanes, incomplete);
    block->active_warp_count = __builtin_popcount(warps);
    block->active_count = count;
    block->active_key = unlike || partial != warps ? 0 : warps | (uint64_t)first << 32;
}

WW_INLINE void forget_waiting_groups(ww_block *block) {
    block->values = block->frame->values;
    block->kept = NULL;
    block->next_stop = (const ww_op *)UINTPTR_MAX; // NOLINT(performance-no-int-to-ptr)
}

void ww_groups_activate(ww_block *block) {
    forget_waiting_groups(block);
    if (!block->groups.count && block->live_count == block->geometry.thread_count)
        measure_whole_warps(block, block->geometry.all.warps);
    else
        measure(block, &block->active);
    if (block->groups.count)
        survey_waiting_groups(block);
}

WW_NOINLINE void grow_groups(ww_block *block) {
    __typeof__(block->groups) *groups = &block->groups;
    groups->items = ww_vec_grow(NULL, groups->items, &groups->capacity, sizeof(ww_group));
}

WW_INLINE void park(ww_block *block, const ww_mask *threads, const ww_op *op, ww_group_state state,
                    uint32_t barrier) {
    for (size_t i = block->groups.count; i-- > 0;) {
        ww_group *group = &block->groups.items[i];
        if (group->op == op && group->frame == block->frame && group->state == state &&
            group->barrier == barrier) {
            ww_mask_add(&group->threads, threads);
            return;
        }
    }
    if (block->groups.count == block->groups.capacity)
        grow_groups(block);
    ww_group *group = &block->groups.items[block->groups.count++];
    group->frame = block->frame;
    group->op = op;
    group->state = state;
    group->barrier = barrier;
    ww_mask_copy(&group->threads, threads);
}

void ww_groups_park(ww_block *block, const ww_mask *threads, const ww_op *op, ww_group_state state,
                    uint32_t barrier) {
    park(block, threads, op, state, barrier);
}

void ww_groups_split(ww_block *block, const ww_mask *going, const ww_mask *waiting,
                     const ww_op *op) {
    park(block, waiting, op, WW_READY, 0);
    keep_registers(block, op);
    stop_at(block, op);
    ww_mask_copy(&block->active, going);
    measure(block, going);
}

WW_INLINE void absorb(ww_block *block, size_t index) {
    ww_group *groups = block->groups.items;
    if (block->groups.count == 1)
        ww_mask_copy(&block->active, &block->live);
    else
        ww_mask_add(&block->active, &groups[index].threads);
    if (index != --block->groups.count)
        groups[index] = groups[block->groups.count];
}

static bool goes_before(const ww_group *group, const ww_frame *frame, const ww_op *op) {
    if (group->frame->depth != frame->depth)
        return group->frame->depth > frame->depth;
    return group->frame == frame && group->op < op;
}

static const ww_group *earliest_ready(const ww_block *block) {
    const ww_group *best = NULL;
    for (size_t i = 0; i < block->groups.count; i++) {
        const ww_group *group = &block->groups.items[i];
        if (group->state == WW_READY && (!best || goes_before(group, best->frame, best->op)))
            best = group;
    }
    return best;
}

const ww_op *ww_groups_join(ww_block *block, const ww_op *op) {
    for (size_t i = block->groups.count; i-- > 0;) {
        const ww_group *group = &block->groups.items[i];
        if (group->op == op && group->frame == block->frame && group->state == WW_READY)
            absorb(block, i);
    }
    ww_groups_activate(block);
    return op;
}

static bool wake_yielded(ww_block *block) {
    bool woke = false;
    for (size_t i = 0; i < block->groups.count; i++) {
        if (block->groups.items[i].state == WW_YIELDED) {
            block->groups.items[i].state = WW_READY;
            woke = true;
        }
    }
    return woke;
}

static bool is_only_spinning(ww_block *block) {
    block->idle_rounds = block->effects == block->effects_at_round ? block->idle_rounds + 1 : 0;
    block->effects_at_round = block->effects;
    return block->idle_rounds >= IDLE_ROUNDS && !(block->idle_rounds & block->extra_idle_rounds);
}

const ww_op *ww_groups_next(ww_block *block) {
    const ww_group *group;
    while (!(group = earliest_ready(block))) {
        if (!block->groups.count) {
            block->outcome = WW_BLOCK_FINISHED;
            return NULL;
        }
        if (ww_barriers_release(block) || ww_warp_syncs_release(block, false))
            continue;
        if (wake_yielded(block)) {
            block->outcome = WW_BLOCK_SPINNING;
            if (is_only_spinning(block))
                return NULL;
        } else if (!ww_warp_syncs_release(block, true)) {
            return ww_fail(block, block->groups.items[0].op - 1, WW_LAUNCH_DEADLOCK,
                           "every thread of the block waits at a barrier that cannot complete");
        }
    }
    block->frame = group->frame;
    block->active.warps = 0;
    return ww_groups_join(block, group->op);
}

const ww_op *ww_groups_switch(ww_block *block, const ww_op *op, ww_group_state state,
                              uint32_t barrier) {
    const ww_group *rival = state == WW_READY ? earliest_ready(block) : NULL;
    if (state == WW_READY && (!rival || !goes_before(rival, block->frame, op)))
        return ww_groups_join(block, op);
    ww_groups_park(block, &block->active, op, state, barrier);
    return ww_groups_next(block);
}

const ww_op *ww_groups_exit(ww_block *block) {
    for (ww_frame *frame = block->frame, *caller; frame; frame = caller) {
        caller = frame->caller;
        frame->thread_count -= block->active_count;
        if (!frame->thread_count)
            ww_frame_leave(block, frame);
    }
    block->live_count -= block->active_count;
    if (block->live_count)
        ww_mask_remove(&block->live, &block->active);
    return ww_groups_next(block);
}
