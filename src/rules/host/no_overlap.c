/* Rounds of uploads, kernels and downloads that run strictly one after another. A loop of rounds
 * over different data can be spread over streams. A single round can be cut into chunks, when its
 * kernel goes through each large buffer exactly once. */
#include "rules/host/host.h"
#include "rules/wording.h"

#include <math.h>

enum { STREAMS = 3, CHUNKS = 8, LEAST_ROUNDS = 3, LARGE_BYTES = 256 << 10, MAX_ROUND_TASKS = 256 };

/* Its tasks are those of [first, end), waits included. */
typedef struct {
    size_t first, end, kernel, upload; /* its last kernel, and its largest upload */
    unsigned kernel_count;
} work_round;

typedef WW_VEC(work_round) work_rounds;

static bool crosses(const ww_task *task) {
    return ww_is_upload(task) || ww_is_download(task);
}

static bool may_belong(const ww_host *host, size_t index, const ww_task *first) {
    const ww_task *task = &host->tasks[index];
    if (ww_is_sync(task) || task->is.kind >= WW_DOES_PREPARE)
        return task->is.kind != WW_DOES_EXIT;
    return ww_is_gpu_work(task) && !host->claimed[index] && !ww_is_node(task) &&
           task->is.kind != WW_DOES_PREFETCH && task->is.device == first->is.device &&
           task->is.stream == first->is.stream;
}

static work_round round_from(const ww_host *host, size_t first) {
    work_round made = {first, first, .upload = first};
    bool has_download = false;
    for (; made.end < host->count && made.end - first < MAX_ROUND_TASKS; made.end++) {
        const ww_task *task = &host->tasks[made.end];
        bool is_timer =
            task->is.kind == WW_DOES_RECORD_EVENT || task->is.kind == WW_DOES_READ_TIMER;
        if (is_timer)
            continue;
        if (!may_belong(host, made.end, &host->tasks[first]) ||
            (ww_is_upload(task) && made.kernel_count) || (ww_computes(task) && has_download) ||
            (ww_is_download(task) && !made.kernel_count))
            break;
        has_download |= ww_is_download(task);
        made.kernel_count += ww_computes(task);
        made.kernel = ww_computes(task) ? made.end : made.kernel;
        if (ww_is_upload(task) && task->bytes > host->tasks[made.upload].bytes)
            made.upload = made.end;
    }
    return made;
}

static work_rounds rounds_of(const ww_host *host) {
    work_rounds rounds = {0};
    for (size_t i = 0; i < host->count; i++) {
        if (!ww_is_upload(&host->tasks[i]))
            continue;
        work_round made = round_from(host, i);
        if (made.kernel_count && host->tasks[made.upload].bytes >= LARGE_BYTES)
            WW_PUSH(host->check->arena, &rounds, made);
        i = made.end > i ? made.end - 1 : i;
    }
    return rounds;
}

/* The next round takes other data from the host, and none that this one brought back. */
static bool is_followed_by(const ww_host *host, const work_round *one, const work_round *next) {
    const ww_task *upload = &host->tasks[one->upload], *later = &host->tasks[next->upload];
    uint64_t first = ww_host_address(later), end = first + (uint64_t)later->bytes;
    if (upload->is.origin != later->is.origin || upload->is.stream != later->is.stream ||
        (ww_host_address(upload) == first && next->upload < host->exact_count))
        return false;
    for (size_t i = one->first; i < one->end; i++)
        if (ww_is_download(&host->tasks[i]) && ww_may_write(host, i, first, end))
            return false;
    return true;
}

/* Whether a kernel reads, before anything of the round has written it, what the round writes. */
static bool carries_state(const ww_host *host, const work_round *one) {
    for (size_t i = one->first; i < one->end; i++) {
        const ww_uses *uses = &host->uses[i];
        for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++) {
            size_t writer = one->first;
            while (writer < one->end && !ww_may_write(host, writer, touch->first, touch->end))
                writer++;
            if (touch->reads && ww_computes(&host->tasks[i]) && writer >= i && writer < one->end)
                return true;
        }
    }
    return false;
}

static void move_to_stream(ww_task *task, uint32_t stream) {
    task->is.stream = stream;
    task->is.flags = (task->is.flags | WW_ASYNC_CALL) & ~WW_NON_BLOCKING;
}

static void add_wait(ww_trial *trial, const work_round *after) {
    ww_record_activity is = trial->tasks[after->first].is;
    ww_trial_add(
        trial, after->end,
        (ww_task){.is = {.kind = WW_DOES_SYNC_DEVICE, .thread = is.thread, .device = is.device}});
}

static void spread(ww_trial *trial, const work_round *one, unsigned number) {
    for (size_t i = one->first; i < one->end; i++) {
        ww_task *task = &trial->tasks[i];
        if (ww_is_gpu_work(task))
            move_to_stream(task, ww_trial_stream(trial, number % STREAMS));
        else
            task->dropped = true;
    }
}

static bool passes_once(const ww_host *host, size_t kernel, const ww_task *copy) {
    const ww_uses *uses = &host->uses[kernel];
    uint64_t first = ww_device_address(copy), end = first + (uint64_t)copy->bytes;
    bool passes = false;
    for (const ww_record_touch *touch = uses->first; touch != uses->end; touch++) {
        if (!ww_touch_overlaps(touch, first, end))
            continue;
        if (!touch->whole || touch->first != first || touch->end != end)
            return false;
        passes |= ww_is_upload(copy) ? touch->reads : touch->writes;
    }
    return passes;
}

static bool is_cut(const ww_host *host, const work_round *one, size_t index) {
    const ww_task *task = &host->tasks[index];
    return index == one->kernel || (crosses(task) && task->bytes >= LARGE_BYTES);
}

/* Gathers and scatters move each byte once too, but cost more sectors than their bytes. */
static bool can_be_cut(const ww_host *host, const work_round *one) {
    const ww_record_shape *shape = host->tasks[one->kernel].step->shape;
    if (one->kernel_count != 1 || !shape || shape->grid.y * shape->grid.z != 1 ||
        shape->grid.x < CHUNKS || !host->uses[one->kernel].known)
        return false;
    for (size_t i = one->first; i < one->end; i++)
        if (i != one->kernel && is_cut(host, one, i) &&
            !passes_once(host, one->kernel, &host->tasks[i]))
            return false;
    return true;
}

/* A small grid's chunks take as long as the whole, on a part of the GPU. */
static ww_task chunk_of(const ww_gpu *gpu, ww_task task) {
    task.bytes /= CHUNKS;
    task.fresh_bytes /= CHUNKS;
    if (task.is.kind == WW_DOES_COPY) {
        task.gpu_ns /= CHUNKS;
    } else if (task.share < 1) {
        task.share /= CHUNKS;
    } else {
        double empty_ns = ww_empty_kernel_ns(gpu, &task);
        task.gpu_ns = empty_ns + fmax(0, task.gpu_ns - empty_ns) / CHUNKS;
    }
    return task;
}

static void cut(ww_trial *trial, const work_round *one) {
    const ww_host *host = trial->host;
    for (unsigned chunk = 0; chunk < CHUNKS; chunk++)
        for (size_t i = one->first; i < one->end; i++)
            if (is_cut(host, one, i)) {
                ww_task piece = chunk_of(host->check->gpu, trial->tasks[i]);
                move_to_stream(&piece, ww_trial_stream(trial, chunk % STREAMS));
                ww_trial_add(trial, one->kernel, piece);
            }
    for (size_t i = one->first; i < one->end; i++)
        if (is_cut(host, one, i)) {
            trial->tasks[i].dropped = true;
            trial->tasks[i].fresh_bytes = 0;
        }
    add_wait(trial, one);
}

/* The rounds that one fix would change, and which of them begin a loop. */
typedef struct {
    work_rounds rounds;
    WW_VEC(unsigned) numbers; /* in their loops; empty when they are to be cut */
} overlap_plan;

static ww_gain try_plan(ww_host *host, const overlap_plan *plan, const ww_indices *copies,
                        bool only_pins) {
    ww_trial trial = ww_trial_begin(host);
    ww_trial_pin(&trial, copies, only_pins, NULL);
    for (size_t i = 0; !only_pins && i < plan->rounds.count; i++) {
        const work_round *one = &plan->rounds.items[i];
        if (!plan->numbers.count) {
            cut(&trial, one);
            continue;
        }
        spread(&trial, one, plan->numbers.items[i]);
        if (i + 1 == plan->rounds.count || !plan->numbers.items[i + 1])
            add_wait(&trial, one);
    }
    return ww_trial_end(&trial);
}

static void describe(ww_host *host, ww_finding *finding, const overlap_plan *plan, bool pageable) {
    ww_check *check = host->check;
    const work_round *one = &plan->rounds.items[0];
    const ww_task *upload = &host->tasks[one->upload];
    const char *work = ww_say_work(host, &host->tasks[one->kernel]);
    const char *data = ww_say_argument(host, upload, ww_side_argument(upload, true), "the data");
    const char *pin = pageable ? "pin the host's buffers, " : "";
    ww_finding_relate(check, finding, ww_host_line(host, &host->tasks[one->kernel]),
                      "launched here");
    if (!plan->numbers.count) {
        finding->message = WW_SAY(
            check, "%s waits for all of %s, though it goes through it only once", work, data);
        finding->help =
            WW_SAY(check,
                   "%scut %s into %d chunks, and give each its `cudaMemcpyAsync` calls and its "
                   "launch in one of %d streams",
                   pin, data, CHUNKS, STREAMS);
        finding->help = WW_SAY(check, "%s; or give the kernel the pinned buffers, and copy nothing",
                               finding->help);
        return;
    }
    finding->message =
        WW_SAY(check, "%zu batches of %s are copied and worked on by %s strictly in turn",
               plan->rounds.count, data, work);
    finding->help =
        WW_SAY(check,
               "%sgive batch i stream i %% %d and buffers on the GPU of that stream's own, copy "
               "with `cudaMemcpyAsync`, and wait once, after the loop%s",
               pin, STREAMS,
               carries_state(host, one) ? "; the kernels share state, so unless they update it "
                                          "atomically, order them with events"
                                        : "");
}

/* What pinning alone would gain belongs to pageable-copy. */
static void report(ww_host *host, const overlap_plan *plan) {
    ww_arena *arena = host->check->arena;
    ww_indices copies = {0};
    bool *marks = WW_NEW(arena, bool, host->count), pageable = false;
    for (const work_round *one = plan->rounds.items; one < plan->rounds.items + plan->rounds.count;
         one++)
        for (size_t i = one->first; i < one->end; i++) {
            const ww_task *task = &host->tasks[i];
            if (!crosses(task) || (!plan->numbers.count && !is_cut(host, one, i)))
                continue;
            WW_PUSH(arena, &copies, i);
            marks[i] = true;
            pageable |= ww_is_pageable_copy(task);
        }
    ww_gain gain = try_plan(host, plan, &copies, false);
    ww_gain pinning = try_plan(host, plan, &copies, true);
    ww_gain own = {gain.now / fmax(1, pinning.now), .saved_ns = gain.saved_ns - pinning.saved_ns};
    if (ww_host_gain_is_slight(own))
        return;
    ww_finding *finding = ww_host_finding(host, ww_call_sites_marked(host, marks), gain,
                                          plan->numbers.count ? "batches" : "chunks");
    if (!ww_host_gain_warns(own))
        finding->severity = WW_SEVERITY_NOTE;
    describe(host, finding, plan, pageable);
}

static void check_host(ww_host *host) {
    ww_arena *arena = host->check->arena;
    if (host->has_others)
        return;
    work_rounds all = rounds_of(host);
    overlap_plan batches = {0}, chunks = {0};
    for (size_t first = 0, end = 1; first < all.count; first = end++) {
        while (end < all.count && is_followed_by(host, &all.items[end - 1], &all.items[end]))
            end++;
        for (size_t i = first; i < end; i++) {
            const work_round *one = &all.items[i];
            bool streams = host->tasks[one->first].is.stream && all.count > 1;
            if (end - first >= LEAST_ROUNDS) {
                WW_PUSH(arena, &batches.rounds, *one);
                WW_PUSH(arena, &batches.numbers, (unsigned)(i - first));
            } else if (!streams && can_be_cut(host, one)) {
                WW_PUSH(arena, &chunks.rounds, *one);
            }
        }
    }
    if (batches.rounds.count)
        report(host, &batches);
    if (chunks.rounds.count)
        report(host, &chunks);
}

static void check_run(ww_check *check) {
    ww_host_check(check, check_host);
}

const ww_rule ww_rule_no_overlap = {
    .name = "no-overlap",
    .summary = "Copies and kernels take turns when they could run at once.",
    .why = "A GPU can upload, compute and download at the same time, but only work of different "
           "streams, and only from pinned memory. In one stream, two of the three are always idle.",
    .fix =
        "Give each batch, or each chunk of one large buffer, its copies and its launch in one of "
        "a few streams. A kernel that reads its input once may instead be given the pinned "
        "buffer itself, with no copy at all.",
    .when = "Three or more rounds of uploads, kernels and downloads take different data from the "
            "host in one stream; or one kernel with a one-dimensional grid goes through each large "
            "buffer that is copied exactly once. With pageable buffers the gain is net of pinning "
            "them, and for a warning must be 5% more than pinning alone would give.",
    .before = "for (int i = 0; i < batches; i++) {\n"
              "    cudaMemcpy(d_batch, data + i * n, bytes, cudaMemcpyHostToDevice);\n"
              "    process<<<blocks, 256>>>(d_batch);\n"
              "    cudaMemcpy(data + i * n, d_batch, bytes, cudaMemcpyDeviceToHost);\n"
              "}\n",
    .after = "for (int i = 0; i < batches; i++) {\n"
             "    cudaStream_t s = streams[i % 3];\n"
             "    float *d = d_batches[i % 3];\n"
             "    cudaMemcpyAsync(d, data + i * n, bytes, cudaMemcpyHostToDevice, s);\n"
             "    process<<<blocks, 256, 0, s>>>(d);\n"
             "    cudaMemcpyAsync(data + i * n, d, bytes, cudaMemcpyDeviceToHost, s);\n"
             "}\n"
             "cudaDeviceSynchronize();\n",
    .check_run = check_run};
