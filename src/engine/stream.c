/* Streams: queues whose tasks run one after another. A stream's memory is kept and used again, with
 * its positions still rising, so that markers stay valid. */
#include "engine/engine_state.h"

#include <stdlib.h>
#include <string.h>

/* A program that queues faster than we run waits here, as it would for a driver's queue. */
enum { MAX_QUEUED_TASKS = 4096 };

ww_stream *ww_stream_create(ww_engine *engine, int group) {
    pthread_mutex_lock(&engine->lock);
    ww_stream *stream = TAILQ_FIRST(&engine->spare);
    if (stream) {
        TAILQ_REMOVE(&engine->spare, stream, in_engine);
        stream->destroyed = false;
    } else {
        stream = ww_heap_alloc(sizeof *stream);
        stream->engine = engine;
        STAILQ_INIT(&stream->tasks);
        TAILQ_INIT(&stream->followers);
    }
    stream->group = group;
    pthread_mutex_unlock(&engine->lock);
    return stream;
}

void ww_stream_destroy(ww_stream *stream) {
    pthread_mutex_lock(&stream->engine->lock);
    stream->destroyed = true;
    if (STAILQ_EMPTY(&stream->tasks))
        TAILQ_INSERT_HEAD(&stream->engine->spare, stream, in_engine);
    pthread_mutex_unlock(&stream->engine->lock);
}

static ww_marker awaited_by(const ww_stream *follower) {
    return STAILQ_FIRST(&follower->tasks)->marker;
}

/* Streams nearly always come to wait in the order of their markers. */
static void follow(ww_stream *follower) {
    ww_marker marker = awaited_by(follower);
    ww_stream_list *list = &marker.stream->followers;
    ww_stream *before = TAILQ_LAST(list, ww_stream_list);
    while (before && awaited_by(before).position > marker.position)
        before = TAILQ_PREV(before, ww_stream_list, in_followers);
    if (before)
        TAILQ_INSERT_AFTER(list, before, follower, in_followers);
    else
        TAILQ_INSERT_HEAD(list, follower, in_followers);
}

/* The streams that have waited for this task go to `freed`. */
static void drop_first(ww_stream *stream, ww_stream_list *freed) {
    ww_task *task = STAILQ_FIRST(&stream->tasks);
    STAILQ_REMOVE_HEAD(&stream->tasks, in_stream);
    stream->completed += !task->internal;
    ww_scheduler_dismiss(stream->engine, task);
    free(task);
    for (ww_stream *next;
         (next = TAILQ_FIRST(&stream->followers)) && ww_marker_reached(awaited_by(next));) {
        TAILQ_REMOVE(&stream->followers, next, in_followers);
        TAILQ_INSERT_TAIL(freed, next, in_followers);
    }
    if (stream->awaited && stream->completed >= stream->awaited) {
        stream->awaited = 0;
        pthread_cond_broadcast(&stream->engine->progress);
    }
}

static void start_first(ww_stream *stream, ww_stream_list *freed) {
    ww_engine *engine = stream->engine;
    ww_task *task;
    while ((task = STAILQ_FIRST(&stream->tasks)) && task->kind == WW_TASK_WAIT &&
           ww_marker_reached(task->marker))
        drop_first(stream, freed);
    if (task && task->kind == WW_TASK_WAIT) {
        follow(stream);
    } else if (task) {
        ww_scheduler_submit(engine, task);
    } else {
        TAILQ_REMOVE(&engine->busy, stream, in_engine);
        if (stream->destroyed)
            TAILQ_INSERT_HEAD(&engine->spare, stream, in_engine);
    }
}

/* Starts what is next in the stream, and in all those that this lets go on. */
static void move_on(ww_stream *stream, bool first_has_ended) {
    ww_stream_list freed = TAILQ_HEAD_INITIALIZER(freed);
    if (first_has_ended)
        drop_first(stream, &freed);
    start_first(stream, &freed);
    while ((stream = TAILQ_FIRST(&freed))) {
        TAILQ_REMOVE(&freed, stream, in_followers);
        start_first(stream, &freed);
    }
}

static ww_task *new_task(ww_stream *stream, ww_task_kind kind, size_t parameter_bytes) {
    ww_task *task =
        malloc(sizeof *task + parameter_bytes); /* calloc has no cache for each thread */
    if (!task)
        ww_out_of_memory(sizeof *task + parameter_bytes);
    *task = (ww_task){.stream = stream, .kind = kind};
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

static ww_task *new_call(ww_stream *stream, ww_task_kind kind, void (*function)(void *),
                         void *context, bool is_long) {
    ww_task *task = new_task(stream, kind, 0);
    task->function = function;
    task->context = context;
    task->is_long = is_long;
    return task;
}

static ww_task *new_child(ww_stream *stream, const ww_child *child) {
    if (child->copy)
        return new_call(stream, WW_TASK_CALL, ww_child_copy_run, child->copy, true);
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
            ww_scheduler_admit(stream->engine, task);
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
    if (task->grid.children.count)
        queue_children(task);
    move_on(task->stream, true);
}

static void enqueue(ww_task *task) {
    ww_stream *stream = task->stream;
    ww_engine *engine = stream->engine;
    bool may_wait = task->kind == WW_TASK_LAUNCH || task->kind == WW_TASK_CALL;
    pthread_mutex_lock(&engine->lock);
    bool was_empty = STAILQ_EMPTY(&stream->tasks);
    STAILQ_INSERT_TAIL(&stream->tasks, task, in_stream);
    stream->queued++;
    ww_scheduler_admit(engine, task);
    if (was_empty) {
        TAILQ_INSERT_TAIL(&engine->busy, stream, in_engine);
        move_on(stream, false);
    }
    if (may_wait && stream->queued - stream->completed > MAX_QUEUED_TASKS)
        ww_scheduler_wait(engine, (ww_marker){stream, stream->queued - MAX_QUEUED_TASKS / 2});
    ww_scheduler_wake(engine);
    pthread_mutex_unlock(&engine->lock);
}

void ww_stream_launch(ww_stream *stream, const ww_launch *launch) {
    enqueue(new_launch(stream, launch));
}

void ww_stream_call(ww_stream *stream, void (*function)(void *), void *context, bool is_brief) {
    enqueue(new_call(stream, WW_TASK_CALL, function, context, !is_brief));
}

void ww_stream_call_host(ww_stream *stream, void (*function)(void *), void *context) {
    enqueue(new_call(stream, WW_TASK_HOST_CALL, function, context, true));
}

void ww_stream_wait(ww_stream *stream, ww_marker marker) {
    if (marker.stream == stream || ww_marker_reached(marker))
        return;
    ww_task *task = new_task(stream, WW_TASK_WAIT, 0);
    task->marker = marker;
    enqueue(task);
}

ww_marker ww_stream_mark(ww_stream *stream) {
    return (ww_marker){stream, stream->queued};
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

void ww_engine_mark(ww_engine *engine, int group, ww_markers *markers) {
    ww_stream *stream;
    pthread_mutex_lock(&engine->lock);
    TAILQ_FOREACH (stream, &engine->busy, in_engine) {
        if (group == WW_EVERY_GROUP || stream->group == group)
            WW_PUSH(NULL, markers, ww_stream_mark(stream));
    }
    pthread_mutex_unlock(&engine->lock);
}
