/* What a kernel would take with other launch bounds cannot be worked out, so ptxas is asked. That
 * costs a fraction of a second, once for each build, and is done only where a finding could follow:
 * a kernel that spills, and one whose registers are a little over a step of occupancy. The PTX
 * that a process compiles for this is limited, so that a program of many kernels stays quick. */
#include "capture/resources.h"

#include "base/bits.h"
#include "base/text.h"
#include "capture/image.h"
#include "hardware/occupancy.h"

enum { BUDGET_BYTES = 6 << 20, LEAST_CHARGE_BYTES = 256 << 10, FIRST_PTX_SPILLING_TO_SHARED = 9 };

typedef struct {
    ww_modules *modules;
    const ww_ptx_function *entry;
    const ww_gpu *gpu;
    ww_block_needs needs;
    bool may_spill_to_shared;
    WW_VEC(ww_resources) trials;
} experiment;

static bool charge(const ww_modules *modules) {
    static size_t spent_bytes;
    size_t bytes = WW_MAX(ww_assembly_bytes(modules, NULL), LEAST_CHARGE_BYTES);
    return __atomic_fetch_add(&spent_bytes, bytes, __ATOMIC_RELAXED) < BUDGET_BYTES;
}

/* Returns whether the kernel was built, and spills. */
static bool try_bounds(experiment *it, uint32_t blocks, bool to_shared) {
    if ((to_shared && !it->may_spill_to_shared) || !charge(it->modules))
        return false;
    ww_resources trial =
        ww_resources_under(it->modules, it->entry, ww_gpu_architecture(it->gpu),
                           (ww_launch_bounds){it->needs.threads, blocks, to_shared});
    if (trial.known && trial.spills_known)
        WW_PUSH(&it->modules->arena, &it->trials, trial);
    return trial.spill_store_bytes > 0;
}

static void try_without_limit(experiment *it, const ww_resources *built) {
    ww_block_needs more = it->needs;
    more.registers++;
    if (built->register_limit && ww_occupancy_of(it->gpu, more).blocks)
        try_bounds(it, 0, false);
    try_bounds(it, ww_occupancy_of(it->gpu, it->needs).blocks, true);
}

static void try_cap(experiment *it) {
    ww_block_needs capped = it->needs;
    capped.registers = ww_occupancy_near_cap(it->gpu, it->needs);
    uint32_t blocks = capped.registers ? ww_occupancy_of(it->gpu, capped).blocks : 0;
    if (blocks && try_bounds(it, blocks, false))
        try_bounds(it, blocks, true);
}

static bool is_a_librarys(const ww_ptx_function *entry) {
    return ww_starts_with(entry->name, "_ZN3cub") || ww_starts_with(entry->name, "_ZN6thrust");
}

const ww_resources *ww_resources_with_trials(ww_modules *modules, const ww_launch *launch,
                                             const ww_gpu *gpu) {
    const ww_ptx_function *entry = launch->kernel->entry;
    const ww_resources *built = ww_resources_of(modules, entry, ww_gpu_architecture(gpu));
    if (!built->known || entry->module->debug || is_a_librarys(entry))
        return built;
    experiment it = {
        .modules = modules,
        .entry = entry,
        .gpu = gpu,
        .needs = {.threads = launch->block.x * launch->block.y * launch->block.z,
                  .registers = built->registers,
                  .shared_bytes = (uint64_t)built->shared_bytes + launch->dynamic_shared_bytes,
                  .barriers = built->barriers},
        .may_spill_to_shared = !launch->dynamic_shared_bytes && !modules->relocatable &&
                               entry->module->version_major >= FIRST_PTX_SPILLING_TO_SHARED};
    pthread_mutex_lock(&modules->lock);
    if (built->spill_store_bytes)
        try_without_limit(&it, built);
    else
        try_cap(&it);
    ww_resources *tried = WW_NEW(&modules->arena, ww_resources, 1);
    *tried = *built;
    tried->trials = it.trials.items;
    tried->trial_count = it.trials.count;
    pthread_mutex_unlock(&modules->lock);
    return tried;
}
