/* The text report: a line on what ran, the tables, the findings, the notices, and a line of totals.
 * Findings that say the same of the same line, as a template's instances do, are printed once. */
#include "report/page.h"

#include "report/speed.h"
#include "rules/gain.h"
#include "rules/wording.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHORT_FINDINGS = 8, SHORT_RELATED = 4, SHORT_KERNELS = 3 };

/* Less is no gain; and a gain at scale is named when it differs by more than this share. */
static const double LEAST_GAIN = 1.005, NOTABLE_SHARE = 0.1;

#define SAY(...) ww_arena_printf(page->arena, __VA_ARGS__)

static const ww_ink SEVERITY_INKS[] = {[WW_SEVERITY_ERROR] = WW_INK_RED,
                                       [WW_SEVERITY_WARNING] = WW_INK_YELLOW,
                                       [WW_SEVERITY_NOTE] = WW_INK_CYAN};

static int margin_of(ww_location at) {
    return snprintf(NULL, 0, "%2u", at.line);
}

static const char *say_line(ww_page *page, ww_location at) {
    return SAY("%s:%u", ww_report_path(page->report, at.file), at.line);
}

static void put_place(ww_page *page, ww_location at, const ww_run_kernel *kernel) {
    if (!at.file && !kernel)
        return;
    ww_page_put(page, WW_INK_BLUE, "%*s-->", margin_of(at), "");
    if (at.file)
        ww_page_put(page, WW_INK_PLAIN, " %s%s", say_line(page, at),
                    at.column ? SAY(":%u", at.column) : "");
    if (kernel)
        ww_page_put(page, WW_INK_PLAIN, " in %s", ww_kernel_short_name(page->arena, kernel));
    ww_page_end_line(page);
}

static void put_detail(ww_page *page, ww_location at, const char *text) {
    if (!text)
        return;
    ww_page_put(page, WW_INK_BLUE, "%*s =", margin_of(at), "");
    ww_page_put(page, WW_INK_PLAIN, " %s", text);
    ww_page_end_line(page);
}

/* Places with the same label share a line. */
static void put_related(ww_page *page, const ww_finding *finding) {
    const ww_related *all = finding->related.items;
    for (size_t i = 0, end; i < finding->related.count; i = end) {
        const char *text = SAY("%s: %s", all[i].label, say_line(page, all[i].at));
        size_t left_out = 0;
        for (end = i + 1; end < finding->related.count && strcmp(all[end].label, all[i].label) == 0;
             end++) {
            bool same_file = strcmp(all[end].at.file, all[end - 1].at.file) == 0;
            if (end - i >= SHORT_RELATED && !page->style.all)
                left_out++;
            else
                text = SAY("%s, %s", text,
                           same_file ? SAY("%u", all[end].at.line) : say_line(page, all[end].at));
        }
        put_detail(page, finding->at, left_out ? SAY("%s and %zu more", text, left_out) : text);
    }
}

static bool says_the_same(ww_page *page, const ww_finding *a, const ww_finding *b) {
    return a->rule == b->rule && a->severity == b->severity && a->kernel && b->kernel &&
           a->at.file && ww_same_line(a->at, b->at) &&
           (strcmp(a->message, b->message) == 0 ||
            strcmp(ww_kernel_base_name(page->arena, a->kernel),
                   ww_kernel_base_name(page->arena, b->kernel)) == 0);
}

/* Marks the later findings that this one stands for, and names their kernels; NULL for none. */
static const char *fold_repeats(ww_page *page, size_t index, bool *folded) {
    const ww_findings *findings = &page->report->findings;
    const char *names = NULL;
    size_t count = 0;
    for (size_t i = index + 1; i < findings->count && !page->style.all; i++) {
        if (folded[i] || !says_the_same(page, findings->items[index], findings->items[i]))
            continue;
        folded[i] = true;
        const char *name = ww_kernel_short_name(page->arena, findings->items[i]->kernel);
        if (count++ < SHORT_KERNELS)
            names = SAY("%s %s", names ? SAY("%s,", names) : "also in", name);
    }
    return count > SHORT_KERNELS ? SAY("%s and %zu more", names, count - SHORT_KERNELS) : names;
}

/* "1.06x", "1.8x", "12x" */
static const char *say_gain(ww_page *page, double gain) {
    long hundredths = lround(gain * 100);
    return hundredths < 120 ? SAY("%ld.%02ldx", hundredths / 100, hundredths % 100)
                            : SAY("%sx", ww_say_ratio(page->arena, gain));
}

static const char *say_gain_now(ww_page *page, const ww_finding *finding, bool differs_at_scale) {
    ww_gain gain = finding->gain;
    if (gain.now < LEAST_GAIN)
        return SAY("none%s%s", differs_at_scale ? " at this size" : "",
                   gain.now < 1 / WW_WORTH_A_WARNING ? SAY(" (%s)", say_gain(page, gain.now)) : "");
    const char *saved = ww_say_time(page->arena, gain.saved_ns);
    if (!finding->kernel || !finding->rule->check_kernel)
        return SAY("%s for the run, %s less, leaving out the host's set-up",
                   say_gain(page, gain.now), saved);
    return SAY("%s for this kernel, %s of all kernels' %s", say_gain(page, gain.now), saved,
               ww_say_time(page->arena, page->report->kernels_ns));
}

static void put_gain(ww_page *page, const ww_finding *finding) {
    ww_gain gain = finding->gain;
    if (gain.now <= 0)
        return;
    bool differs =
        gain.at_scale >= WW_WORTH_A_WARNING &&
        (gain.now < WW_WORTH_A_WARNING || fabs(gain.at_scale / gain.now - 1) > NOTABLE_SHARE);
    put_detail(page, finding->at,
               SAY("gain: %s%s (predicted for %s)", say_gain_now(page, finding, differs),
                   differs ? SAY("; %s at scale", say_gain(page, gain.at_scale)) : "",
                   page->report->gpu_name));
    if (ww_finding_pays_on_consumer(finding))
        put_detail(
            page, finding->at,
            SAY("this would be a warning on a consumer GPU: %s at scale on an " WW_CONSUMER_GPU,
                say_gain(page, gain.on_consumer)));
}

static void put_finding(ww_page *page, const ww_finding *finding, const char *also_in) {
    ww_ink ink = SEVERITY_INKS[finding->severity];
    ww_page_end_line(page);
    ww_page_put(page, ink, "%s[%s]", ww_severity_name(finding->severity), finding->rule->name);
    ww_page_put(page, WW_INK_BOLD, ": %s", finding->message);
    ww_page_end_line(page);
    put_place(page, finding->at, finding->kernel);
    ww_page_quote(page, finding->at, finding->label, ink, margin_of(finding->at));
    put_gain(page, finding);
    put_detail(page, finding->at, finding->evidence);
    put_related(page, finding);
    put_detail(page, finding->at, also_in);
    put_detail(page, finding->at, SAY("help: %s", finding->help));
}

/* Returns how many warnings were left out. Errors never are, and notes wait for --all. */
static size_t put_findings(ww_page *page) {
    const ww_findings *findings = &page->report->findings;
    bool *folded = WW_NEW(page->arena, bool, findings->count);
    size_t shown = 0, left_out = 0;
    for (size_t i = 0; i < findings->count; i++) {
        ww_severity severity = findings->items[i]->severity;
        if (folded[i] || (severity == WW_SEVERITY_NOTE && !page->style.all))
            continue;
        if (severity == WW_SEVERITY_WARNING && shown++ >= SHORT_FINDINGS && !page->style.all)
            left_out++;
        else
            put_finding(page, findings->items[i], fold_repeats(page, i, folded));
    }
    return left_out;
}

static void put_notice(ww_page *page, const ww_notice *notice) {
    static const struct {
        const char *word;
        ww_ink ink;
    } KINDS[] = {[WW_NOTICE_UNSUPPORTED] = {"error", WW_INK_RED},
                 [WW_NOTICE_FAILED] = {"failed", WW_INK_RED},
                 [WW_NOTICE_CUT_SHORT] = {"incomplete", WW_INK_YELLOW},
                 [WW_NOTICE_NOT_ANALYSED] = {"not analysed", WW_INK_YELLOW},
                 [WW_NOTICE_REMARK] = {"note", WW_INK_CYAN}};
    ww_page_put(page, WW_INK_BOLD, "warpwise: ");
    ww_page_put(page, KINDS[notice->kind].ink, "%s", KINDS[notice->kind].word);
    ww_page_put(page, WW_INK_PLAIN, ": %s", notice->message);
    ww_page_end_line(page);
    put_place(page, notice->at, notice->kernel);
    ww_page_quote(page, notice->at, NULL, KINDS[notice->kind].ink, margin_of(notice->at));
}

static const char *say_sources(const ww_report *report) {
    bool calibrated = !report->gpu || report->gpu->calibrated;
    if (report->run.on_gpu)
        return calibrated ? "times are measured, counts sampled, bounds and gains predicted"
                          : "times are measured, counts sampled, bounds and gains predicted "
                            "(uncalibrated)";
    if (report->run.left_work_out)
        return calibrated
                   ? "counts are sampled, times predicted"
                   : "counts are sampled, times predicted from its data sheet (uncalibrated)";
    return calibrated ? "times are predicted"
                      : "times are predicted from its data sheet (uncalibrated)";
}

static void put_heading(ww_page *page) {
    const ww_report *report = page->report;
    uint64_t launches = 0, kernels = 0;
    for (size_t i = 0; i < report->run.kernels.count; i++) {
        launches += report->run.kernels.items[i]->launches;
        kernels += report->run.kernels.items[i]->launches > 0;
    }
    ww_page_end_line(page);
    ww_page_put(page, WW_INK_BOLD, "warpwise: ");
    ww_page_put(page, WW_INK_PLAIN, "%s of %s on %s%s; %s",
                ww_say_count(page->arena, launches, "launch"),
                ww_say_count(page->arena, kernels, "kernel"),
                report->run.on_gpu ? "this machine's " : "an emulated ",
                report->gpu_name ? report->gpu_name : "GPU", say_sources(report));
    ww_page_end_line(page);
}

/* "1 error, 2 warnings", or NULL. */
static const char *say_counts(ww_page *page, const size_t *counts) {
    const char *text = NULL;
    for (size_t i = 0; i < WW_COUNT_OF(SEVERITY_INKS); i++) {
        const char *count = ww_say_count(page->arena, counts[i], ww_severity_name(i));
        if (counts[i])
            text = text ? SAY("%s, %s", text, count) : count;
    }
    return text;
}

static void put_totals(ww_page *page, size_t warnings_left_out) {
    const ww_findings *findings = &page->report->findings;
    size_t counts[WW_COUNT_OF(SEVERITY_INKS)] = {0}, for_consumers = 0;
    for (size_t i = 0; i < findings->count; i++) {
        counts[findings->items[i]->severity]++;
        for_consumers += ww_finding_pays_on_consumer(findings->items[i]);
    }
    size_t notes = page->style.all ? 0 : counts[WW_SEVERITY_NOTE];
    counts[WW_SEVERITY_NOTE] -= notes;
    const char *shown = say_counts(page, counts);
    const char *hidden = say_counts(
        page, (size_t[]){[WW_SEVERITY_WARNING] = warnings_left_out, [WW_SEVERITY_NOTE] = notes});
    ww_page_put(page, WW_INK_BOLD, "warpwise: ");
    ww_page_put(page, WW_INK_PLAIN, "%s",
                shown   ? shown
                : notes ? "no errors or warnings"
                        : "no findings in what was analysed");
    if (page->report->allowed.count)
        ww_page_put(page, WW_INK_PLAIN, "; %zu allowed by comments", page->report->allowed.count);
    if (hidden)
        ww_page_put(page, WW_INK_PLAIN, "; --all shows %s%s", warnings_left_out ? "the other " : "",
                    hidden);
    if (notes && for_consumers)
        ww_page_put(page, WW_INK_PLAIN, " (%zu would be %s on a consumer GPU)", for_consumers,
                    for_consumers == 1 ? "a warning" : "warnings");
    if (shown)
        ww_page_put(page, WW_INK_PLAIN, "; `warpwise explain %s` says more",
                    findings->items[0]->rule->name);
    ww_page_end_line(page);
}

void ww_report_write_text(const ww_report *report, ww_text_style style, ww_text *out) {
    ww_arena arena = {0};
    ww_page page = {.report = report, .arena = &arena, .style = style, .out = out};
    const ww_run *run = &report->run;
    bool has_body = !report->facts.only_executed && run->kernels.count + run->library_work.count +
                                                        run->ranges.count + report->findings.count;
    size_t left_out = 0;
    if (has_body) {
        put_heading(&page);
        ww_page_time_parts(&page);
        ww_page_tables(&page);
        left_out = put_findings(&page);
        ww_page_end_line(&page);
    }
    for (size_t i = 0; i < report->notices.count; i++)
        put_notice(&page, &report->notices.items[i]);
    bool went_wrong = ww_report_has_notice(report, WW_NOTICE_UNSUPPORTED) ||
                      ww_report_has_notice(report, WW_NOTICE_FAILED);
    if (report->findings.count || (has_body && !went_wrong && ww_report_analysed_kernels(report)))
        put_totals(&page, left_out);
    ww_arena_release(&arena);
}
