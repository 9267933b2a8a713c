/* Reads the JSON report of `warpwise run`, which is the same with and without a GPU. */
#include "tune/outcome.h"

#include "base/bits.h"
#include "record/counters.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static json_object *field(json_object *object, const char *key) {
    return json_object_object_get(object, key);
}

static double number(json_object *object, const char *key) {
    return json_object_get_double(field(object, key));
}

static const char *text(ww_arena *arena, json_object *object, const char *key) {
    const char *value = json_object_get_string(field(object, key));
    return ww_arena_strdup(arena, value ? value : "");
}

static json_object *item(json_object *array, size_t index) {
    return json_object_is_type(array, json_type_array) ? json_object_array_get_idx(array, index)
                                                       : NULL;
}

/* "scale" in "image::scale<float>". */
static const char *base_name(const char *name, size_t *length) {
    const char *end = name + strcspn(name, "<"), *colon = memrchr(name, ':', end - name);
    name = colon ? colon + 1 : name;
    *length = end - name;
    return name;
}

static const char *copy_base_name(ww_arena *arena, const char *name) {
    size_t length;
    name = base_name(name, &length);
    return ww_arena_strndup(arena, name, length);
}

ww_seen_kernel *ww_outcome_kernel(const ww_outcome *outcome, const char *name) {
    size_t length;
    name = base_name(name, &length);
    for (size_t i = 0; i < outcome->kernels.count; i++) {
        ww_seen_kernel *kernel = outcome->kernels.items[i];
        if (strlen(kernel->name) == length && memcmp(kernel->name, name, length) == 0)
            return kernel;
    }
    return NULL;
}

double ww_outcome_kernel_ns(const ww_outcome *outcome) {
    double ns = 0;
    for (size_t i = 0; i < outcome->kernels.count; i++)
        if (strcmp(outcome->kernels.items[i]->name, WW_COPIES) != 0)
            ns += outcome->kernels.items[i]->ns;
    return ns;
}

static ww_seen_kernel *kernel_for(ww_arena *arena, ww_outcome *outcome, const char *name) {
    ww_seen_kernel *kernel = ww_outcome_kernel(outcome, name);
    if (!kernel) {
        kernel = WW_NEW(arena, ww_seen_kernel, 1);
        kernel->name = copy_base_name(arena, name);
        WW_PUSH(arena, &outcome->kernels, kernel);
    }
    return kernel;
}

static void add_time(ww_arena *arena, const ww_outcome *outcome, ww_seen_kernel *kernel,
                     double ns) {
    while (kernel->samples_ns.count <= outcome->run_count)
        WW_PUSH(arena, &kernel->samples_ns, 0);
    kernel->samples_ns.items[outcome->run_count] += ns;
}

static void add_shape(ww_arena *arena, ww_seen_kernel *kernel, json_object *row) {
    ww_seen_shape shape = {.ns = number(field(row, "time"), "ns")};
    uint64_t launches = (uint64_t)number(row, "launches"), threads = launches;
    for (size_t axis = 0; axis < 3; axis++) {
        shape.grid[axis] = json_object_get_int64(item(field(row, "grid"), axis));
        shape.block[axis] = json_object_get_int64(item(field(row, "block"), axis));
        threads *= (uint64_t)shape.grid[axis] * shape.block[axis];
    }
    kernel->launches += launches;
    kernel->threads += threads;
    kernel->at_scale_ns += number(field(row, "time"), "at_scale_ns");
    kernel->has_double_arguments |= strstr(text(arena, row, "name"), "double") != NULL;
    for (size_t i = 0; i < WW_COUNTER_COUNT; i++)
        kernel->counters.of[i] += (uint64_t)number(field(row, "counters"), ww_counter_name(i));
    kernel->counted = kernel->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS] > 0;

    WW_PUSH(arena, &kernel->shapes, shape);
    if (kernel->shapes.count > 1 && shape.ns <= kernel->shapes.items[0].ns)
        return;
    kernel->shapes.items[kernel->shapes.count - 1] = kernel->shapes.items[0];
    kernel->shapes.items[0] = shape;
    kernel->registers = (uint32_t)number(row, "registers");
    kernel->shared_bytes = number(row, "shared_bytes") + number(row, "dynamic_shared_bytes");
    kernel->spill_bytes = number(row, "spill_store_bytes") + number(row, "spill_load_bytes");
}

static void add_finding(ww_arena *arena, ww_outcome *outcome, json_object *row) {
    const char *severity = text(arena, row, "severity");
    ww_seen_finding finding = {
        text(arena, row, "rule"),
        copy_base_name(arena, text(arena, row, "kernel")),
        text(arena, row, "cause"),
        text(arena, row, "message"),
        text(arena, row, "help"),
        .gain = fmax(1, fmax(number(row, "gain"), number(row, "gain_at_scale"))),
        .is_error = strcmp(severity, "error") == 0,
        .is_warning = strcmp(severity, "warning") == 0,
    };
    json_object *place = row;
    for (size_t i = 0; place; place = item(field(row, "related"), i++))
        WW_PUSH(arena, &finding.lines, (uint32_t)number(place, "line"));
    WW_PUSH(arena, &outcome->findings, finding);
}

static int compare_times(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* What disturbs a run only slows it. So of two middle times the lower is taken, and the spread
 * leaves out the slowest third. */
static void summarise(ww_arena *arena, ww_seen_kernel *kernel) {
    size_t count = kernel->samples_ns.count, kept = count - count / 3;
    double *sorted = ww_arena_copy(arena, kernel->samples_ns.items, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_times);
    kernel->ns = sorted[(count - 1) / 2];
    double squares = 0;
    for (size_t i = 0; i < kept; i++)
        squares += (sorted[i] - kernel->ns) * (sorted[i] - kernel->ns);
    kernel->noise =
        kept > 1 && kernel->ns > 0 ? sqrt(squares / (double)(kept - 1)) / kernel->ns : 0;
}

void ww_outcome_describe(ww_arena *arena, ww_outcome *outcome, json_object *report) {
    json_object *row;
    for (size_t i = 0; (row = item(field(report, "kernels"), i)); i++)
        add_shape(arena, kernel_for(arena, outcome, text(arena, row, "name")), row);
    for (size_t i = 0; (row = item(field(report, "findings"), i)); i++)
        add_finding(arena, outcome, row);
    for (size_t i = 0; (row = item(field(report, "host_calls"), i)); i++)
        if (strcasestr(text(arena, row, "function"), "alloc"))
            outcome->allocated_bytes += number(row, "bytes");
    outcome->is_measured = strcmp(text(arena, report, "backend"), "gpu") == 0;
    outcome->gpu = text(arena, report, "gpu");
}

void ww_outcome_add_times(ww_arena *arena, ww_outcome *outcome, json_object *report) {
    json_object *row, *timeline = field(report, "timeline");
    for (size_t i = 0; (row = item(field(report, "kernels"), i)); i++)
        add_time(arena, outcome, kernel_for(arena, outcome, text(arena, row, "name")),
                 number(field(row, "time"), "ns"));
    add_time(arena, outcome, kernel_for(arena, outcome, WW_COPIES),
             number(timeline, "copy_ns") + number(timeline, "allocation_ns"));
    for (size_t i = 0; i < outcome->kernels.count; i++) {
        add_time(arena, outcome, outcome->kernels.items[i], 0);
        summarise(arena, outcome->kernels.items[i]);
    }
    outcome->run_count++;
}
