/* What a reader must know of a run on a GPU: which kernels have only a time, and why; and how far
 * the samples of the others can be trusted. */
#include "report/contents.h"

#include "rules/shape.h"
#include "rules/wording.h"

#include <string.h>

enum { MAX_REASONS = 8 };

typedef struct {
    const char *why;
    ww_names names;
} kernel_group;

/* The reason for the first of its shapes that has no counts, or NULL. */
static const char *why_unsampled(const ww_run_kernel *kernel) {
    for (size_t i = 0; i < kernel->shapes.count; i++)
        if (!kernel->shapes.items[i]->sampled_launches && kernel->shapes.items[i]->why_unsampled)
            return kernel->shapes.items[i]->why_unsampled;
    return NULL;
}

static void add_unsampled(ww_report *report) {
    kernel_group groups[MAX_REASONS + 1] = {[MAX_REASONS].why = "the JSON report has each reason"};
    for (size_t i = 0; i < report->run.kernels.count; i++) {
        const ww_run_kernel *kernel = report->run.kernels.items[i];
        const char *why = why_unsampled(kernel), *name = ww_short_name(report->arena, kernel->name);
        kernel_group *group = groups;
        while (why && group < groups + MAX_REASONS && group->why && strcmp(group->why, why) != 0)
            group++;
        if (why) {
            group->why = group->why ?: why;
            ww_names_add(report->arena, &group->names,
                         ww_warp_instructions(kernel) ? WW_SAY(report, "some shapes of %s", name)
                                                      : name);
        }
    }
    for (const kernel_group *group = groups; group <= groups + MAX_REASONS; group++)
        if (group->names.count)
            ww_notice_add(report, WW_NOTICE_NOT_ANALYSED,
                          WW_SAY(report, "the lines of %s: %s",
                                 ww_names_say(report->arena, group->names), group->why));
}

static bool saw_only_zeros(const ww_run_kernel *kernel) {
    uint64_t samples = 0, zero_samples = 0;
    for (size_t i = 0; i < kernel->shapes.count; i++) {
        samples += kernel->shapes.items[i]->sampled_launches;
        zero_samples += kernel->shapes.items[i]->zero_samples;
    }
    return samples && zero_samples == samples;
}

static void label_evidence(const ww_report *report, ww_finding *finding) {
    static const char COUNTED[] = "counted";
    if (finding->kernel && finding->evidence && ww_starts_with(finding->evidence, COUNTED))
        finding->evidence = WW_SAY(report, "sampled%s", finding->evidence + strlen(COUNTED));
}

void ww_report_add_sample_notices(ww_report *report) {
    for (size_t i = 0; i < report->findings.count; i++)
        label_evidence(report, report->findings.items[i]);
    add_unsampled(report);
}

void ww_report_add_gpu_notices(ww_report *report) {
    const ww_run *run = &report->run;
    ww_names zeros = {0};
    uint64_t launches = 0, timed_launches = 0;
    for (size_t i = 0; i < run->kernels.count; i++)
        if (saw_only_zeros(run->kernels.items[i]))
            ww_names_add(report->arena, &zeros,
                         ww_short_name(report->arena, run->kernels.items[i]->name));
    for (size_t i = 0; i < run->shapes.count; i++) {
        launches += run->shapes.items[i]->timed_launches ? run->shapes.items[i]->launches : 0;
        timed_launches += run->shapes.items[i]->timed_launches;
    }
    ww_report_add_sample_notices(report);
    if (ww_report_analysed_kernels(report))
        ww_notice_add(
            report, WW_NOTICE_NOT_ANALYSED,
            "mistakes outside the sampled blocks, and in the host's calls; `--backend cpu` checks "
            "them all");
    if (zeros.count)
        ww_notice_add(
            report, WW_NOTICE_REMARK,
            WW_SAY(report,
                   "the samples of %s read nothing but zeros; other data may give other counts",
                   ww_names_say(report->arena, zeros)));
    if (timed_launches < launches)
        ww_notice_add(
            report, WW_NOTICE_REMARK,
            WW_SAY(
                report,
                "%s of %s were timed; the others are taken to last as long as those of their shape",
                ww_say_number(report->arena, timed_launches),
                ww_say_count(report->arena, launches, "launch")));
}
