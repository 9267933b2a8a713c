/* How far the streams have come, for those who watch them from outside. */
#include "base/clock.h"
#include "engine/engine_state.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool is_stalled(const ww_engine *engine) {
    const ww_task *task;
    const ww_stream *stream;
    TAILQ_FOREACH (stream, &engine->busy, in_engine) {
        if ((task = STAILQ_FIRST(&stream->tasks)) &&
            (task->kind == WW_TASK_CALL ||
             (task->kind == WW_TASK_LAUNCH && (engine->halted || !ww_dispatch_is_idle(task)))))
            return false;
    }
    return true;
}

bool ww_engine_is_idle(ww_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    bool is_idle = TAILQ_EMPTY(&engine->busy);
    pthread_mutex_unlock(&engine->lock);
    return is_idle;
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
    TAILQ_FOREACH (stream, &engine->busy, in_engine) {
        double ns = ns_left_in(stream);
        most_ns = ns > most_ns ? ns : most_ns;
    }
    pthread_mutex_unlock(&engine->lock);
    return most_ns / 1e9;
}

bool ww_engine_drain(ww_engine *engine, unsigned patience_ms) {
    ww_markers ends = {0};
    ww_engine_mark(engine, WW_EVERY_GROUP, &ends);
    pthread_mutex_lock(&engine->lock);
    engine->idle_waiters++;
    ww_scheduler_wake(engine);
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
    engine->idle_waiters--;
    pthread_mutex_unlock(&engine->lock);
    free(ends.items);
    return !ends.count;
}
