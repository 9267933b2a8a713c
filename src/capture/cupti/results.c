/* Tells capture/results.c what the program does on the GPU. A stream is waited for only when its
 * results are about to be read. */
#include "capture/cupti/results.h"

#include "capture/cupti/activities.h"
#include "capture/cupti/buffers.h"
#include "capture/cupti/sampler.h"
#include "capture/cupti/steps.h"
#include "capture/results.h"

#include <stdlib.h>

static bool find(uint64_t address, ww_results_buffer *found) {
    ww_gpu_buffer buffer = address >> 32 ? ww_buffer_at(address) : (ww_gpu_buffer){0};
    if (buffer.size_bytes)
        *found =
            (ww_results_buffer){buffer.address, buffer.size_bytes, buffer.kind != WW_MEMORY_DEVICE};
    return buffer.size_bytes != 0;
}

static bool read_buffer(ww_results_buffer buffer, void *to, void *context) {
    const ww_sample_request *where = context;
    return ww_sampler_await_stream(where) &&
           ww_buffer_read(ww_buffer_at(buffer.address).kind, buffer.address, to, buffer.size_bytes,
                          where->context->stream);
}

static ww_sample_request place_of(const ww_traced_call *call, CUstream stream) {
    return (ww_sample_request){.stream = ww_stream_handle(call, stream),
                               .context = ww_context_of(call)};
}

void ww_keep_gpu_launch(const ww_traced_call *call, CUstream stream, const void *parameters,
                        size_t parameter_bytes) {
    ww_sample_request where = place_of(call, stream);
    ww_results_device device = {find, read_buffer, .context = &where};
    if (!ww_results_launched(&device, call->data->symbolName, parameters, parameter_bytes))
        return;
    ww_driver.cuStreamSynchronize(where.stream);
    ww_steps_exit();
    ww_activities_finish();
    ww_results_end_process();
}

/* Where the rows of a copy lie apart, all of its source stands for it. */
void ww_keep_gpu_copy(const ww_traced_call *call, CUstream stream, uint64_t to, uint64_t from,
                      uint64_t size_bytes, bool is_scattered) {
    ww_sample_request where = place_of(call, stream);
    ww_results_device device = {find, read_buffer, .context = &where};
    ww_results_buffer source;
    void *bytes = is_scattered && find(from, &source) ? malloc(source.size_bytes) : NULL;
    if (bytes && read_buffer(source, bytes, &where))
        ww_results_read_back(&device, from, bytes, source.size_bytes);
    else if (!is_scattered && ww_sampler_await_stream(&where))
        ww_results_read_back(&device, from, (const void *)(uintptr_t)to, size_bytes);
    free(bytes);
}

void ww_keep_gpu_wait(const ww_traced_call *call, CUstream stream) {
    ww_sample_request where = place_of(call, stream);
    ww_results_synchronised(&(ww_results_device){find, read_buffer, .context = &where});
}
