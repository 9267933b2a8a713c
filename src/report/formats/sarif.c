/* SARIF 2.1.0, for code scanning. Paths are relative to the repository that the run was in, or else
 * to its folder. Allowed findings are results that their source suppresses, and notices are the
 * tool's notifications. */
#include "report/formats/formats.h"

#include "base/map.h"
#include "report/json.h"
#include "report/match.h"
#include "report/view/view.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define SAY(...) WW_SAY(&self->view, __VA_ARGS__)

typedef struct {
    ww_view view;
    json_object *rules, *results;
    ww_map rule_indices, identities; /* to an index, and to how often each was met */
    ww_map kernels;                  /* a name to an entry of "kernels" that has a file */
} writer;

/* Without "." and "..", as far as the text alone tells. */
static const char *tidied(ww_arena *arena, const char *path) {
    char *tidy = ww_arena_alloc(arena, strlen(path) + 2), *end = tidy;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && ww_starts_with(path, ".."))
            end = memrchr(tidy, '/', end - tidy) ?: tidy;
        else if (length != 1 || *path != '.')
            end = mempcpy(stpcpy(end, "/"), path, length);
    }
    *end = '\0';
    return tidy;
}

static const char *encoded(ww_arena *arena, const char *path) {
    char *uri = ww_arena_alloc(arena, 3 * strlen(path) + 1), *end = uri;
    for (; *path; path++)
        if (isalnum((uint8_t)*path) || strchr("/-._~", *path))
            *end++ = *path;
        else
            end = stpcpy(end, ww_arena_printf(arena, "%%%02X", (uint8_t)*path));
    return uri;
}

static void put_file(writer *self, json_object *artifact, const char *path) {
    ww_arena *arena = self->view.arena;
    const char *folder = ww_doc_text(self->view.document, "folder");
    const char *root = ww_doc_text(self->view.document, "repository");
    if (*path == '/' || *folder)
        path = tidied(arena, *path == '/' ? path : SAY("%s/%s", folder, path));
    root = SAY("%s/", tidied(arena, *root ? root : folder));
    if (*folder && ww_starts_with(path, root))
        path += strlen(root);
    ww_json_put_text(artifact, "uri",
                     SAY("%s%s", *path == '/' ? "file://" : "", encoded(arena, path)));
    if (*path != '/')
        ww_json_put_text(artifact, "uriBaseId", "%SRCROOT%");
}

static size_t characters_in(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xC0) != 0x80;
    return count;
}

static void put_physical(writer *self, json_object *location, json_object *node) {
    json_object *physical = ww_json_put_object(location, "physicalLocation");
    put_file(self, ww_json_put_object(physical, "artifactLocation"), ww_doc_text(node, "file"));
    if (!ww_doc_count(node, "line"))
        return;
    json_object *region = ww_json_put_object(physical, "region");
    ww_json_put_count(region, "startLine", ww_doc_count(node, "line"));
    if (!ww_doc_flag(node, "quote.whole"))
        return;
    const char *marked = ww_doc_text(node, "quote.marked");
    size_t column = characters_in(ww_doc_text(node, "quote.before")) + 1;
    ww_json_put_count(region, "startColumn", column);
    ww_json_put_count(region, "endColumn", column + characters_in(marked));
    ww_json_put_text(ww_json_put_object(region, "snippet"), "text", marked);
}

static void put_locations(writer *self, json_object *result, json_object *node) {
    const char *kernel = ww_doc_text(node, "kernel");
    json_object *placed =
        *ww_doc_text(node, "file") ? node : ww_map_get(&self->kernels, kernel, strlen(kernel));
    if (!placed && !*kernel)
        return;
    json_object *location = ww_json_add_object(ww_json_put_array(result, "locations"));
    if (placed)
        put_physical(self, location, placed);
    if (*kernel) {
        json_object *logical = ww_json_add_object(ww_json_put_array(location, "logicalLocations"));
        ww_json_put_text(logical, "fullyQualifiedName", kernel);
        ww_json_put_text(logical, "kind", "function");
    }
}

/* In a message, "[text](target)" is a link and "{0}" an argument. */
static void put_message(json_object *object, const char *text) {
    ww_text safe = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '{' || *at == '}')
            ww_text_append(&safe, at, 1);
        if (*at == ']' && at[1] == '(')
            ww_text_append(&safe, "\\", 1);
        ww_text_append(&safe, at, 1);
    }
    ww_json_put_text(ww_json_put_object(object, "message"), "text", safe.bytes ?: "");
    ww_text_release(&safe);
}

static void describe_rule(writer *self, json_object *entry, const ww_rule *rule) {
    ww_json_put_text(ww_json_put_object(entry, "shortDescription"), "text", rule->summary);
    ww_json_put_text(ww_json_put_object(entry, "fullDescription"), "text", rule->why);
    json_object *help = ww_json_put_object(entry, "help");
    ww_json_put_text(help, "text", rule->fix);
    if (rule->before && rule->after)
        ww_json_put_text(help, "markdown",
                         SAY("%s\n\nBefore:\n\n```cuda\n%s```\n\nAfter:\n\n```cuda\n%s```\n",
                             rule->fix, rule->before, rule->after));
    json_object_array_add(ww_json_put_array(ww_json_put_object(entry, "properties"), "tags"),
                          ww_json_text(rule->finds_errors ? "correctness" : "performance"));
}

/* The number that the map holds for the key; a new key starts with `first`. */
static size_t *number_for(writer *self, ww_map *map, const char *key, size_t first) {
    size_t *number = ww_map_get(map, key, strlen(key));
    if (!number)
        ww_map_put(self->view.arena, map, key, strlen(key),
                   number = ww_arena_copy(self->view.arena, &first, sizeof first));
    return number;
}

static size_t index_of_rule(writer *self, const char *name) {
    size_t count = json_object_array_length(self->rules);
    size_t index = *number_for(self, &self->rule_indices, name, count);
    if (index == count) {
        json_object *entry = ww_json_add_object(self->rules);
        ww_json_put_text(entry, "id", name);
        if (ww_rule_named(name))
            describe_rule(self, entry, ww_rule_named(name));
    }
    return index;
}

static void put_related(writer *self, json_object *result, json_object *finding) {
    json_object *all = ww_json_put_array(result, "relatedLocations");
    WW_DOC_EACH (related, finding, "related") {
        json_object *location = ww_json_add_object(all);
        ww_json_put_count(location, "id", json_object_array_length(all));
        put_physical(self, location, related);
        put_message(location, ww_doc_text(related, "label"));
    }
}

static json_object *add_result(writer *self, json_object *finding) {
    static const char *const PROPERTIES[] = {"kernel", "gain", "gain_at_scale", "saved_ns"};
    const char *rule = ww_doc_text(finding, "rule"), *text = ww_doc_text(finding, "message");
    ww_sentences details = ww_view_details(&self->view, &(ww_entry){.finding = finding});
    for (size_t i = 0; i < details.count; i++)
        text = SAY("%s\n%s", text, details.items[i]);
    json_object *result = ww_json_add_object(self->results);
    ww_json_put_text(result, "ruleId", rule);
    ww_json_put_count(result, "ruleIndex", index_of_rule(self, rule));
    ww_json_put_text(result, "level", ww_severity_name(ww_doc_severity(finding)));
    put_message(result, text);
    put_locations(self, result, finding);
    put_related(self, result, finding);
    const char *identity = ww_finding_identity(self->view.arena, finding);
    ww_json_put_text(ww_json_put_object(result, "partialFingerprints"), "warpwise/v1",
                     SAY("%016" PRIx64 ":%zu", ww_hash(identity, strlen(identity)),
                         ++*number_for(self, &self->identities, identity, 0)));
    if (ww_doc_get(finding, "in_baseline"))
        ww_json_put_text(result, "baselineState",
                         ww_doc_flag(finding, "in_baseline") ? "unchanged" : "new");
    json_object *properties = ww_json_put_object(result, "properties");
    for (size_t i = 0; i < WW_COUNT_OF(PROPERTIES); i++)
        ww_json_put(properties, PROPERTIES[i], json_object_get(ww_doc_get(finding, PROPERTIES[i])));
    return result;
}

static void put_invocation(writer *self, json_object *run) {
    json_object *document = self->view.document;
    json_object *invocation = ww_json_add_object(ww_json_put_array(run, "invocations"));
    ww_json_put(invocation, "executionSuccessful",
                json_object_new_boolean(ww_doc_flag(document, "program.complete")));
    json_object *all = ww_json_put_array(invocation, "toolExecutionNotifications");
    WW_DOC_EACH (notice, document, "notices") {
        json_object *notification = ww_json_add_object(all);
        ww_json_put_text(notification, "level", ww_severity_name(ww_doc_notice_severity(notice)));
        put_message(notification,
                    SAY("%s: %s", ww_view_notice_word(notice), ww_doc_text(notice, "message")));
        put_locations(self, notification, notice);
    }
}

void ww_write_sarif(json_object *document, ww_text *out) {
    ww_arena arena = {0};
    writer self = {.view = ww_view_of(&arena, document, true)};
    WW_DOC_EACH (kernel, document, "kernels")
        if (*ww_doc_text(kernel, "file"))
            ww_map_put(&arena, &self.kernels, ww_doc_text(kernel, "name"),
                       strlen(ww_doc_text(kernel, "name")), kernel);
    json_object *root = json_object_new_object();
    ww_json_put_text(root, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    ww_json_put_text(root, "version", "2.1.0");
    json_object *run = ww_json_add_object(ww_json_put_array(root, "runs"));
    json_object *driver = ww_json_put_object(ww_json_put_object(run, "tool"), "driver");
    ww_json_put_text(driver, "name", "warpwise");
    if (*ww_doc_text(document, "release"))
        ww_json_put_text(driver, "version", ww_doc_text(document, "release"));
    self.rules = ww_json_put_array(driver, "rules");
    ww_json_put_text(run, "columnKind", "unicodeCodePoints");
    put_invocation(&self, run);
    self.results = ww_json_put_array(run, "results");
    WW_DOC_EACH (finding, document, "findings")
        add_result(&self, finding);
    WW_DOC_EACH (finding, document, "allowed") {
        json_object *result = add_result(&self, finding);
        json_object *suppression = ww_json_add_object(ww_json_put_array(result, "suppressions"));
        ww_json_put_text(suppression, "kind", "inSource");
        ww_json_put_text(suppression, "justification", ww_doc_text(finding, "reason"));
    }
    ww_doc_write(root, out);
    json_object_put(root);
    ww_arena_release(&arena);
}
