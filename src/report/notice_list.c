/* The list of notices, and the short lists of names that stand in them. */
#include "report/contents.h"

#include <string.h>

enum { MAX_NAMES = 3 };

void ww_notice_add(ww_report *report, ww_notice_kind kind, const char *message) {
    WW_PUSH(report->arena, &report->notices, (ww_notice){kind, .message = message});
}

bool ww_report_has_notice(const ww_report *report, ww_notice_kind kind) {
    for (size_t i = 0; i < report->notices.count; i++)
        if (report->notices.items[i].kind == kind)
            return true;
    return false;
}

void ww_names_add(ww_arena *arena, ww_names *names, const char *name) {
    names->count++;
    if (names->named_count == MAX_NAMES ||
        (names->text && strstr(ww_arena_printf(arena, ", %s,", names->text),
                               ww_arena_printf(arena, ", %s,", name))))
        return;
    names->named_count++;
    names->text = names->text ? ww_arena_printf(arena, "%s, %s", names->text, name) : name;
}

const char *ww_names_say(ww_arena *arena, ww_names names) {
    if (names.count == names.named_count)
        return names.text;
    return ww_arena_printf(arena, "%s and %zu more", names.text, names.count - names.named_count);
}
