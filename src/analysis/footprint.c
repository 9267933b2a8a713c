/* A footprint has few touches, which are searched in order; their runs are sorted, and compared in
 * one pass. */
#include "analysis/footprint.h"

#include "base/bits.h"

#include <stdlib.h>

ww_touch *ww_footprint_touch(ww_footprint *footprint, const ww_region *region, ww_access_kind kind,
                             bool strong) {
    for (size_t i = 0; i < footprint->count; i++) {
        ww_touch *touch = &footprint->items[i];
        if (touch->region.address == region->address && touch->kind == kind &&
            touch->strong == strong)
            return touch;
    }
    WW_PUSH(NULL, footprint,
            (ww_touch){.region = ww_region_outline(region), .kind = kind, .strong = strong});
    return &footprint->items[footprint->count - 1];
}

static int by_first(const void *left, const void *right) {
    const ww_byte_run *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static void part_runs(ww_byte_runs *runs) {
    size_t kept = 0;
    if (runs->count > 1)
        qsort(runs->items, runs->count, sizeof *runs->items, by_first);
    for (size_t i = 0; i < runs->count; i++) {
        ww_byte_run run = runs->items[i], *last = kept ? &runs->items[kept - 1] : NULL;
        if (last && run.first <= last->end && (run.place == last->place || run.end <= last->end)) {
            last->end = WW_MAX(last->end, run.end);
            continue;
        }
        run.first = last ? WW_MAX(run.first, last->end) : run.first;
        runs->items[kept++] = run;
    }
    runs->count = kept;
}

void ww_footprint_finish(ww_footprint *footprint) {
    for (size_t i = 0; i < footprint->count; i++)
        part_runs(&footprint->items[i].runs);
}

void ww_footprint_release(ww_footprint *footprint) {
    for (size_t i = 0; i < footprint->count; i++)
        free(footprint->items[i].runs.items);
    free(footprint->items);
}

static bool find_overlap(const ww_touch *first, const ww_touch *second, ww_overlap *overlap) {
    const ww_byte_run *a = first->runs.items, *a_end = a + first->runs.count;
    const ww_byte_run *b = second->runs.items, *b_end = b + second->runs.count;
    if (a == a_end || b == b_end || a_end[-1].end <= b->first || b_end[-1].end <= a->first)
        return false;
    while (a < a_end && b < b_end) {
        if (a->end <= b->first) {
            a++;
        } else if (b->end <= a->first) {
            b++;
        } else {
            bool has_read = first->kind != WW_ACCESS_STORE || second->kind != WW_ACCESS_STORE;
            *overlap = (ww_overlap){first,   second, a->place, b->place, WW_MAX(a->first, b->first),
                                    has_read};
            return true;
        }
    }
    return false;
}

bool ww_footprints_conflict(const ww_footprint *first, const ww_footprint *second,
                            ww_overlap *overlap) {
    bool found = false;
    for (size_t i = 0; i < first->count; i++)
        for (size_t k = 0; k < second->count; k++) {
            const ww_touch *a = &first->items[i], *b = &second->items[k];
            if (a->region.address != b->region.address ||
                (a->kind == WW_ACCESS_LOAD && b->kind == WW_ACCESS_LOAD))
                continue;
            if (a->strong && b->strong)
                return false;
            if (!found || !overlap->has_read)
                found |= find_overlap(a, b, overlap);
        }
    return found;
}
