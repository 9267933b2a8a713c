/* The report as JSON; docs/report.schema.json describes it. Fields are only ever added. */
#include "report/json.h"

#include "base/file.h"
#include "report/document.h"
#include "report/speed.h"
#include "rules/shape.h"

#include <string.h>
#include <unistd.h>

enum { SIGNAL_STATUS = 128 };

typedef struct {
    const ww_report *report;
    ww_arena *arena;
    WW_VEC(ww_location) named; /* the places whose source goes into the report */
    json_object *curves;
    ww_map curve_indices; /* by a block's needs */
} writer;

static json_object *extent(ww_record_extent size) {
    if (!size.x)
        return NULL;
    json_object *array = json_object_new_array_ext(3);
    json_object_array_add(array, json_object_new_uint64(size.x));
    json_object_array_add(array, json_object_new_uint64(size.y));
    json_object_array_add(array, json_object_new_uint64(size.z));
    return array;
}

static void put_location(writer *w, json_object *object, ww_location at) {
    ww_json_put_text(object, "file", ww_report_path(w->report, at.file));
    ww_json_put(object, "line", ww_json_count_if(at.file, at.line));
    if (at.file && at.line)
        WW_PUSH(w->arena, &w->named, at);
}

static json_object *lines(writer *w, const ww_run_shape *shape) {
    if (shape->pooled || !shape->kernel->instruction_count ||
        (w->report->run.on_gpu && !shape->sampled_launches))
        return NULL;
    ww_arena arena = {0};
    ww_lines all = ww_lines_of(&arena, shape);
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < all.count; i++) {
        json_object *line = ww_json_add_object(array);
        put_location(w, line, all.items[i].at);
        ww_json_put(line, "counters", ww_json_counters(&all.items[i].counters, true));
    }
    ww_arena_release(&arena);
    return array;
}

static size_t index_of_curves(writer *w, ww_block_needs needs) {
    const uint64_t key[] = {needs.threads, needs.registers, needs.shared_bytes, needs.barriers};
    size_t *index = ww_map_get(&w->curve_indices, key, sizeof key);
    if (!index) {
        index = WW_NEW(w->arena, size_t, 1);
        *index = json_object_array_length(w->curves);
        json_object_array_add(w->curves, ww_json_occupancy_curves(w->report->gpu, needs));
        ww_map_put(w->arena, &w->curve_indices, key, sizeof key, index);
    }
    return *index;
}

static json_object *occupancy(writer *w, const ww_run_shape *shape) {
    ww_occupancy value = {0};
    bool known = ww_shape_occupancy(w->report->gpu, shape, &value);
    json_object *object = json_object_new_object();
    ww_json_put(object, "theoretical", known ? json_object_new_double(value.theoretical) : NULL);
    ww_json_put_text(object, "limiter", known ? ww_limiter_name(value.limiter) : NULL);
    ww_json_put(object, "blocks_per_sm", ww_json_count_if(known, value.blocks));
    ww_json_put(object, "warps_per_sm", ww_json_count_if(known, value.warps));
    ww_json_put(object, "max_warps_per_sm", ww_json_count_if(known, value.max_warps));
    ww_json_put(object, "curves",
                known && !shape->pooled
                    ? json_object_new_uint64(index_of_curves(w, ww_shape_needs(shape)))
                    : NULL);
    return object;
}

static json_object *sampling(const ww_run_shape *shape) {
    json_object *object = json_object_new_object();
    ww_json_put_count(object, "launches", shape->sampled_launches);
    ww_json_put_count(object, "blocks", shape->sampled_blocks);
    ww_json_put_count(object, "all_zero_launches", shape->zero_samples);
    ww_json_put_count(object, "timed_launches", shape->timed_launches);
    ww_json_put_text(object, "why_not", shape->sampled_launches ? NULL : shape->why_unsampled);
    return object;
}

static void put_shape(writer *w, json_object *object, const ww_run_shape *shape) {
    const ww_record_kernel *code = shape->kernel->code;
    const ww_record_resources *resources = &code->resources;
    bool known = !resources->why_unknown;
    ww_json_put_text(object, "name", shape->kernel->name);
    ww_json_put_text(object, "mangled_name", code->name);
    put_location(w, object, ww_location_of(code->place));
    ww_json_put_count(object, "launches", shape->launches);
    ww_json_put(object, "grid", extent(shape->grid));
    ww_json_put(object, "block", extent(shape->block));
    ww_json_put(object, "registers", ww_json_count_if(known, resources->registers));
    ww_json_put(object, "shared_bytes", ww_json_count_if(known, resources->shared_bytes));
    ww_json_put_count(object, "dynamic_shared_bytes", shape->dynamic_shared_bytes);
    ww_json_put(object, "stack_bytes", ww_json_count_if(known, resources->stack_bytes));
    ww_json_put(object, "spill_store_bytes",
                ww_json_count_if(resources->spills_known, resources->spill_store_bytes));
    ww_json_put(object, "spill_load_bytes",
                ww_json_count_if(resources->spills_known, resources->spill_load_bytes));
    ww_json_put(object, "occupancy", occupancy(w, shape));
    ww_json_put_speed(object, w->report, shape);
    ww_json_put(object, "counters", ww_json_counters(&shape->counters, ww_shape_work(shape) > 0));
    ww_json_put_text(object, "counters_source",
                     !ww_shape_work(shape)     ? NULL
                     : shape->sampled_launches ? "sampled"
                                               : "counted");
    ww_json_put(object, "sampling",
                w->report->run.on_gpu || shape->sampled_launches ? sampling(shape) : NULL);
    ww_json_put(object, "lines", lines(w, shape));
}

static json_object *kernels(writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.shapes.count; i++)
        if (ww_kernel_is_listed(w->report->run.shapes.items[i]->kernel))
            put_shape(w, ww_json_add_object(array), w->report->run.shapes.items[i]);
    for (size_t i = 0; i < w->report->bare_shapes.count; i++)
        put_shape(w, ww_json_add_object(array), w->report->bare_shapes.items[i]);
    return array;
}

static json_object *other_kernels(writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.kernels.count; i++) {
        const ww_run_kernel *kernel = w->report->run.kernels.items[i];
        if (ww_kernel_is_listed(kernel) || !kernel->launches)
            continue;
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "name", kernel->name);
        ww_json_put_count(object, "launches", kernel->launches);
    }
    return array;
}

static json_object *never_launched(writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->run.declared.count; i++)
        if (ww_declared_is_unlaunched(w->report->run.declared.items[i]))
            json_object_array_add(array, ww_json_text(w->report->run.declared.items[i]->name));
    return array;
}

static json_object *related(writer *w, const ww_finding *finding) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < finding->related.count; i++) {
        json_object *object = ww_json_add_object(array);
        put_location(w, object, finding->related.items[i].at);
        ww_json_put_text(object, "label", finding->related.items[i].label);
    }
    return array;
}

static void put_finding(writer *w, json_object *object, const ww_finding *finding) {
    ww_json_put_text(object, "rule", finding->rule->name);
    ww_json_put_text(object, "severity", ww_severity_name(finding->severity));
    ww_json_put_text(object, "kernel", finding->kernel ? finding->kernel->name : NULL);
    put_location(w, object, finding->at);
    ww_json_put(object, "column", ww_json_count_if(finding->at.column, finding->at.column));
    ww_json_put(object, "quote", ww_json_quote(w->report, finding->at));
    ww_json_put(object, "related", related(w, finding));
    ww_json_put_count(object, "line_count", finding->line_count);
    ww_json_put_text(object, "message", finding->message);
    ww_json_put_text(object, "cause", finding->cause);
    ww_json_put_text(object, "label", finding->label);
    ww_json_put_text(object, "evidence", finding->evidence);
    ww_json_put_text(object, "help", finding->help);
    ww_json_put(object, "waste", ww_json_count_if(finding->waste_unit, finding->waste));
    ww_json_put_text(object, "waste_unit", finding->waste_unit);
    ww_gain gain = finding->gain;
    ww_json_put(object, "gain", ww_json_number_if(gain.now > 0, gain.now));
    ww_json_put(object, "gain_at_scale", ww_json_number_if(gain.at_scale > 0, gain.at_scale));
    ww_json_put(object, "gain_on_consumer",
                ww_json_number_if(gain.on_consumer > 0, gain.on_consumer));
    ww_json_put(object, "saved_ns", ww_json_number_if(gain.now > 0, gain.saved_ns));
    bool of_kernel = finding->kernel && finding->rule->check_kernel;
    ww_json_put_text(object, "gain_of", gain.now <= 0 ? NULL : of_kernel ? "kernel" : "run");
    ww_json_put(object, "pays_on_consumer",
                json_object_new_boolean(ww_finding_pays_on_consumer(finding)));
    ww_json_put(object, "warp", ww_json_warp(finding->access));
}

static json_object *findings(writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->findings.count; i++)
        put_finding(w, ww_json_add_object(array), w->report->findings.items[i]);
    return array;
}

static json_object *allowed(writer *w) {
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->allowed.count; i++) {
        json_object *object = ww_json_add_object(array);
        put_finding(w, object, w->report->allowed.items[i].finding);
        ww_json_put_text(object, "reason", w->report->allowed.items[i].reason);
    }
    return array;
}

static json_object *notices(writer *w) {
    static const char *const KINDS[] = {[WW_NOTICE_UNSUPPORTED] = "unsupported",
                                        [WW_NOTICE_FAILED] = "failed",
                                        [WW_NOTICE_CUT_SHORT] = "cut-short",
                                        [WW_NOTICE_NOT_ANALYSED] = "not-analysed",
                                        [WW_NOTICE_REMARK] = "remark"};
    json_object *array = json_object_new_array();
    for (size_t i = 0; i < w->report->notices.count; i++) {
        const ww_notice *notice = &w->report->notices.items[i];
        json_object *object = ww_json_add_object(array);
        ww_json_put_text(object, "kind", KINDS[notice->kind]);
        ww_json_put_text(object, "message", notice->message);
        ww_json_put_text(object, "kernel", notice->kernel ? notice->kernel->name : NULL);
        put_location(w, object, notice->at);
        ww_json_put(object, "column", ww_json_count_if(notice->at.column, notice->at.column));
        ww_json_put(object, "quote", ww_json_quote(w->report, notice->at));
    }
    return array;
}

static json_object *program(const ww_report *report) {
    const ww_run_facts *facts = &report->facts;
    json_object *object = json_object_new_object();
    ww_json_put_count(object, "exit_status",
                      facts->signal ? SIGNAL_STATUS + facts->signal : facts->exit_status);
    ww_json_put(object, "signal", ww_json_count_if(facts->signal, facts->signal));
    ww_json_put(object, "complete", json_object_new_boolean(ww_report_is_complete(report)));
    return object;
}

/* The nearest folder at or above this one that has a .git, or NULL. */
static const char *repository_around(ww_arena *arena, const char *folder) {
    for (; folder && folder[0] == '/' && folder[1]; folder = ww_path_folder(arena, folder))
        if (access(ww_arena_printf(arena, "%s/.git", folder), F_OK) == 0)
            return folder;
    return NULL;
}

/* A program may be built and run outside the repository that holds its source. */
static const char *repository(writer *w) {
    const char *around = repository_around(w->arena, w->report->folder);
    for (size_t i = 0; !around && i < w->named.count; i++)
        if (!ww_is_library_file(w->named.items[i].file))
            return repository_around(w->arena, ww_path_folder(w->arena, w->named.items[i].file));
    return around;
}

/* What only pictures and quotations need comes last, since it is long. */
static void put_appendix(writer *w, json_object *root) {
    const ww_report *report = w->report;
    ww_json_put_text(root, "folder", report->folder);
    ww_json_put_text(root, "repository", repository(w));
    ww_json_put(root, "peaks", ww_json_peaks(report->gpu));
    ww_json_put(root, "occupancy_curves", w->curves);
    ww_json_put(root, "sources", ww_json_sources(report, w->named.items, w->named.count));
    ww_json_put(root, "trace", report->facts.only_executed ? NULL : ww_json_trace(report));
}

json_object *ww_report_document(const ww_report *report) {
    ww_arena arena = {0};
    writer *w = &(writer){report, &arena, .curves = json_object_new_array()};
    double imbalance = ww_report_imbalance(report);
    json_object *root = json_object_new_object();
    ww_json_put_text(root, "format", WW_REPORT_FORMAT);
    ww_json_put_count(root, "version", WW_REPORT_VERSION);
    ww_json_put_text(root, "release", WW_VERSION);
    ww_json_put(root, "command", json_object_new_array());
    ww_json_put_text(root, "backend", report->run.on_gpu ? "gpu" : "cpu");
    ww_json_put_text(root, "gpu", report->gpu_name);
    ww_json_put(root, "calibrated",
                report->gpu ? json_object_new_boolean(report->gpu->calibrated) : NULL);
    ww_json_put(root, "program", program(report));
    ww_json_put(root, "interrupted", json_object_new_boolean(report->facts.interruption != 0));
    ww_json_put(root, "fewer_checks",
                json_object_new_boolean(report->facts.fewer_checks || report->run.is_quick ||
                                        report->run.on_gpu));
    ww_json_put(root, "wall_ns",
                ww_json_number_if(report->facts.wall_ns > 0, report->facts.wall_ns));
    ww_json_put(root, "timeline", ww_json_time_parts(report));
    ww_json_put(root, "findings", findings(w));
    ww_json_put(root, "allowed", allowed(w));
    ww_json_put(root, "notices", notices(w));
    ww_json_put(root, "kernels", kernels(w));
    ww_json_put(root, "other_kernels", other_kernels(w));
    ww_json_put(root, "results_valid", json_object_new_boolean(!report->run.left_work_out));
    ww_json_put(root, "synthetic_data", json_object_new_boolean(report->facts.bare.is_driven));
    ww_json_put(root, "never_launched", never_launched(w));
    ww_json_put_count(root, "launches_outside_window", report->run.outside_launches);
    ww_json_put(root, "library_work", ww_json_library_work(&report->run));
    ww_json_put(root, "ranges", ww_json_ranges(&report->run));
    ww_json_put(root, "host_calls", ww_json_host_calls(&report->run));
    ww_json_put(root, "processes", ww_json_processes(&report->run));
    ww_json_put(root, "imbalance", imbalance > 0 ? json_object_new_double(imbalance) : NULL);
    put_appendix(w, root);
    ww_arena_release(&arena);
    return root;
}
