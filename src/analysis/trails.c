/* Each access leaves a trail of runs of bytes. An affine event whose lanes turn out to be one run
 * teaches the trail that shape, and later events of the shape cost a comparison and an addition.
 * Other events are followed lane by lane, until the trail's budget for that is spent. */
#include "analysis/trails.h"

#include <stdlib.h>

enum { MAX_RUNS = 2048, LANE_BUDGET = 8192 };

struct ww_trail {
    struct ww_trail *next; /* of the same access, in another region */
    ww_touch touch;
    const ww_ptx_location *place;
    size_t latest; /* the run that the next bytes may extend */
    int64_t lanes_left;
    struct {
        uint64_t lanes_key; /* 0 until one is learnt */
        uint64_t steps[WW_AXES];
        uint32_t start, size_bytes; /* `start` is from the affine base */
    } shape;
};

typedef struct ww_trail trail;

static void widen_hull(ww_touch *touch, ww_byte_run run) {
    touch->hull.first = touch->hull.end ? WW_MIN(touch->hull.first, run.first) : run.first;
    touch->hull.end = WW_MAX(touch->hull.end, run.end);
}

/* A full trail keeps its first runs and its latest: the edges are where neighbours meet. */
static void extend(trail *at, uint64_t first, uint64_t end) {
    ww_byte_runs *runs = &at->touch.runs;
    widen_hull(&at->touch, (ww_byte_run){first, end, NULL});
    at->touch.moved_bytes += end - first;
    ww_byte_run *latest = runs->count ? &runs->items[at->latest] : NULL;
    if (latest && first <= latest->end && end >= latest->first) {
        latest->first = WW_MIN(latest->first, first);
        latest->end = WW_MAX(latest->end, end);
    } else if (runs->count < MAX_RUNS) {
        at->latest = runs->count;
        WW_PUSH(NULL, runs, (ww_byte_run){first, end, at->place});
    } else {
        at->latest = at->latest + 1 < MAX_RUNS ? at->latest + 1 : MAX_RUNS / 2;
        runs->items[at->latest] = (ww_byte_run){first, end, at->place};
    }
}

static trail *trail_of(ww_trails *trails, const ww_block_view *block, const ww_access *access) {
    const ww_access_spec *spec = access->spec;
    const ww_region *region = access->window->region;
    while (trails->trails.count <= spec->number)
        WW_PUSH(NULL, &trails->trails, NULL);
    trail **list = &trails->trails.items[spec->number];
    int length = 0;
    for (trail *each = *list; each; each = each->next, length++)
        if (each->touch.region.address == region->address)
            return each;
    if (length == 8) {
        (*list)->touch.has_more_regions = true;
        return NULL;
    }
    trail *made = ww_heap_alloc(sizeof *made);
    bool strong = spec->kind == WW_ACCESS_ATOMIC || spec->order != WW_ORDER_WEAK;
    *made = (trail){.next = *list,
                    .touch = {.region = {.address = region->address,
                                         .size_bytes = region->size_bytes,
                                         .kind = region->kind,
                                         .name = region->name,
                                         .origin = region->origin},
                              .kind = spec->kind,
                              .strong = strong},
                    .place = block->launch->kernel->sites.items[spec->site].instruction->location,
                    .lanes_left = LANE_BUDGET};
    return *list = made;
}

static bool has_shape(const trail *at, const ww_access *access) {
    return !access->offsets && access->lanes_key && at->shape.lanes_key == access->lanes_key &&
           at->shape.steps[0] == access->affine.term[1] &&
           at->shape.steps[1] == access->affine.term[2] &&
           at->shape.steps[2] == access->affine.term[3];
}

static void follow_lanes(trail *at, const ww_geometry *geometry, const ww_access *access) {
    uint32_t width_bytes = access->spec->width_bytes;
    uint64_t first = ww_access_offset(access, geometry, ww_mask_first(access->lanes)), end = first;
    bool one_run = true;
    WW_EACH_BIT (warp, access->lanes->warps)
        WW_EACH_BIT (lane, access->lanes->lanes[warp]) {
            uint64_t offset = ww_access_offset(access, geometry, warp * WW_WARP_LANES + lane);
            if (offset > end || offset + width_bytes < first) {
                extend(at, access->origin + first, access->origin + end);
                first = end = offset;
                one_run = false;
            }
            first = WW_MIN(first, offset);
            end = WW_MAX(end, offset + width_bytes);
        }
    extend(at, access->origin + first, access->origin + end);
    at->lanes_left -= ww_mask_count(access->lanes);
    if (!one_run || access->offsets)
        return;
    at->shape.lanes_key = access->lanes_key;
    for (int axis = 0; axis < WW_AXES; axis++)
        at->shape.steps[axis] = access->affine.term[1 + axis];
    at->shape.start = first - access->affine.term[0];
    at->shape.size_bytes = end - first;
}

void ww_trails_follow(ww_trails *trails, const ww_block_view *block, const ww_access *access) {
    const ww_region *region = access->window->region;
    trail *at = region && region->kind != WW_REGION_HEAP && access->lanes->warps
                    ? trail_of(trails, block, access)
                    : NULL;
    if (at && has_shape(at, access)) {
        uint64_t first = access->origin + (uint32_t)(access->affine.term[0] + at->shape.start);
        extend(at, first, first + at->shape.size_bytes);
    } else if (at && at->lanes_left > 0) {
        follow_lanes(at, block->geometry, access);
    } else if (at) {
        at->touch.partial = true;
        at->touch.moved_bytes += (uint64_t)ww_mask_count(access->lanes) * access->spec->width_bytes;
    }
}

void ww_trails_drain(ww_trails *trails, ww_footprint *footprint) {
    for (size_t i = 0; i < trails->trails.count; i++)
        for (trail *each = trails->trails.items[i], *next; each; each = next) {
            const ww_touch *seen = &each->touch;
            ww_touch *touch =
                ww_footprint_touch(footprint, &seen->region, seen->kind, seen->strong);
            if (seen->hull.end)
                widen_hull(touch, seen->hull);
            touch->partial |= seen->partial;
            touch->has_more_regions |= seen->has_more_regions;
            touch->moved_bytes += seen->moved_bytes;
            for (size_t k = 0; k < seen->runs.count; k++)
                WW_PUSH(NULL, &touch->runs, seen->runs.items[k]);
            next = each->next;
            free(seen->runs.items);
            free(each);
        }
    free((void *)trails->trails.items);
    *trails = (ww_trails){0};
}
