/* Records what a program does on a GPU, with CUPTI's times, as a tape for play_tape.c. Name this
 * library in CUDA_INJECTION64_PATH, and the tape in TAPE; the program must use one thread.
 *
 * A tape is small because it holds no code and little data. Its kernels are all of image 1, which
 * whoever plays it builds again and loads first, and of each upload it keeps only the first bytes,
 * as a pattern for the whole buffer. */
#include "base/text.h"
#include "base/vec.h"

#include <cupti.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATTERN_BYTES = 256, MAX_ARGUMENT_BYTES = 64, BUFFER_BYTES = 32 << 20 };

/* A function of the driver or of CUPTI; we are linked to neither. */
#define QUOTE(name) #name
#define CALL(library, name) ((__typeof__(name) *)dlsym(library, QUOTE(name)))

typedef struct {
    uint32_t correlation;
    ww_text before, measured, after;
} line;

static void *driver, *cupti;
static WW_VEC(line) lines;
static WW_VEC(CUstream) streams;

/* Moves the addresses that a player's own mappings might have. */
static uint64_t portable(uint64_t address) {
    return address >> 44 == 7 ? address % (1ULL << 40) + (1ULL << 40) : address;
}

static size_t number_of(CUstream stream) {
    for (size_t i = 0; i < streams.count; i++)
        if (streams.items[i] == stream)
            return i + 1;
    if (stream > CU_STREAM_LEGACY)
        WW_PUSH(NULL, &streams, stream);
    return stream > CU_STREAM_LEGACY ? streams.count : 0;
}

static void put_data(ww_text *text, const void *bytes, size_t size_bytes) {
    ww_text_printf(text, " ");
    for (size_t i = 0; i < size_bytes; i++)
        ww_text_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
}

static void put_copy(line *it, bool asynchronous, const cuMemcpyAsync_params *p, bool upload) {
    ww_text_printf(&it->before, "copy %s %zu %#" PRIx64 " %#" PRIx64 " %zu",
                   asynchronous ? "async" : "sync", asynchronous ? number_of(p->hStream) : 0,
                   portable(p->dst), portable(p->src), p->ByteCount);
    if (upload)
        put_data(&it->after, (const void *)p->src,
                 p->ByteCount < PATTERN_BYTES ? p->ByteCount : PATTERN_BYTES);
}

/* Long arguments are those of libraries, whose kernels are not sampled. */
static void put_launch(line *it, CUfunction function, CUstream stream, void **arguments) {
    ww_text_printf(&it->before, "launch %zu 1", number_of(stream));
    size_t offset, size_bytes;
    for (size_t i = 0;
         arguments &&
         !CALL(driver, cuKernelGetParamInfo)((CUkernel)function, i, &offset, &size_bytes) &&
         offset + size_bytes <= MAX_ARGUMENT_BYTES;
         i++) {
        uint64_t words[MAX_ARGUMENT_BYTES / sizeof(uint64_t)] = {0};
        memcpy(words, arguments[i], size_bytes);
        for (size_t k = 0; k < WW_COUNT_OF(words); k++)
            words[k] = portable(words[k]);
        put_data(&it->after, words, size_bytes);
    }
}

static void put_texture(line *it, const cuTexObjectCreate_params *p) {
    CUDA_ARRAY3D_DESCRIPTOR array = {0};
    CALL(driver, cuArray3DGetDescriptor_v2)(&array, p->pResDesc->res.array.hArray);
    ww_text_printf(&it->before, "texture %llu %zu %zu", *p->pTexObject, array.Width, array.Height);
}

/* The arguments of the copies, of the fills and of the allocations each begin alike. */
static void describe(line *it, const char *function, const void *arguments) {
    const cuMemAlloc_v2_params *allocation = arguments;
    const cuMemAllocPitch_v2_params *pitched = arguments;
    const cuMemsetD8Async_params *fill = arguments;
    const cuLibraryGetGlobal_params *variable = arguments;
    const cuLaunchKernel_params *plain = arguments;
    const cuLaunchKernelEx_params *configured = arguments;
    bool asynchronous = strstr(function, "Async") != NULL;
    if (!strcmp(function, "cuMemAlloc_v2") || !strcmp(function, "cuMemHostAlloc")) {
        ww_text_printf(&it->before, "allocate %s %#" PRIx64 " %zu",
                       strstr(function, "Host") ? "pinned" : "device", portable(*allocation->dptr),
                       allocation->bytesize);
    } else if (!strcmp(function, "cuMemAllocPitch_v2")) {
        ww_text_printf(&it->before, "allocate device %#" PRIx64 " %zu", portable(*pitched->dptr),
                       *pitched->pPitch * pitched->Height);
    } else if (!strcmp(function, "cuMemFree_v2")) {
        ww_text_printf(&it->before, "free %#" PRIx64, portable(*(const CUdeviceptr *)arguments));
    } else if (ww_starts_with(function, "cuMemcpyHtoD") ||
               ww_starts_with(function, "cuMemcpyDtoH") ||
               ww_starts_with(function, "cuMemcpyDtoD")) {
        put_copy(it, asynchronous, arguments, ww_starts_with(function, "cuMemcpyH"));
    } else if (ww_starts_with(function, "cuMemsetD8")) {
        ww_text_printf(&it->before, "fill %zu %#" PRIx64 " %zu",
                       asynchronous ? number_of(fill->hStream) : 0, portable(fill->dstDevice),
                       fill->N);
        put_data(&it->after, &fill->uc, 1);
    } else if (!strcmp(function, "cuLibraryGetGlobal") && variable->dptr && variable->bytes) {
        ww_text_printf(&it->before, "variable %s %#" PRIx64 " %zu", variable->name,
                       portable(*variable->dptr), *variable->bytes);
    } else if (!strcmp(function, "cuLaunchKernel")) {
        put_launch(it, plain->f, plain->hStream, plain->kernelParams);
    } else if (!strcmp(function, "cuLaunchKernelEx")) {
        put_launch(it, configured->f, configured->config->hStream, configured->kernelParams);
    } else if (!strcmp(function, "cuTexObjectCreate")) {
        put_texture(it, arguments);
    } else if (ww_starts_with(function, "cuCtxSynchronize")) {
        ww_text_printf(&it->before, "wait");
    } else if (!strcmp(function, "cuStreamSynchronize")) {
        ww_text_printf(&it->before, "wait %zu", number_of(*(const CUstream *)arguments));
    }
}

static void on_call(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data) {
    (void)context, (void)domain, (void)id;
    const CUpti_CallbackData *call = data;
    line it = {.correlation = call->correlationId};
    if (call->callbackSite == CUPTI_API_EXIT && !*(const CUresult *)call->functionReturnValue)
        describe(&it, call->functionName, call->functionParams);
    if (it.before.length)
        WW_PUSH(NULL, &lines, it);
}

static ww_text *measured_for(uint32_t correlation) {
    static ww_text unwanted;
    for (size_t i = lines.count; i-- > 0;)
        if (lines.items[i].correlation == correlation && !lines.items[i].measured.length)
            return &lines.items[i].measured;
    return &unwanted;
}

static void take(const CUpti_Activity *record) {
    const CUpti_ActivityKernel10 *k = (const void *)record;
    const CUpti_ActivityMemcpy6 *copy = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        ww_text_printf(measured_for(k->correlationId), " %s %d %d %d %d %d %d %d %d %d %" PRIu64,
                       k->name, k->gridX, k->gridY, k->gridZ, k->blockX, k->blockY, k->blockZ,
                       k->dynamicSharedMemory, k->staticSharedMemory, k->registersPerThread,
                       k->end - k->start);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        ww_text_printf(measured_for(copy->correlationId), " %" PRIu64, copy->end - copy->start);
    else
        ww_text_printf(measured_for(fill->correlationId), " %" PRIu64, fill->end - fill->start);
}

/* One buffer holds them all, so that they come at exit, on the program's thread. */
static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    *buffer = ww_heap_alloc(*size_bytes = BUFFER_BYTES);
    *record_limit = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    CUpti_Activity *record = NULL;
    while (!CALL(cupti, cuptiActivityGetNextRecord)(buffer, used_bytes, &record))
        take(record);
}

static void write_tape(void) {
    CALL(cupti, cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    FILE *tape = fopen(getenv("TAPE") ?: "program.tape", "we");
    for (const line *it = lines.items; tape && it < lines.items + lines.count; it++)
        (void)fprintf(tape, "%s%s%s\n", it->before.bytes, it->measured.bytes ?: "",
                      it->after.bytes ?: "");
    if (tape)
        (void)fclose(tape);
}

int InitializeInjection(void);

int InitializeInjection(void) {
    CUpti_SubscriberHandle subscriber;
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    cupti = dlopen("libcupti.so.13", RTLD_LAZY);
    if (!cupti || CALL(cupti, cuptiSubscribe)(&subscriber, on_call, NULL))
        abort();
    CALL(cupti, cuptiEnableDomain)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    CALL(cupti, cuptiActivityRegisterCallbacks)(give_buffer, take_buffer);
    CALL(cupti, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CALL(cupti, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY);
    CALL(cupti, cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET);
    return atexit(write_tape) == 0;
}
