/* Copies, fills, allocations, events and waits: each row of calls.def is read into one form, which
 * becomes a step. The arguments of a call that failed are not looked at. */
#include "capture/cupti/activities.h"
#include "capture/cupti/buffers.h"
#include "capture/cupti/migrations.h"
#include "capture/cupti/results.h"
#include "capture/cupti/steps.h"
#include "capture/cupti/streams.h"
#include "capture/cupti/timing.h"
#include "capture/cupti/transfers.h"
#include "capture/cupti/turns.h"
#include "capture/cupti/window.h"
#include "capture/results.h"

#define IS_TIMED(kind) ((kind) == WW_DOES_COPY || (kind) == WW_DOES_FILL || (kind) == WW_DOES_GRAPH)

typedef struct {
    ww_activity_kind kind;
    unsigned flags;
    CUstream stream;
    uint64_t to, from, bytes;
    bool to_array, from_array;
    bool scattered;        /* the bytes do not follow each other */
    ww_memory_kind memory; /* that is allocated, or prefetched to */
    CUevent event, earlier_event;
    float *milliseconds;
} request;

typedef struct {
    uint64_t number;
    uint64_t paused_ns; /* the session's, when it was last recorded */
} known_event;

static ww_map events;

static known_event *event_of(CUevent handle) {
    known_event *event = ww_session_find(&events, handle);
    if (!event) {
        event = WW_NEW(&ww_session.arena, known_event, 1);
        event->number = events.count + 1;
        ww_session_keep(&events, handle, event);
    }
    return event;
}

/* The program's own timing of its kernels must not include our samples. */
static uint64_t follow_event(const request *asked) {
    ww_session_lock();
    known_event *event = event_of(asked->event);
    if (asked->kind == WW_DOES_RECORD_EVENT)
        event->paused_ns = ww_session.paused_ns;
    if (asked->milliseconds) {
        int64_t paused_ns = (int64_t)(event->paused_ns - event_of(asked->earlier_event)->paused_ns);
        if (paused_ns > 0 && (double)paused_ns / 1e6 < *asked->milliseconds)
            *asked->milliseconds = (float)(*asked->milliseconds - (double)paused_ns / 1e6);
    }
    ww_session_unlock();
    return event->number;
}

static void describe_memory(const request *asked, uint32_t origin, ww_record_activity *activity,
                            ww_record_step *amounts) {
    if (asked->kind == WW_DOES_COPY || asked->kind == WW_DOES_FILL) {
        ww_transfer_describe(
            (ww_transfer_form){asked->to_array, asked->from_array, asked->scattered}, activity,
            amounts);
    } else if (asked->kind == WW_DOES_GRAPH) {
        ww_transfers_doubt();
    } else if (asked->kind == WW_DOES_PREFETCH) {
        activity->from = WW_MEMORY_MANAGED;
    } else if (asked->kind == WW_DOES_FREE) {
        ww_gpu_buffer freed = ww_buffer_remembered(asked->to);
        activity->to = freed.kind ?: WW_MEMORY_DEVICE;
        amounts->bytes = freed.size_bytes;
        ww_transfers_doubt();
    } else if (asked->kind == WW_DOES_ALLOCATE) {
        ww_buffer_allocated(
            (ww_gpu_buffer){asked->memory, asked->to, asked->bytes, activity->device, origin});
    }
}

static void keep_results(const ww_traced_call *call, const request *asked,
                         const ww_record_activity *activity) {
    if (asked->kind == WW_DOES_COPY && activity->from >= WW_MEMORY_DEVICE &&
        activity->to != WW_MEMORY_DEVICE)
        ww_keep_gpu_copy(call, asked->stream, asked->to, asked->from, asked->bytes,
                         asked->scattered);
    if (ww_activity_waits(activity))
        ww_keep_gpu_wait(call, asked->stream);
}

static void trace(const ww_traced_call *call, request asked) {
    uint32_t origin = ww_recorder_origin();
    ww_record_activity activity = {.kind = asked.kind, .flags = asked.flags, .to = asked.memory};
    ww_record_step amounts = {.to = asked.to, .from = asked.from, .bytes = asked.bytes};
    if (call->status == CUDA_SUCCESS) {
        if (ww_stream_is_capturing(call, asked.stream)) {
            ww_recorder_call(origin, call->function, 0, NULL);
            return;
        }
        ww_stream_describe(call, ww_context_of(call), asked.stream, &activity);
        describe_memory(&asked, origin, &activity, &amounts);
        activity.object = asked.event ? follow_event(&asked) : 0;
    }
    ww_record_step *step = ww_steps_log(call, origin, activity, amounts);
    if (step && IS_TIMED(asked.kind))
        ww_activities_expect(call, step, NULL);
    if (step && asked.memory == WW_MEMORY_MANAGED)
        ww_migrations_start();
    if (!step || ww_activity_waits(&activity))
        ww_activities_collect();
    if (step && ww_results_are_kept())
        keep_results(call, &asked, &activity);
    ww_claim_gpu();
}

static uint64_t sum_of(const size_t *sizes, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += sizes[i];
    return sum;
}

#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))
#define OUTPUT(pointer) ((pointer) ? ADDRESS(*(pointer)) : 0)
#define WW_CALL(function, does, ...)                                                               \
    WW_HOOK_FOR(after_##function, function##_params) {                                             \
        trace(call, call->status ? (request){0} : (request){.kind = WW_DOES_##does, __VA_ARGS__}); \
    }
#include "capture/cupti/calls.def"

/* Its first form has no arguments. */
static void after_synchronize(const ww_traced_call *call) {
    trace(call, (request){.kind = WW_DOES_SYNC_DEVICE});
}

static void before_graph(const ww_traced_call *call) {
    (void)call;
    ww_window_admits(NULL);
    ww_timing_before_launch(NULL);
}

static void before_transfer(const ww_traced_call *call) {
    (void)call;
    ww_window_admits(NULL);
    ww_timing_before_transfer();
}

#define BEFORE(kind)                                                                               \
    ((kind) == WW_DOES_GRAPH ? before_graph : IS_TIMED(kind) ? before_transfer : NULL)

static void after_managed_variable(const ww_traced_call *call) {
    (void)call;
    ww_migrations_start();
}

const ww_hook ww_call_hooks[] = {
#define WW_CALL(function, does, ...) {#function, BEFORE(WW_DOES_##does), after_##function, true},
#include "capture/cupti/calls.def"
    {"cuCtxSynchronize", NULL, after_synchronize, true},
    {"cuLibraryGetManaged", NULL, after_managed_variable, false},
    {0}};
