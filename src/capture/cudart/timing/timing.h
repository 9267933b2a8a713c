/* Puts what the program asks for into the log that its timeline is made from, and keeps a timeline
 * of its own for the program's timers. Under `warpwise exec` nothing here does anything. Each
 * function needs a call in progress and the runtime's lock, unless its comment says otherwise. */
#pragma once

#include "analysis/footprint.h"
#include "capture/cudart/work.h"

/* host_clock.c */

/* Around each outermost call, without the lock. The time after a poll that found work unfinished is
 * spent waiting for the emulator, and is not the program's. */
void ww_host_clock_stop(void);
void ww_host_clock_resume(bool was_polling);
/* Outside a call: the calling thread's own time since its last step. */
double ww_host_clock_split(void);
/* Inside one: the same, and in `since_call_ns` with the parts that were split off. */
double ww_host_clock_take(double *since_call_ns);

/* steps.c */

/* A point on the timeline, shared by an event and those who are yet to reach it. */
typedef struct {
    _Atomic int holders;
    bool known;
    double ns;           /* predicted; under `warpwise exec`, when the emulator got there */
    double host_ns;      /* all the program's own time so far */
    uint64_t work_count; /* all that it had given the GPU */
} ww_stamp;

void ww_stamp_drop(ww_stamp *stamp);

typedef struct ww_pending ww_pending;

/* A copy, fill, host function or library's work. A copy is given its `step` and `source`. */
void ww_time_work(const ww_queue *queue, ww_work *work);
/* Before the launch is queued, and after. */
void ww_time_launch(const ww_queue *queue, const ww_work *work, ww_launch *launch);
void ww_time_launch_queued(const ww_queue *queue, const ww_launch *launch);
/* For the engine's hook, without the lock. `footprint` is NULL when it was not gathered. */
void ww_time_launch_end(const ww_launch *launch, const ww_footprint *footprint,
                        const ww_record_shape *shape, double predicted_ns);
/* An allocation or a free. `queue` is NULL unless it is in stream order. */
void ww_time_buffer(ww_activity_kind kind, const ww_region *region, const ww_queue *queue);
void ww_time_prefetch(const ww_queue *queue, const void *pointer, size_t size_bytes, bool to_host);
/* Anything else. `queue` and `stamp` may be NULL, and `event` 0. A wait is told when it is over. */
void ww_time_order(ww_activity_kind kind, const ww_queue *queue, uint64_t event, ww_stamp *stamp);
/* Takes in all the work that has finished. */
void ww_time_settle(void);
/* The same, after waiting for whatever keeps the stamp from being known. */
void ww_time_settle_to(const ww_stamp *stamp);
/* At exit, outside any call. */
void ww_time_exit(void);

/* graphs.c */

typedef struct {
    bool in_graph;
    uint32_t branch; /* the stream that stands for the node, unless it is 0 */
} ww_node_place;

/* Of the work that is being issued. */
extern ww_node_place ww_graph_place;

/* Brackets the nodes of one launch of a graph, and then each node. */
typedef struct {
    ww_node_place outer;
    uint32_t first_stream;
} ww_graph_timing;

struct ww_node;
void ww_time_graph(ww_graph_timing *timing, const ww_queue *queue, const ww_graph *graph);
void ww_time_node(const ww_graph_timing *timing, const ww_queue *queue, const struct ww_node *node);
void ww_time_node_end(const ww_graph_timing *timing, const ww_queue *queue,
                      const struct ww_node *node);
void ww_time_graph_end(const ww_graph_timing *timing, const ww_queue *queue, const ww_graph *graph);

/* touches.c: the buffers that launches use */

typedef WW_VEC(ww_record_touch) ww_touches;

/* What the launches of one kernel with the same arguments from one call site are known to touch. */
typedef struct {
    ww_touches touches;              /* their `origin` is a number, not yet a pointer */
    const ww_record_touch *recorded; /* or NULL */
    bool known;
    uint32_t launches;
} ww_launch_memo;

/* Memory that is in no region is pageable. */
ww_memory_kind ww_memory_kind_of(const ww_region *region);
uint64_t ww_hash_of_launch(const ww_work *work);
/* NULL when no more are kept. `follow` says whether this launch's footprint is wanted. */
ww_launch_memo *ww_memo_of(uint64_t launch_hash, bool *follow);
/* Adds the buffers that the arguments point into, as ones that may be read. */
void ww_touch_arguments(const ww_work *work, ww_touches *touches);
/* Replaces those that the footprint knows better; false when it lacks some. Needs no lock. */
bool ww_touch_footprint(const ww_footprint *footprint, ww_touches *touches);
void ww_memo_learn(ww_launch_memo *memo, ww_touches *touches);

/* contents.c */

/* Is shown each copy as it is issued. NULL unless it uploads what a recent one downloaded. */
const void *ww_source_of_upload(const ww_copy *copy);
/* Just before any work is performed, without the lock. */
void ww_compare_copy(const ww_work *work);

/* migration.c: where managed pages are. These are called in the host's order, as work finishes. */

typedef struct {
    uint64_t moved_bytes; /* that were not there */
    uint64_t fresh_bytes; /* those of them that had never been on the GPU */
} ww_migration;

ww_migration ww_migrate(uint64_t first, uint64_t end, bool to_host);
/* When no work is under way: notes what the GPU's pages hold. */
void ww_migration_remember(void);
/* Before work is next queued: the bytes that the host has taken back by writing to them. */
uint64_t ww_migration_find_host_writes(void);
void ww_migration_forget(const ww_region *region);
