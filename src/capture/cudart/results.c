/* Tells capture/results.c what the emulated program does. */
#include "capture/results.h"

#include "base/text.h"
#include "capture/cudart/work.h"

#include <string.h>

static bool find(uint64_t address, ww_results_buffer *buffer) {
    const ww_region *region = ww_memory_find(ww_runtime.memory, address);
    if (region)
        *buffer = (ww_results_buffer){region->address, region->size_bytes,
                                      (uintptr_t)region->host == region->address};
    return region != NULL;
}

static bool read_buffer(ww_results_buffer buffer, void *to, void *context) {
    (void)context;
    const void *bytes = ww_host_bytes((const void *)(uintptr_t)buffer.address, buffer.size_bytes);
    return bytes && memcpy(to, bytes, buffer.size_bytes);
}

static const ww_results_device device = {find, read_buffer, .in_any_order = true};

void ww_keep_launch_results(const ww_launch *launch) {
    if (ww_results_wanted() &&
        ww_results_launched(&device, launch->kernel->entry->name, launch->parameters,
                            launch->kernel->parameter_bytes))
        ww_results_end_process();
}

void ww_keep_copied_results(const ww_copy *copy, const uint8_t *to) {
    if (!ww_results_wanted())
        return;
    uint64_t source = (uintptr_t)copy->from.pointer;
    const ww_region *from = ww_memory_find(ww_runtime.memory, source);
    if (ww_memory_type_of(from) <= cudaMemoryTypeHost ||
        ww_memory_is_device_range(ww_runtime.memory, (uintptr_t)copy->to.pointer))
        return;
    ww_text rows = {0};
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++)
            ww_text_append(&rows,
                           (const char *)to + y * copy->to.row_pitch_bytes +
                               z * copy->to.slice_pitch_bytes,
                           copy->width_bytes);
    ww_results_read_back(&device, source, rows.bytes, rows.length);
    ww_text_release(&rows);
}

void ww_keep_shared_results(void) {
    if (ww_results_wanted())
        ww_results_synchronised(&device);
}
