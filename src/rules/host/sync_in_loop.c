/* Waits in a loop after which the host needs nothing from the GPU. A wait has a purpose when the
 * host may then read or reuse memory that the work touches, when it orders two streams, or when a
 * timer is read. A loop that fetches a flag must wait, though perhaps not in every round. */
#include "base/bits.h"
#include "rules/host/host.h"

#include <string.h>

enum { LEAST_ROUNDS = 8, LOOK_AROUND = 256, FLAG_BYTES = 64, FLAG_PERIOD = 8 };

static bool waits(const ww_task *task) {
    return ww_is_sync(task) && task->is.function && strstr(task->is.function, "Synchronize");
}

/* The last work before the wait, if the host has no use for any since it last waited; or NULL. */
static const ww_task *work_before(const ww_host *host, size_t index) {
    const ww_task *last = NULL;
    for (size_t i = index; i-- > index - WW_MIN(index, LOOK_AROUND);) {
        const ww_task *task = &host->tasks[i];
        if (ww_is_sync(task))
            break;
        if (ww_may_meet_host(host, i) ||
            (ww_is_gpu_work(task) && last &&
             (task->is.stream != last->is.stream || task->is.device != last->is.device)))
            return NULL;
        last = last || !ww_is_gpu_work(task) ? last : task;
    }
    return last;
}

/* A wait between launches that serial-kernels would spread goes with that fix. */
static bool is_needless(const ww_host *host, size_t index) {
    const ww_task *before = work_before(host, index);
    for (size_t i = index + 1; before && i < WW_MIN(host->count, index + LOOK_AROUND); i++) {
        const ww_task *task = &host->tasks[i];
        if (task->is.kind == WW_DOES_READ_TIMER || task->is.kind == WW_DOES_LEAVE_RANGE)
            return false;
        if (ww_is_gpu_work(task))
            return task->is.stream == before->is.stream && task->is.device == before->is.device &&
                   !(host->claimed[i] && ww_computes(task));
    }
    return before != NULL;
}

/* Thrust waits after each of its algorithms and copies, and the user has no such line to move. */
static bool is_thrusts(const ww_host *host, const ww_call_site *site) {
    const ww_task *work = work_before(host, site->tasks.items[0]);
    const ww_record_shape *shape = work ? work->step->shape : NULL;
    bool fetches = work && ww_is_download(work);
    return site->first->is.kind == WW_DOES_SYNC_STREAM &&
           (fetches || (shape && (strstr(shape->kernel->name, "3cub") ||
                                  strstr(shape->kernel->name, "6thrust"))));
}

/* The last wait of the loop stays. */
static bool may_go(const ww_host *host, const ww_call_site *site) {
    for (size_t k = 0; k + 1 < site->tasks.count; k++)
        if (!is_needless(host, site->tasks.items[k]))
            return false;
    return site->count >= LEAST_ROUNDS && !host->has_others;
}

static ww_gain try_dropping(ww_host *host, ww_call_sites sites, size_t kept_period) {
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < sites.count; i++)
        for (size_t k = 0; k + 1 < sites.items[i]->tasks.count; k++)
            trial.tasks[sites.items[i]->tasks.items[k]].dropped = (k + 1) % kept_period != 0;
    return ww_trial_end(&trial);
}

/* A wait with no kernel before it, and one after, is there to start a timer. */
static bool starts_timers(const ww_host *host, size_t first, size_t last) {
    size_t all_waits = 0, idle_waits = 0;
    bool has_kernel = true;
    for (size_t i = first; i <= last; i++) {
        has_kernel |= ww_computes(&host->tasks[i]);
        if (ww_is_sync(&host->tasks[i])) {
            all_waits++;
            idle_waits += !has_kernel;
            has_kernel = false;
        }
    }
    return idle_waits + 1 < all_waits && 3 * idle_waits > all_waits;
}

static bool seems_timed(ww_host *host, const ww_call_site *site) {
    size_t first = site->tasks.items[0], last = site->tasks.items[site->tasks.count - 1];
    bool has_line = ww_host_line(host, site->first).file != NULL;
    return (has_line ? ww_host_reads_clock(host, site->first) : starts_timers(host, first, last)) ||
           ww_host_is_benchmark(host, first, last);
}

static void check_waits(ww_host *host) {
    ww_check *check = host->check;
    ww_call_sites all = ww_call_sites_of(host, waits), sites = {0};
    for (size_t i = 0; i < all.count; i++)
        if (may_go(host, all.items[i]) && !is_thrusts(host, all.items[i]))
            WW_PUSH(check->arena, &sites, all.items[i]);
    if (!sites.count)
        return;
    ww_gain gain = try_dropping(host, sites, SIZE_MAX);
    if (ww_host_gain_is_slight(gain))
        return;
    const ww_call_site *site = sites.items[0];
    const char *function = site->first->is.function;
    ww_finding *finding = ww_host_finding(host, sites, gain, "wait");
    finding->message = WW_SAY(check, "the host waits for %s %s, and needs nothing from it",
                              ww_say_work(host, work_before(host, site->tasks.items[0])),
                              ww_say_tasks(host, site->count, "time"));
    finding->help =
        WW_SAY(check, "call `%s` once, after the loop: a stream keeps its work in order by itself",
               function);
    if (seems_timed(host, site))
        ww_host_excuse(host, finding, "nothing, if the wait is there to time each round");
}

static bool fetches_flag(const ww_task *task) {
    return ww_is_download(task) && task->bytes <= FLAG_BYTES && ww_task_blocks(task);
}

static bool is_loop_on_flag(const ww_host *host, const ww_call_site *site) {
    for (size_t k = 0; k < site->tasks.count; k++)
        if (ww_host_address(&host->tasks[site->tasks.items[k]]) != ww_host_address(site->first))
            return false;
    return site->count >= 4 * FLAG_PERIOD;
}

/* Only the user knows whether a few rounds too many would do harm, so this is never a warning. */
static void check_flags(ww_host *host) {
    ww_check *check = host->check;
    ww_call_sites all = ww_call_sites_of(host, fetches_flag), sites = {0};
    for (size_t i = 0; i < all.count; i++)
        if (is_loop_on_flag(host, all.items[i]))
            WW_PUSH(check->arena, &sites, all.items[i]);
    ww_gain gain = sites.count ? try_dropping(host, sites, FLAG_PERIOD) : (ww_gain){0};
    if (!ww_host_gain_warns(gain))
        return;
    const ww_task *copy = sites.items[0]->first;
    const char *name = ww_say_argument(host, copy, ww_side_argument(copy, true), "a result");
    ww_finding *finding = ww_host_finding(host, sites, gain, "flag");
    finding->severity = WW_SEVERITY_NOTE;
    finding->message = WW_SAY(check, "the host fetches %s %s, and the GPU is idle meanwhile", name,
                              ww_say_tasks(host, sites.items[0]->count, "time"));
    finding->help = WW_SAY(check,
                           "if it only decides when to stop, fetch it every %dth round; if it "
                           "feeds the next launch, let that kernel read it on the GPU",
                           FLAG_PERIOD);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_waits);
    ww_host_check(check, check_flags);
}

const ww_rule ww_rule_sync_in_loop = {
    .name = "sync-in-loop",
    .summary = "The host waits for the GPU in every round of a loop, and need not.",
    .why = "After a wait the GPU has nothing queued, so it is idle until the next launch reaches "
           "it, and through all that the host does meanwhile. With short kernels that is most of "
           "the time.",
    .fix = "Wait once, after the loop. Work in one stream runs in order anyway, and an error is "
           "still reported by the later wait.",
    .when =
        "A line waits 8 times or more, for work of one stream that touches no pinned or managed "
        "memory, and no event's time is read. Programs with several threads or MPI ranks are left "
        "alone. It is only a note when the loop seems to be a "
        "benchmark, or fetches a few bytes in each round, as a test for convergence does.",
    .before = "for (int step = 0; step < steps; step++) {\n"
              "    advance<<<blocks, 256>>>(state);\n"
              "    cudaDeviceSynchronize();\n"
              "}\n",
    .after = "for (int step = 0; step < steps; step++)\n"
             "    advance<<<blocks, 256>>>(state);\n"
             "cudaDeviceSynchronize();\n",
    .check_run = check_run};
