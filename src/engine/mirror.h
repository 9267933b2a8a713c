/* A private copy of memory that lies elsewhere, such as on a GPU. A region appears in the table
 * when a kernel first reaches for it, at its own address, and its bytes are fetched as they are
 * touched. What kernels store stays in the copy. */
#pragma once

#include "engine/memory.h"

/* Both are called on workers, but never on two at once. */
typedef struct {
    /* Sets the address, size, kind and origin of what holds `address`; false when nothing does. */
    bool (*describe)(uint64_t address, ww_region *region);
    bool (*read)(const ww_region *region, uint64_t address, void *to, uint64_t size_bytes);
    uint64_t limit_bytes; /* that may be fetched between two clearings */
} ww_mirror_source;

typedef struct ww_mirror ww_mirror;

/* A table has one mirror at most, which lasts as long as the process. */
ww_mirror *ww_mirror_create(ww_memory *memory, const ww_mirror_source *source);

/* Makes one of the table's own regions, such as a variable, stand for the bytes at `address`. */
void ww_mirror_cover(ww_mirror *mirror, ww_region *region, uint64_t address);
/* Forgets all that was fetched, stored and covered. No kernel may be running. */
void ww_mirror_clear(ww_mirror *mirror);

/* What has happened since it was cleared. */
typedef struct {
    uint64_t fetched_bytes;
    size_t region_count;         /* that kernels touched */
    bool read_any, read_nonzero; /* the second is judged by the page around each load */
    bool unreadable, over_limit; /* either way kernels were given zeros in place of the data */
} ww_mirror_summary;

ww_mirror_summary ww_mirror_summarise(ww_mirror *mirror);
/* The ww_region_use bits of a region of the table: how kernels have touched it. */
unsigned ww_mirror_uses(const ww_region *region);
