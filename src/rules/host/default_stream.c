/* Work in the legacy default stream that stands between the work of other streams, and so makes
 * all of them wait. It may move when the data that it shares is of one stream at most. */
#include "rules/host/host.h"

enum { LOOK_AROUND = 64 };

static bool is_legacy_work(const ww_task *task) {
    return ww_is_gpu_work(task) && !task->is.stream;
}

/* What a task's neighbours on one side say, up to where the host waits for the whole device. */
typedef struct {
    bool has_streams, has_several_partners;
    uint32_t partner; /* the stream whose data it shares, or 0 */
} neighbours;

static void look(const ww_host *host, size_t index, int direction, neighbours *found) {
    const ww_task *task = &host->tasks[index];
    found->has_streams = false;
    for (size_t i = index + direction, seen = 0; i < host->count && seen < LOOK_AROUND;
         i += direction, seen++) {
        const ww_task *other = &host->tasks[i];
        if (other->is.kind == WW_DOES_SYNC_DEVICE || other->is.kind == WW_DOES_FREE)
            return;
        if (!ww_is_gpu_work(other) || !other->is.stream || other->is.flags & WW_NON_BLOCKING ||
            other->is.device != task->is.device)
            continue;
        found->has_streams = true;
        if (ww_may_conflict(host, index, i)) {
            found->has_several_partners |= found->partner && found->partner != other->is.stream;
            found->partner = other->is.stream;
        }
    }
}

/* Returns how many of them stand between streams. A site moves whole or not at all. */
static size_t find_partners(const ww_host *host, const ww_call_site *site, uint32_t *partners) {
    size_t between = 0;
    for (size_t k = 0; k < site->tasks.count; k++) {
        neighbours found = {0};
        look(host, site->tasks.items[k], -1, &found);
        bool follows_streams = found.has_streams;
        look(host, site->tasks.items[k], 1, &found);
        if (found.has_several_partners)
            return 0;
        between += follows_streams && found.has_streams;
        partners[site->tasks.items[k]] = found.partner;
    }
    return between;
}

static const char *help_for(ww_host *host, const ww_task *task, bool has_partner) {
    const char *stream = has_partner ? "the stream whose data it works on" : "a stream of its own";
    if (task->is.kind == WW_DOES_KERNEL)
        return WW_SAY(host->check, "launch %s in %s: `<<<grid, block, 0, stream>>>`",
                      ww_say_work(host, task), stream);
    if (task->is.kind == WW_DOES_LIBRARY_WORK)
        return WW_SAY(host->check, "set the library's handle to %s", stream);
    return WW_SAY(host->check, "use `%s` in %s%s",
                  task->is.kind == WW_DOES_FILL ? "cudaMemsetAsync" : "cudaMemcpyAsync", stream,
                  ww_is_download(task) ? ", and wait for that stream alone" : "");
}

/* The host still waits for a download, which it may be about to read. */
static ww_gain try_moving(ww_host *host, ww_call_sites sites, const uint32_t *partners) {
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < sites.count; i++)
        for (size_t k = 0; k < sites.items[i]->tasks.count; k++) {
            size_t index = sites.items[i]->tasks.items[k];
            ww_task *task = &trial.tasks[index];
            task->is.stream = partners[index] ? partners[index] : ww_trial_stream(&trial, 0);
            task->is.flags |= ww_is_download(task) ? 0 : WW_ASYNC_CALL;
        }
    return ww_trial_end(&trial);
}

static bool has_other_streams(const ww_host *host) {
    for (size_t i = 0; i < host->count; i++)
        if (host->tasks[i].is.stream)
            return true;
    return false;
}

static void check_host(ww_host *host) {
    ww_check *check = host->check;
    if (!has_other_streams(host))
        return;
    ww_call_sites all = ww_call_sites_of(host, is_legacy_work), sites = {0};
    uint32_t *partners = WW_NEW(check->arena, uint32_t, host->count);
    for (size_t i = 0; i < all.count; i++)
        if (2 * find_partners(host, all.items[i], partners) >= all.items[i]->tasks.count)
            WW_PUSH(check->arena, &sites, all.items[i]);
    if (!sites.count)
        return;
    ww_gain gain = try_moving(host, sites, partners);
    const ww_task *task = sites.items[0]->first;
    ww_finding *finding = ww_host_finding(host, sites, gain, ww_computes(task) ? "launch" : "call");
    finding->message = WW_SAY(
        check, "%s is in the default stream: it waits for all other streams, and they for it",
        ww_say_work(host, task));
    finding->evidence = WW_SAY(check, "counted: %s among the work of other streams",
                               ww_say_tasks(host, ww_call_sites_total(sites).count, "call"));
    finding->help = help_for(host, task, partners[task - host->tasks] != 0);
    ww_host_claim(host, finding, sites);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_default_stream = {
    .name = "default-stream",
    .summary = "Work in the default stream keeps other streams from overlapping.",
    .why = "The legacy default stream starts its work only when all ordinary streams have drained, "
           "and they go on only when it has finished. One launch or `cudaMemset` without a stream "
           "makes a loop over streams run in turn.",
    .fix = "Give every launch, copy and fill a stream. Streams made with `cudaStreamNonBlocking`, "
           "and code built with `--default-stream per-thread`, do not wait either; but then "
           "nothing orders work that shares data.",
    .when = "At least half of a line's work in the default stream has work of other streams both "
            "before and after it, and none shares data with more than one of them.",
    .before = "for (int i = 0; i < count; i++) {\n"
              "    cudaMemset(sums[i], 0, bytes);\n"
              "    add_up<<<4, 256, 0, streams[i]>>>(sums[i], data[i]);\n"
              "}\n",
    .after = "for (int i = 0; i < count; i++) {\n"
             "    cudaMemsetAsync(sums[i], 0, bytes, streams[i]);\n"
             "    add_up<<<4, 256, 0, streams[i]>>>(sums[i], data[i]);\n"
             "}\n",
    .check_run = check_run};
