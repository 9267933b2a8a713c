/* Host and device share the bytes of managed memory here, so where a GPU would keep them is only
 * reckoned, piece by piece. A piece goes to the GPU with the work that touches it. It comes back
 * when it is prefetched, or when a sample of its bytes shows that the host has written to it. That
 * the host only reads a piece cannot be seen. Memory that has been given advice is left out. */
#include "base/map.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <stdlib.h>

enum {
    LEAST_PIECE_BYTES = 64 << 10, /* the driver moves no less */
    MAX_PIECES = 256,
    SAMPLE_BYTES = 128,
    SMALL_BYTES = 4096, /* a buffer up to this size is sampled whole */
    MAX_WATCHED = 16
};

typedef struct ww_residence {
    const ww_region *region;
    uint64_t piece_bytes;
    uint32_t piece_count;
    bool remembered;
    struct {
        bool on_gpu, has_been_on_gpu;
        uint64_t sample;
    } pieces[];
} residence;

static residence *watched[MAX_WATCHED]; /* those that work touched last */
static unsigned next_watched;

static uint64_t size_of(const residence *of, uint32_t piece) {
    return WW_MIN(of->piece_bytes, of->region->size_bytes - piece * of->piece_bytes);
}

static uint64_t sample_of(const residence *of, uint32_t piece) {
    uint64_t size_bytes = size_of(of, piece);
    return ww_hash(of->region->host + piece * of->piece_bytes,
                   size_bytes <= SMALL_BYTES ? size_bytes : SAMPLE_BYTES);
}

static void watch(residence *of) {
    for (size_t i = 0; i < MAX_WATCHED; i++)
        if (watched[i] == of)
            return;
    of->remembered = false;
    watched[next_watched++ % MAX_WATCHED] = of;
}

static residence *residence_at(uint64_t address) {
    const ww_region *region = ww_memory_find(ww_runtime.memory, address);
    ww_allocation *allocation = region && region->kind == WW_REGION_MANAGED ? region->owner : NULL;
    if (!allocation || allocation->advised)
        return NULL;
    if (!allocation->residence) {
        uint64_t piece_bytes =
            ww_round_up(ww_divide_up(region->size_bytes, MAX_PIECES), LEAST_PIECE_BYTES);
        uint32_t count = ww_divide_up(region->size_bytes, piece_bytes);
        residence *made = ww_heap_alloc(sizeof *made + count * sizeof *made->pieces);
        made->region = region;
        made->piece_bytes = piece_bytes;
        made->piece_count = count;
        allocation->residence = made;
    }
    return allocation->residence;
}

ww_migration ww_migrate(uint64_t first, uint64_t end, bool to_host) {
    ww_migration done = {0};
    residence *of = residence_at(first);
    if (!of)
        return done;
    watch(of);
    of->remembered = false;
    uint64_t base = of->region->address;
    for (uint32_t i = (first - base) / of->piece_bytes;
         i < of->piece_count && base + i * of->piece_bytes < end; i++) {
        done.moved_bytes += of->pieces[i].on_gpu == to_host ? size_of(of, i) : 0;
        done.fresh_bytes += !to_host && !of->pieces[i].has_been_on_gpu ? size_of(of, i) : 0;
        of->pieces[i].on_gpu = !to_host;
        of->pieces[i].has_been_on_gpu |= !to_host;
    }
    return done;
}

void ww_migration_remember(void) {
    for (size_t i = 0; i < MAX_WATCHED; i++) {
        residence *of = watched[i];
        for (uint32_t piece = 0; of && !of->remembered && piece < of->piece_count; piece++)
            if (of->pieces[piece].on_gpu)
                of->pieces[piece].sample = sample_of(of, piece);
        if (of)
            of->remembered = true;
    }
}

uint64_t ww_migration_find_host_writes(void) {
    uint64_t moved_bytes = 0;
    for (size_t i = 0; i < MAX_WATCHED; i++) {
        residence *of = watched[i];
        for (uint32_t piece = 0; of && of->remembered && piece < of->piece_count; piece++)
            if (of->pieces[piece].on_gpu && of->pieces[piece].sample != sample_of(of, piece)) {
                of->pieces[piece].on_gpu = false;
                moved_bytes += size_of(of, piece);
            }
    }
    return moved_bytes;
}

void ww_migration_forget(const ww_region *region) {
    residence *of = ((ww_allocation *)region->owner)->residence;
    for (size_t i = 0; of && i < MAX_WATCHED; i++)
        if (watched[i] == of)
            watched[i] = NULL;
    free(of);
}
