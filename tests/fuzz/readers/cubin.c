/* An ELF file: its sections and symbols, and as a cubin its kernels, line tables and kept PTX. */
#include "ptx/cubin.h"
#include "ptx/dwarf.h"
#include "support.h"

enum { MOST_KERNELS = 8 };

static void read_kernel(ww_arena *arena, const ww_cubin *cubin, const ww_line_rows *lines,
                        const char *name) {
    ww_cubin_kernel kernel;
    if (!ww_cubin_find_kernel(arena, cubin, 90, name, &kernel))
        return;
    for (size_t i = 0; i < kernel.spills.count; i++) {
        const ww_ptx_location *at =
            ww_dwarf_locate(lines, kernel.section, kernel.spills.items[i].address);
        for (; at; at = at->inlined_at)
            fuzz_touch((ww_bytes){(const uint8_t *)at->file, strlen(at->file)});
    }
}

static void read_symbols(ww_arena *arena, const ww_elf *elf, uint32_t type) {
    ww_line_rows lines = ww_dwarf_lines(arena, elf, ".debug_line");
    ww_cubin cubin = ww_cubin_index(arena, elf);
    ww_elf_symbols symbols = ww_elf_symbols_of(elf, type);
    for (size_t i = 0, kernels = 0; i < symbols.count && kernels < MOST_KERNELS; i++) {
        Elf64_Sym symbol;
        const char *name = ww_elf_symbol_at(&symbols, i, &symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
            read_kernel(arena, &cubin, &lines, name);
            kernels++;
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ww_elf elf;
    if (!ww_elf_open((ww_bytes){data, size}, &elf))
        return 0;
    for (uint32_t i = 0; i <= elf.section_count; i++)
        fuzz_touch(ww_elf_section_at(&elf, i).contents);
    ww_arena arena = {0};
    read_symbols(&arena, &elf, SHT_SYMTAB);
    read_symbols(&arena, &elf, SHT_DYNSYM);
    ww_bytes plain, located;
    ww_ptx_module *module;
    ww_error err;
    if (ww_cubin_recover_ptx(&arena, &elf, &plain, &located)) {
        assert(plain.size <= located.size);
        ww_ptx_parse(&arena, (const char *)located.data, located.size, &module, &err);
    }
    ww_arena_release(&arena);
    return 0;
}
