/* Constant memory that the lanes of a warp index differently. The fix is modelled as global loads
 * of the same addresses, which hit L1. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "rules/wording.h"

static const double LEAST_ADDRESSES = 1.5; /* in the mean request */

static void read_through_l1(ww_workload *workload, const void *context) {
    const ww_access_set *loads = context;
    const ww_record_access *is = &loads->leader->is;
    ww_spread spread = ww_spread_of(is->worst.addresses, is->worst.warp.lanes, is->width_bytes);
    WW_EACH_CHOSEN (access, workload, loads->chosen, WW_RECORD_CONSTANT) {
        double share = access->cost / access->requests / WW_MAX(is->worst.cost, 1);
        ww_workload_move(workload, access, WW_RECORD_GLOBAL, WW_MAX(share * spread.sectors, 1));
        access->flow.lines = access->requests * WW_MAX(share * spread.lines, 1);
        access->flow.l1_passes = access->requests * WW_MAX(share * spread.l1_passes, 1);
        ww_workload_add(workload, access->instruction, "add.s32", access->requests);
    }
}

static void report(ww_check *check, const ww_run_kernel *kernel, const ww_array *array) {
    ww_record_cost total = array->loads.total;
    const char *name;
    ww_finding *finding =
        ww_access_set_finding(check, kernel, &array->loads, "constant memory", &name);
    finding->cause = "varying index";
    finding->message =
        WW_SAY(check, "each warp reads %s addresses of %s, one after another",
               ww_say_ratio(check->arena, (double)total.cost / (double)total.requests), name);
    finding->label = "the index differs between lanes";
    finding->help = array->buffer->name
                        ? WW_SAY(check,
                                 "declare %s `__device__`, not `__constant__`: L1 serves "
                                 "all the lanes at once",
                                 name)
                        : "pass the table as a `const __restrict__` pointer to global memory: L1 "
                          "serves all the lanes at once";
    finding->waste = total.cost - total.requests;
    finding->waste_unit = "addresses";
    finding->evidence = WW_SAY(check, "counted: %s distinct addresses in %s",
                               ww_say_number(check->arena, total.cost),
                               ww_say_count(check->arena, total.requests, "request"));
    ww_finding_weigh(check, finding, read_through_l1, &array->loads);
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    ww_arrays arrays = ww_arrays_of(check, kernel, WW_RECORD_CONSTANT);
    for (size_t i = 0; i < arrays.count; i++) {
        ww_record_cost total = arrays.items[i].loads.total;
        if (total.requests && (double)total.cost >= LEAST_ADDRESSES * (double)total.requests)
            report(check, kernel, &arrays.items[i]);
    }
}

const ww_rule ww_rule_constant_serialized = {
    .name = "constant-serialized",
    .summary = "Lanes of a warp read different addresses of constant memory.",
    .why = "The constant cache gives one value to a whole warp at a time. When 32 lanes want 32 "
           "entries of a table, the load is replayed 32 times.",
    .fix = "Keep `__constant__` for values that all lanes read together. Declare a table that is "
           "indexed by thread or by data `__device__`; `cudaMemcpyToSymbol` still fills it.",
    .when = "The mean request to one constant array has at least one and a half addresses.",
    .before = "__constant__ float curve[256];\n"
              "out[i] = curve[level[i]];\n",
    .after = "__device__ float curve[256];\n"
             "out[i] = curve[level[i]];\n",
    .check_kernel = check_kernel};
