/* Marks what stores write, and taints what loads find unwritten. A buffer that is wholly written
 * costs one comparison, and contiguous lanes one vector a half-warp. See also shared_memo.h. */
#include "analysis/unwritten.h"

#include "engine/pattern.h"

#include <stdatomic.h>
#include <string.h>

enum {
    HALF_WARP = WW_WARP_LANES / 2,
    BLOCKS_PER_ADVANCE = 64,
    MAX_GAP_BYTES = 512,
    LEAST_ROW_BYTES = 128
};

/* The buffer under an access. A lane's offset in it is `shift` plus its offset in the access. */
typedef struct {
    ww_written *written;
    uint8_t *states;
    uint64_t shift;
    ww_shared_state *shared; /* NULL for global memory */
} buffer;

void ww_unwritten_begin(ww_block *block) {
    ww_tainting *state = block->view.durable;
    if (!state) {
        state = block->view.durable = WW_NEW(&block->arena, ww_tainting, 1);
        state->shared = WW_NEW(&block->arena, ww_shared_state, block->shared_window_count);
        state->memo = block->shared_window_count ? WW_NEW(&block->arena, ww_shared_memo, 1) : NULL;
        for (uint32_t i = 0; i < block->shared_window_count; i++)
            state->shared[i].written.states = ww_arena_alloc(
                &block->arena, block->shared_windows[i].size_bytes / 4 + WW_WRITTEN_SLACK);
    }
    state->generation++;
    state->origin_count = 1;
    state->taint_count = 0;
    if (state->memo)
        state->memo->epoch++;
    for (uint32_t i = 0; i < block->shared_window_count; i++) {
        const ww_window *window = &block->shared_windows[i];
        state->shared[i].history = WW_HISTORY_EMPTY;
        /* What the system reserves is the libraries' to manage. */
        atomic_init(&state->shared[i].written.prefix_bytes,
                    window->variable->name ? 0 : window->size_bytes);
        memset(state->shared[i].written.states, 0, window->size_bytes / 4 + 1);
    }
}

static inline bool is_run_written(const uint8_t *states, size_t count) {
    uint64_t wrong = 0, eight;
    for (size_t i = 0; i < count; i += sizeof eight) {
        memcpy(&eight, states + i, sizeof eight);
        wrong |= eight ^ WW_WORD_WRITTEN * 0x0101010101010101ULL;
    }
    return !wrong;
}

/* Deals with the full warps of an affine access that are contiguous, or broadcast from a written
 * word, and returns the other warps. */
static inline __attribute__((always_inline)) uint32_t
handle_runs(const ww_block *block, const ww_access *access, buffer b, bool stores, size_t width) {
    uint32_t step = access->pattern->run_step, base = access->affine.term[0],
             left = access->lanes->warps;
    if ((step != width && (step || stores)) || b.shift % 4)
        return left;
    const uint32_t *starts = access->pattern->at_half_warp;
    WW_EACH_BIT (warp, left & ~(stores ? block->partial_warps : block->geometry.ragged_warp)) {
        bool done = true;
        for (size_t half = 2 * (size_t)warp; half < 2 * (size_t)warp + 2; half++) {
            uint8_t *states = b.states + (b.shift + (base + starts[half])) / 4;
            if (stores)
                memset(states, WW_WORD_WRITTEN, HALF_WARP * width / 4);
            else
                done &= step ? is_run_written(states, HALF_WARP * width / 4)
                             : width == 4 && *states == WW_WORD_WRITTEN;
        }
        left ^= (uint32_t)done << warp;
    }
    return left;
}

static uint32_t irregular_warps(const ww_block *block, const ww_access *access, buffer b,
                                bool stores) {
    uint32_t width = access->offsets ? 0 : access->spec->width_bytes;
    if (width == 4)
        return stores ? handle_runs(block, access, b, true, 4)
                      : handle_runs(block, access, b, false, 4);
    return width > 4 ? handle_runs(block, access, b, stores, width) : access->lanes->warps;
}

/* `width` is a constant. */
WW_INLINE void mark_lanes(const ww_mask *lanes, uint32_t warps, const uint32_t *offsets, buffer b,
                          uint32_t width) {
    WW_EACH_BIT (warp, warps) {
        const uint32_t *row = offsets + (size_t)warp * WW_WARP_LANES;
        WW_EACH_BIT (lane, lanes->lanes[warp]) {
            uint64_t offset = b.shift + row[lane];
            uint8_t *state = &b.states[offset / 4], bytes = ((1U << width % 4) - 1) << offset % 4;
            if (width >= 4)
                memset(state, WW_WORD_WRITTEN, width / 4);
            else if (b.shared)
                *state = (*state & WW_WORD_WRITTEN) | bytes;
            else if (~*state & bytes)
                __atomic_fetch_or(state, bytes, __ATOMIC_RELAXED);
        }
    }
}

static void mark(ww_block *block, const ww_access *access, buffer b) {
    uint32_t warps = irregular_warps(block, access, b, true), width = access->spec->width_bytes;
    _Alignas(64) uint32_t row[WW_MAX_THREADS];
    const uint32_t *offsets =
        warps ? ww_access_offsets(access, &block->geometry, warps, row) : NULL;
    if (width == 4)
        mark_lanes(access->lanes, warps, offsets, b, 4);
    else if (width == 8)
        mark_lanes(access->lanes, warps, offsets, b, 8);
    else
        mark_lanes(access->lanes, warps, offsets, b, width);
    if (!b.shared && !b.written->touched)
        b.written->touched = true;
}

/* The gap after the last row is told from a buffer that was filled short by the gaps before it. */
static bool ends_row(buffer b, uint64_t offset, uint64_t size_bytes) {
    uint64_t start = offset & ~3ULL;
    while (start >= 4 && offset - start < MAX_GAP_BYTES && !ww_written_any(b.written, start - 4, 4))
        start -= 4;
    for (uint64_t back = 4; back <= LEAST_ROW_BYTES; back += 4)
        if (back > start || !ww_written_any(b.written, start - back, 4))
            return false;
    if (size_bytes - offset <= MAX_GAP_BYTES)
        return b.written->prefix_bytes < start;
    return ww_written_any(b.written, offset, MAX_GAP_BYTES);
}

/* A copy of a buffer that nothing has written is a mistake; a copy of part of one may be padding.
 */
static unsigned origin_of(ww_block *block, const ww_access *access, buffer b, unsigned thread,
                          uint64_t offset) {
    uint64_t start = b.shift + ww_access_offset(access, &block->geometry, thread);
    if (b.shared && b.states[offset / 4] >> WW_ORIGIN_SHIFT)
        return b.states[offset / 4] >> WW_ORIGIN_SHIFT;
    ww_origin origin = {
        ww_fault_at(WW_FAULT_UNINITIALIZED, access->spec->site, &block->view, thread),
        b.shared ? !ww_written_any(b.written, start, access->spec->width_bytes)
                 : !b.written->touched,
        !b.shared && ends_row(b, offset, access->window->region->size_bytes)};
    origin.load.access = access->spec->kind;
    origin.load.space = access->window->space;
    origin.load.width_bytes = access->spec->width_bytes;
    origin.load.address = access->origin + (start - b.shift);
    origin.load.nearest = ww_buffer_of(access->window);
    return ww_origin_number(block->view.durable, &origin);
}

/* The lanes of a warp that are past the prefix, and whose word is not wholly written. */
WW_INLINE uint32_t doubtful_lanes(buffer b, uint64_t shift, const uint32_t *offsets,
                                  uint32_t lanes) {
    const uint64_t prefix = b.written->prefix_bytes;
    uint32_t doubtful = 0;
    WW_EACH_BIT (lane, lanes) {
        uint64_t offset = shift + offsets[lane];
        doubtful |= (uint32_t)((offset >= prefix) & (b.states[offset / 4] != WW_WORD_WRITTEN))
                    << lane;
    }
    return doubtful;
}

/* The lanes for which no byte of one element has been written. */
static ww_taint find_unwritten(ww_block *block, const ww_access *access, buffer b, uint32_t warps,
                               uint32_t skip_bytes, uint32_t size_bytes) {
    _Alignas(64) uint32_t row[WW_MAX_THREADS];
    const uint32_t *offsets = ww_access_offsets(access, &block->geometry, warps, row);
    const uint64_t shift = b.shift + skip_bytes;
    ww_taint found;
    found.origin = found.lanes.warps = 0;
    WW_EACH_BIT (warp, warps) {
        WW_EACH_BIT (lane, doubtful_lanes(b, shift, offsets + (size_t)warp * WW_WARP_LANES,
                                          access->lanes->lanes[warp])) {
            unsigned thread = warp * WW_WARP_LANES + lane;
            uint64_t offset = shift + offsets[thread];
            if (ww_written_any(b.written, offset, size_bytes))
                continue;
            if (!found.lanes.warps)
                found.origin = origin_of(block, access, b, thread, offset);
            ww_mask_add_thread(&found.lanes, thread);
        }
    }
    return found;
}

/* Returns whether all was written. */
static bool check_load(ww_block *block, const ww_access *access, buffer b) {
    bool is_written = true;
    uint32_t warps = irregular_warps(block, access, b, false),
             size_bytes = ww_ptx_type_bits(access->spec->type) / 8;
    for (unsigned e = 0; warps && e < access->op->dst_count; e++) {
        ww_taint found = find_unwritten(block, access, b, warps, e * size_bytes, size_bytes);
        ww_taint_add(block, access->op->dst[e], found.origin, &found.lanes);
        is_written &= !found.lanes.warps;
    }
    return is_written;
}

/* Exchanging a word, or setting and clearing its bits, can be how it gets its first value. */
static void check_atomic(ww_faults *faults, ww_block *block, const ww_access *access, buffer b) {
    const char *spelling =
        block->view.launch->kernel->sites.items[access->spec->site].instruction->spelling;
    ww_taint found =
        find_unwritten(block, access, b, access->lanes->warps, 0, access->spec->width_bytes);
    if (found.origin && !strstr(spelling, ".exch") && !strstr(spelling, ".and") &&
        !strstr(spelling, ".or"))
        ww_taint_report(faults, block, access->op, &found);
}

/* A kernel that works element by element on padded rows turns padding into padding. */
static bool stays_padding(const ww_block *block, const ww_access *access, buffer b,
                          const ww_origin *origin) {
    ww_dim3 at = origin->load.thread, size = block->geometry.size;
    unsigned thread = at.x + size.x * (at.y + size.y * at.z);
    return origin->ends_row && b.shift + ww_access_offset(access, &block->geometry, thread) ==
                                   origin->load.address - origin->load.nearest.address;
}

/* In shared memory an unwritten value stays one, and keeps its origin. */
static void store_tainted(ww_faults *faults, ww_block *block, const ww_access *access, buffer b) {
    const ww_tainting *state = block->view.durable;
    uint32_t size_bytes = ww_ptx_type_bits(access->spec->type) / 8;
    for (unsigned e = 0; e + 1 < access->op->src_count; e++) {
        const ww_taint *taint = ww_taint_of(block, access->op->src[e + 1]);
        if (taint && !b.shared && state->origins[taint->origin].matters &&
            !stays_padding(block, access, b, &state->origins[taint->origin]))
            ww_taint_report(faults, block, access->op, taint);
        if (!taint || !b.shared || size_bytes < 4)
            continue;
        state->memo->epoch++;
        b.shared->history = WW_HISTORY_UNIQUE;
        WW_EACH_BIT (warp, access->lanes->warps & taint->lanes.warps) {
            WW_EACH_BIT (lane, access->lanes->lanes[warp] & taint->lanes.lanes[warp]) {
                uint64_t offset =
                    b.shift +
                    ww_access_offset(access, &block->geometry, warp * WW_WARP_LANES + lane) +
                    (uint64_t)e * size_bytes;
                memset(b.states + offset / 4, (int)(taint->origin << WW_ORIGIN_SHIFT),
                       size_bytes / 4);
                if (offset < b.written->prefix_bytes)
                    b.written->prefix_bytes = offset;
            }
        }
    }
}

/* For a buffer that is not wholly written. Returns whether each byte of the access now is. */
static bool check_open(ww_faults *faults, ww_block *block, const ww_access *access, buffer b) {
    ww_role role = access->op ? access->op->role : WW_ROLE_OTHER;
    if (access->spec->kind == WW_ACCESS_LOAD)
        return role == WW_ROLE_LOAD && check_load(block, access, b);
    if (role == WW_ROLE_ATOMIC)
        check_atomic(faults, block, access, b);
    mark(block, access, b);
    return true;
}

static void check_open_shared(ww_faults *faults, ww_block *block, const ww_access *access,
                              buffer b) {
    ww_shared_memo *memo = ((ww_tainting *)block->view.durable)->memo;
    const bool loads = access->spec->kind == WW_ACCESS_LOAD, is_affine = !access->offsets;
    const uint64_t key = is_affine || !loads ? ww_memo_key(access) : 0;
    uint64_t *history = &b.shared->history;
    if (is_affine && ww_memo_knows(memo, key, loads ? *history : WW_HISTORY_UNIQUE))
        return;
    if (check_open(faults, block, access, b) && is_affine)
        ww_memo_learn(memo, key, *history);
    if (!loads && *history != WW_HISTORY_UNIQUE)
        *history = ww_memo_mix(*history, key);
}

void ww_unwritten_check(ww_faults *faults, ww_block *block, const ww_access *access,
                        ww_shared_state *shared) {
    ww_region *region = access->window->region;
    ww_written *written = region ? &region->written : &shared->written;
    uint64_t size_bytes = region ? region->size_bytes : access->window->size_bytes;
    if (access->spec->kind != WW_ACCESS_STORE ||
        (region && block->view.index % BLOCKS_PER_ADVANCE == 0))
        ww_written_advance(written, size_bytes);
    buffer b = {.written = written,
                .states = written->prefix_bytes < size_bytes || !region
                              ? ww_written_states(written, size_bytes)
                              : NULL,
                .shift = access->origin - (region ? region->address : access->window->address),
                .shared = shared};
    bool is_open = b.states && written->prefix_bytes < size_bytes;
    if (is_open && shared)
        check_open_shared(faults, block, access, b);
    else if (is_open)
        check_open(faults, block, access, b);
    if (block->traced && access->op && access->op->role == WW_ROLE_STORE)
        store_tainted(faults, block, access, b);
}
