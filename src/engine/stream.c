/* Streams: queues whose tasks run one after another. A stream's memory is kept and used again, with
 * its positions still rising, so that markers stay valid. */
#include "engine/engine_state.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A program that queues faster than we run waits here, as it would for a driver's queue. */
enum { MAX_QUEUED_LAUNCHES = 4096 };

static void start_first(ww_stream *stream);

ww_stream *ww_stream_create(ww_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    ww_stream *stream = LIST_FIRST(&engine->spare);
    if (stream) {
        LIST_REMOVE(stream, in_state);
        stream->destroyed = false;
    } else {
        stream = ww_heap_alloc(sizeof *stream);
        stream->engine = engine;
        STAILQ_INIT(&stream->tasks);
        LIST_INSERT_HEAD(&engine->streams, stream, in_engine);
    }
    pthread_mutex_unlock(&engine->lock);
    return stream;
}

void ww_stream_destroy(ww_stream *stream) {
    pthread_mutex_lock(&stream->engine->lock);
    stream->destroyed = true;
    if (STAILQ_EMPTY(&stream->tasks))
        start_first(stream);
    pthread_mutex_unlock(&stream->engine->lock);
}

static void drop_first(ww_stream *stream) {
    ww_task *task = STAILQ_FIRST(&stream->tasks);
    STAILQ_REMOVE_HEAD(&stream->tasks, in_stream);
    stream->completed += !task->internal;
    free(task);
}

static void start_first(ww_stream *stream) {
    ww_task *task;
    while ((task = STAILQ_FIRST(&stream->tasks)) && task->kind == WW_TASK_WAIT &&
           ww_marker_reached(task->marker))
        drop_first(stream);
    if (task && task->kind == WW_TASK_WAIT)
        LIST_INSERT_HEAD(&stream->engine->blocked, stream, in_state);
    else if (task)
        ww_scheduler_submit(stream->engine, task);
    else if (stream->destroyed)
        LIST_INSERT_HEAD(&stream->engine->spare, stream, in_state);
}

static void unblock_streams(ww_engine *engine) {
    for (ww_stream *stream = LIST_FIRST(&engine->blocked); stream;) {
        if (!ww_marker_reached(STAILQ_FIRST(&stream->tasks)->marker)) {
            stream = LIST_NEXT(stream, in_state);
            continue;
        }
        LIST_REMOVE(stream, in_state);
        start_first(stream);
        stream = LIST_FIRST(&engine->blocked); /* that may have freed an earlier one */
    }
}

static ww_task *new_task(ww_stream *stream, ww_task_kind kind, size_t parameter_bytes) {
    ww_task *task = calloc(1, sizeof *task + parameter_bytes);
    if (!task)
        task = ww_heap_alloc(sizeof *task + parameter_bytes); /* says that memory ran out */
    task->stream = stream;
    task->kind = kind;
    return task;
}

static ww_task *new_launch(ww_stream *stream, const ww_launch *launch) {
    ww_task *task = new_task(stream, WW_TASK_LAUNCH, launch->kernel->parameter_bytes);
    if (launch->kernel->parameter_bytes)
        memcpy(task->parameters, launch->parameters, launch->kernel->parameter_bytes);
    task->grid.launch = *launch;
    task->grid.launch.parameters = task->parameters;
    return task;
}

static ww_task *new_child(ww_stream *stream, const ww_child *child) {
    if (child->copy) {
        ww_task *task = new_task(stream, WW_TASK_CALL, 0);
        task->function = ww_child_copy_run;
        task->context = child->copy;
        return task;
    }
    ww_task *task = new_launch(stream, &child->launch);
    ww_memory_free(stream->engine->memory, child->parameters);
    return task;
}

/* Children run after their parent, in the order of their launches and tail launches last. That is
 * one of the orders that CUDA allows. An empty task after them takes over the parent's position. */
static void queue_children(ww_task *parent) {
    ww_stream *stream = parent->stream;
    ww_task *last = parent, *end = new_task(stream, WW_TASK_WAIT, 0);
    for (int tail = 0; tail < 2; tail++) {
        for (size_t i = 0; i < parent->grid.children.count; i++) {
            const ww_child *child = &parent->grid.children.items[i];
            if (child->tail != tail)
                continue;
            ww_task *task = new_child(stream, child);
            task->internal = true;
            STAILQ_INSERT_AFTER(&stream->tasks, last, task, in_stream);
            last = task;
        }
    }
    end->internal = parent->internal;
    parent->internal = true;
    STAILQ_INSERT_AFTER(&stream->tasks, last, end, in_stream);
    free(parent->grid.children.items);
}

void ww_task_complete(ww_task *task) {
    ww_stream *stream = task->stream;
    if (task->grid.children.count)
        queue_children(task);
    drop_first(stream);
    start_first(stream);
    unblock_streams(stream->engine);
    pthread_cond_broadcast(&stream->engine->progress);
}

static void enqueue(ww_task *task) {
    ww_stream *stream = task->stream;
    ww_engine *engine = stream->engine;
    bool may_wait = task->kind == WW_TASK_LAUNCH;
    pthread_mutex_lock(&engine->lock);
    bool was_empty = STAILQ_EMPTY(&stream->tasks);
    STAILQ_INSERT_TAIL(&stream->tasks, task, in_stream);
    stream->queued++;
    if (was_empty)
        start_first(stream);
    if (may_wait && stream->queued - stream->completed > MAX_QUEUED_LAUNCHES)
        ww_scheduler_wait(engine, (ww_marker){stream, stream->queued - MAX_QUEUED_LAUNCHES / 2});
    ww_scheduler_wake(engine);
    pthread_mutex_unlock(&engine->lock);
}

void ww_stream_launch(ww_stream *stream, const ww_launch *launch) {
    enqueue(new_launch(stream, launch));
}

static void enqueue_call(ww_stream *stream, ww_task_kind kind, void (*function)(void *),
                         void *context) {
    ww_task *task = new_task(stream, kind, 0);
    task->function = function;
    task->context = context;
    enqueue(task);
}

void ww_stream_call(ww_stream *stream, void (*function)(void *), void *context) {
    enqueue_call(stream, WW_TASK_CALL, function, context);
}

void ww_stream_call_host(ww_stream *stream, void (*function)(void *), void *context) {
    enqueue_call(stream, WW_TASK_HOST_CALL, function, context);
}

void ww_stream_wait(ww_stream *stream, ww_marker marker) {
    if (marker.stream == stream || ww_marker_reached(marker))
        return;
    ww_task *task = new_task(stream, WW_TASK_WAIT, 0);
    task->marker = marker;
    enqueue(task);
}

ww_marker ww_stream_mark(ww_stream *stream) {
    pthread_mutex_lock(&stream->engine->lock);
    ww_marker marker = {stream, stream->queued};
    pthread_mutex_unlock(&stream->engine->lock);
    return marker;
}

bool ww_marker_reached(ww_marker marker) {
    return !marker.stream || marker.stream->completed >= marker.position;
}

void ww_marker_wait(ww_marker marker) {
    if (ww_marker_reached(marker))
        return;
    ww_engine *engine = marker.stream->engine;
    pthread_mutex_lock(&engine->lock);
    ww_scheduler_wait(engine, marker);
    pthread_mutex_unlock(&engine->lock);
}

typedef WW_VEC(ww_marker) markers;

static markers mark_every_stream(ww_engine *engine) {
    markers ends = {0};
    ww_stream *stream;
    LIST_FOREACH (stream, &engine->streams, in_engine) {
        if (!STAILQ_EMPTY(&stream->tasks))
            WW_PUSH(NULL, &ends, (ww_marker){stream, stream->queued});
    }
    return ends;
}

void ww_engine_synchronize(ww_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    markers ends = mark_every_stream(engine);
    for (size_t i = 0; i < ends.count; i++)
        ww_scheduler_wait(engine, ends.items[i]);
    pthread_mutex_unlock(&engine->lock);
    free(ends.items);
}

static bool is_stalled(const ww_engine *engine) {
    const ww_task *task;
    const ww_stream *stream;
    LIST_FOREACH (stream, &engine->streams, in_engine) {
        if ((task = STAILQ_FIRST(&stream->tasks)) &&
            (task->kind == WW_TASK_CALL ||
             (task->kind == WW_TASK_LAUNCH && (engine->halted || !ww_dispatch_is_idle(task)))))
            return false;
    }
    return true;
}

bool ww_engine_is_idle(ww_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    markers ends = mark_every_stream(engine);
    pthread_mutex_unlock(&engine->lock);
    free(ends.items);
    return !ends.count;
}

/* The first launch of a stream is judged by the blocks that it has got through. */
static double ns_left_in(const ww_stream *stream) {
    const ww_task *first = STAILQ_FIRST(&stream->tasks), *task;
    if (!first || first->kind != WW_TASK_LAUNCH || first->schedule.phase != WW_GRID_RUNNING)
        return 0;
    const ww_launch *launch = &first->grid.launch;
    double total = (double)launch->grid.x * launch->grid.y * launch->grid.z, left = 0;
    for (size_t i = 0; i < first->schedule.unstarted.count; i++)
        left += (double)(first->schedule.unstarted.items[i].end -
                         first->schedule.unstarted.items[i].first);
    double spent_ns = (double)(ww_clock_ns() - first->schedule.opened_ns), all_ns = -spent_ns;
    double each_ns = left < total ? spent_ns * total / (total - left) : spent_ns;
    if (stream->last_kernel == launch->kernel && each_ns < (double)stream->last_launch_ns &&
        spent_ns < (double)stream->last_launch_ns / 2)
        each_ns = (double)stream->last_launch_ns;
    STAILQ_FOREACH (task, &stream->tasks, in_stream) {
        if (task->kind == WW_TASK_LAUNCH && task->grid.launch.kernel == launch->kernel &&
            memcmp(&task->grid.launch.grid, &launch->grid, sizeof launch->grid) == 0)
            all_ns += each_ns;
    }
    return all_ns;
}

double ww_engine_seconds_left(ww_engine *engine) {
    const ww_stream *stream;
    double most_ns = 0;
    pthread_mutex_lock(&engine->lock);
    LIST_FOREACH (stream, &engine->streams, in_engine) {
        double ns = ns_left_in(stream);
        most_ns = ns > most_ns ? ns : most_ns;
    }
    pthread_mutex_unlock(&engine->lock);
    return most_ns / 1e9;
}

bool ww_engine_drain(ww_engine *engine, unsigned patience_ms) {
    pthread_mutex_lock(&engine->lock);
    markers ends = mark_every_stream(engine);
    for (unsigned stalled_ms = 0; ends.count && stalled_ms <= patience_ms;) {
        if (ww_marker_reached(ends.items[ends.count - 1])) {
            ends.count--;
        } else if (!engine->worker_threads && !is_stalled(engine)) {
            ww_scheduler_wait(engine, ends.items[ends.count - 1]); /* no thread was to be had */
        } else {
            pthread_mutex_unlock(&engine->lock);
            nanosleep(&(struct timespec){.tv_nsec = 1000L * 1000}, NULL);
            pthread_mutex_lock(&engine->lock);
            stalled_ms = is_stalled(engine) ? stalled_ms + 1 : 0;
        }
    }
    pthread_mutex_unlock(&engine->lock);
    free(ends.items);
    return !ends.count;
}
