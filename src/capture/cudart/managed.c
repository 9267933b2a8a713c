/* Prefetches and advice for managed memory. Host and device share the bytes here, so nothing moves:
 * the calls are checked, take their place in their stream, and are remembered page by page. */
#include "base/bits.h"
#include "capture/cudart/timing/timing.h"
#include "capture/cudart/work.h"

#include <stdlib.h>

enum { PAGE_BYTES = 4096 };

/* A place is 0 for nowhere, 1 for the host, and 2 onwards for the devices. */
enum { NOWHERE, HOST, FIRST_DEVICE };

typedef struct ww_page_advice {
    uint32_t accessed_by; /* a bit for each place */
    uint8_t preferred, prefetched;
    bool read_mostly;
} page_advice;

typedef struct {
    page_advice *first, *end;
} page_range;

cudaError_t ww_check_location(struct cudaMemLocation location) {
    ww_device *device;
    if (location.type == cudaMemLocationTypeDevice)
        return ww_find_device(location.id, &device);
    return location.type >= cudaMemLocationTypeHost &&
                   location.type <= cudaMemLocationTypeHostNumaCurrent
               ? cudaSuccess
               : cudaErrorInvalidValue;
}

static uint8_t place_of(struct cudaMemLocation location) {
    return location.type == cudaMemLocationTypeDevice ? FIRST_DEVICE + location.id : HOST;
}

/* cudaInvalidDeviceId, cudaCpuDeviceId, or the device. */
static int id_of(unsigned place) {
    return (int)place - FIRST_DEVICE;
}

static int type_of(unsigned place) {
    if (place == NOWHERE)
        return cudaMemLocationTypeInvalid;
    return place == HOST ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
}

static cudaError_t find_pages(const void *pointer, size_t size_bytes, page_range *pages) {
    /* Managed variables have no allocation, and share one note. */
    static page_advice of_variables;
    const ww_region *region = ww_region_holding(pointer, size_bytes);
    if (!size_bytes || !region || region->kind != WW_REGION_MANAGED)
        return cudaErrorInvalidValue;
    ww_allocation *allocation = region->owner;
    *pages = (page_range){&of_variables, &of_variables + 1};
    if (!allocation)
        return cudaSuccess;
    if (!allocation->advice)
        allocation->advice =
            calloc(ww_divide_up(region->size_bytes, PAGE_BYTES), sizeof(page_advice));
    if (!allocation->advice)
        return cudaErrorMemoryAllocation;
    uint64_t offset = (uintptr_t)pointer - region->address;
    *pages = (page_range){allocation->advice + offset / PAGE_BYTES,
                          allocation->advice + ww_divide_up(offset + size_bytes, PAGE_BYTES)};
    return cudaSuccess;
}

static cudaError_t take_place_in(cudaStream_t stream) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    return ww_order(queue);
}

WW_API_PTSZ(cudaMemPrefetchAsync,
            (const void *pointer, size_t size_bytes, struct cudaMemLocation location,
             unsigned flags, cudaStream_t stream),
            (pointer, size_bytes, location, flags, stream)) {
    page_range pages;
    WW_TRY(flags ? cudaErrorInvalidValue : ww_check_location(location));
    WW_TRY(find_pages(pointer, size_bytes, &pages));
    for (page_advice *page = pages.first; page < pages.end; page++)
        page->prefetched = place_of(location);
    ww_call_current()->size_bytes += size_bytes;
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    WW_TRY(ww_order(queue));
    ww_time_prefetch(queue, pointer, size_bytes, place_of(location) == HOST);
    return cudaSuccess;
}

WW_API_PTSZ(cudaMemPrefetchBatchAsync,
            (void **pointers, size_t *sizes, size_t count, struct cudaMemLocation *locations,
             size_t *firsts, size_t location_count, unsigned long long flags, cudaStream_t stream),
            (pointers, sizes, count, locations, firsts, location_count, flags, stream)) {
    if (!pointers || !sizes || !locations || !firsts || !location_count || firsts[0] || flags)
        return cudaErrorInvalidValue;
    for (size_t i = 0, j = 0; i < count; i++) {
        j += j + 1 < location_count && firsts[j + 1] == i;
        WW_TRY(cudaMemPrefetchAsync_body(pointers[i], sizes[i], locations[j], 0, stream));
    }
    return cudaSuccess;
}

static void advise(page_advice *page, enum cudaMemoryAdvise advice, uint8_t place) {
    switch (advice) {
    case cudaMemAdviseSetReadMostly:
    case cudaMemAdviseUnsetReadMostly:
        page->read_mostly = advice == cudaMemAdviseSetReadMostly;
        break;
    case cudaMemAdviseSetPreferredLocation:
    case cudaMemAdviseUnsetPreferredLocation:
        page->preferred = place;
        break;
    case cudaMemAdviseSetAccessedBy:
        page->accessed_by |= 1U << place;
        break;
    case cudaMemAdviseUnsetAccessedBy:
        page->accessed_by &= ~(1U << place);
        break;
    }
}

WW_API(cudaMemAdvise,
       (const void *pointer, size_t size_bytes, enum cudaMemoryAdvise advice,
        struct cudaMemLocation location),
       (pointer, size_bytes, advice, location)) {
    page_range pages;
    bool placed =
        advice == cudaMemAdviseSetPreferredLocation || advice >= cudaMemAdviseSetAccessedBy;
    if (advice < cudaMemAdviseSetReadMostly || advice > cudaMemAdviseUnsetAccessedBy ||
        (placed && ww_check_location(location)))
        return cudaErrorInvalidValue;
    WW_TRY(find_pages(pointer, size_bytes, &pages));
    for (page_advice *page = pages.first; page < pages.end; page++)
        advise(page, advice, placed ? place_of(location) : NOWHERE);
    ww_allocation *allocation = ww_region_holding(pointer, size_bytes)->owner;
    if (allocation)
        allocation->advised = true;
    return cudaSuccess;
}

/* What holds for every page. */
static page_advice common_advice(page_range pages) {
    page_advice common = *pages.first;
    for (const page_advice *page = pages.first; page < pages.end; page++) {
        common.accessed_by &= page->accessed_by;
        common.read_mostly &= page->read_mostly;
        common.preferred = page->preferred == common.preferred ? common.preferred : NOWHERE;
        common.prefetched = page->prefetched == common.prefetched ? common.prefetched : NOWHERE;
    }
    return common;
}

WW_API(cudaMemRangeGetAttribute,
       (void *data, size_t data_bytes, enum cudaMemRangeAttribute attribute, const void *pointer,
        size_t size_bytes),
       (data, data_bytes, attribute, pointer, size_bytes)) {
    page_range pages;
    WW_TRY(find_pages(pointer, size_bytes, &pages));
    page_advice common = common_advice(pages);
    const int answers[] = {
        [cudaMemRangeAttributeReadMostly] = common.read_mostly,
        [cudaMemRangeAttributePreferredLocation] = id_of(common.preferred),
        [cudaMemRangeAttributeLastPrefetchLocation] = id_of(common.prefetched),
        [cudaMemRangeAttributePreferredLocationType] = type_of(common.preferred),
        [cudaMemRangeAttributePreferredLocationId] = id_of(common.preferred),
        [cudaMemRangeAttributeLastPrefetchLocationType] = type_of(common.prefetched),
        [cudaMemRangeAttributeLastPrefetchLocationId] = id_of(common.prefetched),
    };
    int *values = data;
    if (!values || !data_bytes || data_bytes % sizeof(int) || !attribute ||
        (unsigned)attribute >= WW_COUNT_OF(answers))
        return cudaErrorInvalidValue;
    if (attribute != cudaMemRangeAttributeAccessedBy)
        return data_bytes == sizeof(int) ? WW_GIVE(values, answers[attribute])
                                         : cudaErrorInvalidValue;
    uint32_t places = common.accessed_by;
    for (size_t i = 0; i < data_bytes / sizeof(int); i++, places &= places - 1)
        values[i] = id_of(places ? __builtin_ctz(places) : NOWHERE);
    return cudaSuccess;
}

WW_API(cudaMemRangeGetAttributes,
       (void **data, size_t *data_sizes, enum cudaMemRangeAttribute *attributes, size_t count,
        const void *pointer, size_t size_bytes),
       (data, data_sizes, attributes, count, pointer, size_bytes)) {
    if (!data || !data_sizes || !attributes)
        return cudaErrorInvalidValue;
    for (size_t i = 0; i < count; i++)
        WW_TRY(cudaMemRangeGetAttribute_body(data[i], data_sizes[i], attributes[i], pointer,
                                             size_bytes));
    return cudaSuccess;
}

WW_API_PTSZ(cudaStreamAttachMemAsync,
            (cudaStream_t stream, void *pointer, size_t size_bytes, unsigned flags),
            (stream, pointer, size_bytes, flags)) {
    ww_queue *queue;
    WW_TRY(ww_find_queue(stream, &queue));
    const ww_region *region = ww_region_holding(pointer, 1);
    if (!region || region->kind != WW_REGION_MANAGED ||
        (size_bytes && size_bytes != region->size_bytes))
        return cudaErrorInvalidValue;
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost &&
        (flags != cudaMemAttachSingle || queue == queue->device->legacy))
        return cudaErrorInvalidValue;
    return take_place_in(stream);
}
