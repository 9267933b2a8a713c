/* An access whose address is affine nearly always goes where it went the last time: to the same
 * window, with the same steps and warps. A worker keeps what it worked out then as a route, so that
 * the next time costs one comparison of the address, for the whole block. */
#pragma once

#include "engine/observer.h"
#include "engine/pattern.h"

/* How the lanes lie in memory. */
typedef enum {
    WW_MOTION_SCATTERED,
    WW_MOTION_UNIFORM,   /* all at one address */
    WW_MOTION_LINEAR,    /* each thread's bytes follow those of the one before */
    WW_MOTION_RUNS,      /* likewise, within each half-warp */
    WW_MOTION_BROADCAST, /* each half-warp at one address */
    WW_MOTION_LOCAL
} ww_motion;

/* A quiet access reads only the first two cache lines. */
typedef struct ww_route {
    _Alignas(64) ww_affine lowest; /* the least address that is in bounds, as its register has it */
    uint64_t tag;                  /* the block's `route_tag`, plus the access's number */
    uint8_t *origin;               /* on the host */
    uint32_t room_bytes;           /* how much more than `lowest` the address may be */
    int32_t lowest_offset;         /* the base of `access.affine` when the address is `lowest` */
    uint32_t warps;
    uint8_t motion;
    bool narrow;  /* the register has 32 bits */
    bool special; /* there is more to showing it than telling the observer */
    bool global;
    ww_notes notes;
    ww_access access;
    ww_window window; /* a copy, unless it is a shared variable's */
    _Alignas(64) ww_pattern pattern;
} ww_route;

enum { WW_ROUTES = 512 };
