/* What one warp's access to shared memory would cost at some width. */
#pragma once

#include "record/record.h"

typedef struct {
    uint32_t wavefronts;
    uint32_t conflict_free; /* what the same instructions would take with no conflict */
} ww_bank_cost;

void ww_bank_cost_add(ww_bank_cost *cost, const uint64_t *addresses, uint32_t lanes,
                      ww_record_operation operation, uint32_t width_bytes);
