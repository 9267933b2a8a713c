/* When each thing that the host asks for happens. docs/timeline.md has the method.
 *
 * A run is a list of tasks, in the order in which the host asked for them. They are plain data: to
 * learn what a fix is worth, copy the list, change it to what the fixed program would ask, and play
 * it again. */
#pragma once

#include "hardware/gpu.h"
#include "record/run.h"

/* One time that a step of the log was done. */
typedef struct {
    const ww_record_step *step; /* NULL for one that a fix adds */
    ww_record_activity is;
    double bytes, flops;
    double host_ns; /* the program's own, before the call */
    double gpu_ns;  /* of a kernel; of anything else, 0 unless it was measured */
    double call_ns; /* of an allocation, if it was measured */
    double share;   /* of the GPU that a kernel fills; 0 is all */
    double faulted_in_bytes, faulted_out_bytes, fresh_bytes;
    double weight; /* how many such tasks it stands for */
    bool measured; /* `gpu_ns` then has its faults in it, as `host_ns` has the host's */
    bool dropped;  /* by a fix; the host's time before it stays */
} ww_task;

typedef WW_VEC(ww_task) ww_tasks;

/* The times of a task, from the start of the run. Those on the GPU are equal when it has none. */
typedef struct {
    double call_start_ns, call_end_ns;
    double busy_ns; /* the part of the call that is not a wait */
    double start_ns, end_ns;
} ww_span;

/* timeline_costs.c: what one task costs by itself */

static inline bool ww_is_host_memory(unsigned kind) {
    return kind == WW_MEMORY_PAGEABLE || kind == WW_MEMORY_PINNED;
}

static inline bool ww_is_upload(const ww_task *task) {
    return task->is.kind == WW_DOES_COPY && ww_is_host_memory(task->is.from) &&
           !ww_is_host_memory(task->is.to);
}

static inline bool ww_is_download(const ww_task *task) {
    return task->is.kind == WW_DOES_COPY && ww_is_host_memory(task->is.to) &&
           !ww_is_host_memory(task->is.from);
}

static inline bool ww_is_pageable_copy(const ww_task *task) {
    return task->is.kind == WW_DOES_COPY &&
           (task->is.to == WW_MEMORY_PAGEABLE || task->is.from == WW_MEMORY_PAGEABLE);
}

static inline bool ww_computes(const ww_task *task) {
    return task->is.kind == WW_DOES_KERNEL || task->is.kind == WW_DOES_LIBRARY_WORK;
}

static inline bool ww_is_sync(const ww_task *task) {
    return task->is.kind >= WW_DOES_SYNC_EVENT && task->is.kind <= WW_DOES_SYNC_DEVICE;
}

/* Whether it occupies the SMs or a copy engine. */
static inline bool ww_is_gpu_work(const ww_task *task) {
    return task->is.kind <= WW_DOES_PREFETCH;
}

/* Of the GPU that a launch fills; 0 for NULL. */
double ww_share_of(const ww_gpu *gpu, const ww_record_shape *shape);
/* The mean time that the step was done. */
ww_task ww_task_of(const ww_gpu *gpu, const ww_record_step *step);
/* Whether the call returns only when the GPU has done what it asks, or what came before. */
bool ww_task_blocks(const ww_task *task);
/* What of a kernel's time an empty one would take. A predicted time has the gap between two kernels
 * in a stream in it, and a measured one has not. */
static inline double ww_empty_kernel_ns(const ww_gpu *gpu, const ww_task *task) {
    return task->measured ? gpu->rates.kernel_ns : gpu->rates.queued_kernel_ns;
}

/* For which it holds the SMs or a copy engine. */
double ww_task_gpu_ns(const ww_gpu *gpu, const ww_task *task);
/* The host's time in the call, leaving out any wait. */
double ww_task_call_ns(const ww_gpu *gpu, const ww_task *task);
/* What its faults add to a kernel, and to the host's time before a task. */
double ww_task_fault_in_ns(const ww_gpu *gpu, const ww_task *task);
double ww_task_fault_out_ns(const ww_gpu *gpu, const ww_task *task);
double ww_task_first_touch_ns(const ww_gpu *gpu, const ww_task *task);

/* The driver takes memory in blocks, and packs buffers of up to half that size into them. */
enum { WW_BLOCK_BYTES = 2 << 20 };

/* Of an allocation or a free, which ww_task_call_ns leaves out. */
double ww_buffer_call_ns(const ww_gpu *gpu, const ww_task *task, bool shares_block);
/* cudaHostRegister and cudaHostUnregister together. */
double ww_registering_ns(const ww_gpu *gpu, double bytes);

/* timeline_player.c: the streams, the engines and the host's threads, one task after another */

typedef struct ww_player ww_player;

ww_player *ww_player_create(ww_arena *arena, const ww_gpu *gpu);
ww_span ww_player_play(ww_player *player, const ww_task *task);
/* Up to the end of all that has been played, by the tasks' weights. */
double ww_player_total_ns(const ww_player *player);

/* `spans`, unless NULL, has a place for each task. Returns the total. */
double ww_tasks_play(const ww_gpu *gpu, const ww_tasks *tasks, ww_span *spans);

/* timeline.c: a process's log as a whole */

/* Sums over tasks. Work that overlaps counts in full, so they may come to more than the total. */
typedef struct {
    double total_ns;
    double host_ns, kernel_ns, copy_ns, migration_ns, allocation_ns;
    double overhead_ns; /* what is left of the total: launching, waiting and the gaps they leave */
    double uploaded_bytes, downloaded_bytes;
    double untimed_launches; /* of kernels that were not analysed; they count as empty ones */
} ww_time_parts;

typedef struct {
    const ww_run_process *process;
    bool measured, reads_timer;
    /* The first `exact_count` are the log's own. The rest are drawn from its folded steps, have
     * their addresses from the first of each, and may weigh more than 1. */
    ww_tasks tasks;
    size_t exact_count;
    ww_span *spans; /* one for each task; measured where the task was and is exact */
    ww_time_parts parts;
    /* The same tasks, with only that time of the host's which recurs in loops, and their total.
     * This is the run that gains are reckoned on. */
    ww_tasks phase;
    double phase_ns;
} ww_timeline;

typedef WW_VEC(ww_timeline *) ww_timelines;

/* Of the processes that gave the GPU work or allocated, the longest phase first. */
ww_timelines ww_timelines_of(ww_arena *arena, const ww_gpu *gpu, const ww_run *run);
