/* Copies what the engine and the analysis know into the record's own types. */
#include "capture/recorder_state.h"

#include "base/bits.h"
#include "capture/mappings.h"

#include <stdlib.h>
#include <string.h>

/* An access this close to a buffer is an overrun of it, whatever else could explain it. */
enum { NEARBY_BYTES = 1 << 24 };

static const char *const PIPE_NAMES[] = {
    [WW_PIPE_ALU] = "alu",         [WW_PIPE_FP16] = "fp16",       [WW_PIPE_FP32] = "fp32",
    [WW_PIPE_FP64] = "fp64",       [WW_PIPE_SPECIAL] = "special", [WW_PIPE_MEMORY] = "memory",
    [WW_PIPE_TEXTURE] = "texture", [WW_PIPE_TENSOR] = "tensor",   [WW_PIPE_CONTROL] = "control"};

static const char *const REGION_NAMES[] = {
    [WW_REGION_DEVICE] = "device allocation",     [WW_REGION_MANAGED] = "managed allocation",
    [WW_REGION_PINNED] = "pinned allocation",     [WW_REGION_REGISTERED] = "registered host buffer",
    [WW_REGION_VARIABLE] = "__device__ variable", [WW_REGION_CONSTANT] = "__constant__ variable",
    [WW_REGION_HEAP] = "device heap allocation"};

static const ww_record_space TRAFFIC_SPACES[] = {[WW_TRAFFIC_GLOBAL] = WW_RECORD_GLOBAL,
                                                 [WW_TRAFFIC_SHARED] = WW_RECORD_SHARED,
                                                 [WW_TRAFFIC_LOCAL] = WW_RECORD_LOCAL,
                                                 [WW_TRAFFIC_CONSTANT] = WW_RECORD_CONSTANT,
                                                 [WW_TRAFFIC_TEXTURE] = WW_RECORD_TEXTURE};

static const ww_record_space PTX_SPACES[] = {
    [WW_SPACE_GENERIC] = WW_RECORD_GLOBAL, [WW_SPACE_GLOBAL] = WW_RECORD_GLOBAL,
    [WW_SPACE_SHARED] = WW_RECORD_SHARED,  [WW_SPACE_LOCAL] = WW_RECORD_LOCAL,
    [WW_SPACE_CONST] = WW_RECORD_CONSTANT, [WW_SPACE_PARAM] = WW_RECORD_CONSTANT};

static const ww_record_operation OPERATIONS[] = {[WW_ACCESS_LOAD] = WW_RECORD_LOAD,
                                                 [WW_ACCESS_STORE] = WW_RECORD_STORE,
                                                 [WW_ACCESS_ATOMIC] = WW_RECORD_ATOMIC};

static const ww_record_cause CAUSES[] = {[WW_FAULT_OUT_OF_BOUNDS] = WW_RECORD_OUT_OF_BOUNDS,
                                         [WW_FAULT_MISALIGNED] = WW_RECORD_MISALIGNED,
                                         [WW_FAULT_RACE] = WW_RECORD_RACE,
                                         [WW_FAULT_EQUAL_STORES] = WW_RECORD_EQUAL_STORES,
                                         [WW_FAULT_UNINITIALIZED] = WW_RECORD_UNINITIALIZED,
                                         [WW_FAULT_NOT_FINITE] = WW_RECORD_NOT_FINITE,
                                         [WW_FAULT_STALLED_SUM] = WW_RECORD_STALLED_SUM,
                                         [WW_FAULT_BARRIER_SPLIT] = WW_RECORD_BARRIER_SPLIT,
                                         [WW_FAULT_BARRIER_EXITED] = WW_RECORD_BARRIER_EXITED,
                                         [WW_FAULT_WRONG_MASK] = WW_RECORD_WRONG_MASK};

ww_record_extent ww_recorder_extent(ww_dim3 size) {
    return (ww_record_extent){size.x, size.y, size.z};
}

const ww_record_place *ww_recorder_place(ww_recorder *recorder, const ww_ptx_location *location) {
    if (!location || !location->file)
        return NULL;
    ww_record_place key = {.file = ww_record_string(recorder->writer, location->file),
                           .inlined_at = ww_recorder_place(recorder, location->inlined_at),
                           .line = location->line,
                           .column = location->column};
    ww_record_place *place = ww_map_get(&recorder->places, &key, sizeof key);
    if (!place) {
        place = ww_record_append(recorder->writer, WW_ENTRY_PLACE, &key, 1);
        ww_map_put(&recorder->arena, &recorder->places, &key, sizeof key, place);
    }
    return place;
}

static const char *symbol_of(const ww_ptx_instruction *instruction) {
    for (int i = 0; i < instruction->operand_count; i++) {
        const ww_ptx_operand *operand = &instruction->operands[i];
        if (operand->kind == WW_OPERAND_ADDRESS && operand->item_count)
            operand = operand->items;
        if (operand->kind == WW_OPERAND_VARIABLE)
            return operand->variable->name;
        if (operand->kind == WW_OPERAND_FUNCTION)
            return operand->function->name;
        if (operand->kind == WW_OPERAND_SPECIAL)
            return operand->name;
    }
    return NULL;
}

static ww_record_instruction instruction_of(ww_recorder *recorder, const ww_site *site,
                                            uint32_t site_count) {
    const ww_ptx_instruction *source = site->instruction;
    ww_record_instruction instruction = {
        .spelling = ww_record_string(recorder->writer, source->spelling),
        .pipe = ww_record_string(recorder->writer, PIPE_NAMES[site->pipe]),
        .function = ww_record_string(recorder->writer, site->function->name),
        .symbol = ww_record_string(recorder->writer, symbol_of(source)),
        .place = ww_recorder_place(recorder, source->location),
        .ptx_line = source->ptx_line,

        .fp32_flops = site->fp32_flops,
        .fp64_flops = site->fp64_flops,
        .reads_data = site->reads_data,
        .conditional = site->conditional,
        .leaves_loop = site->leaves_loop,
        .starts_block = site->starts_block,
        .stays_rolled = source->stays_rolled};
    instruction.loop_end = WW_MIN(site->loop_end, site_count);
    instruction.loop_first = WW_MIN(site->loop_first, instruction.loop_end);
    instruction.apart_end = WW_MIN(site->apart_end, site_count);
    instruction.apart_first = WW_MIN(site->apart_first, instruction.apart_end);
    memcpy(instruction.depends_on, site->depends_on, sizeof instruction.depends_on);
    return instruction;
}

static const ww_record_instruction *instructions_of(ww_recorder *recorder, const ww_kernel *kernel,
                                                    uint32_t *register_end) {
    uint32_t count = (uint32_t)kernel->sites.count;
    ww_record_instruction *instructions = ww_heap_alloc(count * sizeof *instructions);
    for (uint32_t i = 0; i < count; i++)
        instructions[i] = instruction_of(recorder, &kernel->sites.items[i], count);
    *register_end = ww_recorder_operands(kernel, instructions);
    const void *stored =
        ww_record_append(recorder->writer, WW_ENTRY_INSTRUCTION, instructions, count);
    free(instructions);
    return stored;
}

static uint64_t mix(uint64_t hash, const char *text, uint64_t number) {
    uint64_t parts[] = {hash, ww_hash(text, strlen(text)), number};
    return ww_hash(parts, sizeof parts);
}

static uint64_t identity_of(const ww_kernel *kernel) {
    uint64_t hash = 0;
    for (size_t i = 0; i < kernel->sites.count; i++) {
        const ww_ptx_instruction *instruction = kernel->sites.items[i].instruction;
        hash = mix(hash, instruction->spelling, 0);
        if (instruction->location && instruction->location->file)
            hash = mix(hash, instruction->location->file, instruction->location->line);
    }
    return hash;
}

static const ww_record_spill *spills_of(ww_recorder *recorder, const ww_resources *resources) {
    size_t count = resources->spill_line_count;
    if (!count)
        return NULL;
    ww_record_spill *spills = WW_NEW(&recorder->arena, ww_record_spill, count);
    for (size_t i = 0; i < count; i++) {
        const ww_spill_line *line = &resources->spill_lines[i];
        const char *file = ww_record_string(recorder->writer, line->file ? line->file : "");
        spills[i] = (ww_record_spill){file, line->line, line->store_bytes, line->load_bytes};
    }
    return ww_record_append(recorder->writer, WW_ENTRY_SPILL, spills, count);
}

static const ww_record_trial *trials_of(ww_recorder *recorder, const ww_resources *resources) {
    size_t count = resources->trial_count;
    if (!count)
        return NULL;
    ww_record_trial *trials = WW_NEW(&recorder->arena, ww_record_trial, count);
    for (size_t i = 0; i < count; i++) {
        const ww_resources *trial = &resources->trials[i];
        trials[i] = (ww_record_trial){.threads = trial->bounds.threads,
                                      .blocks = trial->bounds.blocks,
                                      .spills_to_shared = trial->bounds.spills_to_shared,
                                      .registers = trial->registers,
                                      .shared_bytes = trial->shared_bytes,
                                      .spill_store_bytes = trial->spill_store_bytes,
                                      .spill_load_bytes = trial->spill_load_bytes,
                                      .spills = spills_of(recorder, trial)};
    }
    return ww_record_append(recorder->writer, WW_ENTRY_TRIAL, trials, count);
}

static ww_record_resources resources_of(ww_recorder *recorder, const ww_resources *resources) {
    if (!resources || !resources->known) {
        const char *why = resources ? resources->why_unknown : NULL;
        why = ww_record_string(recorder->writer, why ? why : "ptxas was not asked");
        return (ww_record_resources){.why_unknown = why};
    }
    return (ww_record_resources){.registers = resources->registers,
                                 .register_limit = resources->register_limit,
                                 .shared_bytes = resources->shared_bytes,
                                 .stack_bytes = resources->stack_bytes,
                                 .barriers = resources->barriers,
                                 .spills_known = resources->spills_known,
                                 .spill_store_bytes = resources->spill_store_bytes,
                                 .spill_load_bytes = resources->spill_load_bytes,
                                 .spills = spills_of(recorder, resources),
                                 .trials = trials_of(recorder, resources)};
}

ww_record_kernel *ww_recorder_kernel(ww_recorder *recorder, const ww_kernel *kernel, bool analysed,
                                     const ww_resources *resources) {
    ww_record_kernel code = {.name = ww_record_string(recorder->writer, kernel->entry->name),
                             .place = ww_recorder_place(recorder, kernel->location),

                             .identity = identity_of(kernel),
                             .debug = kernel->entry->module->debug,
                             .local_bytes = kernel->local_bytes,
                             .resources = resources_of(recorder, resources)};
    if (analysed)
        code.instructions = instructions_of(recorder, kernel, &code.register_end);
    return ww_record_append(recorder->writer, WW_ENTRY_KERNEL, &code, 1);
}

const char *ww_region_kind_name(ww_region_kind kind) {
    return REGION_NAMES[kind];
}

static const char *kind_of(const ww_buffer *buffer) {
    switch (buffer->space) {
    case WW_SPACE_SHARED:
        return "shared array";
    case WW_SPACE_LOCAL:
        return "local memory";
    case WW_SPACE_PARAM:
        return "parameter area";
    default:
        return REGION_NAMES[buffer->kind];
    }
}

ww_record_buffer ww_recorder_buffer(ww_recorder *recorder, const ww_buffer *buffer) {
    if (!buffer->known)
        return (ww_record_buffer){0};
    return (ww_record_buffer){.kind = ww_record_string(recorder->writer, kind_of(buffer)),
                              .name = ww_record_string(recorder->writer, buffer->name),
                              .origin = ww_recorder_frames_of(recorder, buffer->origin),
                              .freed_by = ww_recorder_frames_of(recorder, buffer->freed_origin),
                              .address = buffer->address,
                              .size_bytes = buffer->size_bytes,
                              .freed = buffer->freed};
}

ww_record_sample ww_recorder_sample(ww_recorder *recorder, const ww_warp_sample *sample,
                                    ww_dim3 block) {
    if (!sample->lanes)
        return (ww_record_sample){0};
    ww_record_sample copy = {
        .warp = {ww_recorder_extent(block), sample->warp, sample->block, sample->lanes},
        .cost = sample->cost,
        .ideal_cost = sample->ideal_cost,
        .has_row_step = sample->has_row_step,
        .row_step_bytes = sample->row_step_bytes,
        .buffer = ww_recorder_buffer(recorder, &sample->buffer)};
    memcpy(copy.addresses, sample->addresses, sizeof copy.addresses);
    return copy;
}

ww_record_access ww_recorder_access(ww_recorder *recorder, const ww_traffic *traffic,
                                    ww_dim3 block) {
    const ww_warp_sample *worst = traffic->worst.lanes ? &traffic->worst : &traffic->first;
    return (ww_record_access){.instruction = traffic->site,
                              .space = TRAFFIC_SPACES[traffic->space],
                              .operation = OPERATIONS[traffic->kind],
                              .width_bytes = WW_MAX(traffic->width_bytes, 1),
                              .cost_factor = 1,
                              .ideal_factor = 1,
                              .first = ww_recorder_sample(recorder, &traffic->first, block),
                              .worst = ww_recorder_sample(recorder, worst, block)};
}

static bool is_near_its_buffer(const ww_fault *fault) {
    return fault->nearest.known && fault->address - fault->nearest.address + NEARBY_BYTES <
                                       fault->nearest.size_bytes + 2ULL * NEARBY_BYTES;
}

/* Whether the address is 2^32 elements away from a region that explains it: one that is large
 * enough to hold the index that overflowed, or one that starts just after a small negative index.
 */
static ww_record_wrap find_wrap(ww_memory *memory, uint64_t address, uint64_t element_bytes,
                                ww_region *region) {
    uint64_t turn = element_bytes << 32;
    bool freed;
    if (ww_memory_nearest(memory, address + turn, region, &freed) && !freed) {
        uint64_t offset = address + turn - region->address;
        if (offset >= turn / 2 && offset < WW_MIN(turn, region->size_bytes))
            return WW_RECORD_OVERFLOWED;
    }
    if (ww_memory_nearest(memory, address - turn, region, &freed) && !freed &&
        region->address - (address - turn) - 1 < NEARBY_BYTES)
        return WW_RECORD_UNDERFLOWED;
    return WW_RECORD_NO_WRAP;
}

static void explain_by_wrap(ww_recorder *recorder, ww_record_fault *fault) {
    const uint32_t element_sizes[] = {fault->width_bytes, 1};
    for (size_t i = 0; i < WW_COUNT_OF(element_sizes) && !fault->wrap; i++) {
        ww_region region;
        fault->wrap =
            find_wrap(recorder->options->memory, fault->address, element_sizes[i], &region);
        if (!fault->wrap)
            continue;
        ww_buffer buffer = {.known = true,
                            .space = WW_SPACE_GLOBAL,
                            .kind = region.kind,
                            .name = region.name,
                            .address = region.address,
                            .size_bytes = region.size_bytes,
                            .origin = region.origin};
        fault->element_bytes = element_sizes[i];
        fault->nearest = ww_recorder_buffer(recorder, &buffer);
    }
}

/* An address that is in no live region may be in a freed one, or in the program's own memory. */
static void find_cause(ww_recorder *recorder, const ww_fault *fault, ww_record_fault *copy) {
    ww_memory *memory = recorder->options->memory;
    bool reserved = !memory || ww_memory_is_reserved(memory, fault->address);
    if (fault->nearest.freed &&
        fault->address - fault->nearest.address < fault->nearest.size_bytes) {
        copy->cause = WW_RECORD_FREED;
        return;
    }
    if (memory && !is_near_its_buffer(fault))
        explain_by_wrap(recorder, copy);
    bool overruns = is_near_its_buffer(fault) && !fault->nearest.freed &&
                    fault->address - fault->nearest.address < fault->nearest.size_bytes + 4096;
    const char *host =
        reserved || copy->wrap || overruns ? NULL : ww_mapping_at(fault->address).kind;
    if (host) {
        copy->cause = WW_RECORD_HOST_POINTER;
        copy->nearest = (ww_record_buffer){.kind = ww_record_string(recorder->writer, host)};
    }
}

ww_record_fault ww_recorder_fault(ww_recorder *recorder, const ww_fault *fault) {
    ww_record_fault copy = {
        .cause = CAUSES[fault->kind],
        .instruction = fault->site,
        .space = PTX_SPACES[fault->space],
        .operation = OPERATIONS[fault->access],
        .width_bytes = WW_MAX(fault->width_bytes, 1),
        .element_bytes = WW_MAX(fault->width_bytes, 1),
        .block = ww_recorder_extent(fault->block),
        .thread = ww_recorder_extent(fault->thread),
        .address = fault->address,
        .thread_count = fault->thread_count,
        .nearest = ww_recorder_buffer(recorder, &fault->nearest),
        .value = fault->value,
        .other = {fault->other.site == WW_NO_SITE ? WW_RECORD_NO_INSTRUCTION : fault->other.site,
                  OPERATIONS[fault->other.access], ww_recorder_extent(fault->other.block),
                  ww_recorder_extent(fault->other.thread)}};
    if (copy.cause == WW_RECORD_OUT_OF_BOUNDS && copy.space == WW_RECORD_GLOBAL)
        find_cause(recorder, fault, &copy);
    return copy;
}
