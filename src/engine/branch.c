/* Branches split the running group; loops give other threads a turn when they only wait. */
#include "engine/branch.h"

#include "engine/grid.h"
#include "engine/groups.h"
#include "engine/value.h"

enum {
    /* Rounds of a polling loop that change nothing before its threads yield. */
    IDLE_POLLS = 6,
    LONGEST_POLL_CYCLE = 64,
    /* Rounds of any other polling loop before they yield. */
    BUSY_POLLS = 1 << 13,
    BUSY_POLLS_OF_SPLIT_WARPS = 1 << 16,
    HALT_PERIOD = 1 << 10 /* any loop looks for a halt this often */
};

/* Lets the other threads of the block run, and then other blocks. */
static const ww_op *give_way(ww_block *block, const ww_op *to) {
    block->busy_polls = 0;
    block->restless = true;
    block->idle_rounds = UINT32_MAX / 2;
    block->effects_at_round = block->effects;
    return ww_groups_switch(block, to, WW_YIELDED, 0);
}

/* Counts the rounds that change nothing and poll what an earlier round did: the one just before,
 * or the anchor, which moves on when it has not come up for a while. */
static void count_idle_polls(ww_block *block) {
    uint64_t key = block->poll_key;
    bool changed = block->effects != block->effects_at_poll;
    bool again = !changed && (key == block->last_poll_key || key == block->anchor_poll_key);
    if (again || changed || ++block->polls_since_anchor > LONGEST_POLL_CYCLE) {
        block->idle_polls = again ? block->idle_polls + 1 : 0;
        block->anchor_poll_key = key;
        block->polls_since_anchor = 0;
    }
    block->effects_at_poll = block->effects;
    block->last_poll_key = key;
    block->poll_key = 0;
    block->polled = false;
}

/* Yielding lets lanes that have left the loop run ahead of their warp, which breaks programs that
 * count on lock-step. So a loop that walks through memory, or changes it, is long left alone. */
static const ww_op *check_polls(ww_block *block, const ww_op *to) {
    count_idle_polls(block);
    if (block->idle_polls == IDLE_POLLS) {
        block->idle_polls = block->busy_polls = 0;
        return ww_groups_switch(block, to, WW_YIELDED, 0);
    }
    if (++block->busy_polls >= (block->shared_warps ? BUSY_POLLS_OF_SPLIT_WARPS : BUSY_POLLS))
        return give_way(block, to);
    return ww_go(block, to);
}

WW_NOINLINE const ww_op *check_loop(ww_block *block, const ww_jump *jump, const ww_op *to) {
    ww_grid_check_time(block->grid);
    if (ww_grid_is_halted(block->grid)) {
        block->outcome = WW_BLOCK_FAILED;
        return NULL;
    }
    if (block->loop_count % WW_YIELD_PERIOD == 0)
        return give_way(block, to);
    return jump->polls && block->polled ? check_polls(block, to) : ww_go(block, to);
}

WW_INLINE const ww_op *transfer(ww_block *block, const ww_op *op, const ww_op *to) {
    const ww_jump *jump = op->data;
    if (to <= op && (++block->loop_count % HALT_PERIOD == 0 || jump->polls))
        return check_loop(block, jump, to);
    return ww_go(block, to);
}

const ww_op *ww_run_jump(ww_block *block, const ww_op *op) {
    const ww_jump *jump = op->data;
    ww_count_block(block, jump);
    return transfer(block, op, jump->taken);
}

static void count_split(const ww_block *block, ww_tally *tally, uint32_t split_warps,
                        const ww_mask *taken) {
    if (split_warps && (!tally->divergent_warps || block->view.index < tally->sample_block)) {
        unsigned warp = __builtin_ctz(split_warps);
        tally->sample_block = block->view.index;
        tally->sample_warp = warp;
        tally->sample_lanes = block->active.lanes[warp];
        tally->sample_taken = taken->lanes[warp];
    }
    tally->divergent_warps += __builtin_popcount(split_warps);
}

WW_NOINLINE const ww_op *branch_by_lanes(ww_block *block, const ww_op *op, ww_tally *tally) {
    const ww_jump *jump = op->data;
    const uint32_t *predicate = ww_source_value(block, op, 0)->row;
    const ww_mask *active = &block->active;
    _Alignas(64) ww_mask taken, rest;
    uint32_t taken_warps =
        ww_simd_select_bits(taken.lanes, active->lanes, predicate, jump->invert, active->warps);
    uint32_t rest_warps =
        ww_simd_select_bits(rest.lanes, active->lanes, predicate, ~jump->invert, active->warps);
    if (!taken_warps || !rest_warps)
        return transfer(block, op, taken_warps ? jump->taken : jump->otherwise);
    taken.warps = taken_warps;
    rest.warps = rest_warps;
    if (tally)
        count_split(block, tally, taken_warps & rest_warps, &taken);

    bool taken_first = jump->taken < jump->otherwise;
    ww_groups_split(block, taken_first ? &taken : &rest, taken_first ? &rest : &taken,
                    WW_MAX(jump->taken, jump->otherwise));
    return transfer(block, op, WW_MIN(jump->taken, jump->otherwise));
}

WW_INLINE const ww_op *branch(ww_block *block, const ww_op *op, ww_tally *tally) {
    const ww_jump *jump = op->data;
    const ww_value *predicate = ww_source_value(block, op, 0);
    if (predicate->form != WW_FORM_UNIFORM)
        return branch_by_lanes(block, op, tally);
    return transfer(block, op,
                    (predicate->affine.term[0] ^ jump->invert) & 1 ? jump->taken : jump->otherwise);
}

const ww_op *ww_run_branch(ww_block *block, const ww_op *op) {
    return branch(block, op, ww_count_block(block, op->data));
}

const ww_op *ww_run_guard(ww_block *block, const ww_op *op) {
    return branch(block, op, NULL);
}

/* The sources are the index and the guard. */
static const ww_op *table_target(const ww_block *block, const ww_op *op, unsigned thread) {
    const ww_jump *jump = op->data;
    uint64_t index = ww_value_of_thread(block, ww_source_value(block, op, 0), thread);
    if (!ww_value_of_thread(block, ww_source_value(block, op, 1), thread))
        return jump->otherwise;
    return index < jump->table_count ? jump->table[index] : NULL;
}

const ww_op *ww_run_branch_table(ww_block *block, const ww_op *op) {
    ww_tally *tally = ww_count_block(block, op->data);
    uint32_t split_warps = 0;
    for (ww_mask left = block->active; left.warps;) {
        const ww_op *to = table_target(block, op, ww_mask_first(&left));
        if (!to)
            return ww_fail(block, op, WW_LAUNCH_TRAPPED, "a branch index is past its table");
        ww_mask same = {.warps = 0};
        WW_EACH_THREAD (thread, &left)
            if (table_target(block, op, thread) == to)
                ww_mask_add_thread(&same, thread);
        ww_mask_remove(&left, &same);
        count_split(block, tally, same.warps & left.warps & ~split_warps, &same);
        split_warps |= same.warps & left.warps;
        if (!left.warps) {
            block->active = same;
            ww_groups_activate(block);
            return transfer(block, op, to);
        }
        ww_groups_park(block, &same, to, WW_READY, 0);
    }
    __builtin_unreachable();
}

const ww_op *ww_run_finish(ww_block *block, const ww_op *op) {
    ww_count_block(block, op->data);
    return ww_groups_exit(block);
}
