/* What a reader must know of a run on a GPU: which kernels have only a time, and why; and how far
 * the samples of the others can be trusted. */
#include "report/contents.h"

#include "rules/shape.h"
#include "rules/wording.h"

#include <string.h>

enum { MAX_REASONS = 8 };

#define SAY(...) ww_arena_printf(report->arena, __VA_ARGS__)

typedef struct {
    const char *why;
    ww_names names;
} kernel_group;

static void add(ww_report *report, ww_notice_kind kind, const char *message) {
    WW_PUSH(report->arena, &report->notices, (ww_notice){kind, .message = message});
}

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
        const char *why = why_unsampled(kernel),
                   *name = ww_kernel_short_name(report->arena, kernel);
        kernel_group *group = groups;
        while (why && group < groups + MAX_REASONS && group->why && strcmp(group->why, why) != 0)
            group++;
        if (why) {
            group->why = group->why ?: why;
            ww_names_add(report->arena, &group->names,
                         ww_warp_instructions(kernel) ? SAY("some shapes of %s", name) : name);
        }
    }
    for (const kernel_group *group = groups; group <= groups + MAX_REASONS; group++)
        if (group->names.count)
            add(report, WW_NOTICE_NOT_ANALYSED,
                SAY("the lines of %s: %s", ww_names_say(report->arena, group->names), group->why));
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
        finding->evidence = SAY("sampled%s", finding->evidence + strlen(COUNTED));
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
                         ww_kernel_short_name(report->arena, run->kernels.items[i]));
    for (size_t i = 0; i < run->shapes.count; i++) {
        launches += run->shapes.items[i]->timed_launches ? run->shapes.items[i]->launches : 0;
        timed_launches += run->shapes.items[i]->timed_launches;
    }
    ww_report_add_sample_notices(report);
    if (ww_report_analysed_kernels(report))
        add(report, WW_NOTICE_NOT_ANALYSED,
            "mistakes outside the sampled blocks, and in the host's calls; `--backend cpu` checks "
            "them all");
    if (zeros.count)
        add(report, WW_NOTICE_REMARK,
            SAY("the samples of %s read nothing but zeros; other data may give other counts",
                ww_names_say(report->arena, zeros)));
    if (timed_launches < launches)
        add(report, WW_NOTICE_REMARK,
            SAY("%s of %s were timed; the others are taken to last as long as those of their shape",
                ww_say_number(report->arena, timed_launches),
                ww_say_count(report->arena, launches, "launch")));
}
