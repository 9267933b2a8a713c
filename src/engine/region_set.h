/* Regions that do not overlap, in the order of their addresses. A zeroed set is empty. It holds
 * pointers, and does not own the regions. Not thread-safe. */
#pragma once

#include "base/bits.h"
#include "engine/memory.h"

typedef struct {
    void *root;
    size_t count;
} ww_region_set;

/* Either is NULL when there is none. */
typedef struct {
    ww_region *before; /* the last that starts at or before the address */
    ww_region *after;
} ww_neighbours;

/* An empty region takes up one address. */
static inline uint64_t ww_region_end(const ww_region *region) {
    return region->address + WW_MAX(region->size_bytes, 1);
}

/* False when there is no memory. */
bool ww_region_set_add(ww_region_set *set, ww_region *region);
void ww_region_set_remove(ww_region_set *set, const ww_region *region);
ww_neighbours ww_region_set_around(const ww_region_set *set, uint64_t address);
/* The first that overlaps [first, end), or NULL. */
ww_region *ww_region_set_within(const ww_region_set *set, uint64_t first, uint64_t end);
