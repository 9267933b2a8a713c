/* The engine's threads. They take ready tasks in turn, so that a launch that spins cannot starve
 * the one that it waits for.
 *
 * Waking a thread costs more than a small launch. So while all the tasks are brief, going by their
 * kernels' last launches, the program's own threads do them: as they wait, or in batches between
 * their calls. One of ours only watches, and calls the others in when no task ends for a while. */
#include "base/clock.h"
#include "engine/engine_state.h"

#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <stdlib.h>

enum {
    BRIEF_NS = 100 * 1000,
    WATCH_NS = 500 * 1000,
    BATCH_TASKS = 32,
    EAGER_TASKS = 64 /* after work was left lying: the program may be polling memory for it */
};

static ww_pace *pace_of(ww_engine *engine, const ww_launch *launch) {
    return &engine->paces[launch->kernel->code->id % WW_PACES];
}

static bool may_be_long(ww_engine *engine, const ww_launch *launch) {
    const ww_pace *pace = pace_of(engine, launch);
    return pace->kernel != launch->kernel ||
           pace->ns_per_block * (double)ww_dim3_volume(launch->grid) > BRIEF_NS;
}

static void count_as_long(ww_engine *engine, ww_task *task) {
    engine->long_tasks += !task->is_long;
    task->is_long = true;
}

void ww_scheduler_admit(ww_engine *engine, ww_task *task) {
    engine->long_tasks += task->is_long;
    if (engine->eager_tasks ||
        (task->kind == WW_TASK_LAUNCH && may_be_long(engine, &task->grid.launch)))
        count_as_long(engine, task);
    engine->eager_tasks -= engine->eager_tasks > 0;
    engine->unhelped_tasks += !engine->long_tasks;
}

void ww_scheduler_dismiss(ww_engine *engine, const ww_task *task) {
    const ww_launch *launch = &task->grid.launch;
    engine->long_tasks -= task->is_long;
    engine->ended_tasks++;
    if (task->kind == WW_TASK_LAUNCH)
        *pace_of(engine, launch) =
            (ww_pace){launch->kernel,
                      (double)task->stream->last_launch_ns / (double)ww_dim3_volume(launch->grid)};
}

/* Whether our own threads are to work. */
static bool is_urgent(const ww_engine *engine) {
    return engine->long_tasks || engine->idle_waiters;
}

static bool has_free_worker(const ww_engine *engine) {
    return engine->free_workers.count || engine->made_workers < engine->options.worker_count;
}

static ww_task *find_work(const ww_engine *engine) {
    ww_task *task;
    TAILQ_FOREACH (task, &engine->ready, in_ready) {
        if (task->kind == WW_TASK_CALL || ww_dispatch_has_work(task))
            return task;
    }
    return NULL;
}

static bool can_work(const ww_engine *engine) {
    return has_free_worker(engine) && find_work(engine);
}

static ww_worker *take_worker(ww_engine *engine) {
    if (engine->free_workers.count)
        return engine->free_workers.items[--engine->free_workers.count];
    ww_worker *worker = ww_heap_alloc(sizeof *worker);
    worker->index = engine->made_workers++;
    return worker;
}

static void run_call(ww_engine *engine, ww_task_list *list, ww_task *task) {
    TAILQ_REMOVE(list, task, in_ready);
    ww_scheduler_wake(engine);
    engine->running_calls++;
    pthread_mutex_unlock(&engine->lock);
    task->function(task->context);
    pthread_mutex_lock(&engine->lock);
    engine->running_calls--;
    ww_task_complete(task);
}

/* Who is working, which says when to stop. */
typedef struct {
    const ww_marker *until; /* for a thread that waits */
    bool is_ours;
} shift;

static bool is_over(const ww_engine *engine, shift shift) {
    return shift.until ? ww_marker_reached(*shift.until) : shift.is_ours != is_urgent(engine);
}

static void work(ww_engine *engine, shift shift) {
    ww_worker *worker = take_worker(engine);
    ww_task *task;
    while (!is_over(engine, shift) && (task = find_work(engine))) {
        if (task->kind == WW_TASK_CALL) {
            run_call(engine, &engine->ready, task);
            continue;
        }
        if (task->schedule.has_spun)
            count_as_long(engine, task);
        TAILQ_REMOVE(&engine->ready, task, in_ready);
        TAILQ_INSERT_TAIL(&engine->ready, task, in_ready);
        ww_dispatch(engine, worker, task);
    }
    WW_PUSH(NULL, &engine->free_workers, worker);
}

static void stand_in(ww_engine *engine, const ww_marker *until) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    work(engine, (shift){until, .is_ours = false});
    fesetenv(&callers);
    engine->unhelped_tasks = 0;
}

static void take_over(ww_engine *engine) {
    ww_task *task;
    TAILQ_FOREACH (task, &engine->ready, in_ready) {
        count_as_long(engine, task);
        if (task->schedule.phase == WW_GRID_NEW)
            engine->eager_tasks = EAGER_TASKS;
    }
}

static void watch(ww_engine *engine) {
    engine->has_watcher = true;
    for (bool moves = true; moves && !is_urgent(engine);) {
        uint64_t ended_tasks = engine->ended_tasks, until_ns = ww_clock_ns() + WATCH_NS;
        struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
        engine->sleeping_threads++;
        moves = pthread_cond_timedwait(&engine->work, &engine->lock, &until) != ETIMEDOUT ||
                engine->ended_tasks != ended_tasks;
        engine->sleeping_threads--;
        if (!moves)
            take_over(engine);
    }
    engine->has_watcher = engine->wants_watcher = false;
}

static void *worker_main(void *context) {
    ww_engine *engine = context;
    fesetenv(FE_DFL_ENV);
    pthread_mutex_lock(&engine->lock);
    engine->starting_threads--;
    for (;;) {
        if (is_urgent(engine) && can_work(engine)) {
            work(engine, (shift){.is_ours = true});
            engine->wants_watcher = true;
        } else if (engine->wants_watcher && !engine->has_watcher) {
            watch(engine);
        } else {
            engine->sleeping_threads++;
            pthread_cond_wait(&engine->work, &engine->lock);
            engine->sleeping_threads--;
        }
    }
    return NULL;
}

static void *host_main(void *context) {
    ww_engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    for (;;) {
        if (TAILQ_EMPTY(&engine->host_ready)) {
            pthread_cond_wait(&engine->host_work, &engine->lock);
            continue;
        }
        run_call(engine, &engine->host_ready, TAILQ_FIRST(&engine->host_ready));
        ww_scheduler_wake(engine);
    }
    return NULL;
}

/* The program's signals must go to its own threads. */
static bool start_thread(ww_engine *engine, void *(*main)(void *)) {
    sigset_t blocked, before;
    pthread_t thread;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool started = pthread_create(&thread, NULL, main, engine) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

/* A brief launch that is running gains nothing from more threads. */
static bool wants_thread(const ww_engine *engine) {
    const ww_task *task = has_free_worker(engine) ? find_work(engine) : NULL;
    return task &&
           (task->is_long || task->schedule.phase == WW_GRID_NEW || TAILQ_NEXT(task, in_ready));
}

void ww_scheduler_wake(ww_engine *engine) {
    if (!is_urgent(engine)) {
        if (engine->wants_watcher || TAILQ_EMPTY(&engine->ready))
            return;
        engine->wants_watcher = true;
    } else if (!wants_thread(engine)) {
        return;
    }
    if (engine->sleeping_threads) {
        pthread_cond_signal(&engine->work);
    } else if (!engine->starting_threads && engine->worker_threads < engine->options.worker_count &&
               start_thread(engine, worker_main)) {
        engine->worker_threads++;
        engine->starting_threads++;
    } else if (!engine->worker_threads) {
        pthread_cond_broadcast(&engine->progress); /* whoever waits must do the work */
    }
}

void ww_scheduler_submit(ww_engine *engine, ww_task *task) {
    if (task->kind == WW_TASK_HOST_CALL && !engine->has_host_thread)
        engine->has_host_thread = start_thread(engine, host_main);
    if (task->kind == WW_TASK_HOST_CALL && engine->has_host_thread) {
        TAILQ_INSERT_TAIL(&engine->host_ready, task, in_ready);
        pthread_cond_signal(&engine->host_work);
        return;
    }
    if (task->kind == WW_TASK_HOST_CALL)
        task->kind = WW_TASK_CALL; /* no thread is to be had, so a worker must do */
    TAILQ_INSERT_TAIL(&engine->ready, task, in_ready);
}

static void sleep_for(ww_engine *engine, ww_marker marker) {
    uint64_t *awaited = &marker.stream->awaited;
    *awaited = *awaited ? WW_MIN(*awaited, marker.position) : marker.position;
    engine->idle_waiters++;
    pthread_cond_wait(&engine->progress, &engine->lock);
    engine->idle_waiters--;
}

void ww_scheduler_wait(ww_engine *engine, ww_marker marker) {
    engine->waiting_threads++;
    while (!ww_marker_reached(marker)) {
        if (can_work(engine))
            stand_in(engine, &marker);
        else
            sleep_for(engine, marker);
    }
    engine->waiting_threads--;
    ww_scheduler_wake(engine);
}

void ww_engine_help(ww_engine *engine, bool is_impatient) {
    if (!is_impatient && engine->unhelped_tasks < BATCH_TASKS)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->unhelped_tasks = 0;
    if (!is_urgent(engine) && can_work(engine)) {
        stand_in(engine, NULL);
        ww_scheduler_wake(engine);
    }
    pthread_mutex_unlock(&engine->lock);
}

ww_engine *ww_engine_create(ww_memory *memory, const ww_engine_options *options) {
    ww_engine *engine = ww_heap_alloc(sizeof *engine);
    engine->memory = memory;
    engine->options = *options;
    engine->options.worker_count = WW_MAX(options->worker_count, 1);
    pthread_mutex_init(&engine->lock, NULL);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&engine->work, &steady);
    pthread_cond_init(&engine->host_work, NULL);
    pthread_cond_init(&engine->progress, NULL);
    TAILQ_INIT(&engine->ready);
    TAILQ_INIT(&engine->host_ready);
    TAILQ_INIT(&engine->busy);
    TAILQ_INIT(&engine->spare);
    return engine;
}

void ww_engine_halt(ww_engine *engine) {
    engine->halted = true;
}

void ww_engine_resume(ww_engine *engine) {
    engine->halted = false;
}
