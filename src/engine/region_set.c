/* The C library's balanced tree. A search that finds nothing passes both neighbours on its way. */
#include "engine/region_set.h"

#include <search.h>

typedef struct {
    uint64_t address;
    ww_neighbours *passed;
} probe;

static int by_address(const void *left, const void *right) {
    const ww_region *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int note_passing(const void *key, const void *node) {
    const probe *sought = key;
    ww_region *region = (ww_region *)node;
    bool is_before = region->address <= sought->address;
    *(is_before ? &sought->passed->before : &sought->passed->after) = region;
    return is_before ? 1 : -1;
}

bool ww_region_set_add(ww_region_set *set, ww_region *region) {
    bool added = tsearch(region, &set->root, by_address) != NULL;
    set->count += added;
    return added;
}

void ww_region_set_remove(ww_region_set *set, const ww_region *region) {
    tdelete(region, &set->root, by_address);
    set->count--;
}

ww_neighbours ww_region_set_around(const ww_region_set *set, uint64_t address) {
    ww_neighbours found = {0};
    (void)tfind(&(probe){address, &found}, &set->root, note_passing);
    return found;
}

ww_region *ww_region_set_within(const ww_region_set *set, uint64_t first, uint64_t end) {
    ww_neighbours near = ww_region_set_around(set, first);
    if (near.before && ww_region_end(near.before) > first)
        return near.before;
    return near.after && near.after->address < end ? near.after : NULL;
}
