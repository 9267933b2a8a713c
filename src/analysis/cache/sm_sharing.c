/* What blocks find in L1 because other blocks on their SM have brought it there.
 *
 * The blocks of one SM lie far apart in the grid, so they are taken to be drawn at random. From how
 * often each byte of a buffer is read follows the chance that another block reads it too. Whether
 * it is still there comes from Che's approximation of LRU: there is one lifetime for all lines,
 * that at which the buffers between them fill the cache. */
#include "analysis/cache/survey.h"

#include <math.h>

enum {
    SHARED_READERS = 8, /* more than the neighbours of a stencil */
};

typedef struct {
    bool is_constant;
    uint64_t first, end;
    double size_bytes;   /* that the launch reads of it */
    double first_bytes;  /* that blocks read, each taken by itself */
    double missed_bytes; /* of the lines that they miss in their own share of the cache */
} buffer_reads;

static bool can_hit(const ww_surveyed_access *access) {
    return access->kind == WW_ACCESS_LOAD && !access->skips_l1 && access->reach.count;
}

static double share_present(const buffer_reads *buffer, double lifetime) {
    return -expm1(-lifetime * ww_share(buffer->missed_bytes, buffer->size_bytes));
}

/* As a share of the launch's misses. */
static double find_lifetime(const ww_table *buffers, bool constant, double capacity_bytes) {
    double low = 0x1p-40, high = 0x1p10;
    for (int step = 0; step < 12; step++) {
        double middle = sqrt(low * high), held_bytes = 0;
        for (uint32_t i = 0; i < buffers->count; i++) {
            const buffer_reads *buffer = WW_TABLE_AT(buffers, buffer_reads, i);
            if (buffer->is_constant == constant)
                held_bytes += buffer->size_bytes * share_present(buffer, middle);
        }
        *(held_bytes > capacity_bytes ? &high : &low) = middle;
    }
    return low;
}

/* A line holds only the sectors that were asked for since it came in. */
static double sectors_present(const buffer_reads *buffer, double lifetime,
                              const ww_cache_flow *flow) {
    double line = share_present(buffer, lifetime);
    double asked =
        buffer->is_constant ? 1 : ww_share(flow->l2_sectors, flow->l2_requests * WW_LINE_SECTORS);
    return ww_share(line * asked, 1 - line * (1 - asked));
}

/* Of what `blocks` blocks read, the share that an earlier one of them has read. */
static double share_read_before(double chance, double blocks) {
    return chance > 0 ? 1 - (1 - pow(1 - chance, blocks)) / (blocks * chance) : 0;
}

static void spare(const ww_cache_sizes *sizes, const buffer_reads *buffer, double lifetime,
                  ww_surveyed_access *access) {
    double readers = ww_share(buffer->first_bytes, buffer->size_bytes);
    double chance = ww_clamp(ww_share(readers - 1, sizes->blocks - 1), 0, 1);
    double at_once = share_read_before(chance, sizes->resident_per_sm);
    /* Resident blocks that all sweep the same data keep step, since the first waits for it. */
    double present = fmax(sectors_present(buffer, lifetime, &access->flow),
                          chance * at_once * (1 - ww_irregularity(access)));
    double first = fmin(ww_share(access->seen[WW_SEEN_FIRST_SECTORS], access->flow.l2_sectors), 1);
    double hits = first * fmin(present, share_read_before(chance, sizes->blocks_per_sm)) +
                  (1 - first) * (at_once > 0 ? present * fmin(2 * at_once, 1) : 0);
    ww_cache_flow *flow = &access->flow;
    double lines = fmax(ww_share(flow->l2_requests, flow->l1_missed_requests), 1);
    flow->l1_missed_requests *= 1 - pow(fmax(hits, 0), 1 + (lines - 1) * ww_irregularity(access));
    flow->l2_requests *= 1 - hits;
    flow->l2_sectors *= 1 - hits;
    flow->cold_missed_requests = fmin(flow->cold_missed_requests, flow->l1_missed_requests);
}

/* One buffer may hold both what streams past and what all blocks read, as a matrix holds its pivot
 * row. */
static buffer_reads *reads_like(ww_table *buffers, const ww_surveyed_access *access) {
    double readers = ww_share(access->seen[WW_SEEN_FIRST_BURSTS] * WW_BURST_BYTES,
                              (double)(access->reach.end - access->reach.first));
    bool is_shared = readers > SHARED_READERS || ww_irregularity(access) > 0.5;
    return WW_TABLE_GET(buffers, buffer_reads, 2 * access->reach.addresses[0] + is_shared);
}

static void add_reads(buffer_reads *buffer, const ww_surveyed_access *access) {
    const ww_reach *reach = &access->reach;
    buffer->is_constant = access->space == WW_TRAFFIC_CONSTANT;
    buffer->first = buffer->end ? WW_MIN(buffer->first, reach->first) : reach->first;
    buffer->end = WW_MAX(buffer->end, reach->end);
    if (access->kind == WW_ACCESS_LOAD || access->seen[WW_SEEN_BLIND_WRITES] > 0) {
        buffer->size_bytes += access->distinct_bytes;
        buffer->first_bytes += access->seen[WW_SEEN_FIRST_BURSTS] * WW_BURST_BYTES;
        buffer->missed_bytes +=
            access->flow.l2_requests * (buffer->is_constant ? WW_BURST_BYTES : WW_LINE_BYTES);
    }
    if (reach->count == 1)
        buffer->size_bytes = fmin(buffer->size_bytes,
                                  (double)ww_round_up(buffer->end - buffer->first, WW_BURST_BYTES));
}

void ww_survey_l1(const ww_survey *survey, ww_table *accesses) {
    ww_table buffers = {0};
    WW_EACH_ACCESS (access, accesses)
        if (access->reach.count && !access->skips_l1)
            add_reads(reads_like(&buffers, access), access);
    const double lifetimes[] = {find_lifetime(&buffers, false, survey->sizes.l1_bytes),
                                find_lifetime(&buffers, true, survey->sizes.constant_bytes)};
    WW_EACH_ACCESS (access, accesses) {
        if (!can_hit(access))
            continue;
        const buffer_reads *buffer = reads_like(&buffers, access);
        spare(&survey->sizes, buffer, lifetimes[buffer->is_constant], access);
    }
    ww_table_release(&buffers);
}
