/* Launching kernels: the checks that CUDA makes, and the several ways of asking. `<<<>>>` pushes
 * its configuration, evaluates the arguments, pops it again and calls __cudaLaunchKernel. */
#include "base/bits.h"
#include "base/demangle.h"
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    dim3 grid, block;
    size_t dynamic_shared_bytes;
    cudaStream_t stream;
} configuration;

/* They nest when an argument of a launch itself launches. */
enum { MAX_NESTED_LAUNCHES = 16 };

static _Thread_local configuration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned configuration_count;

WW_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t dynamic_shared_bytes,
                                               cudaStream_t stream) {
    configurations[configuration_count++ % MAX_NESTED_LAUNCHES] =
        (configuration){grid, block, dynamic_shared_bytes, stream};
    return 0;
}

WW_EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block,
                                                 size_t *dynamic_shared_bytes,
                                                 cudaStream_t *stream) {
    if (!configuration_count)
        return cudaErrorMissingConfiguration;
    const configuration *top = &configurations[--configuration_count % MAX_NESTED_LAUNCHES];
    *grid = top->grid;
    *block = top->block;
    *dynamic_shared_bytes = top->dynamic_shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

static uint64_t volume(dim3 shape) {
    return (uint64_t)shape.x * shape.y * shape.z;
}

/* Few programs look at a launch's status, and the status does not say which limit was passed. */
__attribute__((format(printf, 4, 5))) static cudaError_t
refuse(const ww_kernel *kernel, ww_mistake_kind kind, cudaError_t status, const char *format, ...) {
    ww_error why;
    ww_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.message, sizeof why.message, format, arguments);
    va_end(arguments);
    ww_error_context(&why, "a launch of %s failed with %s",
                     ww_demangle_function(&arena, kernel->entry->name), cudaGetErrorName(status));
    if (ww_checks_host())
        WW_BLAME(kind, NULL, "%s", why.message);
    else
        ww_recorder_problem(WW_RECORDER_REMARK, "%s", why.message);
    ww_arena_release(&arena);
    return status;
}

static cudaError_t check_within(const ww_kernel *kernel, const char *what, dim3 shape,
                                const int *most) {
    if (shape.x - 1 < (unsigned)most[0] && shape.y - 1 < (unsigned)most[1] &&
        shape.z - 1 < (unsigned)most[2])
        return cudaSuccess;
    return refuse(kernel, WW_MISTAKE_LAUNCH_SHAPE, cudaErrorInvalidValue,
                  "the %s is %ux%ux%u, and must be from 1x1x1 to %dx%dx%d", what, shape.x, shape.y,
                  shape.z, most[0], most[1], most[2]);
}

static cudaError_t check_shape(const ww_kernel *kernel, const ww_launch_request *request) {
    const uint32_t *required = kernel->entry->required_threads;
    dim3 block = request->block;
    WW_TRY(check_within(kernel, "grid", request->grid, ww_runtime.gpu.max_grid));
    WW_TRY(check_within(kernel, "block", block, ww_runtime.gpu.max_block));
    if (required[0] && (block.x != required[0] || block.y != WW_MAX(required[1], 1) ||
                        block.z != WW_MAX(required[2], 1)))
        return refuse(kernel, WW_MISTAKE_LAUNCH_SHAPE, cudaErrorInvalidValue,
                      "the kernel requires another shape of block");
    if (volume(block) > ww_thread_bound(kernel))
        return refuse(kernel, WW_MISTAKE_LAUNCH_SHAPE, cudaErrorInvalidValue,
                      "the block has %u threads, and the limit is %u", (unsigned)volume(block),
                      ww_thread_bound(kernel));
    return cudaSuccess;
}

/* Most launches fit whatever ptxas would make of the kernel, and so need not wait for it. */
static bool depends_on_ptxas(const ww_kernel *kernel, const ww_launch_request *request) {
    const ww_gpu *gpu = &ww_runtime.gpu;
    uint64_t threads = ww_round_up(volume(request->block), gpu->warp_size);
    return request->cooperative ||
           threads * gpu->max_registers_per_thread > (uint64_t)gpu->registers_per_block ||
           (uint64_t)kernel->shared_bytes + request->dynamic_shared_bytes >
               (uint64_t)gpu->shared_bytes_per_block / 2;
}

/* `extra` is the driver's way: a list of keys and values that gives the parameters in one piece. */
static cudaError_t unpack_extra(void **extra, void *parameters, size_t parameter_bytes) {
    enum { END, BUFFER_POINTER, BUFFER_SIZE };
    const void *buffer = NULL;
    size_t size_bytes = 0;
    for (; (uintptr_t)extra[0] != END; extra += 2) {
        if ((uintptr_t)extra[0] == BUFFER_POINTER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == BUFFER_SIZE && extra[1])
            size_bytes = *(const size_t *)extra[1];
        else
            return cudaErrorInvalidValue;
    }
    if (!buffer || size_bytes < parameter_bytes)
        return cudaErrorInvalidValue;
    memcpy(parameters, buffer, parameter_bytes);
    return cudaSuccess;
}

static cudaError_t pack(const ww_kernel *kernel, const ww_launch_request *request, ww_work *work) {
    static _Alignas(64) uint8_t parameters[WW_MAX_PARAMETER_BYTES];
    if (kernel->parameter_bytes > sizeof parameters)
        return cudaErrorInvalidValue;
    work->payload = memset(parameters, 0, kernel->parameter_bytes);
    work->payload_bytes = kernel->parameter_bytes;
    if (request->extra && !request->arguments)
        return unpack_extra(request->extra, parameters, kernel->parameter_bytes);
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        ww_parameter parameter = kernel->parameters.items[i];
        if (!request->arguments || !request->arguments[i])
            return cudaErrorInvalidValue;
        memcpy(parameters + parameter.offset, request->arguments[i], parameter.size_bytes);
    }
    return cudaSuccess;
}

static cudaError_t check_cluster(dim3 grid, dim3 cluster) {
    if (!volume(cluster) || grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z)
        return cudaErrorInvalidClusterSize;
    if (volume(cluster) > 1)
        return ww_call_unsupported("clusters of more than one block are not supported");
    return cudaSuccess;
}

static dim3 required_cluster(const ww_function *function, const ww_kernel *kernel) {
    unsigned size[3];
    for (int i = 0; i < 3; i++)
        size[i] = WW_MAX(WW_MAX((int)kernel->entry->required_cluster[i], 1),
                         function->settings.cluster[i]);
    return (dim3){size[0], size[1], size[2]};
}

static cudaError_t count_resident_blocks(ww_function *function, const ww_kernel *kernel,
                                         const ww_launch_request *request, uint32_t *blocks) {
    ww_demands demands = ww_demands_of(function, kernel, depends_on_ptxas(kernel, request));
    uint32_t threads = volume(request->block), shared_bytes = request->dynamic_shared_bytes;
    if (shared_bytes > demands.max_dynamic_shared_bytes)
        return refuse(kernel, WW_MISTAKE_LAUNCH_SHARED_MEMORY, cudaErrorInvalidValue,
                      "it asks for %u bytes of dynamic shared memory, and "
                      "cudaFuncAttributeMaxDynamicSharedMemorySize is %u",
                      shared_bytes, demands.max_dynamic_shared_bytes);
    *blocks = ww_runtime.gpu.sm_count * ww_blocks_per_sm(demands, threads, shared_bytes);
    if (!*blocks)
        return refuse(kernel, WW_MISTAKE_LAUNCH_REGISTERS, cudaErrorLaunchOutOfResources,
                      "an SM cannot hold %u threads of %u registers with %u bytes of shared memory",
                      threads, demands.registers, demands.static_shared_bytes + shared_bytes);
    if (request->cooperative && volume(request->grid) > *blocks)
        return refuse(kernel, WW_MISTAKE_LAUNCH_COOPERATIVE, cudaErrorCooperativeLaunchTooLarge,
                      "only %u blocks fit on the GPU at once", *blocks);
    return cudaSuccess;
}

cudaError_t ww_describe_launch(ww_function *function, const ww_launch_request *request, int device,
                               ww_work *work) {
    const ww_kernel *kernel;
    uint32_t resident_blocks = 0;
    dim3 grid = request->grid, block = request->block;
    WW_TRY(ww_load_kernel(function, device, &kernel));
    WW_TRY(check_shape(kernel, request));
    WW_TRY(count_resident_blocks(function, kernel, request, &resident_blocks));
    WW_TRY(check_cluster(grid, required_cluster(function, kernel)));
    *work = (ww_work){.type = cudaGraphNodeTypeKernel,
                      .kernel = {.function = function,
                                 .grid = {grid.x, grid.y, grid.z},
                                 .block = {block.x, block.y, block.z},
                                 .dynamic_shared_bytes = request->dynamic_shared_bytes,
                                 .resident_blocks = resident_blocks,
                                 .cooperative = request->cooperative,
                                 .device = device}};
    return pack(kernel, request, work);
}

cudaError_t ww_issue_launch(ww_queue *queue, const ww_work *work) {
    const ww_kernel_work *what = &work->kernel;
    const size_t *limits = ww_runtime.devices[what->device].limits;
    ww_launch launch = {.grid = what->grid,
                        .block = what->block,
                        .dynamic_shared_bytes = what->dynamic_shared_bytes,
                        .parameters = work->payload,
                        .cooperative = what->cooperative,
                        .machine = {.sm_count = ww_runtime.gpu.sm_count,
                                    .resident_blocks = what->resident_blocks,
                                    .heap_bytes = limits[cudaLimitMallocHeapSize],
                                    .ordinal = what->device},
                        .context = ww_context_for(what->function, ww_admit_launch(what->function))};
    WW_TRY(ww_load_kernel(what->function, what->device, &launch.kernel));
    launch.ticket = ww_watch_work(queue, work);
    launch.wants_footprint = launch.ticket != 0;
    ww_time_launch(queue, work, &launch);
    ww_stream_launch(queue->stream, &launch);
    ww_time_launch_queued(queue, &launch);
    return cudaSuccess;
}

static cudaError_t launch(const void *address, const ww_launch_request *request,
                          cudaStream_t stream) {
    ww_function *function;
    ww_queue *queue;
    ww_work work;
    WW_TRY(ww_find_function(address, &function));
    if (ww_find_queue(stream, &queue) || queue->device != ww_current_device()) {
        WW_BLAME(WW_MISTAKE_LAUNCH_STREAM, NULL, "a launch failed: its stream %s",
                 queue ? "belongs to another device" : "was destroyed, or never created");
        return cudaErrorInvalidResourceHandle;
    }
    cudaError_t status = ww_describe_launch(function, request, queue->device->ordinal, &work);
    return status ? ww_spoil_capture(queue->capture, status) : ww_submit(stream, &work);
}

WW_API_PTSZ(cudaLaunchKernel,
            (const void *address, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
             cudaStream_t stream),
            (address, grid, block, arguments, shared_bytes, stream)) {
    ww_launch_request request = {grid, block, shared_bytes, .arguments = arguments};
    return launch(address, &request, stream);
}

WW_API_PTSZ(__cudaLaunchKernel,
            (cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
             cudaStream_t stream),
            (kernel, grid, block, arguments, shared_bytes, stream)) {
    return cudaLaunchKernel_body(kernel, grid, block, arguments, shared_bytes, stream);
}

WW_API_PTSZ(cudaLaunchCooperativeKernel,
            (const void *address, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
             cudaStream_t stream),
            (address, grid, block, arguments, shared_bytes, stream)) {
    ww_launch_request request = {grid, block, shared_bytes, arguments, .cooperative = true};
    return launch(address, &request, stream);
}

/* Most attributes are hints. Those that let later work start early are met by starting it late. */
cudaError_t ww_apply_attribute(const cudaLaunchAttribute *attribute, ww_launch_request *request) {
    const cudaLaunchAttributeValue *value = &attribute->val;
    switch (attribute->id) {
    case cudaLaunchAttributeCooperative:
        request->cooperative = value->cooperative;
        return cudaSuccess;
    case cudaLaunchAttributeClusterDimension:
        return check_cluster(request->grid,
                             (dim3){value->clusterDim.x, value->clusterDim.y, value->clusterDim.z});
    case cudaLaunchAttributeDeviceUpdatableKernelNode:
        return value->deviceUpdatableKernelNode.deviceUpdatable
                   ? ww_call_unsupported("nodes that kernels update are not supported")
                   : cudaSuccess;
    default:
        return (unsigned)attribute->id <= cudaLaunchAttributeNvlinkUtilCentricScheduling
                   ? cudaSuccess
                   : cudaErrorInvalidValue;
    }
}

WW_API_PTSZ(cudaLaunchKernelExC,
            (const cudaLaunchConfig_t *config, const void *address, void **arguments),
            (config, address, arguments)) {
    if (!config || (config->numAttrs && !config->attrs))
        return cudaErrorInvalidValue;
    ww_launch_request request = {config->gridDim, config->blockDim, config->dynamicSmemBytes,
                                 .arguments = arguments};
    for (unsigned i = 0; i < config->numAttrs; i++)
        WW_TRY(ww_apply_attribute(&config->attrs[i], &request));
    WW_TRY(launch(address, &request, config->stream));
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const cudaLaunchAttribute *attribute = &config->attrs[i];
        if (attribute->id == cudaLaunchAttributeProgrammaticEvent)
            WW_TRY(ww_record_event(attribute->val.programmaticEvent.event, config->stream, 0));
        if (attribute->id == cudaLaunchAttributeLaunchCompletionEvent)
            WW_TRY(ww_record_event(attribute->val.launchCompletionEvent.event, config->stream, 0));
    }
    return cudaSuccess;
}
