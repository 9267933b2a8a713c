/* What a launch moves between L2 and DRAM, when L2 starts with nothing of it and keeps nothing.
 *
 * Data that a block shares with the one before it along an axis moves once for that whole axis, if
 * L2 lasts from one to the next. What is left is capped by the extent that the access covers, and
 * then by that of its buffer. Anything above the cap is reuse by blocks that are not neighbours, as
 * in a gather, and hits in the proportion of its window that L2 holds. */
#include "analysis/cache/survey.h"

#include <math.h>

/* For each axis, the share of the blocks along it that fetch what they all use. */
typedef struct {
    double along[WW_AXES];
} fetchers;

typedef struct {
    const ww_cache_sizes *sizes;
    ww_dim3 grid;
    ww_table *accesses;
    fetchers ideal, real;
    double wave_bytes; /* what the resident blocks touch */
} launch_model;

/* The reads or the writes of one access. */
typedef struct {
    const ww_overlap_counts *overlaps;
    double block_bytes; /* with each block taken by itself */
    double *first_bytes;
} side;

static side side_of(ww_surveyed_access *access, bool writes) {
    if (writes)
        return (side){&access->writes, access->seen[WW_SEEN_FIRST_WRITES] * WW_SECTOR_BYTES,
                      &access->first_write_bytes};
    return (side){&access->reads, access->seen[WW_SEEN_FIRST_BURSTS] * WW_BURST_BYTES,
                  &access->first_read_bytes};
}

static double bytes_moved(side s, fetchers by) {
    double total = 0, moved = 0;
    for (uint32_t sharing = 0; sharing < WW_SHARINGS; sharing++) {
        double count = s.overlaps->by_sharing[sharing];
        total += count;
        WW_EACH_BIT (axis, sharing)
            count *= by.along[axis];
        moved += count;
    }
    return total > 0 ? s.block_bytes * moved / total : s.block_bytes;
}

static double extent_bytes(const ww_reach *reach, uint64_t unit_bytes) {
    if (reach->count == 1)
        return (double)(ww_round_up(reach->end, unit_bytes) -
                        (reach->first - reach->first % unit_bytes));
    double sum = reach->count > WW_MAX_STREAM_BUFFERS ? INFINITY : 0;
    for (uint32_t i = 0; i < WW_MIN(reach->count, WW_MAX_STREAM_BUFFERS); i++)
        sum += (double)ww_round_up(reach->sizes_bytes[i], unit_bytes);
    return sum;
}

static double blind_share(const ww_surveyed_access *access) {
    return ww_share(access->seen[WW_SEEN_BLIND_WRITES], access->seen[WW_SEEN_FIRST_WRITES]);
}

/* Of `blocks` consecutive ones. */
static double bytes_touched(const launch_model *model, double blocks) {
    fetchers by;
    double sum = 0;
    for (int axis = 0; axis < WW_AXES; axis++)
        by.along[axis] = 1 / ww_clamp(blocks / (double)ww_dim3_stride(model->grid, axis), 1,
                                      ww_dim3_along(model->grid, axis));
    WW_EACH_ACCESS (access, model->accesses) {
        if (!ww_reaches_dram(access))
            continue;
        double part = blocks / model->sizes->blocks;
        sum += fmin(part * bytes_moved(side_of(access, false), by), access->first_read_bytes) +
               fmin(part * bytes_moved(side_of(access, true), by), access->first_write_bytes) *
                   blind_share(access);
    }
    return sum;
}

/* Blocks that run at the same time share what they fetch, however little L2 holds. */
static void find_fetchers(launch_model *model) {
    for (int axis = 0; axis < WW_AXES; axis++) {
        double stride = (double)ww_dim3_stride(model->grid, axis), ideal = model->ideal.along[axis];
        double kept = ww_l2_keeps(model->sizes->l2, bytes_touched(model, stride));
        model->real.along[axis] =
            kept * ideal + (1 - kept) * ww_clamp(stride / model->sizes->resident_blocks, ideal, 1);
    }
}

/* All the accesses to one buffer. */
typedef struct {
    ww_reach reach;
    double first_bytes[2], footprint_bytes;
} buffer_use;

static buffer_use *use_of(ww_table *uses, const ww_surveyed_access *access) {
    const ww_reach *reach = &access->reach;
    buffer_use *use = WW_TABLE_GET(uses, buffer_use, reach->addresses[0] + (reach->count > 1));
    if (use->reach.count < reach->count)
        use->reach = *reach;
    use->reach.first = WW_MIN(use->reach.first, reach->first);
    use->reach.end = WW_MAX(use->reach.end, reach->end);
    return use;
}

static uint64_t unit_of(bool writes) {
    return writes ? WW_SECTOR_BYTES : WW_BURST_BYTES;
}

/* Neighbours that share a sector do not share its bytes, so there are at least those. */
static double distinct_bytes(const launch_model *model, ww_surveyed_access *access, bool writes) {
    double bytes = bytes_moved(side_of(access, writes), model->ideal);
    if (access->kind == WW_ACCESS_STORE && writes && model->sizes->blocks > 1)
        bytes =
            fmax(bytes, fmin(access->seen[WW_SEEN_NEW_BYTES], side_of(access, true).block_bytes));
    return bytes;
}

static void find_first_bytes(const launch_model *model) {
    ww_table uses = {0};
    WW_EACH_ACCESS (access, model->accesses)
        for (int writes = 0; access->reach.count && writes < 2; writes++) {
            double *bytes = side_of(access, writes).first_bytes;
            *bytes = fmin(distinct_bytes(model, access, writes),
                          extent_bytes(&access->reach, unit_of(writes)));
            use_of(&uses, access)->first_bytes[writes] += *bytes;
            access->distinct_bytes = fmax(access->distinct_bytes, *bytes);
        }
    WW_EACH_ACCESS (access, model->accesses) {
        buffer_use *use = access->reach.count ? use_of(&uses, access) : NULL;
        for (int writes = 0; use && writes < 2; writes++)
            *side_of(access, writes).first_bytes *= fmin(
                ww_share(extent_bytes(&use->reach, unit_of(writes)), use->first_bytes[writes]), 1);
        access->footprint_bytes =
            access->first_read_bytes + access->first_write_bytes * blind_share(access);
        if (use)
            use->footprint_bytes += access->footprint_bytes;
    }
    WW_EACH_ACCESS (access, model->accesses) {
        const buffer_use *use = access->reach.count ? use_of(&uses, access) : NULL;
        if (use)
            access->footprint_bytes *=
                fmin(ww_share(extent_bytes(&use->reach, WW_BURST_BYTES), use->footprint_bytes), 1);
    }
    ww_table_release(&uses);
}

/* Regular accesses that overlap each other, as a stencil's do, follow closely and hit. What a
 * block comes back to is its own, and so has one copy in L2, and all of L2 to live in. */
static double bytes_moved_again(const launch_model *model, ww_surveyed_access *access,
                                bool writes) {
    const ww_cache_sizes *sizes = model->sizes;
    side s = side_of(access, writes);
    double extent = extent_bytes(&access->reach, unit_of(writes));
    double ideal = bytes_moved(s, model->ideal), own = fmin(ideal, extent);
    double excess = ideal - own + fmax(own - *s.first_bytes, 0) * ww_irregularity(access);
    double window = fmin(access->block_span_bytes / access->block_count, extent);
    double again = excess * (1 - fmin(sizes->l2.usable_bytes / fmax(window, 1), 1)) +
                   (bytes_moved(s, model->real) - ideal) * ww_share(own, ideal);
    double passes = sizes->blocks / sizes->resident_blocks * access->sweeps / access->block_count;
    if (isfinite(extent))
        again = fmin(again, extent * (passes - 1));
    if (access->kind != (writes ? WW_ACCESS_LOAD : WW_ACCESS_STORE))
        again += access->seen[WW_SEEN_FAR_SECTORS] * WW_SECTOR_BYTES *
                 (1 - fmin(sizes->l2.outer_bytes / fmax(model->wave_bytes, 1), 1));
    return again;
}

static double share_of_unshared(const ww_overlap_counts *overlaps, double count) {
    double total = 0;
    for (uint32_t sharing = 0; sharing < WW_SHARINGS; sharing++)
        total += overlaps->by_sharing[sharing];
    return ww_clamp(ww_share(count, fmax(overlaps->by_sharing[0], total / WW_WARP_LANES)), 0, 1);
}

/* A request whose lanes go their own ways waits if any of them misses. */
static double missed_requests(const ww_surveyed_access *access, double read_bytes) {
    const double *seen = access->seen;
    double missing = ww_share(read_bytes, seen[WW_SEEN_FIRST_BURSTS] * WW_BURST_BYTES);
    double bursts = ww_share(seen[WW_SEEN_FIRST_BURSTS], seen[WW_SEEN_FIRST_REQUESTS]);
    if (missing < 1)
        missing = 1 - pow(1 - missing, 1 + fmax(bursts - 1, 0) * ww_irregularity(access));
    return fmin(seen[WW_SEEN_FIRST_REQUESTS] * missing, seen[WW_SEEN_WAITING_REQUESTS]);
}

/* Sectors that stay in L2 until far-off blocks have written the rest of them are not partial. */
static void state_flow(const launch_model *model, ww_surveyed_access *access) {
    ww_cache_flow *flow = &access->flow;
    double read = access->first_read_bytes + bytes_moved_again(model, access, false);
    double written = access->first_write_bytes + bytes_moved_again(model, access, true);
    bool is_completed = access->seen[WW_SEEN_NEW_BYTES] >= 0.9 * written;
    access->fill_bytes =
        is_completed ? 0 : written * share_of_unshared(&access->writes, access->writes.partial);
    flow->cold_read_bytes = read + access->fill_bytes;
    flow->cold_write_bytes = written;
    flow->cold_missed_requests = missed_requests(access, read);
    flow->scattered_bytes =
        read * share_of_unshared(&access->reads, access->reads.lone) +
        (written + access->fill_bytes) * share_of_unshared(&access->writes, access->writes.lone);
}

/* Local memory belongs to the places that warps take on the SMs, so later blocks use the same
 * bytes again. It reaches DRAM only as far as that of the resident blocks overflows L2. */
static void state_local_flow(const launch_model *model) {
    double lines = 0;
    WW_EACH_ACCESS (access, model->accesses)
        lines += access->seen[WW_SEEN_LOCAL_LINES];
    double bytes = lines * WW_LINE_BYTES * model->sizes->resident_blocks / model->sizes->blocks;
    double missing =
        1 - fmin(model->sizes->l2.usable_bytes / fmax(bytes + model->wave_bytes, 1), 1);
    WW_EACH_ACCESS (access, model->accesses) {
        ww_cache_flow *flow = &access->flow;
        if (access->space != WW_TRAFFIC_LOCAL)
            continue;
        *(access->kind == WW_ACCESS_LOAD ? &flow->cold_read_bytes : &flow->cold_write_bytes) =
            missing * flow->l2_sectors * WW_SECTOR_BYTES;
        flow->cold_missed_requests = missing * flow->l1_missed_requests;
    }
}

void ww_survey_dram(const ww_survey *survey, ww_table *accesses) {
    launch_model model = {.sizes = &survey->sizes, .grid = survey->plan.grid, .accesses = accesses};
    for (int axis = 0; axis < WW_AXES; axis++)
        model.ideal.along[axis] = 1.0 / ww_dim3_along(model.grid, axis);
    find_first_bytes(&model);
    find_fetchers(&model);
    model.wave_bytes = bytes_touched(&model, model.sizes->resident_blocks);
    WW_EACH_ACCESS (access, accesses)
        if (ww_reaches_dram(access))
            state_flow(&model, access);
    state_local_flow(&model);
}
