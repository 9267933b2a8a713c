/* What the stream queues and the scheduler share. One lock guards all of it. */
#pragma once

#include "engine/block.h"
#include "engine/grid.h"

#include <sys/queue.h>

typedef enum { WW_TASK_LAUNCH, WW_TASK_CALL, WW_TASK_HOST_CALL, WW_TASK_WAIT } ww_task_kind;
typedef enum { WW_GRID_NEW, WW_GRID_OPENING, WW_GRID_RUNNING } ww_grid_phase;

typedef struct {
    uint64_t first, end;
} ww_block_range;

/* Which blocks of a launch have yet to run. */
typedef struct {
    ww_grid_phase phase;
    uint64_t opened_ns;
    WW_VEC(ww_block_range) unstarted; /* the earliest is last */
    WW_VEC(ww_block *) suspended;     /* a queue, from `next_suspended` */
    size_t next_suspended;
    unsigned running, running_fresh; /* workers; those of them not merely retrying a spin */
    unsigned fruitless;              /* retries in a row that changed nothing */
    uint64_t stuck_since_ms; /* when retries began to find only blocks that repeat themselves */
    size_t stuck_retries;
    bool has_spun, abandoned;
    bool restless; /* a block has been so since the last one started */
} ww_schedule;

typedef struct ww_task {
    STAILQ_ENTRY(ww_task) in_stream;
    TAILQ_ENTRY(ww_task) in_ready;
    ww_stream *stream;
    ww_task_kind kind;
    bool internal; /* a kernel made it, so it has no position in the stream */
    bool is_long;  /* it is worth waking a thread for */
    void (*function)(void *);
    void *context;
    ww_marker marker;
    ww_schedule schedule;
    ww_grid grid;
    _Alignas(16) char parameters[];
} ww_task;

typedef TAILQ_HEAD(ww_stream_list, ww_stream) ww_stream_list;

struct ww_stream {
    ww_engine *engine;
    int group;
    STAILQ_HEAD(, ww_task) tasks; /* the first is under way */
    _Atomic uint64_t queued, completed;
    uint64_t awaited;         /* the least position that a thread sleeps for, or 0 */
    ww_stream_list followers; /* those that wait for it, by the position that they wait for */
    uint64_t last_launch_ns;  /* how long it ran */
    const ww_kernel *last_kernel;
    bool destroyed;
    TAILQ_ENTRY(ww_stream) in_engine; /* in `busy` or `spare` */
    TAILQ_ENTRY(ww_stream) in_followers;
};

/* How long a kernel's last launch took. */
typedef struct {
    const ww_kernel *kernel;
    double ns_per_block;
} ww_pace;

enum { WW_PACES = 1021 };

typedef TAILQ_HEAD(ww_task_list, ww_task) ww_task_list;

struct ww_engine {
    ww_memory *memory;
    ww_engine_options options;
    atomic_bool halted;

    pthread_mutex_t lock;
    pthread_cond_t work, host_work, progress;
    ww_task_list ready, host_ready;
    ww_stream_list busy, spare;
    uint64_t launch_count, ended_tasks;

    /* Brief tasks are left to the program's threads; see scheduler.c. */
    ww_pace paces[WW_PACES];
    size_t long_tasks;
    atomic_uint unhelped_tasks;
    unsigned eager_tasks; /* so many more count as long, whatever they are */
    bool wants_watcher, has_watcher;

    /* A worker is a seat that any thread may take: one of ours, or one that waits for a marker. */
    WW_VEC(ww_worker *) free_workers;
    unsigned made_workers;
    unsigned worker_threads, starting_threads, sleeping_threads;
    unsigned running_calls, waiting_threads;
    unsigned idle_waiters; /* threads that wait for work, and do none of it */
    bool has_host_thread;
};

/* All of these are called with the lock held. */

/* Takes a finished task out of its stream, puts its children in its place, and starts the next. */
void ww_task_complete(ww_task *task);
/* Is shown each task as it joins a stream, and as it leaves. */
void ww_scheduler_admit(ww_engine *engine, ww_task *task);
void ww_scheduler_dismiss(ww_engine *engine, const ww_task *task);
/* Hands a task to the workers or to the host thread. */
void ww_scheduler_submit(ww_engine *engine, ww_task *task);
/* Returns once the marker is reached, working meanwhile if a worker is free. */
void ww_scheduler_wait(ww_engine *engine, ww_marker marker);

/* Does some of a launch's work, with the lock released meanwhile. It may complete the task. */
void ww_dispatch(ww_engine *engine, ww_worker *worker, ww_task *task);
bool ww_dispatch_has_work(const ww_task *task);
/* Whether its blocks have long done nothing but spin. */
bool ww_dispatch_is_idle(const ww_task *task);
/* Lets another thread know that there may be work for it. */
void ww_scheduler_wake(ww_engine *engine);
