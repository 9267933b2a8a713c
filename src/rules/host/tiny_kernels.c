/* Rows of launches that the host cannot make as fast as the GPU finishes them. Launches of one
 * kernel that share no data can be one grid. Any others that repeat can be replayed as a graph. */
#include "rules/host/host.h"
#include "rules/wording.h"

#include <math.h>

enum { LEAST_ROW = 4, LEAST_LAUNCHES = 32, GRAPH_NODES = 32, LOOK_BACK = 16 };

typedef struct {
    size_t first, end;
} row;

typedef struct {
    WW_VEC(row) rows;
    bool *marks;
    double count, gpu_ns;
    size_t sampled, shapes, arguments; /* how many differ, among the exact launches */
} launches;

static bool is_queued(const ww_host *host, size_t index) {
    const ww_task *task = &host->tasks[index];
    return (ww_computes(task) || task->is.kind == WW_DOES_FILL) && !ww_is_node(task) &&
           !host->claimed[index];
}

static bool goes_on(const ww_host *host, size_t first, size_t index) {
    const ww_record_activity *a = &host->tasks[first].is, *b = &host->tasks[index].is;
    return is_queued(host, index) && a->stream == b->stream && a->thread == b->thread &&
           a->device == b->device && !host->tasks[index].host_ns;
}

static bool is_one_grid(const ww_host *host, row each) {
    for (size_t i = each.first; i < each.end; i++) {
        if (host->tasks[i].is.kind != WW_DOES_KERNEL)
            return false;
        for (size_t k = i; k-- > each.first && i - k <= LOOK_BACK;)
            if (ww_may_conflict(host, i, k))
                return false;
    }
    return true;
}

static void count_once(ww_arena *arena, ww_map *seen, uint64_t key, size_t *count) {
    if (!ww_map_get(seen, &key, sizeof key)) {
        ww_map_put(arena, seen, &key, sizeof key, seen);
        ++*count;
    }
}

static void add_row(const ww_host *host, launches *into, row each, ww_map seen[2]) {
    ww_arena *arena = host->check->arena;
    WW_PUSH(arena, &into->rows, each);
    for (size_t i = each.first; i < each.end; i++) {
        const ww_task *task = &host->tasks[i];
        into->marks[i] = ww_computes(task);
        into->count += task->weight;
        into->gpu_ns += task->weight * ww_task_gpu_ns(host->check->gpu, task);
        if (i >= host->exact_count)
            continue;
        into->sampled++;
        count_once(arena, &seen[0], (uintptr_t)task->step->shape, &into->shapes);
        count_once(arena, &seen[1], task->step->to, &into->arguments);
    }
}

static bool is_tiny(const ww_host *host, row each) {
    const ww_gpu *gpu = host->check->gpu;
    double gpu_ns = 0;
    for (size_t i = each.first; i < each.end; i++)
        gpu_ns += ww_task_gpu_ns(gpu, &host->tasks[i]);
    return each.end - each.first >= LEAST_ROW &&
           gpu_ns < 2 * gpu->rates.launch_call_ns * (double)(each.end - each.first);
}

/* The first launch does the work of all, and the GPU is as full as they make it. */
static void join(ww_trial *trial, row each) {
    ww_task *first = &trial->tasks[each.first];
    double empty_ns = ww_empty_kernel_ns(trial->host->check->gpu, first);
    double work_ns = 0, longest_ns = 0;
    for (ww_task *task = first; task < trial->tasks + each.end; task++) {
        work_ns += fmax(0, task->gpu_ns - empty_ns) * (task->share ? task->share : 1);
        longest_ns = fmax(longest_ns, task->gpu_ns);
        task->dropped = task != first;
    }
    first->gpu_ns = fmax(longest_ns, empty_ns + work_ns);
}

static void replay(ww_trial *trial, row each) {
    for (size_t i = each.first; i < each.end; i++) {
        ww_task launch = {.is = trial->tasks[i].is};
        launch.is.kind = WW_DOES_GRAPH;
        if ((i - each.first) % GRAPH_NODES == 0)
            ww_trial_add(trial, i, launch);
        trial->tasks[i].is.flags |= WW_IN_GRAPH;
    }
}

static ww_gain try_fix(ww_host *host, const launches *found, bool joins) {
    const ww_rates *rates = &host->check->gpu->rates;
    ww_trial trial = ww_trial_begin(host);
    for (size_t i = 0; i < found->rows.count; i++)
        (joins ? join : replay)(&trial, found->rows.items[i]);
    double nodes = fmin(GRAPH_NODES, found->count / (double)found->rows.count);
    if (!joins)
        trial.cost_ns =
            rates->stream_create_ns + rates->graph_build_ns + nodes * rates->graph_node_build_ns;
    return ww_trial_end(&trial);
}

static const char *help_for(ww_check *check, const launches *found, const ww_task *first,
                            bool joins) {
    if (joins)
        return WW_SAY(
            check, "they share no data, so launch them as one grid, with %s for the loop's index",
            ww_say_free_axis(first));
    if (4 * found->arguments <= found->sampled)
        return "capture about 32 launches between `cudaStreamBeginCapture` and "
               "`cudaStreamEndCapture`, and replay them with `cudaGraphLaunch`; or do more work in "
               "each kernel";
    return "do several steps in each kernel; or keep the argument that changes in the GPU's "
           "memory, so that about 32 launches can be captured in a graph and replayed";
}

/* A graph holds its grids, so launches whose grids keep changing cannot be replayed. */
static void report(ww_host *host, const launches *found, bool joins) {
    ww_check *check = host->check;
    ww_call_sites sites = ww_call_sites_marked(host, found->marks);
    if (found->count < LEAST_LAUNCHES || !sites.count ||
        (!joins && 4 * found->shapes > found->sampled))
        return;
    ww_gain gain = try_fix(host, found, joins);
    if (ww_host_gain_is_slight(gain))
        return;
    const ww_call_site *site = sites.items[0];
    ww_finding *finding = ww_host_finding(host, sites, gain, joins ? "one grid" : "graph");
    finding->message = WW_SAY(check, "%s of %s%s take %s each on the GPU, and %s each to make",
                              ww_say_tasks(host, ww_call_sites_total(sites).count, "launch"),
                              ww_say_work(host, site->first), sites.count > 1 ? " and others" : "",
                              ww_say_time(check->arena, found->gpu_ns / found->count),
                              ww_say_time(check->arena, check->gpu->rates.launch_call_ns));
    finding->help = help_for(check, found, site->first, joins);
    if (ww_host_is_benchmark(host, site->tasks.items[0], site->tasks.items[site->tasks.count - 1]))
        ww_host_excuse(
            host, finding,
            "if this loop is there to be timed, it times the launches more than the kernel");
}

static row row_from(const ww_host *host, size_t first, const bool *taken, bool of_one_site) {
    row made = {first, first + 1};
    while (made.end < host->count && !taken[made.end] && goes_on(host, first, made.end) &&
           (!of_one_site || host->tasks[made.end].is.origin == host->tasks[first].is.origin))
        made.end++;
    return made;
}

/* `taken` marks the launches of the rows that the other fix has. */
static launches find_rows(const ww_host *host, const bool *taken, bool joins) {
    launches found = {.marks = WW_NEW(host->check->arena, bool, host->count)};
    ww_map seen[2] = {{0}};
    for (row each = {0}; each.end < host->count;) {
        if (taken[each.end] || !is_queued(host, each.end)) {
            each.end++;
            continue;
        }
        each = row_from(host, each.end, taken, joins);
        if (is_tiny(host, each) && (!joins || is_one_grid(host, each)))
            add_row(host, &found, each, seen);
    }
    return found;
}

static void check_host(ww_host *host) {
    launches joined = find_rows(host, host->claimed, true);
    launches replayed = find_rows(host, joined.marks, false);
    report(host, &joined, true);
    report(host, &replayed, false);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_tiny_kernels = {
    .name = "tiny-kernels",
    .summary = "Launching the kernels takes longer than running them.",
    .why = "A launch costs the host a few microseconds. When kernels are shorter than that, the "
           "GPU waits for the host, and making the kernels faster gains nothing.",
    .fix = "Launch independent pieces of work as one grid, do several steps in one kernel, or "
           "capture the loop's launches in a graph, which replays them for a fraction of the cost.",
    .when = "32 or more launches, in rows of at least 4 with no wait or copy between them, take "
            "less than twice a launch's cost on average. It is only a note when the loop seems to "
            "be a benchmark.",
    .before = "for (int step = 0; step < 3200; step++)\n"
              "    advance<<<8, 256, 0, stream>>>(state);\n",
    .after = "cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);\n"
             "for (int step = 0; step < 32; step++)\n"
             "    advance<<<8, 256, 0, stream>>>(state);\n"
             "cudaStreamEndCapture(stream, &graph);\n"
             "cudaGraphInstantiate(&steps, graph);\n"
             "for (int i = 0; i < 100; i++)\n"
             "    cudaGraphLaunch(steps, stream);\n",
    .check_run = check_run};
