/* A program has a fatbin for each source. With separate compilation, their PTX is in a section of
 * its own, and the machine code of all of them in one more fatbin. */
#include "toolchain/program.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/text.h"
#include "ptx/fatbin.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PROGRAM_BYTES = 1 << 30, FATBIN_ALIGNMENT = 8, FATBIN_HEADER_BYTES = 16 };

typedef WW_VEC(ww_bytes) pieces;
typedef WW_VEC(ww_cubin) cubin_list;

static bool open_program(ww_arena *arena, const char *path, ww_elf *elf, ww_error *err) {
    size_t size_bytes = 0;
    const char *bytes = ww_file_read(arena, path, MAX_PROGRAM_BYTES, &size_bytes, err);
    return bytes && (ww_elf_open((ww_bytes){(const uint8_t *)bytes, size_bytes}, elf) ||
                     ww_error_set(err, "%s is not a program", path));
}

bool ww_program_lacks_main(const char *path) {
    ww_arena arena = {0};
    ww_error ignored;
    ww_elf elf;
    Elf64_Sym main = {0};
    if (open_program(&arena, path, &elf, &ignored)) {
        ww_elf_symbols symbols = ww_elf_symbols_of(&elf, SHT_SYMTAB);
        if (!ww_elf_symbol_named(&symbols, "main", &main))
            main = (Elf64_Sym){0};
    }
    ww_arena_release(&arena);
    return ELF64_ST_BIND(main.st_info) == STB_WEAK;
}

static void unpack_all(ww_arena *arena, ww_bytes section, ww_fatbin_kind kind,
                       unsigned architecture, pieces *found) {
    ww_error ignored;
    for (size_t at = 0; at + FATBIN_HEADER_BYTES <= section.size;) {
        ww_fatbin fatbin = {0};
        ww_bytes contents;
        if (!ww_fatbin_read(arena, section.data + at, section.size - at, &fatbin, &ignored)) {
            at += FATBIN_ALIGNMENT;
            continue;
        }
        const ww_fatbin_entry *entry = ww_fatbin_choose(&fatbin, kind, architecture);
        if (entry && ww_fatbin_unpack(arena, entry, &contents, &ignored))
            WW_PUSH(arena, found, contents);
        at += ww_round_up(ww_fatbin_size(section.data + at), FATBIN_ALIGNMENT);
    }
}

static void read_body(ww_ptx_function *entry, ww_program_kernel_facts *kernel) {
    const ww_ptx_body *body;
    ww_error ignored;
    const uint32_t *bound = *entry->required_threads ? entry->required_threads : entry->max_threads;
    kernel->most_threads = bound[0] * WW_MAX(bound[1], 1) * WW_MAX(bound[2], 1);
    if (ww_ptx_body_of(entry, &body, &ignored) && body->location) {
        kernel->file = body->location->file;
        kernel->line = body->location->line;
    }
}

static uint32_t block_step_of(ww_arena *arena, const char *text) {
    const char *end = strstr(text, ", %ctaid.x;");
    const char *name = end ? memrchr(text, '%', end - text) : NULL;
    if (!name || strstr(text, "%ntid.x"))
        return 0;
    const char *use = ww_arena_printf(arena, ", %.*s, ", (int)(end - name), name);
    const char *at = strstr(end, use), *line = at ? memrchr(text, '\n', at - text) : NULL;
    if (!line)
        return 0;
    unsigned long number = strtoul(at + strlen(use), NULL, 10);
    line += strspn(line, "\n\t ");
    if (ww_starts_with(line, "shl."))
        return number < 16 ? 1U << number : 0;
    return ww_starts_with(line, "mul.") || ww_starts_with(line, "mad.") ? (uint16_t)number : 0;
}

/* nvcc ends a function with a brace at the start of a line. */
static void read_text(ww_arena *arena, const char *text, const ww_ptx_module *module,
                      ww_program_kernel_facts *kernel) {
    const char *start = strstr(text, ww_arena_printf(arena, ".entry %s(", kernel->name));
    const char *end = start ? strstr(start, "\n}\n") : NULL;
    const char *own = end ? ww_arena_strndup(arena, start, end - start) : "";
    kernel->block_step = block_step_of(arena, own);
    kernel->uses_y = strstr(own, "%tid.y") || strstr(own, "%ctaid.y");
    for (size_t i = 0; i < module->variables.count; i++) {
        const ww_ptx_variable *variable = module->variables.items[i];
        kernel->has_dynamic_shared |=
            variable->space == WW_SPACE_SHARED &&
            strstr(text, ww_arena_printf(arena, " %s[]", variable->name)) &&
            strstr(own, ww_arena_printf(arena, " %s;", variable->name));
    }
}

static void add_module(ww_arena *arena, ww_bytes ptx, cubin_list cubins, unsigned architecture,
                       ww_program_kernels *kernels) {
    const char *text =
        ww_arena_strndup(arena, (const char *)ptx.data, strnlen((const char *)ptx.data, ptx.size));
    ww_ptx_module *module;
    ww_error ignored;
    if (!ww_ptx_parse(arena, text, strlen(text), &module, &ignored))
        return;
    for (size_t i = 0; i < module->functions.count; i++) {
        ww_ptx_function *entry = module->functions.items[i];
        ww_program_kernel_facts kernel = {.name = entry->name};
        bool found = false;
        for (size_t k = 0; entry->entry && entry->defined && !found && k < cubins.count; k++)
            found = ww_cubin_find_kernel(arena, &cubins.items[k], architecture, entry->name,
                                         &kernel.code);
        if (!found)
            continue;
        read_body(entry, &kernel);
        read_text(arena, text, module, &kernel);
        WW_PUSH(arena, kernels, kernel);
    }
}

bool ww_program_kernels_of(ww_arena *arena, const char *path, unsigned architecture,
                           ww_program_kernels *kernels, ww_error *err) {
    ww_elf elf;
    pieces cubins = {0}, texts = {0};
    if (!open_program(arena, path, &elf, err))
        return false;
    ww_bytes linked = ww_elf_section_named(&elf, ".nv_fatbin", "").contents;
    ww_bytes relocatable = ww_elf_section_named(&elf, "__nv_relfatbin", "").contents;
    unpack_all(arena, linked, WW_FATBIN_CUBIN, architecture, &cubins);
    unpack_all(arena, linked, WW_FATBIN_PTX, architecture, &texts);
    unpack_all(arena, relocatable, WW_FATBIN_PTX, architecture, &texts);
    *kernels = (ww_program_kernels){0};
    cubin_list indexed = {0};
    for (size_t i = 0; i < cubins.count; i++)
        if (ww_elf_open(cubins.items[i], &elf))
            WW_PUSH(arena, &indexed, ww_cubin_index(arena, &elf));
    for (size_t i = 0; i < texts.count; i++)
        add_module(arena, texts.items[i], indexed, architecture, kernels);
    return true;
}
