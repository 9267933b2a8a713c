/* Checks accesses against their windows and shows them to the observer. Every instruction that
 * touches memory comes through here.
 *
 * An affine address costs one check for the whole block; see route.h. Other addresses are checked
 * in SIMD against the window of the first lane, then of the first lane left over, and so on. */
#pragma once

#include "engine/lower.h"
#include "engine/value.h"

/* Moves the data for the lanes of `access`. A lane's bytes are at `origin` plus its offset, unless
 * the window is local memory. */
typedef void ww_mover(ww_block *block, const ww_access *access, uint8_t *origin, void *context);

/* Takes the modifiers that say how an access is ordered, and those that only steer caches. */
void ww_take_ordering(ww_lowering *lowering, ww_access_spec *spec);
ww_scope ww_take_scope(ww_lowering *lowering, ww_scope otherwise);
/* Numbers the access, and keeps it for the life of the kernel. */
ww_access_spec *ww_new_access(ww_lowering *lowering, ww_access_spec spec);

static inline void ww_attach_access(ww_op *op, const ww_access_spec *spec) {
    op->data = spec;
    op->access = spec->number;
}

/* The window that may hold this address, or NULL. The caller checks the bounds. */
const ww_window *ww_window_search(ww_block *block, const ww_access_spec *spec, uint64_t address);

/* Checks, shows and moves these lanes. Those that miss narrowly are reported, and go to stray.h.
 * False when the launch has failed. */
bool ww_access_lanes(ww_block *block, const ww_op *op, const ww_access_spec *spec,
                     const ww_mask *lanes, ww_lanes addresses, int64_t offset, ww_mover *move,
                     void *context);
/* One thread's checked range of shared, global or constant memory, not shown to the observer.
 * NULL when it has failed the launch. */
uint8_t *ww_access_range(ww_block *block, const ww_op *op, const ww_access_spec *spec,
                         unsigned thread, uint64_t address, uint64_t size_bytes);
/* Copy up to `size_bytes` at a generic address for one thread; return how many were in bounds. */
size_t ww_thread_read(ww_block *block, unsigned thread, uint64_t address, void *to,
                      size_t size_bytes);
size_t ww_thread_write(ww_block *block, unsigned thread, uint64_t address, const void *from,
                       size_t size_bytes);

/* Fills the memory if it is filled on demand, and tells the observer. */
void ww_access_show(ww_block *block, const ww_access *access);

WW_INLINE const ww_window *ww_window_of(ww_block *block, const ww_access_spec *spec,
                                        uint64_t address) {
    if (spec->space == WW_SPACE_SHARED) {
        uint64_t slot = address >> WW_SHARED_SLOT_SHIFT;
        return slot < block->shared_window_count ? &block->shared_windows[slot] : NULL;
    }
    const ww_window *cached = &block->worker->windows[spec->number % WW_WINDOW_CACHE];
    if (!ww_space_is_narrow(spec->space) && address - cached->address < cached->size_bytes &&
        (cached->space == WW_SPACE_GLOBAL || spec->kind == WW_ACCESS_LOAD))
        return cached;
    return ww_window_search(block, spec, address);
}

/* What an address as the instruction writes it has beyond its address in the window's space. */
WW_INLINE uint64_t ww_window_bias(const ww_access_spec *spec, const ww_window *window) {
    return spec->space == WW_SPACE_GENERIC ? ww_space_window(window->space) : 0;
}

/* Notes that the running threads look at memory that others may change. See check_polls. */
WW_INLINE void ww_note_poll(ww_block *block, const ww_op *op) {
    block->polled = true;
    block->poll_key += op->immediate + ww_value_of_thread(block, ww_source_value(block, op, 0),
                                                          ww_mask_first(&block->active));
}

WW_INLINE uint8_t *ww_access_origin(const ww_access *access) {
    return access->window->host - (access->window->address - access->origin);
}

ww_route *ww_route_make(ww_block *block, const ww_op *op, const ww_value *value);

/* How far an address is from the lowest that the route allows. */
WW_INLINE uint64_t ww_route_further(const ww_route *route, const ww_affine *address) {
    uint64_t further = address->term[0] - route->lowest.term[0];
    return route->narrow ? (uint32_t)further : further;
}

WW_INLINE bool ww_route_holds(const ww_block *block, const ww_op *op, const ww_route *route,
                              const ww_affine *address, size_t width_bytes) {
    uint64_t further = ww_route_further(route, address);
    return route->tag == block->route_tag + op->access && route->warps == block->active.warps &&
           further <= route->room_bytes && !(further & (width_bytes - 1)) &&
           ww_simd_same_tail(address, &route->lowest) &&
           (route->motion != WW_MOTION_LOCAL ||
            route->window.address + route->window.size_bytes == block->frame->local_end);
}

/* NULL unless the address is affine, and aligned and in one window for every lane of the active
 * warps. */
WW_INLINE ww_route *ww_route_of(ww_block *block, const ww_op *op, size_t width_bytes) {
    const ww_value *address = ww_source_value(block, op, 0);
    ww_route *route = &block->routes[op->access % WW_ROUTES];
    if (address->form == WW_FORM_LANES)
        return NULL;
    if (__builtin_expect(ww_route_holds(block, op, route, &address->affine, width_bytes), 1))
        return route;
    return ww_route_make(block, op, address);
}

WW_INLINE void ww_route_show(ww_block *block, const ww_op *op, ww_route *route) {
    const ww_affine *address = &ww_source_value(block, op, 0)->affine;
    ww_notes *notes = &route->notes;
    uint32_t to_offset = route->lowest_offset - route->lowest.term[0];
    uint32_t offset = address->term[0] + to_offset;
    route->access.affine.term = address->term + (ww_affine){{to_offset}}.term;
    if (notes->quiet_phases >> offset % 32 & 1 && notes->quiet_lanes_key == block->active_key &&
        !block->view.shows_all) {
        ++*notes->quiet_count;
        return;
    }
    route->access.lanes_key = block->active_key;
    if (__builtin_expect(route->special, 0))
        ww_access_show(block, &route->access);
    else
        block->observer->access(block->observer, &block->view, &route->access);
}

/* Shows an access that has a route, and returns that. */
WW_INLINE const ww_route *ww_access_affine(ww_block *block, const ww_op *op, size_t width_bytes) {
    ww_route *route = ww_route_of(block, op, width_bytes);
    if (route)
        ww_route_show(block, op, route);
    return route;
}
