/* Each resource of an SM allows some number of blocks, and the least of them holds. Occupancy never
 * rises with registers or shared memory, so the cliffs are found by bisection. */
#include "hardware/occupancy.h"

#include "base/bits.h"

#include <stdlib.h>

static const uint32_t no_limit = UINT32_MAX;

/* Registers go to whole warps, in units, from the file of one partition of the SM. A block is
 * checked as if it had the same number of warps in every partition. */
static uint32_t blocks_by_registers(const ww_gpu *gpu, uint32_t registers, uint32_t warps) {
    if (!registers)
        return no_limit;
    uint64_t per_warp =
        ww_round_up((uint64_t)registers * gpu->warp_size, gpu->register_allocation_unit);
    if (registers > (uint32_t)gpu->max_registers_per_thread ||
        per_warp * ww_round_up(warps, gpu->partitions_per_sm) > (uint64_t)gpu->registers_per_block)
        return 0;
    uint64_t warps_per_partition = gpu->registers_per_sm / gpu->partitions_per_sm / per_warp;
    return warps_per_partition * gpu->partitions_per_sm / warps;
}

static uint32_t blocks_by_shared(const ww_gpu *gpu, uint64_t shared_bytes) {
    if (shared_bytes > (uint64_t)gpu->shared_bytes_per_block_optin)
        return 0;
    uint64_t taken = ww_round_up(shared_bytes + gpu->reserved_shared_bytes_per_block,
                                 gpu->shared_allocation_unit_bytes);
    return taken ? gpu->shared_bytes_per_sm / taken : no_limit;
}

ww_occupancy ww_occupancy_of(const ww_gpu *gpu, ww_block_needs needs) {
    ww_occupancy result = {.max_warps = gpu->max_threads_per_sm / gpu->warp_size};
    if (!needs.threads || needs.threads > (uint32_t)gpu->max_threads_per_block)
        return result;
    uint32_t warps = ww_divide_up(needs.threads, gpu->warp_size);
    uint32_t *allowed = result.blocks_allowed;
    allowed[WW_LIMITER_WARPS] = result.max_warps / warps;
    allowed[WW_LIMITER_BLOCKS] = gpu->max_blocks_per_sm;
    allowed[WW_LIMITER_REGISTERS] = blocks_by_registers(gpu, needs.registers, warps);
    allowed[WW_LIMITER_SHARED] = blocks_by_shared(gpu, needs.shared_bytes);
    allowed[WW_LIMITER_BARRIERS] =
        needs.barriers && gpu->barriers_per_sm ? gpu->barriers_per_sm / needs.barriers : no_limit;
    for (ww_limiter limiter = 0; limiter < WW_LIMITER_COUNT; limiter++)
        if (allowed[limiter] < allowed[result.limiter])
            result.limiter = limiter;
    result.blocks = allowed[result.limiter];
    result.warps = result.blocks * warps;
    result.theoretical = (double)result.warps / result.max_warps;
    return result;
}

const char *ww_limiter_name(ww_limiter limiter) {
    static const char *const names[WW_LIMITER_COUNT] = {
        [WW_LIMITER_WARPS] = "warps",         [WW_LIMITER_BLOCKS] = "blocks",
        [WW_LIMITER_REGISTERS] = "registers", [WW_LIMITER_SHARED] = "shared",
        [WW_LIMITER_BARRIERS] = "barriers",
    };
    return names[limiter];
}

typedef enum { REGISTERS, SHARED } resource;

static ww_cliff with_value(const ww_gpu *gpu, ww_block_needs needs, resource which,
                           uint64_t value) {
    if (which == REGISTERS)
        needs.registers = value;
    else
        needs.shared_bytes = value;
    return (ww_cliff){true, value, ww_occupancy_of(gpu, needs).warps};
}

/* The value nearest to `same` that gives other warps than it does, looking as far as `end`. */
static ww_cliff nearest_change(const ww_gpu *gpu, ww_block_needs needs, resource which,
                               uint64_t same, uint64_t end) {
    uint32_t warps = ww_occupancy_of(gpu, needs).warps;
    ww_cliff changed = with_value(gpu, needs, which, end);
    if (changed.warps == warps)
        return (ww_cliff){0};
    while (WW_MAX(same, changed.value) - WW_MIN(same, changed.value) > 1) {
        uint64_t halfway = same / 2 + changed.value / 2 + (same & changed.value & 1);
        ww_cliff middle = with_value(gpu, needs, which, halfway);
        if (middle.warps == warps)
            same = middle.value;
        else
            changed = middle;
    }
    return changed;
}

static ww_cliff better_block(const ww_gpu *gpu, ww_block_needs needs) {
    ww_cliff best = {false, needs.threads, ww_occupancy_of(gpu, needs).warps};
    int64_t now = needs.threads;
    for (int threads = gpu->warp_size; threads <= gpu->max_threads_per_block;
         threads += gpu->warp_size) {
        needs.threads = threads;
        uint32_t warps = ww_occupancy_of(gpu, needs).warps;
        bool nearer = llabs(threads - now) < llabs((int64_t)best.value - now);
        if (warps > best.warps || (warps == best.warps && nearer))
            best = (ww_cliff){true, threads, warps};
    }
    return best.exists ? best : (ww_cliff){0};
}

ww_cliffs ww_occupancy_cliffs(const ww_gpu *gpu, ww_block_needs needs) {
    uint32_t registers = needs.registers;
    uint64_t shared = needs.shared_bytes;
    uint64_t most_registers = WW_MAX(registers, (uint32_t)gpu->max_registers_per_thread);
    uint64_t most_shared = WW_MAX(shared, (uint64_t)gpu->shared_bytes_per_block_optin);
    return (ww_cliffs){
        .fewer_registers = nearest_change(gpu, needs, REGISTERS, registers, WW_MIN(registers, 1)),
        .less_shared = nearest_change(gpu, needs, SHARED, shared, 0),
        .more_registers = nearest_change(gpu, needs, REGISTERS, registers, most_registers),
        .more_shared = nearest_change(gpu, needs, SHARED, shared, most_shared),
        .better_block = better_block(gpu, needs),
    };
}

uint32_t ww_occupancy_near_cap(const ww_gpu *gpu, ww_block_needs needs) {
    ww_cliff cliff = ww_occupancy_cliffs(gpu, needs).fewer_registers;
    ww_occupancy now = ww_occupancy_of(gpu, needs);
    uint32_t most_cut = needs.registers / (2 * now.warps < now.max_warps ? 4 : 6);
    return cliff.exists && needs.registers - cliff.value <= most_cut ? (uint32_t)cliff.value : 0;
}
