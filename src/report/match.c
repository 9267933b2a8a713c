/* Findings are paired one to one, in rounds that ask less and less. A line's number plays no part:
 * it is known by its code, without blanks and comments. Of equal candidates, the first in the file
 * goes with the first. */
#include "report/match.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/map.h"
#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>

/* Of two lines' pairs of neighbouring characters, for one to pass as an edit of the other. */
static const double LEAST_LIKENESS = 0.7;

typedef struct entry {
    json_object *node;
    const char *rule, *kernel, *base_name, *file, *code;
    WW_VEC(const char *) related_code;
    bool allowed, kernel_is_gone;
    struct entry *partner;
} entry;

typedef WW_VEC(entry *) entries;

/* In OTHER_LINE, a finding of several lines now stands on another of them. */
typedef enum {
    SAME,
    RENAMED_FILE,
    EDITED,
    RENAMED_KERNEL,
    OTHER_LINE,
    UNQUOTED_FILE,
    UNQUOTED,
    ROUNDS
} stage;

static const char *without_blanks(char *code) {
    char *end = code;
    for (const char *at = code; *at && !ww_starts_with(at, "//"); at++) {
        if (ww_starts_with(at, "/*") && !(at = strstr(at + 2, "*/")))
            break;
        if (ww_starts_with(at, "*/"))
            at++;
        else if (*at != ' ' && *at != '\t')
            *end++ = *at;
    }
    *end = '\0';
    return code;
}

static const char *code_of(ww_arena *arena, json_object *finding) {
    return without_blanks(ww_arena_printf(arena, "%s%s%s", ww_doc_text(finding, "quote.before"),
                                          ww_doc_text(finding, "quote.marked"),
                                          ww_doc_text(finding, "quote.after")));
}

static void add_related_code(ww_arena *arena, json_object *document, entry *it) {
    WW_DOC_EACH (related, it->node, "related")
        WW_PUSH(arena, &it->related_code,
                without_blanks(ww_arena_strdup(arena, ww_doc_source_line(document, related))));
}

static bool relates(const entry *it, const char *code) {
    for (size_t i = 0; i < it->related_code.count; i++)
        if (!strcmp(it->related_code.items[i], code))
            return true;
    return false;
}

const char *ww_finding_identity(ww_arena *arena, json_object *finding) {
    return ww_arena_printf(arena, "%s\n%s\n%s\n%s", ww_doc_text(finding, "rule"),
                           ww_doc_text(finding, "kernel"),
                           ww_path_name(ww_doc_text(finding, "file")), code_of(arena, finding));
}

static ww_map names_in(ww_arena *arena, json_object *document, const char *list) {
    ww_map names = {0};
    WW_DOC_EACH (kernel, document, list) {
        const char *name = ww_doc_text(kernel, "name");
        ww_map_put(arena, &names, name, strlen(name), kernel);
    }
    return names;
}

/* Those that have a name in `other` are the kernels that are not gone. */
static entries entries_of(ww_arena *arena, json_object *document, json_object *other) {
    static const char *const LISTS[] = {"findings", "allowed"};
    ww_map kernels = names_in(arena, other, "kernels");
    entries all = {0};
    for (size_t i = 0; i < WW_COUNT_OF(LISTS); i++)
        WW_DOC_EACH (node, document, LISTS[i]) {
            const char *kernel = ww_doc_text(node, "kernel");
            entry made = {node,
                          ww_doc_text(node, "rule"),
                          kernel,
                          ww_base_name(arena, kernel),
                          ww_path_name(ww_doc_text(node, "file")),
                          code_of(arena, node),
                          .allowed = i > 0,
                          .kernel_is_gone =
                              *kernel && !ww_map_get(&kernels, kernel, strlen(kernel))};
            if (ww_doc_count(node, "line_count") > 1)
                add_related_code(arena, document, &made);
            WW_PUSH(arena, &all, ww_arena_copy(arena, &made, sizeof made));
        }
    return all;
}

/* What a partner must share in this round, or NULL to sit it out. */
static const char *key_of(ww_arena *arena, const entry *it, stage which) {
    const char *kernel = it->kernel_is_gone ? it->base_name : it->kernel;
    const char *const parts[ROUNDS][3] = {
        [SAME] = {it->kernel, it->file, it->code},
        [RENAMED_FILE] = {kernel, "", it->code},
        [EDITED] = {kernel, "", ww_doc_text(it->node, "cause")},
        [RENAMED_KERNEL] = {"", "", it->code},
        [OTHER_LINE] = {kernel, "", ""},
        [UNQUOTED_FILE] = {kernel, it->file, ww_doc_text(it->node, "cause")},
        [UNQUOTED] = {kernel, "", ""}};
    if (it->partner || (which == RENAMED_KERNEL && !it->kernel_is_gone) ||
        (which < UNQUOTED_FILE && !*it->code))
        return NULL;
    return ww_arena_printf(arena, "%s\n%s\n%s\n%s", it->rule, parts[which][0], parts[which][1],
                           parts[which][2]);
}

static double likeness(const char *a, const char *b) {
    enum { SLOTS = 4096 };
    uint16_t seen[SLOTS] = {0};
    size_t shared = 0, pairs = 0;
    for (; a[0] && a[1]; a++, pairs++)
        seen[((uint8_t)a[0] * 131 + (uint8_t)a[1]) % SLOTS]++;
    for (; b[0] && b[1]; b++, pairs++) {
        uint16_t *slot = &seen[((uint8_t)b[0] * 131 + (uint8_t)b[1]) % SLOTS];
        shared += *slot > 0;
        *slot -= *slot > 0;
    }
    return 2.0 * (double)shared / (double)WW_MAX(pairs, 1);
}

static entry *best_partner(const entries *candidates, const entry *it, stage which) {
    entry *best = NULL;
    double most = LEAST_LIKENESS;
    for (size_t i = 0; candidates && i < candidates->count; i++) {
        entry *other = candidates->items[i];
        if (other->partner || (which >= UNQUOTED_FILE && *other->code && *it->code) ||
            (which == OTHER_LINE && !relates(it, other->code) && !relates(other, it->code)))
            continue;
        if (which != EDITED)
            return other;
        double alike = likeness(it->code, other->code);
        best = alike > most ? other : best;
        most = WW_MAX(alike, most);
    }
    return best;
}

static void pair(ww_arena *arena, entries earlier, entries later, stage which) {
    ww_map waiting = {0};
    for (size_t i = 0; i < earlier.count; i++) {
        const char *key = key_of(arena, earlier.items[i], which);
        if (!key)
            continue;
        entries *alike = ww_map_get(&waiting, key, strlen(key)) ?: WW_NEW(arena, entries, 1);
        ww_map_put(arena, &waiting, key, strlen(key), alike);
        WW_PUSH(arena, alike, earlier.items[i]);
    }
    for (size_t i = 0; i < later.count; i++) {
        entry *it = later.items[i];
        const char *key = key_of(arena, it, which);
        entry *other = key ? best_partner(ww_map_get(&waiting, key, strlen(key)), it, which) : NULL;
        if (other) {
            it->partner = other;
            other->partner = it;
        }
    }
}

/* The severest go first, so that a note does not take a warning's partner. */
static int by_severity_and_line(const void *left, const void *right) {
    json_object *a = (*(entry *const *)left)->node, *b = (*(entry *const *)right)->node;
    if (ww_doc_severity(a) != ww_doc_severity(b))
        return ww_doc_severity(a) < ww_doc_severity(b) ? -1 : 1;
    uint64_t first = ww_doc_count(a, "line"), second = ww_doc_count(b, "line");
    return (first > second) - (first < second);
}

static entries sorted(ww_arena *arena, entries all) {
    if (all.count) {
        all.items = ww_arena_copy(arena, (const void *)all.items, all.count * sizeof(entry *));
        qsort((void *)all.items, all.count, sizeof(entry *), by_severity_and_line);
    }
    return all;
}

static bool matters(const entry *it) {
    return !it->allowed && ww_doc_severity(it->node) != WW_SEVERITY_NOTE;
}

static bool finds_errors(const char *name) {
    const ww_rule *rule = ww_rule_named(name);
    return rule && rule->finds_errors;
}

/* The partner's count of lines, if the finding has spread to more; else 0, as for a report of a
 * release that did not count them. */
static uint64_t fewer_lines_before(const entry *it) {
    uint64_t before = it->partner ? ww_doc_count(it->partner->node, "line_count") : 0;
    return before < ww_doc_count(it->node, "line_count") ? before : 0;
}

/* A note about speed that has no gain was never weighed, so it cannot be said to have grown. */
static bool is_known(const entry *it) {
    if (!it->partner || it->partner->allowed || fewer_lines_before(it))
        return false;
    json_object *before = it->partner->node;
    return ww_doc_severity(before) <= ww_doc_severity(it->node) ||
           (ww_doc_severity(before) == WW_SEVERITY_NOTE && !finds_errors(it->rule) &&
            !ww_doc_get(before, "gain"));
}

/* A run that stopped early says nothing of what it did not reach, and a kernel's speed is judged
 * only when its launches succeed. */
static bool was_checked(const entry *it, json_object *earlier, json_object *later,
                        const ww_map *left_out) {
    bool stopped = !ww_doc_flag(later, "program.complete") || !ww_doc_has_launches(later);
    bool failed = ww_doc_has_notice(later, "failed");
    if (stopped || ww_map_get(left_out, it->kernel, strlen(it->kernel)))
        return false;
    if (finds_errors(it->rule))
        return ww_doc_flag(later, "fewer_checks") <= ww_doc_flag(earlier, "fewer_checks") &&
               !(failed && it->kernel_is_gone);
    return !failed && ww_doc_has_counts(later);
}

static entries match(ww_arena *arena, json_object *earlier, json_object *later, entries *before) {
    entries after = entries_of(arena, later, earlier);
    *before = entries_of(arena, earlier, later);
    entries first = sorted(arena, *before), second = sorted(arena, after);
    for (stage which = 0; which < ROUNDS; which++)
        pair(arena, first, second, which);
    return after;
}

ww_matching ww_match_findings(ww_arena *arena, json_object *earlier, json_object *later) {
    ww_matching matching = {0};
    ww_map left_out = names_in(arena, later, "other_kernels");
    entries before, after = match(arena, earlier, later, &before);
    for (size_t i = 0; i < after.count; i++)
        if (matters(after.items[i]))
            WW_PUSH(arena, is_known(after.items[i]) ? &matching.kept : &matching.added,
                    after.items[i]->node);
    for (size_t i = 0; i < before.count; i++) {
        const entry *it = before.items[i], *now = it->partner;
        if (matters(it) && !(now && (now->allowed || matters(now))))
            WW_PUSH(arena,
                    now || was_checked(it, earlier, later, &left_out) ? &matching.fixed
                                                                      : &matching.unchecked,
                    it->node);
    }
    return matching;
}

void ww_mark_baseline(json_object *document, json_object *baseline) {
    ww_arena arena = {0};
    entries before, after = match(&arena, baseline, document, &before);
    for (size_t i = 0; i < after.count; i++) {
        const entry *it = after.items[i];
        json_object_object_del(it->node, "in_baseline");
        json_object_object_del(it->node, "line_count_in_baseline");
        if (baseline && !it->allowed)
            json_object_object_add(it->node, "in_baseline", json_object_new_boolean(is_known(it)));
        if (!it->allowed && fewer_lines_before(it))
            json_object_object_add(it->node, "line_count_in_baseline",
                                   json_object_new_uint64(fewer_lines_before(it)));
    }
    ww_arena_release(&arena);
}
