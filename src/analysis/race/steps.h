/* What a block has done since its last barrier, as a path in a tree of all that it, and the blocks
 * before it, ever did after a barrier.
 *
 * Whether a step races depends only on the path to it. So a block that follows a known path needs
 * no checking, and nearly all blocks do. Places in global memory are measured from the first one
 * that the interval touched in the same region, which makes them alike in every block. */
#pragma once

#include "engine/observer.h"

enum { WW_STEP_WARP_SYNC = 1, WW_STEP_RELEASE = 2, WW_STEP_ACQUIRE = 4, WW_STEP_FIRST_ACCESS = 8 };
enum { WW_MAX_STEPS = 4096, WW_STEP_BUCKETS = 2048, WW_MAX_AREAS = 32 };

/* Bits for the variables and regions that a path has touched, by the kind of access. */
typedef struct {
    uint64_t by[WW_ACCESS_ATOMIC + 1];
    uint64_t in_part; /* those of which it has written part of a word */
} ww_touched;

typedef struct {
    uint32_t what; /* bits for a synchronisation, or WW_STEP_FIRST_ACCESS plus an access's number */
    uint32_t area; /* 0 for shared memory; regions count from 1, in order of appearance */
    uint32_t term[1 + WW_AXES]; /* of affine places; else 0 */
    uint64_t lanes_key;
} ww_step_key;

/* Why no two threads have been at one place of a step's variable, on the path up to it. */
typedef enum {
    WW_PRIVACY_UNKNOWN,
    WW_PRIVACY_FOUND,      /* by the cells, or as it only goes where its threads have been */
    WW_PRIVACY_ONE_LAYOUT, /* all those steps have the same affine places, one for each thread */
    WW_PRIVACY_ONE_THREAD
} ww_privacy;

typedef struct ww_step {
    ww_step_key key;
    struct ww_step *parent;
    struct ww_step *next;   /* what followed last time, even across a barrier */
    uint64_t valid_until;   /* the last launch in which it need not be checked again */
    const uint32_t *places; /* 32 for each warp of `lanes`, or NULL when they are affine */
    uint32_t depth, path_bytes;
    uint64_t variable; /* its bit in `touched`; 0 for a synchronisation */
    ww_touched touched;
    ww_privacy privacy;
    struct ww_step *first_child; /* the others are in the buckets */
    ww_mask lanes;
} ww_step;

/* A step as it is shown. A lane's place is its offset plus `shift`. */
typedef struct {
    ww_step_key key;
    const ww_mask *lanes;
    const uint32_t *offsets; /* by thread, or NULL */
    uint32_t shift;
} ww_move;

typedef struct {
    ww_step *at, *last; /* they differ only at the root */
    ww_step root;
    bool frugal; /* set before the first step, for a small tree of short paths */
    uint8_t *bytes;
    size_t used_bytes;
    ww_step *buckets[WW_STEP_BUCKETS];
} ww_steps;

void ww_steps_clear(ww_steps *steps);
void ww_steps_release(ww_steps *steps);
/* Goes back to the root. The tree is cleared if it has outgrown its share. */
void ww_steps_rewind(ww_steps *steps);
/* Takes a step. A new one has a `valid_until` of 0, and the `touched` of its parent. */
ww_step *ww_steps_take(ww_steps *steps, const ww_move *move, bool *is_new);

/* Whether nothing before it on its path has touched its variable. */
static inline bool ww_step_is_first(const ww_step *step) {
    const uint64_t *by = step->parent->touched.by;
    return !(step->variable & (by[WW_ACCESS_LOAD] | by[WW_ACCESS_STORE] | by[WW_ACCESS_ATOMIC]));
}

static inline size_t ww_path_limit_bytes(const ww_steps *steps) {
    return steps->frugal ? 64 << 10 : 1 << 20;
}

/* The path must be rewound before it can grow. */
static inline bool ww_steps_are_full(const ww_steps *steps) {
    return steps->at->depth == WW_MAX_STEPS || steps->at->path_bytes > ww_path_limit_bytes(steps);
}

/* Takes the step, if it is affine, is the one that followed last time, and needs no check. */
static inline bool ww_steps_repeat(ww_steps *steps, ww_step_key key, uint64_t launch) {
    ww_step *step = steps->last->next;
    if (step->key.what != key.what || step->parent != steps->at || step->key.area != key.area ||
        step->key.lanes_key != key.lanes_key || !key.lanes_key ||
        step->key.term[0] != key.term[0] || step->key.term[1] != key.term[1] ||
        step->key.term[2] != key.term[2] || step->key.term[3] != key.term[3] ||
        step->valid_until < launch)
        return false;
    steps->at = steps->last = step;
    return true;
}
