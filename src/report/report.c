/* Builds a report: reads the run, asks the rules and adds the notices. */
#include "report/contents.h"

#include "base/bits.h"
#include "base/file.h"
#include "record/counters.h"

#include <string.h>

static void load_gpu(ww_report *report) {
    report->gpu_name = report->run.gpu ? report->run.gpu : report->facts.gpu;
    ww_gpu *gpu = WW_NEW(report->arena, ww_gpu, 1);
    ww_error err;
    if (report->gpu_name && ww_gpu_load(report->gpu_name, gpu, &err)) {
        report->gpu = gpu;
        report->gpu_name = gpu->name;
    }
}

static void sum_times(ww_report *report) {
    for (size_t i = 0; i < report->run.kernels.count; i++)
        report->kernels_ns += ww_time_ns(&report->run.kernels.items[i]->time);
}

static void drop_unplaced(ww_finding *finding) {
    size_t kept = 0;
    for (size_t i = 0; i < finding->related.count; i++) {
        ww_location at = finding->related.items[i].at;
        if (at.file && !ww_same_line(at, finding->at))
            finding->related.items[kept++] = finding->related.items[i];
    }
    finding->related.count = kept;
}

static bool lacks_host_line(const ww_finding *finding) {
    if (finding->severity == WW_SEVERITY_NOTE)
        return false;
    for (size_t i = 0; finding->rule->finds_errors && i < finding->related.count; i++)
        if (finding->related.items[i].at.origin)
            return true;
    return finding->at.origin && !ww_origin_is_in_python(finding->at.origin);
}

static void settle_host_lines(ww_report *report) {
    bool lacks_lines = false;
    for (size_t i = 0; i < report->findings.count; i++) {
        lacks_lines |= lacks_host_line(report->findings.items[i]);
        drop_unplaced(report->findings.items[i]);
    }
    if (lacks_lines && !report->lacks_program && !report->facts.bare.is_driven)
        ww_notice_add(report, WW_NOTICE_REMARK,
                      "build with `-g` to see the host lines of allocations and "
                      "launches (this also needs addr2line)");
}

bool ww_report_build(ww_arena *arena, const ww_run_facts *facts, ww_report **result,
                     ww_error *err) {
    ww_report *report = WW_NEW(arena, ww_report, 1);
    report->arena = arena;
    report->facts = *facts;
    if (!ww_run_read(arena, facts->record_directory, &report->run, err))
        return false;
    if (facts->is_kept && !ww_report_take_kept(report, err))
        return false;
    report->run.on_gpu |= facts->on_gpu;
    report->sources = WW_NEW(arena, ww_sources, 1);
    /* Under --launch the host's code is ours. */
    *report->sources = (ww_sources){arena, .run = facts->bare.is_driven ? NULL : &report->run};
    report->folder = ww_path_resolve(arena, ".");
    load_gpu(report);
    sum_times(report);
    report->timelines = ww_timelines_of(arena, report->gpu, &report->run);
    if (!facts->only_executed)
        report->findings = ww_rules_check((ww_check){
            arena, &report->run, report->gpu, report->timelines, .sources = report->sources});
    if (facts->bare.is_driven && !facts->only_executed)
        ww_report_leave_out_driver(report);
    (facts->bare.is_bare ? ww_report_add_bare : ww_report_add_notices)(report);

    settle_host_lines(report);
    ww_report_set_allowed_aside(report);
    *result = report;
    return true;
}

const char *ww_report_path(const ww_report *report, const char *path) {
    if (!path || !report->folder || !ww_starts_with(path, report->folder) ||
        path[strlen(report->folder)] != '/')
        return path;
    path += strlen(report->folder) + 1;
    while (ww_starts_with(path, "./"))
        path += 2;
    return path;
}

size_t ww_report_analysed_kernels(const ww_report *report) {
    size_t count = 0;
    for (size_t i = 0; i < report->run.kernels.count; i++) {
        const ww_run_kernel *kernel = report->run.kernels.items[i];
        count += kernel->instruction_count && kernel->launches > kernel->unfinished_launches &&
                 (!report->run.on_gpu || kernel->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS]);
    }
    return count;
}

bool ww_report_is_complete(const ww_report *report) {
    for (size_t i = 0; i < report->run.kernels.count; i++)
        if (report->run.kernels.items[i]->unfinished_launches)
            return false;
    return !report->facts.signal && !ww_report_has_notice(report, WW_NOTICE_CUT_SHORT) &&
           !ww_report_has_notice(report, WW_NOTICE_UNSUPPORTED);
}

static bool takes_part(const ww_run_process *process) {
    return process->record.process->rank >= 0 || process->launches || process->library_flops;
}

double ww_report_imbalance(const ww_report *report) {
    uint64_t count = 0, most = 0, sum = 0;
    for (size_t i = 0; i < report->run.processes.count; i++) {
        const ww_run_process *process = &report->run.processes.items[i];
        uint64_t work = process->counters.of[WW_COUNTER_PTX_WARP_INSTRUCTIONS];
        count += takes_part(process);
        most = WW_MAX(most, work);
        sum += work;
    }
    return count > 1 && sum ? (double)most * count / sum : 0;
}
