/* Plays tasks in the order in which the host asked for them. A task is ready once its call has
 * reached the GPU and its stream has come to it. It then takes the first room that it finds on the
 * SMs or on a copy engine, which may be before work that was asked for earlier. */
#include "model/timeline.h"

#include "base/map.h"

#include <math.h>

enum { MAX_BOOKINGS = 64, MAX_THREADS = 256, MAX_DEVICES = 16 };

typedef struct {
    double start_ns, end_ns, share;
    uint32_t stream;
} booking;

/* The latest work that holds a part of the SMs, or a copy engine. */
typedef struct {
    booking bookings[MAX_BOOKINGS];
    size_t count;
} resource;

typedef struct {
    resource sms, uploads, downloads;
    double legacy_ns, blocking_ns, all_ns; /* when these streams will have drained */
} device_state;

struct ww_player {
    ww_arena *arena;
    const ww_gpu *gpu;
    ww_map streams, events; /* each to a time */
    device_state *devices[MAX_DEVICES];
    double thread_ns[MAX_THREADS];
    double packed_bytes[WW_MEMORY_KINDS]; /* of the small buffers that are live */
    double frontier_ns, total_ns;
};

ww_player *ww_player_create(ww_arena *arena, const ww_gpu *gpu) {
    ww_player *player = WW_NEW(arena, ww_player, 1);
    player->arena = arena;
    player->gpu = gpu;
    return player;
}

double ww_player_total_ns(const ww_player *player) {
    return player->total_ns;
}

static double *time_in(ww_player *player, ww_map *map, uint64_t key) {
    double *time = ww_map_get(map, &key, sizeof key);
    if (!time)
        ww_map_put(player->arena, map, &key, sizeof key, time = WW_NEW(player->arena, double, 1));
    return time;
}

static device_state *device_of(ww_player *player, const ww_task *task) {
    device_state **device = &player->devices[task->is.device % MAX_DEVICES];
    if (!*device)
        *device = WW_NEW(player->arena, device_state, 1);
    return *device;
}

static double *stream_of(ww_player *player, const ww_task *task) {
    return task->is.stream ? time_in(player, &player->streams, task->is.stream)
                           : &device_of(player, task)->legacy_ns;
}

/* The legacy stream follows all blocking streams, and each of them follows it. */
static double drained_ns(ww_player *player, const ww_task *task) {
    const device_state *device = device_of(player, task);
    if (!task->is.stream)
        return device->blocking_ns;
    double own_ns = *stream_of(player, task);
    return task->is.flags & WW_NON_BLOCKING ? own_ns : fmax(own_ns, device->legacy_ns);
}

static void advance_stream(ww_player *player, const ww_task *task, double end_ns) {
    device_state *device = device_of(player, task);
    *stream_of(player, task) = end_ns;
    if (!task->is.stream || !(task->is.flags & WW_NON_BLOCKING))
        device->blocking_ns = fmax(device->blocking_ns, end_ns);
    device->all_ns = fmax(device->all_ns, end_ns);
}

static double used_at(const resource *from, double at_ns) {
    double used = 0;
    for (const booking *each = from->bookings; each < from->bookings + from->count; each++)
        used += each->start_ns <= at_ns && at_ns < each->end_ns ? each->share : 0;
    return used;
}

/* With less room than it could fill, work takes longer in proportion. */
static booking try_at(const resource *from, booking wanted, double start_ns) {
    double length_ns = wanted.end_ns - wanted.start_ns, used = used_at(from, start_ns);
    for (const booking *each = from->bookings; each < from->bookings + from->count; each++)
        if (used < 1 && each->start_ns > start_ns && each->start_ns < start_ns + length_ns)
            used = fmax(used, used_at(from, each->start_ns));
    double share = fmin(wanted.share, 1 - used);
    double end_ns = share > 1e-6 ? start_ns + length_ns * (wanted.share / share) : INFINITY;
    return (booking){start_ns, end_ns, share, wanted.stream};
}

/* Work that follows its like in one stream, with no room between, extends that booking. */
static void keep(resource *into, booking made, double now_ns, double gap_ns) {
    size_t kept = 0;
    for (size_t i = 0; i < into->count; i++) {
        booking each = into->bookings[i];
        if (each.stream == made.stream && each.share == made.share &&
            each.start_ns <= made.start_ns && made.start_ns - each.end_ns <= gap_ns + 1)
            made.start_ns = each.start_ns;
        else if (each.end_ns > now_ns && (i || into->count < MAX_BOOKINGS))
            into->bookings[kept++] = each;
    }
    into->bookings[kept] = made;
    into->count = kept + 1;
}

static booking earliest_fit(const resource *from, booking wanted) {
    booking best = try_at(from, wanted, wanted.start_ns);
    double length_ns = wanted.end_ns - wanted.start_ns;
    for (const booking *each = from->bookings; each < from->bookings + from->count; each++) {
        if (each->end_ns <= wanted.start_ns || each->end_ns + length_ns >= best.end_ns)
            continue;
        booking later = try_at(from, wanted, each->end_ns);
        best = later.end_ns < best.end_ns ? later : best;
    }
    return best;
}

/* NULL for what needs none. Copies within a device, and fills, are kernels of the driver's. */
static resource *resource_of(ww_player *player, const ww_task *task) {
    device_state *device = device_of(player, task);
    bool two_engines = player->gpu->copy_engines > 1;
    if (!ww_is_gpu_work(task))
        return NULL;
    if (task->is.kind != WW_DOES_COPY && task->is.kind != WW_DOES_PREFETCH)
        return &device->sms;
    if (ww_is_host_memory(task->is.to) || task->is.flags & WW_BETWEEN_DEVICES)
        return two_engines ? &device->downloads : &device->uploads;
    return ww_is_host_memory(task->is.from) || task->is.kind == WW_DOES_PREFETCH ? &device->uploads
                                                                                 : &device->sms;
}

/* From the end of a call to the start of its work on an idle GPU. */
static double latency_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    double work_ns =
        task->is.kind == WW_DOES_COPY
            ? rates->copy_trip_ns - rates->copy_call_ns - rates->queued_copy_ns
            : rates->launch_trip_ns - rates->launch_call_ns - ww_empty_kernel_ns(gpu, task);
    return fmax(0, work_ns - rates->sync_call_ns);
}

/* From the end of one task in a stream to the start of the next. In a graph it is less than
 * the task has allowed for. */
static double gap_ns(const ww_gpu *gpu, const ww_task *task) {
    const ww_rates *rates = &gpu->rates;
    if (task->is.kind == WW_DOES_RECORD_EVENT)
        return task->is.flags & WW_IN_GRAPH ? 0 : rates->queued_event_ns;
    if (!ww_computes(task))
        return 0;
    if (task->is.flags & WW_IN_GRAPH)
        return rates->graph_kernel_ns - ww_empty_kernel_ns(gpu, task);
    return fmax(0, rates->queued_kernel_ns - ww_empty_kernel_ns(gpu, task));
}

static void play_in_stream(ww_player *player, const ww_task *task, ww_span *span) {
    double gap = gap_ns(player->gpu, task);
    double ready_ns = fmax(span->call_end_ns + latency_ns(player->gpu, task),
                           drained_ns(player, task) + fmax(0, gap));
    if (task->is.kind == WW_DOES_AWAIT_EVENT)
        ready_ns = fmax(ready_ns, *time_in(player, &player->events, task->is.object));
    double length_ns = fmax(0, ww_task_gpu_ns(player->gpu, task) + fmin(0, gap));
    booking work = {ready_ns, ready_ns + length_ns, task->share ? task->share : 1, task->is.stream};
    resource *needed = resource_of(player, task);
    if (needed) {
        work = earliest_fit(needed, work);
        keep(needed, work, span->call_start_ns, fmax(0, gap));
    }
    if (task->is.kind == WW_DOES_RECORD_EVENT)
        *time_in(player, &player->events, task->is.object) = work.end_ns;
    advance_stream(player, task, work.end_ns);
    span->start_ns = work.start_ns;
    span->end_ns = work.end_ns;
}

static double awaited_ns(ww_player *player, const ww_task *task) {
    switch (task->is.kind) {
    case WW_DOES_SYNC_EVENT:
        return *time_in(player, &player->events, task->is.object);
    case WW_DOES_SYNC_STREAM:
        return drained_ns(player, task);
    default:
        return device_of(player, task)->all_ns;
    }
}

/* A thread starts when the first has come to where it is now. */
static double *clock_of(ww_player *player, const ww_task *task) {
    double *clock = &player->thread_ns[task->is.thread % MAX_THREADS];
    if (!*clock)
        *clock = player->thread_ns[0];
    return clock;
}

static double call_ns_of(ww_player *player, const ww_task *task) {
    if (task->is.kind != WW_DOES_ALLOCATE && task->is.kind != WW_DOES_FREE)
        return ww_task_call_ns(player->gpu, task);
    if (2 * task->bytes > WW_BLOCK_BYTES || task->is.flags & (WW_ASYNC_CALL | WW_REGISTERS))
        return ww_buffer_call_ns(player->gpu, task, false);
    double *packed_bytes = &player->packed_bytes[task->is.to];
    double blocks = ceil(*packed_bytes / WW_BLOCK_BYTES), bytes = ceil(task->bytes);
    *packed_bytes = fmax(0, *packed_bytes + (task->is.kind == WW_DOES_FREE ? -bytes : bytes));
    return ww_buffer_call_ns(player->gpu, task, ceil(*packed_bytes / WW_BLOCK_BYTES) == blocks);
}

static void play_call(ww_player *player, const ww_task *task, ww_span *span) {
    double call_ns = span->busy_ns = call_ns_of(player, task);
    double wake_ns = player->gpu->rates.sync_call_ns;
    span->call_end_ns += call_ns;
    if (task->is.kind <= WW_DOES_GRAPH || task->is.kind == WW_DOES_RECORD_EVENT ||
        task->is.kind == WW_DOES_AWAIT_EVENT) {
        play_in_stream(player, task, span);
        if (ww_task_blocks(task))
            span->call_end_ns = span->end_ns + wake_ns;
    } else if (ww_task_blocks(task)) {
        span->call_end_ns = fmax(span->call_start_ns, awaited_ns(player, task)) +
                            (ww_is_sync(task) ? wake_ns : call_ns);
    }
}

ww_span ww_player_play(ww_player *player, const ww_task *task) {
    double *clock = clock_of(player, task);
    *clock += task->host_ns + ww_task_fault_out_ns(player->gpu, task) +
              ww_task_first_touch_ns(player->gpu, task);
    ww_span span = {*clock, *clock, 0, *clock, *clock};
    if (!task->dropped)
        play_call(player, task, &span);
    *clock = span.call_end_ns;
    double frontier_ns = fmax(player->frontier_ns, fmax(span.call_end_ns, span.end_ns));
    player->total_ns += task->weight * (frontier_ns - player->frontier_ns);
    player->frontier_ns = frontier_ns;
    return span;
}

double ww_tasks_play(const ww_gpu *gpu, const ww_tasks *tasks, ww_span *spans) {
    ww_arena arena = {0};
    ww_player *player = ww_player_create(&arena, gpu);
    for (size_t i = 0; i < tasks->count; i++) {
        ww_span span = ww_player_play(player, &tasks->items[i]);
        if (spans)
            spans[i] = span;
    }
    double total_ns = player->total_ns;
    ww_arena_release(&arena);
    return total_ns;
}
