/* Host calls: their counts, and their steps in the log. */
#include "capture/recorder_state.h"

static ww_record_call *call_of(ww_recorder *recorder, uint32_t origin, const char *function,
                               const char *error) {
    ww_record_call key = {.function = function,
                          .error = ww_record_string(recorder->writer, error),
                          .origin = ww_recorder_frames_of(recorder, origin)};
    ww_record_call *call = ww_map_get(&recorder->calls, &key, sizeof key);
    if (!call) {
        ww_record_call first = key;
        first.function = ww_record_string(recorder->writer, function);
        call = ww_record_append(recorder->writer, WW_ENTRY_CALL, &first, 1);
        ww_map_put(&recorder->arena, &recorder->calls, &key, sizeof key, call);
    }
    return call;
}

void ww_recorder_call(uint32_t origin, const char *function, uint64_t bytes, const char *error) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    ww_record_call *call = call_of(recorder, origin, function, error);
    call->count++;
    call->bytes += bytes;
    ww_recorder_unlock();
}

static uint32_t thread_number(ww_recorder *recorder) {
    static _Thread_local uint32_t number; /* from 1 */
    if (!number)
        number = ++recorder->thread_count;
    return number - 1;
}

static ww_record_activity outside_activity;
static ww_record_step outside_step = {.activity = &outside_activity};

bool ww_recorder_step_is_outside(const ww_record_step *step) {
    return step == &outside_step;
}

ww_record_step *ww_recorder_step(uint32_t origin, ww_record_activity activity,
                                 const ww_record_step *amounts) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return NULL;
    if (!ww_recorder_is_inside(recorder)) {
        recorder->window.has_gap |= activity.kind <= WW_DOES_GRAPH;
        ww_recorder_unlock();
        return &outside_step;
    }
    activity.flags |= recorder->window.has_gap ? WW_AFTER_GAP : 0;
    recorder->window.has_gap = false;
    recorder->log.writer = recorder->writer;
    recorder->log.arena = &recorder->arena;
    activity.origin = ww_recorder_frames_of(recorder, origin);
    activity.range = ww_recorder_range_of(recorder, ww_recorder_present_range(recorder));
    activity.thread = thread_number(recorder);
    ww_record_step *step = ww_log_add(&recorder->log, activity, amounts);
    ww_recorder_unlock();
    return step;
}

bool ww_recorder_repeat(uint32_t origin, const char *function, ww_repeatable *last, double host_ns,
                        double call_ns) {
    ww_recorder *recorder = last->step ? ww_recorder_lock() : NULL;
    if (!recorder)
        return false;
    const ww_record_activity *is = last->step->activity;
    bool repeats =
        is->origin == ww_recorder_frames_of(recorder, origin) &&
        is->range == ww_recorder_range_of(recorder, ww_recorder_present_range(recorder)) &&
        ww_recorder_is_inside(recorder) && !recorder->window.has_gap &&
        ww_log_repeat(&recorder->log, last->step, host_ns, call_ns);
    if (repeats) {
        last->call = last->call ?: call_of(recorder, origin, function, NULL);
        last->call->count++;
    }
    ww_recorder_unlock();
    return repeats;
}

const ww_record_touch *ww_recorder_touches(const ww_record_touch *touches, size_t count) {
    ww_recorder *recorder = ww_recorder_lock();
    if (!recorder)
        return NULL;
    /* No entry is empty, so touching nothing is one touch of no bytes. */
    ww_record_touch *copy = WW_NEW(&recorder->arena, ww_record_touch, count + 1);
    for (size_t i = 0; i < count; i++) {
        copy[i] = touches[i];
        copy[i].origin = ww_recorder_frames_of(recorder, (uintptr_t)touches[i].origin);
    }
    copy = ww_record_append(recorder->writer, WW_ENTRY_TOUCH, copy, count ? count : 1);
    ww_recorder_unlock();
    return copy;
}
