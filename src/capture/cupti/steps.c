/* The host's own time before a step runs from the end of the thread's last one. */
#include "capture/cupti/steps.h"

#include "base/bits.h"
#include "base/clock.h"
#include "capture/cupti/migrations.h"

static _Thread_local uint64_t resumed_ns; /* 0 before the thread's first step */
static _Thread_local double owed_wait_ns;

void ww_steps_leave_out(uint64_t start_ns) {
    if (resumed_ns)
        resumed_ns += ww_clock_ns() - start_ns;
}

void ww_steps_restart_clock(void) {
    resumed_ns = 0;
}

void ww_steps_owe_wait(uint64_t waited_ns) {
    owed_wait_ns += (double)waited_ns;
}

static double host_ns_until(uint64_t end_ns) {
    double host_ns = resumed_ns && end_ns > resumed_ns ? (double)(end_ns - resumed_ns) : 0;
    owed_wait_ns = WW_MAX(0, owed_wait_ns - host_ns);
    return host_ns;
}

double ww_steps_take_host_ns(void) {
    uint64_t now_ns = ww_clock_ns();
    double host_ns = host_ns_until(now_ns);
    resumed_ns = resumed_ns ? now_ns : 0;
    return host_ns;
}

bool ww_activity_waits(const ww_record_activity *is) {
    bool blocks = !(is->flags & WW_ASYNC_CALL);
    return is->kind == WW_DOES_SYNC_EVENT || is->kind == WW_DOES_SYNC_STREAM ||
           is->kind == WW_DOES_SYNC_DEVICE || (is->kind == WW_DOES_FREE && blocks) ||
           (is->kind == WW_DOES_COPY && (blocks || is->to == WW_MEMORY_PAGEABLE));
}

static ww_record_step *add_step(uint32_t origin, ww_record_activity activity,
                                ww_record_step amounts, uint64_t start_ns) {
    amounts.host_ns = host_ns_until(start_ns);
    if (ww_activity_waits(&activity)) {
        amounts.call_ns += owed_wait_ns;
        owed_wait_ns = 0;
    }
    amounts.call_start_ns = start_ns - ww_session.paused_ns;
    amounts.measured = true;
    ww_record_step *step = ww_recorder_step(origin, activity, &amounts);
    ww_migrations_note_call(step, start_ns);
    return step;
}

/* A kernel's fault is returned by whatever call comes next, and by all after it. */
static bool is_kernel_fault(CUresult status) {
    return status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_MISALIGNED_ADDRESS ||
           status == CUDA_ERROR_ILLEGAL_INSTRUCTION || status == CUDA_ERROR_LAUNCH_FAILED ||
           status == CUDA_ERROR_INVALID_ADDRESS_SPACE || status == CUDA_ERROR_INVALID_PC ||
           status == CUDA_ERROR_HARDWARE_STACK_ERROR || status == CUDA_ERROR_ASSERT;
}

ww_record_step *ww_steps_log(const ww_traced_call *call, uint32_t origin,
                             ww_record_activity activity, ww_record_step amounts) {
    const char *error = call->status ? ww_driver_error_name(call->status) : NULL;
    ww_recorder_call(origin, call->function, amounts.bytes, error);
    if (error && is_kernel_fault(call->status))
        ww_recorder_problem(WW_RECORDER_REMARK,
                            "a kernel failed on the GPU with %s; `--backend cpu` checks every "
                            "block of every launch",
                            error);
    if (error)
        return NULL;
    activity.function = call->function;
    amounts.call_ns = (double)(call->end_ns - call->start_ns);
    ww_record_step *step = add_step(origin, activity, amounts, call->start_ns);
    resumed_ns = ww_clock_ns();
    return step;
}

bool ww_steps_repeat(const ww_traced_call *call, uint32_t origin, ww_repeatable *last) {
    if (!ww_recorder_repeat(origin, call->function, last, host_ns_until(call->start_ns),
                            (double)(call->end_ns - call->start_ns)))
        return false;
    ww_migrations_note_call(last->step, call->start_ns);
    resumed_ns = call->end_ns;
    return true;
}

void ww_steps_exit(void) {
    add_step(0, (ww_record_activity){.kind = WW_DOES_EXIT}, (ww_record_step){0}, ww_clock_ns());
}
