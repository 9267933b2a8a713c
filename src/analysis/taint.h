/* Which lanes of which registers hold a value that nothing has written, and where it came from. */
#pragma once

#include "analysis/faults.h"
#include "analysis/shared_memo.h"
#include "engine/trace.h"

/* The number of an origin fits in the spare bits of a word's state. 0 is none. */
enum { WW_ORIGINS = 16, WW_ORIGIN_SHIFT = 4 };

typedef struct {
    ww_fault load;
    /* Whether storing it to global memory is a use. A plain copy of padding is not. */
    bool matters;
    bool ends_row; /* it lies in a short gap after a row of data */
} ww_origin;

typedef struct {
    uint64_t generation; /* stale unless it is the block's */
    unsigned origin;
    ww_mask lanes;
} ww_taint;

typedef struct {
    ww_written written;
    uint64_t history; /* see shared_memo.h */
} ww_shared_state;

/* A block's state. */
typedef struct {
    uint64_t generation;
    ww_origin origins[WW_ORIGINS];
    unsigned origin_count;
    unsigned taint_count;    /* the registers that have such lanes */
    ww_shared_state *shared; /* by variable */
    ww_shared_memo *memo;    /* NULL when there is none of those */
} ww_tainting;

/* The number of this origin, which replaces an older one of its site; 0 when there are too many to
 * follow. */
unsigned ww_origin_number(ww_tainting *state, const ww_origin *origin);
/* A register of the running frame. NULL unless some running thread holds such a value in it. */
const ww_taint *ww_taint_of(ww_block *block, ww_reg reg);
void ww_taint_add(ww_block *block, ww_reg reg, unsigned origin, const ww_mask *lanes);
/* Reports that `op` uses such a value. */
void ww_taint_report(ww_faults *faults, ww_block *block, const ww_op *op, const ww_taint *taint);
