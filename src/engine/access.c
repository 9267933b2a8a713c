/* Finds windows, and checks addresses that are not affine. */
#include "engine/access.h"

#include "engine/decoder.h"
#include "engine/fault.h"
#include "engine/simd.h"
#include "engine/stray.h"

/* Offsets have 32 bits, so a larger region is seen through a window this far to each side. */
#define WINDOW_REACH_BYTES (3ULL << 29)

enum { COMPACT_BYTES = 128 << 10, FILL_LINE_BYTES = 4096 };

ww_scope ww_take_scope(ww_lowering *l, ww_scope otherwise) {
    int scope = ww_take_choice(l, "cta cluster gpu sys");
    return scope < 0 ? otherwise : (ww_scope)scope;
}

void ww_take_ordering(ww_lowering *l, ww_access_spec *spec) {
    int order = ww_take_choice(l, "weak volatile relaxed acquire release acq_rel");
    if (order >= 0)
        spec->order = order;
    spec->scope =
        ww_take_scope(l, spec->order == WW_ORDER_VOLATILE ? WW_SCOPE_SYSTEM : WW_SCOPE_GPU);
    while (ww_take_choice(l, "cg cv mmio L1::no_allocate") >= 0)
        spec->skips_l1 = true;
    while (ww_take_choice(l, "ca cs lu wb wt nc L1::evict_normal L1::evict_unchanged "
                             "L1::evict_first L1::evict_last L2::evict_normal L2::evict_first "
                             "L2::evict_last L2::cache_hint L2::64B L2::128B L2::256B") >= 0)
        continue;
}

ww_access_spec *ww_new_access(ww_lowering *l, ww_access_spec spec) {
    spec.site = l->site;
    spec.number = l->decoder->kernel->code->accesses.count;
    ww_access_spec *kept = ww_arena_copy(l->decoder->arena, &spec, sizeof spec);
    WW_PUSH(l->decoder->arena, &l->decoder->kernel->code->accesses, kept);
    return kept;
}

static const ww_window *region_window(ww_block *block, const ww_access_spec *spec,
                                      uint64_t address) {
    ww_region *region = ww_memory_find(block->view.memory, address);
    if (!region || (region->kind == WW_REGION_CONSTANT && spec->kind != WW_ACCESS_LOAD))
        return NULL;
    uint64_t first = region->address, end = first + region->size_bytes;
    if (region->size_bytes > 2 * WINDOW_REACH_BYTES) {
        uint64_t middle = address & ~4095ULL;
        first = address - first > WINDOW_REACH_BYTES + 4096 ? middle - WINDOW_REACH_BYTES : first;
        end = WW_MIN(end, middle + WINDOW_REACH_BYTES);
    }
    ww_window *window = &block->worker->windows[spec->number % WW_WINDOW_CACHE];
    *window =
        (ww_window){.space = region->kind == WW_REGION_CONSTANT ? WW_SPACE_CONST : WW_SPACE_GLOBAL,
                    .address = first,
                    .size_bytes = end - first,
                    .host = region->host + (first - region->address),
                    .region = region};
    return window;
}

const ww_window *ww_window_search(ww_block *block, const ww_access_spec *spec, uint64_t address) {
    uint32_t slot = (uint32_t)address >> WW_SHARED_SLOT_SHIFT;
    switch (spec->space == WW_SPACE_GENERIC ? ww_space_of_generic(address) : spec->space) {
    case WW_SPACE_SHARED:
        return slot < block->shared_window_count ? &block->shared_windows[slot] : NULL;
    case WW_SPACE_LOCAL:
        block->local_window =
            (ww_window){.space = WW_SPACE_LOCAL,
                        .address = WW_FIRST_LOCAL_ADDRESS,
                        .size_bytes = block->frame->local_end - WW_FIRST_LOCAL_ADDRESS,
                        .host = (uint8_t *)block->local + WW_FIRST_LOCAL_ADDRESS};
        return spec->kind == WW_ACCESS_ATOMIC ? NULL : &block->local_window;
    case WW_SPACE_PARAM:
        return spec->kind == WW_ACCESS_LOAD ? &block->parameter_window : NULL;
    default:
        return region_window(block, spec, address);
    }
}

static void fill(const ww_window *window, ww_access_kind kind, uint64_t address,
                 uint64_t size_bytes) {
    ww_region *region = window->region;
    if (region && region->fill)
        region->fill(region, address - region->address, size_bytes,
                     (kind != WW_ACCESS_STORE ? WW_USE_READ : 0) |
                         (kind != WW_ACCESS_LOAD ? WW_USE_WRITE : 0));
}

/* Asks once for an affine access that is compact, and else once for each run of close lanes. */
static void fill_access(const ww_block *block, const ww_access *access) {
    const ww_access_spec *spec = access->spec;
    const ww_pattern *pattern = access->offsets ? NULL : access->pattern;
    if (pattern && pattern->sweep.high - pattern->sweep.low <= COMPACT_BYTES) {
        uint32_t first = access->affine.term[0] + pattern->sweep.low;
        fill(access->window, spec->kind, access->origin + first,
             pattern->sweep.high - pattern->sweep.low + spec->width_bytes);
        return;
    }
    uint64_t last_line = UINT64_MAX;
    WW_EACH_THREAD (thread, access->lanes) {
        uint64_t address = access->origin + ww_access_offset(access, &block->geometry, thread);
        uint64_t start = WW_MAX(address & -(uint64_t)FILL_LINE_BYTES, access->window->address);
        if (address / FILL_LINE_BYTES != last_line)
            fill(access->window, spec->kind, start,
                 WW_MIN(FILL_LINE_BYTES - start % FILL_LINE_BYTES,
                        access->window->address + access->window->size_bytes - start));
        last_line = address / FILL_LINE_BYTES;
    }
}

void ww_access_show(ww_block *block, const ww_access *access) {
    ww_region *region = access->window->region;
    if (region && __builtin_expect(access->spec->order != WW_ORDER_WEAK, 0))
        block->patient |= region->address == (uintptr_t)region->host;
    if (region && __builtin_expect(region->fill != NULL, 0))
        fill_access(block, access);
    if (block->observer)
        block->observer->access(block->observer, &block->view, access);
    else if (region && access->spec->kind != WW_ACCESS_LOAD)
        ww_memory_mark_written(region, 0, region->size_bytes); /* nobody watches which part */
}

/* How many bytes of the window lie at and after the address. */
static uint64_t room_at(const ww_access_spec *spec, const ww_window *window, uint64_t address) {
    uint64_t start = window ? address - ww_window_bias(spec, window) - window->address : 0;
    return window && start < window->size_bytes ? window->size_bytes - start : 0;
}

/* Which lanes are good: `start` is the window's start as the register would hold it, `last` the
 * greatest valid distance from it, and `phase` its distance from the origin. */
typedef struct {
    uint64_t start;
    uint32_t last, phase, misaligned_bits;
} bounds;

WW_INLINE uint32_t check_warp(uint32_t *restrict offsets, const void *restrict addresses, bool wide,
                              bounds b) {
    uint32_t bad[WW_WARP_LANES];
    for (int lane = 0; lane < WW_WARP_LANES; lane++) {
        uint64_t distance = wide ? ((const uint64_t *)addresses)[lane] - b.start
                                 : ((const uint32_t *)addresses)[lane] - (uint32_t)b.start;
        uint32_t low = distance, high = distance >> 32;
        offsets[lane] = low + b.phase;
        bad[lane] = (low ^ WW_MIN(low, b.last)) | high | (offsets[lane] & b.misaligned_bits);
    }
    return ww_simd_test(bad, UINT32_MAX);
}

/* Finds the lanes' offsets in the window, and those of the lanes that are not good there. */
WW_INLINE void check_lanes(ww_block *block, bounds b, bool wide, ww_lanes addresses,
                           const ww_mask *lanes, ww_mask *bad) {
    uint32_t *offsets = block->worker->offsets, warps = 0;
    WW_EACH_BIT (warp, lanes->warps) {
        uint32_t found = lanes->lanes[warp] & check_warp(offsets + (size_t)warp * WW_WARP_LANES,
                                                         ww_warp_of(addresses, warp), wide, b);
        bad->lanes[warp] = found;
        warps |= (uint32_t)(found != 0) << warp;
    }
    bad->warps = warps;
}

static bounds bounds_in(const ww_window *window, const ww_access_spec *spec, int64_t offset) {
    return (bounds){.start = window->address + ww_window_bias(spec, window) - offset,
                    .last = window->size_bytes - spec->width_bytes,
                    .phase = window->address % 128,
                    .misaligned_bits = spec->width_bytes - 1};
}

static uint64_t address_of_thread(const ww_access_spec *spec, ww_lanes addresses, int64_t offset,
                                  unsigned thread) {
    const void *warp = ww_warp_of(addresses, thread / WW_WARP_LANES);
    if (ww_space_is_narrow(spec->space))
        return (uint32_t)(((const uint32_t *)warp)[thread % WW_WARP_LANES] + offset);
    return ((const uint64_t *)warp)[thread % WW_WARP_LANES] + offset;
}

static bool miss(ww_block *block, ww_access access, unsigned thread, uint64_t address,
                 ww_mover *move, void *context) {
    static const ww_window no_window = {.space = WW_SPACE_GLOBAL};
    bool ok = ww_raise_fault(block, access.op, access.spec, thread, address,
                             access.spec->width_bytes, false);
    ww_mask alone = {.warps = 0};
    ww_mask_add_thread(&alone, thread);
    block->worker->offsets[thread] = 0;
    access.window = &no_window;
    access.lanes = &alone;
    ww_move_stray(block, &access, thread, address, move, context);
    return ok;
}

bool ww_access_lanes(ww_block *block, const ww_op *op, const ww_access_spec *spec,
                     const ww_mask *lanes, ww_lanes addresses, int64_t offset, ww_mover *move,
                     void *context) {
    ww_mask left, bad, piece;
    ww_access access = {.spec = spec, .offsets = block->worker->offsets, .op = op};
    bool ok = true;
    for (; lanes->warps; lanes = &left) {
        unsigned thread = ww_mask_first(lanes);
        uint64_t address = address_of_thread(spec, addresses, offset, thread);
        access.window = ww_window_of(block, spec, address);
        if (room_at(spec, access.window, address) < spec->width_bytes ||
            address & (spec->width_bytes - 1)) {
            ok &= miss(block, access, thread, address, move, context);
            left = *lanes;
            ww_mask_set(&left, thread / WW_WARP_LANES,
                        left.lanes[thread / WW_WARP_LANES] & ~(1U << thread % WW_WARP_LANES));
            continue;
        }
        if (ww_space_is_narrow(spec->space))
            check_lanes(block, bounds_in(access.window, spec, offset), false, addresses, lanes,
                        &bad);
        else
            check_lanes(block, bounds_in(access.window, spec, offset), true, addresses, lanes,
                        &bad);
        access.lanes = bad.warps ? &piece : lanes;
        if (bad.warps) {
            piece = *lanes;
            ww_mask_remove(&piece, &bad);
            left = bad;
        }
        access.origin = access.window->address & ~127ULL;
        ww_access_show(block, &access);
        move(block, &access, ww_access_origin(&access), context);
        if (!bad.warps)
            break;
        access.repeated_warps |= piece.warps;
    }
    return ok;
}

uint8_t *ww_access_range(ww_block *block, const ww_op *op, const ww_access_spec *spec,
                         unsigned thread, uint64_t address, uint64_t size_bytes) {
    const ww_window *window = ww_window_of(block, spec, address);
    uint64_t room = room_at(spec, window, address);
    if (!room || room < size_bytes || window->space == WW_SPACE_LOCAL ||
        address % spec->width_bytes) {
        ww_raise_fault(block, op, spec, thread, address, size_bytes, true);
        return NULL;
    }
    fill(window, spec->kind, address, size_bytes);
    return window->host + (window->size_bytes - room);
}

static size_t copy_for_thread(ww_block *block, ww_access_kind kind, unsigned thread,
                              uint64_t address, uint8_t *bytes, size_t size_bytes) {
    const ww_access_spec spec = {.kind = kind, .space = WW_SPACE_GENERIC};
    const ww_window *window = ww_window_of(block, &spec, address);
    uint64_t room = room_at(&spec, window, address), count = WW_MIN(room, size_bytes);
    if (count)
        fill(window, kind, address, count);
    if (count && window->region && kind == WW_ACCESS_STORE)
        ww_memory_mark_written(window->region, address - window->region->address, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t local = address + i;
        uint8_t *at = window->space == WW_SPACE_LOCAL
                          ? (uint8_t *)(ww_local_row(block, local) + thread) + local % 4
                          : window->host + (window->size_bytes - room) + i;
        *(kind == WW_ACCESS_LOAD ? &bytes[i] : at) = kind == WW_ACCESS_LOAD ? *at : bytes[i];
    }
    return count;
}

size_t ww_thread_read(ww_block *block, unsigned thread, uint64_t address, void *to,
                      size_t size_bytes) {
    return copy_for_thread(block, WW_ACCESS_LOAD, thread, address, to, size_bytes);
}

size_t ww_thread_write(ww_block *block, unsigned thread, uint64_t address, const void *from,
                       size_t size_bytes) {
    return copy_for_thread(block, WW_ACCESS_STORE, thread, address, (uint8_t *)from, size_bytes);
}
