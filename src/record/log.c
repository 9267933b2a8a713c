/* Activities are stored once, and folded steps are found by their pair of activities. */
#include "record/log.h"

enum { MAX_ACTIVITIES = 16384, MAX_FOLDS = 32768, MAX_THREADS = 256 };

/* The cost of a copy is not linear in its size, so sizes four times apart are not summed. */
static uint8_t size_class_of(uint64_t size_bytes) {
    return size_bytes ? (uint8_t)((65 - __builtin_clzll(size_bytes)) / 2) : 0;
}

static const ww_record_activity *activity_of(ww_log *log, ww_record_activity key) {
    ww_record_activity *known = ww_map_get(&log->activities, &key, sizeof key);
    if (!known && log->activities.count >= MAX_ACTIVITIES) {
        key = (ww_record_activity){.flags = key.flags,
                                   .kind = key.kind,
                                   .to = key.to,
                                   .from = key.from,
                                   .size_class = key.size_class};
        known = ww_map_get(&log->activities, &key, sizeof key);
    }
    if (!known) {
        ww_record_activity first = key;
        first.function = ww_record_string(log->writer, key.function);
        known = ww_record_append(log->writer, WW_ENTRY_ACTIVITY, &first, 1);
        ww_map_put(log->arena, &log->activities, &key, sizeof key, known);
    }
    return known;
}

static void add_amounts(ww_record_step *sums, const ww_record_step *more) {
    sums->count++;
    sums->bytes += more->bytes;
    sums->flops += more->flops;
    sums->host_ns += more->host_ns;
    sums->fresh_bytes += more->fresh_bytes;
    /* These may be growing on another thread, and then are not known here. */
    if (more->gpu_ns)
        sums->gpu_ns += more->gpu_ns;
    if (more->call_ns)
        sums->call_ns += more->call_ns;
    if (more->faulted_in_bytes)
        sums->faulted_in_bytes += more->faulted_in_bytes;
    if (more->faulted_out_bytes)
        sums->faulted_out_bytes += more->faulted_out_bytes;
    if (more->resent)
        sums->resent += more->resent;
}

static ww_record_step *fold(ww_log *log, ww_record_step step) {
    const ww_record_activity *key[] = {step.activity, step.after};
    ww_record_step *known = ww_map_get(&log->folds, (const void *)key, sizeof key);
    if (!known && log->folds.count >= MAX_FOLDS) {
        key[1] = step.after = step.activity;
        known = ww_map_get(&log->folds, (const void *)key, sizeof key);
    }
    if (known) {
        add_amounts(known, &step);
        return known;
    }
    known = ww_record_append(log->writer, WW_ENTRY_STEP, &step, 1);
    ww_map_put(log->arena, &log->folds, (const void *)key, sizeof key, known);
    return known;
}

ww_record_step *ww_log_add(ww_log *log, ww_record_activity activity,
                           const ww_record_step *amounts) {
    activity.size_class = size_class_of(amounts->bytes);
    activity.thread %= MAX_THREADS;
    ww_record_step step = *amounts;
    step.activity = activity_of(log, activity);
    step.after = NULL;
    step.count = 1;

    while (log->latest.count <= activity.thread)
        WW_PUSH(log->arena, &log->latest, NULL);
    const ww_record_activity *before = log->latest.items[activity.thread];
    log->latest.items[activity.thread] = step.activity;
    if (log->exact_count < WW_LOG_EXACT_STEPS) {
        log->exact_count++;
        return ww_record_append(log->writer, WW_ENTRY_STEP, &step, 1);
    }
    step.after = before ? before : step.activity;
    return fold(log, step);
}

bool ww_log_repeat(ww_log *log, ww_record_step *step, double host_ns, double call_ns) {
    uint32_t thread = step->activity->thread;
    if (!step->after || thread >= log->latest.count || log->latest.items[thread] != step->after)
        return false;
    log->latest.items[thread] = step->activity;
    step->count++;
    step->host_ns += host_ns;
    step->call_ns += call_ns;
    return true;
}
