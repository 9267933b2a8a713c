/* NVTX ranges. A range is known by its name and the range around it, so a loop that opens the same
 * one again only adds to its totals. */
#include "capture/recorder_state.h"

#include "base/bits.h"

#include <stdio.h>
#include <string.h>

enum { MAX_RANGES = 4096, MAX_DEPTH = 32, MAX_STARTED = 1024, MAX_NAME_BYTES = 256 };

/* Ranges deeper than MAX_DEPTH have a level, and add to the deepest one that is kept. */
static _Thread_local uint32_t pushed[MAX_DEPTH];
static _Thread_local int pushed_count;

void ww_recorder_drop_pushed_ranges(void) {
    memset(pushed, 0, sizeof pushed);
}

ww_record_range *ww_recorder_range_of(const ww_recorder *recorder, uint32_t range) {
    return range && range <= recorder->ranges.count ? recorder->ranges.items[range - 1] : NULL;
}

uint32_t ww_recorder_present_range(const ww_recorder *recorder) {
    if (pushed_count)
        return pushed[WW_MIN(pushed_count, MAX_DEPTH) - 1];
    size_t started = recorder->started_ranges.count;
    return started ? recorder->started_ranges.items[started - 1].range : 0;
}

static uint32_t enter(ww_recorder *recorder, uint32_t parent, const char *name, bool mark) {
    char key[MAX_NAME_BYTES + 16];
    name = name ? name : "";
    snprintf(key, sizeof key, "%u %d %.*s", parent, mark, MAX_NAME_BYTES, name);
    if (recorder->ranges.count >= MAX_RANGES &&
        !ww_map_get(&recorder->range_numbers, key, strlen(key))) {
        name = "(others)";
        snprintf(key, sizeof key, "%u %d %s", parent = 0, mark, name);
    }
    uint32_t *number = ww_map_get(&recorder->range_numbers, key, strlen(key));
    if (!number) {
        ww_record_range range = {.name = ww_record_string(recorder->writer, name),
                                 .parent = ww_recorder_range_of(recorder, parent),
                                 .mark = mark};
        WW_PUSH(&recorder->arena, &recorder->ranges,
                ww_record_append(recorder->writer, WW_ENTRY_RANGE, &range, 1));
        number = WW_NEW(&recorder->arena, uint32_t, 1);
        *number = (uint32_t)recorder->ranges.count;
        ww_map_put(&recorder->arena, &recorder->range_numbers, key, strlen(key), number);
    }
    recorder->ranges.items[*number - 1]->count++;
    return *number;
}

static uint32_t enter_present(const char *name, bool mark) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return 0;
    uint32_t range = enter(recorder, ww_recorder_present_range(recorder), name, mark);
    ww_recorder_unlock();
    return range;
}

/* The step's range is the thread's present one. */
static void log_range(ww_activity_kind kind) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    double (*take_host_ns)(void) = recorder->options->take_host_ns;
    ww_recorder_unlock();
    ww_recorder_step(0, (ww_record_activity){.kind = kind},
                     &(ww_record_step){.host_ns = take_host_ns ? take_host_ns() : 0});
}

int ww_recorder_range_push(const char *name) {
    if (pushed_count < MAX_DEPTH)
        pushed[pushed_count] = enter_present(name, false);
    pushed_count++;
    log_range(WW_DOES_ENTER_RANGE);
    return pushed_count - 1;
}

int ww_recorder_range_pop(void) {
    if (!pushed_count)
        return -1;
    log_range(WW_DOES_LEAVE_RANGE);
    return --pushed_count;
}

void ww_recorder_mark(const char *name) {
    enter_present(name, true);
}

uint64_t ww_recorder_range_start(const char *name) {
    static uint64_t last_id;
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return id;
    uint32_t range = enter(recorder, 0, name, false);
    if (recorder->started_ranges.count < MAX_STARTED)
        WW_PUSH(&recorder->arena, &recorder->started_ranges, (ww_started_range){id, range});
    ww_recorder_unlock();
    return id;
}

void ww_recorder_range_end(uint64_t id) {
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (!recorder)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < recorder->started_ranges.count; i++)
        if (recorder->started_ranges.items[i].id != id)
            recorder->started_ranges.items[kept++] = recorder->started_ranges.items[i];
    recorder->started_ranges.count = kept;
    ww_recorder_unlock();
}

ww_launch_tag ww_recorder_tag(void) {
    ww_launch_tag tag = {.origin = ww_recorder_origin()};
    ww_recorder *recorder = ww_recorder_analyses() ? ww_recorder_lock() : NULL;
    if (recorder) {
        tag.range = ww_recorder_present_range(recorder);
        tag.window = recorder->window.restarts;
        ww_recorder_unlock();
    }
    return tag;
}
