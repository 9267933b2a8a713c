/* Compares the bytes of work that nothing orders.
 *
 * Work waits in a list, in the order of issue, until its footprint is known: at once for a copy, at
 * its end for a kernel. It is then compared with the latest work before it that the host had not
 * waited for. Kernels end on workers, so the list has a lock of its own. */
#include "analysis/footprint.h"
#include "base/demangle.h"
#include "base/map.h"
#include "base/text.h"
#include "capture/cudart/checks/checks.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WAITING = 8192, MAX_EARLIER = 256, MAX_ROWS = 4096 };

typedef struct {
    ww_clock clock, host;
    uint32_t lane, origin;
    uint64_t identity;    /* equal for work that does the very same */
    const char *function; /* the call, or NULL for a kernel */
    const char *kernel;   /* mangled */
    bool known, signals;  /* a kernel signals when it has atomics that the host can see */
    ww_footprint footprint;
} operation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static operation *waiting[MAX_WAITING], *earlier[MAX_EARLIER];
static uint32_t first_ticket = 1, next_ticket = 1, earlier_count;

static bool precedes(const operation *work, const ww_clock *clock) {
    return clock->ticks[work->lane] >= work->clock.ticks[work->lane];
}

static void release(operation *work) {
    ww_footprint_release(&work->footprint);
    free(work);
}

static const char *name_of(ww_arena *arena, const operation *work) {
    return work->function ? work->function : ww_demangle_function(arena, work->kernel);
}

static const char *verb_of(const ww_touch *touch) {
    return touch->kind == WW_ACCESS_LOAD ? "reads" : "writes";
}

/* cudaMemset does not wait, but NVIDIA's guide has listed it among the calls that part streams. */
static ww_mistake_kind kind_of(const operation *work, const operation *other,
                               const ww_overlap *overlap) {
    if (work->identity == other->identity && !overlap->has_read)
        return WW_MISTAKE_SAME_WORK_RACE;
    bool plain_memset = other->function && ww_starts_with(other->function, "cudaMemset") &&
                        !ww_ends_with(other->function, "Async");
    return plain_memset ? WW_MISTAKE_MEMSET_RACE : WW_MISTAKE_STREAM_RACE;
}

static void report(const operation *work, const operation *other, const ww_overlap *overlap) {
    const ww_region *region = &overlap->first->region;
    ww_mistake mistake = {.kind = kind_of(work, other, overlap),
                          .origin = work->origin,
                          .other = other->origin,
                          .place = overlap->first_place,
                          .other_place = overlap->second_place,
                          .region = region};
    ww_arena arena = {0};
    ww_error text;
    ww_recorder_mistake(
        &mistake, "`%s` %s byte %" PRIu64 " of %s, which `%s` %s, and nothing orders the two",
        name_of(&arena, work), verb_of(overlap->first), overlap->address - region->address,
        ww_say_region(region, &text), name_of(&arena, other), verb_of(overlap->second));
    ww_arena_release(&arena);
}

static void compare_with_earlier(operation *work) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < earlier_count; i++) {
        operation *other = earlier[i];
        ww_overlap overlap;
        if (!precedes(other, &work->clock) && !other->signals &&
            ww_footprints_conflict(&work->footprint, &other->footprint, &overlap))
            report(work, other, &overlap);
        if (precedes(other, &work->host) || (i == 0 && earlier_count == MAX_EARLIER))
            release(other);
        else
            earlier[kept++] = other;
    }
    earlier[kept] = work;
    earlier_count = kept + 1;
}

/* A kernel that never ends must not hold up the rest for ever. */
static void compare_known(void) {
    while (first_ticket != next_ticket && (waiting[first_ticket % MAX_WAITING]->known ||
                                           next_ticket - first_ticket == MAX_WAITING))
        compare_with_earlier(waiting[first_ticket++ % MAX_WAITING]);
}

static void add_box(operation *work, ww_access_kind kind, ww_copy_side side, size_t width_bytes,
                    size_t height, size_t depth) {
    const ww_region *region = ww_region_holding(side.pointer, 1);
    if (!region)
        return;
    ww_touch *touch = ww_footprint_touch(&work->footprint, region, kind, false);
    for (size_t row = 0; row < height * depth && row < MAX_ROWS; row++) {
        uint64_t first = (uintptr_t)side.pointer + row % height * side.row_pitch_bytes +
                         row / height * side.slice_pitch_bytes;
        WW_PUSH(NULL, &touch->runs, (ww_byte_run){first, first + width_bytes, NULL});
    }
}

static uint64_t identity_of(const ww_work *work) {
    const ww_copy *copy = &work->copy;
    if (work->type == cudaGraphNodeTypeKernel)
        return ww_hash(work->payload, work->payload_bytes) ^ (uintptr_t)work->kernel.function;
    if (work->type == cudaGraphNodeTypeMemcpy)
        return (uintptr_t)copy->from.pointer - (uintptr_t)copy->to.pointer;
    return work->type == cudaGraphNodeTypeMemset ? work->fill.value : UINT64_MAX;
}

static void describe(operation *made, const ww_work *work) {
    const ww_copy *copy = &work->copy;
    const ww_fill *fill = &work->fill;
    made->identity = identity_of(work);
    if (work->type == cudaGraphNodeTypeKernel) {
        made->kernel = work->kernel.function->name;
        return;
    }
    made->function = ww_call_current()->function;
    made->known = true;
    if (work->type == cudaGraphNodeTypeMemcpy) {
        add_box(made, WW_ACCESS_LOAD, copy->from, copy->width_bytes, copy->height, copy->depth);
        add_box(made, WW_ACCESS_STORE, copy->to, copy->width_bytes, copy->height, copy->depth);
    } else if (work->type == cudaGraphNodeTypeMemset) {
        add_box(made, WW_ACCESS_STORE, fill->to, fill->width * fill->element_bytes, fill->height,
                fill->depth);
    } else {
        const ww_region *region = ww_allocation_at(work->pointer);
        add_box(made, WW_ACCESS_STORE, (ww_copy_side){.pointer = work->pointer},
                region ? region->size_bytes : 0, 1, 1);
    }
    ww_footprint_finish(&made->footprint);
}

uint32_t ww_log_work(const ww_queue *queue, const ww_clock *host, const ww_work *work) {
    operation *made = ww_heap_alloc(sizeof *made);
    *made = (operation){queue->clock, *host, queue->lane, .origin = ww_call_current()->origin};
    describe(made, work);
    pthread_mutex_lock(&lock);
    uint32_t ticket = next_ticket++;
    waiting[ticket % MAX_WAITING] = made;
    compare_known();
    pthread_mutex_unlock(&lock);
    return ticket;
}

static bool signals_host(const ww_footprint *footprint) {
    for (size_t i = 0; i < footprint->count; i++) {
        const ww_touch *touch = &footprint->items[i];
        if (touch->strong && ww_memory_type_of(&touch->region) != cudaMemoryTypeDevice)
            return true;
    }
    return false;
}

void ww_log_launch_end(const ww_launch *launch, ww_footprint *footprint) {
    if (!launch->ticket) {
        ww_footprint_release(footprint);
        return;
    }
    if (!signals_host(footprint))
        ww_note_result(launch->ticket, footprint);
    pthread_mutex_lock(&lock);
    if (launch->ticket >= first_ticket) {
        operation *work = waiting[launch->ticket % MAX_WAITING];
        work->footprint = *footprint;
        work->signals = signals_host(footprint);
        work->known = true;
        compare_known();
    } else {
        ww_footprint_release(footprint);
    }
    pthread_mutex_unlock(&lock);
}
