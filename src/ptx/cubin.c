/* A kernel's resources, from the attributes that ptxas and nvlink leave for the driver.
 *
 * `.nv.info` holds attributes of the form (symbol, value), and `.nv.info.KERNEL` those of one
 * kernel. One of the latter lists the instructions that are spill code; adding up their widths
 * gives the bytes that `ptxas -v` prints. NVIDIA does not document any of this, so the tests
 * compare it with ptxas's own output. */
#include "ptx/cubin.h"

enum { FORMAT_SIZED = 4 };

enum {
    ATTRIBUTE_FRAME_BYTES = 0x11,
    ATTRIBUTE_STACK_BYTES = 0x12,
    ATTRIBUTE_REGISTER_LIMIT = 0x1B,
    ATTRIBUTE_REGISTERS = 0x2F,
    ATTRIBUTE_TOOLKIT_VERSION = 0x37,
    ATTRIBUTE_BARRIERS = 0x4C,
    ATTRIBUTE_ANNOTATIONS = 0x55
};

enum { ANNOTATION_SPILL = 1, FIRST_ANNOTATING_TOOLKIT = 130, NO_REGISTER_LIMIT = 255 };

/* From sm_90 on, the section of a kernel's shared memory includes what the system reserves. */
enum { FIRST_RESERVING_ARCHITECTURE = 90, RESERVED_SHARED_BYTES = 1024 };

/* Instructions have 128 bits: the opcode is the low 12, and an access's width is at bit 73. */
enum { OPCODE_MASK = 0xFFF, OPCODE_STL = 0x387, OPCODE_LDL = 0x983, WIDTH_SHIFT = 73 - 64 };

typedef struct {
    unsigned id;
    uint32_t value; /* when it has no payload */
    ww_reader payload;
} attribute;

static bool next_attribute(ww_reader *reader, attribute *next) {
    uint64_t format = ww_read_integer(reader, 1);
    next->id = (unsigned)ww_read_integer(reader, 1);
    next->value = (uint32_t)ww_read_integer(reader, 2);
    next->payload =
        (ww_reader){.rest = ww_read_bytes(reader, format == FORMAT_SIZED ? next->value : 0)};
    return !reader->failed;
}

typedef struct {
    uint32_t registers, stack_bytes;
} symbol_facts;

static ww_elf_section section_of(ww_arena *arena, const ww_cubin *cubin, const char *prefix,
                                 const char *rest) {
    const char *name = ww_arena_printf(arena, "%s%s", prefix, rest);
    const uint32_t *index = ww_map_get(&cubin->sections, name, strlen(name));
    return ww_elf_section_at(&cubin->elf, index ? *index : 0);
}

static void read_symbol_attributes(ww_bytes attributes, symbol_facts *symbols, size_t count) {
    ww_reader reader = {.rest = attributes};
    for (attribute next; next_attribute(&reader, &next);) {
        uint64_t index = ww_read_integer(&next.payload, 4);
        if (index >= count)
            continue;
        symbol_facts *kernel = &symbols[index];
        uint32_t value = (uint32_t)ww_read_integer(&next.payload, 4);
        bool is_stack = next.id == ATTRIBUTE_FRAME_BYTES || next.id == ATTRIBUTE_STACK_BYTES;
        if (next.id == ATTRIBUTE_REGISTERS)
            kernel->registers = value;
        /* With recursion the whole stack has no bound, and the kernel's own frame stands for it. */
        else if (is_stack && value != UINT32_MAX && value > kernel->stack_bytes)
            kernel->stack_bytes = value;
    }
}

static void read_spills(ww_arena *arena, ww_reader *annotations, ww_bytes code,
                        ww_cubin_kernel *kernel) {
    static const uint8_t width_bytes[8] = {1, 1, 2, 2, 4, 8, 16, 16};
    while (annotations->rest.size > 0) {
        uint64_t kind = ww_read_integer(annotations, 4), instruction[2];
        uint32_t address = (uint32_t)ww_read_integer(annotations, 4);
        if (kind != ANNOTATION_SPILL ||
            !ww_bytes_get(code, address, instruction, sizeof instruction))
            continue;
        uint64_t opcode = instruction[0] & OPCODE_MASK;
        if (opcode == OPCODE_STL || opcode == OPCODE_LDL)
            WW_PUSH(arena, &kernel->spills,
                    (ww_cubin_spill){address, width_bytes[instruction[1] >> WIDTH_SHIFT & 7],
                                     opcode == OPCODE_STL});
    }
}

static void read_kernel_attributes(ww_arena *arena, ww_bytes attributes, ww_bytes code,
                                   ww_cubin_kernel *kernel) {
    ww_reader reader = {.rest = attributes};
    for (attribute next; next_attribute(&reader, &next);) {
        if (next.id == ATTRIBUTE_REGISTER_LIMIT && next.value < NO_REGISTER_LIMIT)
            kernel->register_limit = next.value;
        else if (next.id == ATTRIBUTE_BARRIERS)
            kernel->barriers = next.value;
        else if (next.id == ATTRIBUTE_TOOLKIT_VERSION)
            kernel->spills_known = ww_read_integer(&next.payload, 4) >= FIRST_ANNOTATING_TOOLKIT;
        else if (next.id == ATTRIBUTE_ANNOTATIONS)
            read_spills(arena, &next.payload, code, kernel);
    }
    kernel->spills_known |= kernel->spills.count > 0 || kernel->stack_bytes == 0;
}

/* Of several with one name, the first counts. */
ww_cubin ww_cubin_index(ww_arena *arena, const ww_elf *elf) {
    ww_cubin cubin = {.elf = *elf};
    for (uint32_t i = elf->section_count; i-- > 1;) {
        const char *name = ww_elf_section_at(elf, i).name;
        ww_map_put(arena, &cubin.sections, name, strlen(name), ww_arena_copy(arena, &i, sizeof i));
    }
    ww_elf_symbols symbols = ww_elf_symbols_of(elf, SHT_SYMTAB);
    symbol_facts *facts = WW_NEW(arena, symbol_facts, symbols.count);
    for (size_t i = symbols.count; i-- > 1;) {
        Elf64_Sym symbol;
        const char *name = ww_elf_symbol_at(&symbols, i, &symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            ww_map_put(arena, &cubin.symbols, name, strlen(name), &facts[i]);
    }
    read_symbol_attributes(section_of(arena, &cubin, ".nv.info", "").contents, facts,
                           symbols.count);
    return cubin;
}

bool ww_cubin_find_kernel(ww_arena *arena, const ww_cubin *cubin, unsigned architecture,
                          const char *name, ww_cubin_kernel *kernel) {
    const symbol_facts *facts = ww_map_get(&cubin->symbols, name, strlen(name));
    ww_elf_section code = section_of(arena, cubin, ".text.", name);
    if (!facts || code.index == 0)
        return false;

    /* Older cubins keep the registers and the barriers in the header of the code's section. */
    *kernel = (ww_cubin_kernel){
        .section = code.index,
        .registers = facts->registers ?: code.header.sh_info >> 24,
        .stack_bytes = facts->stack_bytes,
        .barriers = code.header.sh_flags >> 20 & 0x1F,
        .shared_bytes = (uint32_t)section_of(arena, cubin, ".nv.shared.", name).header.sh_size,
        .constant_bytes = (uint32_t)section_of(arena, cubin, ".nv.constant3", "").header.sh_size};
    if (architecture >= FIRST_RESERVING_ARCHITECTURE &&
        kernel->shared_bytes >= RESERVED_SHARED_BYTES)
        kernel->shared_bytes -= RESERVED_SHARED_BYTES;
    read_kernel_attributes(arena, section_of(arena, cubin, ".nv.info.", name).contents,
                           code.contents, kernel);
    return kernel->registers > 0;
}
