/* Whether a copy brings anything new. The bytes themselves are compared, just before they move:
 * with the copy's target, and for an upload with the place that they were downloaded from. */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <string.h>

enum { MAX_DOWNLOADS = 16 };

static struct { const void *to, *from; } downloads[MAX_DOWNLOADS];

const void *ww_source_of_upload(const ww_copy *copy) {
    static unsigned next;
    for (unsigned i = 0; i < MAX_DOWNLOADS; i++) {
        if (downloads[i].to == copy->from.pointer)
            return downloads[i].from;
        if (downloads[i].to == copy->to.pointer)
            downloads[i].to = NULL;
    }
    if (ww_memory_type_of(ww_region_holding(copy->to.pointer, 1)) <= cudaMemoryTypeHost) {
        downloads[next % MAX_DOWNLOADS].to = copy->to.pointer;
        downloads[next++ % MAX_DOWNLOADS].from = copy->from.pointer;
    }
    return NULL;
}

static bool holds(const void *pointer, const uint8_t *bytes, size_t size_bytes) {
    const uint8_t *there = pointer ? ww_bytes_of_side(pointer, size_bytes) : NULL;
    return there && memcmp(there, bytes, size_bytes) == 0;
}

void ww_compare_copy(const ww_work *work) {
    const ww_copy *copy = &work->copy;
    if (!work->step || copy->height * copy->depth != 1)
        return;
    const uint8_t *from =
        work->payload ? work->payload : ww_bytes_of_side(copy->from.pointer, copy->width_bytes);
    const void *source = ww_region_holding(work->source, copy->width_bytes) ? work->source : NULL;
    if (from && (holds(copy->to.pointer, from, copy->width_bytes) ||
                 holds(source, from, copy->width_bytes)))
        work->step->resent++;
}
