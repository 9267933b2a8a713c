/* The values that the model and the rules may take on trust: indices, enumerations, sizes of blocks
 * and whatever they divide by. Most counts may be anything. */
#include "record/values.h"

#include "base/bits.h"
#include "base/limits.h"

enum { MAX_BLOCK_THREADS = 1024, MAX_WIDTH_BYTES = 1 << 20 };
/* Tables are as long as a kernel's registers, some of which only unreachable code may name. */
enum { REGISTERS_OF_AN_INSTRUCTION = 256, SPARE_REGISTERS = 1 << 16 };

static bool block_is_valid(ww_record_extent block) {
    return WW_MAX(block.x, WW_MAX(block.y, block.z)) <= MAX_BLOCK_THREADS &&
           ww_record_volume(block) > 0 && ww_record_volume(block) <= MAX_BLOCK_THREADS;
}

static bool warp_is_valid(const ww_record_warp *warp) {
    return !warp->lanes ||
           (block_is_valid(warp->block_size) && warp->warp < MAX_BLOCK_THREADS / WW_RECORD_LANES);
}

static bool place_is_valid(const ww_record_place *place) {
    for (int depth = 0; place && depth <= 2 * WW_MAX_INLINING_DEPTH; depth++)
        place = place->inlined_at;
    return !place;
}

static bool operands_are_valid(const ww_record_operands *operands, uint32_t register_end) {
    bool valid = operands->write_count <= WW_RECORD_WRITES &&
                 operands->read_count <= WW_RECORD_READS && operands->guard.number < register_end;
    for (uint32_t i = 0; valid && i < WW_RECORD_WRITES; i++)
        valid = operands->writes[i].number < register_end;
    for (uint32_t i = 0; valid && i < WW_RECORD_READS; i++)
        valid = operands->reads[i].number < register_end;
    return valid;
}

static bool kernel_is_valid(const ww_record_kernel *kernel) {
    for (uint32_t i = 0; i < ww_record_length(kernel->instructions); i++)
        if (!operands_are_valid(&kernel->instructions[i].operands, WW_MAX(kernel->register_end, 1)))
            return false;
    return kernel->register_end <= SPARE_REGISTERS + (uint64_t)REGISTERS_OF_AN_INSTRUCTION *
                                                         ww_record_length(kernel->instructions);
}

static bool instructions_are_valid(const ww_record_instruction *instructions) {
    uint32_t count = ww_record_length(instructions);
    for (const ww_record_instruction *it = instructions; it < instructions + count; it++) {
        if (it->loop_first > it->loop_end || it->loop_end > count ||
            it->apart_first > it->apart_end || it->apart_end > count || !warp_is_valid(&it->split))
            return false;
        for (int i = 0; i < WW_RECORD_DEPENDENCIES; i++)
            if (it->depends_on[i] >= count && it->depends_on[i] != WW_RECORD_NO_INSTRUCTION)
                return false;
    }
    return true;
}

static bool profile_is_valid(const ww_record_profile *profile) {
    return ww_record_length(profile->tallies) == ww_record_length(profile->kernel->instructions);
}

static bool shape_is_valid(const ww_record_shape *shape) {
    return block_is_valid(shape->block) &&
           (!shape->profile || shape->profile->kernel == shape->kernel);
}

static bool access_is_valid(const ww_record_access *access) {
    return access->instruction < ww_record_length(access->kernel->instructions) &&
           access->space < WW_RECORD_SPACES && access->operation < WW_RECORD_OPERATIONS &&
           access->width_bytes && access->width_bytes <= MAX_WIDTH_BYTES &&
           warp_is_valid(&access->first.warp) && warp_is_valid(&access->worst.warp);
}

static bool traffic_is_valid(const ww_record_traffic *traffic) {
    return traffic->profile->kernel == traffic->access->kernel;
}

static bool fault_is_valid(const ww_record_fault *fault) {
    uint32_t count = ww_record_length(fault->kernel->instructions);
    return fault->instruction < count &&
           (fault->other.instruction < count ||
            fault->other.instruction == WW_RECORD_NO_INSTRUCTION) &&
           fault->other.operation < WW_RECORD_OPERATIONS && fault->cause < WW_RECORD_CAUSES &&
           fault->space < WW_RECORD_SPACES && fault->operation < WW_RECORD_OPERATIONS &&
           fault->wrap < WW_RECORD_WRAPS && fault->width_bytes && fault->element_bytes;
}

static bool activity_is_valid(const ww_record_activity *activity) {
    return activity->kind < WW_DOES_KINDS && activity->to < WW_MEMORY_KINDS &&
           activity->from < WW_MEMORY_KINDS;
}

static bool is_a_time(double ns) {
    return ns >= 0 && ns < 1e20;
}

static bool step_is_valid(const ww_record_step *step) {
    uint64_t amounts = step->bytes | step->flops | step->faulted_in_bytes |
                       step->faulted_out_bytes | step->fresh_bytes;
    return step->count && step->count < 1ULL << 40 && amounts < 1ULL << 62 &&
           is_a_time(step->host_ns) && is_a_time(step->gpu_ns) && is_a_time(step->call_ns);
}

bool ww_entry_is_valid(ww_entry_kind kind, const void *items) {
    switch (kind) {
    case WW_ENTRY_STRING:
        return ((const char *)items)[ww_record_length(items) - 1] == '\0';
    case WW_ENTRY_PLACE:
        return place_is_valid(items);
    case WW_ENTRY_INSTRUCTION:
        return instructions_are_valid(items);
    case WW_ENTRY_KERNEL:
        return kernel_is_valid(items);
    case WW_ENTRY_PROFILE:
        return profile_is_valid(items);
    case WW_ENTRY_SHAPE:
        return shape_is_valid(items);
    case WW_ENTRY_ACCESS:
        return access_is_valid(items);
    case WW_ENTRY_TRAFFIC:
        return traffic_is_valid(items);
    case WW_ENTRY_FAULT:
        return fault_is_valid(items);
    case WW_ENTRY_ACTIVITY:
        return activity_is_valid(items);
    case WW_ENTRY_STEP:
        return step_is_valid(items);
    case WW_ENTRY_FAILURE:
        return ((const ww_record_failure *)items)->cause <= WW_RECORD_UNSUPPORTED_INSTRUCTION;
    case WW_ENTRY_MISTAKE:
        return ((const ww_record_mistake *)items)->kind < WW_MISTAKE_KINDS;
    case WW_ENTRY_PROBLEM:
        return ((const ww_record_problem *)items)->kind < WW_RECORD_PROBLEM_KINDS;
    default:
        return true;
    }
}
