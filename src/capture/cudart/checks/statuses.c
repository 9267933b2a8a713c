/* Whether the program ever learns of a failure. One whose status the caller drops is recorded at
 * once, and withdrawn if the thread goes on to ask for its last error. A sticky error fails every
 * later call, so it is one mistake, withdrawn when any call's status may have been looked at. */
#include "base/text.h"
#include "capture/cudart/checks/checks.h"

#include <pthread.h>
#include <string.h>

enum { MAX_UNREAD = 32 };

typedef struct {
    ww_record_mistake *mistake;
    uint64_t count;
} unread_failure;

static _Thread_local struct {
    unread_failure unread[MAX_UNREAD];
    unsigned unread_count;
    /* An allocation that failed, where the program may have tested the pointer instead. */
    ww_call allocation;
} thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ww_record_mistake *unread_sticky;
static bool sticky_was_read;

/* Questions and hints, which programs let fail on purpose. */
static bool is_harmless(const char *function, int status) {
    static const char *const PREFIXES[] = {"cudaGetDeviceCount",
                                           "cudaPointerGetAttributes",
                                           "cudaHostGet",
                                           "cudaMemAdvise",
                                           "cudaMemPrefetch",
                                           "cudaSetDeviceFlags",
                                           "cudaDeviceEnablePeerAccess",
                                           "cudaDeviceDisablePeerAccess",
                                           "cudaFuncSetCacheConfig",
                                           "cudaProfiler"};
    for (size_t i = 0; i < WW_COUNT_OF(PREFIXES); i++)
        if (ww_starts_with(function, PREFIXES[i]))
            return true;
    return status == cudaErrorNotSupported || status == cudaErrorHostMemoryAlreadyRegistered ||
           status == cudaErrorLaunchTimeout || status == cudaErrorInitializationError;
}

static bool is_launch(const ww_call *call) {
    return ww_starts_with(call->function, "__cuda");
}

static void read_sticky(void) {
    pthread_mutex_lock(&lock);
    sticky_was_read = true;
    if (unread_sticky)
        unread_sticky->withdrawn = UINT64_MAX;
    pthread_mutex_unlock(&lock);
}

void ww_errors_were_read(void) {
    for (unsigned i = 0; i < thread.unread_count; i++)
        __atomic_add_fetch(&thread.unread[i].mistake->withdrawn, thread.unread[i].count,
                           __ATOMIC_RELAXED);
    thread.unread_count = 0;
    thread.allocation.function = NULL;
    if (ww_runtime.sticky_error)
        read_sticky();
}

static void drop_sticky(const ww_call *call) {
    pthread_mutex_lock(&lock);
    if (!unread_sticky && !sticky_was_read)
        unread_sticky = ww_recorder_mistake(
            &(ww_mistake){.kind = WW_MISTAKE_UNREAD_KERNEL_FAILURE, .origin = call->origin},
            "a kernel failed, so this call and all after it fail with %s, and the program never "
            "looks",
            cudaGetErrorName(ww_runtime.sticky_error));
    pthread_mutex_unlock(&lock);
}

static ww_record_mistake *record_dropped(const ww_call *call, int status) {
    ww_mistake mistake = {.kind = call->explained ? WW_MISTAKE_UNREAD_EXPLAINED
                                                  : WW_MISTAKE_UNREAD_STATUS,
                          .origin = call->origin};
    if (call->flags & WW_CALL_LIBRARY)
        return ww_recorder_mistake(&mistake,
                                   "`%s` fails with status %d, and the program never looks",
                                   call->function, status);
    if (!is_launch(call))
        return ww_recorder_mistake(&mistake, "`%s` fails with %s, and the program never looks",
                                   call->function, cudaGetErrorName(status));
    mistake.kind = WW_MISTAKE_UNREAD_LAUNCH;
    return ww_recorder_mistake(&mistake, "this launch fails with %s, and the program never asks",
                               cudaGetErrorName(status));
}

/* What cannot be withdrawn later is not recorded. */
static void drop(const ww_call *call, int status) {
    ww_record_mistake *mistake =
        thread.unread_count < MAX_UNREAD ? record_dropped(call, status) : NULL;
    if (!mistake)
        return;
    unsigned index = 0;
    while (index < thread.unread_count && thread.unread[index].mistake != mistake)
        index++;
    if (index == thread.unread_count)
        thread.unread[thread.unread_count++] = (unread_failure){mistake, 0};
    thread.unread[index].count++;
}

void ww_watch_failure(const ww_call *call, int status) {
    bool library = call->flags & WW_CALL_LIBRARY;
    if (!ww_checks_host() || call->unsupported || (!library && is_harmless(call->function, status)))
        return;
    ww_status_fate fate = is_launch(call) ? WW_STATUS_DROPPED : ww_fate_of_status();
    if (fate == WW_STATUS_UNREADABLE) {
        ww_recorder_problem(WW_RECORDER_REMARK,
                            "`%s` failed, and only on x86-64 can unchecked-error tell whether the "
                            "program looked",
                            call->function);
        fate = WW_STATUS_MAY_BE_USED;
    }
    if (ww_runtime.sticky_error && fate == WW_STATUS_MAY_BE_USED)
        read_sticky();
    if (fate == WW_STATUS_MAY_BE_USED)
        return;
    if (!library && status == cudaErrorMemoryAllocation &&
        fate == WW_STATUS_DROPPED_THEN_BRANCHES) {
        thread.allocation = *call;
        return;
    }
    /* Another failure shows that the program carried on without its memory. */
    if (thread.allocation.function)
        drop(&thread.allocation, cudaErrorMemoryAllocation);
    thread.allocation.function = NULL;
    if (!ww_runtime.sticky_error)
        drop(call, status);
    else if (!library)
        drop_sticky(call);
}
