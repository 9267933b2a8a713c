/* Global accesses with the same cause and stride are one finding, on the line that wastes most.
 * Those that a vector type would mend are left to narrow-access. */
#include "rules/memory/spread_advice.h"

#include "base/bits.h"
#include "record/counters.h"
#include "rules/kernel/access_runs.h"
#include "rules/wording.h"

enum { LEAST_WASTED_SECTORS = 16 };

static const double LEAST_SHARE_FOR_A_NOTE = 0.1; /* of the kernel's sectors */

static ww_record_cost cost_on_line(const ww_spread_group *all, const ww_suspect *member) {
    ww_record_cost cost = {0};
    for (size_t i = 0; i < all->members.count; i++)
        if (ww_same_line(all->members.items[i]->written.at, member->written.at))
            ww_cost_add(&cost, all->members.items[i]->access->total);
    return cost;
}

/* The worst access of the worst line. */
static const ww_suspect *leader_of(const ww_spread_group *all) {
    const ww_suspect *leader = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < all->members.count; i++) {
        const ww_suspect *member = all->members.items[i];
        uint64_t waste = ww_cost_excess(cost_on_line(all, member));
        if (!leader || waste > most ||
            (waste == most &&
             ww_cost_excess(member->access->total) > ww_cost_excess(leader->access->total))) {
            leader = member;
            most = waste;
        }
    }
    return leader;
}

static void report(ww_check *check, const ww_spread_group *all, const ww_spread_advice *it,
                   uint64_t kernel_sectors) {
    const ww_written_access *written = &all->leader->written;
    const ww_run_access *access = all->leader->access;
    ww_finding *finding = ww_finding_add(check, all->kernel, written->at);
    ww_finding_set_gain(finding, it->gain);
    finding->access = &access->is;
    finding->cause = it->cause;
    finding->label = it->label;
    finding->help = it->help;
    double requests = WW_MAX(access->total.requests, 1);
    finding->message = WW_SAY(check, "%s: each warp touches %s sectors to %s %s; %s would do",
                              it->cause, ww_say_ratio(check->arena, access->total.cost / requests),
                              ww_operation_verb(access->is.operation),
                              ww_say_name(check, written->name, "global memory"),
                              ww_say_ratio(check->arena, access->total.ideal_cost / requests));
    finding->waste = ww_cost_excess(all->set.total);
    finding->waste_unit = "sectors";
    finding->evidence = WW_SAY(check, "counted: %s sectors too many, %u%% of the kernel's",
                               ww_say_number(check->arena, finding->waste),
                               ww_percent(finding->waste, kernel_sectors));
    for (size_t i = 0; i < all->members.count; i++)
        ww_finding_join(check, finding, all->members.items[i]->written.at, "the same cause");
    ww_finding_relate_callers(check, finding,
                              all->kernel->instructions[access->is.instruction].place);
}

/* One change of axes or of the threads' work mends every stride at once. */
static bool is_like(const ww_suspect *it, const ww_suspect *first) {
    bool same_line = it->written.at.file && ww_same_line(it->written.at, first->written.at);
    bool same_stride = it->stride_bytes == first->stride_bytes;
    if (it->cause != first->cause)
        return same_stride && WW_MIN(it->cause, first->cause) == WW_SPREAD_STRIDE &&
               WW_MAX(it->cause, first->cause) == WW_SPREAD_OWN_RUNS;
    return same_stride || same_line || it->cause == WW_SPREAD_SWAPPED_AXES ||
           it->cause == WW_SPREAD_OWN_RUNS;
}

static void check_kernel(ww_check *check, const ww_run_kernel *kernel) {
    size_t count = kernel->accesses.count;
    ww_suspect *suspects = WW_NEW(check->arena, ww_suspect, count);
    bool *taken = WW_NEW(check->arena, bool, kernel->instruction_count);
    ww_access_runs vectors = ww_vector_runs_of(check, kernel);
    for (size_t i = 0; i < vectors.count; i++)
        for (uint32_t k = 0; k < vectors.items[i].length; k++)
            taken[vectors.items[i].instructions[k]] = true;
    for (size_t i = 0; i < count; i++)
        suspects[i] = ww_examine_access(check, kernel, kernel->accesses.items[i]);

    uint64_t sectors = kernel->counters.of[WW_COUNTER_GLOBAL_LOAD_SECTORS] +
                       kernel->counters.of[WW_COUNTER_GLOBAL_STORE_SECTORS];
    for (size_t first = 0; first < count; first++) {
        ww_spread_group all = {.kernel = kernel};
        for (size_t i = first; suspects[first].cause && i < count; i++) {
            bool *is_taken = &taken[suspects[i].access->is.instruction];
            if (*is_taken || !is_like(&suspects[i], &suspects[first]))
                continue;
            *is_taken = true;
            WW_PUSH(check->arena, &all.members, &suspects[i]);
            ww_access_set_add(check, kernel, &all.set, suspects[i].access);
        }
        uint64_t waste = ww_cost_excess(all.set.total);
        if (waste < LEAST_WASTED_SECTORS)
            continue;
        all.leader = leader_of(&all);
        ww_spread_advice it = ww_advise_on_spread(check, &all);
        if (ww_gain_pays(it.gain) || (double)waste >= LEAST_SHARE_FOR_A_NOTE * (double)sectors)
            report(check, &all, &it, sectors);
    }
}

const ww_rule ww_rule_uncoalesced_access = {
    .name = "uncoalesced-access",
    .summary = "A warp touches more sectors of global memory than its bytes need.",
    .why = "Global memory moves in sectors of 32 bytes. When the 32 lanes of a warp read "
           "consecutive floats, four sectors serve them all. When the lanes are far apart, each "
           "brings in a sector of its own and uses an eighth of it.",
    .fix = "Let consecutive values of `threadIdx.x` touch consecutive addresses. The finding names "
           "what prevents that: a stride, swapped axes, an array of structures, a misaligned "
           "start, unpitched rows, a narrow block, a gather or scatter, or an irregular index.",
    .when =
        "Mending one cause would gain 10%, or it wastes a tenth of the kernel's sectors. "
        "Broadcasts, warps with only a few addresses, the shifted taps of a stencil and atomics "
        "are left alone. A gather is given a gain only where sorting is a real choice: each "
        "thread takes one index from an array, and the kernel runs at least four times.",
    .before = "int row = blockIdx.x * blockDim.x + threadIdx.x;\n"
              "int col = blockIdx.y * blockDim.y + threadIdx.y;\n"
              "out[row * width + col] = 2 * in[row * width + col];\n",
    .after = "int col = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "int row = blockIdx.y * blockDim.y + threadIdx.y;\n"
             "out[row * width + col] = 2 * in[row * width + col];\n",
    .check_kernel = check_kernel};
