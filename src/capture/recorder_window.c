/* The window: the part of the run that is analysed. What lies outside it runs unwatched, and leaves
 * only its failures and the number of its launches.
 *
 * A program that calls cudaProfilerStart before any cudaProfilerStop means what follows, but that
 * is known only then. So the record notes where its window began, and the reader leaves out the
 * counts and steps before that. */
#include "capture/recorder_state.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_DECLARED = 1 << 14 };

typedef struct {
    ww_record_declared *record;
    bool is_selected; /* by --kernel */
} declared_kernel;

static atomic_bool profiler_was_called;

static bool is_in_range(const ww_recorder *recorder, const char *name) {
    const ww_record_range *range =
        ww_recorder_range_of(recorder, ww_recorder_present_range(recorder));
    while (range && strcmp(range->name, name) != 0)
        range = range->parent;
    for (size_t i = 0; !range && i < recorder->started_ranges.count; i++)
        if (!strcmp(ww_recorder_range_of(recorder, recorder->started_ranges.items[i].range)->name,
                    name))
            return true;
    return range != NULL;
}

/* Leaving aside --launch-skip, which counts the launches that pass this. */
static bool is_open(const ww_recorder *recorder) {
    const char *range = recorder->options->window.range;
    return !recorder->window.is_paused && (!range || is_in_range(recorder, range));
}

bool ww_recorder_is_inside(const ww_recorder *recorder) {
    uint64_t skip = recorder->options->window.launch_skip;
    return (!skip || recorder->window.launches > skip) && is_open(recorder);
}

static declared_kernel *declare(ww_recorder *recorder, const char *name) {
    declared_kernel *kernel = ww_map_get(&recorder->window.declared, name, strlen(name));
    if (kernel)
        return kernel;
    kernel = WW_NEW(&recorder->arena, declared_kernel, 1);
    ww_record_declared record = {.name = ww_record_string(recorder->writer, name)};
    kernel->record = ww_record_append(recorder->writer, WW_ENTRY_DECLARED, &record, 1);
    kernel->is_selected = !ww_recorder_analyses() || ww_recorder_selects(name);
    ww_map_put(&recorder->arena, &recorder->window.declared, name, strlen(name), kernel);
    return kernel;
}

void ww_recorder_declare(const char *name) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    if (recorder->window.declared.count < MAX_DECLARED)
        declare(recorder, name);
    ww_recorder_unlock();
}

ww_admission ww_recorder_admit(const char *name) {
    const ww_window_options *options = ww_recorder_window_options();
    if (!options->range && !options->launch_skip && !options->launch_limit && !profiler_was_called)
        return WW_INSIDE_WINDOW;
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return WW_INSIDE_WINDOW;
    ww_admission admission = WW_PAST_LIMIT;
    if (!options->launch_limit ||
        recorder->window.launches < (uint64_t)options->launch_skip + options->launch_limit) {
        declared_kernel *kernel = name ? declare(recorder, name) : NULL;
        recorder->window.launches += (!kernel || kernel->is_selected) && is_open(recorder);
        admission = ww_recorder_is_inside(recorder) ? WW_INSIDE_WINDOW : WW_OUTSIDE_WINDOW;
        if (kernel && admission == WW_OUTSIDE_WINDOW)
            kernel->record->outside_launches++;
    }
    ww_recorder_unlock();
    return admission;
}

bool ww_recorder_profiler_would_restart(void) {
    return !profiler_was_called && !ww_recorder_window_options()->ignores_profiler &&
           ww_recorder_analyses();
}

static void restart(ww_recorder *recorder) {
    ww_record_writer_process(recorder->writer)->window_start_bytes =
        ww_record_writer_bytes(recorder->writer);
    ww_recorder_forget_shapes(recorder);
    recorder->log.folds = recorder->library_work = (ww_map){0};
    recorder->log.exact_count = recorder->log.latest.count = 0;
    recorder->window.launches = 0;
    recorder->window.restarts++;
}

void ww_recorder_profile(bool on) {
    bool counts = ww_recorder_analyses() && !ww_recorder_window_options()->ignores_profiler;
    ww_recorder *recorder = counts ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    if (!atomic_exchange(&profiler_was_called, true) && on)
        restart(recorder);
    ww_record_writer_process(recorder->writer)->used_profiler = true;
    recorder->window.is_paused = !on;
    ww_recorder_unlock();
}

void ww_recorder_invalidate(void) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return;
    ww_record_writer_process(recorder->writer)->left_work_out = true;
    ww_recorder_unlock();
}
