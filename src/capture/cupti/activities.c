/* A record names the call that it came from by a number that rises with every call. The calls that
 * await theirs are in a ring of that number, and the buffers are collected before it comes round.
 * Our own copies carry the number of the launch that they are for, and are told apart by kind. */
#include "capture/cupti/activities.h"

#include "base/bits.h"
#include "base/clock.h"
#include "capture/cupti/migrations.h"
#include "capture/cupti/steps.h"
#include "capture/cupti/timing.h"

#include <stdlib.h>

enum { BUFFER_BYTES = 256 << 10, RING_SLOTS = 1 << 16, COLLECT_EVERY_NS = 50 * 1000 * 1000 };

typedef struct {
    uint32_t correlation;
    ww_record_step *step;
    ww_traced_shape *shape;
    uint64_t paused_ns;        /* the session's, at the call */
    uint64_t first_ns, end_ns; /* of its work so far: a graph has many records */
} awaiting_call;

static awaiting_call ring[RING_SLOTS];
static uint32_t collected_correlation;
static _Atomic uint64_t collected_ns;

static void add_to_step(awaiting_call *call, uint64_t start_ns, uint64_t end_ns) {
    uint64_t before_ns = call->end_ns - call->first_ns;
    call->first_ns = call->first_ns ? WW_MIN(call->first_ns, start_ns) : start_ns;
    call->end_ns = WW_MAX(call->end_ns, end_ns);
    call->step->gpu_ns += (double)(call->end_ns - call->first_ns - before_ns);
    if (!call->step->gpu_start_ns)
        call->step->gpu_start_ns = start_ns - call->paused_ns;
}

static awaiting_call *call_of(uint32_t correlation) {
    awaiting_call *call = &ring[correlation % RING_SLOTS];
    return call->step && call->correlation == correlation ? call : NULL;
}

/* Work that had not ended when the process did has no end. */
static bool has_ended(uint64_t start_ns, uint64_t end_ns) {
    return start_ns && end_ns >= start_ns;
}

static void take_kernel(const CUpti_ActivityKernel10 *kernel) {
    awaiting_call *call = call_of(kernel->correlationId);
    if (call && ww_recorder_step_is_outside(call->step))
        return;
    ww_traced_shape *shape = call && call->shape ? call->shape : ww_shape_of_activity(kernel);
    if (!shape)
        return;
    ww_shape_learn_resources(shape, kernel);
    if (kernel->graphId)
        ww_shape_count_launch(shape, 0);
    if (!has_ended(kernel->start, kernel->end))
        return;
    shape->record->time.measured_ns += (double)(kernel->end - kernel->start);
    shape->timed_launches = ++shape->record->time.measured_launches;
    if (call) {
        add_to_step(call, kernel->start, kernel->end);
        ww_migrations_note_kernel(call->step, kernel->start, kernel->end);
    }
}

static void take_transfer(uint32_t correlation, uint64_t start_ns, uint64_t end_ns) {
    awaiting_call *call = call_of(correlation);
    if (call && !call->shape && has_ended(start_ns, end_ns))
        add_to_step(call, start_ns, end_ns);
}

static void take(const CUpti_Activity *record) {
    const CUpti_ActivityMemcpy6 *copy = (const void *)record;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        take_kernel((const void *)record);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        take_transfer(copy->correlationId, copy->start, copy->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        take_transfer(peer_copy->correlationId, peer_copy->start, peer_copy->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        take_transfer(fill->correlationId, fill->start, fill->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)
        ww_migrations_note_transfer((const void *)record);
}

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = *buffer ? BUFFER_BYTES : 0;
    *record_limit = 0;
}

/* The lock is taken for each record, so that launches on other threads are not held up. */
static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    CUpti_Activity *record = NULL;
    while (ww_cupti.cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS) {
        ww_session_lock();
        take(record);
        ww_session_unlock();
    }
    free(buffer);
}

static uint64_t timestamp(void) {
    return ww_clock_ns();
}

CUptiResult ww_activities_start(void) {
    CUptiResult status = ww_cupti.cuptiActivityRegisterTimestampCallback(timestamp);
    if (status == CUPTI_SUCCESS)
        status = ww_cupti.cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    return status ?: ww_timing_start();
}

static void collect_now(void) {
    uint64_t start_ns = ww_clock_ns();
    ww_cupti.cuptiActivityFlushAll(0);
    ww_migrations_settle(false);
    ww_steps_leave_out(start_ns);
    collected_ns = ww_clock_ns();
}

void ww_activities_collect(void) {
    if (ww_clock_ns() - collected_ns > COLLECT_EVERY_NS)
        collect_now();
}

void ww_activities_finish(void) {
    ww_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    ww_migrations_settle(true);
}

void ww_activities_abandon(void) {
    ww_activities_finish();
    ww_session_lock();
    for (const awaiting_call *call = ring; call < ring + RING_SLOTS; call++)
        if (call->shape && !call->end_ns)
            call->shape->record->stopped++;
    ww_session_unlock();
}

void ww_activities_expect(const ww_traced_call *call, ww_record_step *step,
                          ww_traced_shape *shape) {
    uint32_t correlation = call->data->correlationId;
    ww_session_lock();
    ring[correlation % RING_SLOTS] =
        (awaiting_call){correlation, step, shape, .paused_ns = ww_session.paused_ns};
    bool comes_round = (int32_t)(correlation - collected_correlation) > RING_SLOTS / 2;
    if (comes_round)
        collected_correlation = correlation;
    ww_session_unlock();
    if (comes_round)
        collect_now();
}
