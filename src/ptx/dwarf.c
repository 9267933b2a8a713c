/* Runs the DWARF 2 line programs that ptxas writes. Two things are particular to cubins: each
 * function has a section of its own, which the relocation of a sequence's first address names; and
 * an extended opcode of NVIDIA's marks inlined code, by the number of the row that called it. */
#include "ptx/dwarf.h"

#include <limits.h>
#include <stdlib.h>

enum { OP_EXTENDED, OP_COPY, OP_ADVANCE_PC, OP_ADVANCE_LINE, OP_SET_FILE, OP_SET_COLUMN };
enum { OP_CONST_ADD_PC = 8, OP_FIXED_ADVANCE_PC };
enum { EXTENDED_END_SEQUENCE = 1, EXTENDED_SET_ADDRESS, EXTENDED_INLINED_CALL = 0x90 };

typedef struct {
    uint32_t section;
    uint64_t address;
} code_address;

typedef struct {
    code_address at;
    uint64_t file, line, column, caller_row;
    size_t first_row;
} sequence;

typedef struct {
    ww_arena *arena;
    const uint8_t *table;
    ww_map relocations; /* by offset in the table, to a code_address */
    ww_line_rows rows;

    uint8_t instruction_bytes, line_range, opcode_base;
    int line_base;
    ww_bytes operand_counts;
    WW_VEC(const char *) files;
    sequence state;
} line_machine;

static uint64_t read_leb128(ww_reader *reader, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) {
        byte = ww_read_integer(reader, 1);
        value |= (byte & 0x7F) << shift;
    }
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static void read_relocations(line_machine *machine, const ww_elf *cubin, ww_elf_section section,
                             size_t entry_bytes) {
    ww_elf_symbols symbols = ww_elf_symbols_of(cubin, SHT_SYMTAB);
    Elf64_Rela entry = {0};
    for (size_t at = 0; ww_bytes_get(section.contents, at, &entry, entry_bytes);
         at += entry_bytes) {
        Elf64_Sym symbol;
        ww_elf_symbol_at(&symbols, ELF64_R_SYM(entry.r_info), &symbol);
        code_address target = {symbol.st_shndx, symbol.st_value + (uint64_t)entry.r_addend};
        ww_map_put(machine->arena, &machine->relocations, &entry.r_offset, sizeof entry.r_offset,
                   ww_arena_copy(machine->arena, &target, sizeof target));
    }
}

static void read_files(line_machine *machine, ww_reader *header) {
    WW_VEC(const char *) folders = {0};
    for (const char *folder; *(folder = ww_read_string(header));)
        WW_PUSH(machine->arena, &folders, folder);
    machine->files.count = 0;
    for (const char *name; *(name = ww_read_string(header));) {
        uint64_t folder = read_leb128(header, false) - 1;
        read_leb128(header, false); /* its time */
        read_leb128(header, false); /* its size */
        WW_PUSH(
            machine->arena, &machine->files,
            folder < folders.count && *name != '/'
                ? ww_arena_printf(machine->arena, "%.*s/%s", PATH_MAX, folders.items[folder], name)
                : ww_arena_strdup(machine->arena, name));
    }
}

static bool read_header(line_machine *machine, ww_reader *unit) {
    uint64_t version = ww_read_integer(unit, 2);
    ww_reader header = {.rest = ww_read_bytes(unit, ww_read_integer(unit, 4))};
    machine->instruction_bytes = (uint8_t)ww_read_integer(&header, 1);
    ww_read_bytes(&header, version == 4 ? 2 : 1);
    machine->line_base = (int)(ww_read_integer(&header, 1) ^ 0x80) - 0x80;
    machine->line_range = (uint8_t)ww_read_integer(&header, 1);
    machine->opcode_base = (uint8_t)ww_read_integer(&header, 1);
    machine->operand_counts = ww_read_bytes(&header, machine->opcode_base - 1U);
    read_files(machine, &header);
    return !header.failed && version >= 2 && version <= 4 && machine->line_range > 0;
}

static void start_sequence(line_machine *machine) {
    machine->state = (sequence){.file = 1, .line = 1, .first_row = machine->rows.count};
}

static void add_row(line_machine *machine, bool ends) {
    const sequence *state = &machine->state;
    ww_line_rows *rows = &machine->rows;
    ww_ptx_location *location = NULL;
    if (!ends) {
        uint64_t file = state->file - 1, caller = state->caller_row - 1;
        location = WW_NEW(machine->arena, ww_ptx_location, 1);
        location->file = file < machine->files.count ? machine->files.items[file] : "";
        location->line = (uint32_t)state->line;
        location->column = (uint32_t)state->column;
        if (caller < rows->count - state->first_row)
            location->inlined_at = rows->items[state->first_row + caller].location;
    }
    WW_PUSH(machine->arena, rows,
            (ww_line_row){state->at.section, (uint32_t)rows->count, state->at.address, location});
}

static void set_address(line_machine *machine, ww_reader *operands) {
    uint64_t offset = (uint64_t)(operands->rest.data - machine->table);
    const code_address *target = ww_map_get(&machine->relocations, &offset, sizeof offset);
    machine->state.at = target ? *target : (code_address){0};
    machine->state.at.address += ww_read_integer(operands, 8);
}

static void run_extended(line_machine *machine, ww_reader *program) {
    ww_reader operands = {.rest = ww_read_bytes(program, read_leb128(program, false))};
    uint64_t opcode = ww_read_integer(&operands, 1);
    if (opcode == EXTENDED_END_SEQUENCE) {
        add_row(machine, true);
        start_sequence(machine);
    } else if (opcode == EXTENDED_SET_ADDRESS) {
        set_address(machine, &operands);
    } else if (opcode == EXTENDED_INLINED_CALL) {
        machine->state.caller_row = read_leb128(&operands, false);
    }
}

static void advance(line_machine *machine, uint64_t instructions) {
    machine->state.at.address += instructions * machine->instruction_bytes;
}

static void run_standard(line_machine *machine, unsigned opcode, ww_reader *program) {
    sequence *state = &machine->state;
    switch (opcode) {
    case OP_COPY:
        add_row(machine, false);
        break;
    case OP_ADVANCE_PC:
        advance(machine, read_leb128(program, false));
        break;
    case OP_ADVANCE_LINE:
        state->line += read_leb128(program, true);
        break;
    case OP_SET_FILE:
        state->file = read_leb128(program, false);
        break;
    case OP_SET_COLUMN:
        state->column = read_leb128(program, false);
        break;
    case OP_CONST_ADD_PC:
        advance(machine, (255U - machine->opcode_base) / machine->line_range);
        break;
    case OP_FIXED_ADVANCE_PC:
        state->at.address += ww_read_integer(program, 2);
        break;
    default:
        for (unsigned i = 0; i < machine->operand_counts.data[opcode - 1]; i++)
            read_leb128(program, false);
    }
}

static void run_program(line_machine *machine, ww_reader *program) {
    start_sequence(machine);
    while (program->rest.size > 0) {
        unsigned opcode = (unsigned)ww_read_integer(program, 1);
        if (opcode == OP_EXTENDED) {
            run_extended(machine, program);
        } else if (opcode < machine->opcode_base) {
            run_standard(machine, opcode, program);
        } else {
            int step = (int)opcode - machine->opcode_base;
            advance(machine, step / machine->line_range);
            machine->state.line += machine->line_base + step % machine->line_range;
            add_row(machine, false);
        }
    }
}

/* Where one sequence ends and the next starts at one address, the start comes last and counts. */
static int compare_rows(const void *left, const void *right) {
    const ww_line_row *a = left, *b = right;
    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (!a->location != !b->location)
        return a->location ? 1 : -1;
    return a->order < b->order ? -1 : a->order > b->order;
}

ww_line_rows ww_dwarf_lines(ww_arena *arena, const ww_elf *cubin, const char *section_name) {
    ww_reader table = {.rest = ww_elf_section_named(cubin, "", section_name).contents};
    line_machine machine = {.arena = arena, .table = table.rest.data};
    read_relocations(&machine, cubin, ww_elf_section_named(cubin, ".rel", section_name),
                     sizeof(Elf64_Rel));
    read_relocations(&machine, cubin, ww_elf_section_named(cubin, ".rela", section_name),
                     sizeof(Elf64_Rela));
    while (table.rest.size > 0) {
        ww_reader unit = {.rest = ww_read_bytes(&table, ww_read_integer(&table, 4))};
        if (read_header(&machine, &unit))
            run_program(&machine, &unit);
    }
    if (machine.rows.count > 0)
        qsort(machine.rows.items, machine.rows.count, sizeof(ww_line_row), compare_rows);
    return machine.rows;
}

const ww_ptx_location *ww_dwarf_locate(const ww_line_rows *rows, uint32_t section,
                                       uint64_t address) {
    size_t low = 0, high = rows->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const ww_line_row *row = &rows->items[middle];
        if (row->section < section || (row->section == section && row->address <= address))
            low = middle + 1;
        else
            high = middle;
    }
    const ww_line_row *row = low > 0 ? &rows->items[low - 1] : NULL;
    bool found = row && row->section == section && row->location && row->location->line > 0;
    return found ? row->location : NULL;
}
