/* Lines that allocate a buffer again after each one that they made has been freed. */
#include "base/bits.h"
#include "rules/host/host.h"
#include "rules/wording.h"

#include <math.h>

enum { LEAST_EQUAL_ROUNDS = 4, LEAST_ROUNDS = 16, LOOK_AHEAD = 4096 };

static bool allocates(const ww_task *task) {
    return task->is.kind == WW_DOES_ALLOCATE && !(task->is.flags & WW_ASYNC_CALL);
}

/* The free of what the task allocated, before `end`; or 0. Folded tasks are paired by size. */
static size_t free_of(const ww_host *host, size_t index, size_t end, const bool *taken) {
    const ww_task *task = &host->tasks[index];
    for (size_t i = index + 1; i < WW_MIN(end, index + LOOK_AHEAD); i++) {
        const ww_task *later = &host->tasks[i];
        if (later->is.kind == WW_DOES_FREE && !taken[i] && later->is.to == task->is.to &&
            (i < host->exact_count ? later->step->to == task->step->to
                                   : later->is.size_class == task->is.size_class))
            return i;
    }
    return 0;
}

/* A few rounds of different sizes are more likely the cases of a test. */
static bool has_enough_rounds(const ww_host *host, const ww_call_site *site) {
    bool equal = true;
    for (size_t k = 0; k < site->tasks.count; k++)
        equal &= host->tasks[site->tasks.items[k]].bytes == site->first->bytes;
    return site->count >= (equal ? LEAST_EQUAL_ROUNDS : LEAST_ROUNDS);
}

/* Marks each free, and the allocation after it, as needless. Returns the first free, or 0. */
static size_t mark_pairs(const ww_host *host, const ww_call_site *site, bool *needless) {
    size_t first_free = 0;
    for (size_t k = 1; k < site->tasks.count; k++) {
        size_t next = site->tasks.items[k];
        size_t found = free_of(host, site->tasks.items[k - 1], next, needless);
        if (!found && !first_free)
            return 0;
        first_free = first_free ? first_free : found;
        needless[found] |= found != 0;
        needless[next] = found != 0;
    }
    return first_free;
}

static const char *help_for(ww_host *host, const ww_call_site *site) {
    const ww_task *task = site->first;
    double most_bytes = 0;
    for (size_t k = 0; k < site->tasks.count; k++)
        most_bytes = fmax(most_bytes, host->tasks[site->tasks.items[k]].bytes);
    const char *name = ww_say_argument(host, task, 0, NULL);
    const char *size = ww_say_bytes(host->check->arena, most_bytes);
    if (!name)
        return WW_SAY(host->check,
                      "make the buffer once, before the loop, and reuse it (%s at most); "
                      "give a library that allocates its own, as Thrust does, a caching allocator",
                      size);
    return WW_SAY(host->check, "%s %s once, before the loop (%s at most), and release it after%s",
                  task->is.flags & WW_REGISTERS ? "register" : "allocate", name, size,
                  task->is.to == WW_MEMORY_DEVICE ? "; or use `cudaMallocAsync` and `cudaFreeAsync`"
                                                  : "");
}

static void check_host(ww_host *host) {
    ww_check *check = host->check;
    ww_call_sites all = ww_call_sites_of(host, allocates), sites = {0};
    bool *needless = WW_NEW(check->arena, bool, host->count);
    size_t first_free = 0;
    for (size_t i = 0; i < all.count; i++) {
        size_t found =
            has_enough_rounds(host, all.items[i]) ? mark_pairs(host, all.items[i], needless) : 0;
        if (found)
            WW_PUSH(check->arena, &sites, all.items[i]);
        first_free = first_free ? first_free : found;
    }
    if (!sites.count)
        return;
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < host->count; i++)
        trial.tasks[i].dropped = needless[i];
    const ww_call_site *site = sites.items[0];
    ww_finding *finding =
        ww_host_finding(host, sites, ww_trial_end(&trial),
                        site->first->is.to == WW_MEMORY_PINNED ? "pinned" : "device");
    finding->message = WW_SAY(
        check, "%s is made and released %s, and each release waits for the GPU",
        ww_say_argument(host, site->first, 0, "a buffer"), ww_say_tasks(host, site->count, "time"));
    finding->help = help_for(host, site);
    ww_finding_relate(check, finding, ww_host_line(host, &host->tasks[first_free]),
                      "released here");
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_alloc_in_loop = {
    .name = "alloc-in-loop",
    .summary = "A loop allocates and frees a buffer in every round.",
    .why = "`cudaMalloc` and `cudaFree` go to the operating system, and take as long as dozens of "
           "launches; pinning memory takes far longer still. `cudaFree` also waits for all the "
           "GPU's work, so the host cannot run ahead.",
    .fix = "Allocate the largest size once and reuse it, or take the buffer from a pool with "
           "`cudaMallocAsync`.",
    .when = "A line allocates or registers memory 4 times with one size, or 16 times with any, and "
            "what it made is released before it makes the next.",
    .before = "for (int step = 0; step < steps; step++) {\n"
              "    cudaMalloc(&scratch, bytes);\n"
              "    advance<<<blocks, 256>>>(state, scratch);\n"
              "    cudaFree(scratch);\n"
              "}\n",
    .after = "cudaMalloc(&scratch, bytes);\n"
             "for (int step = 0; step < steps; step++)\n"
             "    advance<<<blocks, 256>>>(state, scratch);\n"
             "cudaFree(scratch);\n",
    .check_run = check_run};
