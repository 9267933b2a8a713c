/* The tree lives in one buffer, which is emptied when it fills. A hash table finds the later
 * children of a step; one that drops out of it is simply made, and checked, again. */
#include "analysis/race/steps.h"

#include "engine/simd.h"

#include <stdlib.h>

enum { PATHS_PER_TREE = 2, ROW_BYTES = WW_WARP_LANES * sizeof(uint32_t) };

void ww_steps_clear(ww_steps *steps) {
    steps->at = steps->last = steps->root.next = &steps->root;
    steps->root.first_child = NULL;
    steps->used_bytes = 0;
    memset(steps->buckets, 0, sizeof steps->buckets);
}

void ww_steps_release(ww_steps *steps) {
    free(steps->bytes);
}

void ww_steps_rewind(ww_steps *steps) {
    steps->at = &steps->root;
    if (steps->used_bytes > PATHS_PER_TREE * ww_path_limit_bytes(steps))
        ww_steps_clear(steps);
}

static void place_warp(uint32_t *restrict places, const ww_move *move, unsigned warp) {
    const uint32_t *offsets = move->offsets + (size_t)warp * WW_WARP_LANES, shift = move->shift;
    for (int lane = 0; lane < WW_WARP_LANES; lane++)
        places[lane] = offsets[lane] + shift;
}

WW_INLINE bool is_move(const ww_step *step, const ww_step *parent, const ww_move *move) {
    if (!step || step->parent != parent || memcmp(&step->key, &move->key, sizeof move->key) != 0 ||
        step->lanes.warps != move->lanes->warps || !step->places != !move->offsets ||
        ww_simd_differences(step->lanes.lanes, move->lanes->lanes, step->lanes.warps))
        return false;
    const uint32_t *known = step->places;
    WW_EACH_BIT (warp, known ? step->lanes.warps : 0) {
        uint32_t places[WW_WARP_LANES];
        place_warp(places, move, warp);
        if (ww_simd_differences(known, places, step->lanes.lanes[warp]))
            return false;
        known += WW_WARP_LANES;
    }
    return true;
}

static ww_step **bucket_of(ww_steps *steps, const ww_move *move) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    const ww_step_key *key = &move->key;
    const uint32_t *offsets = move->offsets, *term = key->term;
    uint64_t hash = (uintptr_t)steps->at * odd + ((uint64_t)key->what << 32 | move->lanes->warps);
    hash = hash * odd + ((uint64_t)term[0] << 32) + term[1] + term[2] * 0x10001ULL + term[3];
    WW_EACH_BIT (warp, move->lanes->warps) {
        uint32_t lanes = move->lanes->lanes[warp];
        uint64_t place =
            offsets ? offsets[warp * WW_WARP_LANES + 31 - __builtin_clz(lanes)] + move->shift : 0;
        hash = (hash << 7 | hash >> 57) + (place << 32 | lanes) * odd;
    }
    return &steps->buckets[((hash ^ hash >> 29) * odd >> 40) % WW_STEP_BUCKETS];
}

static ww_step *add_step(ww_steps *steps, const ww_move *move) {
    size_t buffer_bytes = (PATHS_PER_TREE + 1) * ww_path_limit_bytes(steps) + sizeof(ww_step) +
                          (size_t)WW_MAX_WARPS * ROW_BYTES;
    if (!steps->bytes && !(steps->bytes = malloc(buffer_bytes)))
        ww_out_of_memory(buffer_bytes);
    ww_step *step = (ww_step *)(steps->bytes + steps->used_bytes);
    uint32_t *places = (uint32_t *)(step + 1), row_warps = move->offsets ? move->lanes->warps : 0;
    size_t size_bytes = sizeof *step + (size_t)__builtin_popcount(row_warps) * ROW_BYTES;
    steps->used_bytes += size_bytes;
    step->key = move->key;
    step->parent = steps->at;
    step->next = &steps->root;
    step->first_child = NULL;
    step->valid_until = step->variable = 0;
    step->places = row_warps ? places : NULL;
    step->depth = steps->at->depth + 1;
    step->path_bytes = steps->at->path_bytes + size_bytes;
    step->touched = steps->at->touched;
    step->privacy = WW_PRIVACY_UNKNOWN;
    ww_mask_copy(&step->lanes, move->lanes);
    WW_EACH_BIT (warp, row_warps) {
        place_warp(places, move, warp);
        places += WW_WARP_LANES;
    }
    return step;
}

ww_step *ww_steps_take(ww_steps *steps, const ww_move *move, bool *is_new) {
    ww_step *step = steps->last->next;
    *is_new = false;
    if (!is_move(step, steps->at, move)) {
        ww_step **home = &steps->at->first_child;
        if (*home && (*home == step || !is_move(*home, steps->at, move))) {
            home = bucket_of(steps, move);
            *is_new = !is_move(*home, steps->at, move);
        }
        if ((*is_new |= !*home))
            *home = add_step(steps, move);
        step = steps->last->next = *home;
    }
    return steps->at = steps->last = step;
}
