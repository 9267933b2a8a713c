/* A thread block in execution: a heap object that can be suspended and resumed on any worker.
 *
 * Its threads are in groups, each at one operation of one frame. One group runs; the others wait.
 * A register is uniform or affine for as long as it can be, and a row of lanes otherwise. */
#pragma once

#include "engine/observer.h"
#include "engine/route.h"
#include "engine/routine.h"

/* Ordered so that or-ing two forms gives the more general one. */
enum { WW_FORM_UNIFORM = 0, WW_FORM_AFFINE = 1, WW_FORM_LANES = 3 };

typedef struct {
    _Alignas(32) ww_affine affine; /* a uniform value has zero steps */
    union {
        struct {
            void *row;
            size_t warp_bytes;
        };
        ww_lanes lanes;
    };
    uint32_t filled_warps; /* of an affine value: those whose lanes in `row` are up to date */
    uint8_t form, class;
    /* WW_FORM_LANES when the value is uniform and never changes: its row is then one warp of it. */
    uint8_t spread;
} ww_value;

typedef struct ww_frame {
    const ww_routine *routine;
    ww_value *values;
    uint64_t *kept; /* the registers that waiting threads still need */
    struct ww_frame *caller;
    const ww_op *call;
    uint32_t depth, local_base, local_end, thread_count;
    uint64_t launch_id; /* the launch that its inputs are filled for */
    void *durable;      /* the observer's, as in ww_block_view */
    struct ww_frame *next_idle;
} ww_frame;

typedef enum { WW_READY, WW_YIELDED, WW_AT_BARRIER, WW_AT_WARP_SYNC } ww_group_state;

typedef struct {
    ww_frame *frame;
    const ww_op *op;
    ww_group_state state;
    uint32_t barrier;
    ww_mask threads;
} ww_group;

/* Null is no local address. */
enum { WW_FIRST_LOCAL_ADDRESS = 16 };
enum { WW_BARRIERS = 16, WW_WINDOW_CACHE = 32 };

typedef struct {
    ww_mask arrived;
    uint32_t expected_threads; /* 0 for the whole block */
    uint32_t votes, voters, final_votes, final_voters;
    uint32_t site;
} ww_barrier;

/* What threads that meet at different instructions hand to each other. */
typedef struct {
    uint64_t offered[WW_MAX_THREADS], released[WW_MAX_THREADS];
    uint32_t members[WW_MAX_THREADS]; /* the lanes that each waiting thread waits for */
} ww_exchange;

/* Scratch space and caches that a worker lends to whichever block it runs. */
typedef struct ww_worker {
    _Alignas(64) uint64_t broadcast[WW_MAX_SOURCES][WW_WARP_LANES];
    ww_lanes broadcast_lanes[WW_MAX_SOURCES];
    _Alignas(64) uint64_t staging[WW_MAX_DESTINATIONS][WW_MAX_THREADS + 8];
    uint32_t offsets[WW_MAX_THREADS];
    ww_window windows[WW_WINDOW_CACHE];
    ww_route routes[WW_ROUTES];
    uint64_t memory_generation, last_route_tag;
    unsigned index;
    WW_VEC(struct ww_block *) idle_blocks;
} ww_worker;

/* See stray.h. */
typedef struct {
    ww_arena arena;
    ww_map cells;
} ww_strays;

/* See stall.h. */
typedef struct {
    uint64_t effects, hash, looks, last_repeat;
} ww_stall;

/* Any loop yields this often, in case it waits unnoticed. */
enum { WW_YIELD_PERIOD = 1 << 22 };

typedef enum { WW_BLOCK_FINISHED, WW_BLOCK_SPINNING, WW_BLOCK_FAILED } ww_block_outcome;

struct ww_block {
    /* The running group. */
    ww_value *values;
    const uint64_t *kept;   /* NULL when no thread waits */
    const ww_op *next_stop; /* the earliest operation of this frame where a ready group waits */
    ww_frame *frame;
    _Alignas(64) ww_mask active;
    uint32_t active_count, active_warp_count;
    uint32_t shared_warps;  /* active warps that also have waiting lanes */
    uint32_t partial_warps; /* active warps that have fewer than 32 active lanes */
    uint64_t active_key;    /* see lanes_key */

    ww_worker *worker;
    ww_route *routes;   /* the worker's */
    uint64_t route_tag; /* a new one makes all routes stale */
    uint32_t box_warps; /* those that `box` is for */
    ww_box box;
    ww_tally *tallies, *unread_tallies;
    ww_observer *observer; /* or NULL */
    bool fast, traced;
    uint8_t least_form; /* of a result: WW_FORM_LANES when the fast paths are off */
    ww_block_view view;
    struct ww_grid *grid;
    const ww_routine *entry;
    ww_dim3 position;

    _Alignas(64) ww_mask live;
    uint32_t live_count;
    WW_VEC(ww_group) groups;
    ww_barrier barriers[WW_BARRIERS];
    uint32_t used_barriers;
    ww_exchange *exchange; /* made when first needed */

    /* Progress: `effects` counts atomics that changed something, and stores to global memory. */
    uint64_t effects, effects_at_poll, effects_at_round;
    /* A key tells apart the addresses that a round of a loop polls. */
    uint64_t poll_key, last_poll_key, anchor_poll_key;
    uint32_t idle_polls, busy_polls, polls_since_anchor, idle_rounds;
    uint32_t extra_idle_rounds; /* one less than a power of two: it seems to get on all the same */
    bool restless;              /* it gave way while changing things, and yet may be waiting */
    bool polled;                /* it has looked at something that another thread may change */
    uint64_t loop_count, clock;
    uint64_t steps; /* the sites that it has come to, with any number of its warps */
    bool patient;   /* it has watched the wall clock, or polled memory that the host can write */
    ww_stall stall;
    ww_block_outcome outcome;

    uint8_t *shared;
    ww_window *shared_windows, local_window, parameter_window;
    uint32_t shared_window_count, shared_bytes;
    uint32_t *local; /* word w of thread t is at local[w * padded thread count + t] */
    uint32_t local_capacity_bytes;
    ww_strays strays;
    uint16_t *last_errors; /* each thread's, for the device runtime; made when first needed */

    uint64_t kernel_id, launch_id;
    ww_frame **idle_frames; /* by routine */
    ww_arena arena;
    ww_geometry geometry;
};

/* A block ready for this grid, from the worker's idle ones when it has one of the same shape. */
ww_block *ww_block_acquire(ww_worker *worker, struct ww_grid *grid);
void ww_block_release(ww_worker *worker, ww_block *block);
void ww_block_destroy(ww_block *block);

/* Sets up block `index` of the grid, and returns its first operation. */
const ww_op *ww_block_enter(ww_block *block, uint64_t index);
/* Runs block `index` of the grid from its start, or goes on with a spinning one. */
ww_block_outcome ww_block_start(ww_block *block, uint64_t index);
ww_block_outcome ww_block_resume(ww_block *block, ww_worker *worker);

/* A frame with its inputs filled and room for its local memory; NULL when the stack is full. */
ww_frame *ww_frame_enter(ww_block *block, const ww_routine *routine, ww_frame *caller);
/* Moves the end of the frame's local memory; false when the stack is full. */
bool ww_frame_resize(ww_block *block, ww_frame *frame, uint64_t local_end);
void ww_frame_leave(ww_block *block, ww_frame *frame);

static inline uint32_t ww_padded_threads(const ww_block *block) {
    return block->geometry.warp_count * WW_WARP_LANES;
}

/* Word `offset_bytes / 4` of every thread's local memory. */
static inline uint32_t *ww_local_row(const ww_block *block, uint32_t offset_bytes) {
    return block->local + (size_t)(offset_bytes / 4) * ww_padded_threads(block);
}

WW_INLINE const ww_box *ww_active_box(ww_block *block) {
    if (__builtin_expect(block->box_warps != block->active.warps, 0)) {
        block->box_warps = block->active.warps;
        block->box = ww_geometry_box(&block->geometry, block->active.warps);
    }
    return &block->box;
}

static inline void ww_block_forget_routes(ww_block *block) {
    block->route_tag = block->worker->last_route_tag += 1ULL << 32;
}

static inline void ww_notify_sync(ww_block *block, ww_sync sync) {
    if (block->observer && block->observer->sync)
        block->observer->sync(block->observer, &block->view, &sync);
}

static inline void ww_notify_wait(ww_block *block, ww_wait wait) {
    if (block->observer && block->observer->wait)
        block->observer->wait(block->observer, &block->view, &wait);
}

/* Runs the next statement for each thread of a mask, in order. */
#define WW_EACH_THREAD(thread, mask)                                                               \
    WW_EACH_BIT (thread##_warp, (mask)->warps)                                                     \
        for (uint32_t thread##_left = (mask)->lanes[thread##_warp], thread;                        \
             thread##_left &&                                                                      \
             ((thread) = thread##_warp * WW_WARP_LANES + __builtin_ctz(thread##_left), true);      \
             thread##_left &= thread##_left - 1)
