/* What one GPU's L2 holds between pieces of work: ranges of addresses, each with the bytes of it
 * that were touched, most recent first. A zeroed one is empty. */
#pragma once

#include "analysis/cache/sizes.h"

typedef struct {
    uint64_t first, end;
    double bytes, dirty_bytes;
} ww_l2_range;

enum { WW_MAX_L2_RANGES = 96 };

typedef struct {
    ww_l2_range range;
    uint64_t work; /* the number of the piece that last touched it */
} ww_held_range;

typedef struct {
    ww_held_range held[WW_MAX_L2_RANGES];
    uint32_t count;
    uint64_t work_count;
} ww_residency;

/* Runs one piece of work, and gives the share of each of its ranges that it finds in L2. Returns
 * the dirty bytes, its own or older ones, that it pushes out to DRAM. */
double ww_residency_pass(ww_residency *l2, ww_l2_size size, const ww_l2_range *ranges, size_t count,
                         double *found);
