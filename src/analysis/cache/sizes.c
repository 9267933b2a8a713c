/* Blocks go to the SMs in turn, so a small grid has one on each SM that it uses. */
#include "analysis/cache/sizes.h"

#include "hardware/occupancy.h"

#include <math.h>

/* With 248 KiB of L1, an H100 can read 216 again and again. */
#define L1_HOLDING 0.87

/* It can write 32 MB again and again, where all its SMs can read 26. */
#define WRITE_BACK_DEPTH 1.25

ww_l2_size ww_l2_size_of(const ww_gpu *gpu) {
    double usable_bytes = gpu->rates.l2_usable_bytes;
    return (ww_l2_size){usable_bytes, fmax(gpu->l2_bytes, WRITE_BACK_DEPTH * usable_bytes),
                        WRITE_BACK_DEPTH * usable_bytes};
}

/* The driver picks the least of a few sizes that holds as many blocks as can be resident. */
static double carve_out_bytes(const ww_gpu *gpu, ww_block_needs needs, uint32_t blocks) {
    static const uint32_t KIB[] = {0, 8, 16, 32, 64, 100, 132, 164, 196, 228};
    uint64_t wanted = blocks * (needs.shared_bytes + gpu->reserved_shared_bytes_per_block);
    size_t choice = 0;
    while (choice + 1 < WW_COUNT_OF(KIB) && KIB[choice] * 1024ULL < wanted)
        choice++;
    return fmin(KIB[choice] * 1024.0, gpu->shared_bytes_per_sm);
}

ww_cache_sizes ww_cache_sizes_of(const ww_gpu *gpu, const ww_launch *launch, uint32_t registers) {
    ww_block_needs needs = {.threads = ww_dim3_volume(launch->block),
                            .registers = WW_MAX(registers, 1),
                            .shared_bytes =
                                launch->kernel->shared_bytes + launch->dynamic_shared_bytes};
    uint32_t fitting = WW_MAX(ww_occupancy_of(gpu, needs).blocks, 1);
    double blocks = (double)ww_dim3_volume(launch->grid), per_sm = fmax(blocks / gpu->sm_count, 1);
    return (ww_cache_sizes){
        .blocks = blocks,
        .resident_blocks = fmin(blocks, (double)fitting * gpu->sm_count),
        .blocks_per_sm = per_sm,
        .resident_per_sm = fmin(per_sm, fitting),
        .l1_bytes = L1_HOLDING *
                    fmax(gpu->rates.l1_bytes - carve_out_bytes(gpu, needs, fitting), WW_LINE_BYTES),
        .constant_bytes = gpu->rates.constant_bytes,
        .l2 = ww_l2_size_of(gpu)};
}
