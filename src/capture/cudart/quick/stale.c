/* Follows stale buffers through copies and fills, and leaves out the large ones that only repeat.
 *
 * Floating-point results that are copied to the host from a stale buffer arrive as NaN, so that
 * nobody takes them for real. A few numbers, such as a time step, and all integers arrive as they
 * are: the host may steer by them. */
#include "base/bits.h"
#include "base/map.h"
#include "capture/cudart/quick/quick.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    LEAST_BLANKED_BYTES = 1024,
    LOOKED_AT_WORDS = 4096,
    LOOKED_AT_BYTES = 4 << 20, /* the first block of a launch always runs */
    LEAST_SKIPPED_BYTES = 1 << 20,
    LEAST_SKIPPED_FLOPS = 1 << 27,
    MAX_REMEMBERED = 1 << 16,
    EXPONENT_BIAS = 127,
    LIKELY_EXPONENT = 48
};

#define INFINITY_BITS 0x7F800000U

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ww_arena arena;
static ww_map stale_buffers; /* to anything but NULL */
static ww_map repeats;       /* from the hash of work to `kernel_runs` when it was last done */
static atomic_bool invalid, host_is_stale;
static _Atomic uint64_t kernel_runs;

void ww_quick_invalidate(void) {
    if (!atomic_exchange(&invalid, true))
        ww_recorder_invalidate();
}

bool ww_quick_is_invalid(void) {
    return invalid;
}

bool ww_quick_host_is_stale(void) {
    return host_is_stale;
}

void ww_quick_note_kernel_run(void) {
    kernel_runs++;
}

static void mark(const ww_region *region, bool stale) {
    pthread_mutex_lock(&lock);
    ww_map_put(&arena, &stale_buffers, &region->address, sizeof region->address,
               stale ? &arena : NULL);
    pthread_mutex_unlock(&lock);
}

void ww_quick_spoil(uint64_t address) {
    const ww_region *region = ww_memory_find(ww_runtime.memory, address);
    if (!region)
        return;
    mark(region, true);
    if (ww_memory_type_of(region) != cudaMemoryTypeDevice)
        host_is_stale = true;
}

bool ww_quick_is_stale(uint64_t address) {
    const ww_region *region = invalid ? ww_memory_find(ww_runtime.memory, address) : NULL;
    if (!region)
        return false;
    pthread_mutex_lock(&lock);
    bool stale = ww_map_get(&stale_buffers, &region->address, sizeof region->address);
    pthread_mutex_unlock(&lock);
    return stale;
}

static void note_overwritten(const void *pointer, size_t size_bytes) {
    const ww_region *region = ww_region_holding(pointer, 1);
    if (invalid && region && size_bytes >= region->size_bytes)
        mark(region, false);
}

/* Whether the same work was done before: ever, or else since a kernel last ran. */
static bool is_repeat(const void *description, size_t size_bytes, bool ever) {
    uint64_t key = ww_hash(description, size_bytes), now = kernel_runs;
    pthread_mutex_lock(&lock);
    uint64_t *done_at = ww_map_get(&repeats, &key, sizeof key);
    bool repeated = done_at && (ever || *done_at == now);
    if (!done_at && repeats.count < MAX_REMEMBERED)
        ww_map_put(&arena, &repeats, &key, sizeof key, done_at = WW_NEW(&arena, uint64_t, 1));
    if (done_at)
        *done_at = now;
    pthread_mutex_unlock(&lock);
    return repeated;
}

static bool repeats_transfer(const void *to, uintptr_t source, size_t size_bytes) {
    const uintptr_t description[] = {(uintptr_t)to, source, size_bytes};
    return invalid && size_bytes >= LEAST_SKIPPED_BYTES &&
           is_repeat(description, sizeof description, false);
}

/* The top bits of a half, a float or a double of ordinary size are much alike. Counts and indices
 * have none set, and random bytes have such bits in three words of eight. */
static bool holds_floats(const uint8_t *bytes, size_t size_bytes) {
    size_t likely = 0, others = 0;
    size_bytes = WW_MIN(size_bytes, LOOKED_AT_BYTES);
    for (size_t at = 0; at + 4 <= size_bytes && likely + others < LOOKED_AT_WORDS; at += 4) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        bool is_likely =
            (word >> 23 & 0xFF) - (EXPONENT_BIAS - LIKELY_EXPONENT) <= 2 * LIKELY_EXPONENT;
        is_likely |= word << 1 == INFINITY_BITS << 1;
        likely += is_likely;
        others += word && !is_likely;
    }
    return likely && likely >= others;
}

static bool perform_copy(const ww_copy *copy) {
    size_t size_bytes = copy->width_bytes * copy->height * copy->depth;
    const ww_region *to = ww_region_holding(copy->to.pointer, 1);
    bool is_stale = ww_quick_is_stale((uintptr_t)copy->from.pointer);
    bool to_host = ww_memory_type_of(to) <= cudaMemoryTypeHost;
    if (is_stale)
        ww_quick_spoil((uintptr_t)copy->to.pointer);
    else
        note_overwritten(copy->to.pointer, size_bytes);
    if (is_stale && to_host)
        host_is_stale = true;
    if (to_host && !is_stale)
        return false;
    const uint8_t *from = ww_host_bytes(copy->from.pointer, size_bytes);
    if (!to_host)
        return repeats_transfer(copy->to.pointer, (uintptr_t)copy->from.pointer, size_bytes);
    if (size_bytes != copy->width_bytes || size_bytes < LEAST_BLANKED_BYTES || !from ||
        (!to && !ww_is_pageable(copy->to.pointer, size_bytes)) || !holds_floats(from, size_bytes))
        return false;
    memset((void *)copy->to.pointer, 0xFF, size_bytes); /* a NaN of every width */
    return true;
}

/* The cache models are told all the same: benchmarks clear a buffer to empty the L2 cache. */
static bool perform_fill(const ww_fill *fill) {
    size_t size_bytes = fill->width * fill->element_bytes * fill->height * fill->depth;
    note_overwritten(fill->to.pointer, size_bytes);
    if (!repeats_transfer(fill->to.pointer, fill->value, size_bytes))
        return false;
    ww_recorder_pass(ww_region_holding(fill->to.pointer, 1), (uintptr_t)fill->to.pointer,
                     size_bytes, size_bytes, WW_PASS_WRITE);
    return true;
}

/* Which of its buffers a library writes is not known here, so one that is stale spoils them all. */
static void follow_library(const ww_work *work) {
    bool stale = false;
    for (int spoils = 0; spoils <= stale; spoils++)
        for (size_t at = 0; at + sizeof(uint64_t) <= work->payload_bytes; at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, (const char *)work->payload + at, sizeof word);
            if (spoils)
                ww_quick_spoil(word);
            else
                stale |= ww_quick_is_stale(word);
        }
}

bool ww_quick_perform(const ww_work *work) {
    if (work->type == cudaGraphNodeTypeMemcpy)
        return perform_copy(&work->copy);
    if (work->type == cudaGraphNodeTypeMemset)
        return perform_fill(&work->fill);
    follow_library(work);
    if (work->library.flops < LEAST_SKIPPED_FLOPS ||
        !is_repeat(work->payload, work->payload_bytes, true))
        return false;
    ww_quick_invalidate();
    return true;
}
