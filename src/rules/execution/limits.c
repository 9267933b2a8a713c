/* A trial was made for the block size of the kernel's first launch. Its bounds would forbid a
 * larger block, so it is not offered when there was one. */
#include "rules/execution/limits.h"

#include "model/execution_changes.h"

static void rebuild(ww_workload *workload, const void *context) {
    const ww_rebuild *it = context;
    ww_workload_rebuild(workload, it->trial, &it->local);
}

static bool suits_all_launches(const ww_run_kernel *kernel, const ww_record_trial *trial) {
    for (size_t i = 0; i < kernel->shapes.count; i++)
        if (ww_record_volume(kernel->shapes.items[i]->block) > trial->threads)
            return false;
    return true;
}

ww_rebuild ww_rebuild_of(ww_check *check, const ww_run_kernel *kernel, bool spills_to_shared) {
    const ww_record_resources *resources = &kernel->code->resources;
    ww_rebuild found = {.local = {.spill_store_bytes = resources->spill_store_bytes,
                                  .spill_load_bytes = resources->spill_load_bytes,
                                  .spills = resources->spills}};
    for (uint32_t i = 0; i < ww_record_length(resources->trials); i++) {
        const ww_record_trial *trial = &resources->trials[i];
        if (!trial->spills_to_shared && trial->blocks)
            found.local = *trial;
        if (!trial->spills_to_shared == !spills_to_shared && suits_all_launches(kernel, trial))
            found.trial = trial;
    }
    if (found.trial)
        found.gain = ww_gain_of(check, kernel, rebuild, &found);
    return found;
}

const char *ww_say_bounds(ww_check *check, const ww_record_trial *trial) {
    return trial->blocks
               ? WW_SAY(check, "`__launch_bounds__(%u, %u)`", trial->threads, trial->blocks)
               : WW_SAY(check, "`__launch_bounds__(%u)`", trial->threads);
}

ww_location ww_finding_relate_peak(ww_check *check, ww_finding *finding) {
    uint32_t registers;
    uint32_t peak = ww_peak_pressure(check->arena, finding->kernel->code, &registers);
    const ww_record_instruction *code = finding->kernel->instructions;
    while (peak + 1 < finding->kernel->instruction_count && !ww_location_of(code[peak].place).file)
        peak++;
    ww_location at = ww_location_of(code[peak].place);
    ww_finding_relate(check, finding, at, "most values are live here");
    return at;
}
