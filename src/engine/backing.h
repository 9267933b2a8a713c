/* The host bytes behind regions whose addresses fault on the host. They read as zero, cost nothing
 * until they are touched, and go back to the system when they are given up. A zeroed ww_backing is
 * ready. Not thread-safe. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { WW_BACKING_CLASSES = 10, WW_HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
    WW_VEC(uint8_t *) spare[WW_BACKING_CLASSES]; /* blocks of 4 KB, 8 KB and so on */
    WW_VEC(uint8_t *) chunks;
    uint64_t eager_bytes; /* on huge pages without proof that they will be used */
} ww_backing;

typedef struct {
    uint8_t *bytes; /* NULL when the host has no room */
    bool eager;
} ww_backing_block;

ww_backing_block ww_backing_take(ww_backing *backing, uint64_t size_bytes);
/* The same, but never eager. */
ww_backing_block ww_backing_take_sparse(ww_backing *backing, uint64_t size_bytes);
void ww_backing_give(ww_backing *backing, ww_backing_block block, uint64_t size_bytes);
/* Every block must have been given back. */
void ww_backing_release(ww_backing *backing);

/* Address space that is backed only where it is touched: anywhere, or in place of what is `at`.
 * NULL on failure. */
uint8_t *ww_backing_map(void *at, uint64_t size_bytes, int protection);
/* `ulimit -v` counts even addresses that are only reserved. Under it, this gives a range that is
 * not mapped, and that the process cannot grow into. Otherwise, or when there is none, 0. */
uint64_t ww_backing_claim(uint64_t size_bytes);
