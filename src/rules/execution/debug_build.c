/* One finding for the whole run, since one flag is its cause. The optimised code is not at hand, so
 * the gain is that of taking out what an optimiser surely would. */
#include "rules/kernel/outline.h"

#include "model/execution_changes.h"
#include "record/counters.h"
#include "rules/wording.h"

/* Calls and their arguments, variables that live in local memory, and jumps to the next line. */
static bool is_scaffolding(const ww_outline *outline, uint32_t at) {
    return ww_touches(outline, at, WW_RECORD_LOCAL) ||
           ww_opcode_is(outline, at, "call ret cvta mov") ||
           ww_form_has(&outline->listing.forms[at], "param") ||
           (ww_opcode_is(outline, at, "bra") && !outline->code[at].conditional);
}

static void optimise(ww_workload *workload, const void *context) {
    ww_record_kernel *optimised =
        ww_arena_copy(workload->arena, workload->kernel, sizeof *optimised);
    optimised->debug = false;
    workload->kernel = optimised;
    const ww_machine_op *ops = ww_machine_ops(workload->arena, workload->gpu, optimised);
    for (uint32_t at = 0; at < workload->item_count; at++) {
        workload->items[at].op = ops[at];
        if (is_scaffolding(context, at))
            ww_workload_drop(workload, at);
    }
}

/* Adds a kernel's time, and what would be left of it. */
static void add_times(ww_check *check, const ww_run_kernel *kernel, double *before, ww_gain *left) {
    const ww_outline *outline = ww_outline_of(check, kernel);
    ww_gain gain = outline ? ww_gain_of(check, kernel, optimise, outline) : (ww_gain){0};
    if (!gain.now)
        return;
    *before += ww_time_ns(&kernel->time);
    left->now += ww_time_ns(&kernel->time) / gain.now;
    left->at_scale += ww_time_ns(&kernel->time) / gain.at_scale;
}

static void check_run(ww_check *check) {
    const ww_run_kernel *first = NULL;
    uint64_t count = 0;
    double before = 0;
    ww_gain left = {0};
    for (size_t i = 0; i < check->run->kernels.count; i++) {
        const ww_run_kernel *kernel = check->run->kernels.items[i];
        if (!kernel->code->debug || !kernel->instruction_count)
            continue;
        first = first ? first : kernel;
        count++;
        add_times(check, kernel, &before, &left);
    }
    if (!first)
        return;
    ww_finding *finding = ww_finding_add(check, first, ww_kernel_location(check, first));
    finding->message =
        WW_SAY(check, "%s built with `-G`, so speed was not judged",
               count == 1 ? "this kernel was"
                          : WW_SAY(check, "%s were", ww_say_count(check->arena, count, "kernel")));
    finding->help =
        "build with `-lineinfo` in place of `-G`: it gives lines and keeps the optimiser";
    if (before > 0)
        ww_finding_set_gain(finding, (ww_gain){.now = before / left.now,
                                               .at_scale = before / left.at_scale,
                                               .saved_ns = before - left.now});
    finding->severity = WW_SEVERITY_WARNING;
}

const ww_rule ww_rule_debug_build = {
    .name = "debug-build",
    .summary = "The device code was built with `-G`, so its speed figures mean nothing.",
    .why = "`-G` turns the device optimiser off. Variables live in local memory, functions are "
           "not inlined, and the kernel runs many times the instructions of a release build.",
    .fix = "Build with `-lineinfo`, which gives source lines and changes no code. In CMake, use "
           "the `Release` or `RelWithDebInfo` build type.",
    .when = "A kernel that ran was built with `-G`. Its errors are still found, and the other "
            "speed rules pass over it.",
    .before = "nvcc -G -g app.cu\n",
    .after = "nvcc -lineinfo -g app.cu\n",
    .check_run = check_run};
