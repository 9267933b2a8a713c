/* Which launches run, and which of their blocks. Both follow from counts, so a run repeats; a clock
 * only gives up on blocks that do not end.
 *
 * The launches of a shape all run until they have used an allowance of work. After that the gaps
 * between those that run grow: fast while the arguments stay the same, slowly when they change. One
 * that runs is counted for itself and the gap before it; one that does not lasts as long as the
 * latest that did.
 *
 * A sample begins with some of the blocks that the cache models watch. What they did tells whether
 * the whole grid is cheap enough to run, and else how many blocks make the mean precise. */
#include "analysis/cache/plan.h"
#include "analysis/sample_traits.h"
#include "analysis/sampling.h"
#include "base/bits.h"
#include "base/clock.h"
#include "base/map.h"
#include "capture/cudart/quick/quick.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Work is in warp instructions, as if every warp of a block took each of its steps. */
enum {
    BLOCK_WORK = 100, /* what starting one costs the emulator */
    LAUNCH_WORK = 2000,
    WHOLE_WORK = 5 << 18,
    SAMPLE_WORK = 1 << 17,
    UNEVEN_SAMPLE_WORK = 1 << 22,
    ALLOWANCE_WORK = 1 << 22,
    HEAVY_WORK = 1 << 24 /* a sample stays near this, though the cache models see less */
};
enum {
    MOST_BLOCKS = WHOLE_WORK / BLOCK_WORK,
    EVEN_BLOCKS = 96,
    UNEVEN_SHARE = 16,
    EARLY_LAUNCHES = 16
};
enum { SAME_GROWTH = 8, CHANGED_GAP_SHARE = 4, FOLLOWED_WORDS = 64 };

/* One block may take hours. After a kernel has shown that, it gets less of our patience. */
enum { PATIENCE_SECONDS = 15, SHORT_PATIENCE_SECONDS = 1, LEAST_GROUPS = 2 };

/* The standard error that is sought, as a share of the mean. */
#define PRECISION 0.015

typedef struct {
    ww_sample_traits traits;
    uint64_t written_words; /* a bit for each 8 bytes of parameters that led to a store */
    bool was_watched, was_too_slow;
} known_kernel;

typedef struct {
    known_kernel *kernel;
    uint64_t launches, last_run; /* the second is a launch's number, from 1 */
    uint64_t arguments;          /* a hash of that one's */
    double work;
    bool has_ended, runs_whole, is_heavy;
    ww_record_time time;
    uint64_t warp_instructions;
} known_shape;

typedef struct {
    ww_block_sample sample; /* first, so that a launch leads here */
    const ww_launch *launch;
    known_shape *shape;
    uint64_t weight;
} quick_launch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ww_arena arena;
static ww_map kernels, shapes;

static known_kernel *kernel_of(const ww_kernel *code) {
    known_kernel *kernel = ww_map_get(&kernels, (const void *)&code->entry, sizeof(void *));
    if (!kernel) {
        kernel = WW_NEW(&arena, known_kernel, 1);
        kernel->traits = ww_sample_traits_of(code);
        ww_map_put(&arena, &kernels, (const void *)&code->entry, sizeof(void *), kernel);
    }
    return kernel;
}

/* Launches are counted afresh in each record's window. */
static known_shape *shape_of(const ww_launch *launch) {
    const ww_launch_context *context = launch->context;
    const uint64_t key[] = {(uintptr_t)launch->kernel, ww_hash(&launch->grid, sizeof launch->grid),
                            ww_hash(&launch->block, sizeof launch->block),
                            launch->dynamic_shared_bytes, context->tag.window};
    known_shape *shape = ww_map_get(&shapes, key, sizeof key);
    if (!shape) {
        ww_map_put(&arena, &shapes, key, sizeof key, shape = WW_NEW(&arena, known_shape, 1));
        shape->kernel = kernel_of(launch->kernel);
    }
    return shape;
}

static bool is_due(const known_shape *shape, uint64_t arguments) {
    if (shape->is_heavy)
        return arguments != shape->arguments && shape->launches >= SAME_GROWTH * shape->last_run;
    if (!shape->has_ended || shape->work < ALLOWANCE_WORK || shape->launches <= 2)
        return true;
    if (arguments == shape->arguments)
        return shape->launches >= SAME_GROWTH * shape->last_run;
    return shape->launches <= EARLY_LAUNCHES ||
           shape->launches > shape->last_run + shape->last_run / CHANGED_GAP_SHARE;
}

static double work_of(const ww_launch *launch, const ww_block_sample *sample) {
    double warps = (double)ww_divide_up(ww_dim3_volume(launch->block), WW_WARP_LANES);
    return sample->steps * warps + (double)sample->started * BLOCK_WORK;
}

/* The blocks of as many of the plan's groups as `most` blocks allow, and of two at least. */
static uint64_t planned_blocks(const ww_launch *launch, double most) {
    ww_block_plan plan = ww_plan_blocks(launch->grid, launch->block);
    uint64_t count = 0;
    for (unsigned group = 0; count < plan.count; group++) {
        uint64_t with_group = count;
        for (uint32_t i = 0; i < plan.count; i++)
            with_group += plan.groups[i] == group;
        if (group >= LEAST_GROUPS && (double)with_group > most)
            break;
        count = with_group;
    }
    return count;
}

static uint64_t blocks_wanted(const ww_launch *launch, const ww_block_sample *sample) {
    double total = (double)ww_dim3_volume(launch->grid), count = (double)sample->started;
    double block_work = work_of(launch, sample) / count, mean = fmax(sample->steps / count, 1);
    if (total * block_work <= WHOLE_WORK)
        return (uint64_t)total;
    double variance = fmax(sample->squared_steps / count / (mean * mean) - 1, 0);
    double precise = variance / (PRECISION * PRECISION);
    double affordable = fmax(total / UNEVEN_SHARE, UNEVEN_SAMPLE_WORK / block_work);
    double wanted = fmax(fmin(SAMPLE_WORK / block_work, EVEN_BLOCKS), fmin(precise, affordable));
    double most = fmin(fmin(HEAVY_WORK / block_work, total), MOST_BLOCKS);
    uint64_t planned = planned_blocks(launch, most);
    return planned > sample->started ? planned : (uint64_t)fmin(wanted, most);
}

/* Less than an eighth more would change little. */
static void grow(ww_block_sample *sample) {
    const ww_launch *launch = ((quick_launch *)sample)->launch;
    uint64_t wanted = blocks_wanted(launch, sample);
    if (wanted <= sample->count ||
        (wanted > WW_MAX_PLANNED_BLOCKS && wanted < ww_dim3_volume(launch->grid) &&
         wanted < sample->count + sample->count / 8))
        return;
    sample->count = wanted;
    if (!sample->blocks)
        return;
    free((void *)sample->blocks);
    uint64_t *blocks = ww_heap_alloc(WW_MAX(wanted, WW_MAX_PLANNED_BLOCKS) * sizeof *blocks);
    ww_sample_list(launch, blocks, wanted);
    sample->blocks = blocks;
}

static ww_block_sample first_blocks(const ww_launch *launch, const known_shape *shape) {
    if (shape->runs_whole || launch->cooperative)
        return (ww_block_sample){.count = ww_dim3_volume(launch->grid)};
    if (shape->kernel->traits.coordinates)
        return ww_sample_from_start(launch);
    uint64_t *blocks = ww_heap_alloc(WW_MAX_PLANNED_BLOCKS * sizeof *blocks);
    ww_sample_list(launch, blocks, 0);
    return (ww_block_sample){.blocks = blocks, .count = planned_blocks(launch, 0)};
}

void ww_quick_prepare(ww_launch *launch) {
    if (!ww_is_quick() || launch->from_device)
        return;
    uint64_t arguments = ww_hash(launch->parameters, launch->kernel->parameter_bytes);
    pthread_mutex_lock(&lock);
    known_shape *shape = shape_of(launch);
    shape->launches++;
    if (!shape->kernel->traits.launches) {
        quick_launch *made = ww_heap_alloc(sizeof *made);
        *made = (quick_launch){.launch = launch, .shape = shape};
        if (is_due(shape, arguments)) {
            made->sample = first_blocks(launch, shape);
            made->sample.grow = grow;
            made->weight = shape->launches - shape->last_run;
            shape->last_run = shape->launches;
            shape->arguments = arguments;
            launch->wants_footprint = true;
        }
        uint64_t seconds = shape->kernel->was_too_slow ? SHORT_PATIENCE_SECONDS : PATIENCE_SECONDS;
        made->sample.enough_at_ns = UINT64_MAX;
        made->sample.stop_at_ns = ww_clock_ns() + seconds * 1000000000;
        made->sample.is_for_real = true;
        made->sample.may_fail = shape->kernel->traits.is_steered && ww_quick_is_invalid();
        launch->sample = &made->sample;
    }
    pthread_mutex_unlock(&lock);
}

static size_t word_count_of(const ww_launch *launch) {
    return WW_MIN(launch->kernel->parameter_bytes / sizeof(uint64_t), FOLLOWED_WORDS);
}

static uint64_t word_at(const ww_launch *launch, size_t index) {
    uint64_t word;
    memcpy(&word, (const char *)launch->parameters + index * sizeof word, sizeof word);
    return word;
}

static uint64_t words_written(const ww_launch *launch, const ww_footprint *footprint) {
    uint64_t words = 0;
    for (size_t i = 0; i < footprint->count; i++) {
        const ww_touch *touch = &footprint->items[i];
        for (size_t k = 0; touch->kind != WW_ACCESS_LOAD && k < word_count_of(launch); k++)
            if (word_at(launch, k) - touch->region.address < touch->region.size_bytes)
                words |= 1ULL << k;
    }
    return words;
}

/* Without a footprint, whatever its parameters point into may have been read. */
static bool read_stale(const ww_launch *launch, const ww_footprint *footprint) {
    bool stale = false;
    for (size_t i = 0; footprint && i < footprint->count; i++)
        stale |= footprint->items[i].kind == WW_ACCESS_LOAD &&
                 ww_quick_is_stale(footprint->items[i].region.address);
    for (size_t i = 0; !footprint && i < word_count_of(launch); i++)
        stale |= ww_quick_is_stale(word_at(launch, i));
    return stale;
}

static void spoil_outputs(const ww_launch *launch, const ww_footprint *footprint, uint64_t words) {
    ww_quick_invalidate();
    for (size_t i = 0; footprint && i < footprint->count; i++)
        if (footprint->items[i].kind != WW_ACCESS_LOAD)
            ww_quick_spoil(footprint->items[i].region.address);
    for (size_t i = 0; i < word_count_of(launch); i++)
        if (words >> i & 1)
            ww_quick_spoil(word_at(launch, i));
}

/* The first and last blocks mark its ends. Bytes that about fill them are taken to do so. */
static void scale_footprint(ww_footprint *footprint, double factor) {
    for (ww_touch *touch = footprint->items; touch < footprint->items + footprint->count; touch++) {
        uint64_t span_bytes = touch->hull.end - touch->hull.first;
        double moved_bytes = (double)touch->moved_bytes * factor;
        bool fills = fabs(moved_bytes - (double)span_bytes) < 0.1 * (double)span_bytes;
        touch->moved_bytes = fills ? span_bytes : (uint64_t)moved_bytes;
    }
}

static bool is_late(const quick_launch *ended) {
    return ww_clock_ns() > ended->sample.stop_at_ns;
}

/* Returns the words of its parameters that may lead to stores. */
static uint64_t learn(const quick_launch *ended, const ww_footprint *footprint,
                      const ww_quick_worth *worth, bool is_whole) {
    known_shape *shape = ended->shape;
    known_kernel *kernel = shape->kernel;
    pthread_mutex_lock(&lock);
    if (ended->sample.count) {
        shape->work += LAUNCH_WORK + work_of(ended->launch, &ended->sample);
        shape->has_ended = true;
        shape->is_heavy = is_late(ended) || 2 * work_of(ended->launch, &ended->sample) > HEAVY_WORK;
        kernel->was_too_slow |= is_late(ended);
        shape->runs_whole = is_whole && work_of(ended->launch, &ended->sample) <= WHOLE_WORK;
        shape->time = worth->time;
        shape->warp_instructions = worth->warp_instructions;
    }
    kernel->was_watched |= footprint != NULL;
    kernel->written_words |= footprint ? words_written(ended->launch, footprint) : 0;
    uint64_t words = kernel->was_watched ? kernel->written_words : UINT64_MAX;
    pthread_mutex_unlock(&lock);
    return words;
}

static bool is_failure(ww_launch_status status) {
    return status != WW_LAUNCH_DONE && status != WW_LAUNCH_SKIPPED && status != WW_LAUNCH_STOPPED &&
           status != WW_LAUNCH_UNSUPPORTED;
}

static ww_quick_worth judge(const quick_launch *ended, ww_launch_status status, bool stale) {
    bool is_steered = ended->shape->kernel->traits.is_steered;
    pthread_mutex_lock(&lock);
    ww_quick_worth worth = {.weight = ended->weight,
                            .time = ended->shape->time,
                            .warp_instructions = ended->shape->warp_instructions,
                            .steered_by_stale = is_steered && stale,
                            .is_doubtful = is_steered && (stale || ww_quick_host_is_stale())};
    pthread_mutex_unlock(&lock);
    if (ended->sample.starved)
        worth.why_void = "its blocks wait for others that --quick leaves out";
    else if (status == WW_LAUNCH_STOPPED && is_late(ended))
        worth.why_void = "even a few of its blocks take too long to emulate; try a smaller input";
    else if (ended->sample.may_fail && is_failure(status))
        worth.why_void = "it failed, perhaps only on data that --quick left invalid";
    return worth;
}

ww_recorded_launch ww_quick_end(const ww_launch *launch, ww_observer *observer,
                                const ww_launch_result *result, ww_footprint *footprint,
                                ww_launch_status *status) {
    quick_launch *ended = (quick_launch *)launch->sample;
    const ww_launch_context *context = launch->context;
    uint64_t total = ww_dim3_volume(launch->grid), started = ended->sample.started;
    bool stale = started && read_stale(launch, footprint);
    ww_quick_worth worth = judge(ended, result->status, stale);
    ww_recorded_launch recorded =
        ww_recorder_quick_end(launch, observer, result, context->tag, &worth);
    bool is_whole = started == total && !worth.why_void;
    uint64_t words = learn(ended, footprint, &worth, is_whole);
    if (result->status != WW_LAUNCH_SKIPPED && (stale || !is_whole))
        spoil_outputs(launch, footprint, words);
    if (footprint && started && started < total)
        scale_footprint(footprint, (double)total / (double)started);
    if (started)
        ww_quick_note_kernel_run();
    *status = worth.why_void ? WW_LAUNCH_DONE : result->status;
    free((void *)ended->sample.blocks);
    free(ended);
    return recorded;
}
