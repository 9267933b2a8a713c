/* A report's JSON as text. What a gate depends on is checked as a file is read, so that a damaged
 * report is refused and never taken for a clean one. */
#include "report/document.h"

#include "base/limits.h"
#include "report/safe_text.h"

#include <limits.h>
#include <string.h>

static bool has(json_object *node, const char *path, json_type type) {
    return json_object_is_type(ww_doc_get(node, path), type);
}

/* The first part that is not as every release has written it, or NULL. */
static const char *damaged_part(json_object *document) {
    static const char *const LISTS[] = {"findings", "kernels"};
    for (size_t i = 0; i < WW_COUNT_OF(LISTS); i++)
        if (!has(document, LISTS[i], json_type_array))
            return LISTS[i];
    WW_DOC_EACH (finding, document, "findings")
        if (!*ww_doc_text(finding, "rule") ||
            !ww_doc_is(finding, "severity", ww_severity_name(ww_doc_severity(finding))))
            return "findings";
    WW_DOC_EACH (finding, document, "allowed")
        if (!json_object_is_type(finding, json_type_object))
            return "allowed";
    WW_DOC_EACH (kernel, document, "kernels")
        if (!has(kernel, "name", json_type_string))
            return "kernels";
    return has(document, "program.complete", json_type_boolean) ? NULL : "program";
}

static bool check(json_object *document, const char *path, ww_error *err) {
    if (!ww_doc_is(document, "format", WW_REPORT_FORMAT))
        return ww_error_set(err, "%s is not a report that `warpwise run --json` wrote", path);
    uint64_t version = ww_doc_count(document, "version");
    if (version > WW_REPORT_VERSION)
        return ww_error_set(err,
                            "%s is a report of version %llu, and this release reads up to version "
                            "%d: it needs a newer warpwise",
                            path, (unsigned long long)version, WW_REPORT_VERSION);
    const char *part = version ? damaged_part(document) : "version";
    return !part || ww_error_set(err, "%s is damaged: \"%s\" is missing or malformed", path, part);
}

static size_t line_of(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static json_object *parse(const char *text, const char *path, ww_error *err) {
    size_t size_bytes = strnlen(text, INT_MAX);
    size_t mark_bytes = ww_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0;
    json_tokener *tokener = json_tokener_new_ex(WW_MAX_JSON_NESTING);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *document =
        json_tokener_parse_ex(tokener, text + mark_bytes, (int)(size_bytes - mark_bytes));
    enum json_tokener_error failure = json_tokener_get_error(tokener);
    if (!document && failure == json_tokener_continue)
        ww_error_set(err, "%s is not a whole report: it %s", path,
                     size_bytes ? "ends too early" : "is empty");
    else if (failure == json_tokener_error_depth)
        ww_error_limit(err, path, WW_LIMIT_JSON_NESTING);
    else if (!document)
        ww_error_set(err, "%s is not a JSON report: %s on line %zu", path,
                     failure ? json_tokener_error_desc(failure) : "null",
                     line_of(text + mark_bytes, json_tokener_get_parse_end(tokener)));
    json_tokener_free(tokener);
    return document;
}

json_object *ww_doc_read(const char *path, ww_error *err) {
    ww_arena arena = {0};
    const char *text = ww_file_read_limited(&arena, path, WW_LIMIT_REPORT_BYTES, NULL, err);
    json_object *document = text ? parse(ww_valid_utf8(&arena, text), path, err) : NULL;
    ww_arena_release(&arena);
    if (!document || check(document, path, err))
        return document;
    json_object_put(document);
    return NULL;
}

static void append(ww_text *out, json_object *node, int style) {
    size_t length = 0;
    const char *text =
        json_object_to_json_string_length(node, style | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
    ww_text_append(out, text, length);
}

static bool is_plain(json_object *node) {
    return json_object_get_type(node) <= json_type_int;
}

static bool takes_one_line(json_object *node) {
    WW_DOC_EACH (item, node, "")
        if (!is_plain(item))
            return false;
    if (json_object_is_type(node, json_type_object)) {
        json_object_iter member;
        json_object_object_foreachC (node, member) {
            if (!is_plain(member.val))
                return false;
        }
    }
    return true;
}

static void write_key(const char *key, ww_text *out) {
    json_object *name = json_object_new_string(key);
    append(out, name, JSON_C_TO_STRING_PLAIN);
    json_object_put(name);
    ww_text_append(out, ": ", 2);
}

static void write_node(json_object *node, int indent, ww_text *out) {
    if (takes_one_line(node)) {
        append(out, node, JSON_C_TO_STRING_SPACED);
        return;
    }
    bool is_list = json_object_is_type(node, json_type_array);
    const char *before = is_list ? "[" : "{";
    WW_DOC_EACH (item, node, "") {
        ww_text_printf(out, "%s\n%*s", before, indent + 2, "");
        write_node(item, indent + 2, out);
        before = ",";
    }
    if (!is_list) {
        json_object_iter member;
        json_object_object_foreachC (node, member) {
            ww_text_printf(out, "%s\n%*s", before, indent + 2, "");
            write_key(member.key, out);
            write_node(member.val, indent + 2, out);
            before = ",";
        }
    }
    ww_text_printf(out, "\n%*s%s", indent, "", is_list ? "]" : "}");
}

void ww_doc_write(json_object *node, ww_text *out) {
    write_node(node, 0, out);
    ww_text_append(out, "\n", 1);
}

void ww_doc_write_compact(json_object *node, ww_text *out) {
    append(out, node, JSON_C_TO_STRING_PLAIN);
}
