/* A kernel on its way from PTX to machine operations: what the passes of the account share. */
#pragma once

#include "base/vec.h"
#include "model/form.h"

typedef struct {
    uint32_t writer; /* the last, in layout order */
    uint32_t write_count;
    WW_VEC(uint32_t) readers;
    bool varies;   /* between the lanes of a warp */
    bool constant; /* it is a parameter or a literal, and so takes no register */
} ww_listed_value;

typedef struct {
    ww_arena *arena;
    const ww_gpu *gpu;
    const ww_record_kernel *kernel;
    const ww_record_instruction *code;
    uint32_t count;
    ww_form *forms;
    ww_listed_value *values; /* by register number */
    ww_machine_op *ops;
} ww_listing;

/* `gpu` may be NULL; then there are no operations. */
ww_listing ww_listing_of(ww_arena *arena, const ww_gpu *gpu, const ww_record_kernel *kernel);

static inline bool ww_is_in_loop(const ww_record_instruction *loop, uint32_t instruction) {
    return instruction >= loop->loop_first && instruction < loop->loop_end;
}

/* The instruction at a place in one of several sweeps that spread facts until nothing changes. A
 * chain of copies round a loop would take one sweep for each, so later ones also go backwards. */
static inline uint32_t ww_swept(const ww_listing *listing, unsigned sweep, uint32_t place) {
    enum { FORWARD_SWEEPS = 8 };
    return sweep > FORWARD_SWEEPS && sweep % 2 ? listing->count - 1 - place : place;
}

/* The passes, in their order. */
void ww_fold_instructions(ww_listing *listing);
void ww_merge_accesses(ww_listing *listing);
void ww_shape_control(ww_listing *listing);
