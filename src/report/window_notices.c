/* What a reader must know when only a part of the program was analysed: what --quick left out, what
 * lay outside the window, and the kernels that were never launched. */
#include "report/contents.h"

#include "rules/wording.h"

#include <string.h>

static void add_quick(ww_report *report) {
    const ww_run *run = &report->run;
    ww_names steered = {0};
    for (size_t i = 0; i < run->kernels.count; i++)
        if (run->kernels.items[i]->code->steered_by_stale)
            ww_names_add(report->arena, &steered,
                         ww_short_name(report->arena, run->kernels.items[i]->name));
    if (run->left_work_out)
        ww_report_add_sample_notices(report);
    ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                  run->left_work_out
                      ? "uninitialised reads, float overflow, and mistakes outside the "
                        "samples; a run without --quick checks them"
                      : "uninitialised reads and float overflow, which --quick does not check");
    if (steered.count)
        ww_notice_add(
            report, WW_NOTICE_REMARK,
            WW_SAY(
                report,
                "the branches or addresses of %s follow data that --quick left invalid; a full run "
                "may give other counts",
                ww_names_say(report->arena, steered)));
    ww_notice_add(
        report, WW_NOTICE_REMARK,
        run->left_work_out
            ? "--quick left work out, so the program's own results are invalid, and so is any pass "
              "or failure that it printed"
            : "--quick may make a program's own results invalid, but this one was small enough to "
              "run whole");
}

static const char *say_window(const ww_report *report) {
    const ww_window_facts *window = &report->facts.window;
    if (window->range)
        return WW_SAY(report, "outside the range `%s`%s", window->range,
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
            ww_names_add(report->arena, &others, WW_SAY(report, "`%s`", range->name));
    }
    bool may_come = ww_report_has_notice(report, WW_NOTICE_CUT_SHORT) ||
                    ww_report_has_notice(report, WW_NOTICE_FAILED);
    ww_notice_add(report, may_come ? WW_NOTICE_REMARK : WW_NOTICE_UNSUPPORTED,
                  WW_SAY(report, "the program entered no NVTX range named `%s`%s%s", name,
                         others.count ? "; it has " : "",
                         ww_names_say(report->arena, others) ?: ""));
}

bool ww_declared_is_unlaunched(const ww_run_declared *kernel) {
    return !kernel->was_launched && !kernel->outside_launches &&
           !WW_STARTS_WITH_ANY(kernel->name, "cub::", "thrust::", "__nv_static_");
}

static void add_declared(ww_report *report) {
    const ww_run *run = &report->run;
    ww_names unlaunched = {0};
    for (size_t i = 0; i < run->declared.count; i++)
        if (ww_declared_is_unlaunched(run->declared.items[i]))
            ww_names_add(report->arena, &unlaunched,
                         ww_short_name(report->arena, run->declared.items[i]->name));
    if (run->outside_launches)
        ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                      WW_SAY(report, "%s %s",
                             ww_say_count(report->arena, run->outside_launches, "launch"),
                             say_window(report)));
    if (unlaunched.count)
        ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                      WW_SAY(report, "%s never launched: %s",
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
