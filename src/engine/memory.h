/* The region table: the only way from a device address to host bytes. Thread-safe.
 *
 * Device, constant and heap regions get addresses from a reserved range that faults on the host,
 * with wide gaps between them, and are backed lazily elsewhere. Managed, pinned and registered
 * regions have the same address on both sides. */
#pragma once

#include "engine/written.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    WW_REGION_DEVICE,
    WW_REGION_MANAGED,
    WW_REGION_PINNED,
    WW_REGION_REGISTERED, /* the program's own host memory */
    WW_REGION_VARIABLE,   /* a module's __device__ variable */
    WW_REGION_CONSTANT,   /* a module's __constant__ variable */
    WW_REGION_HEAP        /* from malloc in a kernel */
} ww_region_kind;

typedef enum { WW_USE_READ = 1, WW_USE_WRITE = 2 } ww_region_use;

typedef struct ww_region {
    uint64_t address, size_bytes;
    uint8_t *host;
    ww_region_kind kind;
    const char *name; /* a variable's mangled name, or NULL */

    /* For whoever allocated it to set; the engine passes them on and reads none. */
    uint32_t origin; /* identifies the host call that made it; 0 is unknown */
    _Atomic uint32_t freed_origin;
    const void *place; /* the ww_ptx_location of a kernel's malloc, or NULL */
    int device;
    void *owner;

    _Atomic bool retired; /* a kernel has freed it; it goes when that launch ends */
    ww_written written;   /* device and heap regions start unwritten, the others written */
    /* When set, called before a kernel touches bytes within [offset, offset + size_bytes). */
    void (*fill)(struct ww_region *region, uint64_t offset, uint64_t size_bytes, unsigned uses);
    void *fill_context;
} ww_region;

/* A copy that says what the region is, without the state that kernels may be changing. */
static inline ww_region ww_region_outline(const ww_region *region) {
    return (ww_region){region->address,      region->size_bytes,
                       region->host,         region->kind,
                       region->name,         region->origin,
                       region->freed_origin, region->place,
                       region->device,       .retired = region->retired};
}

typedef struct ww_memory ww_memory;

/* NULL when the address range cannot be reserved. */
ww_memory *ww_memory_create(void);
void ww_memory_destroy(ww_memory *memory);

/* Zeroed and aligned to 512 bytes (16 for the heap). NULL when the host has no room. */
ww_region *ww_memory_allocate(ww_memory *memory, ww_region_kind kind, uint64_t size_bytes);
/* NULL when the range overlaps a region. */
ww_region *ww_memory_register(ww_memory *memory, void *host, uint64_t size_bytes);
/* A copy of `model`, at its address, which is somebody else's: it gets zeroed host bytes of its
 * own, counts as written, and leaves no trace when it is freed. NULL as for the two above. */
ww_region *ww_memory_adopt(ww_memory *memory, const ww_region *model);
/* No running kernel may still use the region. Its address is not handed out again soon. */
void ww_memory_free(ww_memory *memory, ww_region *region);
/* Makes a region look freed, while those who have found it can go on using it until it is. */
void ww_memory_hide(ww_memory *memory, ww_region *region);

/* The live region that holds `address`, or NULL. */
ww_region *ww_memory_find(ww_memory *memory, uint64_t address);
/* Gives ww_memory_find someone to ask about addresses outside the reserved ranges. */
void ww_memory_on_miss(ww_memory *memory, ww_region *(*find)(void *context, uint64_t address),
                       void *context);
/* ww_memory_find without asking. */
ww_region *ww_memory_find_present(ww_memory *memory, uint64_t address);
/* Copies out the live or recently freed region closest to `address`; false when there is none. */
bool ww_memory_nearest(ww_memory *memory, uint64_t address, ww_region *nearest, bool *freed);
/* Whether `address` lies in the range that faults on the host, allocated or not. */
bool ww_memory_is_device_range(const ww_memory *memory, uint64_t address);
/* The same, but with the ranges that managed and pinned regions come from. */
bool ww_memory_is_reserved(const ww_memory *memory, uint64_t address);
/* Visits the live regions in address order. `visit` must not call into the table. */
void ww_memory_each(ww_memory *memory, void (*visit)(void *context, ww_region *region),
                    void *context);
/* Changes whenever a region is freed, so that cached look-ups can be dropped. */
uint64_t ww_memory_generation(const ww_memory *memory);

/* Says that all these bytes of a region are about to be written, so that huge pages pay. */
void ww_memory_expect_dense(void *host, uint64_t size_bytes);
/* Says that so many threads are about to use the regions that these parameters point into. None of
 * those may be freed meanwhile. */
void ww_memory_expect_launch(ww_memory *memory, const void *parameters, size_t size_bytes,
                             uint64_t thread_count);

/* For whoever writes a region other than through a kernel's stores. */
static inline void ww_memory_mark_written(ww_region *region, uint64_t offset, uint64_t size_bytes) {
    ww_written_mark(&region->written, region->size_bytes, offset, size_bytes);
}

/* For a copy between regions: what comes from a region that nothing has written stays unwritten. */
static inline void ww_memory_copy_written(ww_region *to, uint64_t offset, const ww_region *from,
                                          uint64_t size_bytes) {
    if (from->written.touched)
        ww_memory_mark_written(to, offset, size_bytes);
}
