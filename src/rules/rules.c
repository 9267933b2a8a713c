/* The table of rules, running them all, and ranking what they find. */
#include "rules/rules.h"

#include "base/text.h"
#include "rules/kernel/gain.h"

#include <stdlib.h>
#include <string.h>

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
static void offer_tuner(ww_check *check, ww_finding *finding) {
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
    /* It does not see through a macro or an operator. */
    const char *line = ww_source_line(check->sources, finding->at.file, finding->at.line);
    if (finding->rule == &ww_rule_global_accumulator && line && !strchr(line, '['))
        return;
    for (size_t i = 0; i < WW_COUNT_OF(EDITS); i++)
        if (finding->rule == EDITS[i].rule && !strcmp(finding->cause, EDITS[i].cause))
            finding->help = WW_SAY(check, "%s; `warpwise tune` can do it", finding->help);
}

ww_findings ww_rules_check(ww_check check) {

    const ww_run *run = check.run;
    for (size_t i = 0; (check.rule = ww_rule_at(i)); i++) {
        for (size_t k = 0; check.rule->check_kernel && k < run->kernels.count; k++)
            if (applies(check.rule, run->kernels.items[k]))
                check.rule->check_kernel(&check, run->kernels.items[k]);
        if (check.rule->check_run)
            check.rule->check_run(&check);
    }
    for (size_t i = 0; i < check.findings.count; i++)
        offer_tuner(&check, check.findings.items[i]);
    return ranked(check.arena, check.findings);
}
