/* What lies at an address, as the driver tells it. These functions take the session's lock. */
#pragma once

#include "capture/cupti/session.h"

typedef struct {
    ww_memory_kind kind; /* pageable for all that the driver does not know */
    uint64_t address, size_bytes;
    CUdevice device;
    uint32_t origin; /* of the call that allocated it, or 0 */
} ww_gpu_buffer;

ww_gpu_buffer ww_buffer_at(uint64_t address);

/* All of it, for ww_recorder_touches. `uses` are ww_region_use bits. */
ww_record_touch ww_buffer_touch(ww_gpu_buffer buffer, unsigned uses);

void ww_buffer_allocated(ww_gpu_buffer buffer);
/* What was last allocated there, which the driver has forgotten once it is freed. */
ww_gpu_buffer ww_buffer_remembered(uint64_t address);

/* Copies bytes of a buffer to `to`, without moving a managed page. `stream` is ours. */
bool ww_buffer_read(ww_memory_kind kind, uint64_t address, void *to, uint64_t size_bytes,
                    CUstream stream);
