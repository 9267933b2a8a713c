/* Nothing is run: the figures are ptxas's, from the machine code that was built. */
#include "cli/bare.h"

#include "base/demangle.h"
#include "base/file.h"
#include "base/limits.h"
#include "hardware/gpu.h"
#include "toolchain/suggestion.h"

static const char *text_of(ww_arena *arena, const char *path) {
    ww_error ignored;
    return path ? ww_file_read(arena, path, WW_MAX_SOURCE_BYTES, NULL, &ignored) : NULL;
}

static ww_bare_kernel describe(ww_arena *arena, const ww_program_kernel_facts *kernel) {
    const ww_cubin_kernel *code = &kernel->code;
    ww_bare_kernel described = {.mangled_name = kernel->name,
                                .file = kernel->file,
                                .line = kernel->line,
                                .resources = {.registers = code->registers,
                                              .register_limit = code->register_limit,
                                              .shared_bytes = code->shared_bytes,
                                              .stack_bytes = code->stack_bytes,
                                              .barriers = code->barriers,
                                              .spills_known = code->spills_known}};
    for (size_t i = 0; i < code->spills.count; i++)
        *(code->spills.items[i].store ? &described.resources.spill_store_bytes
                                      : &described.resources.spill_load_bytes) +=
            code->spills.items[i].size_bytes;
    described.launch =
        ww_suggest_launch(arena, kernel, text_of(arena, kernel->file), &described.threads);
    return described;
}

bool ww_bare_describe(ww_arena *arena, ww_words inputs, const ww_build *build, ww_bare_facts *facts,
                      ww_error *err) {
    ww_gpu gpu;
    ww_program_kernels kernels = {0};
    ww_words instances = {0};
    if (!ww_gpu_load(build->gpu, &gpu, err) ||
        !ww_program_kernels_of(arena, build->program, ww_gpu_architecture(&gpu), &kernels, err))
        return false;
    for (size_t i = 0; i < kernels.count; i++)
        if (!ww_starts_with(ww_demangle_function(arena, kernels.items[i].name), "cub::"))
            WW_PUSH(arena, &facts->kernels, describe(arena, &kernels.items[i]));
    const char *source = ww_is_source(inputs.items[0]) ? text_of(arena, inputs.items[0]) : NULL;
    if (source)
        ww_suggest_instances(arena, source, kernels, &instances);
    for (size_t i = 0; i < instances.count; i++)
        WW_PUSH(arena, &facts->template_launches, instances.items[i]);
    facts->is_bare = true;
    return facts->kernels.count || instances.count ||
           ww_error_set(err,
                        "nvcc could not build %s: there is no main function, and no kernel; also "
                        "give the file that has them",
                        inputs.items[0]);
}
