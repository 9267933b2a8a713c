/* The engine sees the GPU's memory through a mirror, so nothing that a sample does reaches the
 * program: its stores stay in the mirror, its output is dropped, and its launches do not run.
 * A module's variables have addresses of the engine's own, and get their bytes from the driver's.
 *
 * Blocks that wait for others starve in a sample that is spread out. It is then run again from the
 * first block, which serves scans, and whole for a resident grid, which serves grid barriers. */
#include "capture/cupti/rehearsal.h"

#include "analysis/cache/plan.h"
#include "analysis/footprint.h"
#include "analysis/sampling.h"
#include "capture/cupti/buffers.h"
#include "capture/cupti/textures.h"
#include "engine/mirror.h"
#include "engine/texture/texture.h"
#include "hardware/occupancy.h"

#include <math.h>
#include <string.h>

enum { MAX_FETCHED_BYTES = 1 << 30, HEAP_BYTES = 1 << 30 };

static ww_engine *engine;
static ww_stream *engine_stream;
static ww_mirror *mirror;

static const ww_sample_request *running;
static ww_rehearsal outcome;
static ww_footprint footprint;

/* The engine's threads run nothing but our code, and the caller is busy already. */
static void join_context(void) {
    CUcontext current = NULL;
    ww_session_busy = true;
    if (ww_driver.cuCtxGetCurrent(&current) || current != running->context->handle)
        ww_driver.cuCtxSetCurrent(running->context->handle);
}

static bool describe(uint64_t address, ww_region *region) {
    join_context();
    ww_gpu_buffer buffer = ww_buffer_at(address);
    *region = (ww_region){.address = buffer.address,
                          .size_bytes = buffer.size_bytes,
                          .kind = buffer.kind == WW_MEMORY_MANAGED  ? WW_REGION_MANAGED
                                  : buffer.kind == WW_MEMORY_PINNED ? WW_REGION_PINNED
                                                                    : WW_REGION_DEVICE,
                          .origin = buffer.origin,
                          .device = buffer.device};
    return buffer.kind != WW_MEMORY_PAGEABLE;
}

static bool fetch(const ww_region *region, uint64_t address, void *to, uint64_t size_bytes) {
    join_context();
    return ww_buffer_read(region->kind == WW_REGION_MANAGED ? WW_MEMORY_MANAGED : WW_MEMORY_DEVICE,
                          address, to, size_bytes, running->context->stream);
}

static uint64_t translate_texture(uint64_t handle, bool is_surface) {
    join_context();
    return ww_texture_copy_of(handle, is_surface, running->context->stream);
}

static ww_observer *begin_launch(const ww_launch *launch) {
    if (launch->from_device)
        ww_engine_halt(engine);
    return launch->from_device ? NULL : ww_recorder_launch_begin(launch);
}

static ww_sample_worth give_up(int verdict, ww_sample_worth worth, const char *why) {
    outcome.verdict = verdict;
    ww_error_set(&outcome.why, "%s", why);
    return worth;
}

static ww_sample_worth judge(const ww_block_sample *sample, const ww_launch_result *result) {
    ww_mirror_summary seen = ww_mirror_summarise(mirror);
    const char *no_texture = ww_texture_copies_summarise().why_not;
    outcome = (ww_rehearsal){.starved = sample->starved,
                             .all_zero = seen.read_any && !seen.read_nonzero &&
                                         !ww_texture_copies_summarise().any};
    if (no_texture)
        return give_up(WW_REHEARSAL_NOT_THIS_KERNEL, WW_SAMPLE_VOID, no_texture);
    if (seen.unreadable || seen.over_limit)
        return give_up(WW_REHEARSAL_NOT_THIS_SHAPE, WW_SAMPLE_VOID,
                       seen.unreadable ? "its memory could not be read"
                                       : "a few of its blocks touch more than 1 GB");
    if (result->status == WW_LAUNCH_DONE)
        return WW_SAMPLE_COUNTS;
    if (sample->starved)
        return give_up(WW_REHEARSAL_NOT_THIS_KERNEL, WW_SAMPLE_CHECKS,
                       "its blocks wait for the host, another kernel or later blocks");
    if (result->status == WW_LAUNCH_STOPPED)
        return give_up(WW_REHEARSAL_NOT_THIS_SHAPE, WW_SAMPLE_CHECKS,
                       "its blocks take too long to emulate; --sample-time gives them longer");
    const char *why = result->message ?: "a trap or a failed assertion";
    if (result->status == WW_LAUNCH_UNSUPPORTED)
        return give_up(WW_REHEARSAL_NOT_THIS_KERNEL, WW_SAMPLE_CHECKS, why);
    outcome.verdict = WW_REHEARSAL_FAULTED;
    ww_error_set(&outcome.why, "the emulator stopped where the GPU did not (%s)", why);
    return WW_SAMPLE_FAILS;
}

static void end_launch(const ww_launch *launch, ww_observer *observer,
                       const ww_launch_result *result) {
    if (!observer)
        return;
    ww_analysis_footprint(ww_analysis_of(observer), &footprint);
    ww_recorder_sample_end(launch, observer, result, running->tag, judge(launch->sample, result));
}

static void start_engine(void) {
    ww_engine_options options = {.worker_count = ww_session.settings.thread_count,
                                 .no_fast_paths = ww_session.settings.no_fast_paths,
                                 .hooks = {.launch_begin = begin_launch, .launch_end = end_launch}};
    engine = ww_engine_create(ww_session.memory, &options);
    engine_stream = ww_stream_create(engine, WW_NO_GROUP);
    mirror = ww_mirror_create(ww_session.memory,
                              &(ww_mirror_source){describe, fetch, MAX_FETCHED_BYTES});
    ww_texture_translate_with(translate_texture);
}

/* The driver's addresses of functions mean nothing here, so a table of them keeps its own. */
static bool holds_functions(const ww_ptx_variable *variable) {
    for (size_t i = 0; i < variable->relocations.count; i++)
        if (variable->relocations.items[i].function)
            return true;
    return false;
}

/* One that the driver does not know was never written, and has its initial value. */
static void cover_variables(const ww_traced_image *image, CUmodule module) {
    for (size_t i = 0; i < image->list.count; i++)
        for (size_t k = 0; k < image->list.items[i]->variables.count; k++) {
            const ww_ptx_variable *variable = image->list.items[i]->variables.items[k];
            ww_region *region = ww_program_variable(image->program, variable);
            CUdeviceptr address;
            size_t size_bytes;
            if (region && !holds_functions(variable) &&
                !ww_driver.cuModuleGetGlobal(&address, &size_bytes, module, variable->name) &&
                size_bytes >= region->size_bytes)
                ww_mirror_cover(mirror, region, address);
        }
}

static ww_region *region_at_word(const ww_launch *launch, size_t word) {
    uint64_t address;
    memcpy(&address, (const uint64_t *)launch->parameters + word, sizeof address);
    return address >> 32 ? ww_memory_find(ww_session.memory, address) : NULL;
}

/* Finding the parameters' buffers first lets an overrun be blamed on one that is never touched. */
static void run(ww_launch launch, ww_block_sample *sample) {
    CUmodule module = ww_module_of(running->function);
    if (module)
        cover_variables(running->shape->kernel->image, module);
    for (size_t word = 0; word < launch.kernel->parameter_bytes / 8; word++)
        region_at_word(&launch, word);
    launch.sample = sample;
    ww_engine_resume(engine);
    ww_stream_launch(engine_stream, &launch);
    ww_marker_wait(ww_stream_mark(engine_stream));
}

/* The sample reached from the buffer's first byte to its last, and moved its share of them. */
static bool passes_once(const ww_region *region, double share) {
    bool passes = false;
    for (const ww_touch *it = footprint.items; it < footprint.items + footprint.count; it++) {
        if (it->region.address != region->address)
            continue;
        passes = it->hull.first == region->address &&
                 it->hull.end == region->address + region->size_bytes &&
                 fabs((double)it->moved_bytes / (double)region->size_bytes / share - 1) < 0.01;
        if (!passes)
            break;
    }
    return passes;
}

static void learn_uses(ww_traced_kernel *kernel, const ww_launch *launch, uint64_t block_count) {
    size_t word_count = launch->kernel->parameter_bytes / 8;
    ww_arena arena = {0};
    ww_map counted = {0};
    uint8_t *uses = WW_NEW(&arena, uint8_t, word_count + 1);
    bool *once = WW_NEW(&arena, bool, word_count + 1);
    double share = (double)block_count / (double)ww_dim3_volume(launch->grid);
    for (size_t word = 0; word < word_count; word++) {
        ww_region *region = region_at_word(launch, word);
        uses[word] = region ? ww_mirror_uses(region) : 0;
        once[word] = region && passes_once(region, share);
        if (uses[word])
            ww_map_put(&arena, &counted, &region->address, sizeof region->address, region);
    }
    bool reaches_further = counted.count < ww_mirror_summarise(mirror).region_count ||
                           ww_texture_copies_summarise().any;
    ww_session_lock();
    kernel->reaches_further |= reaches_further;
    kernel->uses = kernel->uses ?: WW_NEW(&ww_session.arena, uint8_t, word_count + 1);
    kernel->passes_once = kernel->passes_once ?: WW_NEW(&ww_session.arena, bool, word_count + 1);
    memcpy(kernel->passes_once, once, word_count);
    for (size_t word = 0; word < word_count; word++)
        kernel->uses[word] |= uses[word];
    ww_session_unlock();
    ww_arena_release(&arena);
}

static void clear(void) {
    ww_footprint_release(&footprint);
    footprint = (ww_footprint){0};
    ww_texture_copies_clear();
    ww_mirror_clear(mirror);
}

static ww_launch complete_launch(const ww_sample_request *request) {
    const ww_traced_kernel *kernel = request->shape->kernel;
    const ww_record_resources *resources = &kernel->record->resources;
    ww_launch launch = request->launch;
    ww_block_needs needs = {.threads = launch.block.x * launch.block.y * launch.block.z,
                            .registers = resources->registers,
                            .shared_bytes = resources->shared_bytes + launch.dynamic_shared_bytes};
    uint32_t sm_count = ww_session.gpu.sm_count;
    launch.kernel = kernel->code;
    launch.context = kernel->image->modules;
    launch.wants_footprint = true;
    launch.machine =
        (ww_machine){sm_count, sm_count * ww_occupancy_of(&ww_session.gpu, needs).blocks,
                     HEAP_BYTES, request->context->device};
    return launch;
}

ww_rehearsal ww_rehearse(const ww_sample_request *request, uint64_t enough_at_ns,
                         uint64_t stop_at_ns) {
    static uint64_t blocks[WW_MAX_SAMPLED_BLOCKS];
    ww_traced_kernel *kernel = request->shape->kernel;
    ww_launch launch = complete_launch(request);
    if (!launch.machine.resident_blocks)
        return (ww_rehearsal){WW_REHEARSAL_NOT_THIS_SHAPE, .why = {"its block does not fit an SM"}};
    if (!engine)
        start_engine();
    running = request;
    outcome = (ww_rehearsal){WW_REHEARSAL_NOT_THIS_KERNEL, .why = {"it has no instructions"}};
    for (bool again = true; again; clear()) {
        bool from_start = kernel->from_start || launch.cooperative;
        ww_block_sample sample =
            from_start ? ww_sample_from_start(&launch) : ww_sample_spread(&launch, blocks);
        sample.least = launch.cooperative ? sample.count : sample.least;
        sample.enough_at_ns = enough_at_ns;
        sample.stop_at_ns = stop_at_ns;
        run(launch, &sample);
        again = sample.starved && !from_start;
        kernel->from_start |= again;
        if (outcome.verdict == WW_REHEARSAL_COUNTED)
            learn_uses(kernel, &launch, sample.started);
    }
    return outcome;
}
