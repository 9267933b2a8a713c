/* Works out the route of an affine access that has none. */
#include "engine/access.h"

static ww_motion motion_of(const ww_route *route, const ww_affine *address) {
    const ww_access_spec *spec = route->access.spec;
    const ww_pattern *pattern = &route->pattern;
    if (route->window.space == WW_SPACE_LOCAL)
        return WW_MOTION_LOCAL;
    if (!(uint32_t)(address->term[1] | address->term[2] | address->term[3]))
        return WW_MOTION_UNIFORM;
    if (pattern->sweep.low < INT32_MIN / 2 || pattern->sweep.high > INT32_MAX / 2)
        return WW_MOTION_SCATTERED; /* so that the others have signed offsets */
    if (pattern->is_linear && (uint32_t)address->term[1] == spec->width_bytes)
        return WW_MOTION_LINEAR;
    return pattern->run_step == spec->width_bytes ? WW_MOTION_RUNS
           : pattern->run_step == 0               ? WW_MOTION_BROADCAST
                                                  : WW_MOTION_SCATTERED;
}

static void describe(ww_route *route, ww_block *block, const ww_op *op, const ww_window *window) {
    const ww_access_spec *spec = op->data;
    const ww_region *region = window->region;
    route->window = *window;
    route->notes = (ww_notes){0};
    route->access = (ww_access){.spec = spec,
                                .op = op,
                                .window = window->variable ? window : &route->window,
                                .lanes = &block->active,
                                .origin = window->address & ~127ULL,
                                .pattern = &route->pattern,
                                .notes = &route->notes};
    route->origin = ww_access_origin(&route->access);

    route->global = region != NULL;
    route->special = !block->observer || (region && (region->fill || spec->order != WW_ORDER_WEAK));
}

ww_route *ww_route_make(ww_block *block, const ww_op *op, const ww_value *value) {
    const ww_access_spec *spec = op->data;
    const ww_affine *address = &value->affine;
    bool narrow = value->class == WW_CLASS_32;
    if (!block->fast || (!narrow && !ww_affine_is_short(address)))
        return NULL;
    ww_sweep sweep = ww_sweep_of(address, ww_active_box(block));
    uint64_t base = address->term[0] + op->immediate, first = base + sweep.low;
    first = narrow ? (uint32_t)first : first;
    const ww_window *window = ww_window_of(block, spec, first);
    if (!window ||
        (base | address->term[1] | address->term[2] | address->term[3]) & (spec->width_bytes - 1))
        return NULL;
    uint64_t start = first - ww_window_bias(spec, window) - window->address;
    uint64_t size_bytes = sweep.high - sweep.low + spec->width_bytes;
    if (start >= window->size_bytes || start + size_bytes > window->size_bytes)
        return NULL;

    ww_route *route = &block->routes[op->access % WW_ROUTES];
    uint64_t before_bytes = start & -(uint64_t)spec->width_bytes;
    describe(route, block, op, window);
    ww_pattern_fill(&route->pattern, address, &block->geometry, sweep);
    route->lowest = (ww_affine){address->term - (ww_affine){{before_bytes}}.term};
    route->lowest_offset = (int32_t)(route->lowest.term[0] + op->immediate - route->access.origin);
    route->room_bytes = window->size_bytes - start - size_bytes + before_bytes;
    route->tag = block->route_tag + op->access;
    route->warps = block->active.warps;
    route->narrow = narrow;
    route->motion = motion_of(route, address);
    return route;
}
