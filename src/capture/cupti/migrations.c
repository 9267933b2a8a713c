/* Moves, kernels and calls arrive in no order, so they are gathered, and settled in order of time:
 * a fault's move to the GPU belongs to the kernel that was running, one to the host to the next
 * call, and one that the program asked for to the last prefetch. */
#include "capture/cupti/migrations.h"

#include "base/clock.h"
#include "capture/cupti/steps.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MANY_MOMENTS = 1 << 18 };

typedef struct {
    enum { CALL, KERNEL, FAULTED_IN, FAULTED_OUT, PREFETCHED } kind;
    uint64_t start_ns, end_ns, bytes;
    ww_record_step *step;
} moment;

static atomic_bool started;
static WW_VEC(moment) moments;

void ww_migrations_start(void) {
    if (atomic_exchange(&started, true))
        return;
    uint64_t start_ns = ww_clock_ns();
    CUpti_ActivityUnifiedMemoryCounterConfig counters[2];
    for (int i = 0; i < 2; i++)
        counters[i] = (CUpti_ActivityUnifiedMemoryCounterConfig){
            .scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
            .kind = i ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                      : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
            .enable = 1};
    if (ww_cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters, 2) != CUPTI_SUCCESS ||
        ww_cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) != CUPTI_SUCCESS)
        ww_recorder_problem(WW_RECORDER_REMARK,
                            "this system does not let the moves of managed memory be traced; their "
                            "time is within that of the kernels and the host");
    ww_steps_leave_out(start_ns);
}

void ww_migrations_note_call(ww_record_step *step, uint64_t start_ns) {
    if (!started || !step)
        return;
    ww_session_lock();
    WW_PUSH(NULL, &moments, (moment){CALL, start_ns, .step = step});
    ww_session_unlock();
}

void ww_migrations_note_kernel(ww_record_step *step, uint64_t start_ns, uint64_t end_ns) {
    if (started)
        WW_PUSH(NULL, &moments, (moment){KERNEL, start_ns, end_ns, .step = step});
}

static int earliest_first(const void *left, const void *right) {
    const moment *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void settle(void) {
    const moment *kernel = NULL;
    static ww_record_step *prefetch;
    static uint64_t faulted_out_bytes;
    if (moments.count)
        qsort(moments.items, moments.count, sizeof(moment), earliest_first);
    for (const moment *it = moments.items; it < moments.items + moments.count; it++) {
        if (it->kind == CALL) {
            it->step->faulted_out_bytes += faulted_out_bytes;
            faulted_out_bytes = 0;
            prefetch = it->step->activity->kind == WW_DOES_PREFETCH ? it->step : prefetch;
        } else if (it->kind == KERNEL && (!kernel || it->end_ns > kernel->end_ns)) {
            kernel = it;
        } else if (it->kind == FAULTED_IN && kernel && it->start_ns <= kernel->end_ns) {
            kernel->step->faulted_in_bytes += it->bytes;
        } else if (it->kind == FAULTED_OUT) {
            faulted_out_bytes += it->bytes;
        } else if (it->kind == PREFETCHED && prefetch) {
            prefetch->gpu_ns += (double)(it->end_ns - it->start_ns);
        }
    }
    moments.count = 0;
}

void ww_migrations_note_transfer(const CUpti_ActivityUnifiedMemoryCounter3 *transfer) {
    bool inwards =
        transfer->counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
    bool asked = transfer->flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER;
    WW_PUSH(NULL, &moments,
            (moment){asked     ? PREFETCHED
                     : inwards ? FAULTED_IN
                               : FAULTED_OUT,
                     transfer->start, transfer->end, transfer->value, NULL});
    if (moments.count > 4 * MANY_MOMENTS)
        settle();
}

void ww_migrations_settle(bool all) {
    ww_session_lock();
    if (all || moments.count > MANY_MOMENTS)
        settle();
    ww_session_unlock();
}
