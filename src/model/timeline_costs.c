/* What one task costs the host and the GPU when nothing else is in its way. */
#include "model/timeline.h"

#include "base/bits.h"
#include "base/text.h"

#include <math.h>

enum {
    MB = 1 << 20,
    INLINE_BYTES = 64 << 10,  /* the driver sends pageable bytes up to this many without waiting */
    CACHED_BYTES = 4 * MB,    /* the host's caches hold a copy up to this size, */
    UNCACHED_BYTES = 16 * MB, /* and none of one from this size on */
    BUSY_SM_WARPS = 16        /* so many warps are taken to keep an SM busy */
};

double ww_share_of(const ww_gpu *gpu, const ww_record_shape *shape) {
    if (!shape)
        return 0;
    double warps = (double)ww_divide_up(ww_record_volume(shape->block), WW_RECORD_LANES);
    double sms = (double)ww_record_volume(shape->grid) * fmin(1, warps / BUSY_SM_WARPS);
    return fmin(1, sms / gpu->sm_count);
}

/* A profiler times only the bus. The driver's own copying is in the call, but so is any wait. */
static double with_staging_ns(const ww_gpu *gpu, ww_task copy) {
    double bus_ns = copy.gpu_ns;
    copy.gpu_ns = 0;
    return fmax(bus_ns, fmin(copy.call_ns, ww_task_gpu_ns(gpu, &copy)));
}

ww_task ww_task_of(const ww_gpu *gpu, const ww_record_step *step) {
    double count = (double)step->count;
    ww_task task = {.step = step,
                    .is = *step->activity,
                    .bytes = (double)step->bytes / count,
                    .flops = (double)step->flops / count,
                    .host_ns = step->host_ns / count,
                    .gpu_ns = step->gpu_ns / count,
                    .call_ns = step->call_ns / count,
                    .share = ww_share_of(gpu, step->shape),
                    .faulted_in_bytes = (double)step->faulted_in_bytes / count,
                    .faulted_out_bytes = (double)step->faulted_out_bytes / count,
                    .fresh_bytes = (double)step->fresh_bytes / count,
                    .weight = 1,
                    .measured = step->measured != 0};
    if (task.measured && ww_is_pageable_copy(&task) && ww_task_blocks(&task))
        task.gpu_ns = with_staging_ns(gpu, task);
    return task;
}

bool ww_task_blocks(const ww_task *task) {
    if (task->is.flags & WW_IN_GRAPH)
        return false;
    bool asynchronous = task->is.flags & WW_ASYNC_CALL;
    if (task->is.kind == WW_DOES_FREE)
        return !asynchronous;
    if (task->is.kind != WW_DOES_COPY)
        return ww_is_sync(task);
    if (ww_is_pageable_copy(task))
        return !ww_is_upload(task) || task->bytes > INLINE_BYTES;
    return !asynchronous && (task->is.to != WW_MEMORY_DEVICE || task->is.from != WW_MEMORY_DEVICE);
}

static double pageable_ns(double bytes, double cached_rate, double rate) {
    double uncached = (bytes - CACHED_BYTES) / (UNCACHED_BYTES - CACHED_BYTES);
    uncached = fmin(1, fmax(0, uncached));
    return bytes * (uncached / rate + (1 - uncached) / cached_rate);
}

static double transfer_ns(const ww_rates *rates, const ww_task *task) {
    double up_ns = task->bytes / rates->pinned_upload_rate;
    double down_ns = task->bytes / rates->pinned_download_rate;
    if (task->is.from == WW_MEMORY_PAGEABLE)
        return fmax(up_ns, pageable_ns(task->bytes, rates->cached_upload_rate,
                                       rates->pageable_upload_rate));
    if (task->is.to == WW_MEMORY_PAGEABLE)
        return fmax(down_ns, pageable_ns(task->bytes, rates->cached_download_rate,
                                         rates->pageable_download_rate));
    if (task->is.from == WW_MEMORY_PINNED)
        return up_ns;
    if (task->is.to == WW_MEMORY_PINNED || task->is.flags & WW_BETWEEN_DEVICES)
        return down_ns;
    return 2 * task->bytes / rates->dram_copy_rate;
}

/* The libraries name a function's type in the letters that follow their own name. */
static double library_flops_per_ns(const ww_gpu *gpu, const char *function) {
    static const char *const DOUBLE[] = {"cublasD", "cublasZ", "cufftExecD", "cufftExecZ"};
    static const char *const TENSOR[] = {"cublasH", "cublasGemm", "cublasLt"};
    double per_sm = 2 * gpu->rates.fp32_lanes;
    for (size_t i = 0; function && i < WW_COUNT_OF(DOUBLE); i++)
        if (ww_starts_with(function, DOUBLE[i]))
            per_sm = 2 * gpu->rates.fp64_lanes;
    for (size_t i = 0; function && i < WW_COUNT_OF(TENSOR); i++)
        if (ww_starts_with(function, TENSOR[i]))
            per_sm = fmax(per_sm, gpu->rates.tensor_flops);
    return per_sm * gpu->sm_count * gpu->clock_khz / 1e6;
}

static double library_ns(const ww_gpu *gpu, const ww_task *task) {
    return ww_empty_kernel_ns(gpu, task) +
           fmax(task->flops / library_flops_per_ns(gpu, task->is.function),
                task->bytes / gpu->rates.dram_copy_rate);
}

double ww_task_fault_in_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    double bytes = task->faulted_in_bytes;
    return bytes ? rates->fault_in_ns + bytes / rates->fault_in_rate : 0;
}

double ww_task_fault_out_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    double bytes = task->faulted_out_bytes;
    return bytes ? rates->fault_out_ns + bytes / rates->fault_out_rate : 0;
}

double ww_task_gpu_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    if (task->gpu_ns && (task->measured || task->is.kind != WW_DOES_KERNEL))
        return task->gpu_ns;
    switch (task->is.kind) {
    case WW_DOES_KERNEL:
        return fmax(task->gpu_ns ? task->gpu_ns : ww_empty_kernel_ns(gpu, task),
                    task->bytes / rates->pinned_upload_rate) +
               ww_task_fault_in_ns(gpu, task);
    case WW_DOES_LIBRARY_WORK:
        return library_ns(gpu, task);
    case WW_DOES_COPY:
        return rates->queued_copy_ns + transfer_ns(rates, task) +
               (task->is.to == WW_MEMORY_PAGEABLE
                    ? fmax(0, rates->staged_download_ns - rates->copy_trip_ns)
                    : 0);
    case WW_DOES_FILL:
        return rates->kernel_ns + task->bytes / rates->dram_write_rate;
    case WW_DOES_PREFETCH:
        return rates->prefetch_ns + task->bytes / (ww_is_host_memory(task->is.to)
                                                       ? rates->prefetch_out_rate
                                                       : rates->prefetch_in_rate);
    default:
        return 0;
    }
}

double ww_task_first_touch_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    if (!task->fresh_bytes)
        return 0;
    if (task->is.kind == WW_DOES_COPY)
        return task->fresh_bytes / rates->page_touch_rate;
    return rates->managed_touch_ns + task->fresh_bytes / rates->managed_touch_rate;
}

double ww_registering_ns(const ww_gpu *gpu, double bytes) {
    const ww_rates *rates = &gpu->rates;
    return fmax(rates->registering_ns / 2,
                rates->registering_ns + (bytes - WW_BLOCK_BYTES) / rates->registering_rate);
}

/* Allocating and freeing are measured together. Pinning is three quarters of its pair. */
double ww_buffer_call_ns(const ww_gpu *gpu, const ww_task *task, bool shares_block) {
    const ww_rates *rates = &gpu->rates;
    bool allocates = task->is.kind == WW_DOES_ALLOCATE;
    double further_bytes = fmax(0, task->bytes - WW_BLOCK_BYTES);
    if (task->call_ns && allocates)
        return task->call_ns;
    if (task->is.flags & WW_ASYNC_CALL)
        return rates->pool_allocation_ns / 2;
    if (task->is.flags & WW_REGISTERS)
        return ww_registering_ns(gpu, task->bytes) / 2;
    if (shares_block)
        return rates->small_allocation_ns / 2;
    if (task->is.to == WW_MEMORY_PINNED)
        return (allocates ? 0.75 : 0.25) *
               (rates->pinning_ns + further_bytes / rates->pinning_rate);
    return (rates->allocation_ns + further_bytes / rates->allocation_rate) / 2;
}

static double copy_call_ns(const ww_rates *rates, const ww_task *task) {
    if (task->is.from == WW_MEMORY_PAGEABLE && !ww_task_blocks(task))
        return rates->staged_upload_ns + transfer_ns(rates, task);
    if (!ww_is_host_memory(task->is.to) && !ww_is_host_memory(task->is.from))
        return rates->launch_call_ns;
    return rates->copy_call_ns;
}

double ww_task_call_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    if (task->is.flags & WW_IN_GRAPH)
        return 0;
    switch (task->is.kind) {
    case WW_DOES_KERNEL:
    case WW_DOES_LIBRARY_WORK:
    case WW_DOES_PREFETCH:
    case WW_DOES_HOST_FUNCTION:
        return rates->launch_call_ns;
    case WW_DOES_COPY:
        return copy_call_ns(rates, task);
    case WW_DOES_GRAPH:
        return rates->graph_call_ns;
    case WW_DOES_PREPARE:
        return task->is.object ? rates->graph_build_ns +
                                     (double)(task->is.object - 1) * rates->graph_node_build_ns
                               : rates->stream_create_ns;
    case WW_DOES_FILL:
    case WW_DOES_RECORD_EVENT:
    case WW_DOES_AWAIT_EVENT:
        return rates->event_call_ns;
    default:
        return 0;
    }
}
