/* The driver knows each buffer's exact size, in pools too. We add only where it was allocated. */
#include "capture/cupti/buffers.h"

#include "base/bits.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_REMEMBERED = 1 << 17 };

static ww_map allocations;

void ww_buffer_allocated(ww_gpu_buffer buffer) {
    const void *key = (const void *)(uintptr_t)buffer.address;
    ww_session_lock();
    ww_gpu_buffer *entry = ww_session_find(&allocations, key);
    if (entry)
        *entry = buffer;
    else if (allocations.count < MAX_REMEMBERED)
        ww_session_keep(&allocations, key,
                        ww_arena_copy(&ww_session.arena, &buffer, sizeof buffer));
    ww_session_unlock();
}

ww_gpu_buffer ww_buffer_remembered(uint64_t address) {
    ww_session_lock();
    const ww_gpu_buffer *entry = ww_session_find(&allocations, (const void *)(uintptr_t)address);
    ww_gpu_buffer buffer = entry ? *entry : (ww_gpu_buffer){0};
    ww_session_unlock();
    return buffer;
}

/* For memory that the program maps by itself, the range among the attributes is all that it has
 * reserved, and that of cuMemGetAddressRange is the part that is mapped. */
ww_gpu_buffer ww_buffer_at(uint64_t address) {
    unsigned type = 0, managed = 0;
    ww_gpu_buffer buffer = {.kind = WW_MEMORY_PAGEABLE};
    CUdeviceptr start = 0;
    size_t size_bytes = 0;
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&type, &managed, &buffer.device, &start, &size_bytes};
    if (ww_driver.cuPointerGetAttributes(WW_COUNT_OF(wanted), wanted, values, address) || !type)
        return buffer;
    buffer.kind = managed                      ? WW_MEMORY_MANAGED
                  : type == CU_MEMORYTYPE_HOST ? WW_MEMORY_PINNED
                                               : WW_MEMORY_DEVICE;
    if (buffer.kind == WW_MEMORY_DEVICE &&
        ww_driver.cuMemGetAddressRange(&start, &size_bytes, address))
        return buffer;
    buffer.address = start;
    buffer.size_bytes = size_bytes;
    buffer.origin = ww_buffer_remembered(start).origin;
    return buffer;
}

ww_record_touch ww_buffer_touch(ww_gpu_buffer buffer, unsigned uses) {
    return (ww_record_touch){.first = buffer.address,
                             .end = buffer.address + buffer.size_bytes,
                             .buffer = buffer.address,
                             .origin = (const ww_record_frame *)(uintptr_t)buffer.origin,
                             .reads = (uses & WW_USE_READ) != 0,
                             .writes = (uses & WW_USE_WRITE) != 0,
                             .memory = buffer.kind};
}

static bool copy_from_device(uint64_t address, void *to, uint64_t size_bytes, CUstream stream) {
    return ww_driver.cuMemcpyDtoHAsync(to, address, size_bytes, stream) == CUDA_SUCCESS &&
           ww_driver.cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

static bool is_on_host(uint64_t address, uint64_t page_bytes) {
    unsigned char resident = 0;
    void *page = (void *)(uintptr_t)(address / page_bytes * page_bytes);
    return mincore(page, page_bytes, &resident) == 0 && resident & 1;
}

/* Either side would pull a page over by reading it, and so spare the kernel its faults. */
static bool read_managed(uint64_t address, uint8_t *to, uint64_t size_bytes, CUstream stream) {
    uint64_t page_bytes = getpagesize(), end = address + size_bytes;
    while (address < end) {
        bool on_host = is_on_host(address, page_bytes);
        uint64_t next = ww_round_up(address + 1, page_bytes);
        while (next < end && is_on_host(next, page_bytes) == on_host)
            next += page_bytes;
        uint64_t count = WW_MIN(next, end) - address;
        if (on_host)
            memcpy(to, (const void *)(uintptr_t)address, count);
        else if (!copy_from_device(address, to, count, stream))
            return false;
        address += count;
        to += count;
    }
    return true;
}

bool ww_buffer_read(ww_memory_kind kind, uint64_t address, void *to, uint64_t size_bytes,
                    CUstream stream) {
    return kind == WW_MEMORY_MANAGED ? read_managed(address, to, size_bytes, stream)
                                     : copy_from_device(address, to, size_bytes, stream);
}
