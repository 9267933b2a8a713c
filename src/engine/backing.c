/* Three sizes of block are served in three ways. Less than a page comes from the C heap. Up to a
 * huge page, blocks are powers of two cut from large chunks that stay mapped, so that no pattern of
 * frees can use up the process's quota of mappings. Anything larger has a mapping of its own.
 *
 * Huge pages make first touches several times cheaper, but cost 2 MB for one touched byte. So they
 * go where a copy or a fill is about to cover them, and elsewhere only in proportion to what the
 * program has touched already or has threads for. */
#include "engine/backing.h"

#include "base/bits.h"
#include "engine/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SMALLEST_CLASS_BYTES = 4096,
    CHUNK_BYTES = 32 << 20,
    EAGER_ALLOWANCE_BYTES = 32 << 20,
    MOST_WARM_BYTES = 8 << 20,
    CACHE_LINE_BYTES = 64
};

uint8_t *ww_backing_map(void *at, uint64_t size_bytes, int protection) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    void *bytes = mmap(at, size_bytes, protection, flags, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    if (protection != PROT_NONE) {
        madvise(bytes, size_bytes, MADV_NOHUGEPAGE);
        /* A crashing program must not write out gigabytes of zeros. */
        madvise(bytes, size_bytes, MADV_DONTDUMP);
    }
    return bytes;
}

/* The errno value of mapping that very range, or 0. */
static int try_mapping(uint64_t address, uint64_t size_bytes) {
    void *bytes = mmap((void *)(uintptr_t)address, size_bytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (bytes == MAP_FAILED)
        return errno;
    munmap(bytes, size_bytes);
    return (uintptr_t)bytes == address ? 0 : EEXIST;
}

/* Linux maps from 43 TB upwards, from under 22 TB downwards or from near the top, and puts a
 * program at the bottom or above 85 TB. It looks for an overlap before it looks at the limit. */
uint64_t ww_backing_claim(uint64_t size_bytes) {
    const uint64_t first = 52ULL << 40, end = 80ULL << 40, margin = 4ULL << 40;
    static _Atomic uint64_t claimed_bytes;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur > margin)
        return 0;
    uint64_t start = first + atomic_fetch_add(&claimed_bytes, size_bytes);
    bool is_free = start + size_bytes <= end &&
                   try_mapping(start + size_bytes, getpagesize()) == 0 &&
                   try_mapping(start, size_bytes + margin) == ENOMEM &&
                   (start > first || try_mapping(first - margin, 2 * margin) == ENOMEM);
    return is_free ? start : 0;
}

static uint64_t distance_to_huge_page(const void *bytes) {
    return -(uintptr_t)bytes % WW_HUGE_PAGE_BYTES;
}

/* Whole huge pages, starting on one. */
static uint8_t *map_aligned(uint64_t size_bytes) {
    uint8_t *start = ww_backing_map(NULL, size_bytes + WW_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE);
    if (!start)
        return NULL;
    uint64_t lead_bytes = distance_to_huge_page(start);
    if (lead_bytes)
        munmap(start, lead_bytes);
    munmap(start + lead_bytes + size_bytes, WW_HUGE_PAGE_BYTES - lead_bytes);
    return start + lead_bytes;
}

void ww_memory_expect_dense(void *host, uint64_t size_bytes) {
    uint64_t lead_bytes = distance_to_huge_page(host);
    if (size_bytes < lead_bytes + WW_HUGE_PAGE_BYTES)
        return;
    uint64_t pages = (size_bytes - lead_bytes) / WW_HUGE_PAGE_BYTES;
    madvise((uint8_t *)host + lead_bytes, pages * WW_HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

static unsigned class_of(uint64_t size_bytes) {
    unsigned size_class = 0;
    while ((uint64_t)SMALLEST_CLASS_BYTES << size_class < size_bytes)
        size_class++;
    return size_class;
}

static uint8_t *take_from_class(ww_backing *backing, uint64_t size_bytes) {
    unsigned size_class = class_of(size_bytes);
    size_t block_bytes = (size_t)SMALLEST_CLASS_BYTES << size_class;
    ww_backing_blocks *spare = &backing->spare[size_class], *warm = &backing->warm[size_class];
    if (warm->count) {
        backing->warm_bytes -= block_bytes;
        return memset(warm->items[--warm->count], 0, size_bytes);
    }
    if (!spare->count) {
        uint8_t *chunk = map_aligned(CHUNK_BYTES);
        if (!chunk)
            return NULL;
        WW_PUSH(NULL, &backing->chunks, chunk);
        for (size_t end = CHUNK_BYTES; end; end -= block_bytes)
            WW_PUSH(NULL, spare, chunk + end - block_bytes);
    }
    return spare->items[--spare->count];
}

static uint8_t *take_from_heap(uint64_t size_bytes) {
    size_t padded_bytes = ww_round_up(size_bytes + 1, CACHE_LINE_BYTES);
    uint8_t *bytes = aligned_alloc(CACHE_LINE_BYTES, padded_bytes);
    return bytes ? memset(bytes, 0, padded_bytes) : NULL;
}

uint8_t *ww_backing_take(ww_backing *backing, uint64_t size_bytes) {
    if (size_bytes < SMALLEST_CLASS_BYTES)
        return take_from_heap(size_bytes);
    if (size_bytes <= WW_HUGE_PAGE_BYTES)
        return take_from_class(backing, size_bytes);
    return map_aligned(ww_round_up(size_bytes, WW_HUGE_PAGE_BYTES));
}

/* What is resident may be those very pages, so they are no argument for more. */
bool ww_backing_can_risk(uint64_t size_bytes, uint64_t eager_bytes, uint64_t likely_bytes) {
    uint64_t all_bytes = eager_bytes + size_bytes;
    struct rusage usage;
    if (all_bytes <= EAGER_ALLOWANCE_BYTES)
        return true;
    if (!likely_bytes || getrusage(RUSAGE_SELF, &usage) != 0)
        return false;
    uint64_t resident_bytes = WW_MAX((uint64_t)usage.ru_maxrss << 10, eager_bytes);
    return (size_bytes <= likely_bytes || all_bytes <= 2 * (resident_bytes - eager_bytes)) &&
           all_bytes <= (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 4;
}

static void give_to_class(ww_backing *backing, uint8_t *bytes, uint64_t size_bytes) {
    unsigned size_class = class_of(size_bytes);
    size_t block_bytes = (size_t)SMALLEST_CLASS_BYTES << size_class;
    /* Where pages are larger than the block, discarding one would wipe its neighbours. */
    if (backing->warm_bytes + block_bytes > MOST_WARM_BYTES &&
        block_bytes >= (size_t)getpagesize() && madvise(bytes, block_bytes, MADV_DONTNEED) == 0) {
        WW_PUSH(NULL, &backing->spare[size_class], bytes);
        return;
    }
    backing->warm_bytes += block_bytes;
    WW_PUSH(NULL, &backing->warm[size_class], bytes);
}

void ww_backing_give(ww_backing *backing, uint8_t *bytes, uint64_t size_bytes) {
    if (size_bytes < SMALLEST_CLASS_BYTES)
        free(bytes);
    else if (size_bytes <= WW_HUGE_PAGE_BYTES)
        give_to_class(backing, bytes, size_bytes);
    else
        munmap(bytes, ww_round_up(size_bytes, WW_HUGE_PAGE_BYTES));
}

void ww_backing_release(ww_backing *backing) {
    for (size_t i = 0; i < backing->chunks.count; i++)
        munmap(backing->chunks.items[i], CHUNK_BYTES);
    for (size_t i = 0; i < WW_BACKING_CLASSES; i++) {
        free((void *)backing->spare[i].items);
        free((void *)backing->warm[i].items);
    }
    free((void *)backing->chunks.items);
    *backing = (ww_backing){0};
}
