/* A thread that stores to one address again and again. The compiler must keep every store, and
 * every later load behind it, when another pointer might be aimed at the same bytes. */
#include "base/whole.h"
#include "rules/kernel/access_set.h"

#include "rules/wording.h"

enum { LEAST_VISITS = 4 };

typedef struct {
    ww_access_set accesses, stores;
    uint64_t addresses;
} accumulators;

static void keep_in_registers(ww_workload *workload, const void *context) {
    const accumulators *all = context;
    uint64_t loads = all->accesses.lanes - all->stores.lanes;
    WW_EACH_CHOSEN (access, workload, all->accesses.chosen, WW_RECORD_GLOBAL) {
        uint64_t visits = access->operation == WW_RECORD_STORE ? all->stores.lanes : loads;
        if (visits > all->addresses)
            ww_workload_thin(workload, access, (double)all->addresses / (double)visits);
        if (access->operation == WW_RECORD_STORE)
            workload->items[access->instruction].op.part = WW_PART_PLAIN;
    }
}

/* Any one of them holds up the loads, so all of a kernel's are one finding. */
static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_revisits revisits = ww_revisits_of(check, kernel);
    accumulators all = {0};
    for (size_t i = 0; i < revisits.count; i++) {
        const ww_revisit *revisit = &revisits.items[i];
        if (revisit->stores.lanes < LEAST_VISITS * revisit->addresses)
            continue;
        ww_access_set_add_all(check, kernel, &all.stores, &revisit->stores);
        ww_access_set_add_all(check, kernel, &all.accesses, &revisit->stores);
        ww_access_set_add_all(check, kernel, &all.accesses, &revisit->loads);
        all.addresses += revisit->addresses;
    }
    if (!all.addresses)
        return;
    const char *name;
    ww_finding *finding = ww_access_set_finding(check, kernel, &all.stores, "global memory", &name);
    double visits = (double)all.stores.lanes / (double)all.addresses;
    finding->cause = "accumulator";
    finding->message = WW_SAY(check, "each thread writes the same element of %s %s times", name,
                              ww_say_ratio(check->arena, visits));
    finding->label = "each round's store goes to L2, and the next round's loads wait behind it";
    finding->help = WW_SAY(
        check, "keep the value in a local variable, and write it to %s once, after the loop", name);
    finding->waste = ww_whole((double)all.stores.total.cost * (1 - 1 / visits));
    finding->waste_unit = "sectors";
    finding->evidence =
        WW_SAY(check, "counted: %s stores to %s", ww_say_number(check->arena, all.stores.lanes),
               ww_say_count(check->arena, all.addresses, "element"));
    ww_finding_weigh(check, finding, keep_in_registers, &all);
}

const ww_rule ww_rule_global_accumulator = {
    .name = "global-accumulator",
    .summary = "A thread stores to one global address again and again.",
    .why = "The compiler keeps `out[i] += ...` in a register only if it can prove that nothing "
           "else in the loop reads `out[i]`. With plain pointers it cannot, so each round stores "
           "to L2, and the loads of the next round cannot start early.",
    .fix = "Sum in a local variable, and store it once after the loop.",
    .when = "A thread stores at least four times to an address that it works out once. Volatile "
            "stores, and loops with a barrier, a fence or an atomic, are left alone.",
    .before = "for (int k = 0; k < n; k++) out[i] += a[k * n + i] * b[k];\n",
    .after = "float sum = out[i];\n"
             "for (int k = 0; k < n; k++) sum += a[k * n + i] * b[k];\n"
             "out[i] = sum;\n",
    .check_kernel = check_kernel};
