/* Which registers hold a value that may still be read, at every place where threads can wait. */
#pragma once

#include "engine/decoder.h"

/* Drafts that run one after another with no stop between them. */
typedef struct {
    uint32_t first, end;
    uint64_t *live_in, *live_out; /* sets of indices into `crossing` */
} ww_stretch;

typedef struct {
    WW_VEC(ww_stretch) stretches;
    ww_regs crossing; /* the registers that are live at the start of some stretch */
    size_t words;     /* in each set */
} ww_liveness;

/* It has no stretches when the sets would be over their limit. */
ww_liveness ww_liveness_of(ww_lowering *lowering);
