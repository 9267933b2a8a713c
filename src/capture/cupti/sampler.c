/* When to sample, and what to make of the outcome; rehearsal.c runs the blocks.
 *
 * The launch's data is ready once its stream has come this far. An event tells when, and takes in
 * the legacy stream's ordering as the launch itself would. Other streams are not waited for, since
 * they may be waiting for this launch; and so may this one, hence the timeout. */
#include "capture/cupti/sampler.h"

#include "base/clock.h"
#include "capture/cupti/rehearsal.h"
#include "capture/cupti/steps.h"

#include <pthread.h>

#define SECOND_NS 1000000000ULL

enum {
    DEFAULT_BUDGET_SECONDS = 10,
    STREAM_PATIENCE_SECONDS = 2,
    MAX_TIMEOUTS = 2, /* then, or once a kernel has starved, streams get a hundredth of that */
    FAVOURED_SHAPES = 8,
    POLL_NS = 20000,
    IDLE_WITHIN_NS = 200000
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t first_sample_ns, further_shapes_ns;
static unsigned timeouts;

static uint64_t budget_ns(void) {
    return (ww_session.settings.sample_seconds ?: DEFAULT_BUDGET_SECONDS) * SECOND_NS;
}

/* Half of the budget is kept for the first samples of kernels' first shapes. A kernel of endless
 * shapes gets a tenth of the program's time. */
static bool is_affordable(const ww_traced_shape *shape) {
    bool is_favoured = shape->rank < FAVOURED_SHAPES;
    first_sample_ns = first_sample_ns ?: ww_clock_ns();
    if (is_favoured && !shape->record->sampled_launches)
        return ww_session.paused_ns < budget_ns();
    return ww_session.paused_ns < budget_ns() / 2 &&
           (is_favoured ||
            further_shapes_ns < budget_ns() / 50 + (ww_clock_ns() - first_sample_ns) / 10);
}

static CUresult equip(ww_context *context) {
    CUresult status = CUDA_SUCCESS;
    if (!context->event)
        status = ww_driver.cuEventCreate(&context->event, CU_EVENT_DISABLE_TIMING);
    if (!status && !context->stream)
        status = ww_driver.cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING);
    return status;
}

/* CUDA_ERROR_NOT_READY after the timeout, and the GPU's error once a kernel has failed. */
static CUresult await_stream(const ww_sample_request *request) {
    const ww_context *context = request->context;
    CUresult status = ww_driver.cuEventRecord(context->event, request->stream);
    if (status)
        return status;
    uint64_t patience_ns =
        STREAM_PATIENCE_SECONDS * SECOND_NS / (timeouts < MAX_TIMEOUTS ? 1 : 100);
    uint64_t start_ns = ww_clock_ns(), waited_ns = 0;
    while ((status = ww_driver.cuEventQuery(context->event)) == CUDA_ERROR_NOT_READY &&
           (waited_ns = ww_clock_ns() - start_ns) < patience_ns)
        if (waited_ns > POLL_NS)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    timeouts += status == CUDA_ERROR_NOT_READY;
    return status;
}

static void postpone(ww_traced_shape *shape, const char *why) {
    ww_session_lock();
    shape->next_sample = 2 * (shape->launches + 1);
    ww_shape_explain(shape, why);
    ww_session_unlock();
}

static void take_outcome(ww_traced_shape *shape, const ww_rehearsal *outcome) {
    ww_session_lock();
    if (outcome->verdict == WW_REHEARSAL_COUNTED) {
        uint64_t next = 10;
        while (next <= shape->launches + 1)
            next *= 10;
        shape->next_sample = next;
        shape->record->zero_samples += outcome->all_zero;
    } else if (outcome->verdict != WW_REHEARSAL_NOT_THIS_SHAPE) {
        shape->kernel->why_not = ww_arena_strdup(&ww_session.arena, outcome->why.message);
    }
    timeouts += outcome->starved ? MAX_TIMEOUTS : 0;
    ww_shape_explain(shape, outcome->why.message);
    ww_session_unlock();
}

/* While the stream is at work the GPU loses nothing by our waiting, so that is no pause. */
static bool sample(const ww_sample_request *request) {
    CUresult status = equip(request->context);
    uint64_t asked_ns = ww_clock_ns();
    status = status ?: await_stream(request);
    if (status) {
        postpone(request->shape, status == CUDA_ERROR_NOT_READY
                                     ? "its stream stayed busy for too long before the launch"
                                     : "the GPU had failed before its launch");
        return false;
    }
    uint64_t start_ns = ww_clock_ns();
    bool was_idle = start_ns - asked_ns < IDLE_WITHIN_NS;
    ww_steps_owe_wait(was_idle ? 0 : start_ns - asked_ns);
    ww_rehearsal outcome =
        ww_rehearse(request, start_ns + budget_ns() / 200, start_ns + budget_ns() / 5);
    take_outcome(request->shape, &outcome);
    uint64_t paused_ns = ww_clock_ns() - (was_idle ? request->held_since_ns : start_ns);
    ww_session.paused_ns += paused_ns;
    further_shapes_ns += request->shape->rank < FAVOURED_SHAPES ? 0 : paused_ns;
    return outcome.verdict == WW_REHEARSAL_FAULTED;
}

bool ww_sampler_take(const ww_sample_request *request) {
    bool faulted = false;
    pthread_mutex_lock(&lock);
    if (ww_any_stream_is_capturing())
        postpone(request->shape, "a stream was being captured at its launch");
    else if (!is_affordable(request->shape))
        postpone(request->shape, "the time for samples was used up; --sample-time gives more");
    else
        faulted = sample(request);
    pthread_mutex_unlock(&lock);
    return faulted;
}

bool ww_sampler_await_stream(const ww_sample_request *request) {
    return !ww_any_stream_is_capturing() && await_stream(request) == CUDA_SUCCESS;
}

void ww_sampler_confirm(const ww_sample_request *request) {
    pthread_mutex_lock(&lock);
    CUresult status = ww_any_stream_is_capturing() ? CUDA_ERROR_NOT_READY : await_stream(request);
    pthread_mutex_unlock(&lock);
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY)
        return;
    ww_session_lock();
    request->shape->kernel->record->doubted = false;
    ww_shape_explain(request->shape, NULL);
    ww_session_unlock();
}

void ww_sampler_await(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}
