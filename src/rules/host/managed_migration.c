/* Managed pages that kernels fetch by faults: once, or again and again as the host takes them back.
 * Large buffers are prefetched. A few bytes that bounce are better kept on the GPU and copied. */
#include "rules/host/host.h"
#include "rules/wording.h"

#include <string.h>

enum { SMALL_BYTES = 64 << 10, LEAST_BOUNCES = 3, MAX_NAMES = 3 };

static bool faults(const ww_task *task) {
    return task->is.kind == WW_DOES_KERNEL && task->faulted_in_bytes > 0;
}

static double faulted_bytes(const ww_host *host, const ww_call_site *site, bool out) {
    double bytes = 0;
    for (size_t k = 0; k < site->tasks.count; k++) {
        const ww_task *task = &host->tasks[site->tasks.items[k]];
        bytes += task->weight * (out ? task->faulted_out_bytes : task->faulted_in_bytes);
    }
    return bytes;
}

static bool bounces(const ww_host *host, const ww_call_site *site) {
    return site->count >= LEAST_BOUNCES && faulted_bytes(host, site, true) > 0;
}

static void add_prefetch(ww_trial *trial, size_t index, double bytes, ww_memory_kind to) {
    ww_task prefetch = {.is = trial->tasks[index].is, .bytes = bytes};
    prefetch.is.kind = WW_DOES_PREFETCH;
    prefetch.is.to = to;
    ww_trial_add(trial, index, prefetch);
    prefetch.is.kind = WW_DOES_SYNC_STREAM;
    if (to != WW_MEMORY_DEVICE)
        ww_trial_add(trial, index, prefetch);
}

static void add_copies(ww_trial *trial, size_t index) {
    ww_task copy = {.is = trial->tasks[index].is, .bytes = trial->tasks[index].faulted_in_bytes};
    copy.is.kind = WW_DOES_COPY;
    copy.is.to = WW_MEMORY_DEVICE;
    copy.is.from = WW_MEMORY_PAGEABLE;
    ww_trial_add(trial, index, copy);
    copy.is.to = WW_MEMORY_PAGEABLE;
    copy.is.from = WW_MEMORY_DEVICE;
    ww_trial_add(trial, index + 1, copy);
}

/* The host's own work, and its making of fresh pages, come between the two prefetches. */
static void fix(ww_trial *trial, size_t index, bool prefetches) {
    ww_task *task = &trial->tasks[index];
    const ww_gpu *gpu = trial->host->check->gpu;
    if (prefetches && task->faulted_out_bytes)
        add_prefetch(trial, index, task->faulted_out_bytes, WW_MEMORY_PINNED);
    trial->cost_ns +=
        task->weight * (task->host_ns + (prefetches ? ww_task_first_touch_ns(gpu, task) : 0));
    task->host_ns = task->fresh_bytes = 0;
    if (prefetches)
        add_prefetch(trial, index, task->faulted_in_bytes, WW_MEMORY_DEVICE);
    else
        add_copies(trial, index);
    if (task->measured) {
        double left_ns = task->gpu_ns - ww_task_fault_in_ns(gpu, task);
        task->gpu_ns = left_ns > gpu->rates.kernel_ns ? left_ns : gpu->rates.kernel_ns;
    }
    task->faulted_in_bytes = task->faulted_out_bytes = 0;
}

static bool is_named(const ww_uses *uses, const ww_record_touch *touch) {
    for (const ww_record_touch *before = uses->first; before != touch; before++)
        if (before->buffer == touch->buffer)
            return true;
    return false;
}

/* Relates the managed buffers of the launch, and returns their names. */
static const char *name_buffers(ww_host *host, ww_finding *finding, size_t index, bool only_small,
                                const char **first_name) {
    const ww_uses *uses = &host->uses[index];
    const char *names = NULL;
    unsigned count = 0;
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++) {
        const ww_task *made = touch->memory == WW_MEMORY_MANAGED && !is_named(uses, touch)
                                  ? ww_allocation_of(host, index, touch->buffer)
                                  : NULL;
        if (!made || (only_small && made->bytes > SMALL_BYTES))
            continue;
        ww_finding_relate_buffer(host->check, finding,
                                 &(ww_record_buffer){.origin = made->is.origin});
        /* A helper has one name for all that it allocates. */
        const char *name = ww_host_variable(host, made, 0);
        if (!name || ww_helper_caller(host->check->sources, made->is.origin).file ||
            (names && strstr(names, ww_say_name(host->check, name, NULL))) || count++ >= MAX_NAMES)
            continue;
        *first_name = names ? *first_name : name;
        names = WW_SAY(host->check, "%s%s`%s`", names ? names : "", names ? ", " : "", name);
    }
    return names ? names : "managed memory";
}

static void report(ww_host *host, ww_call_sites sites, bool prefetches) {
    ww_check *check = host->check;
    ww_trial trial = ww_trial_begin(host);
    double bytes = 0;
    for (size_t i = 0; i < sites.count; i++) {
        bytes += faulted_bytes(host, sites.items[i], false);
        for (size_t k = 0; k < sites.items[i]->tasks.count; k++)
            fix(&trial, sites.items[i]->tasks.items[k], prefetches);
    }
    ww_gain gain = ww_trial_end(&trial);
    const ww_call_site *site = sites.items[0];
    bool again = bounces(host, site);
    if (ww_host_gain_is_slight(gain) || (!again && bytes <= 4 * SMALL_BYTES))
        return;
    ww_finding *finding = ww_host_finding(host, sites, gain,
                                          !prefetches ? "flag"
                                          : again     ? "bounce"
                                                      : "first touch");
    const char *first = "data";
    const char *names = name_buffers(host, finding, site->tasks.items[0], !prefetches, &first);
    finding->message =
        WW_SAY(check, "%s fetches %s by page faults%s", ww_say_work(host, site->first), names,
               again ? ", each time that the host has taken it back" : "");
    finding->evidence =
        WW_SAY(check, "%s: %s in %s", site->first->measured ? "measured" : "predicted",
               ww_say_bytes(check->arena, bytes),
               ww_say_tasks(host, ww_call_sites_total(sites).count, "launch"));
    finding->help =
        prefetches
            ? WW_SAY(check,
                     "before the launch, call `cudaMemPrefetchAsync(%s, bytes, "
                     "{cudaMemLocationTypeDevice, 0}, 0)` "
                     "for each buffer%s",
                     first,
                     again ? "; prefetch it to the host before the host's turn, or do that work on "
                             "the GPU"
                           : "")
            : WW_SAY(check,
                     "allocate %s with `cudaMalloc`, and set and fetch it with `cudaMemcpy`: no "
                     "page then moves",
                     names);
}

static void check_host(ww_host *host) {
    ww_call_sites all = ww_call_sites_of(host, faults), large = {0}, small = {0};
    for (size_t i = 0; i < all.count; i++) {
        ww_call_site *site = all.items[i];
        bool is_flag = bounces(host, site) && faulted_bytes(host, site, true) <= 256 * site->count;
        WW_PUSH(host->check->arena, is_flag ? &small : &large, site);
    }
    if (large.count)
        report(host, large, true);
    if (small.count)
        report(host, small, false);
}

static bool is_prefetched_back(const ww_task *task) {
    return task->is.kind == WW_DOES_PREFETCH && ww_is_host_memory(task->is.to) &&
           task->bytes > 4 * SMALL_BYTES;
}

/* Each prefetch becomes a copy, and each buffer has a pinned twin on the host. */
static ww_gain try_copying(ww_host *host) {
    ww_trial trial = ww_trial_begin(host);
    ww_map buffers = {0};
    for (ww_task *task = trial.tasks; task < trial.tasks + host->count; task++) {
        if (task->is.kind != WW_DOES_PREFETCH || !task->bytes)
            continue;
        task->is.kind = WW_DOES_COPY;
        task->is.from = ww_is_host_memory(task->is.to) ? WW_MEMORY_DEVICE : WW_MEMORY_PINNED;
        task->gpu_ns = 0;
        if (!ww_map_get(&buffers, &task->step->to, sizeof task->step->to))
            trial.cost_ns += ww_registering_ns(host->check->gpu, task->bytes);
        ww_map_put(&trial.arena, &buffers, &task->step->to, sizeof task->step->to, task);
    }
    return ww_trial_end(&trial);
}

static void check_prefetches(ww_host *host) {
    ww_call_sites sites = ww_call_sites_of(host, is_prefetched_back);
    ww_gain gain =
        sites.count && sites.items[0]->count >= LEAST_BOUNCES ? try_copying(host) : (ww_gain){0};
    if (!ww_host_gain_warns(gain))
        return;
    const char *name = ww_say_argument(host, sites.items[0]->first, 0, "managed memory");
    ww_finding *finding = ww_host_finding(host, sites, gain, "prefetched back");
    /* The program has done what managed memory allows, so the rewrite must be worth much. */
    if (gain.now < 1.5)
        finding->severity = WW_SEVERITY_NOTE;
    finding->message =
        WW_SAY(host->check, "%s is prefetched to the host %s, which is slower than a copy", name,
               ww_say_tasks(host, sites.items[0]->count, "time"));
    finding->help =
        "keep a buffer from `cudaMalloc` and a pinned one on the host, and copy between "
        "them with `cudaMemcpyAsync`";
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
    ww_host_check(check, check_prefetches);
}

const ww_rule ww_rule_managed_migration = {
    .name = "managed-migration",
    .summary = "Kernels fetch managed memory by page faults.",
    .why = "A managed page moves when it is touched on the wrong side. Each fault stops its warps "
           "until the driver has served it, so data arrives at a tenth of the speed of a copy, "
           "and the wait is hidden in the kernel's time.",
    .fix = "Prefetch each buffer to the side that is about to use it. Keep a flag or a counter "
           "that both sides use in device memory, and copy it.",
    .when = "Kernels touch more than 256 KiB of managed memory that is not on the GPU, or the host "
            "writes to it between 3 or more launches, or a line prefetches that much to the host 3 "
            "times. Memory that has been given advice with "
            "`cudaMemAdvise` is left alone.",
    .before = "fill_on_host(data, n);\n"
              "scale<<<blocks, 256>>>(data, n);\n",
    .after = "fill_on_host(data, n);\n"
             "cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice, 0}, 0);\n"
             "scale<<<blocks, 256>>>(data, n);\n",
    .check_run = check_run};
