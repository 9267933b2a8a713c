/* What the pictures are drawn from: one real warp of an access, occupancy against each need, and
 * the roofs. They are worked out now, since a saved report has neither the record nor the GPU. */
#include "report/json.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "rules/kernel/access.h"
#include "rules/shape.h"

/* Local memory interleaves the lanes' words. */
static uint64_t address_of(const ww_record_access *access, const ww_record_sample *sample,
                           uint32_t lane) {
    uint64_t address = sample->addresses[lane];
    return access->space != WW_RECORD_LOCAL
               ? address
               : address / WW_WORD_BYTES * WW_LINE_BYTES + (uint64_t)lane * WW_WORD_BYTES;
}

json_object *ww_json_warp(const ww_record_access *access) {
    if (!access)
        return NULL;
    const ww_record_sample *sample = access->worst.warp.lanes ? &access->worst : &access->first;
    if (!sample->warp.lanes)
        return NULL;
    bool is_local = access->space == WW_RECORD_LOCAL;
    uint64_t base = sample->buffer.kind && !is_local ? sample->buffer.address : UINT64_MAX;
    WW_EACH_BIT (lane, sample->warp.lanes)
        base = WW_MIN(base, address_of(access, sample, lane));
    base -= base % WW_LINE_BYTES;

    json_object *warp = json_object_new_object();
    ww_json_put_text(warp, "space", ww_space_word(access->space));
    ww_json_put_text(warp, "operation", ww_operation_verb(access->operation));
    ww_json_put_count(warp, "block", sample->warp.block);
    ww_json_put_count(warp, "warp", sample->warp.warp);
    ww_json_put_count(warp, "width_bytes",
                      is_local ? WW_MIN(access->width_bytes, WW_WORD_BYTES) : access->width_bytes);
    ww_json_put_count(warp, "cost", sample->cost);
    ww_json_put_count(warp, "ideal_cost", sample->ideal_cost);
    json_object *offsets = ww_json_put_array(warp, "offsets");
    for (uint32_t lane = 0; lane < WW_RECORD_LANES; lane++)
        json_object_array_add(offsets,
                              sample->warp.lanes >> lane & 1
                                  ? json_object_new_uint64(address_of(access, sample, lane) - base)
                                  : NULL);
    return warp;
}

typedef enum { REGISTERS, THREADS, SHARED } need;

static uint32_t warps_with(const ww_gpu *gpu, ww_block_needs needs, need which, uint32_t value) {
    needs.registers = which == REGISTERS ? value : needs.registers;
    needs.threads = which == THREADS ? value : needs.threads;
    needs.shared_bytes = which == SHARED ? value : needs.shared_bytes;
    return ww_occupancy_of(gpu, needs).warps;
}

/* More registers or shared memory never give more warps, so a level's end is found by halving. */
static uint32_t end_of_level(const ww_gpu *gpu, ww_block_needs needs, need which, uint32_t first,
                             uint32_t most) {
    uint32_t warps = warps_with(gpu, needs, which, first);
    if (which == THREADS)
        return WW_MIN(first + WW_RECORD_LANES - 1, most);
    while (first < most) {
        uint32_t middle = most - (most - first) / 2;
        if (warps_with(gpu, needs, which, middle) == warps)
            first = middle;
        else
            most = middle - 1;
    }
    return first;
}

static json_object *curve(const ww_gpu *gpu, ww_block_needs needs, need which, uint32_t most) {
    json_object *object = json_object_new_object();
    json_object *ends = ww_json_put_array(object, "up_to");
    json_object *levels = ww_json_put_array(object, "warps");
    for (uint32_t value = which != SHARED; value <= most; value++) {
        value = end_of_level(gpu, needs, which, value, most);
        json_object_array_add(ends, json_object_new_uint64(value));
        json_object_array_add(levels, json_object_new_uint64(warps_with(gpu, needs, which, value)));
    }
    return object;
}

json_object *ww_json_occupancy_curves(const ww_gpu *gpu, ww_block_needs needs) {
    json_object *curves = json_object_new_object();
    ww_json_put(curves, "registers", curve(gpu, needs, REGISTERS, gpu->max_registers_per_thread));
    ww_json_put(curves, "threads", curve(gpu, needs, THREADS, gpu->max_threads_per_block));
    ww_json_put(curves, "shared_bytes",
                curve(gpu, needs, SHARED, gpu->shared_bytes_per_block_optin));
    return curves;
}

json_object *ww_json_peaks(const ww_gpu *gpu) {
    if (!gpu)
        return NULL;
    double flops = ww_gpu_fp32_flops_per_second(gpu);
    json_object *peaks = json_object_new_object();
    ww_json_put(peaks, "fp32_flops_per_second", ww_json_number_if(true, flops));
    ww_json_put(peaks, "fp64_flops_per_second",
                ww_json_number_if(true, flops / gpu->fp32_to_fp64_ratio));
    ww_json_put(peaks, "dram_bytes_per_second",
                ww_json_number_if(true, ww_gpu_memory_bytes_per_second(gpu)));
    return peaks;
}
