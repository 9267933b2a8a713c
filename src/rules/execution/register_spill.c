/* Spills are ptxas's work and are not in the PTX, so they are not counted. ptxas says how many
 * bytes it spills on each line, and how often that line ran gives an estimate. */
#include "rules/execution/limits.h"

#include "hardware/sizes.h"
#include "rules/kernel/judging.h"
#include "rules/wording.h"

#include <math.h>
#include <string.h>

enum { LEAST_BYTES_FOR_A_NOTE = 32 };

/* ptxas may charge inlined code to its caller's line. A line is taken to spill in its busiest part.
 */
static void add_line(ww_check *check, const ww_run_kernel *kernel, const ww_record_spill *spill,
                     ww_weighted_lines *lines) {
    const ww_record_place *found = NULL;
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const ww_record_place *place = kernel->instructions[i].place;
        while (place && (place->line != spill->line || strcmp(place->file, spill->file) != 0))
            place = place->inlined_at;
        if (place && kernel->tallies[i].warps > (found ? kernel->tallies[busiest].warps : 0)) {
            found = place;
            busiest = i;
        }
    }
    if (ww_user_place(found))
        ww_lines_add(check, lines, found, busiest,
                     (double)kernel->tallies[busiest].warps *
                         (spill->store_bytes + spill->load_bytes) / WW_WORD_BYTES);
}

static void spill_nothing(ww_workload *workload, const void *context) {
    (void)context;
    ww_workload_set_spills(workload, NULL, 0, 0);
}

static void advise(ww_check *check, ww_finding *finding) {
    const ww_record_resources *resources = &finding->kernel->code->resources;
    ww_rebuild lifted = ww_rebuild_of(check, finding->kernel, false);
    ww_rebuild shared = ww_rebuild_of(check, finding->kernel, true);
    bool lifts = lifted.trial && lifted.trial->registers > resources->registers;
    finding->cause = lifts ? "limit" : "pressure";
    if (ww_gain_pays(shared.gain) &&
        (!lifts || ww_gain_most(shared.gain) > ww_gain_most(lifted.gain))) {
        finding->help = WW_SAY(check,
                               "keep the registers with %s, and spill to shared memory by starting "
                               "the kernel with " WW_SPILL_TO_SHARED,
                               ww_say_bounds(check, shared.trial));
        ww_finding_set_gain(finding, shared.gain);
    } else if (lifts) {
        finding->help = WW_SAY(
            check, "with only %s and no `-maxrregcount`, it takes %u registers and spills %s%s",
            ww_say_bounds(check, lifted.trial), lifted.trial->registers,
            ww_say_count(check->arena, lifted.trial->spill_store_bytes, "byte"),
            ww_gain_pays(lifted.gain) ? "" : "; but fewer warps then fit, so the limit can stay");
        ww_finding_set_gain(finding, lifted.gain);
    } else {
        finding->help = "keep fewer values alive at once: unroll less, give each thread a smaller "
                        "tile, or split the kernel where most are live";
        ww_finding_weigh(check, finding, spill_nothing, NULL);
    }
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    const ww_record_resources *resources = &kernel->code->resources;
    if (!resources->spill_store_bytes || !ww_kernel_is_users(kernel) ||
        (resources->spill_store_bytes < LEAST_BYTES_FOR_A_NOTE &&
         !ww_gain_pays(ww_gain_of(check, kernel, spill_nothing, NULL))))
        return;
    ww_weighted_lines lines = {0};
    for (uint32_t i = 0; i < ww_record_length(resources->spills); i++)
        add_line(check, kernel, &resources->spills[i], &lines);
    ww_lines_sort(&lines);
    ww_location kernel_line = ww_kernel_location(check, kernel);
    ww_finding *finding =
        ww_finding_add(check, kernel, lines.count ? lines.items[0].at : kernel_line);
    finding->message =
        WW_SAY(check, "%u registers are too few: ptxas spills %u bytes a thread and reloads %u",
               resources->registers, resources->spill_store_bytes, resources->spill_load_bytes);
    if (lines.count) {
        finding->label = "most of the spill code runs here";
        finding->evidence = WW_SAY(check, "predicted: up to %s warp-wide accesses to local memory",
                                   ww_say_number(check->arena, llround(ww_lines_weight(&lines))));
    }
    ww_finding_relate(check, finding, kernel_line, "the kernel");
    ww_finding_relate_peak(check, finding);
    ww_lines_relate(check, finding, &lines, "also spills");
    advise(check, finding);
}

const ww_rule ww_rule_register_spill = {
    .name = "register-spill",
    .summary = "A kernel needs more registers than it may have, so some live in local memory.",
    .why = "When a thread has more values alive than registers, ptxas stores some to local memory "
           "and loads them back. Each of those is a memory instruction that moves 128 bytes for "
           "the warp, and competes for the cache with the kernel's data.",
    .fix = "Raise or remove the limit that `__launch_bounds__`, `__maxnreg__` or `-maxrregcount` "
           "sets, or spill to shared memory: ptxas is run again both ways, and the gain counts the "
           "warps that are lost. If there is no limit, keep fewer values alive at once.",
    .when = "ptxas reports 32 bytes of spills a thread, or fewer that cost 10%.",
    .before = "__global__ void __launch_bounds__(256, 8) step(float *state) { // 32 registers\n",
    .after = "__global__ void __launch_bounds__(256, 4) step(float *state) { // 64 registers\n",
    .check_kernel = check_kernel};
