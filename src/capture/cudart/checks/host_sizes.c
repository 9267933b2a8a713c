/* How large the program's own buffers are, without replacing malloc.
 *
 * A static variable has its size in the program's symbol table. A block of the GNU C library's
 * malloc has it in the word before; but a pointer may lead into the middle of a block, where that
 * word is data. So the size is believed only of a block that has a mapping to itself, or that is
 * reached by walking from the start of the heap. The stack, and the small blocks of other threads,
 * stay unknown. All searching comes out of one budget. */
#include "base/file.h"
#include "base/text.h"
#include "capture/cudart/checks/checks.h"
#include "capture/mappings.h"
#include "ptx/elf.h"

#include <malloc.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { HEADER_BYTES = 16, LEAST_BLOCK_BYTES = 32, FLAG_BITS = 7, IS_MAPPED = 2, SITES = 1024 };
enum { PAGE_BYTES = 4096, MAX_WALK_STEPS = 1 << 18 };

#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

static int64_t steps_left = 1 << 23;

static struct {
    bool known;
    ww_elf_symbols symbols;
    uint64_t bias, end;
} program;

static void find_program(void) {
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    ww_elf elf;
    program.known = true;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_PHDR)
            program.bias = (uintptr_t)segments - segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD)
            program.end = segments[i].p_vaddr + segments[i].p_memsz;
    }
    if (ww_elf_open(ww_elf_map("/proc/self/exe"), &elf) &&
        elf.header.e_entry + program.bias == getauxval(AT_ENTRY))
        program.symbols = ww_elf_symbols_of(&elf, SHT_SYMTAB);
}

static uint64_t room_in_variable(uint64_t place) {
    uint64_t room_bytes = 0;
    steps_left -= (int64_t)program.symbols.count;
    for (size_t i = 0; i < program.symbols.count; i++) {
        Elf64_Sym symbol;
        ww_elf_symbol_at(&program.symbols, i, &symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && place - symbol.st_value < symbol.st_size)
            room_bytes = WW_MAX(room_bytes, symbol.st_value + symbol.st_size - place);
    }
    return room_bytes;
}

UNCHECKED static uint64_t word_at(uint64_t address) {
    return *(const volatile uint64_t *)address;
}

static uint64_t block_bytes(uint64_t header) {
    return word_at(header + 8) & ~(uint64_t)FLAG_BITS;
}

/* Another allocator leaves the C library's own books empty. */
static uint64_t room_in_mapped_block(uint64_t address) {
    uint64_t header = address - HEADER_BYTES;
    if (header % PAGE_BYTES || word_at(header) || word_at(header + 8) % PAGE_BYTES != IS_MAPPED ||
        !block_bytes(header))
        return 0;
    steps_left -= PAGE_BYTES;
    return mallinfo2().hblkhd >= block_bytes(header) ? block_bytes(header) - HEADER_BYTES : 0;
}

/* 0 unless the heap is all the C library's. `address` is in it. */
static uint64_t heap_start(uint64_t address) {
    static uint64_t start;
    static bool known;
    if (!known) {
        uint64_t first = ww_mapping_at(address).start;
        start = (uintptr_t)sbrk(0) - first <= mallinfo2().arena ? first : 0;
        known = true;
    }
    return start;
}

/* Only what lies below a live block is read, and that cannot be unmapped meanwhile. A block may use
 * the first word of the next one's header. */
static uint64_t room_in_heap(uint64_t address) {
    uint64_t header = heap_start(address);
    for (int step = 0; header && header + HEADER_BYTES <= address && step < MAX_WALK_STEPS;
         step++) {
        uint64_t size_bytes = block_bytes(header), next = header + size_bytes;
        steps_left--;
        if (size_bytes < LEAST_BLOCK_BYTES || size_bytes % HEADER_BYTES || next < header ||
            next > (uintptr_t)sbrk(0))
            return 0;
        if (address < next + 8)
            return next + 8 - address;
        header = next;
    }
    return 0;
}

static bool is_first_at_site(void) {
    static uint32_t origins[SITES];
    uint32_t origin = ww_call_current()->origin;
    bool first = origins[origin % SITES] != origin;
    origins[origin % SITES] = origin;
    return first;
}

static bool seems_short(uint64_t address, uint64_t needed_bytes) {
    if (address % HEADER_BYTES || address % PAGE_BYTES == 0)
        return false;
    uint64_t size_bytes = block_bytes(address - HEADER_BYTES);
    return size_bytes >= LEAST_BLOCK_BYTES && size_bytes - 8 < needed_bytes;
}

uint64_t ww_host_room(const void *pointer, uint64_t needed_bytes) {
    uint64_t address = (uintptr_t)pointer;
    if (!program.known)
        find_program();
    bool first = is_first_at_site();
    if (steps_left < 0)
        return 0;
    if (address - program.bias < program.end)
        return first ? room_in_variable(address - program.bias) : 0;
    if (!first && !seems_short(address, needed_bytes))
        return 0;
    bool in_heap = address > program.bias + program.end && address < (uintptr_t)sbrk(0);
    return in_heap ? room_in_heap(address) : room_in_mapped_block(address);
}
