/* What `warpwise explain` and the manual say of the rules, all from the rules' own files. */
#include "recipes/recipes.h"
#include "report/contents.h"
#include "report/explain/topics.h"

#include <string.h>

enum { PAGE_COLUMNS = 100 };

static void put_code(ww_text *out, const char *title, const char *code) {
    ww_text_printf(out, "%s\n", title);
    for (size_t length; *code; code += length + (code[length] == '\n')) {
        length = strcspn(code, "\n");
        ww_text_printf(out, "    %.*s\n", (int)length, code);
    }
}

static const char *severity_of(const ww_rule *rule) {
    if (rule->only_warns)
        return ww_severity_name(WW_SEVERITY_WARNING);
    return rule->finds_errors ? ww_severity_name(WW_SEVERITY_ERROR) : "warning or note";
}

static void put_rungs(ww_arena *arena, const ww_rule *rule, ww_text *out) {
    const char *title = "In `warpwise recipes`, with the gain measured on an H100:\n";
    ww_rungs rungs = ww_recipe_rungs(arena);
    for (const ww_rung *rung = rungs.items; rung < rungs.items + rungs.count; rung++)
        if (!strcmp(rung->answers, rule->name)) {
            ww_text_printf(out, "%s    %s: %s to %s, %s\n", title, rung->ladder, rung->after,
                           rung->name, rung->gain);
            title = "";
        }
    ww_text_printf(out, "%s", *title ? "" : "\n");
}

static void explain_rule(const ww_rule *rule, ww_text *out) {
    ww_text_printf(out, "%s (%s)\n\n", rule->name, severity_of(rule));
    ww_put_paragraph(out, "", rule->summary, WW_TERMINAL_COLUMNS);
    ww_put_paragraph(out, "Why:", rule->why, WW_TERMINAL_COLUMNS);
    ww_put_paragraph(out, "Fix:", rule->fix, WW_TERMINAL_COLUMNS);
    ww_put_paragraph(out, "When it fires:", rule->when, WW_TERMINAL_COLUMNS);
    put_code(out, "Before:", rule->before);
    put_code(out, "\nAfter:", rule->after);
    ww_text_printf(out, "\n");
}

void ww_answer_rules(ww_question *question) {
    const ww_rule *rule;
    for (size_t i = 0; (rule = ww_rule_at(i)); i++)
        if (ww_question_names(question, rule->name)) {
            explain_rule(rule, question->out);
            put_rungs(question->arena, rule, question->out);
        }
}

void ww_list_rules(ww_text *out) {
    const ww_rule *rule;
    for (size_t i = 0; (rule = ww_rule_at(i)); i++)
        ww_text_printf(out, "%-19s %s\n", rule->name, rule->summary);
}

void ww_explain_markdown(ww_text *out) {
    ww_text_printf(out, "# Rules\n\n<!-- Made from src/rules by `warpwise explain --all`. -->\n\n"
                        "`warpwise explain RULE` prints the same text. [The report](report.md) "
                        "says how findings are ranked.\n\n"
                        "| Rule | Severity | Finds |\n| --- | --- | --- |\n");
    const ww_rule *rule;
    for (size_t i = 0; (rule = ww_rule_at(i)); i++)
        ww_text_printf(out, "| [`%s`](#%s) | %s | %s |\n", rule->name, rule->name,
                       severity_of(rule), rule->summary);
    for (size_t i = 0; (rule = ww_rule_at(i)); i++) {
        ww_text_printf(out, "\n## %s\n\n", rule->name);
        ww_put_paragraph(out, "", rule->why, PAGE_COLUMNS);
        ww_put_paragraph(out, "**Fix.**", rule->fix, PAGE_COLUMNS);
        ww_put_paragraph(out, "**When it fires.**", rule->when, PAGE_COLUMNS);
        ww_text_printf(out, "Before:\n\n```\n%s```\n\nAfter:\n\n```\n%s```\n", rule->before,
                       rule->after);
    }
}
