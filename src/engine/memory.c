/* The region table is a few zones, each a reserved range of addresses with the regions in it. A
 * zone hands out addresses in a ring, so an address comes round again only when the whole zone has
 * been used. The latest freed regions are remembered, to be named in findings.
 *
 * The gap before the n-th region of a zone is proportional to 1/n. An ordinary program gets gaps
 * wider than a 32-bit index can cross, and one that allocates millions of times still fits. */
#include "engine/memory.h"

#include "base/bits.h"
#include "engine/backing.h"
#include "engine/region_set.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

typedef enum {
    ZONE_DEVICE,
    ZONE_HEAP,
    ZONE_MAPPED,  /* managed and pinned regions, each a mapping between faulting gaps */
    ZONE_PACKED,  /* those beyond MAX_MAPPED, close together in one mapping */
    ZONE_FOREIGN, /* registered and adopted regions, wherever their owners have them */
    ZONE_COUNT
} zone_id;

enum {
    MAX_MAPPED = 1024,
    REMEMBERED_FREES = 8192,
    RECENT_FINDS = 4,
    SMALLEST_ZONE_BYTES = 64 << 20
};

/* What one thread of a large launch may well touch. */
enum { LIKELY_THREAD_BYTES = 1024 };

#define TERABYTE (1ULL << 40)

static const struct {
    uint64_t size_bytes, align_bytes, least_gap_bytes;
    int protection;
} zone_plans[ZONE_FOREIGN] = {
    [ZONE_DEVICE] = {16 * TERABYTE, 512, 64 << 10, PROT_NONE},
    [ZONE_HEAP] = {TERABYTE, 16, 1 << 10, PROT_NONE},
    [ZONE_MAPPED] = {4 * TERABYTE, WW_HUGE_PAGE_BYTES, WW_HUGE_PAGE_BYTES, PROT_NONE},
    [ZONE_PACKED] = {TERABYTE / 4, 512, 256, PROT_READ | PROT_WRITE},
};

typedef struct record {
    ww_region region;
    zone_id zone;
    bool hidden, adopted;
    atomic_bool is_undecided; /* it is large, and has no huge pages yet */
    bool eager;               /* it got them without proof that they will be used */
    TAILQ_ENTRY(record) in_frees;
} record;

typedef struct {
    _Atomic(uint8_t *) start; /* NULL until the zone is needed */
    uint64_t size_bytes, cursor, allocations;
    ww_region_set live, freed;
    TAILQ_HEAD(, record) frees; /* `freed`, the oldest first */
    bool is_claimed;            /* and not mapped */
} zone;

struct ww_memory {
    pthread_rwlock_t lock;
    zone zones[ZONE_COUNT];
    ww_backing backing;
    _Atomic uint64_t generation, undecided_count;
    uint64_t eager_bytes;
    ww_region *(*find_missing)(void *context, uint64_t address);
    void *find_context;
};

/* Settles for less where address space is limited, and then leaves most of it to the program. */
static bool reserve(zone *zone, zone_id id) {
    uint64_t size_bytes = zone_plans[id].size_bytes;
    if (!zone->start && zone_plans[id].protection == PROT_NONE &&
        (zone->cursor = ww_backing_claim(size_bytes))) {
        zone->size_bytes = size_bytes;
        zone->is_claimed = true;
        zone->start = (uint8_t *)(uintptr_t)zone->cursor;
    }
    for (; !zone->start && size_bytes >= SMALLEST_ZONE_BYTES; size_bytes /= 2) {
        uint8_t *start = ww_backing_map(NULL, size_bytes, zone_plans[id].protection);
        if (!start)
            continue;
        zone->size_bytes = size_bytes < zone_plans[id].size_bytes ? size_bytes / 2 : size_bytes;
        if (zone->size_bytes < size_bytes)
            munmap(start + zone->size_bytes, size_bytes - zone->size_bytes);
        zone->cursor = (uintptr_t)start;
        zone->start = start;
    }
    return zone->start;
}

static bool zone_holds(const zone *zone, uint64_t address) {
    const uint8_t *start = zone->start;
    return start && address - (uintptr_t)start < zone->size_bytes;
}

/* Goes once round the ring from the cursor. Returns 0 when nothing fits. */
static uint64_t find_room(const zone *zone, uint64_t size_bytes, uint64_t gap_bytes,
                          uint64_t align_bytes) {
    uint64_t start = (uintptr_t)zone->start, from = zone->cursor;
    bool wrapped = false;
    while (!wrapped || from <= zone->cursor) {
        uint64_t address = ww_round_up(from + gap_bytes, align_bytes);
        uint64_t end = address + size_bytes + gap_bytes;
        if (end > start + zone->size_bytes) {
            if (wrapped)
                break;
            wrapped = true;
            from = start;
            continue;
        }
        const ww_region *obstacle = ww_region_set_within(&zone->live, from, end);
        if (!obstacle)
            return address;
        from = ww_region_end(obstacle);
    }
    return 0;
}

static uint64_t choose_address(zone *zone, zone_id id, uint64_t size_bytes) {
    if (!reserve(zone, id) || size_bytes > zone->size_bytes)
        return 0;
    uint64_t least_bytes = zone_plans[id].least_gap_bytes, align_bytes = zone_plans[id].align_bytes;
    uint64_t share_bytes = id == ZONE_PACKED ? 0 : zone->size_bytes / 16 / (zone->allocations + 48);
    uint64_t matching_bytes = WW_MIN(size_bytes, zone->size_bytes / 128);
    uint64_t gap_bytes = WW_MAX(WW_MAX(share_bytes, matching_bytes), least_bytes);
    uint64_t address = find_room(zone, size_bytes, gap_bytes, align_bytes);
    return address ? address : find_room(zone, size_bytes, least_bytes, align_bytes);
}

static void forget(zone *zone, record *freed) {
    ww_region_set_remove(&zone->freed, &freed->region);
    TAILQ_REMOVE(&zone->frees, freed, in_frees);
    free(freed);
}

static void remember(zone *zone, record *freed) {
    if (freed->adopted || !ww_region_set_add(&zone->freed, &freed->region)) {
        free(freed);
        return;
    }
    TAILQ_INSERT_TAIL(&zone->frees, freed, in_frees);
    if (zone->freed.count > REMEMBERED_FREES)
        forget(zone, TAILQ_FIRST(&zone->frees));
}

/* The region takes the place of the freed ones that it overlaps. */
static ww_region *insert(ww_memory *memory, const record *model) {
    zone *zone = &memory->zones[model->zone];
    record *added = malloc(sizeof *added);
    if (added)
        *added = *model;
    if (!added || !ww_region_set_add(&zone->live, &added->region)) {
        free(added);
        return NULL;
    }
    zone->allocations++;
    zone->cursor = ww_region_end(&added->region);
    for (ww_region *old;
         (old = ww_region_set_within(&zone->freed, added->region.address, zone->cursor));)
        forget(zone, (record *)old);
    return &added->region;
}

static void attach_bytes(ww_memory *memory, record *record) {
    ww_region *region = &record->region;
    uint8_t *start = memory->zones[record->zone].start;
    uint8_t *place = start + (region->address - (uintptr_t)start);
    if (record->zone == ZONE_PACKED) {
        region->host = place;
    } else if (record->zone == ZONE_MAPPED) {
        region->host = ww_backing_map(place, WW_MAX(region->size_bytes, 1), PROT_READ | PROT_WRITE);
    } else {
        region->host = ww_backing_take(&memory->backing, region->size_bytes);
    }
}

/* Pages that a live neighbour shares are wiped, not discarded. */
static void discard_packed(const zone *zone, const ww_region *region) {
    uint64_t page_bytes = getpagesize(), end = region->address + region->size_bytes;
    uint64_t first = region->address / page_bytes * page_bytes, last = ww_round_up(end, page_bytes);
    if (ww_region_set_within(&zone->live, first, first + page_bytes)) {
        first += page_bytes;
        memset(region->host, 0, WW_MIN(first, end) - region->address);
    }
    if (first < last && ww_region_set_within(&zone->live, last - page_bytes, last)) {
        last -= page_bytes;
        memset(region->host + (last - region->address), 0, end - last);
    }
    if (first < last)
        madvise(region->host + (int64_t)(first - region->address), last - first, MADV_DONTNEED);
}

static void detach_bytes(ww_memory *memory, record *record) {
    ww_region *region = &record->region;
    if (record->zone == ZONE_PACKED)
        discard_packed(&memory->zones[ZONE_PACKED], region);
    else if (record->zone == ZONE_MAPPED && memory->zones[ZONE_MAPPED].is_claimed)
        munmap(region->host, WW_MAX(region->size_bytes, 1));
    else if (record->zone == ZONE_MAPPED)
        ww_backing_map(region->host, ww_round_up(WW_MAX(region->size_bytes, 1), WW_HUGE_PAGE_BYTES),
                       PROT_NONE);
    else if (record->zone != ZONE_FOREIGN || record->adopted)
        ww_backing_give(&memory->backing, region->host, region->size_bytes);
    region->host = NULL;
}

static zone_id zone_for(const ww_memory *memory, ww_region_kind kind) {
    if (kind == WW_REGION_MANAGED || kind == WW_REGION_PINNED)
        return memory->zones[ZONE_MAPPED].live.count < MAX_MAPPED ? ZONE_MAPPED : ZONE_PACKED;
    return kind == WW_REGION_HEAP ? ZONE_HEAP : ZONE_DEVICE;
}

ww_memory *ww_memory_create(void) {
    static _Atomic uint64_t table_count;
    ww_memory *memory = ww_heap_alloc(sizeof *memory);
    memory->generation = table_count++ << 48; /* so that no two tables share one */
    pthread_rwlock_init(&memory->lock, NULL);
    for (zone_id id = 0; id < ZONE_COUNT; id++)
        TAILQ_INIT(&memory->zones[id].frees);
    if (reserve(&memory->zones[ZONE_DEVICE], ZONE_DEVICE))
        return memory;
    ww_memory_destroy(memory);
    return NULL;
}

void ww_memory_destroy(ww_memory *memory) {
    for (zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++) {
        while (zone->live.count)
            ww_memory_free(memory, ww_region_set_within(&zone->live, 0, UINT64_MAX));
        while (zone->freed.count)
            forget(zone, TAILQ_FIRST(&zone->frees));
        if (zone->start)
            munmap(zone->start, zone->size_bytes);
    }
    ww_backing_release(&memory->backing);
    pthread_rwlock_destroy(&memory->lock);
    free(memory);
}

static void mark_decided(ww_memory *memory, record *record) {
    memory->undecided_count -= atomic_exchange(&record->is_undecided, false);
}

/* `likely_bytes` are about to be touched, as far as can be told. */
static void offer_huge_pages(ww_memory *memory, record *record, uint64_t likely_bytes) {
    ww_region *region = &record->region;
    if (!record->is_undecided ||
        !ww_backing_can_risk(region->size_bytes, memory->eager_bytes, likely_bytes))
        return;
    mark_decided(memory, record);
    record->eager = true;
    region->written.is_dense = true;
    memory->eager_bytes += region->size_bytes;
    ww_memory_expect_dense(region->host, region->size_bytes);
}

ww_region *ww_memory_allocate(ww_memory *memory, ww_region_kind kind, uint64_t size_bytes) {
    pthread_rwlock_wrlock(&memory->lock);
    record model = {.region = {.size_bytes = size_bytes, .kind = kind},
                    .zone = zone_for(memory, kind)};
    model.region.address = choose_address(&memory->zones[model.zone], model.zone, size_bytes);
    if (model.region.address)
        attach_bytes(memory, &model);
    if (kind != WW_REGION_DEVICE && kind != WW_REGION_HEAP)
        ww_memory_mark_written(&model.region, 0, size_bytes);
    ww_region *region = model.region.host ? insert(memory, &model) : NULL;
    if (model.region.host && !region)
        detach_bytes(memory, &model);
    if (region && size_bytes > WW_HUGE_PAGE_BYTES) {
        ((record *)region)->is_undecided = true;
        memory->undecided_count++;
        offer_huge_pages(memory, (record *)region, 0);
    }
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

void ww_memory_expect_launch(ww_memory *memory, const void *parameters, size_t size_bytes,
                             uint64_t thread_count) {
    for (size_t at = 0; memory->undecided_count && at + 8 <= size_bytes; at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)parameters + at, sizeof word);
        record *found = (record *)ww_memory_find_present(memory, word);
        if (!found || !found->is_undecided)
            continue;
        pthread_rwlock_wrlock(&memory->lock);
        offer_huge_pages(memory, found, WW_MIN(thread_count, UINT32_MAX) * LIKELY_THREAD_BYTES);
        pthread_rwlock_unlock(&memory->lock);
    }
}

static bool is_taken(const ww_memory *memory, uint64_t address, uint64_t size_bytes) {
    bool taken = address + size_bytes <= address;
    for (const zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++)
        taken |= zone_holds(zone, address) ||
                 ww_region_set_within(&zone->live, address, address + size_bytes);
    return taken;
}

ww_region *ww_memory_register(ww_memory *memory, void *host, uint64_t size_bytes) {
    uint64_t address = (uintptr_t)host;
    record model = {.region = {.address = address,
                               .size_bytes = size_bytes,
                               .host = host,
                               .kind = WW_REGION_REGISTERED},
                    .zone = ZONE_FOREIGN};
    ww_memory_mark_written(&model.region, 0, size_bytes);
    pthread_rwlock_wrlock(&memory->lock);
    ww_region *region = is_taken(memory, address, size_bytes) ? NULL : insert(memory, &model);
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

/* Only a few of its pages will be touched, so it gets no huge ones unasked. */
ww_region *ww_memory_adopt(ww_memory *memory, const ww_region *model) {
    record adopted = {.region = *model, .zone = ZONE_FOREIGN, .adopted = true};
    ww_memory_mark_written(&adopted.region, 0, model->size_bytes);
    pthread_rwlock_wrlock(&memory->lock);
    adopted.region.host = is_taken(memory, model->address, model->size_bytes)
                              ? NULL
                              : ww_backing_take(&memory->backing, model->size_bytes);
    ww_region *region = adopted.region.host ? insert(memory, &adopted) : NULL;
    if (adopted.region.host && !region)
        detach_bytes(memory, &adopted);
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

void ww_memory_hide(ww_memory *memory, ww_region *region) {
    pthread_rwlock_wrlock(&memory->lock);
    ((record *)region)->hidden = true;
    memory->generation++;
    pthread_rwlock_unlock(&memory->lock);
}

void ww_memory_free(ww_memory *memory, ww_region *region) {
    record *freed = (record *)region;
    zone *zone = &memory->zones[freed->zone];
    pthread_rwlock_wrlock(&memory->lock);
    memory->generation++;
    memory->eager_bytes -= freed->eager ? region->size_bytes : 0;
    mark_decided(memory, freed);
    ww_region_set_remove(&zone->live, region);
    detach_bytes(memory, freed);
    ww_written_release(&region->written);
    remember(zone, freed);
    pthread_rwlock_unlock(&memory->lock);
}

/* A call asks about the same few addresses many times over. */
ww_region *ww_memory_find_present(ww_memory *memory, uint64_t address) {
    static _Thread_local struct {
        uint64_t generation, first, size_bytes;
        ww_region *region;
    } recent[RECENT_FINDS];
    static _Thread_local unsigned next;
    uint64_t generation = memory->generation;
    for (unsigned i = 0; i < RECENT_FINDS; i++)
        if (address - recent[i].first < recent[i].size_bytes && recent[i].generation == generation)
            return recent[i].region;
    const zone *zone = memory->zones;
    while (zone < memory->zones + ZONE_FOREIGN && !zone_holds(zone, address))
        zone++;
    pthread_rwlock_rdlock(&memory->lock);
    ww_region *region = ww_region_set_around(&zone->live, address).before;
    if (region && (address - region->address >= region->size_bytes || ((record *)region)->hidden))
        region = NULL;
    if (region)
        recent[next++ % RECENT_FINDS] =
            (__typeof__(*recent)){generation, region->address, region->size_bytes, region};
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

ww_region *ww_memory_find(ww_memory *memory, uint64_t address) {
    ww_region *region = ww_memory_find_present(memory, address);
    if (region || !memory->find_missing || ww_memory_is_reserved(memory, address))
        return region;
    return memory->find_missing(memory->find_context, address);
}

void ww_memory_on_miss(ww_memory *memory, ww_region *(*find)(void *context, uint64_t address),
                       void *context) {
    memory->find_missing = find;
    memory->find_context = context;
}

static uint64_t distance_to(const ww_region *region, uint64_t address) {
    if (address < region->address)
        return region->address - address;
    return address < ww_region_end(region) ? 0 : address - ww_region_end(region) + 1;
}

/* Among somebody else's addresses, ours are near a wild one only by chance. */
static const ww_region *nearer(const ww_memory *memory, const ww_region *best,
                               const ww_region *other, uint64_t address) {
    if (!other || (best && distance_to(best, address) <= distance_to(other, address)))
        return best;
    bool may_be_meant = !memory->find_missing || ((const record *)other)->adopted ||
                        distance_to(other, address) < WW_HUGE_PAGE_BYTES;
    return may_be_meant ? other : best;
}

bool ww_memory_nearest(ww_memory *memory, uint64_t address, ww_region *nearest, bool *freed) {
    const ww_region *best = NULL;
    pthread_rwlock_rdlock(&memory->lock);
    for (const zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++) {
        ww_neighbours live = ww_region_set_around(&zone->live, address),
                      gone = ww_region_set_around(&zone->freed, address);
        const ww_region *candidates[] = {live.before, gone.before, live.after, gone.after};
        for (size_t i = 0; i < WW_COUNT_OF(candidates); i++)
            best = nearer(memory, best, candidates[i], address);
    }
    if (best) {
        *nearest = ww_region_outline(best);
        *freed = !best->host || ((const record *)best)->hidden;
    }
    pthread_rwlock_unlock(&memory->lock);
    return best;
}

bool ww_memory_is_device_range(const ww_memory *memory, uint64_t address) {
    return zone_holds(&memory->zones[ZONE_DEVICE], address) ||
           zone_holds(&memory->zones[ZONE_HEAP], address);
}

bool ww_memory_is_reserved(const ww_memory *memory, uint64_t address) {
    return ww_memory_is_device_range(memory, address) ||
           zone_holds(&memory->zones[ZONE_MAPPED], address) ||
           zone_holds(&memory->zones[ZONE_PACKED], address);
}

/* Registered regions lie anywhere, so every zone is asked. */
static ww_region *first_from(const ww_memory *memory, uint64_t address) {
    ww_region *lowest = NULL;
    for (const zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++)
        lowest = ww_region_set_within(&zone->live, address, lowest ? lowest->address : UINT64_MAX)
                     ?: lowest;
    return lowest;
}

void ww_memory_each(ww_memory *memory, void (*visit)(void *context, ww_region *region),
                    void *context) {
    pthread_rwlock_rdlock(&memory->lock);
    for (ww_region *at = first_from(memory, 0); at; at = first_from(memory, ww_region_end(at)))
        if (!((record *)at)->hidden)
            visit(context, at);
    pthread_rwlock_unlock(&memory->lock);
}

uint64_t ww_memory_generation(const ww_memory *memory) {
    return memory->generation;
}
