/* The sections and symbols of a 64-bit little-endian ELF image: a cubin, or a host program. Every
 * offset is checked, and nothing is allocated; what is missing or damaged reads as empty. */
#pragma once

#include "ptx/bytes.h"

#include <elf.h>

typedef struct {
    ww_bytes image, section_headers, section_names;
    Elf64_Ehdr header;
    uint32_t section_count;
} ww_elf;

typedef struct {
    uint32_t index; /* 0 when there is no such section */
    const char *name;
    Elf64_Shdr header;
    ww_bytes contents;
} ww_elf_section;

typedef struct {
    ww_bytes entries, names;
    size_t count;
} ww_elf_symbols;

/* The whole file, for the caller to unmap; empty when it cannot be read. */
ww_bytes ww_elf_map(const char *path);

bool ww_elf_open(ww_bytes image, ww_elf *elf);

ww_elf_section ww_elf_section_at(const ww_elf *elf, uint32_t index);
/* The section whose name is `prefix` followed by `rest`. */
ww_elf_section ww_elf_section_named(const ww_elf *elf, const char *prefix, const char *rest);
ww_elf_section ww_elf_section_of_type(const ww_elf *elf, uint32_t type);

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
ww_elf_symbols ww_elf_symbols_of(const ww_elf *elf, uint32_t type);
/* Stores the symbol and returns its name. */
const char *ww_elf_symbol_at(const ww_elf_symbols *symbols, size_t index, Elf64_Sym *symbol);
/* The index of the first symbol of that name, or 0. */
size_t ww_elf_symbol_named(const ww_elf_symbols *symbols, const char *name, Elf64_Sym *symbol);
