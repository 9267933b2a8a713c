/* Copies that bring what is there already, or what nothing reads. The first is seen in the bytes
 * themselves, as they were copied; the second in what later work touches. */
#include "base/bits.h"
#include "rules/host/host.h"
#include "rules/wording.h"

enum {
    LOOK_AROUND = 256, /* tasks */
    LEAST_UNUSED_BYTES = 4096,
    LEAST_UNREAD_BYTES =
        512 << 10,                 /* the host cannot read this much in a time that is only noise */
    LEAST_RELAYED_BYTES = 64 << 10 /* nor is it likely to read what it only sends back */
};

typedef enum { NEEDED, RESENT, SENT_BACK, RELAYED, OVERWRITTEN, NEVER_READ, UNREAD, WASTES } waste;

static bool crosses(const ww_task *task) {
    return (ww_is_upload(task) || ww_is_download(task)) && !task->step->touches;
}

static uint64_t device_end(const ww_task *task) {
    return ww_device_address(task) + (uint64_t)task->bytes;
}

static bool shares_host_side(const ww_task *earlier, const ww_task *task) {
    return crosses(earlier) && ww_host_address(earlier) == ww_host_address(task) &&
           earlier->bytes >= task->bytes;
}

static bool is_unchanged(const ww_host *host, size_t earlier, size_t index) {
    uint64_t first = ww_device_address(&host->tasks[earlier]);
    uint64_t end = first + (uint64_t)host->tasks[index].bytes;
    for (size_t i = earlier + 1; i < index; i++) {
        const ww_task *task = &host->tasks[i];
        if ((task->is.kind == WW_DOES_FREE && task->step->to == first) ||
            ((host->uses[i].known || ww_is_download(&host->tasks[index])) &&
             ww_may_write(host, i, first, end)))
            return false;
    }
    return true;
}

/* Equal bytes may be chance, so an earlier copy must explain them. */
static waste repetition_of(const ww_host *host, size_t index) {
    const ww_task *task = &host->tasks[index];
    if (task->step->resent < task->step->count)
        return NEEDED;
    for (size_t i = index; i-- > index - WW_MIN(index, LOOK_AROUND);) {
        const ww_task *earlier = &host->tasks[i];
        if (!shares_host_side(earlier, task))
            continue;
        bool returns = ww_is_upload(task) && ww_is_download(earlier);
        if (ww_device_address(earlier) == ww_device_address(task))
            return !is_unchanged(host, i, index) ? NEEDED : returns ? SENT_BACK : RESENT;
        if (ww_is_download(earlier))
            return returns && earlier->is.device == task->is.device && is_unchanged(host, i, index)
                       ? RELAYED
                       : NEEDED;
    }
    return NEEDED;
}

static bool overwrites(const ww_uses *uses, uint64_t first, uint64_t end) {
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++)
        if (touch->writes && touch->whole && touch->first <= first && touch->end >= end)
            return true;
    return false;
}

/* A variable's readers are not all seen, so only allocations are judged. */
static waste fate_of_upload(const ww_host *host, size_t index) {
    const ww_task *task = &host->tasks[index];
    uint64_t first = ww_device_address(task), end = device_end(task);
    if (task->bytes < LEAST_UNUSED_BYTES || task->is.to != WW_MEMORY_DEVICE || host->has_others)
        return NEEDED;
    for (size_t i = index + 1; i < WW_MIN(host->count, index + LOOK_AROUND); i++) {
        const ww_task *later = &host->tasks[i];
        if (ww_may_read(host, i, first, end) || i >= host->exact_count)
            return NEEDED;
        bool ends = later->is.kind == WW_DOES_EXIT ||
                    (later->is.kind == WW_DOES_FREE && later->step->to <= first &&
                     (double)(end - later->step->to) <= later->bytes);
        if (!ends && !overwrites(&host->uses[i], first, end))
            continue;
        if (task->measured || !ww_allocation_of(host, index, first))
            return NEEDED;
        return ends ? NEVER_READ : OVERWRITTEN;
    }
    return NEEDED;
}

/* The next round's download replaces it, and the host has had no time to look at it. */
static waste fate_of_download(const ww_host *host, size_t index, const waste *wastes) {
    const ww_task *task = &host->tasks[index];
    uint64_t first = ww_host_address(task), end = first + (uint64_t)task->bytes;
    bool is_large = task->bytes >= LEAST_UNREAD_BYTES;
    if (task->bytes < LEAST_RELAYED_BYTES || host->has_others)
        return NEEDED;
    for (size_t i = index + 1; i < WW_MIN(host->count, index + LOOK_AROUND); i++) {
        const ww_task *later = &host->tasks[i];
        if (later->host_ns || later->is.kind == WW_DOES_HOST_FUNCTION)
            return NEEDED;
        if (later->is.origin == task->is.origin && ww_is_download(later) &&
            ww_host_address(later) == first)
            return is_large ? UNREAD : NEEDED;
        is_large |=
            (wastes[i] == SENT_BACK || wastes[i] == RELAYED) && shares_host_side(task, later);
        if (!wastes[i] && host->uses[i].known && ww_may_read(host, i, first, end))
            return NEEDED;
    }
    return NEEDED;
}

static waste *find_wastes(ww_host *host) {
    waste *wastes = WW_NEW(host->check->arena, waste, host->count);
    for (size_t i = 0; i < host->count; i++)
        if (crosses(&host->tasks[i]))
            wastes[i] = repetition_of(host, i);
    for (size_t i = 0; i < host->count; i++)
        if (crosses(&host->tasks[i]) && !wastes[i])
            wastes[i] = ww_is_upload(&host->tasks[i]) ? fate_of_upload(host, i)
                                                      : fate_of_download(host, i, wastes);
    return wastes;
}

/* What most of a site's copies have in common. Time on the host shows only in a loop's rounds. */
static waste waste_of(const ww_host *host, const ww_call_site *site, const waste *wastes) {
    double counts[WASTES] = {0};
    for (size_t i = 0; i < site->tasks.count; i++)
        counts[wastes[site->tasks.items[i]]] += host->tasks[site->tasks.items[i]].weight;
    for (waste kind = RESENT; kind < WASTES; kind++) {
        bool enough = kind == OVERWRITTEN || kind == NEVER_READ ? !counts[NEEDED]
                      : kind == UNREAD                          ? counts[kind] >= 3
                                                                : counts[NEEDED] <= counts[kind];
        if (counts[kind] && enough && 2 * counts[kind] >= site->count)
            return kind;
    }
    return NEEDED;
}

static void describe(ww_host *host, ww_finding *finding, const ww_task *copy, waste kind) {
    ww_check *check = host->check;
    const char *on_host = ww_say_argument(host, copy, ww_side_argument(copy, true), "the buffer");
    const char *on_device =
        ww_say_argument(host, copy, ww_side_argument(copy, false), "the device's buffer");
    if (kind == RESENT) {
        finding->message = WW_SAY(check, "this copy brings the bytes that %s holds already",
                                  ww_is_upload(copy) ? on_device : on_host);
        finding->help =
            WW_SAY(check, "copy %s once, before the loop, and again only when it changes",
                   ww_is_upload(copy) ? on_host : on_device);
    } else if (kind == SENT_BACK) {
        finding->message =
            WW_SAY(check, "%s goes back to the GPU just as it came from it", on_host);
        finding->help = WW_SAY(check,
                               "leave the data in %s, and copy it only at the start and when "
                               "the host needs it",
                               on_device);
    } else if (kind == RELAYED) {
        finding->message =
            WW_SAY(check, "%s only carries data from one buffer on the GPU to another", on_host);
        finding->help =
            WW_SAY(check,
                   "swap the two device pointers, or copy to %s with `cudaMemcpyDeviceToDevice`; "
                   "copy back only when the host needs the data",
                   on_device);
    } else if (kind == UNREAD) {
        finding->message = WW_SAY(
            check, "%s is copied back each time, and replaced before the host can have read it",
            on_host);
        finding->help = WW_SAY(check,
                               "copy %s once, after the loop; in it, copy only what the host "
                               "reads",
                               on_device);
    } else {
        finding->message =
            WW_SAY(check, "what this copy puts in %s is %s", on_device,
                   kind == OVERWRITTEN ? "overwritten before it is read" : "never read");
        finding->help = WW_SAY(check, "remove the copy of %s", on_host);
    }
}

/* Copies to and fro in one loop have one cause, and are one finding. */
static void report(ww_host *host, ww_call_sites sites, const waste *wastes, waste kind) {
    static const char *const CAUSES[] = {NULL,          "resent",     "round trip", "round trip",
                                         "overwritten", "never read", "unread"};
    ww_check *check = host->check;
    ww_trial trial = ww_trial_begin(host);
    double count = 0, bytes = 0;
    for (size_t i = 0; i < sites.count; i++)
        for (size_t k = 0; k < sites.items[i]->tasks.count; k++) {
            size_t index = sites.items[i]->tasks.items[k];
            ww_task *task = &trial.tasks[index];
            task->dropped = wastes[index] != NEEDED;
            count += task->dropped * task->weight;
            bytes += task->dropped * task->weight * task->bytes;
        }
    ww_gain gain = ww_trial_end(&trial);
    if (ww_host_gain_is_slight(gain))
        return;
    const ww_call_site *site = sites.items[0];
    ww_finding *finding = ww_host_finding(host, sites, gain, CAUSES[kind]);
    describe(host, finding, site->first, kind);
    finding->evidence =
        WW_SAY(check, "counted: %s of %s in all", ww_say_tasks(host, count, "needless copy"),
               ww_say_bytes(check->arena, bytes));
    if (ww_host_is_benchmark(host, site->tasks.items[0], site->tasks.items[site->tasks.count - 1]))
        ww_host_excuse(host, finding, "nothing, if this loop is there to be timed");
    ww_host_claim(host, finding, sites);
}

static void check_host(ww_host *host) {
    ww_arena *arena = host->check->arena;
    const waste *wastes = find_wastes(host);
    ww_call_sites all = ww_call_sites_of(host, crosses), repeated = {0}, unused = {0};
    waste repeated_kind = NEEDED, unused_kind = NEEDED;
    for (size_t i = 0; i < all.count; i++) {
        waste kind = waste_of(host, all.items[i], wastes);
        if (kind == OVERWRITTEN || kind == NEVER_READ) {
            WW_PUSH(arena, &unused, all.items[i]);
            unused_kind = unused_kind ? unused_kind : kind;
        } else if (kind) {
            WW_PUSH(arena, &repeated, all.items[i]);
            if (!repeated_kind ||
                (repeated_kind == UNREAD && (kind == SENT_BACK || kind == RELAYED))) {
                repeated.items[repeated.count - 1] = repeated.items[0];
                repeated.items[0] = all.items[i];
                repeated_kind = kind;
            }
        }
    }
    if (repeated.count)
        report(host, repeated, wastes, repeated_kind);
    if (unused.count && host->timeline->parts.kernel_ns)
        report(host, unused, wastes, unused_kind);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_redundant_copy = {
    .name = "redundant-copy",
    .summary = "A copy brings bytes that are there already, or that nothing reads.",
    .why = "The bus is some fifty times slower than the GPU's memory, so one needless copy can "
           "take longer than all the kernels that use the buffer.",
    .fix = "Copy what does not change once, keep data on the GPU from one step to the next, and do "
           "not upload a buffer that a kernel only writes.",
    .when =
        "At least half the copies of a line bring the very bytes that an earlier copy left there "
        "or took from the GPU; or all its uploads are overwritten or freed before any work reads "
        "them; or a "
        "loop downloads 512 KiB or more and replaces it before the host has had time to read it.",
    .before = "for (int step = 0; step < steps; step++) {\n"
              "    cudaMemcpy(d_table, table, bytes, cudaMemcpyHostToDevice);\n"
              "    advance<<<blocks, 256>>>(d_state, d_table);\n"
              "}\n",
    .after = "cudaMemcpy(d_table, table, bytes, cudaMemcpyHostToDevice);\n"
             "for (int step = 0; step < steps; step++)\n"
             "    advance<<<blocks, 256>>>(d_state, d_table);\n",
    .check_run = check_run};
