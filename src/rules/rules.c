/* The table of rules, running them all, and what they share in making findings. */
#include "rules/rules.h"

#include "base/text.h"
#include "rules/gain.h"

#include <stdlib.h>
#include <string.h>

enum { LONG_NAME_BYTES = 48, LONGEST_NAME_BYTES = 64 };

static const ww_rule *const RULES[] = {
#define WW_RULE(id) &ww_rule_##id,
#include "rules/rules.def"
#undef WW_RULE
};

const ww_rule *ww_rule_at(size_t index) {
    return index < WW_COUNT_OF(RULES) ? RULES[index] : NULL;
}

const ww_rule *ww_rule_named(const char *name) {
    for (size_t i = 0; i < WW_COUNT_OF(RULES); i++)
        if (strcmp(RULES[i]->name, name) == 0)
            return RULES[i];
    return NULL;
}

const char *ww_severity_name(ww_severity severity) {
    static const char *const NAMES[] = {"error", "warning", "note"};
    return NAMES[severity];
}

ww_finding *ww_finding_add(ww_check *check, const ww_run_kernel *kernel, ww_location at) {
    ww_finding *finding = WW_NEW(check->arena, ww_finding, 1);
    finding->rule = check->rule;
    finding->severity = check->rule->finds_errors ? WW_SEVERITY_ERROR : WW_SEVERITY_NOTE;
    finding->kernel = kernel;
    finding->at = at;
    ww_source_span(check->sources, &finding->at);
    WW_PUSH(check->arena, &check->findings, finding);
    return finding;
}

void ww_finding_relate(ww_check *check, ww_finding *finding, ww_location at, const char *label) {
    if (!at.origin && (!at.file || ww_same_line(at, finding->at)))
        return;
    for (size_t i = 0; i < finding->related.count; i++) {
        ww_location known = finding->related.items[i].at;
        if (known.origin == at.origin && ww_same_line(known, at))
            return;
    }
    WW_PUSH(check->arena, &finding->related, (ww_related){at, label});
}

void ww_finding_relate_callers(ww_check *check, ww_finding *finding, const ww_record_place *place) {
    for (place = ww_user_place(place); place && (place = ww_user_place(place->inlined_at));)
        ww_finding_relate(check, finding, ww_location_of(place), "called from here");
}

const char *ww_base_name(ww_arena *arena, const char *full_name) {
    char *name = ww_arena_strndup(arena, full_name, strcspn(full_name, "<"));
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

const char *ww_kernel_base_name(ww_arena *arena, const ww_run_kernel *kernel) {
    return ww_base_name(arena, kernel->name);
}

const char *ww_short_name(ww_arena *arena, const char *name) {
    if (strlen(name) <= LONG_NAME_BYTES)
        return name;
    const char *base = ww_base_name(arena, name);
    if (strlen(base) > LONGEST_NAME_BYTES)
        return ww_arena_printf(arena, "%.*s...", LONG_NAME_BYTES, base);
    return ww_arena_printf(arena, "%s%s", base, strchr(name, '<') ? "<...>" : "");
}

const char *ww_kernel_short_name(ww_arena *arena, const ww_run_kernel *kernel) {
    return ww_short_name(arena, kernel->name);
}

ww_location ww_kernel_location(ww_check *check, const ww_run_kernel *kernel) {
    ww_location at = ww_location_of(kernel->code->place);
    const char *line = ww_source_line(check->sources, at.file, at.line);
    const char *name = ww_kernel_base_name(check->arena, kernel);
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
    if (ww_starts_with(instruction->function, "__internal_") ||
        ww_starts_with(instruction->function, "__nv_") ||
        ww_starts_with(instruction->function, "__cuda_"))
        return ww_starts_with(instruction->function, "__nv_static_");
    return instruction->place ? ww_user_place(instruction->place) != NULL
                              : ww_kernel_is_users(kernel);
}

/* The data that --quick leaves is mostly zeros, and indices that are all alike would contend. */
static bool applies(const ww_rule *rule, const ww_run_kernel *kernel) {
    if (rule == &ww_rule_atomic_contention && kernel->code->steered_by_stale)
        return false;
    return rule->finds_errors ||
           (ww_warp_instructions(kernel) && !kernel->code->debug && !kernel->failures.count);
}

/* The third argument is the findings in the order in which they were made, which breaks ties. */
static int by_rank(const void *left, const void *right, void *made) {
    size_t i = *(const size_t *)left, k = *(const size_t *)right;
    const ww_finding *a = ((ww_finding **)made)[i], *b = ((ww_finding **)made)[k];
    if (a->severity != b->severity)
        return a->severity < b->severity ? -1 : 1;
    if (a->gain.saved_ns != b->gain.saved_ns)
        return a->gain.saved_ns > b->gain.saved_ns ? -1 : 1;
    if (a->waste != b->waste)
        return a->waste > b->waste ? -1 : 1;
    return (i > k) - (i < k);
}

static ww_findings ranked(ww_arena *arena, ww_findings made) {
    size_t *order = WW_NEW(arena, size_t, made.count + 1);
    for (size_t i = 0; i < made.count; i++)
        order[i] = i;
    qsort_r(order, made.count, sizeof *order, by_rank, made.items);
    ww_findings sorted = {0};
    for (size_t i = 0; i < made.count; i++)
        WW_PUSH(arena, &sorted, made.items[order[i]]);
    return sorted;
}

/* For the warnings whose fix is one of the tuner's edits. It keeps only what pays at this size. */
static void offer_tuner(ww_arena *arena, ww_finding *finding) {
    static const struct {
        const ww_rule *rule;
        const char *cause;
    } EDITS[] = {{&ww_rule_bank_conflict, "padding"},
                 {&ww_rule_global_accumulator, "accumulator"},
                 {&ww_rule_constant_serialized, "varying index"},
                 {&ww_rule_memory_placement, "constant"},
                 {&ww_rule_memory_placement, "restrict"},
                 {&ww_rule_double_precision, "literal"},
                 {&ww_rule_double_precision, "function"},
                 {&ww_rule_slow_math, "power"}};
    if (finding->severity != WW_SEVERITY_WARNING || finding->gain.now < WW_SURE_GAIN ||
        !finding->cause || !finding->at.file || ww_ends_with(finding->at.file, ".py"))
        return;
    for (size_t i = 0; i < WW_COUNT_OF(EDITS); i++)
        if (finding->rule == EDITS[i].rule && !strcmp(finding->cause, EDITS[i].cause))
            finding->help = ww_arena_printf(arena, "%s; `warpwise tune` can do it", finding->help);
}

ww_findings ww_rules_check(ww_arena *arena, const ww_run *run, const ww_gpu *gpu,
                           ww_sources *sources) {
    ww_check check = {.arena = arena, .run = run, .gpu = gpu, .sources = sources};
    for (size_t i = 0; (check.rule = ww_rule_at(i)); i++) {
        for (size_t k = 0; check.rule->check_kernel && k < run->kernels.count; k++)
            if (applies(check.rule, run->kernels.items[k]))
                check.rule->check_kernel(&check, run->kernels.items[k]);
        if (check.rule->check_run)
            check.rule->check_run(&check);
    }
    for (size_t i = 0; i < check.findings.count; i++)
        offer_tuner(arena, check.findings.items[i]);
    return ranked(arena, check.findings);
}
