/* Runs are found from the sample warps. ptxas joins those of whole words in shared memory, whose
 * alignment it knows. It never joins global ones. */
#include "rules/kernel/access_runs.h"

#include "base/bits.h"
#include "hardware/sizes.h"
#include "model/memory_changes.h"
#include "rules/kernel/access.h"

#include <stdlib.h>
#include <string.h>

enum { REACH = 512 /* accesses */ };

static bool may_join(const ww_run_kernel *kernel, const ww_run_access *a, const ww_run_access *b) {
    const ww_record_instruction *first = &kernel->instructions[a->is.instruction];
    const ww_record_instruction *second = &kernel->instructions[b->is.instruction];
    return a->is.space == b->is.space && a->is.operation == b->is.operation &&
           a->is.operation != WW_RECORD_ATOMIC && a->is.width_bytes == b->is.width_bytes &&
           a->total.requests == b->total.requests && first->loop_first == second->loop_first &&
           a->is.first.warp.lanes == b->is.first.warp.lanes && !strstr(first->spelling, "volatile");
}

/* The free access that is `offset_bytes` above this one in every lane, or the count of accesses. */
static size_t find_follower(const ww_run_kernel *kernel, size_t index, const bool *taken,
                            int64_t offset_bytes) {
    ww_run_access *const *all = kernel->accesses.items;
    size_t end = WW_MIN(index + REACH, kernel->accesses.count);
    for (size_t i = index > REACH ? index - REACH : 0; i < end; i++) {
        int64_t first, worst;
        if (!taken[i] && may_join(kernel, all[index], all[i]) &&
            ww_sample_offset(&all[index]->is.first, &all[i]->is.first, WW_VECTOR_BYTES, &first) &&
            ww_sample_offset(&all[index]->is.worst, &all[i]->is.worst, WW_VECTOR_BYTES, &worst) &&
            first == offset_bytes && worst == offset_bytes)
            return i;
    }
    return kernel->accesses.count;
}

static bool is_aligned(const ww_record_sample *sample, uint32_t size_bytes) {
    WW_EACH_BIT (lane, sample->warp.lanes)
        if (sample->addresses[lane] % size_bytes)
            return false;
    return true;
}

/* Takes `run->length` accesses from this one on, if they are all there. */
static bool take_run(const ww_run_kernel *kernel, size_t index, ww_access_run *run, bool *taken) {
    const ww_record_access *is = &run->access->is;
    uint32_t size_bytes = run->length * is->width_bytes;
    size_t members[WW_LONGEST_RUN] = {index};
    if (run->length > 1 &&
        (size_bytes > WW_VECTOR_BYTES || !size_bytes ||
         (is->space == WW_RECORD_SHARED && is->width_bytes < WW_WORD_BYTES) ||
         !is_aligned(&is->first, size_bytes) || !is_aligned(&is->worst, size_bytes)))
        return false;
    for (uint32_t i = 1; i < run->length; i++) {
        members[i] = find_follower(kernel, index, taken, (int64_t)i * is->width_bytes);
        if (members[i] == kernel->accesses.count)
            return false;
    }
    for (uint32_t i = 0; i < run->length; i++) {
        taken[members[i]] = true;
        run->instructions[i] = kernel->accesses.items[members[i]]->is.instruction;
    }
    return true;
}

ww_access_runs ww_access_runs_of(ww_check *check, const ww_run_kernel *kernel,
                                 ww_record_space space) {
    ww_access_runs runs = {0};
    bool *taken = WW_NEW(check->arena, bool, kernel->accesses.count);
    for (uint32_t length = WW_LONGEST_RUN; length > 0; length /= 2)
        for (size_t i = 0; i < kernel->accesses.count; i++) {
            ww_access_run run = {kernel->accesses.items[i], .length = length};
            const ww_record_access *is = &run.access->is;
            if (taken[i] || is->space != space || !is->worst.warp.lanes ||
                !take_run(kernel, i, &run, taken))
                continue;
            run.at = ww_instruction_location(kernel, is->instruction);
            WW_PUSH(check->arena, &runs, run);
        }
    return runs;
}

/* Fields of structures, and the long runs that threads walk, are matters of layout. */
ww_access_runs ww_vector_runs_of(ww_check *check, const ww_run_kernel *kernel) {
    ww_access_runs all = ww_access_runs_of(check, kernel, WW_RECORD_GLOBAL), runs = {0};
    for (size_t i = 0; i < all.count; i++) {
        ww_access_run run = all.items[i];
        ww_lane_pattern pattern = ww_lane_pattern_of(&run.access->is.first);
        uint64_t size_bytes = (uint64_t)run.length * run.access->is.width_bytes;
        uint64_t stride_bytes = llabs(pattern.stride_bytes);
        if (run.length > 1 && ww_is_plain_transfer(kernel, run.access) &&
            (pattern.regular
                 ? stride_bytes >= size_bytes && stride_bytes <= 2 * size_bytes
                 : size_bytes == WW_VECTOR_BYTES && !ww_address_is_data(kernel, &run.access->is)) &&
            !ww_source_selects_member(check->sources, run.at))
            WW_PUSH(check->arena, &runs, run);
    }
    return runs;
}
