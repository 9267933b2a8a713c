/* From a process's log to its tasks and their times.
 *
 * Folded steps are the edges of a graph of activities, each with the number of times that it was
 * followed. A walk that always takes the edge which is furthest behind its share gives back the
 * program's loops. A long run is walked in proportion, by tasks that weigh more than one. */
#include "model/timeline.h"

#include "base/bits.h"
#include "base/map.h"
#include "record/log.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_DRAWN_TASKS = 4096,
    MAX_CHOICES = 64,      /* among the edges of one activity */
    LEAST_LOOP_NS = 20000, /* less of the host's time than this is noise */
    LEAST_LOOP_ROUNDS = 3
};

typedef struct {
    const ww_record_step *step;
    uint64_t due, taken;
} edge;

typedef WW_VEC(edge *) edges;

typedef struct {
    edges all;
    ww_map from; /* an activity to its edges */
} folds;

static edges *edges_from(const folds *graph, const ww_record_activity *activity) {
    return ww_map_get(&graph->from, (const void *)&activity, sizeof(void *));
}

static void add_edge(ww_arena *arena, folds *graph, const ww_record_step *step) {
    edge *made = ww_arena_copy(arena, &(edge){.step = step}, sizeof(edge));
    edges *siblings = edges_from(graph, step->after);
    if (!siblings)
        ww_map_put(arena, &graph->from, (const void *)&step->after, sizeof(void *),
                   siblings = WW_NEW(arena, edges, 1));
    WW_PUSH(arena, siblings, made);
    WW_PUSH(arena, &graph->all, made);
}

static double turn_of(const edge *candidate) {
    return (double)(candidate->taken + 1) / (double)candidate->due;
}

/* NULL when all are spent. Spent edges are forgotten as they are met. */
static edge *next_edge(edges *choices) {
    edge *best = NULL;
    while (choices && choices->count && choices->items[0]->taken == choices->items[0]->due)
        choices->items++, choices->count--;
    for (size_t i = 0; choices && i < WW_MIN(choices->count, MAX_CHOICES); i++) {
        edge *each = choices->items[i];
        if (each->taken < each->due && (!best || turn_of(each) < turn_of(best)))
            best = each;
    }
    return best;
}

static ww_task draw(const ww_gpu *gpu, edge *along) {
    ww_task task = ww_task_of(gpu, along->step);
    task.weight = (double)along->step->count / (double)along->due;
    along->taken++;
    return task;
}

static void walk(ww_arena *arena, const ww_gpu *gpu, folds *graph, ww_tasks *tasks) {
    double count = 0;
    for (size_t i = 0; i < graph->all.count; i++)
        count += (double)graph->all.items[i]->step->count;
    double weight = fmax(1, count / MAX_DRAWN_TASKS);
    for (size_t i = 0; i < graph->all.count; i++) {
        edge *each = graph->all.items[i];
        each->due = (uint64_t)ceil((double)each->step->count / weight);
    }
    for (size_t i = 0; i < graph->all.count; i++)
        while (graph->all.items[i]->taken < graph->all.items[i]->due)
            for (edge *at = graph->all.items[i]; at;
                 at = next_edge(edges_from(graph, at->step->activity)))
                WW_PUSH(arena, tasks, draw(gpu, at));
}

static void read_log(ww_arena *arena, const ww_gpu *gpu, ww_timeline *timeline) {
    const ww_record *record = &timeline->process->record;
    folds graph = {0};
    size_t room = record->entries[WW_ENTRY_STEP].count;
    room += room > WW_LOG_EXACT_STEPS ? MAX_DRAWN_TASKS : 0;
    timeline->tasks = (ww_tasks){WW_NEW(arena, ww_task, room), 0, room};
    for (size_t i = 0; i < record->entries[WW_ENTRY_STEP].count; i++) {
        const ww_record_step *step = record->entries[WW_ENTRY_STEP].items[i];
        timeline->measured |= step->measured != 0;
        timeline->reads_timer |= step->activity->kind == WW_DOES_READ_TIMER;
        if (step->after)
            add_edge(arena, &graph, step);
        else
            WW_PUSH(arena, &timeline->tasks, ww_task_of(gpu, step));
    }
    timeline->exact_count = timeline->tasks.count;
    walk(arena, gpu, &graph, &timeline->tasks);
}

/* The host's times between two call sites, over all the times that one followed the other. */
typedef struct {
    WW_VEC(double) each_ns;
    double rounds, usual_ns;
    bool known;
} interval;

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median, to the nearest half of an octave, so that most runs give the very same. */
static double usual_ns(interval *between) {
    if (!between->known && between->rounds >= LEAST_LOOP_ROUNDS) {
        qsort(between->each_ns.items, between->each_ns.count, sizeof(double), ascending);
        double median_ns = between->each_ns.items[(between->each_ns.count - 1) / 2];
        between->usual_ns = median_ns < LEAST_LOOP_NS ? 0 : exp2(round(2 * log2(median_ns)) / 2);
    }
    between->known = true;
    return between->usual_ns;
}

static interval *interval_before(ww_arena *arena, ww_map *intervals, const ww_task *before,
                                 const ww_task *task) {
    uintptr_t key[] = {before ? (uintptr_t)before->is.origin : 0, (uintptr_t)task->is.origin,
                       task->is.kind};
    interval *found = ww_map_get(intervals, key, sizeof key);
    if (!found)
        ww_map_put(arena, intervals, key, sizeof key, found = WW_NEW(arena, interval, 1));
    WW_PUSH(arena, &found->each_ns, task->host_ns);
    found->rounds += task->weight;
    return found;
}

/* On a GPU the host's faults are in its measured time, and here they are told apart again. */
static void make_phase(ww_arena *arena, const ww_gpu *gpu, ww_timeline *timeline) {
    const ww_tasks *tasks = &timeline->tasks;
    ww_arena scratch = {0};
    ww_map intervals = {0};
    interval **before = WW_NEW(&scratch, interval *, tasks->count);
    for (size_t i = 0; i < tasks->count; i++) {
        ww_task *task = &tasks->items[i];
        if (task->measured)
            task->host_ns = fmax(0, task->host_ns - ww_task_fault_out_ns(gpu, task));
        before[i] = interval_before(&scratch, &intervals, i ? task - 1 : NULL, task);
    }
    timeline->phase = (ww_tasks){ww_arena_copy(arena, tasks->items, tasks->count * sizeof(ww_task)),
                                 tasks->count, tasks->count};
    for (size_t i = 0; i < tasks->count; i++) {
        ww_task *task = &timeline->phase.items[i];
        task->host_ns = usual_ns(before[i]);
        /* A call that was measured once may have had to start the driver. */
        task->call_ns = before[i]->rounds < LEAST_LOOP_ROUNDS ? 0 : task->call_ns;
    }
    timeline->phase_ns = ww_tasks_play(gpu, &timeline->phase, NULL);
    ww_arena_release(&scratch);
}

static void add_parts(const ww_gpu *gpu, const ww_task *task, const ww_span *span,
                      ww_time_parts *parts) {
    double gpu_ns = task->weight * ww_task_gpu_ns(gpu, task);
    double faults_ns = fmin(gpu_ns, task->weight * ww_task_fault_in_ns(gpu, task));
    parts->host_ns += task->weight * task->host_ns;
    *(task->is.kind == WW_DOES_COPY ? &parts->copy_ns : &parts->migration_ns) +=
        task->weight * ww_task_first_touch_ns(gpu, task);
    parts->migration_ns += faults_ns + task->weight * ww_task_fault_out_ns(gpu, task);
    parts->uploaded_bytes += ww_is_upload(task) ? task->weight * task->bytes : 0;
    parts->downloaded_bytes += ww_is_download(task) ? task->weight * task->bytes : 0;
    if (task->is.kind == WW_DOES_KERNEL && !task->gpu_ns)
        parts->untimed_launches += task->weight;
    if (ww_computes(task) || task->is.kind == WW_DOES_GRAPH)
        parts->kernel_ns += gpu_ns - faults_ns;
    else if (task->is.kind == WW_DOES_PREFETCH)
        parts->migration_ns += gpu_ns;
    else if (task->is.kind == WW_DOES_ALLOCATE || task->is.kind == WW_DOES_FREE)
        parts->allocation_ns += task->weight * span->busy_ns;
    else
        parts->copy_ns += gpu_ns;
}

/* The profiler's own pauses lie between the calls, so each call keeps its measured length and the
 * host's own time before it, and work on the GPU keeps its distance from its call. */
static void use_measurements(ww_timeline *timeline) {
    double total_ns = 0, thread_ns[64] = {0};
    for (size_t i = 0; i < timeline->tasks.count; i++) {
        const ww_task *task = &timeline->tasks.items[i];
        const ww_record_step *step = task->step;
        double *clock = &thread_ns[task->is.thread % WW_COUNT_OF(thread_ns)];
        double host_ns = step->host_ns / (double)step->count;
        double start_ns = (*clock ? *clock : thread_ns[0]) + task->weight * host_ns;
        *clock = start_ns + task->weight * task->call_ns;
        total_ns = fmax(total_ns, *clock);
        if (i >= timeline->exact_count)
            continue;
        bool ran = step->call_start_ns && step->gpu_start_ns > step->call_start_ns;
        double gpu_start_ns =
            start_ns + (ran ? (double)(step->gpu_start_ns - step->call_start_ns) : 0);
        timeline->spans[i] = (ww_span){start_ns, *clock, timeline->spans[i].busy_ns, gpu_start_ns,
                                       gpu_start_ns + step->gpu_ns};
    }
    timeline->parts.total_ns = total_ns;
}

static ww_timeline *timeline_of(ww_arena *arena, const ww_gpu *gpu, const ww_run_process *process) {
    ww_timeline *timeline = WW_NEW(arena, ww_timeline, 1);
    ww_time_parts *parts = &timeline->parts;
    timeline->process = process;
    read_log(arena, gpu, timeline);
    bool has_work = false;
    for (size_t i = 0; i < timeline->tasks.count; i++)
        has_work |= timeline->tasks.items[i].is.kind <= WW_DOES_ALLOCATE;
    if (!has_work)
        return NULL;
    make_phase(arena, gpu, timeline);
    timeline->spans = WW_NEW(arena, ww_span, timeline->tasks.count);
    parts->total_ns = ww_tasks_play(gpu, &timeline->tasks, timeline->spans);
    for (size_t i = 0; i < timeline->tasks.count; i++)
        add_parts(gpu, &timeline->tasks.items[i], &timeline->spans[i], parts);
    if (timeline->measured)
        use_measurements(timeline);
    parts->overhead_ns = fmax(0, parts->total_ns - parts->host_ns - parts->kernel_ns -
                                     parts->copy_ns - parts->migration_ns - parts->allocation_ns);
    return timeline;
}

ww_timelines ww_timelines_of(ww_arena *arena, const ww_gpu *gpu, const ww_run *run) {
    ww_timelines all = {0};
    for (size_t i = 0; gpu && i < run->processes.count; i++) {
        ww_timeline *timeline = timeline_of(arena, gpu, &run->processes.items[i]);
        if (!timeline)
            continue;
        WW_PUSH(arena, &all, timeline);
        for (size_t k = all.count - 1; k && all.items[k - 1]->phase_ns < timeline->phase_ns; k--) {
            all.items[k] = all.items[k - 1];
            all.items[k - 1] = timeline;
        }
    }
    return all;
}
