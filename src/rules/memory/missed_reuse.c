/* Data that is loaded many times, as a ladder of three fixes. A thread that reloads one address
 * should keep it in a register. A block that reloads global data may gain from a shared tile,
 * though L1 often serves it as well. And where threads still load an operand for each operation,
 * each should compute several results. A kernel is told of the first of these that pays, but a
 * window needs no shared tile before its register tile. A stencil that shares little within a block
 * may still share much between blocks, which is for marching.c. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "rules/kernel/judging.h"
#include "rules/memory/marching.h"
#include "rules/memory/register_tile.h"
#include "rules/wording.h"

enum { MOST_HOISTED = 16, LEAST_LOADS = 4 /* by each thread */, LEAST_REUSE_IN_A_LOOP = 6 };

/* Reloads */

typedef struct {
    ww_access_set loads;
    uint64_t addresses;
    uint32_t count;
} reloads;

static void hoist(ww_workload *workload, const void *context) {
    const reloads *all = context;
    WW_EACH_CHOSEN (access, workload, all->loads.chosen, WW_RECORD_GLOBAL) {
        ww_workload_thin(workload, access, (double)all->addresses / (double)all->loads.lanes);
        workload->items[access->instruction].op.part = WW_PART_STABLE_READ;
    }
    workload->needs.registers += all->count - 1;
}

static bool is_written(const ww_arrays *arrays, const ww_access_set *loads) {
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].buffer->address == loads->members.items[0]->is.first.buffer.address)
            return arrays->items[i].written;
    return true;
}

static bool check_reloads(ww_check *check, const ww_run_kernel *kernel, const ww_arrays *arrays) {
    ww_revisits revisits = ww_revisits_of(check, kernel);
    reloads all = {0};
    for (size_t i = 0; i < revisits.count; i++) {
        const ww_revisit *revisit = &revisits.items[i];
        if (revisit->stores.members.count || is_written(arrays, &revisit->loads))
            continue;
        ww_access_set_add_all(check, kernel, &all.loads, &revisit->loads);
        all.addresses += revisit->addresses;
        all.count++;
    }
    if (!all.count || all.count > MOST_HOISTED)
        return false;
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, &all.loads, "this array", &name);
    finding->cause = "reload";
    finding->message =
        WW_SAY(check, "each thread reads the same element of %s %s times", name,
               ww_say_ratio(check->arena, (double)all.loads.lanes / (double)all.addresses));
    finding->label = "the compiler must assume that a store in between may have changed it";
    finding->help = "read it into a local variable once, before the loop";
    finding->evidence =
        WW_SAY(check, "counted: %s loads of %s", ww_say_number(check->arena, all.loads.lanes),
               ww_say_count(check->arena, all.addresses, "element"));
    ww_finding_weigh(check, finding, hoist, &all);
    return finding->severity == WW_SEVERITY_WARNING;
}

/* Shared tiles */

static bool suits_tile(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    const ww_access_set *loads = &array->loads;
    if (!loads->members.count || ww_array_suits_constant(check, array) ||
        ww_access_set_per_thread(kernel, loads) < LEAST_LOADS ||
        ww_block_reuse(&loads->flow) < WW_LEAST_TILE_REUSE)
        return false;
    const ww_run_access *leader = loads->leader;
    /* Each trip would fill a tile with a halo and wait twice, for a few neighbours that hit L1. */
    if (ww_is_looped(&kernel->instructions[leader->is.instruction]) &&
        ww_steps_of(&leader->is.first).x_bytes &&
        ww_block_reuse(&loads->flow) < LEAST_REUSE_IN_A_LOOP)
        return false;
    return ww_is_plain_transfer(kernel, leader) && ww_steps_of(&leader->is.first).regular &&
           !ww_address_is_data(kernel, &leader->is);
}

static void report_tile(ww_check *check, const ww_run_kernel *kernel, const ww_access_set *loads,
                        ww_gain gain) {
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, loads, "this array", &name);
    finding->cause = "shared tile";
    finding->message = WW_SAY(check, "each block reads the same elements of %s %s times", name,
                              ww_say_ratio(check->arena, ww_block_reuse(&loads->flow)));
    finding->label = ww_gain_pays(gain) ? "every thread fetches its own copy through L1"
                                        : "L1 serves the repeats about as fast as a tile would";
    finding->help = WW_SAY(check,
                           "let the block load a piece of %s into a `__shared__` tile, one element "
                           "for each thread, call `__syncthreads()`, and read the tile",
                           name);
    if (gain.now && ww_gain_most(gain) <= 1)
        finding->help =
            "leave it: a `__shared__` tile would cost more in stores and barriers than it saves";
    finding->evidence = WW_SAY(check, "sampled: %u%% of these loads repeat one of the block's",
                               ww_percent(loads->flow.block_repeats, loads->flow.lanes));
    ww_finding_set_gain(finding, gain);
}

static const char *say_results(ww_check *check, const ww_register_tile *tile) {
    if (tile->columns > 1)
        return WW_SAY(check, "%u x %u times as many results", tile->rows, tile->columns);
    bool has_rows = tile->loads.leader->is.first.warp.block_size.y > 1;
    return WW_SAY(check, "%u %s", tile->rows,
                  !tile->slides ? "results"
                  : has_rows    ? "results, one below another,"
                                : "adjacent results, from vector loads,");
}

static void report_register_tile(ww_check *check, const ww_run_kernel *kernel,
                                 const ww_register_tile *tile) {
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, &tile->loads, "this array", &name);
    finding->cause = "register tile";
    finding->message = WW_SAY(check, "threads load %s again for nearly every operation", name);
    finding->label = "neighbouring threads load the same values";
    finding->help = WW_SAY(check,
                           "let each thread compute %s in a local array, so that one load serves "
                           "several; unroll the loops over them%s",
                           say_results(check, tile), tile->slides ? " and over the window" : "");
    finding->evidence = WW_SAY(check, "counted: %s operations for each value loaded",
                               ww_say_ratio(check->arena, tile->operations_per_value));
    ww_finding_set_gain(finding, tile->gain);
}

/* Coalescing and registers for accumulators come first, and change what is left to gain. */
static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_arrays arrays = ww_arrays_of(check, kernel, WW_RECORD_GLOBAL);
    if (ww_earlier_warning(check, kernel, "uncoalesced-access global-accumulator") ||
        check_reloads(check, kernel, &arrays))
        return;
    ww_access_set loads = {0};
    for (size_t i = 0; i < arrays.count; i++)
        if (suits_tile(check, kernel, &arrays.items[i]))
            ww_access_set_add_all(check, kernel, &loads, &arrays.items[i].loads);
    ww_gain gain = loads.members.count ? ww_gain_of_tile(check, kernel, &loads) : (ww_gain){0};
    ww_register_tile tile;
    if (ww_find_register_tile(check, kernel, &tile) &&
        !ww_yields_to(check, kernel, "bank-conflict", tile.gain) &&
        (!ww_gain_pays(gain) || (tile.slides && tile.gain.at_scale > gain.at_scale)))
        report_register_tile(check, kernel, &tile);
    else if ((ww_gain_pays(gain) || !ww_check_marching(check, kernel, &arrays)) &&
             loads.members.count)
        report_tile(check, kernel, &loads, gain);
}

const ww_rule ww_rule_missed_reuse = {
    .name = "missed-reuse",
    .summary = "The same data is loaded many times, and could be kept closer.",
    .why = "An SM can do four times as many multiply-adds as it can load words, even from L1 or "
           "shared memory. A matrix product with one result in each thread loads two words for "
           "each multiply-add, and so its arithmetic units are nearly idle.",
    .fix = "Read a value that does not change into a variable. Load what a block shares into a "
           "`__shared__` tile. Then give each thread several results, so that a value in a "
           "register is used several times. A tile costs stores, barriers and index arithmetic, "
           "so for a small stencil, whose repeats hit L1 anyway, it is slower than none.",
    .when = "A thread reads one address four times or more; or a block's threads use each element "
            "of an array three times or more; or threads share the values that they load, do "
            "fewer than two operations on each, and would gain 10% from a register tile; or blocks "
            "fetch a field from L2 several times, and marching along one axis would gain 30%.",
    .before = "for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];\n",
    .after = "for (int k0 = 0; k0 < n; k0 += 16) {\n"
             "    a_tile[ty][tx] = a[row * n + k0 + tx];\n"
             "    b_tile[ty][tx] = b[(k0 + ty) * n + col];\n"
             "    __syncthreads();\n"
             "    for (int k = 0; k < 16; k++) sum += a_tile[ty][k] * b_tile[k][tx];\n"
             "    __syncthreads();\n"
             "}\n",
    .check_kernel = check_kernel};
