/* Headers are copied out of the image, which may lie at any alignment inside a fatbin. */
#include "ptx/elf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

ww_bytes ww_elf_map(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (ww_bytes){0};
    struct stat status;
    void *data = fstat(descriptor, &status) == 0
                     ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                     : MAP_FAILED;
    close(descriptor);
    return data == MAP_FAILED ? (ww_bytes){0} : (ww_bytes){data, status.st_size};
}

bool ww_elf_open(ww_bytes image, ww_elf *elf) {
    *elf = (ww_elf){.image = image};
    const Elf64_Ehdr *header = &elf->header;
    Elf64_Shdr first;
    if (!ww_bytes_get(image, 0, &elf->header, sizeof elf->header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_shentsize != sizeof first ||
        !ww_bytes_get(image, header->e_shoff, &first, sizeof first))
        return false;
    /* Numbers too large for the file's header are in the first section's. */
    uint32_t count = header->e_shnum ? header->e_shnum : (uint32_t)first.sh_size;
    uint32_t names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    elf->section_headers = ww_bytes_slice(image, header->e_shoff, count * sizeof first);
    elf->section_count = elf->section_headers.data ? count : 0;
    elf->section_names = ww_bytes_strings(ww_elf_section_at(elf, names).contents);
    return elf->section_names.size > 0;
}

ww_elf_section ww_elf_section_at(const ww_elf *elf, uint32_t index) {
    ww_elf_section section = {.name = ""};
    Elf64_Shdr *header = &section.header;
    if (index == 0 ||
        !ww_bytes_get(elf->section_headers, index * sizeof *header, header, sizeof *header))
        return section;
    section.index = index;
    section.name = ww_bytes_string(elf->section_names, header->sh_name);
    if (header->sh_type != SHT_NOBITS)
        section.contents = ww_bytes_slice(elf->image, header->sh_offset, header->sh_size);
    return section;
}

ww_elf_section ww_elf_section_named(const ww_elf *elf, const char *prefix, const char *rest) {
    size_t length = strlen(prefix);
    for (uint32_t i = 1; i < elf->section_count; i++) {
        ww_elf_section section = ww_elf_section_at(elf, i);
        if (strncmp(section.name, prefix, length) == 0 && strcmp(section.name + length, rest) == 0)
            return section;
    }
    return ww_elf_section_at(elf, 0);
}

ww_elf_section ww_elf_section_of_type(const ww_elf *elf, uint32_t type) {
    for (uint32_t i = 1; i < elf->section_count; i++) {
        ww_elf_section section = ww_elf_section_at(elf, i);
        if (section.header.sh_type == type)
            return section;
    }
    return ww_elf_section_at(elf, 0);
}

ww_elf_symbols ww_elf_symbols_of(const ww_elf *elf, uint32_t type) {
    ww_elf_section table = ww_elf_section_of_type(elf, type);
    ww_bytes names = ww_bytes_strings(ww_elf_section_at(elf, table.header.sh_link).contents);
    return (ww_elf_symbols){table.contents, names, table.contents.size / sizeof(Elf64_Sym)};
}

const char *ww_elf_symbol_at(const ww_elf_symbols *symbols, size_t index, Elf64_Sym *symbol) {
    ww_bytes_get(symbols->entries, index * sizeof *symbol, symbol, sizeof *symbol);
    return ww_bytes_string(symbols->names, symbol->st_name);
}

size_t ww_elf_symbol_named(const ww_elf_symbols *symbols, const char *name, Elf64_Sym *symbol) {
    for (size_t i = 1; i < symbols->count; i++)
        if (strcmp(ww_elf_symbol_at(symbols, i, symbol), name) == 0)
            return i;
    *symbol = (Elf64_Sym){0};
    return 0;
}
