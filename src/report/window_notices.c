/* What a reader must know when only a part of the program was analysed: what --quick left out, what
 * lay outside the window, and the kernels that were never launched. */
#include "report/contents.h"

#include "rules/wording.h"

#include <string.h>

enum { MAX_NAMED_KERNELS = 3 };

#define SAY(...) ww_arena_printf(report->arena, __VA_ARGS__)

static void add(ww_report *report, ww_notice_kind kind, const char *message) {
    WW_PUSH(report->arena, &report->notices, (ww_notice){kind, .message = message});
}

void ww_names_add(ww_arena *arena, ww_names *names, const char *name) {
    names->count++;
    if (names->named_count == MAX_NAMED_KERNELS ||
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

static void add_quick(ww_report *report) {
    const ww_run *run = &report->run;
    ww_names steered = {0};
    for (size_t i = 0; i < run->kernels.count; i++)
        if (run->kernels.items[i]->code->steered_by_stale)
            ww_names_add(report->arena, &steered,
                         ww_kernel_short_name(report->arena, run->kernels.items[i]));
    if (run->left_work_out)
        ww_report_add_sample_notices(report);
    add(report, WW_NOTICE_NOT_ANALYSED,
        run->left_work_out
            ? "uninitialised reads, float overflow, and mistakes outside the "
              "samples; a run without --quick checks them"
            : "uninitialised reads and float overflow, which --quick does not check");
    if (steered.count)
        add(report, WW_NOTICE_REMARK,
            SAY("the branches or addresses of %s follow data that --quick left invalid; a full run "
                "may give other counts",
                ww_names_say(report->arena, steered)));
    add(report, WW_NOTICE_REMARK,
        run->left_work_out
            ? "--quick left work out, so the program's own results are invalid, and so is any pass "
              "or failure that it printed"
            : "--quick may make a program's own results invalid, but this one was small enough to "
              "run whole");
}

static const char *say_window(const ww_report *report) {
    const ww_window_facts *window = &report->facts.window;
    if (window->range)
        return SAY("outside the range `%s`%s", window->range,
                   window->launch_skip ? ", or passed by --launch-skip" : "");
    if (window->launch_skip)
        return "passed by --launch-skip";
    return report->run.used_profiler
               ? "outside cudaProfilerStart and cudaProfilerStop (--launch-skip 0 takes them in)"
               : "outside the window";
}

/* A range that was never entered is most often misspelt. */
static void check_range(ww_report *report, const char *name) {
    ww_names others = {0};
    for (size_t i = 0; i < report->run.ranges.count; i++) {
        const ww_record_range *range = report->run.ranges.items[i];
        if (!range->mark && strcmp(range->name, name) == 0)
            return;
        if (!range->mark)
            ww_names_add(report->arena, &others, SAY("`%s`", range->name));
    }
    bool may_come = ww_report_has_notice(report, WW_NOTICE_CUT_SHORT) ||
                    ww_report_has_notice(report, WW_NOTICE_FAILED);
    add(report, may_come ? WW_NOTICE_REMARK : WW_NOTICE_UNSUPPORTED,
        SAY("the program entered no NVTX range named `%s`%s%s", name,
            others.count ? "; it has " : "", ww_names_say(report->arena, others) ?: ""));
}

bool ww_declared_is_unlaunched(const ww_run_declared *kernel) {
    return !kernel->was_launched && !kernel->outside_launches &&
           !ww_starts_with(kernel->name, "cub::") && !ww_starts_with(kernel->name, "thrust::") &&
           !ww_starts_with(kernel->name, "__nv_static_");
}

static void add_declared(ww_report *report) {
    const ww_run *run = &report->run;
    ww_names unlaunched = {0};
    for (size_t i = 0; i < run->declared.count; i++)
        if (ww_declared_is_unlaunched(run->declared.items[i]))
            ww_names_add(report->arena, &unlaunched,
                         ww_short_name(report->arena, run->declared.items[i]->name));
    if (run->outside_launches)
        add(report, WW_NOTICE_NOT_ANALYSED,
            SAY("%s %s", ww_say_count(report->arena, run->outside_launches, "launch"),
                say_window(report)));
    if (unlaunched.count)
        add(report, WW_NOTICE_NOT_ANALYSED,
            SAY("%s never launched: %s",
                unlaunched.count == 1 ? "a kernel that was" : "kernels that were",
                ww_names_say(report->arena, unlaunched)));
}

void ww_report_add_window_notices(ww_report *report) {
    if (report->facts.window.range)
        check_range(report, report->facts.window.range);
    add_declared(report);
    if (report->run.is_quick)
        add_quick(report);
}
