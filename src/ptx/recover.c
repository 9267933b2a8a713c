/* Gets the PTX back out of a cubin, for programs that were built with machine code alone.
 *
 * With -lineinfo or -G, ptxas keeps its input for the debugger, one string a line, with `.loc`,
 * `.file` and comments left blank. One line table maps machine code to those lines and another maps
 * it to the source; joined by address, they give the source line of every PTX line that became
 * machine code. The lines between two blanks were under one `.loc`, so the rest take it from their
 * neighbours. Columns are lost. */
#include "base/limits.h"
#include "base/text.h"
#include "ptx/cubin.h"
#include "ptx/dwarf.h"

typedef struct {
    const char *text;
    const ww_ptx_location *location;
} ptx_line;

typedef struct {
    ww_arena arena;
    WW_VEC(ptx_line) lines;
    ww_map file_numbers;
    ww_text plain, located, files;
} recovery;

/* A linked cubin has one for each object, and is of no use here. */
static ww_bytes find_only_text(const ww_elf *cubin) {
    ww_bytes text = {0};
    for (uint32_t i = 1; i < cubin->section_count; i++) {
        ww_elf_section section = ww_elf_section_at(cubin, i);
        if (!ww_starts_with(section.name, ".nv_debug_ptx_txt"))
            continue;
        if (text.data)
            return (ww_bytes){0};
        text = section.contents;
    }
    return text;
}

static void join_tables(recovery *work, const ww_elf *cubin) {
    ww_line_rows to_ptx = ww_dwarf_lines(&work->arena, cubin, ".nv_debug_line_sass");
    ww_line_rows to_source = ww_dwarf_lines(&work->arena, cubin, ".debug_line");
    for (size_t i = 0; i < to_ptx.count; i++) {
        const ww_line_row *row = &to_ptx.items[i];
        size_t line = row->location ? row->location->line - 1U : SIZE_MAX;
        if (line < work->lines.count && !work->lines.items[line].location)
            work->lines.items[line].location =
                ww_dwarf_locate(&to_source, row->section, row->address);
    }
}

static void fill_from_neighbours(recovery *work) {
    ptx_line *lines = work->lines.items;
    for (size_t i = work->lines.count - 1; i-- > 0;)
        if (*lines[i].text && !lines[i].location)
            lines[i].location = lines[i + 1].location;
}

static size_t file_number(recovery *work, const char *path) {
    size_t *number = ww_map_get(&work->file_numbers, path, strlen(path));
    if (number)
        return *number;
    number = WW_NEW(&work->arena, size_t, 1);
    *number = work->file_numbers.count + 1;
    ww_map_put(&work->arena, &work->file_numbers, path, strlen(path), number);
    ww_text_printf(&work->files, ".file %zu \"", *number);
    for (const char *c = path; *c; c++)
        ww_text_printf(&work->files, *c == '"' || *c == '\\' || *c == '\n' ? "\\%03o" : "%c", *c);
    ww_text_printf(&work->files, "\"\n");
    return *number;
}

/* Callers come first, as `inlined_at` requires. */
static void write_loc(recovery *work, const ww_ptx_location *location, unsigned depth) {
    const ww_ptx_location *caller = depth < WW_MAX_INLINING_DEPTH ? location->inlined_at : NULL;
    if (caller)
        write_loc(work, caller, depth + 1);
    ww_text_printf(&work->located, ".loc %zu %u 0 ", file_number(work, location->file),
                   location->line);
    if (caller)
        ww_text_printf(&work->located, ", inlined_at %zu %u 0 ", file_number(work, caller->file),
                       caller->line);
}

/* Whether the next line starts a statement, given whether this one did. */
static bool ends_statement(const char *line, bool started_one) {
    size_t length = strlen(line);
    while (length > 0 && strchr(" \t\r", line[length - 1]))
        length--;
    if (length == 0)
        return started_one;
    char last = line[length - 1];
    return last == ';' || last == ':' || (length == 1 && last == '{') ||
           (started_one && last == '}' && memchr(line, ';', length)) ||
           (started_one && length == 1 && last == '}');
}

/* A `.loc` goes on the line of its statement, so that PTX line numbers stay true. The line
 * that opens a function gives the function's own location, which goes just inside its brace.
 * The text stops growing once the parser would refuse it. */
static void write_lines(recovery *work) {
    const ww_ptx_location *written = NULL, *opening = NULL;
    bool starts_statement = true;
    long depth = 0;
    for (size_t i = 0; i < work->lines.count && work->located.length <= WW_MAX_MODULE_BYTES; i++) {
        const ptx_line *line = &work->lines.items[i];
        if (depth <= 0) {
            written = NULL;
            opening = line->location ? line->location : opening;
        } else if (opening) {
            write_loc(work, opening, 0);
            opening = NULL;
        }
        if (depth > 0 && starts_statement && line->location && line->location != written) {
            written = line->location;
            write_loc(work, written, 0);
        }
        ww_text_printf(&work->plain, "%s\n", line->text);
        ww_text_printf(&work->located, "%s\n", line->text);
        for (const char *c = line->text; *c; c++)
            depth += (*c == '{') - (*c == '}');
        starts_statement = ends_statement(line->text, starts_statement);
    }
    if (work->files.length > 0)
        ww_text_append(&work->located, work->files.bytes, work->files.length);
}

static ww_bytes keep(ww_arena *arena, ww_text *text) {
    ww_bytes kept = {ww_arena_copy(arena, text->bytes, text->length), text->length};
    ww_text_release(text);
    return kept;
}

bool ww_cubin_recover_ptx(ww_arena *arena, const ww_elf *cubin, ww_bytes *plain,
                          ww_bytes *located) {
    ww_reader text = {.rest = find_only_text(cubin)};
    if (text.rest.size == 0)
        return false;
    recovery work = {0};
    while (text.rest.size > 0)
        WW_PUSH(&work.arena, &work.lines, (ptx_line){.text = ww_read_string(&text)});
    join_tables(&work, cubin);
    fill_from_neighbours(&work);
    write_lines(&work);
    *plain = keep(arena, &work.plain);
    *located = keep(arena, &work.located);
    ww_text_release(&work.files);
    ww_arena_release(&work.arena);
    return true;
}
