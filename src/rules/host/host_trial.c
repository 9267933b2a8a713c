/* Trying a fix: the tasks are copied, changed as the fix would change the program, and played
 * again. The gain is net of what the fix costs. */
#include "rules/host/host.h"

#include "base/bits.h"
#include "rules/kernel/gain.h"

#include <stdlib.h>

enum {
    FIRST_NEW_STREAM = 1 << 29,
    LEAST_WARNING_NS = 200000, /* a context takes a thousand times as long to make */
    LEAST_NOTE_NS = 20000,
    MAX_RELATED = 16
};

typedef struct ww_added {
    struct ww_added *next;
    ww_task task;
} added;

ww_trial ww_trial_begin(ww_host *host) {
    ww_trial trial = {.host = host};
    trial.tasks = ww_arena_copy(&trial.arena, host->tasks, host->count * sizeof(ww_task));
    trial.added = WW_NEW(&trial.arena, added *, host->count + 1);
    return trial;
}

void ww_trial_add(ww_trial *trial, size_t index, ww_task task) {
    added **end = &trial->added[index];
    while (*end)
        end = &(*end)->next;
    *end = WW_NEW(&trial->arena, added, 1);
    (*end)->task = task;
    (*end)->task.host_ns = 0;
    (*end)->task.weight = trial->tasks[WW_MIN(index, trial->host->count - 1)].weight;
}

uint32_t ww_trial_stream(ww_trial *trial, unsigned number) {
    trial->stream_count = WW_MAX(trial->stream_count, number + 1);
    return FIRST_NEW_STREAM + number;
}

static int by_host_address(const void *left, const void *right, void *tasks) {
    uint64_t a = ww_host_address((ww_task *)tasks + *(const size_t *)left);
    uint64_t b = ww_host_address((ww_task *)tasks + *(const size_t *)right);
    return (a > b) - (a < b);
}

/* What a measured copy took beyond the model, as in making fresh pages, pinning does not save. */
static ww_task pinned_copy(const ww_gpu *gpu, ww_task task) {
    double measured_ns = task.gpu_ns;
    task.gpu_ns = 0;
    double excess_ns = measured_ns - ww_task_gpu_ns(gpu, &task);
    *(ww_is_upload(&task) ? &task.is.from : &task.is.to) = WW_MEMORY_PINNED;
    if (excess_ns > 0)
        task.gpu_ns = ww_task_gpu_ns(gpu, &task) + excess_ns;
    return task;
}

/* Copies whose ranges meet are of one buffer. Returns the first that is of another. */
static const size_t *weigh_buffer(const ww_trial *trial, const size_t *copy, const size_t *end,
                                  double *cost_ns, double *saved_ns) {
    const ww_gpu *gpu = trial->host->check->gpu;
    double first = (double)ww_host_address(&trial->tasks[*copy]), last = first;
    for (; copy < end && (double)ww_host_address(&trial->tasks[*copy]) <= last; copy++) {
        const ww_task *task = &trial->tasks[*copy];
        ww_task pinned = pinned_copy(gpu, *task);
        last = WW_MAX(last, (double)ww_host_address(task) + task->bytes);
        *saved_ns += task->weight * (ww_task_gpu_ns(gpu, task) - ww_task_gpu_ns(gpu, &pinned));
    }
    *cost_ns = ww_registering_ns(gpu, last - first);
    return copy;
}

void ww_trial_pin(ww_trial *trial, const ww_indices *copies, bool where_it_pays, bool *pinned) {
    size_t *sorted = WW_NEW(&trial->arena, size_t, copies->count + 1), count = 0;
    for (size_t i = 0; i < copies->count; i++)
        if (ww_is_pageable_copy(&trial->tasks[copies->items[i]]))
            sorted[count++] = copies->items[i];
    qsort_r(sorted, count, sizeof *sorted, by_host_address, trial->tasks);
    for (const size_t *copy = sorted, *next; copy < sorted + count; copy = next) {
        double cost_ns, saved_ns = 0;
        next = weigh_buffer(trial, copy, sorted + count, &cost_ns, &saved_ns);
        if (where_it_pays && saved_ns <= cost_ns)
            continue;
        trial->cost_ns += cost_ns;
        for (; copy < next; copy++) {
            trial->tasks[*copy] = pinned_copy(trial->host->check->gpu, trial->tasks[*copy]);
            if (pinned)
                pinned[*copy] = true;
        }
    }
}

ww_gain ww_trial_end(ww_trial *trial) {
    const ww_host *host = trial->host;
    ww_player *player = ww_player_create(&trial->arena, host->check->gpu);
    for (size_t i = 0; i <= host->count; i++) {
        for (const added *each = trial->added[i]; each; each = each->next)
            ww_player_play(player, &each->task);
        if (i < host->count)
            ww_player_play(player, &trial->tasks[i]);
    }
    double before_ns = host->timeline->phase_ns;
    double after_ns = ww_player_total_ns(player) + trial->cost_ns +
                      trial->stream_count * host->check->gpu->rates.stream_create_ns;
    ww_arena_release(&trial->arena);
    double gain = before_ns / WW_MAX(after_ns, 1);
    return (ww_gain){.now = gain, .at_scale = gain, .saved_ns = WW_MAX(0, before_ns - after_ns)};
}

bool ww_host_gain_warns(ww_gain gain) {
    return gain.now >= WW_WORTH_A_WARNING && gain.saved_ns >= LEAST_WARNING_NS;
}

bool ww_host_gain_is_slight(ww_gain gain) {
    return gain.saved_ns < LEAST_NOTE_NS;
}

ww_finding *ww_host_finding(ww_host *host, ww_call_sites sites, ww_gain gain, const char *cause) {
    ww_check *check = host->check;
    ww_finding *finding = ww_finding_add_at_call(check, sites.items[0]->first->is.origin);
    for (size_t i = 1; i < WW_MIN(sites.count, MAX_RELATED); i++)
        ww_finding_relate(check, finding, ww_host_line(host, sites.items[i]->first), "also");
    finding->cause = cause;
    ww_finding_set_gain(finding, gain);
    finding->severity = ww_host_gain_warns(gain) ? WW_SEVERITY_WARNING : WW_SEVERITY_NOTE;
    /* A program with timers and no kernels is measuring its calls. */
    if (!host->timeline->parts.kernel_ns && host->timeline->reads_timer)
        finding->severity = WW_SEVERITY_NOTE;
    return finding;
}

void ww_host_excuse(ww_host *host, ww_finding *finding, const char *why) {
    finding->severity = WW_SEVERITY_NOTE;
    finding->help = WW_SAY(host->check, "%s. Otherwise, %s", why, finding->help);
}

void ww_host_claim(ww_host *host, const ww_finding *finding, ww_call_sites sites) {
    for (size_t i = 0; finding->severity == WW_SEVERITY_WARNING && i < sites.count; i++)
        for (size_t k = 0; k < sites.items[i]->tasks.count; k++)
            host->claimed[sites.items[i]->tasks.items[k]] = true;
}
