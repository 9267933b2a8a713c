/* Reading a report's JSON without trusting it. */
#include "report/document.h"

#include "base/map.h"

#include <math.h>
#include <string.h>

enum { MAX_KEY_BYTES = 64 };

static const double LARGEST_FIGURE = 9e18;

json_object *ww_doc_get(json_object *node, const char *path) {
    while (node && *path) {
        char key[MAX_KEY_BYTES] = {0};
        size_t length = strcspn(path, ".");
        memcpy(key, path, length < sizeof key ? length : 0);
        node = json_object_object_get(node, key);
        path += length + (path[length] == '.');
    }
    return node;
}

static json_object *get_as(json_object *node, const char *path, json_type type) {
    node = ww_doc_get(node, path);
    return json_object_is_type(node, type) ? node : NULL;
}

const char *ww_doc_text(json_object *node, const char *path) {
    return json_object_get_string(get_as(node, path, json_type_string)) ?: "";
}

bool ww_doc_is(json_object *node, const char *path, const char *text) {
    return strcmp(ww_doc_text(node, path), text) == 0;
}

double ww_doc_number(json_object *node, const char *path) {
    node = ww_doc_get(node, path);
    bool is_number =
        json_object_is_type(node, json_type_int) || json_object_is_type(node, json_type_double);
    return is_number ? fmin(fmax(json_object_get_double(node), 0), LARGEST_FIGURE) : 0;
}

uint64_t ww_doc_count(json_object *node, const char *path) {
    return json_object_get_uint64(get_as(node, path, json_type_int));
}

bool ww_doc_flag(json_object *node, const char *path) {
    return json_object_get_boolean(get_as(node, path, json_type_boolean));
}

size_t ww_doc_length(json_object *node, const char *path) {
    json_object *list = get_as(node, path, json_type_array);
    return list ? json_object_array_length(list) : 0;
}

json_object **ww_doc_items(json_object *node, const char *path) {
    static json_object *none[1];
    return ww_doc_length(node, path)
               ? (json_object **)json_object_get_array(ww_doc_get(node, path))->array
               : none;
}

ww_severity ww_doc_severity(json_object *finding) {
    ww_severity severity = WW_SEVERITY_ERROR;
    while (severity < WW_SEVERITY_NOTE &&
           !ww_doc_is(finding, "severity", ww_severity_name(severity)))
        severity++;
    return severity;
}

ww_severity ww_doc_notice_severity(json_object *notice) {
    if (ww_doc_is(notice, "kind", "unsupported") || ww_doc_is(notice, "kind", "failed"))
        return WW_SEVERITY_ERROR;
    return ww_doc_is(notice, "kind", "remark") ? WW_SEVERITY_NOTE : WW_SEVERITY_WARNING;
}

bool ww_doc_has_notice(json_object *document, const char *kind) {
    WW_DOC_EACH (notice, document, "notices")
        if (ww_doc_is(notice, "kind", kind))
            return true;
    return false;
}

bool ww_doc_has_launches(json_object *document) {
    WW_DOC_EACH (shape, document, "kernels")
        if (ww_doc_count(shape, "launches"))
            return true;
    return false;
}

static double work_of(json_object *shape) {
    return ww_doc_number(shape, "counters.ptx_warp_instructions");
}

bool ww_doc_has_counts(json_object *document) {
    WW_DOC_EACH (shape, document, "kernels")
        if (work_of(shape) > 0)
            return true;
    return false;
}

const char *ww_doc_source_line(json_object *document, json_object *place) {
    WW_DOC_EACH (stretch, document, "sources") {
        uint64_t index = ww_doc_count(place, "line") - ww_doc_count(stretch, "first_line");
        if (index < ww_doc_length(stretch, "lines") &&
            ww_doc_is(stretch, "file", ww_doc_text(place, "file")))
            return ww_doc_text(ww_doc_items(stretch, "lines")[index], "");
    }
    return "";
}

static void add_shape(ww_arena *arena, ww_doc_kernel *kernel, json_object *shape) {
    double ns = ww_doc_number(shape, "time.ns");
    double more_ns = ns - ww_doc_number(kernel->leading, "time.ns");
    if (!kernel->leading || more_ns > 0 ||
        (more_ns == 0 && work_of(shape) > work_of(kernel->leading)))
        kernel->leading = shape;
    WW_PUSH(arena, &kernel->shapes, shape);
    kernel->name = ww_doc_text(shape, "name");
    kernel->launches += ww_doc_count(shape, "launches");
    kernel->ns += ns;
    kernel->measured |= ww_doc_is(shape, "time.source", "measured");
}

ww_doc_kernels ww_doc_kernels_of(ww_arena *arena, json_object *document, bool by_name) {
    ww_doc_kernels kernels = {0};
    ww_map known = {0};
    WW_DOC_EACH (shape, document, "kernels") {
        const char *key = ww_doc_text(shape, "name");
        if (!by_name)
            key = ww_arena_printf(arena, "%s\n%s\n%s", key, ww_doc_text(shape, "mangled_name"),
                                  ww_doc_text(shape, "file"));
        ww_doc_kernel *kernel = ww_map_get(&known, key, strlen(key));
        if (!kernel) {
            ww_map_put(arena, &known, key, strlen(key), kernel = WW_NEW(arena, ww_doc_kernel, 1));
            WW_PUSH(arena, &kernels.all, kernel);
        }
        add_shape(arena, kernel, shape);
        kernels.ns += ww_doc_number(shape, "time.ns");
        kernels.measured |= kernel->measured;
    }
    return kernels;
}

double ww_doc_kernel_sum(const ww_doc_kernel *kernel, const char *path) {
    double sum = 0;
    for (size_t i = 0; i < kernel->shapes.count; i++)
        sum += ww_doc_number(kernel->shapes.items[i], path);
    return sum;
}
