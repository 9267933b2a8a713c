/* What a sample warp of a shared array would cost if the array were laid out differently. */
#pragma once

#include "model/banks.h"

/* A zeroed layout is the present one. */
typedef struct {
    uint32_t row_bytes;
    uint32_t pad_bytes;                   /* after each row */
    uint32_t swizzle_bytes, swizzle_rows; /* units of this size move to column ^ (row % rows) */
} ww_bank_layout;

/* `run` accesses of `width_bytes`, the first at the sample's addresses and the others just after.
 * They count as one wide access where the layout leaves them adjacent and aligned, as ptxas would
 * merge them. */
ww_bank_cost ww_bank_cost_of(const ww_record_sample *sample, ww_record_operation operation,
                             uint32_t width_bytes, uint32_t run, ww_bank_layout layout);
