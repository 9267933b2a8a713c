/* The one copy that all others are cases of, and the one fill.
 *
 * CUDA goes by the pointers, not by the stated direction: it objects only when a side that should
 * be on the device is memory that it does not know. Whether the call waits depends on the memory
 * too. A copy that is waited for is made by the calling thread, once the stream has drained. */
#include "base/bits.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_STAGED_BYTES = 16 << 20, /* in all; beyond it, a copy from pageable memory waits */
    MIN_DISCARDED_BYTES = 256 << 20,
    MIN_SPARED_BYTES = 16 << 20, /* less is soon cleared, on huge pages */
    MIN_UNTOUCHED_BYTES = 1 << 20
};

size_t ww_span_bytes(ww_copy_side side, size_t width_bytes, size_t height, size_t depth) {
    size_t rows_bytes, slices_bytes, span_bytes;
    if (__builtin_mul_overflow(side.row_pitch_bytes, height - 1, &rows_bytes) ||
        __builtin_mul_overflow(side.slice_pitch_bytes, depth - 1, &slices_bytes) ||
        __builtin_add_overflow(rows_bytes, slices_bytes, &span_bytes) ||
        __builtin_add_overflow(span_bytes, width_bytes, &span_bytes))
        return SIZE_MAX;
    return span_bytes;
}

static size_t span_of(const ww_copy *copy, ww_copy_side side) {
    return ww_span_bytes(side, copy->width_bytes, copy->height, copy->depth);
}

static size_t size_of(const ww_copy *copy) {
    return copy->width_bytes * copy->height * copy->depth;
}

static bool is_empty(const ww_copy *copy) {
    return !copy->width_bytes || !copy->height || !copy->depth;
}

/* msync does nothing to private memory, but fails where nothing is mapped. */
bool ww_is_pageable(const void *pointer, size_t size_bytes) {
    uintptr_t address = (uintptr_t)pointer, lead_bytes = address % getpagesize();
    return pointer && address + size_bytes >= address &&
           !ww_memory_is_reserved(ww_runtime.memory, address) &&
           msync((char *)pointer - lead_bytes, lead_bytes + size_bytes, MS_ASYNC) == 0;
}

bool ww_seems_untouched(const void *bytes, size_t size_bytes) {
    uintptr_t page_bytes = getpagesize(), middle = (uintptr_t)bytes + size_bytes / 2;
    unsigned char resident = 1;
    if (size_bytes >= MIN_UNTOUCHED_BYTES)
        mincore((void *)(middle - middle % page_bytes), page_bytes, &resident);
    return !(resident & 1);
}

/* What kernels allocate is out of the host's reach. */
static cudaError_t check_range(const void *pointer, size_t size_bytes) {
    const ww_region *region = ww_region_holding(pointer, size_bytes);
    return region && region->kind != WW_REGION_HEAP ? cudaSuccess : cudaErrorInvalidValue;
}

static cudaError_t check_side(const ww_copy *copy, ww_copy_side side, bool on_device) {
    size_t span_bytes = span_of(copy, side);
    if (copy->width_bytes > side.row_pitch_bytes && (side.row_pitch_bytes || copy->height > 1))
        return copy->height > 1 ? cudaErrorInvalidPitchValue : cudaErrorInvalidValue;
    if (ww_region_holding(side.pointer, 1))
        return check_range(side.pointer, span_bytes);
    return !on_device && ww_is_pageable(side.pointer, span_bytes) ? cudaSuccess
                                                                  : cudaErrorInvalidValue;
}

cudaError_t ww_check_copy(const ww_copy *copy) {
    enum cudaMemcpyKind kind = copy->kind;
    if (is_empty(copy))
        return cudaErrorInvalidValue;
    if ((unsigned)kind > cudaMemcpyDefault)
        return cudaErrorInvalidMemcpyDirection;
    bool both = kind == cudaMemcpyDeviceToDevice;
    WW_TRY(check_side(copy, copy->to, both || kind == cudaMemcpyHostToDevice));
    return check_side(copy, copy->from, both || kind == cudaMemcpyDeviceToHost);
}

uint8_t *ww_bytes_of_side(const void *pointer, size_t span_bytes) {
    uint8_t *bytes = ww_host_bytes(pointer, span_bytes);
    if (bytes || ww_memory_is_reserved(ww_runtime.memory, (uintptr_t)pointer))
        return bytes;
    return (uint8_t *)pointer;
}

static size_t row_offset(ww_copy_side side, size_t y, size_t z) {
    return y * side.row_pitch_bytes + z * side.slice_pitch_bytes;
}

/* The program's own memory is left as it is. */
static void expect_written(const void *pointer, uint8_t *bytes, size_t span_bytes,
                           size_t written_bytes) {
    if (written_bytes > span_bytes - span_bytes / 16 &&
        ww_memory_is_reserved(ww_runtime.memory, (uintptr_t)pointer))
        ww_memory_expect_dense(bytes, span_bytes);
}

/* For the check of uninitialised reads. `from` is NULL unless the bytes come from a region. */
static void mark_written(ww_copy_side to, size_t width_bytes, size_t height, size_t depth,
                         const ww_region *from) {
    ww_region *region = ww_region_holding(to.pointer, 1);
    for (size_t z = 0; region && z < depth; z++)
        for (size_t y = 0; y < height; y++) {
            uint64_t offset = (uintptr_t)to.pointer - region->address + row_offset(to, y, z);
            if (from)
                ww_memory_copy_written(region, offset, from, width_bytes);
            else
                ww_memory_mark_written(region, offset, width_bytes);
        }
}

static void pass_through_caches(const ww_copy *copy) {
    const ww_region *to = ww_region_holding(copy->to.pointer, 1),
                    *from = ww_region_holding(copy->from.pointer, 1);
    bool from_host = ww_memory_type_of(from) <= cudaMemoryTypeHost;
    if (ww_memory_type_of(to) > cudaMemoryTypeHost)
        ww_recorder_pass(from, (uintptr_t)copy->from.pointer, span_of(copy, copy->from),
                         size_of(copy), WW_PASS_READ);
    ww_recorder_pass(to, (uintptr_t)copy->to.pointer, span_of(copy, copy->to), size_of(copy),
                     from_host ? WW_PASS_UPLOAD : WW_PASS_WRITE);
}

void ww_perform_copy(const ww_copy *copy, const void *staged) {
    size_t span_bytes = span_of(copy, copy->to);
    uint8_t *to = ww_bytes_of_side(copy->to.pointer, span_bytes);
    const uint8_t *from =
        staged ? staged : ww_bytes_of_side(copy->from.pointer, span_of(copy, copy->from));
    if (!to || !from) {
        ww_fail_work(cudaErrorIllegalAddress);
        return;
    }
    pass_through_caches(copy);
    expect_written(copy->to.pointer, to, span_bytes, size_of(copy));
    mark_written(copy->to, copy->width_bytes, copy->height, copy->depth,
                 staged ? NULL : ww_region_holding(copy->from.pointer, 1));
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++)
            memmove(to + row_offset(copy->to, y, z), from + row_offset(copy->from, y, z),
                    copy->width_bytes);
    ww_keep_copied_results(copy, to);
}

static void perform_here(void *work) {
    ww_perform(work);
}

static enum cudaMemoryType type_of(const ww_copy *copy, ww_copy_side side) {
    return ww_memory_type_of(ww_region_holding(side.pointer, span_of(copy, side)));
}

static bool must_wait(enum cudaMemoryType to, enum cudaMemoryType from, ww_synchrony synchrony) {
    if (synchrony == WW_SYNCHRONOUS)
        return to != cudaMemoryTypeDevice || from != cudaMemoryTypeDevice;
    return to == cudaMemoryTypeUnregistered ||
           (to == cudaMemoryTypeHost && from <= cudaMemoryTypeHost);
}

cudaError_t ww_queue_copy(const ww_copy *copy, cudaStream_t stream, ww_synchrony synchrony) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    if (is_empty(copy))
        return cudaSuccess;
    ww_call_current()->size_bytes += size_of(copy);
    WW_TRY(ww_watch_copy(copy, ww_check_copy(copy)));
    ww_work work = {
        .type = cudaGraphNodeTypeMemcpy, .copy = *copy, .synchronous = synchrony == WW_SYNCHRONOUS};
    if (queue->capture && synchrony == WW_ASYNCHRONOUS)
        return ww_capture_work(queue, &work);
    WW_TRY(ww_order(queue));
    enum cudaMemoryType from = type_of(copy, copy->from);
    if (from == cudaMemoryTypeUnregistered) {
        work.payload = (void *)copy->from.pointer;
        work.payload_bytes = span_of(copy, copy->from);
    }
    bool has_room =
        !work.payload || ww_queued_payload_bytes() + work.payload_bytes <= MAX_STAGED_BYTES;
    if (has_room && !must_wait(type_of(copy, copy->to), from, synchrony))
        return ww_issue(queue, &work);
    ww_watch_work(queue, &work);
    ww_time_work(queue, &work);
    ww_host_follows_queue(queue);
    WW_TRY(ww_wait(ww_stream_mark(queue->stream)));
    ww_without_lock(perform_here, &work);
    return cudaSuccess;
}

static size_t fill_span(const ww_fill *fill) {
    size_t width_bytes;
    if (__builtin_mul_overflow(fill->width, fill->element_bytes, &width_bytes))
        return SIZE_MAX;
    return ww_span_bytes(fill->to, width_bytes, fill->height, fill->depth);
}

cudaError_t ww_check_fill(const ww_fill *fill) {
    unsigned element_bytes = fill->element_bytes;
    size_t width_bytes = fill->width * element_bytes;
    if (!fill->width || !fill->height || !fill->depth ||
        (element_bytes != 1 && element_bytes != 2 && element_bytes != 4) ||
        (uintptr_t)fill->to.pointer % element_bytes ||
        (fill->height > 1 && width_bytes > fill->to.row_pitch_bytes) ||
        (fill->depth > 1 && fill->height * fill->to.row_pitch_bytes > fill->to.slice_pitch_bytes))
        return cudaErrorInvalidValue;
    return check_range(fill->to.pointer, fill_span(fill));
}

/* Programs clear huge buffers and then use little of them. Discarded pages read as zero. */
static bool is_worth_discarding(const ww_fill *fill, const uint8_t *row) {
    size_t size_bytes = fill->width * fill->element_bytes;
    return !fill->value && ww_memory_is_reserved(ww_runtime.memory, (uintptr_t)fill->to.pointer) &&
           (size_bytes >= MIN_DISCARDED_BYTES ||
            (size_bytes >= MIN_SPARED_BYTES && ww_seems_untouched(row, size_bytes)));
}

static void clear_by_discarding(uint8_t *bytes, size_t size_bytes) {
    size_t page_bytes = getpagesize(), lead_bytes = -(uintptr_t)bytes % page_bytes;
    size_t whole_bytes = (size_bytes - lead_bytes) / page_bytes * page_bytes;
    /* A sample of blocks touches a little of every huge page. */
    if (ww_runtime.settings.quick)
        madvise(bytes + lead_bytes, whole_bytes, MADV_NOHUGEPAGE);
    if (madvise(bytes + lead_bytes, whole_bytes, MADV_DONTNEED) != 0)
        whole_bytes = 0;
    memset(bytes, 0, lead_bytes);
    memset(bytes + lead_bytes + whole_bytes, 0, size_bytes - lead_bytes - whole_bytes);
}

static void fill_row(const ww_fill *fill, uint8_t *row, bool discards) {
    size_t size_bytes = fill->width * fill->element_bytes;
    if (discards) {
        clear_by_discarding(row, size_bytes);
    } else if (fill->element_bytes == 1 || !fill->value) {
        memset(row, (int)fill->value, size_bytes);
    } else {
        memcpy(row, &fill->value, fill->element_bytes);
        for (size_t done_bytes = fill->element_bytes; done_bytes < size_bytes; done_bytes *= 2)
            memcpy(row + done_bytes, row, WW_MIN(done_bytes, size_bytes - done_bytes));
    }
}

void ww_perform_fill(const ww_fill *fill) {
    uint8_t *to = ww_host_bytes(fill->to.pointer, fill_span(fill));
    if (!to) {
        ww_fail_work(cudaErrorIllegalAddress);
        return;
    }
    size_t size_bytes = fill->width * fill->element_bytes * fill->height * fill->depth;
    ww_recorder_pass(ww_region_holding(fill->to.pointer, 1), (uintptr_t)fill->to.pointer,
                     fill_span(fill), size_bytes, WW_PASS_WRITE);
    bool discards = is_worth_discarding(fill, to);
    if (!discards)
        expect_written(fill->to.pointer, to, fill_span(fill), size_bytes);
    mark_written(fill->to, fill->width * fill->element_bytes, fill->height, fill->depth, NULL);
    for (size_t z = 0; z < fill->depth; z++)
        for (size_t y = 0; y < fill->height; y++)
            fill_row(fill, to + row_offset(fill->to, y, z), discards);
}

cudaError_t ww_queue_fill(const ww_fill *fill, cudaStream_t stream, ww_synchrony synchrony) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    if (!fill->width || !fill->height || !fill->depth)
        return cudaSuccess;
    ww_call_current()->size_bytes += fill->width * fill->element_bytes * fill->height * fill->depth;
    WW_TRY(ww_watch_fill(fill, ww_check_fill(fill)));
    ww_work work = {
        .type = cudaGraphNodeTypeMemset, .fill = *fill, .synchronous = synchrony == WW_SYNCHRONOUS};
    if (synchrony == WW_ASYNCHRONOUS)
        return ww_submit(stream, &work);
    WW_TRY(ww_order(queue));
    WW_TRY(ww_issue(queue, &work));
    if (ww_memory_is_device_range(ww_runtime.memory, (uintptr_t)fill->to.pointer))
        return cudaSuccess;
    ww_host_follows_queue(queue);
    return ww_wait(ww_stream_mark(queue->stream));
}
