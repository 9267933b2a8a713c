/* Copies through the driver's staging buffer, where pinning the program's own would pay. */
#include "rules/host/host.h"
#include "rules/wording.h"

#include <string.h>

enum {
    LARGE_BYTES = 256 << 10,
    LEAST_ASYNC_BYTES = 32 << 10,
    LEAST_NOTED_NS = 100000,
    LEAST_SAVED_ONCE_NS = 500000,
    MAX_NAMES = 6
};

static bool wants_overlap(const ww_task *task) {
    return task->is.flags & WW_ASYNC_CALL && task->is.stream;
}

static bool is_candidate(const ww_task *task) {
    return ww_is_pageable_copy(task) && (ww_is_upload(task) || ww_is_download(task)) &&
           task->bytes >= (wants_overlap(task) ? LEAST_ASYNC_BYTES : LARGE_BYTES);
}

static ww_gain try_pinning(ww_host *host, const ww_indices *copies, bool where_it_pays,
                           bool *pinned) {
    ww_trial trial = ww_trial_begin(host);
    ww_trial_pin(&trial, copies, where_it_pays, pinned);
    return ww_trial_end(&trial);
}

/* "; likewise `b`, `c`" for the buffers of the other sites. */
static const char *say_others(ww_host *host, ww_call_sites sites) {
    const ww_task *first = sites.items[0]->first;
    const char *named = ww_say_argument(host, first, ww_side_argument(first, true), ""),
               *others = "";
    for (size_t i = 1; i < sites.count && i < MAX_NAMES; i++) {
        const ww_task *copy = sites.items[i]->first;
        const char *name =
            ww_say_argument(host, copy, ww_side_argument(copy, true), "the other copies' buffers");
        if (ww_host_address(copy) != ww_host_address(first) && !strstr(named, name) &&
            !strstr(others, name))
            others = WW_SAY(host->check, "%s%s %s", others, *others ? "," : "; likewise", name);
    }
    return others;
}

static const char *help_for(ww_host *host, ww_call_sites sites) {
    const ww_task *copy = sites.items[0]->first;
    const char *name = ww_host_variable(host, copy, ww_side_argument(copy, true));
    return WW_SAY(host->check,
                  "pin it once, with `cudaHostRegister(%s, bytes, 0)` before its first copy or by "
                  "allocating it with `cudaMallocHost`%s",
                  name ? name : "buffer", say_others(host, sites));
}

static bool is_once(ww_call_sites sites) {
    bool once = true;
    for (size_t i = 0; i < sites.count; i++)
        once &= sites.items[i]->count < 2;
    return once;
}

/* Whether pinning for one copy each way pays depends on the host, so it must pay well. */
static bool pays_once(ww_gain gain) {
    return gain.now >= (gain.saved_ns < LEAST_SAVED_ONCE_NS ? 1.5 : 1.2);
}

static void report(ww_host *host, ww_call_sites sites, ww_gain gain) {
    ww_check *check = host->check;
    ww_call_site total = ww_call_sites_total(sites);
    const ww_task *copy = total.first;
    bool overlaps = wants_overlap(copy);
    ww_finding *finding = ww_host_finding(host, sites, gain, overlaps ? "asynchronous" : "large");
    if (is_once(sites) && !pays_once(gain))
        finding->severity = WW_SEVERITY_NOTE;
    finding->message = WW_SAY(
        check, "%s is pageable memory, so %s",
        ww_say_argument(host, copy, ww_side_argument(copy, true), "the host's side of this copy"),
        overlaps ? "the host waits for this copy and nothing overlaps it"
                 : "the driver copies it twice");
    finding->evidence =
        WW_SAY(check, "counted: %s of %s in all", ww_say_tasks(host, total.count, "pageable copy"),
               ww_say_bytes(check->arena, total.bytes));
    finding->help = gain.now > 1 ? help_for(host, sites)
                                 : "leave it: pinning would cost more than these few copies save. "
                                   "It pays for a buffer that is copied again and again";
    if (gain.now > 1 && is_once(sites))
        finding->help = WW_SAY(check, "unless this only sets up a test, %s", finding->help);
}

/* Overlap may pay for buffers that do not pay by their own copies' speed. */
static void check_host(ww_host *host) {
    ww_arena *arena = host->check->arena;
    ww_call_sites sites = ww_call_sites_of(host, is_candidate);
    if (ww_call_sites_total(sites).ns < LEAST_NOTED_NS)
        return;
    ww_indices copies = {0};
    for (size_t i = 0; i < sites.count; i++)
        for (size_t k = 0; k < sites.items[i]->tasks.count; k++)
            WW_PUSH(arena, &copies, sites.items[i]->tasks.items[k]);
    bool *pinned = WW_NEW(arena, bool, host->count);
    ww_gain of_some = try_pinning(host, &copies, true, pinned);
    ww_gain of_all = try_pinning(host, &copies, false, NULL);
    ww_call_sites paying = ww_call_sites_marked(host, pinned);
    if (paying.count && of_some.now >= of_all.now)
        report(host, paying, of_some);
    else
        report(host, sites, of_all);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_pageable_copy = {
    .name = "pageable-copy",
    .summary = "A large or asynchronous copy uses pageable host memory.",
    .why = "The GPU can reach only memory that is pinned in place. The driver moves any other "
           "through a pinned buffer of its own, at a fraction of the bus's speed, and the calling "
           "thread does that work even in a `cudaMemcpyAsync`.",
    .fix = "Pin the buffer once, with `cudaHostRegister` or by allocating it with "
           "`cudaMallocHost`, and keep it for all its copies.",
    .when = "A copy of 256 KiB or more, or of 32 KiB in `cudaMemcpyAsync` with a stream, has a "
            "pageable side. The gain is net of pinning and unpinning each buffer, and buffers that "
            "would not repay that are left out. Where no line copies twice, a warning must gain "
            "1.2 times, or 1.5 when it saves under 0.5 ms.",
    .before = "for (int frame = 0; frame < frames; frame++) {\n"
              "    cudaMemcpy(d_image, image, bytes, cudaMemcpyHostToDevice);\n"
              "    filter<<<blocks, 256>>>(d_image);\n"
              "}\n",
    .after = "cudaHostRegister(image, bytes, 0);\n"
             "for (int frame = 0; frame < frames; frame++) {\n"
             "    cudaMemcpy(d_image, image, bytes, cudaMemcpyHostToDevice);\n"
             "    filter<<<blocks, 256>>>(d_image);\n"
             "}\n"
             "cudaHostUnregister(image);\n",
    .check_run = check_run};
