/* `// warpwise: allow(rule) reason` silences the findings of that rule on its own line; or, when
 * it has a line to itself, on the next line of code. They are kept apart, with their reasons. */
#include "report/contents.h"

#include "base/spelling.h"

#include <string.h>

enum { MAX_COMMENT_LINES = 8 };

/* Where the line's first comment opens, or NULL. */
static const char *find_comment(const char *at) {
    for (char quote = 0; *at; at++) {
        if (!quote && at[0] == '/' && (at[1] == '/' || at[1] == '*'))
            return at;
        if (quote && at[0] == '\\' && at[1])
            at++;
        else if (quote ? *at == quote : *at == '"' && at[1] != '\'')
            quote = quote ? 0 : '"';
    }
    return NULL;
}

static bool is_only_a_comment(const char *line) {
    line = ww_skip_blanks(line);
    const char *end = ww_starts_with(line, "/*") ? strstr(line, "*/") : NULL;
    return ww_starts_with(line, "//") || (end && !*ww_skip_blanks(end + 2));
}

/* What follows the next "warpwise: allow(", or NULL. */
static const char *next_list(const char *at) {
    static const char *const WORDS[] = {"warpwise", ":", "allow", "("};
    for (; at && (at = strstr(at, WORDS[0])); at++) {
        const char *next = at;
        for (size_t i = 0; next && i < WW_COUNT_OF(WORDS); i++)
            next = ww_starts_with(next, WORDS[i]) ? ww_skip_blanks(next + strlen(WORDS[i])) : NULL;
        if (next && strchr(next, ')'))
            return next;
    }
    return NULL;
}

static const char *reason_after(ww_arena *arena, const char *list) {
    const char *start = strchr(list, ')') + 1;
    start += strspn(start, " \t:-");
    const char *end = strstr(start, "*/") ?: start + strlen(start);
    while (end > start && strchr(" \t", end[-1]))
        end--;
    return ww_arena_strndup(arena, start, end - start);
}

static void note_unknown_rule(ww_report *report, ww_location at, const char *name) {
    if (ww_rule_named(name))
        return;
    ww_spelling spelling = {.typed = name};
    for (size_t i = 0; ww_rule_at(i); i++)
        ww_spelling_offer(&spelling, ww_rule_at(i)->name);
    ww_error said;
    ww_error_set(&said, "allow(%s) names no rule", name);
    ww_spelling_suggest(&spelling, "`warpwise explain` lists them", &said);
    const char *message = ww_arena_strdup(report->arena, said.message);
    for (size_t i = 0; i < report->notices.count; i++)
        if (strcmp(report->notices.items[i].message, message) == 0)
            return;
    WW_PUSH(report->arena, &report->notices, (ww_notice){WW_NOTICE_REMARK, message, .at = at});
}

/* The reason that the line gives for allowing the rule, which may be empty; or NULL. */
static const char *reason_on(ww_report *report, ww_location at, const ww_rule *rule) {
    const char *line = ww_source_line(report->sources, at.file, at.line);
    for (const char *list = line ? find_comment(line) : NULL; (list = next_list(list));)
        for (const char *word = list; *(word += strspn(word, " \t,")) != ')';) {
            const char *name = ww_arena_strndup(report->arena, word, strcspn(word, " \t,)"));
            if (strcmp(name, rule->name) == 0)
                return reason_after(report->arena, list);
            note_unknown_rule(report, at, name);
            word += strlen(name);
        }
    return NULL;
}

static const char *reason_for(ww_report *report, const ww_finding *finding) {
    ww_location at = {finding->at.file, .line = finding->at.line};
    const char *reason = reason_on(report, at, finding->rule);
    for (int above = 0; !reason && above < MAX_COMMENT_LINES; above++) {
        const char *line = ww_source_line(report->sources, at.file, --at.line);
        if (!line || !is_only_a_comment(line))
            break;
        reason = reason_on(report, at, finding->rule);
    }
    return reason;
}

void ww_report_set_allowed_aside(ww_report *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        ww_finding *finding = report->findings.items[i];
        const char *reason = reason_for(report, finding);
        if (reason)
            WW_PUSH(report->arena, &report->allowed, (ww_allowed){finding, reason});
        else
            report->findings.items[kept++] = finding;
    }
    report->findings.count = kept;
}
