/* Small kernels that follow one another in a stream and share no data. Each is dealt to one of a
 * few new streams: that of the kernels whose data it shares, or else the next in turn. */
#include "rules/host/host.h"
#include "rules/wording.h"

#include <math.h>

enum { STREAMS = 8, LOOK_BACK = 64, LONG_CHAIN = 8, NO_STREAM = STREAMS, SEVERAL };

static bool is_small_launch(const ww_host *host, size_t index) {
    const ww_task *task = &host->tasks[index];
    return task->is.kind == WW_DOES_KERNEL && !ww_is_node(task) && task->share > 0 &&
           task->share <= 0.5 && host->uses[index].known && !host->claimed[index];
}

/* A row of launches goes on over waits that only stand between them. */
static size_t end_of_row(const ww_host *host, size_t first) {
    size_t end = first + 1;
    const ww_record_activity *is = &host->tasks[first].is;
    for (size_t i = end; i < host->exact_count; i++) {
        const ww_task *task = &host->tasks[i];
        if (is_small_launch(host, i) && task->is.stream == is->stream &&
            task->is.device == is->device && task->is.thread == is->thread)
            end = i + 1;
        else if (task->is.kind < WW_DOES_PREPARE &&
                 (!ww_is_sync(task) || host->has_others || ww_may_meet_host(host, end - 1)))
            break;
    }
    return end;
}

static unsigned stream_of_partners(const ww_host *host, size_t first, size_t index,
                                   const unsigned *streams) {
    unsigned stream = NO_STREAM;
    for (size_t i = index; i-- > first && index - i <= LOOK_BACK;)
        if (ww_computes(&host->tasks[i]) && streams[i] != stream &&
            ww_may_conflict(host, index, i)) {
            if (stream != NO_STREAM)
                return SEVERAL;
            stream = streams[i];
        }
    return stream;
}

/* Stops before a kernel that needs the results of several streams. */
static size_t deal(const ww_host *host, size_t first, size_t end, unsigned *streams,
                   unsigned *chains) {
    for (size_t i = first; i < end; i++) {
        if (!ww_computes(&host->tasks[i]))
            continue;
        streams[i] = stream_of_partners(host, first, i, streams);
        if (streams[i] == SEVERAL)
            return i;
        if (streams[i] == NO_STREAM)
            streams[i] = (*chains)++ % STREAMS;
    }
    return end;
}

/* The default stream waits for the new ones by itself. */
static void spread(ww_trial *trial, size_t first, size_t end, const unsigned *streams,
                   bool *marks) {
    ww_record_activity is = trial->tasks[first].is;
    for (size_t i = first; i < end; i++) {
        ww_task *task = &trial->tasks[i];
        marks[i] = ww_computes(task);
        task->dropped = ww_is_sync(task);
        task->is.stream = marks[i] ? ww_trial_stream(trial, streams[i]) : 0;
        task->is.flags &= ~WW_NON_BLOCKING;
    }
    is.kind = WW_DOES_SYNC_DEVICE;
    if (is.stream)
        ww_trial_add(trial, end, (ww_task){.is = is});
}

/* What the same rows gain when only their waits go. */
static ww_gain try_without_waits(ww_host *host, const ww_trial *spreading) {
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < host->count; i++)
        trial.tasks[i].dropped = spreading->tasks[i].dropped;
    return ww_trial_end(&trial);
}

/* Long chains that mostly gain by losing their waits are for sync-in-loop. */
static bool is_about_waits(ww_call_sites sites, unsigned chains, ww_gain gain, ww_gain of_waits) {
    return ww_call_sites_total(sites).count >= LONG_CHAIN * chains &&
           of_waits.now >= sqrt(gain.now) && ww_host_gain_warns(of_waits);
}

static void report(ww_host *host, ww_call_sites sites, ww_gain gain, unsigned chains,
                   unsigned streams) {
    ww_check *check = host->check;
    const ww_task *task = sites.items[0]->first;
    double launches = ww_call_sites_total(sites).count;
    ww_finding *finding = ww_host_finding(host, sites, gain, sites.count > 1 ? "kernels" : "loop");
    finding->message =
        WW_SAY(check, "%s%s that share no data run one after another; %s fills %u%% of the GPU",
               ww_say_tasks(host, launches, "launch"),
               launches > chains ? WW_SAY(check, " in %u chains", chains) : "",
               ww_say_work(host, task), ww_percent(task->share + 0.005, 1));
    finding->help =
        WW_SAY(check,
               "launch them in %u streams, keeping those that use each other's "
               "results in one, and wait only after the last%s",
               streams,
               sites.count > 1 ? ""
                               : WW_SAY(check, "; or make them one grid, with %s choosing the data",
                                        ww_say_free_axis(task)));
    ww_host_claim(host, finding, sites);
}

static void check_host(ww_host *host) {
    ww_arena *arena = host->check->arena;
    unsigned *streams = WW_NEW(arena, unsigned, host->count);
    bool *marks = WW_NEW(arena, bool, host->count);
    ww_trial trial = ww_trial_begin(host);
    unsigned all_chains = 0;
    for (size_t first = 0, end, row_end = 0; first < host->exact_count; first = end) {
        unsigned chains = 0;
        end = first + 1;
        if (!is_small_launch(host, first))
            continue;
        row_end = row_end > first ? row_end : end_of_row(host, first);
        end = deal(host, first, row_end, streams, &chains);
        if (chains > 1)
            spread(&trial, first, end, streams, marks);
        all_chains += chains > 1 ? chains : 0;
    }
    unsigned stream_count = trial.stream_count;
    ww_gain of_waits = all_chains ? try_without_waits(host, &trial) : (ww_gain){0};
    ww_gain gain = ww_trial_end(&trial);
    ww_call_sites sites = ww_call_sites_marked(host, marks);
    if (all_chains && !ww_host_gain_is_slight(gain) &&
        !is_about_waits(sites, all_chains, gain, of_waits))
        report(host, sites, gain, all_chains, stream_count);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_serial_kernels = {
    .name = "serial-kernels",
    .summary = "Small, independent kernels run one after another.",
    .why = "A stream runs one kernel at a time. While a kernel of a few blocks runs, the other SMs "
           "are idle, though the next kernel does not need its results.",
    .fix = "Launch them in several streams, or make them one launch whose grid has a dimension for "
           "the separate problems.",
    .when = "Launches that each fill at most half of the GPU follow one another in one stream, and "
            "the bytes that they read and write show at least two independent chains. Long chains "
            "that would gain mostly by losing their waits are left to `sync-in-loop`.",
    .before = "for (int i = 0; i < count; i++)\n"
              "    solve<<<4, 256>>>(problems[i]);\n",
    .after = "for (int i = 0; i < count; i++)\n"
             "    solve<<<4, 256, 0, streams[i % 8]>>>(problems[i]);\n",
    .check_run = check_run};
