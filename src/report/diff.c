/* A kernel is the sum of its launches, whatever their shapes, and is matched by its name. One that
 * has no namesake is matched without its template arguments, if that leaves one choice. */
#include "report/diff.h"

#include "base/map.h"
#include "report/gate.h"
#include "report/json.h"
#include "report/match.h"
#include "rules/wording.h"

#include <string.h>

typedef struct {
    json_object *document;
    ww_doc_kernels kernels;
    const ww_doc_kernel **partners; /* of each kernel */
} side;

static side side_of(ww_arena *arena, json_object *document) {
    ww_doc_kernels kernels = ww_doc_kernels_of(arena, document, true);
    return (side){document, kernels, WW_NEW(arena, const ww_doc_kernel *, kernels.all.count + 1)};
}

typedef struct {
    size_t count[2], index[2];
} namesakes;

static void pair_kernels(ww_arena *arena, side *sides, bool by_base_name) {
    ww_map known = {0};
    WW_VEC(namesakes *) groups = {0};
    for (int s = 0; s < 2; s++)
        for (size_t i = 0; i < sides[s].kernels.all.count; i++) {
            const char *name = sides[s].kernels.all.items[i]->name;
            name = by_base_name ? ww_base_name(arena, name) : name;
            namesakes *group = ww_map_get(&known, name, strlen(name));
            if (sides[s].partners[i])
                continue;
            if (!group) {
                ww_map_put(arena, &known, name, strlen(name), group = WW_NEW(arena, namesakes, 1));
                WW_PUSH(arena, &groups, group);
            }
            group->count[s]++;
            group->index[s] = i;
        }
    for (size_t i = 0; i < groups.count; i++) {
        const namesakes *group = groups.items[i];
        for (int s = 0; s < 2 && group->count[0] == 1 && group->count[1] == 1; s++)
            sides[s].partners[group->index[s]] = sides[!s].kernels.all.items[group->index[!s]];
    }
}

static const char *source_of(const side *it) {
    return it->kernels.measured ? "measured" : "predicted";
}

/* Why the times of the two runs say nothing of a change to the program, or NULL. */
static const char *why_not_comparable(ww_arena *arena, const side *sides) {
    json_object *earlier = sides[0].document, *later = sides[1].document;
    for (int s = 0; s < 2; s++)
        if (sides[s].kernels.ns <= 0)
            return ww_arena_printf(arena, "the %s report has no times", s ? "new" : "old");
    if (sides[0].kernels.measured != sides[1].kernels.measured)
        return ww_arena_printf(arena, "the old times are %s, and the new ones %s",
                               source_of(&sides[0]), source_of(&sides[1]));
    if (!ww_doc_is(earlier, "gpu", ww_doc_text(later, "gpu")))
        return ww_arena_printf(arena, "the old run is for %s, and the new one for %s",
                               ww_doc_text(earlier, "gpu"), ww_doc_text(later, "gpu"));
    return NULL;
}

static void put_times(json_object *object, double old_ns, double new_ns) {
    ww_json_put(object, "old_ns", ww_json_number_if(old_ns > 0, old_ns));
    ww_json_put(object, "new_ns", ww_json_number_if(new_ns > 0, new_ns));
    ww_json_put(object, "speedup", ww_json_number_if(old_ns > 0 && new_ns > 0, old_ns / new_ns));
}

static json_object *launches_of(const ww_doc_kernel *kernel) {
    static const char *const COPIED[] = {"name", "grid", "block"};
    if (!kernel)
        return NULL;
    json_object *object = json_object_new_object();
    for (size_t i = 0; i < WW_COUNT_OF(COPIED); i++)
        ww_json_put(object, COPIED[i], json_object_get(ww_doc_get(kernel->leading, COPIED[i])));
    ww_json_put_count(object, "shapes", kernel->shapes.count);
    ww_json_put_count(object, "launches", kernel->launches);
    return object;
}

static void add_kernel(json_object *array, const ww_doc_kernel *old, const ww_doc_kernel *new) {
    json_object *object = ww_json_add_object(array);
    ww_json_put_text(object, "name", (new ?: old)->name);
    put_times(object, old ? old->ns : 0, new ? new->ns : 0);
    ww_json_put(object, "old", launches_of(old));
    ww_json_put(object, "new", launches_of(new));
}

static void put_kernels(json_object *diff, const side *sides) {
    json_object *array = ww_json_put_array(diff, "kernels");
    for (size_t i = 0; i < sides[1].kernels.all.count; i++)
        add_kernel(array, sides[1].partners[i], sides[1].kernels.all.items[i]);
    for (size_t i = 0; i < sides[0].kernels.all.count; i++)
        if (!sides[0].partners[i])
            add_kernel(array, sides[0].kernels.all.items[i], NULL);
}

static void put_findings(json_object *findings, const char *key, ww_nodes nodes) {
    json_object *array = ww_json_put_array(findings, key);
    for (size_t i = 0; i < nodes.count; i++)
        json_object_array_add(array, json_object_get(nodes.items[i]));
}

static void put_run(json_object *diff, const char *key, json_object *document) {
    json_object *run = ww_json_put_object(diff, key);
    ww_json_put(run, "command", json_object_get(ww_doc_get(document, "command")));
    ww_json_put(run, "gpu", json_object_get(ww_doc_get(document, "gpu")));
    ww_json_put(run, "whole", json_object_new_boolean(ww_run_was_whole(document)));
}

json_object *ww_diff_of(json_object *earlier, json_object *later) {
    ww_arena arena = {0};
    side sides[] = {side_of(&arena, earlier), side_of(&arena, later)};
    pair_kernels(&arena, sides, false);
    pair_kernels(&arena, sides, true);
    const char *why_not = why_not_comparable(&arena, sides);
    ww_matching matching = ww_match_findings(&arena, earlier, later);

    json_object *diff = json_object_new_object();
    ww_json_put_text(diff, "format", "warpwise-diff");
    ww_json_put_count(diff, "version", 1);
    put_run(diff, "old", earlier);
    put_run(diff, "new", later);
    ww_json_put_text(diff, "source", why_not ? NULL : source_of(&sides[1]));
    ww_json_put_text(diff, "why_not_comparable", why_not);
    put_times(ww_json_put_object(diff, "total"), sides[0].kernels.ns, sides[1].kernels.ns);
    put_times(ww_json_put_object(diff, "gpu_phase"),
              ww_doc_number(earlier, "timeline.gpu_phase_ns"),
              ww_doc_number(later, "timeline.gpu_phase_ns"));
    put_kernels(diff, sides);
    json_object *findings = ww_json_put_object(diff, "findings");
    put_findings(findings, "new", matching.added);
    put_findings(findings, "fixed", matching.fixed);
    put_findings(findings, "kept", matching.kept);
    put_findings(findings, "unchecked", matching.unchecked);
    ww_arena_release(&arena);
    return diff;
}

double ww_percent_slower(json_object *times) {
    double old_ns = ww_doc_number(times, "old_ns");
    return old_ns > 0 ? 100 * (ww_doc_number(times, "new_ns") / old_ns - 1) : 0;
}

json_object *ww_diff_slowdown(json_object *diff, double percent) {
    json_object *worst = NULL, *total = ww_doc_get(diff, "total");
    WW_DOC_EACH (kernel, diff, "kernels")
        if (ww_percent_slower(kernel) > (worst ? ww_percent_slower(worst) : percent))
            worst = kernel;
    return worst ?: ww_percent_slower(total) > percent ? total : NULL;
}
