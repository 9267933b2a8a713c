/* The shadow of global memory during one launch: a tree of tables over the address space, grown
 * where the launch goes. Workers grow it together, without locks. When the launch ends its memory
 * goes back to a pool, so it starts clean and needs no tie to the life of a region. */
#pragma once

#include "base/vec.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { WW_PAGE_SHIFT = 12, WW_PAGE_BYTES = 1 << WW_PAGE_SHIFT, WW_CHUNK_BYTES = 64 };
enum { WW_LEVEL_BITS = 9, WW_LEVEL_SLOTS = 1 << WW_LEVEL_BITS, WW_KNOWN_LEAVES = 128 };

typedef _Atomic uint64_t ww_stamp;
typedef _Atomic(void *) ww_slot;

typedef struct {
    ww_stamp chunks[WW_PAGE_BYTES / WW_CHUNK_BYTES];
} ww_page;

/* A table of the last level, whose slots hold pages. */
typedef struct {
    uint64_t number; /* plus one */
    ww_slot *slots;
} ww_leaf;

/* One worker's way into the tree. Zeroed but for `root`, it is ready. */
typedef struct {
    ww_slot *root;
    bool used;
    uint8_t *next, *end;
    WW_VEC(uint8_t *) slabs;
    ww_leaf leaves[WW_KNOWN_LEAVES];
} ww_pages;

void ww_pages_find_leaf(ww_pages *pages, ww_leaf *leaf, uint64_t number);
void ww_pages_add_slab(ww_pages *pages);
/* Fills an empty slot with zeroed memory, unless another worker does so first. */
void *ww_pages_grow(ww_pages *pages, ww_slot *slot, size_t size_bytes);
/* Gives back this worker's part. The tree is void after that. */
void ww_pages_release(ww_pages *pages);

/* Memory that lasts as long as the tree, and is not cleared. */
static inline void *ww_pages_take(ww_pages *pages, size_t size_bytes) {
    if (size_bytes > (uintptr_t)pages->end - (uintptr_t)pages->next)
        ww_pages_add_slab(pages);
    return (pages->next += size_bytes) - size_bytes;
}

static inline void *ww_pages_follow(ww_pages *pages, ww_slot *slot, size_t size_bytes) {
    void *found = atomic_load_explicit(slot, memory_order_acquire);
    return __builtin_expect(found != NULL, 1) ? found : ww_pages_grow(pages, slot, size_bytes);
}

/* The stamp of the chunk that holds this address. Those of the rest of its page follow it. */
static inline ww_stamp *ww_chunk_at(ww_pages *pages, uint64_t address) {
    uint64_t number = address >> (WW_PAGE_SHIFT + WW_LEVEL_BITS);
    ww_leaf *leaf = &pages->leaves[(number ^ number >> 7) % WW_KNOWN_LEAVES];
    if (__builtin_expect(leaf->number != number + 1, 0))
        ww_pages_find_leaf(pages, leaf, number);
    ww_slot *slot = &leaf->slots[(address >> WW_PAGE_SHIFT) % WW_LEVEL_SLOTS];
    ww_page *page = ww_pages_follow(pages, slot, sizeof *page);
    return &page->chunks[address % WW_PAGE_BYTES / WW_CHUNK_BYTES];
}
