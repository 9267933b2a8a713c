/* Each region has a state byte for each of its pages. Workers test it without the lock, which is
 * held only to fetch. A fetch costs far more than its bytes do, so one that follows pages that are
 * here already brings as many again. */
#include "engine/mirror.h"

#include "base/bits.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 16 << 10, MAX_PAGES_AHEAD = 16 };
enum { ABSENT, ZEROS, DATA };

typedef struct {
    ww_mirror *mirror;
    ww_region *region;
    uint64_t source_address, page_count;
    bool adopted;
    _Atomic unsigned uses;
    _Atomic uint8_t *pages;
} reflection;

struct ww_mirror {
    ww_memory *memory;
    ww_mirror_source source;
    atomic_bool read_nonzero;
    pthread_mutex_t lock; /* for the rest, and for the source */
    WW_VEC(reflection *) reflections;
    ww_mirror_summary summary;
};

static bool is_zero(const uint8_t *bytes, uint64_t size_bytes) {
    return !bytes[0] && memcmp(bytes, bytes + 1, size_bytes - 1) == 0;
}

/* Where a fetch of the absent page `first` ends. The access goes on to `wanted_end`. */
static uint64_t end_of_fetch(const reflection *copy, uint64_t first, uint64_t wanted_end) {
    uint64_t ahead = 0, end = first + 1;
    while (ahead < WW_MIN(first, MAX_PAGES_AHEAD) && copy->pages[first - ahead - 1] != ABSENT)
        ahead++;
    wanted_end = WW_MIN(WW_MAX(wanted_end, first + ahead), copy->page_count);
    while (end < wanted_end && copy->pages[end] == ABSENT)
        end++;
    return end;
}

static void fetch_pages(reflection *copy, uint64_t first, uint64_t end) {
    ww_mirror_summary *summary = &copy->mirror->summary;
    const ww_mirror_source *source = &copy->mirror->source;
    ww_region *region = copy->region;
    uint64_t offset = first * PAGE_BYTES, limit = WW_MIN(end * PAGE_BYTES, region->size_bytes);
    summary->over_limit |= summary->fetched_bytes + (limit - offset) > source->limit_bytes;
    bool fetches = !summary->over_limit && !summary->unreadable;
    if (fetches) {
        summary->fetched_bytes += limit - offset;
        ww_memory_expect_dense(region->host + offset, limit - offset);
        summary->unreadable = !source->read(region, copy->source_address + offset,
                                            region->host + offset, limit - offset);
    }
    for (uint64_t page = first; page < end; page++, offset += PAGE_BYTES) {
        bool zeros = !fetches || is_zero(region->host + offset, WW_MIN(PAGE_BYTES, limit - offset));
        copy->pages[page] = zeros ? ZEROS : DATA;
    }
}

static uint8_t fetch(reflection *copy, uint64_t page, uint64_t wanted_end) {
    pthread_mutex_lock(&copy->mirror->lock);
    if (copy->pages[page] == ABSENT)
        fetch_pages(copy, page, end_of_fetch(copy, page, wanted_end));
    pthread_mutex_unlock(&copy->mirror->lock);
    return copy->pages[page];
}

static void fill(ww_region *region, uint64_t offset, uint64_t size_bytes, unsigned uses) {
    reflection *copy = region->fill_context;
    uint64_t end = WW_MIN(ww_divide_up(offset + size_bytes, PAGE_BYTES), copy->page_count);
    if (uses & ~copy->uses)
        copy->uses |= uses;
    for (uint64_t page = offset / PAGE_BYTES; page < end; page++) {
        uint8_t state = copy->pages[page];
        if (state == ABSENT)
            state = fetch(copy, page, end);
        if (state == DATA && uses & WW_USE_READ && !copy->mirror->read_nonzero)
            copy->mirror->read_nonzero = true;
    }
}

static reflection *add_reflection(ww_mirror *mirror, ww_region *region, uint64_t address) {
    reflection *copy = ww_heap_alloc(sizeof *copy);
    copy->mirror = mirror;
    copy->region = region;
    copy->source_address = address;
    copy->page_count = ww_divide_up(region->size_bytes, PAGE_BYTES);
    copy->pages = ww_heap_alloc(copy->page_count + 1);
    region->fill = fill;
    region->fill_context = copy;
    WW_PUSH(NULL, &mirror->reflections, copy);
    return copy;
}

/* Other workers can find a region as soon as it is in the table, so it must be whole by then. */
static ww_region *adopt(ww_mirror *mirror, ww_region *model) {
    reflection *copy = add_reflection(mirror, model, model->address);
    copy->adopted = true;
    copy->region = ww_memory_adopt(mirror->memory, model);
    if (copy->region)
        return copy->region;
    mirror->reflections.count--;
    free((void *)copy->pages);
    free(copy);
    return NULL;
}

static ww_region *find_missing(void *context, uint64_t address) {
    ww_mirror *mirror = context;
    ww_region model = {0};
    pthread_mutex_lock(&mirror->lock);
    ww_region *region = ww_memory_find_present(mirror->memory, address);
    if (!region && mirror->source.describe(address, &model) &&
        address - model.address < model.size_bytes)
        region = adopt(mirror, &model);
    pthread_mutex_unlock(&mirror->lock);
    return region;
}

ww_mirror *ww_mirror_create(ww_memory *memory, const ww_mirror_source *source) {
    ww_mirror *mirror = ww_heap_alloc(sizeof *mirror);
    mirror->memory = memory;
    mirror->source = *source;
    pthread_mutex_init(&mirror->lock, NULL);
    ww_memory_on_miss(memory, find_missing, mirror);
    return mirror;
}

void ww_mirror_cover(ww_mirror *mirror, ww_region *region, uint64_t address) {
    pthread_mutex_lock(&mirror->lock);
    if (!region->fill)
        add_reflection(mirror, region, address);
    pthread_mutex_unlock(&mirror->lock);
}

void ww_mirror_clear(ww_mirror *mirror) {
    for (size_t i = 0; i < mirror->reflections.count; i++) {
        reflection *copy = mirror->reflections.items[i];
        copy->region->fill = NULL;
        if (copy->adopted)
            ww_memory_free(mirror->memory, copy->region);
        free((void *)copy->pages);
        free(copy);
    }
    mirror->reflections.count = 0;
    mirror->summary = (ww_mirror_summary){0};
    mirror->read_nonzero = false;
}

ww_mirror_summary ww_mirror_summarise(ww_mirror *mirror) {
    pthread_mutex_lock(&mirror->lock);
    ww_mirror_summary summary = mirror->summary;
    summary.read_nonzero = mirror->read_nonzero;
    for (size_t i = 0; i < mirror->reflections.count; i++) {
        const reflection *copy = mirror->reflections.items[i];
        summary.region_count += copy->uses != 0;
        summary.read_any |= (copy->uses & WW_USE_READ) != 0;
    }
    pthread_mutex_unlock(&mirror->lock);
    return summary;
}

unsigned ww_mirror_uses(const ww_region *region) {
    return region->fill == fill ? ((const reflection *)region->fill_context)->uses : 0;
}
