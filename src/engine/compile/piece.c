/* Runs a piece: checks its sources, shows its loads and calls its code. */
#include "engine/compile/piece.h"

#include "engine/access.h"
#include "engine/compile/warming.h"

enum { FIRST_SCRATCH_ROW = 1 }; /* of the worker's staging, since writing a result uses row 0 */

_Static_assert(sizeof(ww_piece_scratch) <=
                   sizeof(uint64_t) * WW_MAX_THREADS * (WW_MAX_DESTINATIONS - FIRST_SCRATCH_ROW),
               "the slots fit in the staging rows");

WW_INLINE bool sources_suit(ww_block *block, const ww_piece *piece) {
    ww_value *values = block->values;
    unsigned wrong = 0;
    for (size_t i = 0; i < piece->uniforms.count; i++)
        wrong |= values[piece->uniforms.items[i]].form;
    for (size_t i = 0; i < piece->lanes.count; i++)
        wrong |= values[piece->lanes.items[i]].form ^ WW_FORM_LANES;
    for (size_t i = 0; !wrong && i < piece->rows.count; i++) {
        ww_value *value = &values[piece->rows.items[i]];
        wrong = value->spread;
        if (value->form != WW_FORM_LANES && !wrong && block->active.warps & ~value->filled_warps)
            ww_value_fill(block, value, block->active.warps);
    }
    return !wrong;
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
    for (size_t i = 0; i < piece->results.count; i++)
        ww_value_begin(block, piece->results.items[i], 0);

    piece->code(block->values, block->routes,
                ww_simd_half_warps(block->active.lanes, block->active.warps), block->active.lanes,
                scratch);
    for (size_t i = 0; i < piece->uniform_results.count; i++)
        ww_value_set_uniform(block, piece->uniform_results.items[i], scratch->slots[i][0]);
}

const ww_op *ww_piece_run(ww_block *block, const ww_op *op, const ww_piece *piece) {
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
