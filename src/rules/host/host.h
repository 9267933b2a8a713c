/* What the rules about the host's calls share: a process's tasks, what they touch, their call
 * sites and the user's names there, and the trial of a fix on the timeline. */
#pragma once

#include "model/timeline.h"
#include "rules/rules.h"

/* One process. Its tasks are those of its timeline's phase. */
typedef struct {
    ww_check *check;
    const ww_timeline *timeline;
    const ww_task *tasks;
    size_t count;
    size_t exact_count; /* after these, addresses are only samples */
    bool has_others;    /* other threads give the GPU work, or MPI may use its memory unseen */
    bool *claimed;      /* tasks of a library, or that an earlier warning would do away with */
    struct ww_uses *uses;

} ww_host;

/* Shows the rule the longest process of each program whose kernels all have times. */
void ww_host_check(ww_check *check, void (*rule)(ww_host *host));

static inline bool ww_is_node(const ww_task *task) {
    return task->is.flags & WW_IN_GRAPH;
}

/* Of a copy between the host and a device. */
static inline uint64_t ww_host_address(const ww_task *task) {
    return ww_is_upload(task) ? task->step->from : task->step->to;
}

static inline uint64_t ww_device_address(const ww_task *task) {
    return ww_is_upload(task) ? task->step->to : task->step->from;
}

/* host_uses.c: the bytes that tasks touch */

typedef struct ww_uses {
    const ww_record_touch *first, *end;
    bool known;
} ww_uses;

ww_uses *ww_uses_of_tasks(ww_arena *arena, const ww_tasks *tasks);

static inline bool ww_touch_overlaps(const ww_record_touch *touch, uint64_t first, uint64_t end) {
    return touch->first < end && first < touch->end;
}

/* These are true of tasks whose uses are not known. */
bool ww_may_read(const ww_host *host, size_t task, uint64_t first, uint64_t end);
bool ww_may_write(const ww_host *host, size_t task, uint64_t first, uint64_t end);
bool ww_may_conflict(const ww_host *host, size_t task, size_t other);
/* Whether the task touches memory that the host can read or write while it runs. */
bool ww_may_meet_host(const ww_host *host, size_t task);
/* The latest task before `task` that allocated `address`, or NULL. */
const ww_task *ww_allocation_of(const ww_host *host, size_t task, uint64_t address);

/* Call sites */

typedef WW_VEC(size_t) ww_indices;

/* The tasks of one kind from one stack of calls. */
typedef struct {
    const ww_task *first;
    ww_indices tasks;
    double count, bytes;
    double ns; /* of the GPU's and the host's time in them */
} ww_call_site;

typedef WW_VEC(ww_call_site *) ww_call_sites;

/* Of the tasks that are wanted, and are neither claimed nor nodes of graphs; the costliest first.
 */
ww_call_sites ww_call_sites_of(ww_host *host, bool (*wanted)(const ww_task *task));
/* The same, of the tasks whose marks are set. */
ww_call_sites ww_call_sites_marked(ww_host *host, const bool *marks);
/* The sums over all of them, with the first one's first task. */
ww_call_site ww_call_sites_total(ww_call_sites sites);

/* host_names.c: the user's words. Each has a plain word to fall back on. */

ww_location ww_host_line(ww_host *host, const ww_task *task);
/* "`h_in`" for an argument of the task's call, or else `otherwise`. */
const char *ww_say_argument(ww_host *host, const ww_task *task, unsigned index,
                            const char *otherwise);
/* The variable behind it, without `&`, offsets or subscripts; NULL when it is not found. */
const char *ww_host_variable(ww_host *host, const ww_task *task, unsigned index);
/* The argument of a copy that is its side on the host, or on the device. */
unsigned ww_side_argument(const ww_task *task, bool on_host);
/* "12 launches", from a sum of weights. */
const char *ww_say_tasks(ww_host *host, double count, const char *noun);
/* "`scale`", for a kernel or a library's work. */
const char *ww_say_work(ww_host *host, const ww_task *task);
/* "`blockIdx.y`": an axis that the launch does not use, if there is one. */
const char *ww_say_free_axis(const ww_task *task);
/* Whether the program reads a clock just after the task's call, in the same block. */
bool ww_host_reads_clock(ww_host *host, const ww_task *task);
/* Whether these tasks only repeat launches that change nothing, under a timer: a benchmark. */
bool ww_host_is_benchmark(ww_host *host, size_t first, size_t last);

/* host_trial.c: what a fix is worth */

typedef struct {
    ww_host *host;
    ww_arena arena;
    ww_task *tasks;          /* a copy, to be changed */
    struct ww_added **added; /* before each task, and after the last */
    double cost_ns;          /* of what the fix does once */
    uint32_t stream_count;
} ww_trial;

ww_trial ww_trial_begin(ww_host *host);
/* Adds a task before the one at `index`, after any that were added there before. It has that one's
 * weight, and none of the host's time. */
void ww_trial_add(ww_trial *trial, size_t index, ww_task task);
/* The `number`th of the blocking streams that the fix makes, and pays for. */
uint32_t ww_trial_stream(ww_trial *trial, unsigned number);
/* Pins the host's side of those copies that are pageable, and pays for each buffer once. With
 * `where_it_pays`, buffers that would cost more than their copies save are left; `pinned`, unless
 * NULL, gets a mark for each copy that was not. */
void ww_trial_pin(ww_trial *trial, const ww_indices *copies, bool where_it_pays, bool *pinned);
/* Plays it, and releases it. */
ww_gain ww_trial_end(ww_trial *trial);

bool ww_host_gain_warns(ww_gain gain);
/* Whether even a note would be about too little. */
bool ww_host_gain_is_slight(ww_gain gain);
/* A finding at the first site, with the others related, and the severity that follows from its
 * gain. */
ww_finding *ww_host_finding(ww_host *host, ww_call_sites sites, ww_gain gain, const char *cause);
/* Makes it a note, and says why. */
void ww_host_excuse(ww_host *host, ww_finding *finding, const char *why);
/* Keeps later rules from the tasks of a warning. */
void ww_host_claim(ww_host *host, const ww_finding *finding, ww_call_sites sites);
