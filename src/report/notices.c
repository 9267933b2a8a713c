/* What must be said about the run for its findings to be read rightly: what warpwise could not do,
 * what failed, and what it did not look at. A failed assertion or a trap is the program's own
 * verdict on itself, so it is a notice and not a finding. */
#include "report/contents.h"

#include "rules/wording.h"

#include <signal.h>
#include <string.h>

/* The device's own report of an assertion begins with its place, which the notice has already. */
static const char *say_failure(const ww_report *report, const ww_record_failure *failure) {
    static const char *const WHAT[WW_RECORD_CAUSES] = {
        [WW_RECORD_OUT_OF_BOUNDS] = "a launch stopped at an illegal address",
        [WW_RECORD_MISALIGNED] = "a launch stopped at a misaligned address",
        [WW_RECORD_ASSERTED] = "a launch stopped at a failed assertion",
        [WW_RECORD_TRAPPED] = "a launch stopped at a trap",
        [WW_RECORD_STACK_OVERFLOW] = "a launch ran out of stack",
        [WW_RECORD_DEADLOCK] = "a launch could make no progress",
        [WW_RECORD_INVALID_FREE] = "a launch stopped at an invalid free",
        [WW_RECORD_UNSUPPORTED_INSTRUCTION] = "cannot run this kernel"};
    if (!failure->message)
        return WHAT[failure->cause];
    const char *from_block = strstr(failure->message, ": block: [");
    return WW_SAY(report, "%s: %s", WHAT[failure->cause],
                  failure->cause == WW_RECORD_ASSERTED && from_block ? from_block + 2
                                                                     : failure->message);
}

static bool has_rule(ww_record_cause cause) {
    return cause == WW_RECORD_OUT_OF_BOUNDS || cause == WW_RECORD_MISALIGNED ||
           cause == WW_RECORD_DEADLOCK || cause == WW_RECORD_INVALID_FREE;
}

static void add_failures(ww_report *report, const ww_run_kernel *kernel) {
    for (size_t i = 0; i < kernel->failures.count; i++) {
        const ww_record_failure *failure = kernel->failures.items[i];
        if (has_rule(failure->cause) && !report->facts.only_executed)
            continue;
        bool ours = failure->cause == WW_RECORD_UNSUPPORTED_INSTRUCTION;
        ww_notice notice = {ours ? WW_NOTICE_UNSUPPORTED : WW_NOTICE_FAILED,
                            say_failure(report, failure), kernel, ww_location_of(failure->place)};
        ww_source_span(report->sources, &notice.at);
        WW_PUSH(report->arena, &report->notices, notice);
    }
}

static void add_problems(ww_report *report) {
    static const ww_notice_kind KINDS[WW_RECORD_PROBLEM_KINDS] = {
        [WW_RECORD_UNSUPPORTED] = WW_NOTICE_UNSUPPORTED,
        [WW_RECORD_CUT_SHORT] = WW_NOTICE_CUT_SHORT,
        [WW_RECORD_BAD_RANGE] = WW_NOTICE_FAILED,
        [WW_RECORD_REMARK] = WW_NOTICE_REMARK};
    for (size_t i = 0; i < report->run.problems.count; i++) {
        const ww_record_problem *problem = report->run.problems.items[i];
        if (problem->kind == WW_RECORD_BAD_RANGE && !report->facts.only_executed)
            continue;
        ww_notice notice = {KINDS[problem->kind], .message = problem->message};
        if (problem->kind != WW_RECORD_REMARK)
            notice.at = ww_locate(report->sources, ww_call_at(problem->origin));
        WW_PUSH(report->arena, &report->notices, notice);
    }
    for (size_t i = 0; i < report->run.losses.count; i++)
        ww_notice_add(report, WW_NOTICE_UNSUPPORTED, report->run.losses.items[i]);
}

static void add_ending(ww_report *report) {
    const ww_run_facts *facts = &report->facts;
    const char *so = facts->only_executed ? "" : "; the report covers what ran before";
    if (ww_report_has_notice(report, WW_NOTICE_CUT_SHORT))
        return;
    if (facts->cut_short)
        ww_notice_add(report, WW_NOTICE_CUT_SHORT,
                      WW_SAY(report, "the program was stopped at %s%s", facts->cut_short, so));
    else if (facts->interruption)
        ww_notice_add(
            report, WW_NOTICE_CUT_SHORT,
            WW_SAY(report, "the run was interrupted by signal %d (%s)%s", facts->interruption,
                   facts->interruption == SIGINT ? "Ctrl-C" : strsignal(facts->interruption), so));
    else if (report->run.left_work_out && (facts->signal || facts->exit_status) &&
             !ww_report_has_notice(report, WW_NOTICE_FAILED))
        ww_notice_add(
            report, WW_NOTICE_CUT_SHORT,
            WW_SAY(
                report,
                "the program ended with %s %d, as one that checks its results may under --quick%s",
                facts->signal ? "signal" : "status", facts->signal ?: facts->exit_status, so));
    else if (facts->signal)
        ww_notice_add(report, WW_NOTICE_FAILED,
                      WW_SAY(report, "the program was killed by signal %d (%s)%s%s", facts->signal,
                             strsignal(facts->signal),
                             facts->signal == SIGKILL ? ", as it would be if memory ran out" : "",
                             so));
    else if (facts->exit_status)
        ww_notice_add(report, WW_NOTICE_FAILED,
                      WW_SAY(report, "the program exited with status %d", facts->exit_status));
}

/* "a, b, c and 2 more", or NULL when the test holds for no kernel. */
static const char *kernels_where(const ww_report *report, bool (*test)(const ww_run_kernel *)) {
    ww_names names = {0};
    for (size_t i = 0; i < report->run.kernels.count; i++)
        if (test(report->run.kernels.items[i]))
            ww_names_add(report->arena, &names,
                         ww_short_name(report->arena, report->run.kernels.items[i]->name));
    return ww_names_say(report->arena, names);
}

static bool is_left_out(const ww_run_kernel *kernel) {
    return kernel->launches && !kernel->instruction_count &&
           !kernel->shapes.items[0]->why_unsampled;
}

static bool is_unfinished(const ww_run_kernel *kernel) {
    return kernel->unfinished_launches > 0;
}

static bool is_skipped(const ww_run_kernel *kernel) {
    return kernel->skipped_launches > 0;
}

static bool is_unjudged(const ww_run_kernel *kernel) {
    return kernel->instruction_count && kernel->failures.count;
}

static bool lacks_resources(const ww_run_kernel *kernel) {
    return kernel->launches && kernel->instruction_count && kernel->code->resources.why_unknown;
}

static bool lacks_spills(const ww_run_kernel *kernel) {
    const ww_record_resources *resources = &kernel->code->resources;
    return kernel->launches && kernel->instruction_count && !resources->why_unknown &&
           !resources->spills_known;
}

static bool lacks_lines(const ww_run_kernel *kernel) {
    return kernel->launches && kernel->instruction_count && !kernel->code->place &&
           !kernel->instructions[kernel->instruction_count - 1].place;
}

static const struct {
    bool (*test)(const ww_run_kernel *kernel);
    ww_notice_kind kind;
    const char *before, *after;
} GAPS[] = {{is_unfinished, WW_NOTICE_NOT_ANALYSED, "a launch of ",
             " was still running when the program ended"},
            {is_skipped, WW_NOTICE_NOT_ANALYSED, "launches of ",
             " did not run, because an earlier one had failed"},
            {is_unjudged, WW_NOTICE_NOT_ANALYSED, "the speed of ", ", since a launch failed"},
            {is_left_out, WW_NOTICE_NOT_ANALYSED, "", ", left out by --kernel"},
            {lacks_spills, WW_NOTICE_NOT_ANALYSED, "spills in ", ", which ptxas did not report"},
            {lacks_lines, WW_NOTICE_REMARK, "build with `-lineinfo` to get source lines for ", ""}};

static bool has_failed_launch(const ww_run *run) {
    for (size_t i = 0; i < run->kernels.count; i++)
        if (run->kernels.items[i]->failures.count)
            return true;
    return false;
}

static const char *why_no_kernel(const ww_report *report) {
    const ww_run *run = &report->run;
    for (size_t i = 0; i < run->calls.count; i++)
        if (strstr(run->calls.items[i]->function, "LaunchKernel") && !run->calls.items[i]->error)
            return "the program ended before any of its launches ran";
    return run->processes.count ? "the program launched no kernel"
                                : "the program made no CUDA call that warpwise could see";
}

static void add_gaps(ww_report *report) {
    const ww_run *run = &report->run;
    for (size_t i = 0; i < WW_COUNT_OF(GAPS); i++) {
        const char *names = kernels_where(report, GAPS[i].test);
        bool was_halted = GAPS[i].test == is_skipped &&
                          (ww_report_has_notice(report, WW_NOTICE_CUT_SHORT) ||
                           (!has_failed_launch(run) && kernels_where(report, is_unfinished)));
        if (names && !was_halted)
            ww_notice_add(report, GAPS[i].kind,
                          WW_SAY(report, "%s%s%s", GAPS[i].before, names, GAPS[i].after));
    }
    for (size_t i = 0; i < run->kernels.count; i++)
        if (lacks_resources(run->kernels.items[i])) {
            ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                          WW_SAY(report, "the registers, spills and occupancy of %s: %s",
                                 kernels_where(report, lacks_resources),
                                 run->kernels.items[i]->code->resources.why_unknown));
            break;
        }
    if (run->on_gpu)
        ww_report_add_gpu_notices(report);
    if (run->kernels.count && !report->gpu)
        ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                      "occupancy, because the GPU's description is missing");
    if (run->library_work.count)
        ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                      "library calls: they ran as CPU code, not as kernels");
    ww_report_add_window_notices(report);
    if (!run->kernels.count && !run->outside_launches &&
        !ww_report_has_notice(report, WW_NOTICE_UNSUPPORTED))
        ww_notice_add(report, WW_NOTICE_REMARK, why_no_kernel(report));
}

void ww_report_add_notices(ww_report *report) {
    for (size_t i = 0; i < report->run.kernels.count; i++)
        add_failures(report, report->run.kernels.items[i]);
    add_problems(report);
    add_ending(report);
    if (!report->facts.only_executed)
        add_gaps(report);
}
