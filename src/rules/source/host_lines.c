/* From the stack of a host call to the user's line, by addr2line. The nearest frames are ours, then
 * templates of the toolkit; and a launch passes through two functions that nvcc wrote, of which the
 * second carries the kernel's own line. addr2line is slow to start, so the first question has all
 * the run's stacks looked up. */
#include "rules/source/host_lines.h"

#include "base/bits.h"
#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/text.h"
#include "base/vec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ADDRESSES_AT_ONCE = 8192 };

typedef struct {
    uint64_t address;
    WW_VEC(ww_location) lines; /* the innermost inlined function first */
} call_lines;

typedef struct {
    const char *path;
    ww_map by_address;
    WW_VEC(call_lines *) calls;
} module_calls;

/* The lines from which the function that holds a call is called. */
typedef struct {
    ww_location first;
    bool several;
} callers;

typedef struct ww_call_table {
    ww_arena *arena;
    ww_map by_path;
    WW_VEC(module_calls *) modules;
    ww_map callers; /* by the call's file and line */
} call_table;

static const char *library_of(const char *path) {
    return WW_STARTS_WITH_ANY(ww_path_name(path), "libcublas", "libcufft", "libcurand", "libcudnn",
                              "libcusolver", "libcusparse", "libnccl");
}

/* Opening the C library's debugging information alone would take a noticeable time. */
static bool is_library_module(const char *path) {
    return WW_STARTS_WITH_ANY(ww_path_name(path), "libc.so", "ld-linux", "libstdc++", "libgomp",
                              "libpthread", "libcudart.so", "libwarpwise", "libcuda.so", "libcupti",
                              "libpython", "python") ||
           library_of(path) || WW_HOLDS_ANY(path, "/lib/warpwise/", "-packages/");
}

const char *ww_origin_library(const ww_record_frame *origin) {
    const char *library = NULL;
    for (uint32_t i = 0; i < ww_record_length(origin); i++)
        library = library_of(origin[i].module) ?: library;
    return library;
}

bool ww_origin_is_in_python(const ww_record_frame *origin) {
    for (uint32_t i = 0; i < ww_record_length(origin); i++)
        if (strstr(origin[i].module, "-packages/"))
            return true;
    return false;
}

static call_lines *call_at(call_table *table, const ww_record_frame *frame) {
    ww_arena *arena = table->arena;
    module_calls *module = ww_map_get(&table->by_path, frame->module, strlen(frame->module));
    if (!module) {
        module = WW_NEW(arena, module_calls, 1);
        module->path = frame->module;
        ww_map_put(arena, &table->by_path, frame->module, strlen(frame->module), module);
        WW_PUSH(arena, &table->modules, module);
    }
    call_lines *call = ww_map_get(&module->by_address, &frame->address, sizeof frame->address);
    if (!call) {
        call = WW_NEW(arena, call_lines, 1);
        call->address = frame->address;
        ww_map_put(arena, &module->by_address, &frame->address, sizeof frame->address, call);

        WW_PUSH(arena, &module->calls, call);
    }
    return call;
}

/* "/home/me/app.cu:12 (discriminator 3)", or "??:0" */
static void add_line(ww_arena *arena, call_lines *call, char *text) {
    char *colon = strrchr(text, ':');
    uint32_t line = colon ? strtoul(colon + 1, NULL, 10) : 0;
    if (!line || ww_starts_with(text, "??"))
        return;
    *colon = '\0';
    WW_PUSH(arena, &call->lines, (ww_location){.file = text, .line = line});
}

static void look_up(ww_arena *arena, const char *path, call_lines *const *calls, size_t count) {
    WW_VEC(const char *) arguments = {0};
    const char *const fixed[] = {"addr2line", "--addresses", "--inlines", "-e", path};
    for (size_t i = 0; i < WW_COUNT_OF(fixed); i++)
        WW_PUSH(arena, &arguments, fixed[i]);
    for (size_t i = 0; i < count; i++)
        WW_PUSH(arena, &arguments, ww_arena_printf(arena, "0x%" PRIx64, calls[i]->address));
    WW_PUSH(arena, &arguments, NULL);

    ww_process_result result;
    ww_error err;
    if (!ww_process_run(arena, &(ww_command){.arguments = arguments.items}, &result, &err))
        return;
    size_t seen = 0;
    for (char *rest = result.output, *text; (text = strsep(&rest, "\n"));) {
        if (ww_starts_with(text, "0x") && !strchr(text, ':'))
            seen++;
        else if (seen && seen <= count && !ww_starts_with(text, "addr2line:"))
            add_line(arena, calls[seen - 1], text);
    }
}

/* The user's nearest line on a stack, and the next; either may be unknown. */
typedef struct {
    ww_location call, caller;
} user_lines;

static user_lines user_lines_of(call_table *table, const ww_record_frame *origin) {
    user_lines found = {0};
    bool after_stub = false;
    for (uint32_t i = 0; i < ww_record_length(origin) && !found.caller.file; i++) {
        const call_lines *call = call_at(table, &origin[i]);
        for (size_t k = 0; k < call->lines.count && !found.caller.file; k++) {
            ww_location line = call->lines.items[k];
            bool in_stub = ww_ends_with(line.file, ".stub.c");
            if (!in_stub && !after_stub && !ww_is_library_file(line.file))
                *(found.call.file ? &found.caller : &found.call) = line;
            after_stub = in_stub;
        }
    }
    return found;
}

static callers *callers_of(call_table *table, user_lines lines) {
    uint64_t key[] = {ww_hash(lines.call.file, strlen(lines.call.file)), lines.call.line};
    callers *known = ww_map_get(&table->callers, key, sizeof key);
    if (!known) {
        known = ww_arena_copy(table->arena, &(callers){.first = lines.caller}, sizeof *known);
        ww_map_put(table->arena, &table->callers, key, sizeof key, known);
    }
    return known;
}

static void note_frames(call_table *table, const ww_record_frame *origin) {
    for (uint32_t i = 0; i < ww_record_length(origin); i++)
        call_at(table, &origin[i]);
}

static void note_caller(call_table *table, const ww_record_frame *origin) {
    user_lines lines = user_lines_of(table, origin);
    callers *known = lines.caller.file ? callers_of(table, lines) : NULL;
    if (known)
        known->several |= !ww_same_line(known->first, lines.caller);
}

static void visit_origins(call_table *table, const ww_run *run,
                          void (*visit)(call_table *table, const ww_record_frame *origin)) {
    for (size_t i = 0; run && i < run->processes.count; i++) {
        const ww_record *record = &run->processes.items[i].record;
        for (size_t k = 0; k < record->entries[WW_ENTRY_FRAME].count; k++)
            visit(table, record->entries[WW_ENTRY_FRAME].items[k]);
    }
}

static call_table *table_of(ww_sources *sources) {
    if (sources->calls)
        return sources->calls;
    call_table *table = sources->calls = WW_NEW(sources->arena, call_table, 1);
    table->arena = sources->arena;
    visit_origins(table, sources->run, note_frames);
    for (size_t i = 0; i < table->modules.count; i++) {
        const module_calls *module = table->modules.items[i];
        size_t count = is_library_module(module->path) ? 0 : module->calls.count;
        for (size_t first = 0; first < count; first += ADDRESSES_AT_ONCE)
            look_up(table->arena, module->path, module->calls.items + first,
                    WW_MIN(count - first, ADDRESSES_AT_ONCE));
    }
    visit_origins(table, sources->run, note_caller);
    return table;
}

ww_location ww_locate(ww_sources *sources, ww_location at) {
    ww_location call = at.origin ? user_lines_of(table_of(sources), at.origin).call : at;
    return call.file ? call : at;
}

ww_location ww_helper_caller(ww_sources *sources, const ww_record_frame *origin) {
    user_lines lines = origin ? user_lines_of(table_of(sources), origin) : (user_lines){0};
    return lines.caller.file && callers_of(sources->calls, lines)->several ? lines.caller
                                                                           : (ww_location){0};
}
