/* How the engine tells analyses what happens. Observers only read.
 *
 * There is one event for each block-wide access, and one for each synchronisation. A worker passes
 * its own number with every event, so observers keep state per worker and need no locks. */
#pragma once

#include "engine/geometry.h"

struct ww_op;

/* The block that an event comes from. */
typedef struct {
    const ww_launch *launch;
    const ww_geometry *geometry;
    ww_memory *memory;
    uint64_t index; /* linear */
    unsigned worker;
    bool shows_all;      /* no access is quiet: see ww_notes. block_begin may set it */
    const ww_mask *live; /* the threads that have not exited */
    void *watch;         /* the observer's own state for this block, from block_begin */
    void *durable;       /* likewise, but it lasts as long as the block's arena, over many blocks */
    void *replay;        /* likewise, for the few blocks whose texel accesses it wants; else NULL */
} ww_block_view;

/* A stretch of one space that accesses are checked against: a region, or a shared variable. */
typedef struct {
    ww_ptx_space space;
    uint64_t address, size_bytes; /* within the space */
    uint8_t *host;
    ww_region *region;                  /* for global and constant memory */
    const ww_shared_variable *variable; /* for shared memory */
} ww_window;

typedef enum {
    WW_ORDER_WEAK,
    WW_ORDER_VOLATILE,
    WW_ORDER_RELAXED,
    WW_ORDER_ACQUIRE,
    WW_ORDER_RELEASE,
    WW_ORDER_ACQ_REL
} ww_order;

typedef enum { WW_SCOPE_BLOCK, WW_SCOPE_CLUSTER, WW_SCOPE_GPU, WW_SCOPE_SYSTEM } ww_scope;

/* What is fixed about an access. */
typedef struct {
    uint32_t site, number; /* accesses are numbered within their kernel */
    ww_access_kind kind;
    ww_ptx_space space; /* as written: it may be generic */
    ww_ptx_type type;
    uint32_t width_bytes; /* per lane */
    ww_order order;
    ww_scope scope;
    bool hidden;   /* parameter passing, which is no traffic on a GPU */
    bool bulk;     /* one thread's copy of a range, shown as if its warp made it */
    bool skips_l1; /* by its cache operator */
} ww_access_spec;

/* What the observer may remember from one affine access for the next of the same instruction on the
 * same worker. The engine zeroes it whenever the launch, window, steps or warps are not the same.
 */
typedef struct {
    /* The observer may ask not to be shown an access that has these lanes, and an offset whose
     * remainder by 32 is among these bits. The engine then only adds one to `*quiet_count`. */
    uint64_t quiet_lanes_key, *quiet_count;
    uint32_t quiet_phases;
    void *counter;
} ww_notes;

/* The lanes of one access that fall in one window; nearly always, that is all of them. A lane's
 * address is `origin`, a multiple of 128, plus its 32-bit offset. */
typedef struct {
    ww_affine affine;
    const ww_access_spec *spec;
    const struct ww_op *op; /* NULL for a bulk access */
    const ww_window *window;
    const ww_mask *lanes;
    uint64_t lanes_key;      /* equal for equal `lanes`, and only then; 0 when there is none */
    uint32_t repeated_warps; /* those that an earlier event of this access has shown */
    uint64_t origin;
    const uint32_t *offsets;          /* by thread, or NULL: then they are `affine` */
    const struct ww_pattern *pattern; /* of `affine` */
    ww_notes *notes;                  /* likewise */
    uint32_t issuer;                  /* the thread behind a bulk access */
} ww_access;

enum { WW_MAX_TAPS = 16 };

/* The texels that one warp reads or writes: for each tap of a filter, the lanes that have one. */
typedef struct {
    uint32_t site, warp;
    ww_access_kind kind;
    uint32_t width_bytes;
    const ww_region *region;
    unsigned tap_count;
    uint32_t lanes[WW_MAX_TAPS];
    uint64_t addresses[WW_MAX_TAPS][WW_WARP_LANES];
} ww_texel_access;

typedef struct {
    const ww_access_spec *spec;
    bool misaligned; /* else out of bounds */
    ww_ptx_space space;
    uint64_t address; /* within the space */
    uint32_t thread;
    const ww_window *nearest; /* NULL when nothing is near */
    bool freed;
} ww_access_fault;

typedef enum {
    WW_SYNC_BLOCK,  /* every live thread has waited at a barrier */
    WW_SYNC_GROUP,  /* only these have, at one that counts its threads */
    WW_SYNC_ARRIVE, /* these arrive at such a barrier, and go on */
    WW_SYNC_WARP,
    WW_SYNC_FENCE
} ww_sync_kind;

typedef struct {
    ww_sync_kind kind;
    uint32_t site;
    const ww_mask *threads;
    ww_scope scope; /* of a fence */
} ww_sync;

typedef enum {
    WW_WAIT_BARRIER, /* the running threads are at a __syncthreads(), and others are not */

    WW_WAIT_IN_VAIN,     /* `thread` goes on without `other`, which its mask names */
    WW_WAIT_OUTSIDE_MASK /* `thread` is not in its own mask */
} ww_wait_kind;

typedef struct {
    ww_wait_kind kind;
    const struct ww_op *op;
    uint32_t thread, other, members;
} ww_wait;

/* How often a basic block ran, and how often its final branch split a warp. */
typedef struct {
    uint64_t warps, threads, rounds, divergent_warps; /* a round is one visit by a block */
    uint64_t most_steps; /* in the first tally: the most sites that any one block came to */
    uint64_t sample_block;
    uint32_t sample_warp, sample_lanes, sample_taken;
} ww_tally;

struct ww_observer {
    /* The engine adds to these: ww_kernel_tally_count of them for the worker. */
    ww_tally *(*tallies)(ww_observer *observer, unsigned worker);
    void (*access)(ww_observer *observer, const ww_block_view *block, const ww_access *access);
    void (*fault)(ww_observer *observer, const ww_block_view *block, const ww_access_fault *fault);
    /* These may be NULL. */
    void (*block_begin)(ww_observer *observer, ww_block_view *block);
    void (*block_end)(ww_observer *observer, const ww_block_view *block);
    /* A thread is at a barrier, or a `.sync` instruction, that others may not come to. */
    void (*wait)(ww_observer *observer, const ww_block_view *block, const ww_wait *wait);
    void (*step)(ww_observer *observer, const ww_block_view *block,
                 const struct ww_op *op); /* see trace.h */
    void (*sync)(ww_observer *observer, const ww_block_view *block, const ww_sync *sync);
    void (*texels)(ww_observer *observer, const ww_block_view *block,
                   const ww_texel_access *access);
};

uint32_t ww_kernel_tally_count(const ww_kernel *kernel);
uint32_t ww_kernel_access_count(const ww_kernel *kernel);
const ww_access_spec *ww_kernel_access(const ww_kernel *kernel, uint32_t number);
/* The tally of the threads that reach a site, or of those that its guard lets through. */
uint32_t ww_kernel_tally_of(const ww_kernel *kernel, uint32_t site, bool guarded);

/* Copies out the `width_bytes` that one thread of a store is about to write. */
void ww_access_stored(const ww_block_view *block, const ww_access *access, unsigned thread,
                      uint8_t *bytes);

static inline uint32_t ww_access_offset(const ww_access *access, const ww_geometry *geometry,
                                        unsigned thread) {
    return access->offsets ? access->offsets[thread]
                           : (uint32_t)ww_affine_at(&access->affine, geometry, thread);
}

/* The offsets of these warps, by thread. Those of an affine access are written to `row`. */
static inline const uint32_t *ww_access_offsets(const ww_access *access,
                                                const ww_geometry *geometry, uint32_t warps,
                                                uint32_t row[WW_MAX_THREADS]) {
    if (!access->offsets)
        ww_affine_fill32(row, &access->affine, geometry, warps);
    return access->offsets ? access->offsets : row;
}
