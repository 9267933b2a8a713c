/* Runs a piece: checks its sources, shows its loads and calls its code. */
#include "engine/compile/piece.h"

#include "engine/access.h"
#include "engine/compile/warming.h"

#include <stdatomic.h>

enum { FIRST_SCRATCH_ROW = 1 }; /* of the worker's staging, since writing a result uses row 0 */

_Static_assert(sizeof(ww_piece_scratch) <=
                   sizeof(uint64_t) * WW_MAX_THREADS * (WW_MAX_DESTINATIONS - FIRST_SCRATCH_ROW),
               "the slots fit in the staging rows");

WW_INLINE bool sources_suit(ww_block *block, const ww_piece *piece) {
    for (const ww_piece_source *source = piece->sources.items, *end = source + piece->sources.count;
         source != end; source++) {
        ww_value *value = &block->values[source->reg];
        if (__builtin_expect(value->form == source->form, 1))
            continue;
        if (!source->can_fill || value->spread)
            return false;
        if (block->active.warps & ~value->filled_warps)
            ww_value_fill(block, value, block->active.warps);
    }
    return true;
}

static void ignore_access(ww_observer *observer, const ww_block_view *block,
                          const ww_access *access) {
    (void)observer, (void)block, (void)access;
}

/* Runs operations one by one after all, when their loads have already been shown. */
WW_NOINLINE const ww_op *catch_up(ww_block *block, const ww_op *op, const ww_op *end) {
    ww_observer deaf = {.access = ignore_access}, *observer = block->observer;
    bool showed_all = block->view.shows_all;
    block->observer = observer ? &deaf : NULL;
    block->view.shows_all = true;
    while (op != end)
        op = ww_plain_handler(op)(block, op);
    block->observer = observer;
    block->view.shows_all = showed_all;
    return op;
}

WW_INLINE void compute(ww_block *block, const ww_piece *piece, ww_piece_scratch *scratch) {
    for (const ww_reg *reg = piece->results.items, *end = reg + piece->results.count; reg != end;
         reg++)
        if (block->values[*reg].form != WW_FORM_LANES)
            ww_value_begin(block, *reg, 0);

    piece->code(block->values, block->routes,
                ww_simd_half_warps(block->active.lanes, block->active.warps), block->active.lanes,
                scratch);
    for (size_t i = 0; i < piece->uniform_results.count; i++)
        ww_value_set_uniform(block, piece->uniform_results.items[i], scratch->slots[i][0]);
}

/* Returns the next operation, or `op` when the piece does not suit. */
WW_INLINE const ww_op *run_piece(ww_block *block, const ww_op *op, const ww_piece *piece) {
    ww_piece_scratch *scratch = (void *)block->worker->staging[FIRST_SCRATCH_ROW];
    if (!sources_suit(block, piece))
        return op;
    for (size_t i = 0; i < piece->loads.count; i++) {
        const ww_piece_load *load = &piece->loads.items[i];
        ww_route *route = ww_route_of(block, load->op, load->width_bytes);
        if (!route || !(load->motions >> route->motion & 1))
            return catch_up(block, op, load->op);
        ww_route_show(block, load->op, route);
        scratch->thread_zero[i] =
            route->origin + route->lowest_offset +
            ww_route_further(route, &ww_source_value(block, load->op, 0)->affine);
        if (__builtin_expect(block->traced, 0))
            return catch_up(block, op, load->op + 1);
    }
    compute(block, piece, scratch);
    return piece->end;
}

/* Counts a pass that no piece served whole. Workers may lose each other's counts. */
static const ww_op *miss(ww_head *head, const ww_op *next) {
    uint32_t left = atomic_load_explicit(&head->passes_left, memory_order_relaxed);
    if (left)
        atomic_store_explicit(&head->passes_left, left - 1, memory_order_relaxed);
    return next;
}

const ww_op *ww_run_head(ww_block *block, const ww_op *op) {
    ww_head *head = __atomic_load_n(&op->head, __ATOMIC_ACQUIRE);
    if (block->traced || !block->fast)
        return head->plain(block, op);
    if (!head->passes_left && head->watches_left)
        return ww_watch_and_compile(block, op, head);
    for (const ww_piece *piece = head->piece; piece; piece = piece->other) {
        const ww_op *next = run_piece(block, op, piece);
        if (next != op)
            return next == piece->end ? next : miss(head, next);
    }
    return miss(head, head->plain(block, op));
}
