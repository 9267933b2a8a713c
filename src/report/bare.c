/* The report on kernels that have no program. With no launch it is all notices; with one that
 * --launch made, nothing is said of the host, whose code is ours. */
#include "report/contents.h"

#include "base/demangle.h"
#include "rules/shape.h"
#include "rules/wording.h"

static ww_run_shape *shape_of(ww_arena *arena, const ww_bare_kernel *bare) {
    ww_record_place place = {bare->file, .line = bare->line};
    ww_record_kernel code = {.name = bare->mangled_name,
                             .place =
                                 bare->file ? ww_arena_copy(arena, &place, sizeof place) : NULL,
                             .resources = bare->resources};
    ww_run_kernel kernel = {.name = ww_demangle_function(arena, bare->mangled_name),
                            .code = ww_arena_copy(arena, &code, sizeof code)};
    ww_run_shape shape = {.kernel = ww_arena_copy(arena, &kernel, sizeof kernel),
                          .block = {bare->threads, 1, 1}};
    return ww_arena_copy(arena, &shape, sizeof shape);
}

static const char *say_spills(const ww_report *report, const ww_record_resources *has) {
    if (has->spill_store_bytes + has->spill_load_bytes)
        return WW_SAY(report, "spills of %u bytes stored and %u loaded", has->spill_store_bytes,
                      has->spill_load_bytes);
    const char *spills = has->spills_known ? "no spills" : "spills unknown";
    return has->stack_bytes
               ? WW_SAY(report, "%s, %u bytes of local memory", spills, has->stack_bytes)
               : spills;
}

static const char *say_kernel(const ww_report *report, const ww_run_shape *shape) {
    const ww_record_resources *has = &shape->kernel->code->resources;
    ww_occupancy occupancy = {0};
    ww_shape_occupancy(report->gpu, shape, &occupancy);
    return WW_SAY(report, "%s: %s, %s, %s shared bytes; occupancy %u%% with blocks of %u%s",
                  ww_short_name(report->arena, shape->kernel->name),
                  ww_say_count(report->arena, has->registers, "register"), say_spills(report, has),
                  ww_say_number(report->arena, has->shared_bytes),
                  ww_percent(occupancy.warps, occupancy.max_warps), shape->block.x,
                  occupancy.warps < occupancy.max_warps
                      ? WW_SAY(report, ", limited by %s", ww_limiter_name(occupancy.limiter))
                      : "");
}

void ww_report_add_bare(ww_report *report) {
    const ww_bare_facts *bare = &report->facts.bare;
    ww_notice_add(
        report, WW_NOTICE_NOT_ANALYSED,
        WW_SAY(
            report,
            "speed and mistakes, since there is no main function; this is what ptxas gives for %s",
            report->gpu_name));
    for (size_t i = 0; i < bare->kernels.count; i++) {
        WW_PUSH(report->arena, &report->bare_shapes,
                shape_of(report->arena, &bare->kernels.items[i]));
        ww_notice_add(report, WW_NOTICE_REMARK, say_kernel(report, report->bare_shapes.items[i]));
    }
    for (size_t i = 0; i < bare->kernels.count; i++)
        ww_notice_add(
            report, WW_NOTICE_REMARK,
            WW_SAY(report, "to run it, start from --launch '%s'", bare->kernels.items[i].launch));
    for (size_t i = 0; i < bare->template_launches.count; i++)
        ww_notice_add(report, WW_NOTICE_REMARK,
                      WW_SAY(report,
                             "a template has no code until it is used: start from --launch '%s'",
                             bare->template_launches.items[i]));
}

void ww_report_leave_out_driver(ww_report *report) {
    size_t kept = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        ww_finding *finding = report->findings.items[i];

        bool is_about_kernel = finding->kernel && (finding->rule->check_kernel ||
                                                   finding->rule == &ww_rule_debug_build);
        if (is_about_kernel ||
            (finding->severity == WW_SEVERITY_ERROR && finding->rule != &ww_rule_bad_copy))
            report->findings.items[kept++] = finding;
    }
    report->findings.count = kept;
    report->timelines.count = 0;
    ww_notice_add(
        report, WW_NOTICE_REMARK,
        "the data is synthetic, as --launch gave it; a real program's may give other counts");
}
