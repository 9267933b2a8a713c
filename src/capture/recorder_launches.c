/* Sums launches into the record.
 *
 * Every shape of a kernel has its own counters. The counts of each instruction, which are far
 * larger, are kept apart for a kernel's first shapes and pooled for the rest; and past a limit on
 * shapes, the grids of one block size become one shape. Sample warps are kept once for a kernel. So
 * the record stays small however many launches there are, and no total is lost. */
#include "capture/recorder_state.h"

#include "base/bits.h"
#include "capture/results.h"
#include "model/predict.h"
#include "record/counters.h"

#include <string.h>

enum { MAX_OWN_PROFILES = 256, MAX_SHAPES = 20000, OWN_PROFILE_BUDGET_BYTES = 32 << 20 };

typedef struct watched_access {
    struct watched_access *next; /* at the same site */
    ww_traffic_space space;
    ww_access_kind kind;
    uint32_t number;
    ww_record_access *record;
} watched_access;

typedef struct {
    ww_record_profile *record;
    WW_VEC(ww_record_traffic *) traffic; /* by the number of the access; NULL until it runs */
} watched_profile;

typedef struct {
    ww_record_shape *record;
    watched_profile *profile;
} watched_shape;

typedef struct ww_watched_kernel {
    const ww_kernel *kernel; /* NULL once it is forgotten */
    ww_record_kernel *record;
    WW_VEC(ww_analysis *) idle_analyses;
    ww_analysis_options options;
    watched_access **accesses; /* by site */
    uint32_t access_count, own_profile_count;
    watched_profile *pool;
    ww_launch_timer timer;
    WW_VEC(const ww_record_access *) launch_accesses;
    ww_map shapes, faults, failures;
} watched_kernel;

static watched_kernel *find_kernel(const ww_recorder *recorder, const ww_kernel *kernel) {
    return ww_map_get(&recorder->kernels, (const void *)&kernel, sizeof(void *));
}

/* Counters give the hardware's flops, with those of the expansions that ptxas makes. */
static void model_kernel(ww_recorder *recorder, watched_kernel *watched) {
    ww_record_instruction *instructions = (ww_record_instruction *)watched->record->instructions;
    const ww_machine_op *ops = ww_machine_ops(&recorder->arena, recorder->gpu, watched->record);
    watched->timer.ops = ops;
    for (uint32_t i = 0; i < ww_record_length(instructions); i++) {
        instructions[i].fp32_flops = WW_MAX(instructions[i].fp32_flops, ops[i].fp32_flops);
        instructions[i].fp64_flops = WW_MAX(instructions[i].fp64_flops, ops[i].fp64_flops);
    }
}

static watched_kernel *add_kernel(ww_recorder *recorder, const ww_kernel *kernel, bool analysed,
                                  const ww_resources *resources) {
    watched_kernel *watched = WW_NEW(&recorder->arena, watched_kernel, 1);
    watched->kernel = kernel;
    watched->record = ww_recorder_kernel(recorder, kernel, analysed, resources);
    watched->timer.kernel = watched->record;
    if (analysed && recorder->gpu)
        model_kernel(recorder, watched);
    if (analysed)
        watched->accesses = WW_NEW(&recorder->arena, watched_access *, kernel->sites.count);
    watched->options = recorder->options->analysis;
    if (analysed && ww_recorder_caches(recorder))
        watched->options.history =
            ww_cache_history_create(recorder->caches, resources ? resources->registers : 0);
    ww_map_put(&recorder->arena, &recorder->kernels, (const void *)&kernel, sizeof(void *),
               watched);
    WW_PUSH(&recorder->arena, &recorder->kernel_list, watched);
    return watched;
}

/* Releases the lock while ptxas may run. */
static watched_kernel *watch_kernel(ww_recorder *recorder, const ww_launch *launch) {
    watched_kernel *watched = find_kernel(recorder, launch->kernel);
    if (watched)
        return watched;
    ww_recorder_unlock();
    bool analysed = launch->kernel->sites.count && ww_recorder_selects(launch->kernel->entry->name);
    const ww_recorder_options *options = recorder->options;
    const ww_resources *resources =
        analysed && options->resources_of ? options->resources_of(launch) : NULL;
    ww_recorder_lock();
    watched = find_kernel(recorder, launch->kernel);
    return watched ? watched : add_kernel(recorder, launch->kernel, analysed, resources);
}

static watched_profile *new_profile(ww_recorder *recorder, const watched_kernel *watched,
                                    bool pooled) {
    ww_record_profile record = {.kernel = watched->record, .pooled = pooled};
    record.tallies =
        ww_record_append(recorder->writer, WW_ENTRY_TALLY, NULL, watched->kernel->sites.count);
    watched_profile *profile = WW_NEW(&recorder->arena, watched_profile, 1);
    profile->record = ww_record_append(recorder->writer, WW_ENTRY_PROFILE, &record, 1);
    return profile;
}

static watched_profile *profile_for_new_shape(ww_recorder *recorder, watched_kernel *watched) {
    bool has_room = watched->own_profile_count < MAX_OWN_PROFILES &&
                    ww_record_writer_bytes(recorder->writer) < OWN_PROFILE_BUDGET_BYTES;
    if (has_room || !watched->own_profile_count) {
        watched->own_profile_count++;
        return new_profile(recorder, watched, false);
    }
    if (!watched->pool)
        watched->pool = new_profile(recorder, watched, true);
    return watched->pool;
}

static watched_shape *shape_of(ww_recorder *recorder, watched_kernel *watched,
                               const ww_launch *launch) {
    struct {
        ww_dim3 grid, block;
        uint32_t dynamic_shared_bytes;
    } key = {launch->grid, launch->block, launch->dynamic_shared_bytes};
    watched_shape *shape = ww_map_get(&watched->shapes, &key, sizeof key);
    if (!shape && recorder->shape_count >= MAX_SHAPES && watched->shapes.count) {
        key.grid = (ww_dim3){0};
        shape = ww_map_get(&watched->shapes, &key, sizeof key);
    }
    if (shape)
        return shape;

    recorder->shape_count++;
    shape = WW_NEW(&recorder->arena, watched_shape, 1);
    shape->profile = watched->accesses ? profile_for_new_shape(recorder, watched) : NULL;
    ww_record_shape record = {.kernel = watched->record,
                              .profile = shape->profile ? shape->profile->record : NULL,
                              .grid = ww_recorder_extent(key.grid),
                              .block = ww_recorder_extent(key.block),
                              .dynamic_shared_bytes = key.dynamic_shared_bytes,
                              .from_device = launch->from_device};
    shape->record = ww_record_append(recorder->writer, WW_ENTRY_SHAPE, &record, 1);
    ww_map_put(&recorder->arena, &watched->shapes, &key, sizeof key, shape);
    return shape;
}

ww_observer *ww_recorder_launch_begin(const ww_launch *launch) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return NULL;
    watched_kernel *watched = watch_kernel(recorder, launch);
    shape_of(recorder, watched, launch)->record->begun += !launch->sample;
    ww_analysis *analysis = NULL;
    if (watched->idle_analyses.count)
        analysis = watched->idle_analyses.items[--watched->idle_analyses.count];
    ww_recorder_unlock();

    if (!watched->accesses)
        return NULL;
    if (!analysis)
        analysis = ww_analysis_create(launch->kernel, &watched->options);
    return ww_analysis_begin(analysis, launch);
}

/* Adds them `weight` times, and returns the warp instructions of one launch. */
static uint64_t add_sites(const watched_kernel *watched, const watched_shape *shape,
                          const ww_site_counts *sites, uint64_t weight) {
    ww_record_instruction *instructions = (ww_record_instruction *)watched->record->instructions;
    ww_record_tally *tallies = shape->profile->record->tallies;
    uint64_t warp_instructions = 0;
    for (size_t i = 0; i < watched->kernel->sites.count; i++) {
        const ww_site_counts *site = &sites[i];
        if (!site->warps)
            continue;
        ww_record_tally tally = ww_tally_times(ww_recorder_tally(site), weight);
        ww_tally_add(&tallies[i], &tally);
        ww_counters_add_instruction(&shape->record->counters, &instructions[i], &tally);
        warp_instructions += site->warps;
        if (site->divergent_warps && !instructions[i].split.lanes) {
            instructions[i].taken = site->sample_taken;
            instructions[i].split = (ww_record_warp){shape->record->block, site->sample_warp,
                                                     site->sample_block, site->sample_lanes};
        }
    }
    return warp_instructions;
}

static watched_access *access_of(ww_recorder *recorder, watched_kernel *watched,
                                 const ww_traffic *traffic, ww_dim3 block) {
    watched_access **list = &watched->accesses[traffic->site];
    for (watched_access *access = *list; access; access = access->next)
        if (access->space == traffic->space && access->kind == traffic->kind)
            return access;
    ww_record_access record = ww_recorder_access(recorder, traffic, block);
    record.kernel = watched->record;
    if (watched->timer.ops)
        ww_machine_set_factors(&watched->timer.ops[traffic->site], &record);
    watched_access access = {*list, traffic->space, traffic->kind, watched->access_count++,
                             ww_record_append(recorder->writer, WW_ENTRY_ACCESS, &record, 1)};
    *list = ww_arena_copy(&recorder->arena, &access, sizeof access);
    return *list;
}

static ww_record_traffic *traffic_of(ww_recorder *recorder, watched_profile *profile,
                                     const watched_access *access) {
    while (profile->traffic.count <= access->number)
        WW_PUSH(&recorder->arena, &profile->traffic, NULL);
    ww_record_traffic **slot = &profile->traffic.items[access->number];
    if (!*slot) {
        ww_record_traffic record = {.profile = profile->record, .access = access->record};
        *slot = ww_record_append(recorder->writer, WW_ENTRY_TRAFFIC, &record, 1);
    }
    return *slot;
}

static const ww_record_access *add_traffic(ww_recorder *recorder, watched_kernel *watched,
                                           const watched_shape *shape, const ww_traffic *traffic,
                                           ww_dim3 block, uint64_t weight) {
    if (!traffic->requests)
        return NULL;
    const watched_access *access = access_of(recorder, watched, traffic, block);
    const ww_warp_sample *worst = &traffic->worst;
    if (worst->lanes &&
        (int64_t)worst->cost - worst->ideal_cost > ww_sample_excess(&access->record->worst))
        access->record->worst = ww_recorder_sample(recorder, worst, block);
    ww_record_cost cost = {traffic->requests * weight, traffic->cost * weight,
                           traffic->ideal_cost * weight};
    ww_cache_flow flow = {0};
    ww_cache_flow_add(&flow, &traffic->flow, (double)weight);
    ww_record_traffic *sums = traffic_of(recorder, shape->profile, access);
    ww_cost_add(&sums->total, cost);
    ww_cache_flow_add(&sums->flow, &flow, 1);
    ww_counters_add_access(&shape->record->counters, access->record, cost, &flow);
    return access->record;
}

static void add_fault(ww_recorder *recorder, watched_kernel *watched, const ww_fault *fault,
                      uint32_t origin) {
    uint32_t key[] = {fault->site, fault->kind, fault->other.site};
    ww_record_fault *known = ww_map_get(&watched->faults, key, sizeof key);
    if (known) {
        known->thread_count += fault->thread_count;
        return;
    }
    ww_record_fault record = ww_recorder_fault(recorder, fault);
    record.origin = ww_recorder_frames_of(recorder, origin);
    record.kernel = watched->record;
    ww_map_put(&recorder->arena, &watched->faults, key, sizeof key,
               ww_record_append(recorder->writer, WW_ENTRY_FAULT, &record, 1));
}

/* WW_RECORD_CAUSES when the launch did not fail. */
static ww_record_cause cause_of(ww_launch_status status) {
    switch (status) {
    case WW_LAUNCH_ILLEGAL_ADDRESS:
        return WW_RECORD_OUT_OF_BOUNDS;
    case WW_LAUNCH_MISALIGNED_ADDRESS:
        return WW_RECORD_MISALIGNED;
    case WW_LAUNCH_ASSERTED:
        return WW_RECORD_ASSERTED;
    case WW_LAUNCH_TRAPPED:
        return WW_RECORD_TRAPPED;
    case WW_LAUNCH_STACK_OVERFLOW:
        return WW_RECORD_STACK_OVERFLOW;
    case WW_LAUNCH_DEADLOCK:
        return WW_RECORD_DEADLOCK;
    case WW_LAUNCH_INVALID_FREE:
        return WW_RECORD_INVALID_FREE;
    case WW_LAUNCH_UNSUPPORTED:
        return WW_RECORD_UNSUPPORTED_INSTRUCTION;
    default:
        return WW_RECORD_CAUSES;
    }
}

/* A failed assertion has its own words, of which the first line is kept. */
static const char *message_of(ww_recorder *recorder, const ww_launch_result *result) {
    if (result->status != WW_LAUNCH_ASSERTED || !result->error_output_bytes)
        return result->message;
    const char *end = memchr(result->error_output, '\n', result->error_output_bytes);
    size_t length = end ? (size_t)(end - result->error_output) : result->error_output_bytes;
    return ww_arena_strndup(&recorder->arena, result->error_output, length);
}

static void add_failure(ww_recorder *recorder, watched_kernel *watched,
                        const ww_launch_result *result, uint32_t origin) {
    uint32_t key[] = {result->site, result->status};
    ww_record_failure *failure = ww_map_get(&watched->failures, key, sizeof key);
    if (!failure) {
        ww_record_failure record = {
            .kernel = watched->record,
            .origin = ww_recorder_frames_of(recorder, origin),
            .message = ww_record_string(recorder->writer, message_of(recorder, result)),
            .cause = cause_of(result->status)};
        if (result->site < watched->kernel->sites.count) {
            const ww_site *site = &watched->kernel->sites.items[result->site];
            record.place = ww_recorder_place(recorder, site->instruction->location);
            record.ptx_line = site->instruction->ptx_line;
        }
        failure = ww_record_append(recorder->writer, WW_ENTRY_FAILURE, &record, 1);
        ww_map_put(&recorder->arena, &watched->failures, key, sizeof key, failure);
    }
    failure->launches++;
}

/* Adds the counts, and leaves the launch's own time and instructions in `worth`. */
static void add_counts(ww_recorder *recorder, watched_kernel *watched, const watched_shape *shape,
                       const ww_launch *launch, const ww_analysis_result *counts,
                       ww_quick_worth *worth) {
    worth->warp_instructions = add_sites(watched, shape, counts->sites, worth->weight);
    watched->launch_accesses.count = 0;
    for (size_t i = 0; i < counts->traffic_count; i++)
        WW_PUSH(&recorder->arena, &watched->launch_accesses,
                add_traffic(recorder, watched, shape, counts->traffic[i], launch->block,
                            worth->weight));
    ww_counted_launch counted = {launch, counts, watched->launch_accesses.items};
    worth->time = ww_recorder_predict(recorder, &watched->timer, &counted);
    if (!launch->sample)
        return;
    shape->record->sampled_launches++;
    shape->record->sampled_blocks += launch->sample->started;
    shape->record->weighed_launches += launch->sample->is_for_real ? worth->weight : 0;
}

/* `counts` is NULL for a launch that nothing watched. */
static ww_recorded_launch add_launch(ww_recorder *recorder, watched_kernel *watched,
                                     const ww_launch *launch, ww_launch_status status,
                                     const ww_analysis_result *counts, ww_launch_tag tag,
                                     ww_quick_worth *worth) {
    const watched_shape *shape = shape_of(recorder, watched, launch);
    shape->record->begun += launch->sample != NULL;
    if (!shape->record->ended++)
        shape->record->origin = ww_recorder_frames_of(recorder, tag.origin);
    shape->record->stopped += status == WW_LAUNCH_STOPPED && !worth->why_void;
    shape->record->skipped += status == WW_LAUNCH_SKIPPED;
    ww_recorded_launch recorded = {.shape = shape->record};
    if (status == WW_LAUNCH_SKIPPED)
        return recorded;

    if (worth->why_void)
        shape->record->why_unsampled = ww_record_string(recorder->writer, worth->why_void);
    else if (counts)
        add_counts(recorder, watched, shape, launch, counts, worth);
    watched->record->steered_by_stale |= worth->steered_by_stale;
    ww_time_add(&shape->record->time, &worth->time);
    if (worth->time.predicted_launches)
        recorded.ns = ww_time_in_stream(recorder->gpu, worth->time.predicted_ns);
    for (size_t i = 0; counts && !worth->is_doubtful && i < counts->fault_count; i++)
        add_fault(recorder, watched, &counts->faults[i], tag.origin);
    for (ww_record_range *open = ww_recorder_range_of(recorder, tag.range); open;
         open = open->parent) {
        open->launches++;
        open->warp_instructions += worth->warp_instructions;
    }
    return recorded;
}

/* A failure ends the program's work, so it is told even where its faults would not be. */
ww_recorded_launch ww_recorder_quick_end(const ww_launch *launch, ww_observer *observer,
                                         const ww_launch_result *result, ww_launch_tag tag,
                                         ww_quick_worth *worth) {
    ww_analysis *analysis = observer ? ww_analysis_of(observer) : NULL;
    if (analysis && result->status == WW_LAUNCH_STOPPED)
        ww_analysis_note_stopped(analysis);
    const ww_analysis_result *counts = analysis ? ww_analysis_end(analysis) : NULL;
    if (counts && ww_results_wanted())
        ww_results_learn(launch, counts);
    bool failed = cause_of(result->status) != WW_RECORD_CAUSES && !worth->why_void;
    bool is_inside = ww_recorder_analyses() && tag.window != WW_NO_WINDOW;
    ww_recorder *recorder = failed || is_inside ? ww_recorder_lock() : NULL;
    if (!recorder) {
        if (result->status == WW_LAUNCH_UNSUPPORTED && result->message)
            ww_recorder_problem(WW_RECORDER_UNSUPPORTED, "%s", result->message);
        return (ww_recorded_launch){0};
    }
    watched_kernel *watched = watch_kernel(recorder, launch);
    ww_recorded_launch recorded = {0};
    worth->is_doubtful = worth->why_void || (worth->is_doubtful && !failed);
    if (is_inside)
        recorded = add_launch(recorder, watched, launch, result->status, counts, tag, worth);
    if (failed)
        add_failure(recorder, watched, result, tag.origin);
    if (analysis)
        WW_PUSH(&recorder->arena, &watched->idle_analyses, analysis);
    ww_recorder_unlock();
    return recorded;
}

ww_recorded_launch ww_recorder_launch_end(const ww_launch *launch, ww_observer *observer,
                                          const ww_launch_result *result, ww_launch_tag tag) {
    return ww_recorder_quick_end(launch, observer, result, tag, &(ww_quick_worth){.weight = 1});
}

void ww_recorder_sample_end(const ww_launch *launch, ww_observer *observer,
                            const ww_launch_result *result, ww_launch_tag tag,
                            ww_sample_worth worth) {
    const ww_analysis_result *counts = observer ? ww_analysis_end(ww_analysis_of(observer)) : NULL;
    if (counts && ww_results_wanted())
        ww_results_learn(launch, counts);
    ww_recorder *recorder = counts ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    watched_kernel *watched = watch_kernel(recorder, launch);
    const watched_shape *shape = shape_of(recorder, watched, launch);
    watched->record->doubted |= worth == WW_SAMPLE_FAILS;
    if (worth == WW_SAMPLE_COUNTS) {
        ww_quick_worth one = {.weight = 1};
        add_counts(recorder, watched, shape, launch, counts, &one);
        ww_time_add(&shape->record->time, &one.time);
    }
    for (size_t i = 0; worth != WW_SAMPLE_VOID && i < counts->fault_count; i++)
        add_fault(recorder, watched, &counts->faults[i], tag.origin);
    if (worth == WW_SAMPLE_FAILS)
        add_failure(recorder, watched, result, tag.origin);
    WW_PUSH(&recorder->arena, &watched->idle_analyses, ww_analysis_of(observer));
    ww_recorder_unlock();
}

ww_record_shape *ww_recorder_shape(const ww_launch *launch) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return NULL;
    ww_record_shape *shape = shape_of(recorder, watch_kernel(recorder, launch), launch)->record;
    ww_recorder_unlock();
    return shape;
}

void ww_recorder_forget_shapes(ww_recorder *recorder) {
    for (size_t i = 0; i < recorder->kernel_list.count; i++) {
        watched_kernel *watched = recorder->kernel_list.items[i];
        watched->shapes = (ww_map){0};
        watched->own_profile_count = 0;
        watched->pool = NULL;
    }
    recorder->shape_count = 0;
}

void ww_recorder_forget_program(const ww_program *program) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return;
    for (size_t i = 0; i < recorder->kernel_list.count; i++) {
        watched_kernel *watched = recorder->kernel_list.items[i];
        if (!watched->kernel || watched->kernel->program != program)
            continue;
        while (watched->idle_analyses.count)
            ww_analysis_destroy(watched->idle_analyses.items[--watched->idle_analyses.count]);
        if (watched->options.history)
            ww_cache_history_destroy(watched->options.history);
        ww_map_put(&recorder->arena, &recorder->kernels, (const void *)&watched->kernel,
                   sizeof(void *), NULL);
        watched->kernel = NULL;
    }
    ww_recorder_unlock();
}
