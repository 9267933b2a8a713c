/* Offsets are hashed by a weighted sum, which vectorises. It is weak, but it goes only into
 * histories, where a collision can hide a finding and never make one up. */
#include "analysis/shared_memo.h"

static uint64_t weigh(const uint32_t *offsets, uint32_t lanes) {
    uint32_t active[WW_WARP_LANES] = {0}, sum = 0;
    ww_simd_blend32(active, offsets, active, lanes);
    for (uint32_t lane = 0; lane < WW_WARP_LANES; lane++)
        sum += active[lane] * (lane * lane * 0x9E3779B1U | 1);
    return sum;
}

uint64_t ww_memo_key(const ww_access *access) {
    const ww_mask *lanes = access->lanes;
    const ww_affine *affine = &access->affine;
    uint64_t key = ww_memo_mix(0, access->origin << 32 | access->spec->number);
    if (!access->offsets) {
        key = ww_memo_mix(key, affine->term[0] << 32 | (uint32_t)affine->term[1]);
        key = ww_memo_mix(key, affine->term[2] << 32 | (uint32_t)affine->term[3]);
        if (access->lanes_key)
            return ww_memo_mix(key, access->lanes_key);
    }
    key = ww_memo_mix(key, ~(uint64_t)lanes->warps);
    WW_EACH_BIT (warp, lanes->warps) {
        const uint32_t active = lanes->lanes[warp];
        uint64_t sum =
            access->offsets ? weigh(access->offsets + (size_t)warp * WW_WARP_LANES, active) : 0;
        key = ww_memo_mix(key, sum << 32 | active);
    }
    return key;
}
