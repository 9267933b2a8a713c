/* LRU over ranges. Work that comes back to a range goes through it in the same order as before, so
 * between two touches of a byte lie all the bytes of this work, and whatever else has been touched
 * since. Where two ranges meet, the thinner is taken to be a part of the denser. */
#include "analysis/cache/residency.h"

#include <math.h>
#include <string.h>

static double density_of(ww_l2_range range) {
    return range.bytes / (double)(range.end - range.first);
}

static ww_l2_range part_of(ww_l2_range range, uint64_t first, uint64_t end) {
    double share = (double)(end - first) / (double)(range.end - range.first);
    return (ww_l2_range){first, end, share * range.bytes, share * range.dirty_bytes};
}

static bool overlap(ww_l2_range a, ww_l2_range b) {
    return a.first < b.end && b.first < a.end;
}

static double common_bytes(ww_l2_range a, ww_l2_range b) {
    return (double)(WW_MIN(a.end, b.end) - WW_MAX(a.first, b.first)) *
           fmin(density_of(a), density_of(b));
}

static void look_up(const ww_residency *l2, ww_l2_size size, const ww_l2_range *ranges,
                    size_t count, double *found) {
    double distance = 0;
    for (size_t i = 0; i < count; i++) {
        distance += ranges[i].bytes;
        found[i] = 0;
    }
    for (uint32_t first = 0, end = 0; first < l2->count; first = end) {
        double common = 0;
        for (; end < l2->count && l2->held[end].work == l2->held[first].work; end++) {
            distance += l2->held[end].range.bytes;
            for (size_t i = 0; i < count; i++)
                if (overlap(l2->held[end].range, ranges[i]))
                    common += common_bytes(l2->held[end].range, ranges[i]);
        }
        distance -= common;
        for (uint32_t h = first; common > 0 && h < end; h++)
            for (size_t i = 0; i < count; i++)
                if (overlap(l2->held[h].range, ranges[i]))
                    found[i] += ww_l2_keeps(size, distance) *
                                common_bytes(l2->held[h].range, ranges[i]) / ranges[i].bytes;
    }
}

static void insert(ww_residency *l2, uint32_t at, ww_held_range held) {
    l2->count++;
    memmove(l2->held + at + 1, l2->held + at, (l2->count - at - 1) * sizeof held);
    l2->held[at] = held;
}

static ww_held_range take(ww_residency *l2, uint32_t at) {
    ww_held_range held = l2->held[at];
    memmove(l2->held + at, l2->held + at + 1, (--l2->count - at) * sizeof held);
    return held;
}

/* Holding a range may split another. When the table is full, half of it is freed: of all but the
 * most recent ranges, the small ones go. */
static void make_room(ww_residency *l2) {
    if (l2->count + 2 <= WW_MAX_L2_RANGES)
        return;
    while (l2->count > WW_MAX_L2_RANGES / 2) {
        uint32_t least = l2->count - 1;
        for (uint32_t at = least; at >= WW_MAX_L2_RANGES / 4; at--)
            least = l2->held[at].range.bytes < l2->held[least].range.bytes ? at : least;
        take(l2, least);
    }
}

/* Returns the dirty bytes that were there. */
static double cut(ww_residency *l2, ww_l2_range gap) {
    double dirty_bytes = 0;
    for (uint32_t at = l2->count; at-- > 0;) {
        if (!overlap(l2->held[at].range, gap))
            continue;
        ww_held_range old = take(l2, at);
        dirty_bytes +=
            part_of(old.range, WW_MAX(old.range.first, gap.first), WW_MIN(old.range.end, gap.end))
                .dirty_bytes;
        if (gap.end < old.range.end)
            insert(l2, at, (ww_held_range){part_of(old.range, gap.end, old.range.end), old.work});
        if (old.range.first < gap.first)
            insert(l2, at,
                   (ww_held_range){part_of(old.range, old.range.first, gap.first), old.work});
    }
    return dirty_bytes;
}

/* A thin touch of what is there keeps all of that there. */
static bool renew(ww_residency *l2, ww_l2_range range) {
    for (uint32_t at = 0; at < l2->count; at++) {
        ww_l2_range held = l2->held[at].range;
        if (held.first <= range.first && range.end <= held.end &&
            density_of(held) >= density_of(range)) {
            take(l2, at);
            held.dirty_bytes = fmax(held.dirty_bytes, range.dirty_bytes);
            insert(l2, 0, (ww_held_range){held, l2->work_count});
            return true;
        }
    }
    return false;
}

/* Small pieces that follow each other, as the rows of a copy do, become one range. Returns the
 * dirty bytes of the range that left before the work came to them. */
static double hold(ww_residency *l2, ww_l2_size size, ww_l2_range range, double found) {
    make_room(l2);
    double dirty_bytes = cut(l2, range);
    range.dirty_bytes = fmin(fmax(range.dirty_bytes, found * dirty_bytes), range.bytes);
    if (l2->count && l2->held[0].range.end == range.first &&
        l2->held[0].range.bytes + range.bytes < size.usable_bytes / 8) {
        ww_l2_range before = take(l2, 0).range;
        range = (ww_l2_range){before.first, range.end, before.bytes + range.bytes,
                              before.dirty_bytes + range.dirty_bytes};
    }
    insert(l2, 0, (ww_held_range){range, l2->work_count});
    return (1 - found) * dirty_bytes;
}

/* Writes back what lies too deep, and returns how much. */
static double clean(ww_residency *l2, ww_l2_size size) {
    double depth = 0, written_bytes = 0;
    for (uint32_t first = 0, end = 0; first < l2->count; first = end) {
        double bytes = 0;
        while (end < l2->count && l2->held[end].work == l2->held[first].work)
            bytes += l2->held[end++].range.bytes;
        depth += bytes;
        if (depth <= size.write_back_bytes)
            continue;
        double staying = WW_MAX(size.write_back_bytes - depth + bytes, 0) / bytes;
        for (uint32_t h = first; h < end; h++) {
            ww_l2_range *range = &l2->held[h].range;
            double dirty_bytes = first ? WW_MIN(range->dirty_bytes, staying * range->bytes)
                                       : staying * range->dirty_bytes;
            written_bytes += range->dirty_bytes - dirty_bytes;
            range->dirty_bytes = dirty_bytes;
        }
    }
    return written_bytes;
}

static void forget_the_oldest(ww_residency *l2, ww_l2_size size) {
    double bytes = 0;
    uint32_t kept = 0;
    while (kept < l2->count && (bytes < size.outer_bytes || l2->held[kept].work == l2->work_count))
        bytes += l2->held[kept++].range.bytes;
    l2->count = kept;
}

double ww_residency_pass(ww_residency *l2, ww_l2_size size, const ww_l2_range *ranges, size_t count,
                         double *found) {
    double written_bytes = 0;
    look_up(l2, size, ranges, count, found);
    l2->work_count++;
    for (size_t i = 0; i < count; i++) {
        found[i] = found[i] > 1 - 1e-9 ? 1 : found[i];
        if (found[i] < 1 || !renew(l2, ranges[i]))
            written_bytes += hold(l2, size, ranges[i], found[i]);
    }
    written_bytes += clean(l2, size);
    forget_the_oldest(l2, size);
    return written_bytes;
}
