/* The JSON of the timeline: where the time goes, and the trace of single calls and their work. What
 * is the same each time that a call is made is stated once, as a step. */
#include "report/json.h"

#include "base/bits.h"
#include "base/demangle.h"

#include <math.h>

enum { MAX_SPANS = 16384, MAX_TRACED_PROCESSES = 8 };

json_object *ww_json_time_parts(const ww_report *report) {
    if (!report->timelines.count)
        return NULL;
    const ww_timeline *timeline = report->timelines.items[0];
    const ww_time_parts *parts = &timeline->parts;
    const struct {
        const char *key;
        double value;
    } figures[] = {{"total_ns", parts->total_ns},
                   {"kernel_ns", parts->kernel_ns},
                   {"copy_ns", parts->copy_ns},
                   {"migration_ns", parts->migration_ns},
                   {"allocation_ns", parts->allocation_ns},
                   {"overhead_ns", parts->overhead_ns},
                   {"host_ns", parts->host_ns},
                   {"gpu_phase_ns", timeline->phase_ns},
                   {"uploaded_bytes", parts->uploaded_bytes},
                   {"downloaded_bytes", parts->downloaded_bytes}};
    json_object *object = json_object_new_object();
    ww_json_put_text(object, "source", timeline->measured ? "measured" : "predicted");
    for (size_t i = 0; i < WW_COUNT_OF(figures); i++)
        ww_json_put(object, figures[i].key, ww_json_number_if(true, figures[i].value));
    ww_json_put_count(object, "untimed_launches", llround(parts->untimed_launches));
    ww_json_put(object, "predicted_event_times",
                json_object_new_boolean(!timeline->measured && timeline->reads_timer));
    ww_json_put_count(object, "processes", report->timelines.count);
    return object;
}

typedef struct {
    ww_arena arena;
    json_object *steps, *spans;
    ww_map known;   /* an activity and a kernel, to the index of their step */
    ww_map streams; /* of this process, to their numbers */
    size_t process;
} tracer;

static const char *kind_of(const ww_task *task) {
    if (ww_computes(task))
        return "kernel";
    if (ww_is_gpu_work(task))
        return "copy";
    if (task->is.kind == WW_DOES_ALLOCATE || task->is.kind == WW_DOES_FREE)
        return "allocation";
    return task->is.kind == WW_DOES_ENTER_RANGE ? "range" : ww_is_sync(task) ? "wait" : "call";
}

static const char *name_of(ww_arena *arena, const ww_task *task) {
    if (task->step->shape)
        return ww_demangle_function(arena, task->step->shape->kernel->name);
    if (task->is.kind == WW_DOES_ENTER_RANGE && task->is.range)
        return task->is.range->name;
    if (task->is.kind == WW_DOES_COPY)
        return ww_is_upload(task) ? "copy to the GPU" : ww_is_download(task) ? "copy back" : "copy";
    return task->is.function ?: kind_of(task);
}

/* From 1, in the order of their first use. */
static size_t number_of_stream(tracer *self, uint32_t stream) {
    size_t *number = ww_map_get(&self->streams, &stream, sizeof stream);
    if (stream && !number) {
        number = WW_NEW(&self->arena, size_t, 1);
        *number = self->streams.count + 1;
        ww_map_put(&self->arena, &self->streams, &stream, sizeof stream, number);
    }
    return stream ? *number : 0;
}

static size_t step_of(tracer *self, const ww_task *task) {
    const void *key[] = {task->step->activity,
                         task->step->shape ? task->step->shape->kernel : NULL};
    size_t *index = ww_map_get(&self->known, (const void *)key, sizeof key);
    if (index)
        return *index;
    index = WW_NEW(&self->arena, size_t, 1);
    *index = json_object_array_length(self->steps);
    ww_map_put(&self->arena, &self->known, (const void *)key, sizeof key, index);
    json_object *step = ww_json_add_object(self->steps);
    ww_json_put_text(step, "name", name_of(&self->arena, task));
    ww_json_put_text(step, "kind", kind_of(task));
    ww_json_put_text(step, "call", task->is.flags & WW_IN_GRAPH ? NULL : task->is.function);
    ww_json_put_count(step, "process", self->process);
    ww_json_put_count(step, "thread", task->is.thread);
    ww_json_put_count(step, "device", task->is.device);
    ww_json_put_count(step, "stream", number_of_stream(self, task->is.stream));
    return *index;
}

static void add_span(tracer *self, const ww_task *task, ww_span span) {
    bool on_gpu = ww_is_gpu_work(task);
    const double figures[] = {
        (double)step_of(self, task), span.call_start_ns,       span.call_end_ns,
        on_gpu ? span.start_ns : 0,  on_gpu ? span.end_ns : 0, task->bytes};
    json_object *row = json_object_new_array_ext(WW_COUNT_OF(figures));
    for (size_t i = 0; i < WW_COUNT_OF(figures); i++)
        json_object_array_add(row, json_object_new_int64(llround(figures[i])));
    json_object_array_add(self->spans, row);
}

/* One that is still open ends with the last task that is traced. */
static double end_of_range(const ww_timeline *timeline, size_t entered, size_t count) {
    const ww_record_activity *is = &timeline->tasks.items[entered].is;
    size_t at = entered;
    for (; at + 1 < count; at++) {
        const ww_record_activity *other = &timeline->tasks.items[at].is;
        if (other->kind == WW_DOES_LEAVE_RANGE && other->range == is->range &&
            other->thread == is->thread)
            break;
    }
    return fmax(timeline->spans[at].call_end_ns, timeline->spans[entered].call_start_ns);
}

/* Returns how many calls came after those that were traced. */
static double add_process(tracer *self, const ww_timeline *timeline, size_t room) {
    size_t count = WW_MIN(timeline->exact_count, room);
    double left_out = 0;
    for (size_t i = 0; i < timeline->tasks.count; i++) {
        const ww_task *task = &timeline->tasks.items[i];
        ww_span span = timeline->spans[i];
        if (task->is.kind == WW_DOES_LEAVE_RANGE || task->is.kind == WW_DOES_EXIT)
            continue;
        if (i >= count) {
            left_out += task->weight;
            continue;
        }
        if (task->is.kind == WW_DOES_ENTER_RANGE)
            span.call_end_ns = end_of_range(timeline, i, count);
        add_span(self, task, span);
    }
    return left_out;
}

json_object *ww_json_trace(const ww_report *report) {
    size_t traced = WW_MIN(report->timelines.count, MAX_TRACED_PROCESSES);
    if (!traced)
        return NULL;
    json_object *trace = json_object_new_object();
    tracer self = {.steps = ww_json_put_array(trace, "steps")};
    self.spans = ww_json_put_array(trace, "spans");
    double left_out = 0;
    for (size_t i = 0; i < report->timelines.count; i++) {
        const ww_timeline *timeline = report->timelines.items[i];
        self.process = timeline->process - report->run.processes.items;
        self.streams = (ww_map){0};
        left_out += add_process(&self, timeline, i < traced ? MAX_SPANS / traced : 0);
    }
    ww_json_put_count(trace, "left_out", llround(left_out));
    ww_arena_release(&self.arena);
    return trace;
}
