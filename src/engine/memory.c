/* The region table is a few zones, each a reserved range of addresses with a sorted list of the
 * regions in it. A zone hands out addresses in a ring, so a new region nearly always goes at the
 * end of its list, and an address comes round again only when the whole zone has been used. Freed
 * regions stay in the list for a while: that makes freeing cheap, and names them in findings.
 *
 * The gap before the n-th region of a zone is proportional to 1/n. An ordinary program gets gaps
 * wider than a 32-bit index can cross, and one that allocates millions of times still fits. */
#include "engine/memory.h"

#include "base/bits.h"
#include "engine/backing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum {
    ZONE_DEVICE,
    ZONE_HEAP,
    ZONE_MAPPED,  /* managed and pinned regions, each a mapping between faulting gaps */
    ZONE_PACKED,  /* those beyond MAX_MAPPED, close together in one mapping */
    ZONE_FOREIGN, /* registered and adopted regions, wherever their owners have them */
    ZONE_COUNT
} zone_id;

enum { MAX_MAPPED = 1024, REMEMBERED_FREES = 4096, SMALLEST_ZONE_BYTES = 64 << 20 };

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

typedef struct {
    ww_region region;
    uint64_t freed_at; /* the generation that freeing it began; 0 while it lives */
    zone_id zone;
    bool eager, hidden, adopted;
} record;

typedef struct {
    uint64_t address;
    record *record;
} entry;

typedef struct {
    _Atomic(uint8_t *) start; /* NULL until the zone is needed */
    uint64_t size_bytes, cursor, allocations;
    WW_VEC(entry) entries;
    size_t live_count;
    bool is_claimed; /* and not mapped */
} zone;

struct ww_memory {
    pthread_rwlock_t lock;
    zone zones[ZONE_COUNT];
    ww_backing backing;
    _Atomic uint64_t generation;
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

static uint64_t end_of(const entry *entry) {
    return entry->address + WW_MAX(entry->record->region.size_bytes, 1);
}

/* The index of the first entry that ends after `address`. */
static size_t first_ending_after(const zone *zone, uint64_t address) {
    size_t low = 0, high = zone->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (zone->entries.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && end_of(&zone->entries.items[low - 1]) > address ? low - 1 : low;
}

/* The first live entry that overlaps [start, end), or NULL. */
static const entry *live_within(const zone *zone, uint64_t start, uint64_t end) {
    const entry *entries = zone->entries.items;
    for (size_t i = first_ending_after(zone, start);
         i < zone->entries.count && entries[i].address < end; i++)
        if (!entries[i].record->freed_at)
            return &entries[i];
    return NULL;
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
        const entry *obstacle = live_within(zone, from, end);
        if (!obstacle)
            return address;
        from = end_of(obstacle);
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

/* The region takes the place of the freed ones that it overlaps. */
static ww_region *insert(ww_memory *memory, const record *model) {
    zone *zone = &memory->zones[model->zone];
    entry added = {model->region.address, malloc(sizeof(record))};
    if (!added.record)
        return NULL;
    *added.record = *model;
    size_t first = first_ending_after(zone, added.address), end = first;
    size_t count = zone->entries.count;
    while (end < count && zone->entries.items[end].address < end_of(&added))
        free(zone->entries.items[end++].record);
    WW_PUSH(NULL, &zone->entries, added);
    entry *entries = zone->entries.items;
    memmove(entries + first + 1, entries + end, (count - end) * sizeof *entries);
    entries[first] = added;
    zone->entries.count = count + 1 - (end - first);
    zone->live_count++;
    zone->allocations++;
    zone->cursor = end_of(&added);
    return &added.record->region;
}

static void forget_old_frees(zone *zone, uint64_t generation) {
    if (zone->entries.count < 2 * (zone->live_count + REMEMBERED_FREES))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < zone->entries.count; i++) {
        entry entry = zone->entries.items[i];
        if (entry.record->freed_at && entry.record->freed_at + REMEMBERED_FREES < generation)
            free(entry.record);
        else
            zone->entries.items[kept++] = entry;
    }
    zone->entries.count = kept;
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
        ww_backing_block block = ww_backing_take(&memory->backing, region->size_bytes);
        region->host = block.bytes;
        record->eager = block.eager;
    }
}

/* Pages that a live neighbour shares are wiped, not discarded. */
static void discard_packed(const zone *zone, const ww_region *region) {
    uint64_t page_bytes = getpagesize(), end = region->address + region->size_bytes;
    uint64_t first = region->address / page_bytes * page_bytes, last = ww_round_up(end, page_bytes);
    if (live_within(zone, first, first + page_bytes)) {
        first += page_bytes;
        memset(region->host, 0, WW_MIN(first, end) - region->address);
    }
    if (first < last && live_within(zone, last - page_bytes, last)) {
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
        ww_backing_give(&memory->backing, (ww_backing_block){region->host, record->eager},
                        region->size_bytes);
    region->host = NULL;
}

static zone_id zone_for(const ww_memory *memory, ww_region_kind kind) {
    if (kind == WW_REGION_MANAGED || kind == WW_REGION_PINNED)
        return memory->zones[ZONE_MAPPED].live_count < MAX_MAPPED ? ZONE_MAPPED : ZONE_PACKED;
    return kind == WW_REGION_HEAP ? ZONE_HEAP : ZONE_DEVICE;
}

ww_memory *ww_memory_create(void) {
    ww_memory *memory = ww_heap_alloc(sizeof *memory);
    pthread_rwlock_init(&memory->lock, NULL);
    if (reserve(&memory->zones[ZONE_DEVICE], ZONE_DEVICE))
        return memory;
    ww_memory_destroy(memory);
    return NULL;
}

void ww_memory_destroy(ww_memory *memory) {
    for (zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++) {
        for (size_t i = 0; i < zone->entries.count; i++) {
            record *record = zone->entries.items[i].record;
            if (!record->freed_at && (record->zone < ZONE_MAPPED || record->adopted))
                detach_bytes(memory, record);
            free(record);
        }
        free(zone->entries.items);
        if (zone->start)
            munmap(zone->start, zone->size_bytes);
    }
    ww_backing_release(&memory->backing);
    pthread_rwlock_destroy(&memory->lock);
    free(memory);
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
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

static bool is_taken(const ww_memory *memory, uint64_t address, uint64_t size_bytes) {
    bool taken = address + size_bytes <= address;
    for (const zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++)
        taken |= zone_holds(zone, address) || live_within(zone, address, address + size_bytes);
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
                              : ww_backing_take_sparse(&memory->backing, model->size_bytes).bytes;
    ww_region *region = adopted.region.host ? insert(memory, &adopted) : NULL;
    if (adopted.region.host && !region)
        detach_bytes(memory, &adopted);
    pthread_rwlock_unlock(&memory->lock);
    return region;
}

static void remove_entry(zone *zone, record *record) {
    entry *found = &zone->entries.items[first_ending_after(zone, record->region.address)];
    entry *end = zone->entries.items + --zone->entries.count;
    memmove(found, found + 1, (size_t)(end - found) * sizeof *found);
    free(record);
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
    freed->freed_at = ++memory->generation;
    zone->live_count--;
    detach_bytes(memory, freed);
    ww_written_release(&region->written);
    if (freed->adopted)
        remove_entry(zone, freed);
    else
        forget_old_frees(zone, freed->freed_at);
    pthread_rwlock_unlock(&memory->lock);
}

ww_region *ww_memory_find_present(ww_memory *memory, uint64_t address) {
    const zone *zone = memory->zones;
    while (zone < memory->zones + ZONE_FOREIGN && !zone_holds(zone, address))
        zone++;
    pthread_rwlock_rdlock(&memory->lock);
    const entry *found = live_within(zone, address, address + 1);
    bool visible = found && !found->record->hidden && found->record->region.size_bytes;
    ww_region *region = visible ? &found->record->region : NULL;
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

static uint64_t distance_to(const entry *entry, uint64_t address) {
    if (address < entry->address)
        return entry->address - address;
    return address < end_of(entry) ? 0 : address - end_of(entry) + 1;
}

/* Among somebody else's addresses, ours are near a wild one only by chance. */
static bool may_be_meant(const ww_memory *memory, const entry *entry, uint64_t address) {
    return !memory->find_missing || entry->record->adopted ||
           distance_to(entry, address) < WW_HUGE_PAGE_BYTES;
}

bool ww_memory_nearest(ww_memory *memory, uint64_t address, ww_region *nearest, bool *freed) {
    const entry *best = NULL;
    pthread_rwlock_rdlock(&memory->lock);
    for (const zone *zone = memory->zones; zone < memory->zones + ZONE_COUNT; zone++) {
        size_t after = first_ending_after(zone, address);
        for (size_t i = after ? after - 1 : 0; i <= after && i < zone->entries.count; i++)
            if (may_be_meant(memory, &zone->entries.items[i], address) &&
                (!best ||
                 distance_to(&zone->entries.items[i], address) < distance_to(best, address)))
                best = &zone->entries.items[i];
    }
    if (best) {
        *nearest = ww_region_outline(&best->record->region);
        *freed = best->record->freed_at || best->record->hidden;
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

/* Merges the zones' lists, since registered regions lie anywhere. */
void ww_memory_each(ww_memory *memory, void (*visit)(void *context, ww_region *region),
                    void *context) {
    size_t visited[ZONE_COUNT] = {0};
    pthread_rwlock_rdlock(&memory->lock);
    for (;;) {
        const entry *lowest = NULL;
        for (zone_id id = 0; id < ZONE_COUNT; id++) {
            const zone *zone = &memory->zones[id];
            if (visited[id] < zone->entries.count &&
                (!lowest || zone->entries.items[visited[id]].address < lowest->address))
                lowest = &zone->entries.items[visited[id]];
        }
        if (!lowest)
            break;
        visited[lowest->record->zone]++;
        if (!lowest->record->freed_at && !lowest->record->hidden)
            visit(context, &lowest->record->region);
    }
    pthread_rwlock_unlock(&memory->lock);
}

uint64_t ww_memory_generation(const ww_memory *memory) {
    return memory->generation;
}
