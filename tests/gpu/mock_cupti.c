/* CUPTI's half of the mock. It numbers the functions that tapes can call in an order of its own,
 * and hands over a buffer of records when it is full or flushed. */
#include "mock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define UNUSED __attribute__((unused))

enum { RECORD_BYTES = 256, MAX_KINDS = 128 };

static const char *const FUNCTIONS[] = {"",
                                        "cuLibraryLoadData",
                                        "cuModuleLoadData",
                                        "cuModuleUnload",
                                        "cuLinkAddData_v2",
                                        "cuLinkComplete",
                                        "cuMemAlloc_v2",
                                        "cuMemAllocManaged",
                                        "cuMemHostAlloc",
                                        "cuMemFree_v2",
                                        "cuMemcpy",
                                        "cuMemcpyAsync",
                                        "cuMemsetD8Async",
                                        "cuLaunchKernel",
                                        "cuLaunchCooperativeKernel",
                                        "cuCtxSynchronize_v2",
                                        "cuProfilerStart",
                                        "cuProfilerStop",
                                        "cuStreamSynchronize",
                                        "cuEventRecord",
                                        "cuEventElapsedTime_v2",
                                        "cuStreamBeginCapture_v2",
                                        "cuStreamEndCapture",
                                        "cuGraphLaunch",
                                        "cudaMemcpy_v3020"};

static CUpti_CallbackFunc subscriber;
static bool is_wanted[WW_COUNT_OF(FUNCTIONS)], is_enabled[MAX_KINDS];
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t capacity_bytes, used_bytes;

static CUpti_CallbackDomain domain_of(CUpti_CallbackId id) {
    return strncmp(FUNCTIONS[id], "cuda", 4) == 0 ? CUPTI_CB_DOMAIN_RUNTIME_API
                                                  : CUPTI_CB_DOMAIN_DRIVER_API;
}

void mock_call(CUpti_ApiCallbackSite site, const char *function, const void *arguments,
               const char *symbol, CUresult status) {
    CUpti_CallbackId id = 1;
    while (strcmp(FUNCTIONS[id], function) != 0)
        id++;
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionName = function,
                               .functionParams = arguments,
                               .functionReturnValue = &status,
                               .symbolName = symbol,
                               .context = MOCK_CONTEXT,
                               .correlationId = mock.correlation};
    if (is_wanted[id])
        subscriber(NULL, domain_of(id), id, &data);
}

static void hand_over(void) {
    if (buffer)
        complete_buffer(NULL, 0, buffer, capacity_bytes, used_bytes);
    buffer = NULL;
    capacity_bytes = used_bytes = 0;
}

void mock_activity(const void *record, size_t size_bytes) {
    size_t record_limit;
    pthread_mutex_lock(&lock);
    if (is_enabled[((const CUpti_Activity *)record)->kind]) {
        if (used_bytes + RECORD_BYTES > capacity_bytes) {
            hand_over();
            request_buffer(&buffer, &capacity_bytes, &record_limit);
        }
        memcpy(buffer + used_bytes, record, size_bytes);
        used_bytes += RECORD_BYTES;
    }
    pthread_mutex_unlock(&lock);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
CUptiResult cuptiActivityFlushAll(UNUSED uint32_t flags) {
    pthread_mutex_lock(&lock);
    hand_over();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size_bytes,
                                       CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + RECORD_BYTES : records;
    *record = (CUpti_Activity *)next;
    return next < records + size_bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiSubscribe(UNUSED CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           UNUSED void *context) {
    subscriber = callback;
    return getenv("MOCK_SUBSCRIBED") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                     : CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    if (id >= WW_COUNT_OF(FUNCTIONS) || domain != domain_of(id))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = FUNCTIONS[id];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, UNUSED CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (domain != CUPTI_CB_DOMAIN_RESOURCE)
        is_wanted[id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    request_buffer = request;
    complete_buffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    is_enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    is_enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(UNUSED CUpti_TimestampCallbackFunc clock) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    UNUSED CUpti_ActivityUnifiedMemoryCounterConfig *counters, UNUSED uint32_t count) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(UNUSED CUptiResult status, const char **name) {
    *name = "an error of the mock";
    return CUPTI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
