/* A launch: before it, its shape is found and perhaps sampled; after it, it is counted and logged.
 * A program may make a million, so one that is not sampled only looks things up. */
#include "base/bits.h"
#include "base/clock.h"
#include "base/demangle.h"
#include "capture/cupti/activities.h"
#include "capture/cupti/buffers.h"
#include "capture/cupti/results.h"
#include "capture/cupti/sampler.h"
#include "capture/cupti/steps.h"
#include "capture/cupti/timing.h"
#include "capture/cupti/transfers.h"
#include "capture/cupti/turns.h"
#include "capture/cupti/window.h"
#include "capture/results.h"
#include "record/log.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BLOCK_THREADS = 1024, MAX_TOUCHES = 32 };

typedef struct {
    CUfunction function;
    ww_dim3 grid, block;
    uint32_t shared_bytes;
    CUstream stream;
    void **arguments, **extra;
    bool cooperative, clustered;
} launch_request;

/* What a thread last looked up for a function. */
typedef struct {
    CUfunction function;
    ww_dim3 grid, block;
    uint32_t shared_bytes;
    uint64_t generation;
    ww_context *context;
    ww_traced_shape *shape;
    CUstream stream; /* of its last launch */
    ww_repeatable last;
} recent_launch;

static _Thread_local recent_launch recents[16];

/* From the callback before the launch to the one after it. */
static _Thread_local struct {
    launch_request asked;
    recent_launch *known; /* NULL when the launch is not to be logged */
    ww_sample_request sample;
    bool is_outside; /* of the window */
    bool sampled, timed, faulted;
} present;

static bool is_launchable(const launch_request *asked) {
    ww_dim3 grid = asked->grid, block = asked->block;
    return grid.x - 1 < INT32_MAX && grid.y - 1 < UINT16_MAX && grid.z - 1 < UINT16_MAX &&
           WW_MAX(block.x, WW_MAX(block.y, block.z)) <= MAX_BLOCK_THREADS &&
           block.x * block.y * block.z - 1 < MAX_BLOCK_THREADS;
}

static const void *packed_already(void **extra) {
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            return extra[1];
    return NULL;
}

/* On the heap; NULL when some are missing. */
static uint64_t *pack_parameters(const ww_kernel *code, const launch_request *asked) {
    uint8_t *packed = ww_heap_alloc(code->parameter_bytes + sizeof(uint64_t));
    const uint8_t *whole = asked->arguments ? NULL : packed_already(asked->extra);
    for (size_t i = 0; i < code->parameters.count; i++) {
        ww_parameter parameter = code->parameters.items[i];
        const void *value = whole              ? whole + parameter.offset
                            : asked->arguments ? asked->arguments[i]
                                               : NULL;
        if (!value) {
            free(packed);
            return NULL;
        }
        memcpy(packed + parameter.offset, value, parameter.size_bytes);
    }
    return (uint64_t *)packed;
}

static bool has_clusters(const ww_kernel *code, const launch_request *asked) {
    const uint32_t *required = code->entry->required_cluster;
    return asked->clustered || required[0] > 1 || required[1] > 1 || required[2] > 1;
}

/* A sample that is due is claimed, so that no other thread takes it too. */
static bool claim_sample(ww_traced_shape *shape, const launch_request *asked) {
    if (shape->launches + 1 < shape->next_sample)
        return false;
    ww_session_lock();
    bool is_due = !shape->kernel->why_not && shape->launches + 1 >= shape->next_sample;
    if (is_due || shape->kernel->why_not)
        shape->next_sample = UINT64_MAX;
    if (is_due && has_clusters(shape->kernel->code, asked)) {
        ww_shape_explain(shape, "clusters of more than one block are not emulated");
        is_due = false;
    }
    ww_session_unlock();
    return is_due;
}

static ww_launch geometry_of(const launch_request *asked) {
    return (ww_launch){.grid = asked->grid,
                       .block = asked->block,
                       .dynamic_shared_bytes = asked->shared_bytes,
                       .cooperative = asked->cooperative};
}

static void take_sample(const ww_traced_call *call, uint64_t held_since_ns) {
    const launch_request *asked = &present.asked;
    uint64_t *parameters = pack_parameters(present.known->shape->kernel->code, asked);
    present.sample = (ww_sample_request){.shape = present.known->shape,
                                         .launch = geometry_of(asked),
                                         .function = asked->function,
                                         .stream = ww_stream_handle(call, asked->stream),
                                         .context = present.known->context,
                                         .tag = ww_recorder_tag(),
                                         .held_since_ns = held_since_ns};
    present.sample.launch.parameters = parameters;
    present.faulted = parameters && ww_sampler_take(&present.sample);
    free(parameters);
}

static bool is_like(const recent_launch *recent, const ww_traced_call *call,
                    const launch_request *asked) {
    return recent->shape && recent->function == asked->function &&
           recent->context->handle == call->data->context &&
           recent->generation == ww_session.generation &&
           recent->shared_bytes == asked->shared_bytes &&
           memcmp(&recent->grid, &asked->grid, sizeof asked->grid) == 0 &&
           memcmp(&recent->block, &asked->block, sizeof asked->block) == 0;
}

/* A first launch decodes its kernel, and may wait for ptxas. */
static void look_up(const ww_traced_call *call, const launch_request *asked, recent_launch *found) {
    *found = (recent_launch){asked->function,
                             asked->grid,
                             asked->block,
                             asked->shared_bytes,
                             .generation = ww_session.generation,
                             .context = ww_context_of(call)};
    ww_traced_kernel *kernel = ww_kernel_of(asked->function, call->data->symbolName);
    ww_launch launch = geometry_of(asked);
    ww_session_lock();
    found->shape = ww_shape_of(kernel, &launch);
    ww_session_unlock();
}

static void before_launch(const ww_traced_call *call, const launch_request *asked) {
    ww_claim_gpu();
    present.asked = *asked;
    present.known = NULL;
    present.faulted = present.is_outside = false;
    if (!call->data->symbolName || !is_launchable(asked) ||
        ww_stream_is_capturing(call, asked->stream))
        return;
    present.is_outside = !ww_window_admits(call->data->symbolName);
    if (present.is_outside)
        return;
    recent_launch *recent = &recents[(uintptr_t)asked->function * 0x9E3779B97F4A7C15 >> 60];
    uint64_t held_since_ns = is_like(recent, call, asked) ? 0 : ww_clock_ns();
    if (held_since_ns)
        look_up(call, asked, recent);
    present.known = recent->shape ? recent : NULL;
    present.sampled = recent->shape && claim_sample(recent->shape, asked);
    if (present.sampled) {
        held_since_ns = held_since_ns ?: ww_clock_ns();
        take_sample(call, held_since_ns);
    }
    present.timed = ww_timing_before_launch(recent->shape);
    if (held_since_ns)
        ww_steps_leave_out(held_since_ns);
}

/* The buffers that its parameters point into, used as its samples have shown. One that no sample
 * touched may be used in any way. */
static const ww_record_touch *touches_of(const ww_traced_kernel *kernel, const uint64_t *words) {
    ww_record_touch touches[MAX_TOUCHES];
    size_t count = 0;
    for (size_t i = 0; i < kernel->code->parameter_bytes / sizeof *words; i++) {
        ww_gpu_buffer buffer = words[i] >> 32 ? ww_buffer_at(words[i]) : (ww_gpu_buffer){0};
        if (!buffer.size_bytes)
            continue;
        if (count == MAX_TOUCHES)
            return NULL;
        touches[count] = ww_buffer_touch(buffer, kernel->uses[i] ?: WW_USE_READ | WW_USE_WRITE);
        touches[count++].whole = present.sampled && kernel->passes_once[i];
    }
    return ww_recorder_touches(touches, count);
}

/* Two launches are the same when `to` is. Folded steps keep neither that nor touches. */
static void describe_arguments(const ww_traced_kernel *kernel, ww_record_step *amounts) {
    static _Atomic uint64_t described;
    static _Thread_local struct {
        const ww_traced_kernel *kernel;
        uint64_t hash;
        const ww_record_touch *touches;
    } last;
    if (!kernel->code || described >= WW_LOG_EXACT_STEPS)
        return;
    described++;
    uint64_t *words = pack_parameters(kernel->code, &present.asked);
    if (!words)
        return;
    amounts->to = ww_hash(words, kernel->code->parameter_bytes) ^
                  ww_hash(&present.asked.grid, sizeof present.asked.grid);
    if (!kernel->uses || kernel->reaches_further)
        last.touches = NULL;
    else if (last.kernel != kernel || last.hash != amounts->to || present.sampled)
        last.touches = touches_of(kernel, words);
    last.kernel = kernel;
    last.hash = amounts->to;
    amounts->touches = last.touches;
    free(words);
}

/* A launch that is not timed is taken to last as long as its shape's have. */
static void count_launch(ww_traced_shape *shape, uint32_t origin, ww_record_step *step) {
    const ww_record_shape *record = shape->record;
    ww_session_lock();
    ww_shape_count_launch(shape, origin);
    if (!present.timed)
        step->gpu_ns += record->time.measured_ns / (double)record->time.measured_launches;
    for (ww_record_range *range = (ww_record_range *)step->activity->range; range;
         range = range->parent) {
        range->launches++;
        range->warp_instructions += record->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS] /
                                    WW_MAX(record->sampled_launches, 1);
    }
    ww_session_unlock();
}

/* Libraries try launches that may not fit, and do without. */
static void blame_refusal(const ww_traced_call *call, uint32_t origin) {
    const launch_request *asked = &present.asked;
    ww_mistake mistake = {.origin = origin};
    if (call->status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
        mistake.kind = WW_MISTAKE_LAUNCH_REGISTERS;
    else if (call->status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        mistake.kind = WW_MISTAKE_LAUNCH_COOPERATIVE;
    else if (call->status == CUDA_ERROR_INVALID_VALUE)
        mistake.kind = present.known && asked->shared_bytes ? WW_MISTAKE_LAUNCH_SHARED_MEMORY
                                                            : WW_MISTAKE_LAUNCH_SHAPE;
    if (!mistake.kind || !call->data->symbolName || ww_calling_library())
        return;
    ww_arena arena = {0};
    ww_recorder_mistake(&mistake,
                        "a launch of %s failed with %s: its grid is %ux%ux%u and its block "
                        "%ux%ux%u, with %u bytes of dynamic shared memory",
                        ww_demangle_function(&arena, call->data->symbolName),
                        ww_driver_error_name(call->status), asked->grid.x, asked->grid.y,
                        asked->grid.z, asked->block.x, asked->block.y, asked->block.z,
                        asked->shared_bytes);
    ww_arena_release(&arena);
}

static void keep_results(const ww_traced_call *call, const ww_kernel *code) {
    uint64_t *words = code ? pack_parameters(code, &present.asked) : NULL;
    ww_keep_gpu_launch(call, present.asked.stream, words, words ? code->parameter_bytes : 0);
    free(words);
}

static ww_record_step *log_launch(const ww_traced_call *call, uint32_t origin,
                                  recent_launch *known) {
    if (!present.timed && known->stream == present.asked.stream &&
        ww_steps_repeat(call, origin, &known->last)) {
        ww_transfers_doubt();
        return known->last.step;
    }
    ww_record_activity activity = {.kind = WW_DOES_KERNEL,
                                   .object = (uintptr_t)known->shape->kernel};
    ww_record_step amounts = {.shape = known->shape->record};
    ww_stream_describe(call, known->context, present.asked.stream, &activity);
    describe_arguments(known->shape->kernel, &amounts);
    if (!amounts.touches)
        ww_transfers_doubt();
    known->stream = present.asked.stream;
    known->last = (ww_repeatable){.step = ww_steps_log(call, origin, activity, amounts)};
    return known->last.step;
}

static void after_launch(const ww_traced_call *call) {
    uint32_t origin = ww_recorder_origin();
    ww_traced_shape *shape = present.known ? present.known->shape : NULL;
    ww_record_activity activity = {.kind = WW_DOES_KERNEL};
    if (call->status) {
        ww_steps_log(call, origin, activity, (ww_record_step){0});
        blame_refusal(call, origin);
        return;
    }
    if (present.is_outside) {
        ww_transfers_doubt();
        ww_activities_expect(call, ww_steps_log(call, origin, activity, (ww_record_step){0}), NULL);
        return;
    }
    if (!shape) {
        ww_recorder_call(origin, call->function, 0, NULL);
        return;
    }
    ww_record_step *step = log_launch(call, origin, present.known);
    if (!step)
        return;
    count_launch(shape, origin, step);
    if (present.timed)
        ww_activities_expect(call, step, shape);
    if (present.faulted)
        ww_sampler_confirm(&present.sample);
    if (ww_results_wanted())
        keep_results(call, shape->kernel->code);
}

#define GEOMETRY(of)                                                                               \
    .function = p->f, .grid = {(of)->gridDimX, (of)->gridDimY, (of)->gridDimZ},                    \
    .block = {(of)->blockDimX, (of)->blockDimY, (of)->blockDimZ},                                  \
    .shared_bytes = (of)->sharedMemBytes, .stream = (of)->hStream, .arguments = p->kernelParams

WW_HOOK(before_plain, cuLaunchKernel) {
    before_launch(call, &(launch_request){GEOMETRY(p), .extra = p->extra});
}

WW_HOOK(before_cooperative, cuLaunchCooperativeKernel) {
    before_launch(call, &(launch_request){GEOMETRY(p), .cooperative = true});
}

WW_HOOK(before_configured, cuLaunchKernelEx) {
    const CUlaunchConfig *config = p->config ?: &(CUlaunchConfig){0};
    launch_request asked = {GEOMETRY(config), .extra = p->extra};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            asked.cooperative = value->cooperative;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            asked.clustered = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1;
    }
    before_launch(call, &asked);
}

const ww_hook ww_kernel_hooks[] = {
    {"cuLaunchKernel", before_plain, after_launch, true},
    {"cuLaunchCooperativeKernel", before_cooperative, after_launch, true},
    {"cuLaunchKernelEx", before_configured, after_launch, true},
    {0}};
