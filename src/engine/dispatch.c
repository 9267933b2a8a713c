/* Hands out the blocks of one launch.
 *
 * Blocks start in index order, several at a time while none has spun. A block that spins is
 * suspended and retried; when retries change nothing and no other block is at work, one more is
 * started, up to the number that the modelled GPU holds at once. For a launch with a sample, the
 * schedule counts places in the sample's list. */
#include "engine/engine_state.h"

#include "engine/stall.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_BATCH = 128,
    BATCHES_PER_WORKER = 8,
    RETRIES_BEFORE_STARTING = 4,
    RETRIES_BEFORE_SLEEPING = 1 << 12,
    SLEEP_NS = 200 * 1000,
    RETRIES_BEFORE_LOOKING = 64,
    MAX_EXTRA_IDLE_ROUNDS = 255,
    /* How long all must stand still. Another host thread may yet set a flag, so some wait longer.
     */
    PATIENCE_MS = 2000,
    LONG_PATIENCE_MS = 20000
};

static size_t suspended_count(const ww_schedule *s) {
    return s->suspended.count - s->next_suspended;
}

bool ww_dispatch_has_work(const ww_task *task) {
    const ww_schedule *s = &task->schedule;
    return s->phase == WW_GRID_NEW ||
           (s->phase == WW_GRID_RUNNING && (s->unstarted.count || suspended_count(s)));
}

bool ww_dispatch_is_idle(const ww_task *task) {
    const ww_schedule *s = &task->schedule;
    return !s->running_fresh && s->fruitless > RETRIES_BEFORE_SLEEPING + 2 * suspended_count(s);
}

static void open_grid(ww_engine *engine, ww_task *task) {
    ww_grid *grid = &task->grid;
    ww_dim3 size = grid->launch.grid;
    grid->id = ++engine->launch_count;
    grid->memory = engine->memory;
    grid->fast = !engine->options.no_fast_paths;
    grid->alone = engine->options.worker_count == 1;
    grid->engine_halted = &engine->halted;
    task->schedule.phase = WW_GRID_OPENING;
    pthread_mutex_unlock(&engine->lock);
    ww_grid_begin(grid, &engine->options.hooks);
    pthread_mutex_lock(&engine->lock);
    task->schedule.phase = WW_GRID_RUNNING;
    task->schedule.opened_ns = ww_clock_ns();
    if (engine->halted)
        grid->result.status = WW_LAUNCH_SKIPPED;
    else if (!grid->launch.sample || grid->launch.sample->count)
        WW_PUSH(NULL, &task->schedule.unstarted,
                (ww_block_range){0, grid->launch.sample ? grid->launch.sample->count
                                                        : (uint64_t)size.x * size.y * size.z});
}

static void close_grid(ww_engine *engine, ww_task *task) {
    TAILQ_REMOVE(&engine->ready, task, in_ready);
    if (task->grid.result.status == WW_LAUNCH_DONE && task->schedule.abandoned)
        task->grid.result.status = WW_LAUNCH_STOPPED;
    else if (task->grid.failed && !(task->grid.launch.sample && task->grid.launch.sample->may_fail))
        engine->halted = true;
    task->stream->last_kernel = task->grid.launch.kernel;
    task->stream->last_launch_ns = ww_clock_ns() - task->schedule.opened_ns;
    free(task->schedule.unstarted.items);
    free(task->schedule.suspended.items);
    pthread_mutex_unlock(&engine->lock);
    ww_grid_end(&task->grid, &engine->options.hooks);
    pthread_mutex_lock(&engine->lock);
    ww_task_complete(task);
}

static bool should_start_more(const ww_task *task) {
    const ww_schedule *s = &task->schedule;
    size_t waiting = suspended_count(s);
    if (!s->unstarted.count || !waiting)
        return !waiting;
    if (waiting + s->running >= task->grid.launch.machine.resident_blocks)
        return false;
    return task->grid.launch.cooperative || s->restless ||
           (!s->running_fresh && s->fruitless >= WW_MIN(waiting, RETRIES_BEFORE_STARTING));
}

static ww_block_range claim(ww_schedule *s, unsigned worker_count, bool singly) {
    ww_block_range *from = &s->unstarted.items[s->unstarted.count - 1];
    uint64_t share = (from->end - from->first) / worker_count / BATCHES_PER_WORKER;
    uint64_t count = singly || s->has_spun || !share ? 1 : WW_MIN(share, MAX_BATCH);
    ww_block_range batch = {from->first, from->first + count};
    from->first = batch.end;
    s->unstarted.count -= from->first == from->end;
    return batch;
}

static void give_back(ww_schedule *s, ww_block_range rest) {
    WW_PUSH(NULL, &s->unstarted, rest);
    ww_block_range *ranges = s->unstarted.items;
    for (size_t i = s->unstarted.count - 1; i > 0 && ranges[i - 1].first < rest.first; i--) {
        ranges[i] = ranges[i - 1];
        ranges[i - 1] = rest;
    }
}

static void suspend(ww_schedule *s, ww_block *block) {
    size_t waiting = suspended_count(s);
    if (s->next_suspended > waiting) {
        memmove(s->suspended.items, s->suspended.items + s->next_suspended,
                waiting * sizeof(ww_block *));
        s->suspended.count = waiting;
        s->next_suspended = 0;
    }
    WW_PUSH(NULL, &s->suspended, block);
    s->has_spun = true;
    s->restless |= block->restless;
    block->restless = false;
}

static uint64_t block_at(const ww_block_sample *sample, uint64_t place) {
    return sample && sample->blocks ? sample->blocks[place] : place;
}

static void start_blocks(ww_engine *engine, ww_worker *worker, ww_task *task) {
    ww_schedule *s = &task->schedule;
    ww_block_sample *sample = task->grid.launch.sample;
    ww_block_range batch = claim(s, engine->options.worker_count, sample != NULL);
    if (sample)
        sample->started++;
    s->running_fresh++;
    s->restless = false;
    ww_scheduler_wake(engine);
    pthread_mutex_unlock(&engine->lock);

    ww_block *block = ww_block_acquire(worker, &task->grid);
    ww_block_outcome outcome;
    do
        outcome = ww_block_start(block, block_at(sample, batch.first++));
    while (outcome == WW_BLOCK_FINISHED && batch.first < batch.end &&
           !ww_grid_is_halted(&task->grid));
    double steps = (double)block->steps;
    if (outcome != WW_BLOCK_SPINNING)
        ww_block_release(worker, block);

    pthread_mutex_lock(&engine->lock);
    if (sample) {
        sample->steps += steps;
        sample->squared_steps += steps * steps;
    }
    s->running_fresh--;
    s->fruitless = s->stuck_retries = 0;
    s->abandoned |= outcome == WW_BLOCK_FAILED;
    if (outcome == WW_BLOCK_SPINNING)
        suspend(s, block);
    if (batch.first < batch.end)
        give_back(s, batch);
}

/* A launch that waits for the host or for another stream should not take a core from them. */
static void pause_if_idle(size_t fruitless, size_t waiting) {
    if (fruitless > RETRIES_BEFORE_SLEEPING + 2 * waiting)
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    else if (fruitless > waiting + RETRIES_BEFORE_STARTING)
        sched_yield();
}

static uint64_t now_ms(void) {
    return ww_clock_ns() / 1000000;
}

/* Every launch only repeats itself, nothing else runs, and the program is waiting for them. */
static bool is_deadlocked(const ww_engine *engine, const ww_block *block) {
    const ww_task *task;
    uint64_t now = now_ms();
    TAILQ_FOREACH (task, &engine->ready, in_ready) {
        const ww_schedule *s = &task->schedule;
        if (s->running_fresh || s->stuck_retries <= 2 * (suspended_count(s) + s->running) ||
            now - s->stuck_since_ms < (block->patient ? LONG_PATIENCE_MS : PATIENCE_MS))
            return false;
    }
    return !engine->running_calls && TAILQ_EMPTY(&engine->host_ready);
}

static void note_if_stuck(const ww_engine *engine, ww_schedule *s, ww_block *block, bool stuck) {
    s->stuck_retries = stuck && engine->waiting_threads ? s->stuck_retries + 1 : 0;
    if (s->stuck_retries == 1)
        s->stuck_since_ms = now_ms();
    if (!s->stuck_retries || !is_deadlocked(engine, block))
        return;
    const ww_group *group = block->groups.items;
    while (group->state != WW_READY)
        group++;
    ww_fail(block, group->op, WW_LAUNCH_DEADLOCK,
            s->unstarted.count ? "every block that fits on the GPU goes round this loop without "
                                 "changing anything; the others cannot start until one ends"
                               : "threads go round this loop without changing anything, and "
                                 "nothing that is left can end it");
}

static void retry_block(ww_engine *engine, ww_worker *worker, ww_task *task) {
    ww_schedule *s = &task->schedule;
    ww_block *block = s->suspended.items[s->next_suspended++];
    size_t fruitless = s->fruitless, waiting = suspended_count(s);
    bool others_are_ready = TAILQ_FIRST(&engine->ready) != task;
    uint64_t effects = block->effects;
    ww_scheduler_wake(engine);
    pthread_mutex_unlock(&engine->lock);

    if (!others_are_ready)
        pause_if_idle(fruitless, waiting);
    ww_block_outcome outcome = ww_block_resume(block, worker);
    bool idle = outcome == WW_BLOCK_SPINNING && block->effects == effects;
    bool suspect = fruitless >= RETRIES_BEFORE_LOOKING || block->restless;
    bool stuck = idle && suspect && ww_block_repeats_itself(block);
    block->extra_idle_rounds =
        idle && suspect && !stuck ? (2 * block->extra_idle_rounds + 1) & MAX_EXTRA_IDLE_ROUNDS : 0;
    if (outcome != WW_BLOCK_SPINNING)
        ww_block_release(worker, block);

    pthread_mutex_lock(&engine->lock);
    s->fruitless = idle ? s->fruitless + 1 : 0;
    note_if_stuck(engine, s, block, stuck);
    s->abandoned |= outcome == WW_BLOCK_FAILED;
    if (outcome == WW_BLOCK_SPINNING)
        suspend(s, block);
}

static void abandon(ww_worker *worker, ww_schedule *s) {
    s->abandoned |= s->unstarted.count || suspended_count(s);
    s->unstarted.count = 0;
    while (suspended_count(s))
        ww_block_release(worker, s->suspended.items[s->next_suspended++]);
}

static bool is_whole_for_real(const ww_launch *launch) {
    ww_dim3 size = launch->grid;
    return launch->sample->is_for_real &&
           launch->sample->count == (uint64_t)size.x * size.y * size.z;
}

/* When all the blocks of a sample idle, that is final. */
static void limit_sample(ww_task *task) {
    ww_schedule *s = &task->schedule;
    ww_block_sample *sample = task->grid.launch.sample;
    sample->has_spun = s->has_spun;
    uint64_t enough_at_ns = sample->started < sample->least
                                ? sample->enough_at_ns / 2 + sample->stop_at_ns / 2
                                : sample->enough_at_ns;
    if (!s->has_spun && sample->started && ww_clock_ns() > enough_at_ns)
        s->unstarted.count = 0;
    if (suspended_count(s) && ww_dispatch_is_idle(task) && !is_whole_for_real(&task->grid.launch))
        task->grid.failed = sample->starved = true;
    if (ww_dispatch_has_work(task) && !sample->is_for_real)
        ww_grid_check_time(&task->grid);
}

static void grow_sample(ww_task *task) {
    ww_block_sample *sample = task->grid.launch.sample;
    if (!sample || !sample->grow || !sample->started || ww_grid_is_halted(&task->grid))
        return;
    sample->grow(sample);
    if (sample->count > sample->started)
        WW_PUSH(NULL, &task->schedule.unstarted, (ww_block_range){sample->started, sample->count});
}

void ww_dispatch(ww_engine *engine, ww_worker *worker, ww_task *task) {
    ww_schedule *s = &task->schedule;
    if (s->phase == WW_GRID_NEW)
        open_grid(engine, task);
    if (task->grid.launch.sample)
        limit_sample(task);
    if (ww_dispatch_has_work(task) && !ww_grid_is_halted(&task->grid)) {
        bool starts = should_start_more(task);
        s->running++;
        (starts ? start_blocks : retry_block)(engine, worker, task);
        s->running--;
    }
    if (ww_grid_is_halted(&task->grid))
        abandon(worker, s);
    if (!s->running && !ww_dispatch_has_work(task))
        grow_sample(task);
    if (!s->running && !ww_dispatch_has_work(task))
        close_grid(engine, task);
}
