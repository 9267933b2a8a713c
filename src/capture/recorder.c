/* The recorder's state and its lock, and the entries that are only counted: problems and library
 * work. The program's errno is the same after the lock is released as before it was taken. */
#include "capture/recorder_state.h"

#include "base/demangle.h"
#include "record/losses.h"

#include <errno.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_PROBLEMS = 256, MAX_LIBRARY_SHAPES = 4096 };

/* Set once, before there is anything to record. */
static ww_arena settings_arena;
static ww_recorder_options settings;
static regex_t kernel_pattern;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ww_recorder state;
static const char *gpu_name;
static ww_gpu gpu;
static bool gpu_is_loaded, unwritable;
static int saved_errno;

/* Another thread may have been changing the state, so it is abandoned and not freed. */
static void start_afresh_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    state = (ww_recorder){0};
    ww_recorder_drop_pushed_ranges();
}

/* The abort that follows is ours, and no launch can be wound up without memory. */
static void tell_of_no_memory(void) {
    (void)signal(SIGABRT, SIG_DFL);
    ww_loss_leave(settings.directory, WW_LOST_MEMORY, ENOMEM);
}

void ww_recorder_start(const ww_recorder_options *options) {
    settings = *options;
    if (options->directory)
        settings.directory = ww_arena_strdup(&settings_arena, options->directory);
    pthread_atfork(NULL, NULL, start_afresh_in_child);
    ww_when_out_of_memory = tell_of_no_memory;
    if (options->kernel_pattern &&
        regcomp(&kernel_pattern, options->kernel_pattern, REG_EXTENDED | REG_NOSUB) != 0) {
        settings.kernel_pattern = NULL;
        ww_recorder_problem(WW_RECORDER_UNSUPPORTED, "`%s` is not a regular expression",
                            options->kernel_pattern);
    }
}

const ww_window_options *ww_recorder_window_options(void) {
    return &settings.window;
}

bool ww_recorder_analyses(void) {
    return settings.directory && settings.analyse;
}

bool ww_recorder_selects(const char *mangled_kernel_name) {
    if (!ww_recorder_analyses() || !settings.kernel_pattern)
        return ww_recorder_analyses();
    ww_arena arena = {0};
    const char *name = ww_demangle_function(&arena, mangled_kernel_name);
    bool selected = regexec(&kernel_pattern, name, 0, NULL, 0) == 0;
    ww_arena_release(&arena);
    return selected;
}

static void open_record(void) {
    ww_error err;
    state.options = &settings;
    state.writer = ww_record_writer_create(settings.directory, &err);
    unwritable = !state.writer;
    if (unwritable) {
        fprintf(stderr, "warpwise: %s\n", err.message);
        return;
    }
    ww_record_writer_process(state.writer)->gpu = ww_record_string(state.writer, gpu_name);
    ww_record_writer_process(state.writer)->is_quick = settings.is_quick;
}

ww_recorder *ww_recorder_lock(void) {
    if (!settings.directory)
        return NULL;
    pthread_mutex_lock(&lock);
    saved_errno = errno;
    if (!state.writer && !unwritable)
        open_record();
    state.gpu = gpu_is_loaded ? &gpu : NULL;
    if (state.writer)
        return &state;
    ww_recorder_unlock();
    return NULL;
}

void ww_recorder_unlock(void) {
    errno = saved_errno;
    pthread_mutex_unlock(&lock);
}

void ww_recorder_gpu(const char *name) {
    pthread_mutex_lock(&lock);
    ww_error ignored;
    gpu_name = ww_arena_strdup(&settings_arena, name);
    gpu_is_loaded = ww_gpu_load(name, &gpu, &ignored);
    if (state.writer)
        ww_record_writer_process(state.writer)->gpu = ww_record_string(state.writer, name);
    pthread_mutex_unlock(&lock);
}

ww_caches *ww_recorder_caches(ww_recorder *recorder) {
    if (!recorder->caches && recorder->gpu)
        recorder->caches = ww_caches_create(recorder->gpu);
    return recorder->caches;
}

void ww_recorder_pass(const ww_region *region, uint64_t address, uint64_t span_bytes,
                      uint64_t bytes, ww_cache_pass how) {
    ww_recorder *recorder = region && ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    if (ww_recorder_caches(recorder))
        ww_caches_pass(recorder->caches, region,
                       (ww_l2_range){address, address + span_bytes, (double)bytes, 0}, how);
    ww_recorder_unlock();
}

static void count_problem(ww_recorder *recorder, ww_record_problem_kind kind, const char *message,
                          uint32_t origin) {
    static const char *const OTHERS[] = {
        [WW_RECORD_UNSUPPORTED] = "more is unsupported than can be listed",
        [WW_RECORD_CUT_SHORT] = "the program was stopped",
        [WW_RECORD_BAD_RANGE] = "more calls overran their buffers than can be listed",
        [WW_RECORD_REMARK] = "there were more remarks than can be listed"};
    if (recorder->problems.count >= MAX_PROBLEMS &&
        !ww_map_get(&recorder->problems, message, strlen(message)))
        message = OTHERS[kind];
    ww_record_problem *problem = ww_map_get(&recorder->problems, message, strlen(message));
    if (!problem) {
        ww_record_problem first = {.message = ww_record_string(recorder->writer, message),
                                   .origin = ww_recorder_frames_of(recorder, origin),
                                   .kind = kind};
        problem = ww_record_append(recorder->writer, WW_ENTRY_PROBLEM, &first, 1);
        ww_map_put(&recorder->arena, &recorder->problems, message, strlen(message), problem);
    }
    problem->count++;
}

void ww_recorder_problem_at(uint32_t origin, ww_recorder_problem_kind kind, const char *message) {
    static const ww_record_problem_kind KINDS[] = {[WW_RECORDER_UNSUPPORTED] =
                                                       WW_RECORD_UNSUPPORTED,
                                                   [WW_RECORDER_CUT_SHORT] = WW_RECORD_CUT_SHORT,
                                                   [WW_RECORDER_BAD_RANGE] = WW_RECORD_BAD_RANGE,
                                                   [WW_RECORDER_REMARK] = WW_RECORD_REMARK};
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder) {
        fprintf(stderr, "warpwise: %s\n", message);
        return;
    }
    count_problem(recorder, KINDS[kind], message, origin);
    ww_recorder_unlock();
}

void ww_recorder_problem(ww_recorder_problem_kind kind, const char *format, ...) {
    ww_error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    ww_recorder_problem_at(ww_recorder_origin(), kind, text.message);
}

static ww_record_library_work *library_work_of(ww_recorder *recorder, const char *library,
                                               const char *function, const char *shape) {
    char key[512];
    snprintf(key, sizeof key, "%s %s", function, shape);
    if (recorder->library_work.count >= MAX_LIBRARY_SHAPES &&
        !ww_map_get(&recorder->library_work, key, strlen(key))) {
        shape = "other shapes";
        snprintf(key, sizeof key, "%s %s", function, shape);
    }
    ww_record_library_work *work = ww_map_get(&recorder->library_work, key, strlen(key));
    if (!work) {
        ww_record_library_work first = {.library = ww_record_string(recorder->writer, library),
                                        .function = ww_record_string(recorder->writer, function),
                                        .shape = ww_record_string(recorder->writer, shape)};
        work = ww_record_append(recorder->writer, WW_ENTRY_LIBRARY_WORK, &first, 1);
        ww_map_put(&recorder->arena, &recorder->library_work, key, strlen(key), work);
    }
    return work;
}

void ww_recorder_library_work(const char *library, const char *function, const char *shape,
                              uint64_t flops, uint64_t bytes) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    if (!ww_recorder_is_inside(recorder)) {
        ww_recorder_unlock();
        return;
    }
    ww_record_library_work *work = library_work_of(recorder, library, function, shape ? shape : "");
    work->calls++;
    work->flops += flops;
    work->bytes += bytes;
    ww_record_range *range = ww_recorder_range_of(recorder, ww_recorder_present_range(recorder));
    for (; range; range = range->parent)
        range->library_calls++;
    ww_recorder_unlock();
}
