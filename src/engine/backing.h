/* The host bytes behind regions whose addresses fault on the host. They read as zero, cost nothing
 * until they are touched, and go back to the system when they are given up, but for a few. A zeroed
 * ww_backing is ready. Not thread-safe. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { WW_BACKING_CLASSES = 10, WW_HUGE_PAGE_BYTES = 2 << 20 };

typedef WW_VEC(uint8_t *) ww_backing_blocks;

typedef struct {
    /* Blocks of 4 KB, 8 KB and so on. The warm ones still have their pages, and their old bytes. */
    ww_backing_blocks spare[WW_BACKING_CLASSES], warm[WW_BACKING_CLASSES];
    ww_backing_blocks chunks;
    uint64_t warm_bytes;
} ww_backing;

/* NULL when the host has no room. */
uint8_t *ww_backing_take(ww_backing *backing, uint64_t size_bytes);
void ww_backing_give(ww_backing *backing, uint8_t *bytes, uint64_t size_bytes);
/* Whether so many more bytes may get huge pages without proof that they will be used, when
 * `eager_bytes` have them already and `likely_bytes` are about to be touched. */
bool ww_backing_can_risk(uint64_t size_bytes, uint64_t eager_bytes, uint64_t likely_bytes);
/* Every block must have been given back. */
void ww_backing_release(ww_backing *backing);

/* Address space that is backed only where it is touched: anywhere, or in place of what is `at`.
 * NULL on failure. */
uint8_t *ww_backing_map(void *at, uint64_t size_bytes, int protection);
/* `ulimit -v` counts even addresses that are only reserved. Under it, this gives a range that is
 * not mapped, and that the process cannot grow into. Otherwise, or when there is none, 0. */
uint64_t ww_backing_claim(uint64_t size_bytes);
