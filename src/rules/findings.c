/* Making a finding, and placing it and its related lines in the user's code. */
#include "rules/rules.h"

#include "base/text.h"
#include "rules/wording.h"

#include <string.h>

static ww_findings *list_of(const ww_check *check, const ww_run_kernel *kernel) {
    return ww_map_get(&check->kernel_findings, (const void *)&kernel, sizeof(void *));
}

ww_findings ww_findings_of(const ww_check *check, const ww_run_kernel *kernel) {
    const ww_findings *list = list_of(check, kernel);
    return list ? *list : (ww_findings){0};
}

static void list_with_kernel(ww_check *check, ww_finding *finding) {
    ww_findings *list = list_of(check, finding->kernel) ?: WW_NEW(check->arena, ww_findings, 1);
    ww_map_put(check->arena, &check->kernel_findings, (const void *)&finding->kernel,
               sizeof(void *), list);
    WW_PUSH(check->arena, list, finding);
}

ww_finding *ww_finding_add(ww_check *check, const ww_run_kernel *kernel, ww_location at) {
    ww_finding *finding = WW_NEW(check->arena, ww_finding, 1);
    finding->rule = check->rule;
    finding->severity = check->rule->finds_errors ? WW_SEVERITY_ERROR : WW_SEVERITY_NOTE;
    finding->kernel = kernel;
    finding->at = at;
    finding->line_count = 1;
    ww_source_span(check->sources, &finding->at);
    WW_PUSH(check->arena, &check->findings, finding);
    if (kernel)
        list_with_kernel(check, finding);
    return finding;
}

ww_finding *ww_finding_add_at_call(ww_check *check, const ww_record_frame *origin) {
    ww_finding *finding =
        ww_finding_add(check, NULL, ww_locate(check->sources, ww_call_at(origin)));
    ww_finding_relate(check, finding, ww_helper_caller(check->sources, origin), "called from here");
    return finding;
}

void ww_finding_relate(ww_check *check, ww_finding *finding, ww_location at, const char *label) {
    at = ww_locate(check->sources, at);
    if (!at.origin && (!at.file || ww_same_line(at, finding->at)))
        return;
    struct {
        ww_line_key line;
        const ww_record_frame *origin;
    } key = {ww_line_key_of(at), at.origin};
    if (ww_map_get(&finding->related_lines, &key, sizeof key))
        return;
    ww_map_put(check->arena, &finding->related_lines, &key, sizeof key, finding);
    WW_PUSH(check->arena, &finding->related, (ww_related){at, label});
}

void ww_finding_join(ww_check *check, ww_finding *finding, ww_location at, const char *label) {
    size_t before = finding->related.count;
    ww_finding_relate(check, finding, at, label);
    finding->line_count += finding->related.count - before;
}

static void relate_with_caller(ww_check *check, ww_finding *finding, const ww_record_frame *origin,
                               const char *label) {
    size_t before = finding->related.count;
    ww_finding_relate(check, finding, ww_call_at(origin), label);
    if (finding->related.count > before)
        ww_finding_relate(check, finding, ww_helper_caller(check->sources, origin),
                          "which is called here");
}

void ww_finding_relate_buffer(ww_check *check, ww_finding *finding,
                              const ww_record_buffer *buffer) {
    relate_with_caller(check, finding, buffer->origin, "allocated here");
    relate_with_caller(check, finding, buffer->freed_by, "freed here");
}

void ww_finding_relate_callers(ww_check *check, ww_finding *finding, const ww_record_place *place) {
    for (place = ww_user_place(place); place && (place = ww_user_place(place->inlined_at));)
        ww_finding_relate(check, finding, ww_location_of(place), "called from here");
}

ww_location ww_kernel_location(ww_check *check, const ww_run_kernel *kernel) {
    ww_location at = ww_location_of(kernel->code->place);
    const char *line = ww_source_line(check->sources, at.file, at.line);
    const char *name = ww_base_name(check->arena, kernel->name);
    const char *found = line ? strstr(line, name) : NULL;
    if (found) {
        at.column = found - line + 1;
        at.length = strlen(name);
    }
    return at;
}

bool ww_kernel_is_users(const ww_run_kernel *kernel) {
    if (kernel->code->place)
        return ww_user_place(kernel->code->place) != NULL;
    return !ww_starts_with(kernel->name, "cub::") && !ww_starts_with(kernel->name, "thrust::");
}

bool ww_instruction_is_users(const ww_run_kernel *kernel, uint32_t index) {
    const ww_record_instruction *instruction = &kernel->instructions[index];
    if (WW_STARTS_WITH_ANY(instruction->function, "__internal_", "__nv_", "__cuda_"))
        return ww_starts_with(instruction->function, "__nv_static_");
    return instruction->place ? ww_user_place(instruction->place) != NULL
                              : ww_kernel_is_users(kernel);
}
