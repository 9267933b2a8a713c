/* Memory comes in slabs. The pool spares each launch the page faults of fresh ones. */
#include "analysis/race/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LEVELS_ABOVE_LEAVES = 3, TABLE_BYTES = WW_LEVEL_SLOTS * sizeof(ww_slot) };
enum { SLAB_BYTES = 2 << 20, POOL_SLABS = 128 };

static _Atomic(uint8_t *) pool[POOL_SLABS];

/* Huge pages spare scattered lanes many walks of the page table, but a small launch needs little.
 */
static uint8_t *take_slab(bool huge) {
    uint8_t *slab = NULL;
    for (size_t i = 0; !slab && i < POOL_SLABS; i++)
        if (atomic_load_explicit(&pool[i], memory_order_relaxed))
            slab = atomic_exchange(&pool[i], NULL);
    if (slab)
        return slab;
    if (!(slab = aligned_alloc(SLAB_BYTES, SLAB_BYTES)))
        ww_out_of_memory(SLAB_BYTES);
    if (huge)
        madvise(slab, SLAB_BYTES, MADV_HUGEPAGE);
    return slab;
}

static void give_slab(uint8_t *slab) {
    for (size_t i = 0; slab && i < POOL_SLABS; i++)
        if (!atomic_load_explicit(&pool[i], memory_order_relaxed))
            slab = atomic_exchange(&pool[i], slab);
    free(slab);
}

void ww_pages_add_slab(ww_pages *pages) {
    pages->next = take_slab(pages->slabs.count > 0);
    pages->end = pages->next + SLAB_BYTES;
    WW_PUSH(NULL, &pages->slabs, pages->next);
}

void *ww_pages_grow(ww_pages *pages, ww_slot *slot, size_t size_bytes) {
    void *fresh = memset(ww_pages_take(pages, size_bytes), 0, size_bytes), *found = NULL;
    return atomic_compare_exchange_strong(slot, &found, fresh) ? fresh : found;
}

void ww_pages_find_leaf(ww_pages *pages, ww_leaf *leaf, uint64_t number) {
    ww_slot *table = ww_pages_follow(pages, pages->root, TABLE_BYTES);
    for (int level = LEVELS_ABOVE_LEAVES - 1; level >= 0; level--)
        table = ww_pages_follow(pages, &table[(number >> level * WW_LEVEL_BITS) % WW_LEVEL_SLOTS],
                                TABLE_BYTES);
    *leaf = (ww_leaf){number + 1, table};
    pages->used = true;
}

void ww_pages_release(ww_pages *pages) {
    if (!pages->used)
        return;
    for (size_t i = 0; i < pages->slabs.count; i++)
        give_slab(pages->slabs.items[i]);
    free(pages->slabs.items);
    *pages = (ww_pages){.root = pages->root};
}
