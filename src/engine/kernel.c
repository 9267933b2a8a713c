/* Assembles a kernel: its parameters, the functions that it reaches and its shared memory. */
#include "engine/decoder.h"

#include <stdatomic.h>

/* Shared variables keep this much of their packed offset in their address. */
enum { SHARED_PHASE_BYTES = 1024, MAX_SHARED_VARIABLE_BYTES = 1 << 18 };

_Static_assert(WW_MAX_SHARED_VARIABLES <= 1 << (32 - WW_SHARED_SLOT_SHIFT), "each has a slot");

ww_routine *ww_decoder_routine(ww_decoder *decoder, const ww_ptx_function *function) {
    ww_code *code = decoder->kernel->code;
    uint64_t address = ww_program_function_address(decoder->kernel->program, function);
    ww_routine *routine = ww_map_get(&code->routine_at, &address, sizeof address);
    if (routine)
        return routine;
    routine = WW_NEW(decoder->arena, ww_routine, 1);
    routine->function = function->definition;
    routine->index = code->routines.count;
    WW_PUSH(decoder->arena, &code->routines, routine);
    ww_map_put(decoder->arena, &code->routine_at, &address, sizeof address, routine);
    return routine;
}

static uint32_t add_shared(ww_decoder *decoder, const ww_ptx_variable *variable, bool dynamic) {
    ww_kernel *kernel = decoder->kernel;
    ww_shared_variable placed = {.name = variable ? variable->name : NULL,
                                 .size_bytes = variable ? 0 : WW_RESERVED_SHARED_BYTES,
                                 .dynamic = dynamic};
    if (variable && !dynamic) {
        placed.size_bytes = WW_MIN(variable->size_bytes, MAX_SHARED_VARIABLE_BYTES);
        placed.packed_offset = ww_round_up(kernel->shared_bytes, WW_MAX(variable->align_bytes, 1));
        kernel->shared_bytes = placed.packed_offset + placed.size_bytes;
    }
    placed.address = (kernel->shared_variables.count << WW_SHARED_SLOT_SHIFT) +
                     WW_SHARED_MARGIN_BYTES + placed.packed_offset % SHARED_PHASE_BYTES;
    WW_PUSH(decoder->arena, &kernel->shared_variables, placed);
    return placed.address;
}

uint32_t ww_decoder_shared(ww_decoder *decoder, const ww_ptx_variable *variable) {
    bool dynamic = variable && variable->external;
    const void *key = dynamic ? (const void *)decoder : variable; /* dynamic ones are all one */
    uint32_t *address = ww_map_get(&decoder->shared_addresses, &key, sizeof key);
    if (!address) {
        address = WW_NEW(&decoder->scratch, uint32_t, 1);
        *address = add_shared(decoder, variable, dynamic);
        ww_map_put(&decoder->scratch, &decoder->shared_addresses, &key, sizeof key, address);
    }
    return *address;
}

/* The reserved area and dynamic shared memory are stored after the static variables. */
static void place_remaining_shared(ww_kernel *kernel) {
    uint32_t end = ww_round_up(kernel->shared_bytes, 16);
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        for (size_t i = 0; i < kernel->shared_variables.count; i++) {
            ww_shared_variable *variable = &kernel->shared_variables.items[i];
            if (dynamic ? variable->dynamic : !variable->name) {
                variable->packed_offset = end;
                end += variable->size_bytes;
            }
        }
    }
    kernel->code->shared_backing_bytes = end;
}

static bool place_parameters(ww_decoder *decoder, ww_error *err) {
    ww_kernel *kernel = decoder->kernel;
    for (size_t i = 0; i < kernel->entry->parameters.count; i++) {
        const ww_ptx_variable *variable = kernel->entry->parameters.items[i];
        uint64_t offset = ww_round_up(kernel->parameter_bytes, WW_MAX(variable->align_bytes, 1));
        if (offset + variable->size_bytes > WW_MAX_ARGUMENT_BYTES)
            return ww_error_limit(err, "the kernel", WW_LIMIT_ARGUMENT_BYTES);
        WW_PUSH(decoder->arena, &kernel->parameters, (ww_parameter){offset, variable->size_bytes});
        kernel->parameter_bytes = offset + variable->size_bytes;
    }
    return true;
}

ww_kernel *ww_decode_kernel(ww_program *program, ww_ptx_function *entry, ww_error *err) {
    static _Atomic uint64_t kernel_count;
    ww_kernel *kernel = WW_NEW(&program->arena, ww_kernel, 1);
    ww_decoder decoder = {.kernel = kernel, .arena = &program->arena};
    kernel->program = program;
    kernel->entry = entry;
    kernel->code = WW_NEW(&program->arena, ww_code, 1);
    kernel->code->id = ++kernel_count;

    bool ok = place_parameters(&decoder, err);
    ww_decoder_routine(&decoder, entry);
    for (size_t i = 0; ok && i < kernel->code->routines.count; i++)
        ok = ww_decode_routine(&decoder, kernel->code->routines.items[i], err);
    if (ok && kernel->shared_variables.count > WW_MAX_SHARED_VARIABLES)
        ok = ww_error_limit(err, "the kernel", WW_LIMIT_SHARED_VARIABLES);
    place_remaining_shared(kernel);
    ww_arena_release(&decoder.scratch);
    return ok ? kernel : NULL;
}

uint32_t ww_kernel_tally_count(const ww_kernel *kernel) {
    return kernel->code->tally_count;
}

uint32_t ww_kernel_access_count(const ww_kernel *kernel) {
    return kernel->code->accesses.count;
}

const ww_access_spec *ww_kernel_access(const ww_kernel *kernel, uint32_t number) {
    return kernel->code->accesses.items[number];
}

uint32_t ww_kernel_tally_of(const ww_kernel *kernel, uint32_t site, bool guarded) {
    const ww_site_tallies *tallies = &kernel->code->site_tallies.items[site];
    return guarded ? tallies->guarded : tallies->reached;
}
