/* An array is known by the buffer that the first sample of an access lies in. An address that is
 * used again is known by its register, which only one instruction writes, and its offset. */
#include "rules/kernel/access_set.h"

#include "base/bits.h"
#include "base/text.h"
#include "model/execution_changes.h"
#include "record/counters.h"
#include "rules/kernel/outline.h"

#include <string.h>

enum {
    LEAST_VISITS = 4,
    INDEXED_CONSTANT_BYTES = 512 /* a loop over more is slower than from global memory */
};

void ww_access_set_add(ww_check *check, const ww_run_kernel *kernel, ww_access_set *set,
                       const ww_run_access *access) {
    if (!set->chosen)
        set->chosen = WW_NEW(check->arena, bool, kernel->instruction_count);
    set->chosen[access->is.instruction] = true;
    WW_PUSH(check->arena, &set->members, access);
    if (!set->leader || access->total.cost > set->leader->total.cost)
        set->leader = access;
    ww_cost_add(&set->total, access->total);
    ww_cache_flow_add(&set->flow, &access->flow, 1);
    set->lanes += kernel->tallies[access->is.instruction].guarded_threads;
}

void ww_access_set_add_all(ww_check *check, const ww_run_kernel *kernel, ww_access_set *set,
                           const ww_access_set *more) {
    for (size_t i = 0; i < more->members.count; i++)
        ww_access_set_add(check, kernel, set, more->members.items[i]);
}

double ww_access_set_per_thread(const ww_run_kernel *kernel, const ww_access_set *set) {
    return (double)set->lanes / (double)WW_MAX(kernel->tallies[0].threads, 1);
}

ww_finding *ww_access_set_finding(ww_check *check, const ww_run_kernel *kernel,
                                  const ww_access_set *set, const char *unnamed,
                                  const char **name) {
    const ww_record_access *is = &set->leader->is;
    ww_written_access written =
        ww_access_as_written(check, kernel, is->instruction, is->operation, &is->first.buffer);
    *name = ww_say_name(check, written.name, unnamed);
    ww_finding *finding = ww_finding_add(check, kernel, written.at);
    finding->access = is;
    for (size_t i = 0; i < set->members.count; i++) {
        uint32_t index = set->members.items[i]->is.instruction;
        ww_finding_join(check, finding, ww_instruction_location(kernel, index), "the same cause");
    }
    ww_finding_relate_callers(check, finding, kernel->instructions[is->instruction].place);
    return finding;
}

static ww_array *array_at(ww_check *check, ww_arrays *arrays, const ww_record_buffer *buffer) {
    for (size_t i = 0; i < arrays->count; i++)
        if (arrays->items[i].buffer->address == buffer->address)
            return &arrays->items[i];
    WW_PUSH(check->arena, arrays, (ww_array){.buffer = buffer});
    return &arrays->items[arrays->count - 1];
}

ww_arrays ww_arrays_of(ww_check *check, const ww_run_kernel *kernel, ww_record_space space) {
    ww_arrays arrays = {0};
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_run_access *access = kernel->accesses.items[i];
        const char *name = access->is.first.buffer.name;
        if (access->is.space != space || !access->is.first.warp.lanes ||
            (name && ww_starts_with(name, "__cudart")))
            continue;
        ww_array *array = array_at(check, &arrays, &access->is.first.buffer);
        ww_access_set *sets[] = {&array->loads, &array->stores, &array->atomics};
        array->written |= access->is.operation != WW_RECORD_LOAD ||
                          ww_is_ordered(kernel->instructions[access->is.instruction].spelling);
        if (ww_access_is_users(kernel, access))
            ww_access_set_add(check, kernel, sets[access->is.operation], access);
    }
    return arrays;
}

bool ww_array_suits_constant(const ww_check *check, const ww_array *array) {
    const ww_access_set *loads = &array->loads;
    if (!check->gpu || array->written || !loads->members.count || !array->buffer->size_bytes ||
        (double)array->buffer->size_bytes > check->gpu->rates.constant_bytes)
        return false;
    const ww_record_access *is = &loads->leader->is;
    if (array->buffer->size_bytes > INDEXED_CONSTANT_BYTES &&
        !ww_address_is_fixed(is->kernel->instructions, is->instruction))
        return false;
    return loads->total.cost == loads->total.requests && loads->lanes > loads->total.requests &&
           ww_lane_pattern_of(&is->first).distinct == 1;
}

/* For each register, the one instruction that writes it, plus 1; else 0 or UINT32_MAX. */
static const uint32_t *writers_of(ww_check *check, const ww_run_kernel *kernel) {
    uint32_t *writers = WW_NEW(check->arena, uint32_t, kernel->code->register_end + 1);
    for (uint32_t i = 0; i < kernel->instruction_count; i++) {
        const ww_record_operands *operands = &kernel->instructions[i].operands;
        for (uint32_t k = 0; k < operands->write_count; k++) {
            uint32_t *writer = &writers[operands->writes[k].number];
            *writer = *writer ? UINT32_MAX : i + 1;
        }
    }
    writers[0] = 0;
    return writers;
}

/* The maths library's routines touch no memory. */
static bool orders_threads(const ww_record_instruction *it) {
    return WW_STARTS_WITH_ANY(it->spelling, "bar", "membar", "fence", "atom", "red.", "call") &&
           !(it->symbol && ww_starts_with(it->symbol, "__internal_"));
}

static bool is_undisturbed(const ww_run_kernel *kernel, const ww_access_set *set) {
    uint32_t first = UINT32_MAX, end = 0;
    for (size_t i = 0; i < set->members.count; i++) {
        uint32_t index = set->members.items[i]->is.instruction;
        const ww_record_instruction *instruction = &kernel->instructions[index];
        bool in_loop = ww_is_looped(instruction);
        first = WW_MIN(first, in_loop ? instruction->loop_first : index);
        end = WW_MAX(end, in_loop ? instruction->loop_end : index);
    }
    for (uint32_t i = first; i < end; i++)
        if (orders_threads(&kernel->instructions[i]))
            return false;
    return true;
}

typedef struct {
    WW_VEC(const ww_run_access *) accesses;
    uint64_t lanes, addresses;
} visits;

static void keep_if_revisited(ww_check *check, const ww_run_kernel *kernel, const visits *all,
                              ww_revisits *revisits) {
    if (!all->addresses || all->lanes < LEAST_VISITS * all->addresses)
        return;
    ww_revisit revisit = {.addresses = all->addresses};
    for (size_t i = 0; i < all->accesses.count; i++) {
        const ww_run_access *access = all->accesses.items[i];
        ww_access_set_add(check, kernel,
                          access->is.operation == WW_RECORD_LOAD ? &revisit.loads : &revisit.stores,
                          access);
    }
    if (is_undisturbed(kernel, &revisit.loads) && is_undisturbed(kernel, &revisit.stores))
        WW_PUSH(check->arena, revisits, revisit);
}

ww_revisits ww_revisits_of(ww_check *check, const ww_run_kernel *kernel) {
    const uint32_t *writers = writers_of(check, kernel);
    WW_VEC(visits *) found = {0};
    ww_map by_address = {0};
    for (size_t i = 0; i < kernel->accesses.count; i++) {
        const ww_run_access *access = kernel->accesses.items[i];
        const ww_record_operands *operands = &kernel->instructions[access->is.instruction].operands;
        int64_t key[] = {operands->reads[0].number, operands->offset};
        uint32_t writer = operands->read_count ? writers[key[0]] : 0;
        if (!ww_is_plain_transfer(kernel, access) || !writer || writer == UINT32_MAX)
            continue;
        visits *all = ww_map_get(&by_address, key, sizeof key);
        if (!all) {
            all = WW_NEW(check->arena, visits, 1);
            all->addresses = kernel->tallies[writer - 1].threads;
            ww_map_put(check->arena, &by_address, key, sizeof key, all);
            WW_PUSH(check->arena, &found, all);
        }
        WW_PUSH(check->arena, &all->accesses, access);
        all->lanes += kernel->tallies[access->is.instruction].guarded_threads;
    }
    ww_revisits revisits = {0};
    for (size_t i = 0; i < found.count; i++)
        keep_if_revisited(check, kernel, found.items[i], &revisits);
    return revisits;
}

double ww_block_reuse(const ww_cache_flow *flow) {
    return (flow->lanes - flow->thread_repeats) / WW_MAX(flow->lanes - flow->block_repeats, 1);
}

typedef struct {
    const bool *chosen, *wide;
    const bool *indexing; /* or NULL */
    double kept;          /* the share of it that filling the tile needs */
} staging;

static void stage(ww_workload *workload, const void *context) {
    const staging *tile = context;
    for (uint32_t at = 0; tile->indexing && at < workload->item_count; at++)
        if (tile->indexing[at])
            ww_workload_lighten(workload, at, tile->kept);
    ww_workload_stage(workload, tile->chosen, tile->wide);
}

/* ptxas will join the loads of a row that the lanes walk together. */
ww_gain ww_gain_of_tile(ww_check *check, const ww_run_kernel *kernel, const ww_access_set *set) {
    bool *wide = WW_NEW(check->arena, bool, kernel->instruction_count);
    for (size_t i = 0; i < set->members.count; i++) {
        const ww_record_access *is = &set->members.items[i]->is;
        wide[is->instruction] = is->operation == WW_RECORD_LOAD &&
                                !ww_steps_of(&is->first).x_bytes &&
                                ww_has_neighbour_at(kernel, is, is->width_bytes);
    }
    /* Within a loop, addresses only step; ww_workload_stage sees to that. */
    bool looped = ww_is_looped(&kernel->instructions[set->leader->is.instruction]);
    const ww_outline *outline = looped ? NULL : ww_outline_of(check, kernel);
    staging tile = {set->chosen, wide, outline ? ww_address_work(outline, set->chosen, NULL) : NULL,
                    1 / WW_MAX(ww_block_reuse(&set->flow), 1)};
    return ww_gain_of(check, kernel, stage, &tile);
}
