/* Finds the machine code that the modelled GPU would run for a kernel, and reads what it takes. As
 * in the driver, the program's own cubin comes first, and its PTX is compiled when none fits. */
#include "capture/resources.h"

#include "capture/image.h"
#include "ptx/cubin.h"

#include <stdlib.h>

/* To start ptxas takes as long as to compile this much PTX, and to read PTX a part of that. */
enum { START_BYTES = 32 << 10, READING_PART = 16 };

static void open_cubin(ww_modules *modules, ww_bytes image, ww_machine_code *code) {
    ww_elf elf;
    if (ww_elf_open(image, &elf))
        code->cubin = ww_cubin_index(&modules->arena, &elf);
    else
        code->failure = "the kernel's machine code is damaged";
}

/* Most programs launch few of their kernels. So these are compiled one at a time, until that has
 * cost as much as all of them together would. With -rdc, whatever is read is compiled too. */
static bool compiles_alone(ww_modules *modules, const char *kernel) {
    size_t common_bytes = ww_assembly_bytes(modules, "");
    modules->lone_bytes += ww_assembly_bytes(modules, kernel) - common_bytes +
                           common_bytes / (modules->relocatable ? 1 : READING_PART) +
                           START_BYTES * modules->inputs.count;
    return modules->lone_bytes < ww_assembly_bytes(modules, NULL);
}

/* `own` is one of the program's cubins, or NULL to compile its PTX. */
static ww_machine_code *machine_code_for(ww_modules *modules, const ww_fatbin_entry *own,
                                         const char *kernel, unsigned architecture) {
    uintptr_t key[] = {(uintptr_t)own, architecture};
    ww_machine_code *code = ww_map_get(&modules->machine_code, key, sizeof key);
    if (code)
        return code;
    code = WW_NEW(&modules->arena, ww_machine_code, 1);
    bool alone = !own && compiles_alone(modules, kernel);
    ww_bytes image;
    ww_error err;
    if (own ? ww_fatbin_unpack(&modules->arena, own, &image, &err)
            : ww_assemble(modules, architecture, alone ? kernel : NULL, NULL, &image, &err))
        open_cubin(modules, image, code);
    else
        code->failure = ww_arena_strdup(&modules->arena, err.message);
    if (!alone)
        ww_map_put(&modules->arena, &modules->machine_code, key, sizeof key, code);
    return code;
}

static int compare_spill_lines(const void *left, const void *right) {
    const ww_spill_line *a = left, *b = right;
    uint32_t a_bytes = a->store_bytes + a->load_bytes, b_bytes = b->store_bytes + b->load_bytes;
    if (a_bytes != b_bytes)
        return a_bytes > b_bytes ? -1 : 1;
    return a->line < b->line ? -1 : a->line > b->line;
}

static ww_spill_line *line_for(ww_spill_line *lines, size_t *count,
                               const ww_ptx_location *location) {
    while (location->inlined_at)
        location = location->inlined_at;
    for (size_t i = 0; i < *count; i++)
        if (lines[i].line == location->line && strcmp(lines[i].file, location->file) == 0)
            return &lines[i];
    lines[*count] = (ww_spill_line){.file = location->file, .line = location->line};
    return &lines[(*count)++];
}

static void add_spills(ww_arena *arena, ww_machine_code *code, const ww_cubin_kernel *kernel,
                       ww_resources *resources) {
    if (!code->lines_read)
        code->lines = ww_dwarf_lines(arena, &code->cubin.elf, ".debug_line");
    code->lines_read = true;
    ww_spill_line *lines = WW_NEW(arena, ww_spill_line, kernel->spills.count);
    for (size_t i = 0; i < kernel->spills.count; i++) {
        ww_cubin_spill spill = kernel->spills.items[i];
        *(spill.store ? &resources->spill_store_bytes : &resources->spill_load_bytes) +=
            spill.size_bytes;
        const ww_ptx_location *location =
            ww_dwarf_locate(&code->lines, kernel->section, spill.address);
        if (!location)
            continue;
        ww_spill_line *line = line_for(lines, &resources->spill_line_count, location);
        *(spill.store ? &line->store_bytes : &line->load_bytes) += spill.size_bytes;
    }
    qsort(lines, resources->spill_line_count, sizeof *lines, compare_spill_lines);
    resources->spill_lines = lines;
}

static ww_resources read_resources(ww_modules *modules, ww_machine_code *code, const char *name,
                                   unsigned architecture) {
    if (code->failure)
        return (ww_resources){.why_unknown = code->failure};
    ww_cubin_kernel kernel;
    if (!ww_cubin_find_kernel(&modules->arena, &code->cubin, architecture, name, &kernel))
        return (ww_resources){.why_unknown = "the program's machine code lacks this kernel"};
    ww_resources resources = {.known = true,
                              .registers = kernel.registers,
                              .shared_bytes = kernel.shared_bytes,
                              .stack_bytes = kernel.stack_bytes,
                              .constant_bytes = kernel.constant_bytes,
                              .barriers = kernel.barriers,
                              .register_limit = kernel.register_limit,
                              .spills_known = kernel.spills_known};
    if (kernel.spills.count > 0)
        add_spills(&modules->arena, code, &kernel, &resources);
    return resources;
}

static ww_resources measure(ww_modules *modules, const ww_fatbin_entry *own, const char *name,
                            unsigned architecture) {
    return read_resources(modules, machine_code_for(modules, own, name, architecture), name,
                          architecture);
}

ww_resources ww_resources_under(ww_modules *modules, const ww_ptx_function *entry,
                                unsigned architecture, ww_launch_bounds bounds) {
    ww_machine_code code = {0};
    ww_bytes image;
    ww_error err;
    if (ww_assemble(modules, architecture, entry->name, &bounds, &image, &err))
        open_cubin(modules, image, &code);
    else
        code.failure = "ptxas cannot build the kernel with these bounds";
    ww_resources resources = read_resources(modules, &code, entry->name, architecture);
    resources.bounds = bounds;
    return resources;
}

/* An older toolkit's cubin does not mark its spills. Those of today's ptxas stand for them when it
 * arrives at the same registers and the same stack. */
static ww_resources find_resources(ww_modules *modules, const char *name, unsigned architecture) {
    const ww_fatbin_entry *own = ww_fatbin_choose(&modules->linked, WW_FATBIN_CUBIN, architecture);
    if (!own || !ww_fatbin_runs_on(own, architecture))
        return measure(modules, NULL, name, architecture);
    ww_resources found = measure(modules, own, name, architecture);
    if (!found.known || found.spills_known)
        return found;
    ww_resources again = measure(modules, NULL, name, architecture);
    bool same = again.registers == found.registers && again.stack_bytes == found.stack_bytes &&
                again.shared_bytes == found.shared_bytes;
    return same ? again : found;
}

const ww_resources *ww_resources_of(ww_modules *modules, const ww_ptx_function *entry,
                                    unsigned architecture) {
    uintptr_t key[] = {(uintptr_t)entry, architecture};
    pthread_mutex_lock(&modules->lock);
    ww_resources *resources = ww_map_get(&modules->resources, key, sizeof key);
    if (!resources) {
        resources = WW_NEW(&modules->arena, ww_resources, 1);
        *resources = find_resources(modules, entry->name, architecture);
        ww_map_put(&modules->arena, &modules->resources, key, sizeof key, resources);
    }
    pthread_mutex_unlock(&modules->lock);
    return resources;
}
