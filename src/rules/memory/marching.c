/* The loads in question are those of a field with about one element for each thread, which nothing
 * else in their block touches, and which together fetch the field several times over. */
#include "rules/memory/marching.h"

#include "base/bits.h"
#include "base/whole.h"
#include "rules/wording.h"

enum {
    STEPS = 8,
    INDEXING_STEPS = 3, /* of those, what working out addresses comes to: the rest is stepping */
    MOST_NEIGHBOURS = 17
};

static const double LEAST_FETCHES = 2.5, MOST_REPEATS = 0.25, LEAST_GAIN = 1.3;

typedef struct {
    ww_access_set loads;
    float *copies;
    uint32_t neighbours;
} march;

static void walk(ww_workload *workload, const void *context) {
    const march *fix = context;
    ww_workload_coarsen(workload, STEPS, fix->copies);
    workload->needs.registers += fix->neighbours;
}

static ww_access_set unshared_loads(ww_check *check, const ww_run_kernel *kernel,
                                    const ww_array *array) {
    ww_access_set loads = {0};
    for (size_t i = 0; i < array->loads.members.count; i++) {
        const ww_run_access *load = array->loads.members.items[i];
        ww_steps steps = ww_steps_of(&load->is.first);
        if (ww_is_plain_transfer(kernel, load) && steps.regular &&
            steps.x_bytes == load->is.width_bytes && !ww_address_is_data(kernel, &load->is) &&
            load->flow.block_repeats <= MOST_REPEATS * load->flow.lanes)
            ww_access_set_add(check, kernel, &loads, load);
    }
    return loads;
}

static void choose_copies(ww_check *check, const ww_run_kernel *kernel, march *fix) {
    const bool *is_work = ww_value_work(check, kernel);
    fix->copies = WW_NEW(check->arena, float, kernel->instruction_count);
    for (uint32_t i = 0; i < kernel->instruction_count; i++)
        fix->copies[i] = is_work[i] ? STEPS : INDEXING_STEPS;
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        uint32_t at = kernel->accesses.items[i]->is.instruction;
        fix->copies[at] =
            fix->loads.chosen[at] ? 1 + (STEPS - 1.0F) / (float)fix->neighbours : STEPS;
    }
}

static bool check_array(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    march fix = {.loads = unshared_loads(check, kernel, array)};
    if (array->written || !fix.loads.members.count)
        return false;
    double field_bytes = array->loads.flow.cold_read_bytes;
    double own_bytes =
        (double)kernel->tallies[0].threads * fix.loads.members.items[0]->is.width_bytes;
    double fetches = fix.loads.flow.l2_sectors * WW_SECTOR_BYTES / WW_MAX(field_bytes, 1);
    fix.neighbours = ww_small_whole(ww_access_set_per_thread(kernel, &fix.loads) + 0.5);
    if (fetches < LEAST_FETCHES || !fix.neighbours || fix.neighbours > MOST_NEIGHBOURS ||
        2 * field_bytes < own_bytes || field_bytes > 2 * own_bytes)
        return false;
    choose_copies(check, kernel, &fix);
    ww_gain gain = ww_gain_of(check, kernel, walk, &fix);
    if (ww_gain_that_matters(gain) < LEAST_GAIN)
        return false;
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, &fix.loads, "this array", &name);
    finding->cause = "marching";
    finding->message = WW_SAY(check, "each element of %s comes from L2 %s times", name,
                              ww_say_ratio(check->arena, fetches));
    finding->label = "other blocks load these neighbours too";
    finding->help =
        WW_SAY(check,
               "let each thread step through %d or more points along that axis, keeping "
               "its neighbours there in registers and loading only the new one",
               STEPS);
    finding->evidence = WW_SAY(check, "sampled: %s sectors miss L1",
                               ww_say_number(check->arena, ww_whole(fix.loads.flow.l2_sectors)));
    ww_finding_set_gain(finding, gain);
    return true;
}

bool ww_check_marching(ww_check *check, const ww_run_kernel *kernel, const ww_arrays *arrays) {
    for (size_t i = 0; i < arrays->count; i++)
        if (check_array(check, kernel, &arrays->items[i]))
            return true;
    return false;
}
