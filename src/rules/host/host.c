/* The processes that the rules about the host look at, and their tasks by call site. */
#include "rules/host/host.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PROGRAMS = 8 };

typedef struct ww_hosts {
    WW_VEC(ww_host *) programs;
} hosts;

static bool has_failure(const ww_run *run) {
    for (size_t i = 0; i < run->kernels.count; i++)
        if (run->kernels.items[i]->failures.count || run->kernels.items[i]->code->debug)
            return true;
    return false;
}

static const char *program_of(const ww_timeline *timeline) {
    const char *program = timeline->process->record.process->program;
    return program ? program : "";
}

static bool is_new_program(const hosts *known, const ww_timeline *timeline) {
    for (size_t i = 0; i < known->programs.count; i++)
        if (strcmp(program_of(known->programs.items[i]->timeline), program_of(timeline)) == 0)
            return false;
    return known->programs.count < MAX_PROGRAMS;
}

/* On a GPU, NVIDIA's libraries make calls of their own. cuBLAS's copies are of the user's data. */
static bool is_librarys(const ww_task *task) {
    const char *library = ww_origin_library(task->is.origin);
    return library && (task->is.kind != WW_DOES_COPY || strcmp(library, "libcublas") != 0);
}

static ww_host *host_of(ww_check *check, const ww_timeline *timeline) {
    ww_host *host = WW_NEW(check->arena, ww_host, 1);
    *host = (ww_host){.timeline = timeline,
                      .tasks = timeline->phase.items,
                      .count = timeline->phase.count,
                      .exact_count = timeline->exact_count,
                      .has_others = timeline->process->record.process->rank >= 0,
                      .claimed = WW_NEW(check->arena, bool, timeline->phase.count),
                      .uses = ww_uses_of_tasks(check->arena, &timeline->phase)};
    for (size_t i = 0; timeline->measured && i < host->count; i++)
        host->claimed[i] = !ww_computes(&host->tasks[i]) && is_librarys(&host->tasks[i]);
    const ww_task *before = NULL;
    for (const ww_task *task = host->tasks; task < host->tasks + host->count; task++)
        if (ww_is_gpu_work(task)) {
            host->has_others |= before && before->is.thread != task->is.thread;
            before = task;
        }
    return host;
}

static const hosts *hosts_of(ww_check *check) {
    if (check->hosts)
        return check->hosts;
    check->hosts = WW_NEW(check->arena, hosts, 1);
    ww_timelines timelines = check->timelines;
    for (size_t i = 0; i < timelines.count && !has_failure(check->run); i++) {
        const ww_timeline *timeline = timelines.items[i];
        if (!timeline->parts.untimed_launches && is_new_program(check->hosts, timeline))
            WW_PUSH(check->arena, &check->hosts->programs, host_of(check, timeline));
    }
    return check->hosts;
}

void ww_host_check(ww_check *check, void (*rule)(ww_host *host)) {
    const hosts *all = hosts_of(check);
    for (size_t i = 0; i < all->programs.count; i++) {
        all->programs.items[i]->check = check;
        rule(all->programs.items[i]);
    }
}

static int costliest_first(const void *left, const void *right) {
    const ww_call_site *a = *(ww_call_site *const *)left, *b = *(ww_call_site *const *)right;
    if (a->ns != b->ns)
        return a->ns > b->ns ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void add_task(ww_host *host, ww_call_site *site, size_t index) {
    const ww_task *task = &host->tasks[index];
    WW_PUSH(host->check->arena, &site->tasks, index);
    site->count += task->weight;
    site->bytes += task->weight * task->bytes;
    site->ns += task->weight *
                (ww_task_gpu_ns(host->check->gpu, task) + host->timeline->spans[index].busy_ns);
}

ww_call_sites ww_call_sites_marked(ww_host *host, const bool *marks) {
    ww_arena *arena = host->check->arena;
    ww_call_sites sites = {0};
    ww_map known = {0};
    for (size_t i = 0; i < host->count; i++) {
        const ww_record_activity *is = &host->tasks[i].is;
        uintptr_t key[] = {(uintptr_t)is->origin, is->kind, is->to, is->from};
        if (!marks[i])
            continue;
        ww_call_site *site = ww_map_get(&known, key, sizeof key);
        if (!site) {
            ww_map_put(arena, &known, key, sizeof key, site = WW_NEW(arena, ww_call_site, 1));
            site->first = &host->tasks[i];
            WW_PUSH(arena, &sites, site);
        }
        add_task(host, site, i);
    }
    if (sites.count)
        qsort((void *)sites.items, sites.count, sizeof(void *), costliest_first);
    return sites;
}

ww_call_sites ww_call_sites_of(ww_host *host, bool (*wanted)(const ww_task *task)) {
    bool *marks = WW_NEW(host->check->arena, bool, host->count);
    for (size_t i = 0; i < host->count; i++)
        marks[i] = !host->claimed[i] && !ww_is_node(&host->tasks[i]) && wanted(&host->tasks[i]);
    return ww_call_sites_marked(host, marks);
}

ww_call_site ww_call_sites_total(ww_call_sites sites) {
    ww_call_site total = {.first = sites.count ? sites.items[0]->first : NULL};
    for (size_t i = 0; i < sites.count; i++) {
        total.count += sites.items[i]->count;
        total.bytes += sites.items[i]->bytes;
        total.ns += sites.items[i]->ns;
    }
    return total;
}
