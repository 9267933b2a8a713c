/* Finds host code that uses a result before it has waited for it: managed memory that a kernel
 * writes, or the target of an asynchronous copy.
 *
 * As a call returns, such work is left to finish, which is one of the timings that CUDA allows, and
 * the pages that it wrote are closed until the next call. A fault on its bytes is the finding. Each
 * line of the program is watched only its first few times, so that loops keep their speed. */
#include "analysis/footprint.h"
#include "base/demangle.h"
#include "capture/cudart/checks/checks.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_RESULTS = 8,
    MAX_RUNS = 64,
    WATCHES_PER_LINE = 3,
    CALLS_PER_WATCH = 6,
    LINE_SLOTS = 1024,
    POLL_NS = 100 * 1000,
    MAX_POLLS = 1500
};

typedef struct {
    uint32_t lane, tick, ticket, origin, calls_left;
    const char *kernel; /* mangled; NULL for a copy */
    ww_byte_run runs[MAX_RUNS];
    size_t run_count;
} result;

/* Workers and the fault handler come without the runtime's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static result results[MAX_RESULTS];
static size_t result_count;
static bool closed;
static uint64_t openings;
static pid_t watching_process; /* a forked child has no engine to wait for */

static bool is_ours_and_on_host(uint64_t address) {
    const ww_region *region = ww_memory_find(ww_runtime.memory, address);
    return region && (region->kind == WW_REGION_MANAGED || region->kind == WW_REGION_PINNED);
}

static bool is_plain_copy_to_host(const ww_work *work) {
    return work->type == cudaGraphNodeTypeMemcpy && work->copy.width_bytes &&
           work->copy.height * work->copy.depth == 1 &&
           is_ours_and_on_host((uintptr_t)work->copy.to.pointer);
}

bool ww_wants_result(const ww_work *work, bool has_managed_parameter) {
    static uint8_t watches[LINE_SLOTS];
    uint8_t *count = &watches[ww_call_current()->origin % LINE_SLOTS];
    bool wanted = *count < WATCHES_PER_LINE && result_count < MAX_RESULTS &&
                  (has_managed_parameter || is_plain_copy_to_host(work));
    *count += wanted;
    return wanted;
}

void ww_watch_result(const ww_queue *queue, const ww_work *work, uint32_t ticket) {
    pthread_mutex_lock(&lock);
    watching_process = getpid();
    result *made = &results[result_count++];
    *made = (result){queue->lane, queue->clock.ticks[queue->lane], ticket,
                     ww_call_current()->origin, .calls_left = CALLS_PER_WATCH};
    if (work->type == cudaGraphNodeTypeKernel) {
        made->kernel = work->kernel.function->name;
    } else {
        uint64_t first = (uintptr_t)work->copy.to.pointer;
        made->runs[made->run_count++] = (ww_byte_run){first, first + work->copy.width_bytes, NULL};
    }
    pthread_mutex_unlock(&lock);
}

static void add_stores(result *of, const ww_touch *touch) {
    bool stores = touch->kind == WW_ACCESS_STORE;
    for (size_t i = 0; stores && touch->region.kind == WW_REGION_MANAGED && i < touch->runs.count;
         i++)
        if (of->run_count < MAX_RUNS)
            of->runs[of->run_count++] = touch->runs.items[i];
}

void ww_note_result(uint32_t ticket, const ww_footprint *footprint) {
    pthread_mutex_lock(&lock);
    for (size_t r = 0; r < result_count; r++)
        for (size_t i = 0; results[r].kernel && results[r].ticket == ticket && i < footprint->count;
             i++)
            add_stores(&results[r], &footprint->items[i]);
    pthread_mutex_unlock(&lock);
}

static void protect(bool close) {
    uint64_t page_bytes = sysconf(_SC_PAGESIZE);
    for (size_t r = 0; closed != close && r < result_count; r++) {
        for (size_t i = 0; i < results[r].run_count; i++) {
            const ww_byte_run *run = &results[r].runs[i];
            uint64_t first = run->first / page_bytes * page_bytes;
            if (is_ours_and_on_host(run->first))
                mprotect((void *)first, run->end - first,
                         close ? PROT_NONE : PROT_READ | PROT_WRITE);
        }
    }
    openings += closed && !close;
    closed = close;
}

void ww_open_results(void) {
    if (!result_count)
        return;
    pthread_mutex_lock(&lock);
    protect(false);
    pthread_mutex_unlock(&lock);
}

static void await_idle(void *unused) {
    (void)unused;
    ww_engine_help(ww_runtime.engine, true);
    for (int i = 0; i < MAX_POLLS && !ww_engine_is_idle(ww_runtime.engine); i++)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
}

/* Drops what the host has waited for, and what has been watched for long enough. */
static void drop_results(unsigned calls) {
    size_t kept = 0;
    pthread_mutex_lock(&lock);
    protect(false);
    for (size_t i = 0; i < result_count; i++) {
        if (results[i].calls_left >= calls &&
            !ww_host_has_waited(results[i].lane, results[i].tick)) {
            results[i].calls_left -= calls;
            results[kept++] = results[i];
        }
    }
    result_count = kept;
    pthread_mutex_unlock(&lock);
}

void ww_close_results(void) {
    if (result_count)
        drop_results(1);
    if (!result_count || getpid() != watching_process)
        return;
    ww_without_lock(await_idle, NULL);
    bool can_close = ww_engine_is_idle(ww_runtime.engine) && !ww_other_calls_are_under_way() &&
                     ww_handles_faults();
    drop_results(can_close ? 0 : UINT32_MAX);
    pthread_mutex_lock(&lock);
    protect(true);
    pthread_mutex_unlock(&lock);
}

static void report(const result *of, const ww_byte_run *run, uint64_t address) {
    const ww_region *region = ww_memory_find(ww_runtime.memory, address);
    ww_mistake mistake = {WW_MISTAKE_RESULT_USED_EARLY, ww_recorder_origin(), of->origin,
                          .other_place = run->place, .region = region};
    ww_arena arena = {0};
    ww_error text;
    ww_recorder_mistake(
        &mistake, "host code uses byte %" PRIu64 " of %s without waiting for `%s`, which writes it",
        address - region->address, ww_say_region(region, &text),
        of->kernel ? ww_demangle_function(&arena, of->kernel) : "cudaMemcpyAsync");
    ww_arena_release(&arena);
}

bool ww_explain_early_use(uint64_t address) {
    static __thread uint64_t openings_seen;
    if (!is_ours_and_on_host(address))
        return false;
    pthread_mutex_lock(&lock);
    bool was_closed = closed;
    protect(false);
    for (size_t r = 0; was_closed && r < result_count; r++) {
        for (size_t i = 0; i < results[r].run_count; i++) {
            if (address >= results[r].runs[i].first && address < results[r].runs[i].end) {
                report(&results[r], &results[r].runs[i], address);
                results[r].calls_left = 0;
            }
        }
    }
    bool is_ours = openings != openings_seen; /* another thread may have opened the pages first */
    openings_seen = openings;
    pthread_mutex_unlock(&lock);
    return is_ours;
}
