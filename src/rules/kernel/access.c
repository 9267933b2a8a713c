/* Patterns are read from the sample warps, and the sources of an address from the dependencies of
 * its instruction. */
#include "rules/kernel/access.h"

#include "base/bits.h"
#include "base/text.h"
#include "rules/wording.h"

#include <stdlib.h>
#include <string.h>

enum { LEAST_OWN_INDICES = 8, NEIGHBOURHOOD = 512 /* accesses, on each side */ };

bool ww_lanes_share_row(const ww_record_warp *warp, uint32_t lane, uint32_t other) {
    uint32_t first = warp->warp * WW_RECORD_LANES, width = warp->block_size.x;
    return (first + lane) / width == (first + other) / width;
}

typedef struct {
    bool within_rows; /* no step leads from one row of the block to the next */
    bool per_lane;    /* a step over inactive lanes is shared among them */
} step_rule;

static uint32_t steps_of(const ww_record_sample *sample, step_rule rule, int64_t *steps) {
    uint32_t count = 0, previous = WW_RECORD_LANES;
    WW_EACH_BIT (lane, sample->warp.lanes) {
        if (previous < lane &&
            (!rule.within_rows || ww_lanes_share_row(&sample->warp, previous, lane)))
            steps[count++] = (int64_t)(sample->addresses[lane] - sample->addresses[previous]) /
                             (rule.per_lane ? (int64_t)(lane - previous) : 1);
        previous = lane;
    }
    return count;
}

static uint32_t count_equal(const int64_t *values, uint32_t count, int64_t value) {
    uint32_t equal = 0;
    for (uint32_t i = 0; i < count; i++)
        equal += values[i] == value;
    return equal;
}

static ww_lane_pattern pattern_by(const ww_record_sample *sample, bool per_lane) {
    ww_lane_pattern pattern = {0};
    int64_t steps[WW_RECORD_LANES];
    uint32_t count = steps_of(sample, (step_rule){true, per_lane}, steps), most = 0;
    if (count == count_equal(steps, count, 0))
        count = steps_of(sample, (step_rule){false, per_lane}, steps);
    for (uint32_t i = 0; i < count; i++)
        if (steps[i] && count_equal(steps, count, steps[i]) > most) {
            most = count_equal(steps, count, steps[i]);
            pattern.stride_bytes = steps[i];
        }
    pattern.regular = 3 * most >= 2 * (count - count_equal(steps, count, 0));
    return pattern;
}

/* Where lanes sit out, the others either keep their own places or close up. */
ww_lane_pattern ww_lane_pattern_of(const ww_record_sample *sample) {
    ww_lane_pattern pattern = pattern_by(sample, true);
    if (!pattern.regular)
        pattern = pattern_by(sample, false);
    int64_t seen[WW_RECORD_LANES] = {0};
    WW_EACH_BIT (lane, sample->warp.lanes)
        if (!count_equal(seen, pattern.distinct, (int64_t)sample->addresses[lane]))
            seen[pattern.distinct++] = (int64_t)sample->addresses[lane];
    return pattern;
}

ww_steps ww_steps_of(const ww_record_sample *sample) {
    ww_steps found = {.has_y = sample->has_row_step,
                      .y_bytes = sample->has_row_step ? sample->row_step_bytes : 0};
    int64_t steps[WW_RECORD_LANES];
    uint32_t count = steps_of(sample, (step_rule){true, true}, steps), most = 0;
    for (uint32_t i = 0; i < count; i++)
        if (count_equal(steps, count, steps[i]) > most) {
            most = count_equal(steps, count, steps[i]);
            found.x_bytes = steps[i];
        }
    found.regular = count && 3 * most >= 2 * count;
    return found;
}

uint64_t ww_sample_start(const ww_record_sample *sample) {
    return sample->warp.lanes ? sample->addresses[__builtin_ctz(sample->warp.lanes)] : 0;
}

bool ww_sample_offset(const ww_record_sample *from, const ww_record_sample *to,
                      uint64_t reach_bytes, int64_t *bytes) {
    uint32_t common = from->warp.lanes & to->warp.lanes;
    if (!common || from->warp.block != to->warp.block || from->warp.warp != to->warp.warp)
        return false;
    uint32_t first = __builtin_ctz(common);
    uint64_t offset = to->addresses[first] - from->addresses[first];
    if (WW_MIN(offset, -offset) >= reach_bytes)
        return false;
    WW_EACH_BIT (lane, common)
        if (to->addresses[lane] - from->addresses[lane] != offset)
            return false;
    *bytes = (int64_t)offset;
    return true;
}

static bool has_neighbour_in(const ww_run_kernel *kernel, const ww_record_access *access,
                             uint64_t least_bytes, uint64_t reach_bytes) {
    size_t own = ww_access_at(kernel, access->instruction, access->space)->index;
    size_t end = WW_MIN(own + NEIGHBOURHOOD, kernel->accesses.count);
    for (size_t i = own - WW_MIN(own, NEIGHBOURHOOD); i < end; i++) {
        const ww_record_access *other = &kernel->accesses.items[i]->is;
        if (other->space != access->space || other->operation != access->operation)
            continue;
        const ww_record_sample *ours[] = {&access->first, &access->worst};
        const ww_record_sample *theirs[] = {&other->first, &other->worst};
        for (int k = 0; k < 4; k++) {
            int64_t offset;
            if (ww_sample_offset(ours[k / 2], theirs[k % 2], reach_bytes, &offset) &&
                (uint64_t)llabs(offset) >= least_bytes)
                return true;
        }
    }
    return false;
}

bool ww_has_neighbour(const ww_run_kernel *kernel, const ww_record_access *access,
                      uint64_t reach_bytes) {
    return has_neighbour_in(kernel, access, 1, reach_bytes);
}

bool ww_has_neighbour_at(const ww_run_kernel *kernel, const ww_record_access *access,
                         uint64_t distance_bytes) {
    return has_neighbour_in(kernel, access, distance_bytes, distance_bytes + 1);
}

/* These headers only pass the user's address or index on, as __ldg and atomicAdd do. */
static bool is_thin_wrapper(const char *file) {
    return WW_HOLDS_ANY(file, "intrinsics", "atomic", "/mma.", "cuda_fp16", "cuda_bf16", "pipeline",
                        "memcpy_async", "/cuda/std/", "/thrust/");
}

bool ww_access_is_users(const ww_run_kernel *kernel, const ww_run_access *access) {
    const ww_record_place *place = kernel->instructions[access->is.instruction].place;
    return ww_instruction_is_users(kernel, access->is.instruction) &&
           (!place || !ww_is_library_file(place->file) || is_thin_wrapper(place->file));
}

bool ww_is_ordered(const char *spelling) {
    return WW_HOLDS_ANY(spelling, ".volatile", ".relaxed", ".acquire", ".release", ".mmio");
}

bool ww_is_plain_transfer(const ww_run_kernel *kernel, const ww_run_access *access) {
    const char *spelling = kernel->instructions[access->is.instruction].spelling;
    return !ww_is_ordered(spelling) && access->is.space == WW_RECORD_GLOBAL &&
           (ww_starts_with(spelling, "ld.") || ww_starts_with(spelling, "st.")) &&
           ww_access_is_users(kernel, access);
}

static bool loads_data(const ww_record_instruction *instruction) {
    return (ww_starts_with(instruction->spelling, "ld.") &&
            !ww_starts_with(instruction->spelling, "ld.param")) ||
           ww_starts_with(instruction->spelling, "atom") ||
           ww_starts_with(instruction->spelling, "tex");
}

/* Going backwards, what a stored value is made from is marked before it is reached. */
const bool *ww_value_work(ww_check *check, const ww_run_kernel *kernel) {
    bool *work = WW_NEW(check->arena, bool, kernel->instruction_count);
    for (uint32_t i = kernel->instruction_count; i-- > 0;) {
        const ww_record_instruction *it = &kernel->instructions[i];
        bool stores = ww_starts_with(it->spelling, "st.");
        bool computes = !stores && !loads_data(it) && it->depends_on[0] != WW_RECORD_NO_INSTRUCTION;
        work[i] = computes && (work[i] || it->reads_data || it->fp32_flops || it->fp64_flops);
        for (int k = stores; (stores || work[i]) && k < WW_RECORD_DEPENDENCIES; k++)
            if (it->depends_on[k] < i)
                work[it->depends_on[k]] = true;
    }
    return work;
}

size_t ww_find_ancestors(const ww_run_kernel *kernel, uint32_t start,
                         uint32_t found[WW_MAX_ANCESTORS]) {
    found[0] = start;
    size_t count = 1;
    for (size_t next = 0; next < count; next++) {
        const ww_record_instruction *instruction = &kernel->instructions[found[next]];
        for (int i = 0; i < WW_RECORD_DEPENDENCIES && (!next || !loads_data(instruction)); i++) {
            uint32_t source = instruction->depends_on[i];
            size_t known = 0;
            while (known < count && found[known] != source)
                known++;
            if (source != WW_RECORD_NO_INSTRUCTION && known == count && count < WW_MAX_ANCESTORS)
                found[count++] = source;
        }
    }
    return count;
}

bool ww_derives_from(const ww_run_kernel *kernel, uint32_t instruction, const char *prefix) {
    uint32_t ancestors[WW_MAX_ANCESTORS];
    size_t count = ww_find_ancestors(kernel, instruction, ancestors);
    for (size_t i = 0; i < count; i++) {
        const char *symbol = kernel->instructions[ancestors[i]].symbol;
        if (symbol && ww_starts_with(symbol, prefix))
            return true;
    }
    return false;
}

bool ww_address_is_fixed(const ww_record_instruction *code, uint32_t access) {
    uint32_t base = code[access].depends_on[0];
    return base == WW_RECORD_NO_INSTRUCTION || code[base].symbol ||
           (ww_starts_with(code[base].spelling, "cvta") && !ww_is_looped(&code[access]));
}

bool ww_address_is_data(const ww_run_kernel *kernel, const ww_record_access *access) {
    const ww_record_instruction *instruction = &kernel->instructions[access->instruction];
    if (access->operation == WW_RECORD_LOAD)
        return instruction->reads_data;
    uint32_t address = instruction->depends_on[0];
    return address != WW_RECORD_NO_INSTRUCTION &&
           (kernel->instructions[address].reads_data || loads_data(&kernel->instructions[address]));
}

const ww_run_access *ww_access_at(const ww_run_kernel *kernel, uint32_t instruction,
                                  ww_record_space space) {
    const ww_run_access *access =
        instruction < kernel->instruction_count ? kernel->access_at[instruction] : NULL;
    while (access && access->is.space != space)
        access = access->next;
    return access;
}

const ww_run_access *ww_address_load(const ww_run_kernel *kernel, const ww_record_access *access) {
    uint32_t address = kernel->instructions[access->instruction].depends_on[0];
    uint32_t ancestors[WW_MAX_ANCESTORS];
    size_t count =
        address == WW_RECORD_NO_INSTRUCTION ? 0 : ww_find_ancestors(kernel, address, ancestors);
    for (size_t i = 0; i < count; i++)
        for (ww_record_space space = WW_RECORD_GLOBAL;
             loads_data(&kernel->instructions[ancestors[i]]) && space <= WW_RECORD_CONSTANT;
             space++)
            if (ww_access_at(kernel, ancestors[i], space))
                return ww_access_at(kernel, ancestors[i], space);
    return NULL;
}

bool ww_address_is_indirect(const ww_run_kernel *kernel, const ww_record_access *access) {
    const ww_run_access *index = ww_address_load(kernel, access);
    if (index)
        return ww_lane_pattern_of(&index->is.first).distinct >= LEAST_OWN_INDICES;
    return ww_is_looped(&kernel->instructions[access->instruction]) &&
           ww_address_is_data(kernel, access);
}

const char *ww_operation_verb(ww_record_operation operation) {
    static const char *const VERBS[WW_RECORD_OPERATIONS] = {"read", "write", "update"};
    return VERBS[operation];
}

const char *ww_space_word(ww_record_space space) {
    static const char *const WORDS[WW_RECORD_SPACES] = {"global", "shared", "local", "constant",
                                                        "texture"};
    return WORDS[space];
}
