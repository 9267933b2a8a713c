/* The observer of a launch. It hands events to the analyses, whose state is per worker, and merges
 * what the workers found when the launch ends. */
#include "analysis/barriers.h"
#include "analysis/cache/caches.h"
#include "analysis/faults.h"
#include "analysis/floats.h"
#include "analysis/race/races.h"
#include "analysis/sampling.h"
#include "analysis/traffic.h"
#include "analysis/trails.h"
#include "analysis/unwritten.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    bool used; /* in this launch */
    ww_tally *tallies;
    ww_traffic_table traffic;
    ww_faults faults;
    ww_trails trails;
    ww_float_watch *float_watches;
    WW_VEC(ww_notes *) quiet_in_block; /* those that hold only for the running block */
} worker_state;

struct ww_analysis {
    ww_observer observer;
    const ww_kernel *kernel;
    ww_analysis_options options;
    worker_state **workers;
    ww_races *races; /* NULL without checks */
    const ww_launch *launch;
    bool was_stopped;
    ww_survey *survey;           /* NULL unless the cache models watch this launch */
    WW_VEC(ww_traffic) textures; /* one for each such instruction */
    ww_site_counts *sites;
    WW_VEC(const ww_traffic *) traffic;
    ww_analysis_result result;
};

ww_analysis *ww_analysis_of(ww_observer *observer) {
    return (ww_analysis *)observer;
}

static worker_state *join(ww_analysis *analysis, unsigned worker) {
    size_t tally_bytes = ww_kernel_tally_count(analysis->kernel) * sizeof(ww_tally);
    worker_state *state = analysis->workers[worker];
    if (!state) {
        state = analysis->workers[worker] = ww_heap_alloc(sizeof *state);
        state->tallies = ww_heap_alloc(tally_bytes);
        state->float_watches =
            ww_heap_alloc((ww_kernel_access_count(analysis->kernel) + 1) * sizeof(ww_float_watch));
        ww_traffic_init(&state->traffic, analysis->kernel, !analysis->options.no_fast_paths);
    }
    if (!state->used) {
        state->used = true;
        state->faults.count = state->quiet_in_block.count = 0;
        memset(state->tallies, 0, tally_bytes);
        ww_traffic_clear(&state->traffic);
    }
    return state;
}

static ww_tally *on_tallies(ww_observer *observer, unsigned worker) {
    return join(ww_analysis_of(observer), worker)->tallies;
}

static worker_state *state_of(ww_observer *observer, const ww_block_view *block) {
    return ww_analysis_of(observer)->workers[block->worker];
}

static void on_access(ww_observer *observer, const ww_block_view *block, const ww_access *access) {
    worker_state *state = state_of(observer, block);
    ww_traffic_count(&state->traffic, block, access);
    if (block->launch->wants_footprint && access->window->region)
        ww_trails_follow(&state->trails, block, access);
    else if (access->notes)
        ww_traffic_quieten(access);
}

/* Whether no checker can find anything in this access to a region for the rest of the launch. */
static bool is_beyond_doubt(const ww_analysis *analysis, const ww_access *access) {
    const ww_region *region = access->window->region;
    return access->spec->kind == WW_ACCESS_LOAD && access->spec->order == WW_ORDER_WEAK &&
           !analysis->launch->wants_footprint && !region->fill && region->kind != WW_REGION_HEAP &&
           region->written.prefix_bytes >= region->size_bytes &&
           (region->kind == WW_REGION_CONSTANT ||
            !ww_races_may_reach(analysis->races, WW_USE_WRITING, region));
}

/* Each block fills its shared memory anew, so this pays only in a loop. */
static void quieten_in_block(worker_state *state, const ww_block_view *view,
                             const ww_access *access) {
    const ww_site *site = &view->launch->kernel->sites.items[access->spec->site];
    if (!access->notes || !access->lanes_key || site->loop_first == site->loop_end)
        return;
    if (!access->notes->quiet_phases)
        WW_PUSH(NULL, &state->quiet_in_block, access->notes);
    ww_traffic_quieten(access);
}

static void check_shared(ww_analysis *analysis, worker_state *state, const ww_block_view *view,
                         const ww_access *access) {
    ww_block *block = ww_block_of(view);
    bool is_isolated =
        analysis->races->traits.of[access->spec->number].isolated && !block->used_barriers;
    if (!is_isolated)
        ww_races_shared_access(analysis->races, view, access, &state->faults);
    bool is_written = analysis->options.no_value_checks ||
                      ww_unwritten_shared_access(&state->faults, block, access);
    if (is_isolated && is_written && !view->shows_all)
        quieten_in_block(state, view, access);
}

static void check_region(ww_analysis *analysis, worker_state *state, const ww_block_view *view,
                         const ww_access *access) {
    ww_block *block = ww_block_of(view);
    bool follows_values = !analysis->options.no_value_checks;
    ww_races_region_access(analysis->races, view, access, &state->faults);
    if (follows_values)
        ww_unwritten_region_access(&state->faults, block, access);
    if (view->launch->wants_footprint)
        ww_trails_follow(&state->trails, view, access);
    if (access->window->region->retired)
        ww_faults_add_freed(&state->faults, view, access);
    if (follows_values && access->spec->kind != WW_ACCESS_LOAD)
        ww_floats_access(&state->faults, state->float_watches, block, access);
}

static void on_checked_access(ww_observer *observer, const ww_block_view *view,
                              const ww_access *access) {
    ww_analysis *analysis = ww_analysis_of(observer);
    worker_state *state = state_of(observer, view);
    ww_block *block = ww_block_of(view);
    ww_traffic_count(&state->traffic, view, access);
    if (access->window->variable)
        check_shared(analysis, state, view, access);
    else if (access->window->region && (block->traced || !is_beyond_doubt(analysis, access)))
        check_region(analysis, state, view, access);
    else if (access->notes)
        ww_traffic_quieten(access);
    if (block->used_barriers)
        ww_barriers_access(&state->faults, block, access);
}

static void on_block_begin(ww_observer *observer, ww_block_view *block) {
    worker_state *state = state_of(observer, block);
    while (state->quiet_in_block.count)
        state->quiet_in_block.items[--state->quiet_in_block.count]->quiet_phases = 0;
    ww_races_block_begin(ww_analysis_of(observer)->races, block);
    if (!ww_analysis_of(observer)->options.no_value_checks)
        ww_unwritten_begin(ww_block_of(block));
}

static void on_block_end(ww_observer *observer, const ww_block_view *block) {
    ww_races_block_end(ww_analysis_of(observer)->races, block);
}

static void on_sync(ww_observer *observer, const ww_block_view *block, const ww_sync *sync) {
    ww_races_sync(ww_analysis_of(observer)->races, block, sync);
}

static void on_step(ww_observer *observer, const ww_block_view *block, const ww_op *op) {
    ww_unwritten_step(&state_of(observer, block)->faults, ww_block_of(block), op);
}

static void on_wait(ww_observer *observer, const ww_block_view *block, const ww_wait *wait) {
    ww_barriers_wait(&state_of(observer, block)->faults, ww_block_of(block), wait);
}

static void on_fault(ww_observer *observer, const ww_block_view *block,
                     const ww_access_fault *seen) {
    ww_fault fault = ww_fault_at(seen->misaligned ? WW_FAULT_MISALIGNED : WW_FAULT_OUT_OF_BOUNDS,
                                 seen->spec->site, block, seen->thread);
    fault.access = seen->spec->kind;
    fault.space = seen->space;
    fault.width_bytes = seen->spec->width_bytes;
    fault.address = seen->address;
    if (seen->nearest)
        fault.nearest = ww_buffer_of(seen->nearest);
    fault.nearest.freed = seen->freed;
    ww_faults_add(&state_of(observer, block)->faults, &fault);
}

static void on_surveyed_begin(ww_observer *observer, ww_block_view *block) {
    ww_analysis *analysis = ww_analysis_of(observer);
    block->replay = ww_survey_enter(analysis->survey, block->index);
    block->shows_all = block->replay != NULL;
    if (analysis->races)
        on_block_begin(observer, block);
}

static void on_surveyed_access(ww_observer *observer, const ww_block_view *block,
                               const ww_access *access) {
    if (block->replay)
        ww_replay_access(block->replay, block, access);
    if (ww_analysis_of(observer)->races)
        on_checked_access(observer, block, access);
    else
        on_access(observer, block, access);
}

static void on_texels(ww_observer *observer, const ww_block_view *block,
                      const ww_texel_access *access) {
    (void)observer;
    ww_replay_texels(block->replay, access);
}

/* A launch that is not surveyed pays nothing for the cache models while it runs. */
static void choose_hooks(ww_analysis *analysis) {
    ww_observer *observer = &analysis->observer;
    observer->access = analysis->survey  ? on_surveyed_access
                       : analysis->races ? on_checked_access
                                         : on_access;
    observer->block_begin = analysis->survey  ? on_surveyed_begin
                            : analysis->races ? on_block_begin
                                              : NULL;
    observer->texels = analysis->survey ? on_texels : NULL;
}

static void list_textures(ww_analysis *analysis) {
    for (uint32_t site = 0; site < analysis->kernel->sites.count; site++) {
        ww_access_kind kind = ww_texel_access_kind(&analysis->kernel->sites.items[site]);
        if (kind != WW_ACCESS_NONE)
            WW_PUSH(NULL, &analysis->textures,
                    (ww_traffic){.site = site, .space = WW_TRAFFIC_TEXTURE, .kind = kind});
    }
}

/* Until a survey says more, a warp is taken to touch one line of words. */
static void count_textures(ww_analysis *analysis) {
    for (size_t i = 0; i < analysis->textures.count; i++) {
        ww_traffic *traffic = &analysis->textures.items[i];
        const ww_site_counts *site = &analysis->sites[traffic->site];
        traffic->requests = WW_MIN(site->warps, site->guarded_threads);
        traffic->cost = traffic->ideal_cost = traffic->requests * WW_LINE_SECTORS;
        traffic->width_bytes = WW_LINE_BYTES / WW_WARP_LANES;
        if (traffic->requests)
            WW_PUSH(NULL, &analysis->traffic, traffic);
    }
}

ww_analysis *ww_analysis_create(const ww_kernel *kernel, const ww_analysis_options *options) {
    ww_analysis *analysis = ww_heap_alloc(sizeof *analysis);
    analysis->observer = (ww_observer){.tallies = on_tallies, .fault = on_fault};
    if (!options->no_checks) {
        analysis->observer.block_end = on_block_end;
        analysis->observer.sync = on_sync;
        analysis->races = ww_races_create(kernel, WW_MAX(options->worker_count, 1));
        analysis->observer.step = on_step;
        analysis->observer.wait = on_wait;
    }
    analysis->kernel = kernel;
    analysis->options = *options;
    analysis->options.worker_count = WW_MAX(options->worker_count, 1);
    analysis->workers = ww_heap_alloc(analysis->options.worker_count * sizeof(worker_state *));
    analysis->sites = ww_heap_alloc((kernel->sites.count + 1) * sizeof(ww_site_counts));
    if (options->history)
        list_textures(analysis);
    return analysis;
}

void ww_analysis_destroy(ww_analysis *analysis) {
    for (unsigned i = 0; i < analysis->options.worker_count; i++) {
        worker_state *state = analysis->workers[i];
        if (!state)
            continue;
        ww_traffic_release(&state->traffic);
        free(state->faults.items);
        free(state->tallies);
        free(state->float_watches);
        free((void *)state->quiet_in_block.items);
        free(state);
    }
    if (analysis->races)
        ww_races_destroy(analysis->races);
    free(analysis->workers);
    free(analysis->sites);
    free(analysis->traffic.items);
    free(analysis->textures.items);
    free(analysis);
}

ww_observer *ww_analysis_begin(ww_analysis *analysis, const ww_launch *launch) {
    analysis->launch = launch;
    analysis->was_stopped = false;
    analysis->survey =
        analysis->options.history ? ww_caches_begin(analysis->options.history, launch) : NULL;
    choose_hooks(analysis);
    if (analysis->races)
        ww_races_begin(analysis->races, launch);
    for (unsigned i = 0; i < analysis->options.worker_count; i++)
        if (analysis->workers[i])
            analysis->workers[i]->used = false;
    return &analysis->observer;
}

void ww_analysis_footprint(ww_analysis *analysis, ww_footprint *footprint) {
    for (unsigned i = 0; i < analysis->options.worker_count; i++)
        if (analysis->workers[i])
            ww_trails_drain(&analysis->workers[i]->trails, footprint);
    ww_footprint_finish(footprint);
}

void ww_analysis_note_stopped(ww_analysis *analysis) {
    analysis->was_stopped = true;
}

static void merge_tally(ww_tally *into, const ww_tally *from) {
    ww_tally sum =
        from->divergent_warps && (!into->divergent_warps || from->sample_block < into->sample_block)
            ? *from
            : *into;
    sum.warps = into->warps + from->warps;
    sum.threads = into->threads + from->threads;
    sum.rounds = into->rounds + from->rounds;
    sum.most_steps = WW_MAX(into->most_steps, from->most_steps);
    sum.divergent_warps = into->divergent_warps + from->divergent_warps;
    *into = sum;
}

static worker_state *merge_workers(ww_analysis *analysis) {
    worker_state *total = NULL;
    for (unsigned i = 0; i < analysis->options.worker_count; i++) {
        worker_state *state = analysis->workers[i];
        if (!state || !state->used)
            continue;
        ww_traffic_settle(&state->traffic);
        if (!total) {
            total = state;
            continue;
        }
        for (uint32_t t = 0; t < ww_kernel_tally_count(analysis->kernel); t++)
            merge_tally(&total->tallies[t], &state->tallies[t]);
        ww_traffic_merge(&total->traffic, &state->traffic);
        for (size_t f = 0; f < state->faults.count; f++)
            ww_faults_add(&total->faults, &state->faults.items[f]);
    }
    return total ? total : join(analysis, 0);
}

static ww_site_counts counts_of(const ww_kernel *kernel, const ww_tally *tallies, uint32_t site) {
    const ww_tally *tally = &tallies[ww_kernel_tally_of(kernel, site, false)];
    ww_site_counts counts = {.warps = tally->warps,
                             .threads = tally->threads,
                             .rounds = tally->rounds,
                             .guarded_threads =
                                 tallies[ww_kernel_tally_of(kernel, site, true)].threads};
    if (kernel->sites.items[site].conditional) {
        counts.divergent_warps = tally->divergent_warps;
        counts.sample_block = tally->sample_block;
        counts.sample_warp = tally->sample_warp;
        counts.sample_lanes = tally->sample_lanes;
        counts.sample_taken = tally->sample_taken;
    }
    return counts;
}

const ww_analysis_result *ww_analysis_end(ww_analysis *analysis) {
    worker_state *total = merge_workers(analysis);
    if (analysis->races)
        ww_races_end(analysis->races);
    for (uint32_t site = 0; site < analysis->kernel->sites.count; site++)
        analysis->sites[site] = counts_of(analysis->kernel, total->tallies, site);
    ww_traffic_sort(&total->traffic);
    analysis->traffic.count = 0;
    for (size_t i = 0; i < total->traffic.used.count; i++)
        WW_PUSH(NULL, &analysis->traffic, ww_traffic_at(&total->traffic, i));
    const ww_block_sample *sample = analysis->launch->sample;
    if (sample || analysis->was_stopped)
        ww_sample_scale(analysis->launch, sample ? sample->started : analysis->sites[0].rounds,
                        analysis->sites, (ww_traffic *const *)analysis->traffic.items,
                        analysis->traffic.count);
    count_textures(analysis);
    analysis->result = (ww_analysis_result){analysis->sites,     analysis->traffic.items,
                                            total->faults.items, analysis->traffic.count,
                                            total->faults.count, total->tallies[0].most_steps};
    if (analysis->options.history)
        ww_caches_end(analysis->options.history, analysis->launch, analysis->survey,
                      &analysis->result);
    return &analysis->result;
}
