/* The cause is read from the sample warps. Atomics are left out: their sectors also count lanes
 * taking turns. */
#include "rules/memory/spread_causes.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "record/counters.h"

#include <stdlib.h>

enum {
    NEIGHBOUR_BYTES = 64, /* a stencil's or a filter's next tap is at most this far away */
    STRUCTURE_BYTES = 64, /* the largest that is taken for one without the source saying so */
    LEAST_ADDRESSES = 8,  /* with fewer in a warp, it is a broadcast or the edge of a tile */
    MAX_EDGE_LANES = 2
};

/* Starting in mid-sector costs a warp of floats a quarter more, and packed rows a little less. */
static const double LEAST_RATIO_IF_CONTIGUOUS = 1.1, LEAST_RATIO = 1.5;

static bool is_global_transfer(const ww_record_access *access) {
    return access->space == WW_RECORD_GLOBAL && access->operation != WW_RECORD_ATOMIC;
}

/* Lanes that sit out between active ones leave holes in sectors, wherever the warp starts. */
static bool has_holes(uint32_t lanes) {
    int span = WW_RECORD_LANES - __builtin_clz(lanes) - __builtin_ctz(lanes);
    return span - __builtin_popcount(lanes) > MAX_EDGE_LANES;
}

static ww_spread_cause cause_if_contiguous(const ww_run_kernel *kernel,
                                           const ww_record_access *access) {
    const ww_record_sample *worst = &access->worst;
    ww_record_extent block = worst->warp.block_size;
    if (block.x * access->width_bytes < WW_SECTOR_BYTES && block.x < WW_RECORD_LANES)
        return block.y * block.z > 1 ? WW_SPREAD_NARROW_BLOCK : WW_NOT_SPREAD;
    if (has_holes(worst->warp.lanes) || ww_address_is_data(kernel, access))
        return WW_NOT_SPREAD;
    /* No one shift aligns all the taps of a stencil, and the cache serves their overlap. */
    if (ww_has_neighbour(kernel, access, NEIGHBOUR_BYTES))
        return WW_NOT_SPREAD;
    if (worst->has_row_step && worst->row_step_bytes % WW_SECTOR_BYTES)
        return WW_SPREAD_UNPITCHED_ROWS;
    /* Some warps are aligned and some are not. Rows explain that, if they are a row apart. */
    uint64_t apart = ww_sample_start(worst) - ww_sample_start(&access->first);
    bool by_row = ww_sample_excess(&access->first) <= 0 && WW_MIN(apart, -apart) >= NEIGHBOUR_BYTES;
    return by_row ? WW_SPREAD_UNPITCHED_ROWS : WW_SPREAD_MISALIGNED_START;
}

/* Whether threadIdx.y, and not threadIdx.x, steps through adjacent elements. */
static bool runs_down_columns(const ww_record_access *access) {
    const ww_record_sample *sample = &access->worst;
    int64_t row_step = sample->has_row_step ? llabs(sample->row_step_bytes) : 0;
    return is_global_transfer(access) && row_step && row_step <= WW_SECTOR_BYTES &&
           row_step < llabs(ww_lane_pattern_of(sample).stride_bytes);
}

/* An access that ignores threadIdx.y would become a broadcast if the axes were swapped. */
static bool has_swapped_axes(const ww_run_kernel *kernel, const ww_record_access *access) {
    bool ignores_y = access->worst.has_row_step && !access->worst.row_step_bytes;
    for (size_t i = 0; ignores_y && i < kernel->accesses.count; i++)
        if (runs_down_columns(&kernel->accesses.items[i]->is))
            return true;
    return runs_down_columns(access);
}

static ww_spread_cause cause_if_strided(ww_check *check, const ww_run_kernel *kernel,
                                        const ww_suspect *it) {
    const ww_record_access *access = &it->access->is;
    const ww_record_instruction *instruction = &kernel->instructions[access->instruction];
    /* Where only the low bits of a word are used, nvcc loads only them. */
    if (access->operation == WW_RECORD_LOAD && it->stride_bytes <= WW_WORD_BYTES &&
        !ww_has_neighbour(kernel, access, it->stride_bytes))
        return WW_NOT_SPREAD;
    if (has_swapped_axes(kernel, access))
        return WW_SPREAD_SWAPPED_AXES;
    if (ww_source_selects_member(check->sources, it->written.at))
        return WW_SPREAD_STRUCTURES;
    bool reads_fields =
        it->stride_bytes <= STRUCTURE_BYTES && ww_has_neighbour(kernel, access, it->stride_bytes);
    if (reads_fields && !ww_is_looped(instruction))
        return WW_SPREAD_STRUCTURES;
    return ww_has_neighbour(kernel, access, it->stride_bytes) ? WW_SPREAD_OWN_RUNS
                                                              : WW_SPREAD_STRIDE;
}

/* The rows of a sparse matrix are found once; the fields of a gathered record, in each round. */
static bool walks_from_index(const ww_run_kernel *kernel, const ww_record_access *access) {
    const ww_record_instruction *instruction = &kernel->instructions[access->instruction];
    const ww_run_access *index = ww_address_load(kernel, access);
    return ww_is_looped(instruction) && index && index->is.instruction < instruction->loop_first &&
           ww_has_neighbour_at(kernel, access, access->width_bytes);
}

/* Lanes that are a row apart but for a few elements, as in red-black order: the mean step, or 0. */
static uint64_t rough_stride(const ww_record_sample *sample) {
    uint32_t first = __builtin_ctz(sample->warp.lanes),
             last = WW_RECORD_LANES - 1 - __builtin_clz(sample->warp.lanes);
    int64_t step = (int64_t)(sample->addresses[last] - sample->addresses[first]) / (last - first);
    WW_EACH_BIT (lane, sample->warp.lanes)
        if (llabs((int64_t)(sample->addresses[lane] - sample->addresses[first]) -
                  step * (lane - first)) > NEIGHBOUR_BYTES)
            return 0;
    return llabs(step) >= WW_LINE_BYTES ? llabs(step) : 0;
}

ww_suspect ww_examine_access(ww_check *check, const ww_run_kernel *kernel,
                             const ww_run_access *access) {
    const ww_record_access *is = &access->is;
    ww_suspect it = {.access = access};
    double ratio = (double)access->total.cost / WW_MAX(access->total.ideal_cost, 1);
    if (!is_global_transfer(is) || ratio < LEAST_RATIO_IF_CONTIGUOUS ||
        !ww_access_is_users(kernel, access))
        return it;
    ww_lane_pattern pattern = ww_lane_pattern_of(&is->worst);
    if (pattern.distinct < LEAST_ADDRESSES)
        return it;
    it.written =
        ww_access_as_written(check, kernel, is->instruction, is->operation, &is->worst.buffer);
    uint64_t stride_bytes = llabs(pattern.stride_bytes);
    if (pattern.regular && stride_bytes <= is->width_bytes) {
        it.cause = cause_if_contiguous(kernel, is);
    } else if (ratio < LEAST_RATIO) {
        it.cause = WW_NOT_SPREAD;
    } else if (ww_address_is_indirect(kernel, is)) {
        it.cause = walks_from_index(kernel, is) ? WW_SPREAD_SPARSE_ROWS : WW_SPREAD_GATHER;
    } else if (pattern.regular || (!ww_address_is_data(kernel, is) && rough_stride(&is->worst))) {
        it.stride_bytes = pattern.regular ? stride_bytes : rough_stride(&is->worst);
        it.cause = cause_if_strided(check, kernel, &it);
    } else {
        it.cause = ww_address_is_data(kernel, is) ? WW_SPREAD_GATHER : WW_SPREAD_IRREGULAR;
    }
    return it;
}
