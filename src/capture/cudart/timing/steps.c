/* A step is logged when the program asks for it, and then waits in a queue until it and all before
 * it have finished. Only then is it settled: its managed pages move, and it is played on the
 * process's own timeline. So both follow the program's order, however the emulator's threads ran.
 */
#include "capture/cudart/checks/checks.h"
#include "capture/cudart/timing/timing.h"
#include "model/timeline.h"

#include <stdlib.h>

enum {
    MAX_PENDING = 1 << 16,       /* behind a kernel that never ends; the rest are not played */
    PATIENCE_MS = 20,            /* with a kernel that waits for the program */
    LEAST_TIMED_GAP_NS = 1 << 18 /* less of the host's time does not disturb a timer */
};

struct ww_pending {
    ww_pending *next;
    ww_record_step *step;
    ww_task task;
    uint64_t to;
    ww_stamp *stamp;
    /* Of a launch. Workers write the task's time and the rest, until `end` is reached. */
    ww_marker end;
    ww_launch_memo *memo;
    ww_touches touches;
    bool followed, has_children;
};

static struct {
    ww_pending *first, *last;
    size_t count;
    ww_arena arena;
    ww_player *player;
    double host_ns;
    uint64_t work_count;
    bool idle; /* since a wait, no work has been queued */
} timing;

void ww_stamp_drop(ww_stamp *stamp) {
    if (stamp && --stamp->holders == 0)
        free(stamp);
}

/* The host filled its fresh pages before any timer began, so the task is not told of them. */
static void settle_touch(ww_pending *launch, const ww_record_touch *touch) {
    if (touch->memory == WW_MEMORY_MANAGED) {
        ww_migration moved = ww_migrate(touch->first, touch->end, false);
        launch->step->faulted_in_bytes += moved.moved_bytes;
        launch->step->fresh_bytes += touch->reads ? moved.fresh_bytes : 0;
        launch->task.faulted_in_bytes += (double)moved.moved_bytes;
    } else if (touch->memory == WW_MEMORY_PINNED && touch->whole) {
        launch->step->bytes += touch->end - touch->first;
        launch->task.bytes += (double)(touch->end - touch->first);
    }
}

static void settle_touches(ww_pending *launch) {
    ww_launch_memo *memo = launch->memo;
    if (launch->followed && !launch->has_children)
        ww_memo_learn(memo, &launch->touches);
    if (!memo || !memo->known)
        return;
    if (!launch->step->touches)
        launch->step->touches = memo->recorded;
    /* What is read comes first, since the host must have filled it. */
    for (int reads = 1; reads >= 0; reads--)
        for (size_t i = 0; i < memo->touches.count; i++)
            if (memo->touches.items[i].reads == reads)
                settle_touch(launch, &memo->touches.items[i]);
}

/* A prefetch of what is there already moves nothing. */
static void settle_pages(ww_pending *done) {
    const ww_record_activity *is = &done->task.is;
    uint64_t size_bytes = (uint64_t)done->task.bytes, end = done->to + size_bytes;
    if (is->kind == WW_DOES_PREFETCH) {
        ww_migration moved = ww_migrate(done->to, end, is->to != WW_MEMORY_DEVICE);
        uint64_t moved_bytes = WW_MIN(moved.moved_bytes, size_bytes);
        done->task.bytes = (double)moved_bytes;
        done->step->bytes -= size_bytes - moved_bytes;
        done->step->fresh_bytes += moved.fresh_bytes;
    } else if (is->to == WW_MEMORY_MANAGED && ww_is_gpu_work(&done->task)) {
        ww_migrate(done->to, end, false);
    }
}

static void settle_first(void) {
    ww_pending *done = timing.first;
    timing.first = done->next;
    timing.count--;
    if (done->task.is.kind == WW_DOES_KERNEL)
        settle_touches(done);
    settle_pages(done);
    if (!timing.player)
        timing.player = ww_player_create(&timing.arena, &ww_runtime.gpu);
    ww_span span = ww_player_play(timing.player, &done->task);
    if (done->stamp) {
        done->stamp->ns = span.end_ns;
        done->stamp->known = true;
    }
    ww_stamp_drop(done->stamp);
    free(done->touches.items);
    free(done);
}

/* The first is abandoned to the worker that may still write to it. */
static void skip_first(void) {
    timing.first = timing.first->next;
    timing.count--;
}

void ww_time_settle(void) {
    while (timing.first) {
        if (ww_marker_reached(timing.first->end))
            settle_first();
        else if (timing.count > MAX_PENDING)
            skip_first();
        else
            return;
    }
}

static void drain(void *unused) {
    (void)unused;
    ww_engine_drain(ww_runtime.engine, PATIENCE_MS);
}

void ww_time_settle_to(const ww_stamp *stamp) {
    ww_time_settle();
    if (!stamp->known)
        ww_without_lock(drain, NULL);
    for (ww_time_settle(); !stamp->known && timing.first; ww_time_settle())
        skip_first();
}

static ww_pending *add(const ww_queue *queue, ww_record_activity is, ww_record_step amounts) {
    const ww_call *call = ww_call_current();
    if (!ww_checks_host())
        return NULL;
    ww_time_settle();
    is.function = is.function || !call ? is.function : call->function;
    is.stream = ww_graph_place.branch ? ww_graph_place.branch : queue ? queue->id : 0;
    is.device = queue ? queue->device->ordinal : call ? ww_current_device()->ordinal : 0;
    is.flags |= (ww_graph_place.branch || (queue && !ww_is_blocking(queue)) ? WW_NON_BLOCKING : 0) |
                (ww_graph_place.in_graph ? WW_IN_GRAPH : 0);
    bool is_work = is.kind <= WW_DOES_PREFETCH;
    if (is_work && timing.idle)
        amounts.faulted_out_bytes = ww_migration_find_host_writes();
    double host_ns;
    amounts.host_ns = ww_host_clock_take(&host_ns);
    ww_record_step *step = ww_recorder_step(call ? call->origin : 0, is, &amounts);
    if (!step)
        return NULL;
    timing.idle &= !is_work;
    timing.work_count += is_work;
    timing.host_ns += host_ns;
    is.thread = step->activity->thread;

    ww_pending *made = calloc(1, sizeof *made);
    if (!made)
        ww_out_of_memory(sizeof *made);
    made->step = step;
    made->to = amounts.to;
    made->task = (ww_task){.is = is,
                           .bytes = (double)amounts.bytes,
                           .flops = (double)amounts.flops,
                           .host_ns = host_ns < LEAST_TIMED_GAP_NS ? 0 : host_ns,
                           .faulted_out_bytes = (double)amounts.faulted_out_bytes,
                           .weight = 1};
    *(timing.first ? &timing.last->next : &timing.first) = made;
    timing.last = made;
    timing.count++;
    return made;
}

static ww_memory_kind memory_at(const void *pointer) {
    return ww_memory_kind_of(ww_region_holding(pointer, 1));
}

static ww_record_touch touch_of(ww_copy_side side, uint64_t span_bytes, bool writes) {
    uint64_t first = (uintptr_t)side.pointer;
    return (ww_record_touch){.first = first,
                             .end = first + span_bytes,
                             .reads = !writes,
                             .writes = writes,
                             .memory = memory_at(side.pointer)};
}

/* Its addresses and size tell what a copy touches, unless it has rows with gaps between them. */
static void note_rows(ww_record_step *step, const ww_copy *box) {
    uint64_t to_bytes = ww_span_bytes(box->to, box->width_bytes, box->height, box->depth);
    uint64_t from_bytes = ww_span_bytes(box->from, box->width_bytes, box->height, box->depth);
    ww_record_touch touches[] = {touch_of(box->to, to_bytes, true),
                                 touch_of(box->from, from_bytes, false)};
    if (step->count == 1 && WW_MAX(to_bytes, from_bytes) > step->bytes)
        step->touches = ww_recorder_touches(touches, box->from.pointer ? 2 : 1);
}

static bool is_between_devices(const ww_copy *copy) {
    const ww_region *to = ww_region_holding(copy->to.pointer, 1);
    const ww_region *from = ww_region_holding(copy->from.pointer, 1);
    return ww_memory_kind_of(to) == WW_MEMORY_DEVICE &&
           ww_memory_kind_of(from) == WW_MEMORY_DEVICE && to->device != from->device;
}

static ww_record_step *add_box(const ww_queue *queue, const ww_copy *box, bool synchronous) {
    bool copies = box->from.pointer != NULL;
    ww_record_activity is = {.kind = copies ? WW_DOES_COPY : WW_DOES_FILL,
                             .to = memory_at(box->to.pointer),
                             .from = copies ? memory_at(box->from.pointer) : WW_MEMORY_NONE,
                             .flags = (synchronous ? 0 : WW_ASYNC_CALL) |
                                      (copies && is_between_devices(box) ? WW_BETWEEN_DEVICES : 0)};
    ww_record_step amounts = {.to = (uintptr_t)box->to.pointer,
                              .from = (uintptr_t)box->from.pointer,
                              .bytes = box->width_bytes * box->height * box->depth};
    /* A copy into memory that the program has never touched must first make its pages. */
    if (is.to == WW_MEMORY_PAGEABLE && ww_seems_untouched(box->to.pointer, amounts.bytes))
        amounts.fresh_bytes = amounts.bytes;
    ww_pending *made = add(queue, is, amounts);
    if (made && box->height * box->depth > 1)
        note_rows(made->step, box);
    return made ? made->step : NULL;
}

void ww_time_work(const ww_queue *queue, ww_work *work) {
    const ww_fill *fill = &work->fill;
    if (!ww_checks_host())
        return;
    if (work->type == cudaGraphNodeTypeMemcpy) {
        work->step = add_box(queue, &work->copy, work->synchronous);
        work->source = ww_source_of_upload(&work->copy);
    } else if (work->type == cudaGraphNodeTypeMemset) {
        ww_copy box = {fill->to, .width_bytes = fill->width * fill->element_bytes,
                       .height = fill->height, .depth = fill->depth};
        add_box(queue, &box, work->synchronous);
    } else if (work->type == cudaGraphNodeTypeHost) {
        add(queue, (ww_record_activity){.kind = WW_DOES_HOST_FUNCTION}, (ww_record_step){0});
    } else {
        add(queue,
            (ww_record_activity){.kind = WW_DOES_LIBRARY_WORK, .function = work->library.function},
            (ww_record_step){.flops = work->library.flops, .bytes = work->library.bytes});
    }
}

void ww_time_launch(const ww_queue *queue, const ww_work *work, ww_launch *launch) {
    if (!ww_checks_host())
        return;
    uint64_t hash = ww_hash_of_launch(work);
    ww_record_activity is = {.kind = WW_DOES_KERNEL, .object = (uintptr_t)work->kernel.function};
    ww_pending *made = launch->timing = add(queue, is, (ww_record_step){.to = hash});
    if (!made)
        return;
    made->memo = ww_memo_of(hash, &made->followed);
    launch->wants_footprint |= made->followed;
    if (made->followed)
        ww_touch_arguments(work, &made->touches);
}

void ww_time_launch_queued(const ww_queue *queue, const ww_launch *launch) {
    if (launch->timing)
        ((ww_pending *)launch->timing)->end = ww_stream_mark(queue->stream);
}

void ww_time_launch_end(const ww_launch *launch, const ww_footprint *footprint,
                        const ww_record_shape *shape, double predicted_ns) {
    ww_pending *running = launch->timing;
    if (!running)
        return;
    running->task.gpu_ns += predicted_ns;
    running->step->gpu_ns += predicted_ns;
    running->has_children |= launch->from_device;
    if (launch->from_device)
        return;
    running->task.share = ww_share_of(&ww_runtime.gpu, shape);
    if (!running->step->shape)
        running->step->shape = shape;
    running->followed =
        running->followed && footprint && ww_touch_footprint(footprint, &running->touches);
}

void ww_time_buffer(ww_activity_kind kind, const ww_region *region, const ww_queue *queue) {
    ww_record_activity is = {.kind = kind,
                             .to = ww_memory_kind_of(region),
                             .flags = (queue ? WW_ASYNC_CALL : 0) |
                                      (region->kind == WW_REGION_REGISTERED ? WW_REGISTERS : 0)};
    add(queue, is, (ww_record_step){.to = region->address, .bytes = region->size_bytes});
}

void ww_time_prefetch(const ww_queue *queue, const void *pointer, size_t size_bytes, bool to_host) {
    ww_record_activity is = {.kind = WW_DOES_PREFETCH,
                             .to = to_host ? WW_MEMORY_PINNED : WW_MEMORY_DEVICE,
                             .from = WW_MEMORY_MANAGED,
                             .flags = WW_ASYNC_CALL};
    add(queue, is, (ww_record_step){.to = (uintptr_t)pointer, .bytes = size_bytes});
}

void ww_time_order(ww_activity_kind kind, const ww_queue *queue, uint64_t event, ww_stamp *stamp) {
    ww_pending *made =
        add(queue, (ww_record_activity){.kind = kind, .object = event}, (ww_record_step){0});
    if (!made)
        return;
    if (stamp) {
        stamp->holders++;
        stamp->host_ns = timing.host_ns;
        stamp->work_count = timing.work_count;
        made->stamp = stamp;
    }
    if (!ww_is_sync(&made->task) || timing.idle)
        return;
    ww_time_settle();
    timing.idle = !timing.first && ww_engine_is_idle(ww_runtime.engine);
    if (timing.idle)
        ww_migration_remember();
}

void ww_time_exit(void) {
    if (!ww_checks_host())
        return;
    ww_host_clock_stop();
    ww_lock();
    ww_time_order(WW_DOES_EXIT, NULL, 0, NULL);
    ww_unlock();
}
