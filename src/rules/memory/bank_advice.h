/* The accesses to one shared array, and the search for a layout that suits them all. */
#pragma once

#include "rules/kernel/access_runs.h"
#include "rules/memory/banks.h"

typedef struct {
    const ww_record_buffer *buffer;
    ww_access_runs runs;
    double waste;
    bool matrix_rows; /* a matrix instruction uses it, in pieces of 16 bytes */
    bool strided;     /* wmma does, which takes a start and a stride, and so no swizzle */
} ww_shared_array;

static inline ww_bank_cost ww_run_cost(const ww_access_run *run, const ww_record_sample *sample,
                                       ww_bank_layout layout) {
    const ww_record_access *is = &run->access->is;
    return ww_bank_cost_of(sample, is->operation, is->width_bytes, run->length, layout);
}

typedef struct {
    const char *words; /* NULL when no layout removes half of the conflicts */
    const char *cause; /* "padding", "swizzle", or "index" for an array with no rows */
    ww_bank_layout layout;
} ww_bank_fix;

ww_bank_fix ww_bank_advice(ww_check *check, const ww_shared_array *array,
                           const ww_access_run *worst, const ww_declaration *declared);
/* Another way, to follow those words; "" when it does not suit. */
const char *ww_transposing_advice(ww_check *check, const ww_run_kernel *kernel,
                                  const ww_shared_array *array, const ww_access_run *worst);
