/* Decoded operations, and how their handlers reach registers.
 *
 * A handler runs its operation for all the block's active threads at once. It reads each source as
 * lanes, asks for each destination's row, fills the active warps and closes the destination:
 *
 *     ww_lanes a = ww_read(block, op, 0);
 *     uint32_t *d = ww_write_begin(block, op, 0);
 *     WW_EACH_BIT (warp, ww_active(block)->warps) ... d[warp * 32 + lane] = ...
 *     ww_write_end(block, op, 0);
 *     return op + 1;
 *
 * Inactive lanes of a source hold anything, and those of a destination may be given anything. All
 * reads come before the first ww_write_begin. A destination may be the same row as a source, so a
 * handler that moves data between lanes reads a whole warp before it writes that warp. */
#pragma once

#include "base/limits.h"
#include "engine/engine.h"
#include "engine/mask.h"

/* How a register is stored. Narrower values use a 32-bit lane, whose upper bits mean nothing. A
 * predicate's row is one 32-bit word a warp. Rows are aligned to 64 bytes. */
typedef enum { WW_CLASS_PRED, WW_CLASS_32, WW_CLASS_64, WW_CLASS_COUNT } ww_class;

enum { WW_MAX_SOURCES = 40, WW_MAX_DESTINATIONS = 16 };

typedef uint32_t ww_reg;
typedef struct ww_block ww_block;
typedef struct ww_op ww_op;

/* Returns the next operation, or NULL when the block cannot go on. */
typedef const ww_op *ww_handler(ww_block *block, const ww_op *op);

/* What an operation is to the checkers that follow values. */
typedef enum {
    WW_ROLE_OTHER,
    WW_ROLE_LANEWISE, /* `data` is its ww_lanewise */
    WW_ROLE_LOAD,     /* for these three, `data` begins with a ww_access_spec, source 0 is the */
    WW_ROLE_STORE,    /* address, `immediate` is its offset, and the other sources are values */
    WW_ROLE_ATOMIC,
    WW_ROLE_SHUFFLE, /* source 1 is the value */
    WW_ROLE_JUMP,    /* `data` is its ww_jump; the sources decide where it goes */
    WW_ROLE_EXTERNAL /* it acts outside the block in some other way */
} ww_role;

struct ww_op {
    ww_handler *run;
    ww_reg *dst, *src;
    const void *data;   /* the handler's own */
    uint64_t immediate; /* likewise */
    uint32_t site;
    uint32_t access; /* the number of its ww_access_spec, if it has one */
    uint8_t dst_count, src_count, role;
    bool pure; /* it does nothing but write its destinations, so it goes when they are unused */
    struct ww_head *head; /* see compile/warming.h */
    const uint64_t *live; /* where threads can wait: the registers that they still need */
};

/* A source. The step is 0 when all warps hold the same lanes. */
typedef struct {
    const char *first;
    size_t step_bytes;
} ww_lanes;

static inline const void *ww_warp_of(ww_lanes lanes, size_t warp) {
    return lanes.first + warp * lanes.step_bytes;
}

const ww_mask *ww_active(const ww_block *block);
ww_lanes ww_read(ww_block *block, const ww_op *op, unsigned source);
/* True, with the value, when the source is known to be the same in every active thread. */
bool ww_read_uniform(const ww_block *block, const ww_op *op, unsigned source, uint64_t *value);
void *ww_write_begin(ww_block *block, const ww_op *op, unsigned destination);
void ww_write_end(ww_block *block, const ww_op *op, unsigned destination);

ww_memory *ww_block_memory(const ww_block *block);
/* Ends the launch with this status and message. The handler returns the result. */
const ww_op *ww_fail(ww_block *block, const ww_op *op, ww_launch_status status, const char *format,
                     ...) __attribute__((format(printf, 4, 5)));
/* The same, because `subject` is over a stated limit. */
const ww_op *ww_fail_limit(ww_block *block, const ww_op *op, ww_launch_status status,
                           const char *subject, ww_limit limit);
