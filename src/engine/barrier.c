/* The sixteen barriers of a block. A warp has arrived when all its live lanes have, and a barrier
 * completes when enough warps have: by default, all that have a live lane. */
#include "engine/decoder.h"
#include "engine/groups.h"
#include "engine/value.h"
#include "engine/warp_sync.h"

#include <string.h>

enum { SYNC, ARRIVE, REDUCE };
enum { POPULATION, ALL, ANY };
enum { ID, THREAD_COUNT, VOTE }; /* the sources */

static uint64_t source_of(const ww_block *block, const ww_op *op, unsigned source,
                          unsigned thread) {
    return ww_value_of_thread(block, ww_source_value(block, op, source), thread);
}

static bool complete(ww_block *block, unsigned id) {
    ww_barrier *barrier = &block->barriers[id];
    ww_mask arrived = {.warps = 0};
    WW_EACH_BIT (warp, barrier->arrived.warps)
        if (!(ww_mask_lanes(&block->live, warp) & ~barrier->arrived.lanes[warp]))
            ww_mask_set(&arrived, warp, barrier->arrived.lanes[warp]);
    bool enough =
        barrier->expected_threads &&
        (uint32_t)__builtin_popcount(arrived.warps) * WW_WARP_LANES >= barrier->expected_threads;
    if (!arrived.warps || (!enough && block->live.warps & ~arrived.warps))
        return false;

    ww_mask waited = {.warps = 0};
    for (size_t i = 0; i < block->groups.count; i++) {
        ww_group *group = &block->groups.items[i];
        if (group->state == WW_AT_BARRIER && group->barrier == id) {
            ww_mask_add(&waited, &group->threads);
            group->state = WW_READY;
            group->barrier = 0;
        }
    }
    ww_sync_kind kind = ww_mask_count(&waited) == block->live_count ? WW_SYNC_BLOCK : WW_SYNC_GROUP;
    ww_notify_sync(block, (ww_sync){.kind = kind, .site = barrier->site, .threads = &waited});
    *barrier = (ww_barrier){.final_votes = barrier->votes, .final_voters = barrier->voters};
    return true;
}

bool ww_barriers_release(ww_block *block) {
    bool released = false;
    WW_EACH_BIT (id, block->used_barriers)
        released |= complete(block, id);
    return released;
}

/* The active threads that name the same barrier as the first; the others come back to `op`. */
static unsigned keep_one_barrier(ww_block *block, const ww_op *op) {
    unsigned id = source_of(block, op, ID, ww_mask_first(&block->active));
    ww_mask others = {.warps = 0};
    if (ww_source_value(block, op, ID)->form != WW_FORM_UNIFORM)
        WW_EACH_THREAD (thread, &block->active)
            if (source_of(block, op, ID, thread) != id)
                ww_mask_add_thread(&others, thread);
    if (others.warps) {
        ww_groups_park(block, &others, op, WW_READY, 0);
        ww_mask_remove(&block->active, &others);
    }
    return id;
}

static const ww_op *arrive(ww_block *block, const ww_op *op) {
    unsigned id = keep_one_barrier(block, op);
    if (id >= WW_BARRIERS)
        return ww_fail(block, op, WW_LAUNCH_TRAPPED, "there is no barrier %u", id);
    ww_barrier *barrier = &block->barriers[id];
    block->used_barriers |= 1U << id;
    block->view.shows_all = true;
    barrier->site = op->site;
    barrier->expected_threads = source_of(block, op, THREAD_COUNT, ww_mask_first(&block->active));
    ww_mask_add(&barrier->arrived, &block->active);
    if (op->immediate == ARRIVE)
        ww_notify_sync(
            block, (ww_sync){.kind = WW_SYNC_ARRIVE, .site = op->site, .threads = &block->active});
    if (op->immediate == REDUCE) {
        ww_lanes votes = ww_read(block, op, VOTE);
        WW_EACH_BIT (warp, block->active.warps) {
            uint32_t lanes = block->active.lanes[warp];
            barrier->votes +=
                __builtin_popcount(*(const uint32_t *)ww_warp_of(votes, warp) & lanes);
            barrier->voters += __builtin_popcount(lanes);
        }
    }
    ww_groups_park(block, &block->active, op + 1,
                   op->immediate == ARRIVE ? WW_READY : WW_AT_BARRIER,
                   op->immediate == ARRIVE ? 0 : id);
    complete(block, id);
    return ww_groups_next(block);
}

/* __syncthreads(), which all threads usually reach together. It has `data` when they must. */
static const ww_op *run_block_barrier(ww_block *block, const ww_op *op) {
    if (op->data && block->active_count != block->geometry.thread_count)
        ww_notify_wait(block, (ww_wait){.kind = WW_WAIT_BARRIER, .op = op});
    if (block->active_count != block->live_count || !block->fast)
        return arrive(block, op);
    ww_notify_sync(block,
                   (ww_sync){.kind = WW_SYNC_BLOCK, .site = op->site, .threads = &block->active});
    return op + 1;
}

static const ww_op *run_barrier_result(ww_block *block, const ww_op *op) {
    ww_lanes ids = ww_read(block, op, ID);
    uint32_t *row = ww_write_begin(block, op, 0);
    WW_EACH_BIT (warp, block->active.warps) {
        uint32_t id =
            ((const uint32_t *)ww_warp_of(ids, warp))[__builtin_ctz(block->active.lanes[warp])];
        const ww_barrier *barrier = &block->barriers[id % WW_BARRIERS];
        for (size_t lane = 0; op->immediate == POPULATION && lane < WW_WARP_LANES; lane++)
            row[(size_t)warp * WW_WARP_LANES + lane] = barrier->final_votes;
        if (op->immediate != POPULATION)
            row[warp] = -(op->immediate == ALL ? barrier->final_votes == barrier->final_voters
                                               : barrier->final_votes > 0);
    }
    ww_write_end(block, op, 0);
    return op + 1;
}

bool ww_lower_barrier(ww_lowering *l, const ww_ptx_instruction *in) {
    int kind = ww_take_choice(l, "sync arrive red"), reduction = ww_take_choice(l, "popc and or");
    if (ww_take(l, "warp")) {
        ww_emit_warp_barrier(l, ww_source(l, ww_operand(l, 0), WW_TYPE_B32));
        return kind == SYNC;
    }
    if (ww_take(l, "cluster"))
        return ww_refuse(l, "thread block clusters are not implemented");
    ww_take(l, "cta");
    bool aligned = ww_take(l, "aligned") || !strcmp(in->opcode, "bar");
    unsigned first = kind == REDUCE;
    bool counted = in->operand_count > 1 + 2 * first;
    ww_reg src[] = {ww_source(l, ww_operand(l, first), WW_TYPE_U32),
                    counted ? ww_source(l, ww_operand(l, first + 1), WW_TYPE_U32)
                            : ww_constant(l, WW_CLASS_32, 0),
                    kind == REDUCE ? ww_source(l, ww_operand(l, 2 + counted), WW_TYPE_PRED) : 0};
    bool plain = kind == SYNC && !counted && ww_operand(l, 0)->kind == WW_OPERAND_INTEGER;
    ww_emit(l, plain ? run_block_barrier : arrive, NULL, 0, src, 2 + first)->immediate = kind;
    ww_last_draft(l)->op.data = aligned && plain ? in : NULL;
    ww_last_draft(l)->stop = ww_last_draft(l)->stop_after = true;
    if (kind == REDUCE) {
        ww_reg dst = ww_destination(l, ww_operand(l, 0),
                                    reduction == POPULATION ? WW_TYPE_U32 : WW_TYPE_PRED);
        ww_emit(l, run_barrier_result, &dst, 1, src, 1)->immediate = reduction;
    }
    return kind >= 0 && (reduction >= 0) == (kind == REDUCE);
}
