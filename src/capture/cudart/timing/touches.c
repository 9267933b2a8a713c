/* Following a launch's accesses costs time, so launches with the same arguments share what the
 * first few were seen to touch. A buffer that an argument points into counts as read even when it
 * was not, since a later launch may well read it. */
#include "base/map.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MEMOS = 8192, FOLLOWED_REPEATS = 2, MAX_TOUCHES = 64 };

static ww_arena arena;
static ww_map memos;

ww_memory_kind ww_memory_kind_of(const ww_region *region) {
    static const ww_memory_kind KINDS[] = {[cudaMemoryTypeUnregistered] = WW_MEMORY_PAGEABLE,
                                           [cudaMemoryTypeHost] = WW_MEMORY_PINNED,
                                           [cudaMemoryTypeDevice] = WW_MEMORY_DEVICE,
                                           [cudaMemoryTypeManaged] = WW_MEMORY_MANAGED};
    return KINDS[ww_memory_type_of(region)];
}

uint64_t ww_hash_of_launch(const ww_work *work) {
    const ww_kernel_work *kernel = &work->kernel;
    uint64_t parts[] = {ww_hash(work->payload, work->payload_bytes), (uintptr_t)kernel->function,
                        ww_hash(&kernel->grid, sizeof kernel->grid),
                        ww_hash(&kernel->block, sizeof kernel->block)};
    return ww_hash(parts, sizeof parts);
}

ww_launch_memo *ww_memo_of(uint64_t launch_hash, bool *follow) {
    ww_launch_memo *memo = ww_map_get(&memos, &launch_hash, sizeof launch_hash);
    if (!memo && memos.count < MAX_MEMOS)
        ww_map_put(&arena, &memos, &launch_hash, sizeof launch_hash,
                   memo = WW_NEW(&arena, ww_launch_memo, 1));
    *follow = memo && memo->launches < FOLLOWED_REPEATS;
    if (*follow)
        memo->launches++;
    return memo;
}

static ww_record_touch all_of(const ww_region *region) {
    return (ww_record_touch){.first = region->address,
                             .end = region->address + region->size_bytes,
                             .buffer = region->address,
                             .origin = (const ww_record_frame *)(uintptr_t)region->origin,
                             .memory = ww_memory_kind_of(region)};
}

static bool has_buffer(const ww_touches *touches, uint64_t buffer) {
    for (size_t i = 0; i < touches->count; i++)
        if (touches->items[i].buffer == buffer)
            return true;
    return false;
}

void ww_touch_arguments(const ww_work *work, ww_touches *touches) {
    for (size_t at = 0; at + 8 <= work->payload_bytes && touches->count < MAX_TOUCHES; at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)work->payload + at, sizeof word);
        const ww_region *region = word >> 20 ? ww_memory_find(ww_runtime.memory, word) : NULL;
        if (!region || ww_memory_kind_of(region) != WW_MEMORY_DEVICE ||
            has_buffer(touches, region->address))
            continue;
        ww_record_touch touch = all_of(region);
        touch.reads = true;
        WW_PUSH(NULL, touches, touch);
    }
}

bool ww_touch_footprint(const ww_footprint *footprint, ww_touches *touches) {
    for (size_t i = 0; i < footprint->count; i++)
        if (footprint->items[i].has_more_regions)
            return false;
    ww_touches guessed = *touches;
    *touches = (ww_touches){0};
    for (const ww_touch *seen = footprint->items; seen < footprint->items + footprint->count;
         seen++) {
        ww_record_touch touch = all_of(&seen->region);
        if (!seen->partial) {
            touch.first = seen->hull.first;
            touch.end = seen->hull.end;
        }
        touch.reads = seen->kind != WW_ACCESS_STORE;
        touch.writes = seen->kind != WW_ACCESS_LOAD;
        touch.whole = seen->moved_bytes == touch.end - touch.first;
        WW_PUSH(NULL, touches, touch);
    }
    for (size_t i = 0; i < guessed.count; i++)
        if (!has_buffer(touches, guessed.items[i].buffer))
            WW_PUSH(NULL, touches, guessed.items[i]);
    free(guessed.items);
    return true;
}

static bool same_use(const ww_record_touch *a, const ww_record_touch *b) {
    return a->buffer == b->buffer && a->reads == b->reads && a->writes == b->writes;
}

/* Returns whether that taught anything. */
static bool widen(ww_launch_memo *memo, const ww_record_touch *touch) {
    for (size_t i = 0; i < memo->touches.count; i++) {
        ww_record_touch *known = &memo->touches.items[i];
        if (!same_use(known, touch))
            continue;
        if (known->first == touch->first && known->end == touch->end &&
            known->whole <= touch->whole)
            return false;
        known->first = WW_MIN(known->first, touch->first);
        known->end = WW_MAX(known->end, touch->end);
        known->whole = false;
        return true;
    }
    WW_PUSH(&arena, &memo->touches, *touch);
    return true;
}

void ww_memo_learn(ww_launch_memo *memo, ww_touches *touches) {
    bool learnt = !memo->known;
    for (size_t i = 0; i < touches->count; i++)
        learnt |= widen(memo, &touches->items[i]);
    memo->known = true;
    if (learnt && memo->touches.count <= MAX_TOUCHES)
        memo->recorded = ww_recorder_touches(memo->touches.items, memo->touches.count);
    else if (learnt)
        memo->recorded = NULL;
}
