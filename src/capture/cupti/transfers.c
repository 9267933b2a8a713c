/* Whether a copy brought what was there already is told from the host's side alone: its bytes hash
 * as they did when they last crossed between the same two places. Hashing starts when a crossing is
 * first repeated, and stops for one whose bytes keep changing. */
#include "capture/cupti/transfers.h"

#include "capture/cupti/buffers.h"

enum { MAX_CROSSINGS = 4096, MAX_CHANGES = 2, COPIES_WITH_TOUCHES = 4096 };

typedef struct {
    uint64_t hash, doubts; /* at its last time */
    unsigned changes;      /* in a row */
} crossing;

static ww_map crossings;
static _Atomic uint64_t doubts;

void ww_transfers_doubt(void) {
    doubts++;
}

static bool repeats_bytes(uint64_t device_address, uint64_t host_address, uint64_t size_bytes) {
    const uint64_t key[] = {device_address, host_address, size_bytes};
    ww_session_lock();
    crossing *known = ww_map_get(&crossings, key, sizeof key);
    if (!known && crossings.count < MAX_CROSSINGS)
        ww_map_put(&ww_session.arena, &crossings, key, sizeof key,
                   WW_NEW(&ww_session.arena, crossing, 1));
    crossing last = known ? *known : (crossing){.changes = MAX_CHANGES};
    ww_session_unlock();
    if (!known || last.changes >= MAX_CHANGES)
        return false;
    crossing now = {ww_hash((const void *)(uintptr_t)host_address, size_bytes), doubts, 0};
    bool repeats = now.hash == last.hash && now.doubts == last.doubts;
    now.changes = repeats ? 0 : last.changes + 1;
    ww_session_lock();
    *known = now;
    ww_session_unlock();
    return repeats;
}

/* Pinned bytes of an asynchronous copy may not be there yet. */
static bool is_settled(ww_memory_kind host, const ww_record_activity *activity) {
    return host == WW_MEMORY_PAGEABLE ||
           (host == WW_MEMORY_PINNED && !(activity->flags & WW_ASYNC_CALL));
}

static bool is_resent(const ww_record_activity *is, const ww_record_step *amounts) {
    if (!amounts->to || !amounts->from)
        return false;
    if (is->to == WW_MEMORY_DEVICE && is_settled(is->from, is))
        return repeats_bytes(amounts->to, amounts->from, amounts->bytes);
    return is->from == WW_MEMORY_DEVICE && is_settled(is->to, is) &&
           repeats_bytes(amounts->from, amounts->to, amounts->bytes);
}

/* Where the driver knows no bounds, the bytes are taken to lie together. */
static ww_gpu_buffer side_of(uint64_t address, bool is_array, const ww_record_activity *activity,
                             uint64_t size_bytes) {
    ww_gpu_buffer buffer =
        is_array ? (ww_gpu_buffer){.kind = WW_MEMORY_DEVICE, .device = activity->device}
                 : ww_buffer_at(address);
    if (buffer.kind == WW_MEMORY_PAGEABLE)
        buffer = (ww_gpu_buffer){.kind = buffer.kind, .address = address, .size_bytes = size_bytes};
    return buffer;
}

static void pass_through_cache(ww_gpu_buffer buffer, uint64_t address, uint64_t size_bytes,
                               ww_cache_pass how) {
    ww_region region = {.kind = WW_REGION_DEVICE, .device = buffer.device};
    if (buffer.kind >= WW_MEMORY_DEVICE && address && !ww_session.settings.no_sampling)
        ww_recorder_pass(&region, address, size_bytes, size_bytes, how);
}

/* A step with neither touches nor an address may touch anything. */
static void describe_rows(ww_gpu_buffer to, ww_gpu_buffer from, ww_record_step *amounts) {
    static _Atomic uint64_t described;
    ww_record_touch touches[] = {ww_buffer_touch(to, WW_USE_WRITE),
                                 ww_buffer_touch(from, WW_USE_READ)};
    if (described++ < COPIES_WITH_TOUCHES)
        amounts->touches = ww_recorder_touches(touches, from.kind ? 2 : 1);
    else
        amounts->to = 0;
}

void ww_transfer_describe(ww_transfer_form form, ww_record_activity *activity,
                          ww_record_step *amounts) {
    bool copies = activity->kind == WW_DOES_COPY;
    ww_gpu_buffer to = side_of(amounts->to, form.to_array, activity, amounts->bytes), from = {0};
    if (copies)
        from = side_of(amounts->from, form.from_array, activity, amounts->bytes);
    activity->to = to.kind;
    activity->from = from.kind;
    if (to.kind == WW_MEMORY_DEVICE && from.kind == WW_MEMORY_DEVICE && to.device != from.device)
        activity->flags |= WW_BETWEEN_DEVICES;
    if (to.kind >= WW_MEMORY_DEVICE)
        pass_through_cache(from, amounts->from, amounts->bytes, WW_PASS_READ);
    pass_through_cache(to, amounts->to, amounts->bytes,
                       copies && from.kind < WW_MEMORY_DEVICE ? WW_PASS_UPLOAD : WW_PASS_WRITE);
    if (form.scattered)
        describe_rows(to, from, amounts);
    else if (copies)
        amounts->resent = is_resent(activity, amounts);
}
