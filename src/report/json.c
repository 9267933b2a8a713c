/* The report as JSON; docs/report.schema.json describes it. Fields are only ever added. */
#include "report/json.h"

#include "record/counters.h"
#include "report/safe_text.h"
#include "report/speed.h"
#include "rules/shape.h"

#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 1, SIGNAL_STATUS = 128 };

typedef struct {
    const ww_report *report;
    ww_arena *arena;
} writer;

void ww_json_put(json_object *object, const char *key, json_object *value) {
    json_object_object_add_ex(object, key, value,
                              JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

json_object *ww_json_number_if(bool known, double value) {
    if (!known || !isfinite(value))
        return NULL;
    ww_text text = {0};
    ww_text_printf(&text, fabs(value) < 1e5 ? "%.6g" : "%.0f", value);
    json_object *number = json_object_new_double_s(value, text.bytes);
    ww_text_release(&text);
    return number;
}

static void put(json_object *object, const char *key, json_object *value) {
    ww_json_put(object, key, value);
}

static json_object *integer(uint64_t value) {
    return json_object_new_uint64(value);
}

static json_object *integer_if(bool known, uint64_t value) {
    return known ? integer(value) : NULL;
}

static json_object *string(const writer *w, const char *text) {
    return text ? json_object_new_string(ww_valid_utf8(w->arena, text)) : NULL;
}

json_object *ww_json_add_object(json_object *array) {
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}

static json_object *extent(ww_record_extent size) {
    if (!size.x)
        return NULL;
    json_object *array = json_object_new_array_ext(3);
    json_object_array_add(array, integer(size.x));
    json_object_array_add(array, integer(size.y));
    json_object_array_add(array, integer(size.z));
    return array;
}

static json_object *counters(const ww_counters *values, bool known) {
    json_object *object = json_object_new_object();
    for (int i = 0; i < WW_COUNTER_COUNT; i++)
        put(object, ww_counter_name(i), integer_if(known, values->of[i]));

    return object;
}

static void put_location(const writer *w, json_object *object, ww_location at) {
    put(object, "file", string(w, ww_report_path(w->report, at.file)));
    put(object, "line", integer_if(at.file, at.line));
}

static json_object *lines(const writer *w, const ww_run_shape *shape) {
    if (shape->pooled || !shape->kernel->instruction_count ||
        (w->report->run.on_gpu && !shape->sampled_launches))
        return NULL;
    ww_arena arena = {0};
    ww_lines all = ww_lines_of(&arena, shape);
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < all.count; i++) {
        json_object *line = ww_json_add_object(array);
        put_location(w, line, all.items[i].at);
        put(line, "counters", counters(&all.items[i].counters, true));
    }
    ww_arena_release(&arena);
    return array;
}

static json_object *occupancy(const writer *w, const ww_run_shape *shape) {
    ww_occupancy value = {0};
    bool known = ww_shape_occupancy(w->report->gpu, shape, &value);
    json_object *object = json_object_new_object();
    put(object, "theoretical", known ? json_object_new_double(value.theoretical) : NULL);
    put(object, "limiter", string(w, known ? ww_limiter_name(value.limiter) : NULL));
    put(object, "blocks_per_sm", integer_if(known, value.blocks));
    put(object, "warps_per_sm", integer_if(known, value.warps));
    return object;
}

static json_object *sampling(const writer *w, const ww_run_shape *shape) {
    json_object *object = json_object_new_object();
    put(object, "launches", integer(shape->sampled_launches));
    put(object, "blocks", integer(shape->sampled_blocks));
    put(object, "all_zero_launches", integer(shape->zero_samples));
    put(object, "timed_launches", integer(shape->timed_launches));
    put(object, "why_not", string(w, shape->sampled_launches ? NULL : shape->why_unsampled));
    return object;
}

static void put_shape(const writer *w, json_object *object, const ww_run_shape *shape) {
    const ww_record_kernel *code = shape->kernel->code;
    const ww_record_resources *resources = &code->resources;
    bool known = !resources->why_unknown;
    put(object, "name", string(w, shape->kernel->name));
    put(object, "mangled_name", string(w, code->name));
    put_location(w, object, ww_location_of(code->place));
    put(object, "launches", integer(shape->launches));
    put(object, "grid", extent(shape->grid));
    put(object, "block", extent(shape->block));
    put(object, "registers", integer_if(known, resources->registers));
    put(object, "shared_bytes", integer_if(known, resources->shared_bytes));
    put(object, "dynamic_shared_bytes", integer(shape->dynamic_shared_bytes));
    put(object, "stack_bytes", integer_if(known, resources->stack_bytes));
    put(object, "spill_store_bytes",
        integer_if(resources->spills_known, resources->spill_store_bytes));
    put(object, "spill_load_bytes",
        integer_if(resources->spills_known, resources->spill_load_bytes));
    put(object, "occupancy", occupancy(w, shape));
    ww_json_put_speed(object, w->report, shape);
    put(object, "counters", counters(&shape->counters, ww_shape_work(shape) > 0));
    put(object, "counters_source",
        string(w, !ww_shape_work(shape)     ? NULL
                  : shape->sampled_launches ? "sampled"
                                            : "counted"));
    put(object, "sampling",
        w->report->run.on_gpu || shape->sampled_launches ? sampling(w, shape) : NULL);
    put(object, "lines", lines(w, shape));
}

static json_object *kernels(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.shapes.count; i++)
        if (ww_kernel_is_listed(w->report->run.shapes.items[i]->kernel))
            put_shape(w, ww_json_add_object(array), w->report->run.shapes.items[i]);
    for (size_t i = 0; i < w->report->bare_shapes.count; i++)
        put_shape(w, ww_json_add_object(array), w->report->bare_shapes.items[i]);
    return array;
}

static json_object *other_kernels(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.kernels.count; i++) {
        const ww_run_kernel *kernel = w->report->run.kernels.items[i];
        if (ww_kernel_is_listed(kernel) || !kernel->launches)
            continue;
        json_object *object = ww_json_add_object(array);
        put(object, "name", string(w, kernel->name));
        put(object, "launches", integer(kernel->launches));
    }
    return array;
}

static json_object *never_launched(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.declared.count; i++)
        if (ww_declared_is_unlaunched(w->report->run.declared.items[i]))
            json_object_array_add(array, string(w, w->report->run.declared.items[i]->name));
    return array;
}

static json_object *related(const writer *w, const ww_finding *finding) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < finding->related.count; i++) {
        json_object *object = ww_json_add_object(array);
        put_location(w, object, finding->related.items[i].at);
        put(object, "label", string(w, finding->related.items[i].label));
    }
    return array;
}

static void put_finding(const writer *w, json_object *object, const ww_finding *finding) {
    put(object, "rule", string(w, finding->rule->name));
    put(object, "severity", string(w, ww_severity_name(finding->severity)));
    put(object, "kernel", string(w, finding->kernel ? finding->kernel->name : NULL));
    put_location(w, object, finding->at);
    put(object, "column", integer_if(finding->at.column, finding->at.column));
    put(object, "related", related(w, finding));
    put(object, "message", string(w, finding->message));
    put(object, "cause", string(w, finding->cause));
    put(object, "label", string(w, finding->label));
    put(object, "evidence", string(w, finding->evidence));
    put(object, "help", string(w, finding->help));
    put(object, "waste", integer_if(finding->waste_unit, finding->waste));
    put(object, "waste_unit", string(w, finding->waste_unit));
    ww_gain gain = finding->gain;
    put(object, "gain", ww_json_number_if(gain.now > 0, gain.now));
    put(object, "gain_at_scale", ww_json_number_if(gain.at_scale > 0, gain.at_scale));
    put(object, "gain_on_consumer", ww_json_number_if(gain.on_consumer > 0, gain.on_consumer));
    put(object, "saved_ns", ww_json_number_if(gain.now > 0, gain.saved_ns));
}

static json_object *findings(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->findings.count; i++)
        put_finding(w, ww_json_add_object(array), w->report->findings.items[i]);
    return array;
}

static json_object *allowed(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->allowed.count; i++) {
        json_object *object = ww_json_add_object(array);
        put_finding(w, object, w->report->allowed.items[i].finding);
        put(object, "reason", string(w, w->report->allowed.items[i].reason));
    }
    return array;
}

static json_object *notices(const writer *w) {
    static const char *const KINDS[] = {[WW_NOTICE_UNSUPPORTED] = "unsupported",
                                        [WW_NOTICE_FAILED] = "failed",
                                        [WW_NOTICE_CUT_SHORT] = "cut-short",
                                        [WW_NOTICE_NOT_ANALYSED] = "not-analysed",
                                        [WW_NOTICE_REMARK] = "remark"};
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->notices.count; i++) {
        const ww_notice *notice = &w->report->notices.items[i];
        json_object *object = ww_json_add_object(array);
        put(object, "kind", string(w, KINDS[notice->kind]));
        put(object, "message", string(w, notice->message));
        put(object, "kernel", string(w, notice->kernel ? notice->kernel->name : NULL));
        put_location(w, object, notice->at);
    }
    return array;
}

static json_object *processes(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.processes.count; i++) {
        const ww_run_process *process = &w->report->run.processes.items[i];
        const ww_record_process *is = process->record.process;
        json_object *object = ww_json_add_object(array);
        put(object, "program", string(w, is->program));
        put(object, "pid", json_object_new_int(is->pid));
        put(object, "rank", integer_if(is->rank >= 0, is->rank));
        put(object, "launches", integer(process->launches));
        put(object, "library_flops", integer(process->library_flops));
        put(object, "counters", counters(&process->counters, true));
    }
    return array;
}

static json_object *host_calls(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.calls.count; i++) {
        const ww_record_call *call = w->report->run.calls.items[i];
        json_object *object = ww_json_add_object(array);
        put(object, "function", string(w, call->function));
        put(object, "error", string(w, call->error));
        put(object, "calls", integer(call->count));
        put(object, "bytes", integer(call->bytes));
    }
    return array;
}

static json_object *library_work(const writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.library_work.count; i++) {
        const ww_record_library_work *work = w->report->run.library_work.items[i];
        json_object *object = ww_json_add_object(array);
        put(object, "library", string(w, work->library));
        put(object, "function", string(w, work->function));
        put(object, "shape", string(w, work->shape));
        put(object, "calls", integer(work->calls));
        put(object, "flops", integer_if(work->flops, work->flops));
        put(object, "bytes", integer_if(work->bytes, work->bytes));
    }
    return array;
}

static json_object *ranges(const writer *w) {
    const ww_run *run = &w->report->run;
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < run->ranges.count; i++) {
        const ww_record_range *range = run->ranges.items[i];
        size_t parent = 0;
        while (range->parent && run->ranges.items[parent] != range->parent)
            parent++;
        json_object *object = ww_json_add_object(array);
        put(object, "name", string(w, range->name));
        put(object, "parent", integer_if(range->parent, parent));
        put(object, "mark", json_object_new_boolean(range->mark != 0));
        put(object, "count", integer(range->count));
        put(object, "launches", integer(range->launches));
        put(object, "ptx_warp_instructions", integer(range->warp_instructions));
        put(object, "library_calls", integer(range->library_calls));
    }
    return array;
}

static json_object *program(const ww_report *report) {
    const ww_run_facts *facts = &report->facts;
    json_object *object = json_object_new_object();
    put(object, "exit_status",
        integer(facts->signal ? SIGNAL_STATUS + facts->signal : facts->exit_status));
    put(object, "signal", integer_if(facts->signal, facts->signal));
    put(object, "complete", json_object_new_boolean(ww_report_is_complete(report)));
    return object;
}

void ww_report_write_json(const ww_report *report, ww_text *out) {
    ww_arena arena = {0};
    const writer *w = &(writer){report, &arena};
    double imbalance = ww_report_imbalance(report);
    json_object *root = json_object_new_object();
    put(root, "format", string(w, "warpwise-report"));
    put(root, "version", integer(FORMAT_VERSION));
    put(root, "backend", string(w, report->run.on_gpu ? "gpu" : "cpu"));
    put(root, "gpu", string(w, report->gpu_name));
    put(root, "calibrated", report->gpu ? json_object_new_boolean(report->gpu->calibrated) : NULL);
    put(root, "program", program(report));
    put(root, "timeline", ww_json_time_parts(report));
    put(root, "findings", findings(w));
    put(root, "allowed", allowed(w));
    put(root, "notices", notices(w));
    put(root, "kernels", kernels(w));
    put(root, "other_kernels", other_kernels(w));
    put(root, "results_valid", json_object_new_boolean(!report->run.left_work_out));
    put(root, "synthetic_data", json_object_new_boolean(report->facts.bare.is_driven));
    put(root, "never_launched", never_launched(w));
    put(root, "launches_outside_window", integer(report->run.outside_launches));
    put(root, "library_work", library_work(w));
    put(root, "ranges", ranges(w));
    put(root, "host_calls", host_calls(w));
    put(root, "processes", processes(w));
    put(root, "imbalance", imbalance > 0 ? json_object_new_double(imbalance) : NULL);

    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text = json_object_to_json_string_ext(root, flags);
    ww_text_append(out, text, strlen(text));
    ww_text_append(out, "\n", 1);
    json_object_put(root);
    ww_arena_release(&arena);
}
