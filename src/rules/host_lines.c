/* From the stack of a host call to the user's line, by addr2line. The nearest frames are ours, then
 * templates of the toolkit; and a launch passes through two functions that nvcc wrote, of which the
 * second carries the kernel's own line. */
#include "rules/location.h"

#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "base/text.h"
#include "base/vec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ADDRESSES_PER_MODULE = 8192 };

typedef struct {
    uint64_t address;
    WW_VEC(ww_location) lines; /* the innermost inlined function first */
} call_lines;

typedef struct {
    const char *path;
    ww_map by_address;
    WW_VEC(call_lines *) calls;
} module_calls;

typedef struct {
    ww_arena *arena;
    ww_map by_path;
    WW_VEC(module_calls *) modules;
} call_table;

static const char *name_among(const char *path, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ww_starts_with(ww_path_name(path), names[i]))
            return names[i];
    return NULL;
}

static const char *library_of(const char *path) {
    static const char *const NAMES[] = {"libcublas",   "libcufft",    "libcurand", "libcudnn",
                                        "libcusolver", "libcusparse", "libnccl"};
    return name_among(path, NAMES, WW_COUNT_OF(NAMES));
}

/* Opening the C library's debugging information alone would take a noticeable time. */
static bool is_library_module(const char *path) {
    static const char *const NAMES[] = {"libc.so",    "ld-linux",     "libstdc++",   "libgomp",
                                        "libpthread", "libcudart.so", "libwarpwise", "libcuda.so",
                                        "libcupti",   "libpython",    "python"};
    return name_among(path, NAMES, WW_COUNT_OF(NAMES)) || library_of(path) ||
           strstr(path, "/lib/warpwise/") || strstr(path, "-packages/");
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
        if (module->calls.count < MAX_ADDRESSES_PER_MODULE)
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

static void look_up(ww_arena *arena, const module_calls *module) {
    WW_VEC(const char *) arguments = {0};
    const char *const fixed[] = {"addr2line", "--addresses", "--inlines", "-e", module->path};
    for (size_t i = 0; i < WW_COUNT_OF(fixed); i++)
        WW_PUSH(arena, &arguments, fixed[i]);
    for (size_t i = 0; i < module->calls.count; i++)
        WW_PUSH(arena, &arguments,
                ww_arena_printf(arena, "0x%" PRIx64, module->calls.items[i]->address));
    WW_PUSH(arena, &arguments, NULL);

    ww_process_result result;
    ww_error err;
    if (!ww_process_run(arena, &(ww_command){.arguments = arguments.items}, &result, &err))
        return;
    size_t seen = 0;
    for (char *rest = result.output, *text; (text = strsep(&rest, "\n"));) {
        if (ww_starts_with(text, "0x") && !strchr(text, ':'))
            seen++;
        else if (seen && seen <= module->calls.count && !ww_starts_with(text, "addr2line:"))
            add_line(arena, module->calls.items[seen - 1], text);
    }
}

static void choose_line(call_table *table, ww_location *location) {
    bool after_stub = false;
    for (uint32_t i = 0; i < ww_record_length(location->origin); i++) {
        const call_lines *call = call_at(table, &location->origin[i]);
        for (size_t k = 0; k < call->lines.count; k++) {
            ww_location line = call->lines.items[k];
            bool in_stub = ww_ends_with(line.file, ".stub.c");
            if (!in_stub && !after_stub && !ww_is_library_file(line.file)) {
                *location = line;
                return;
            }
            after_stub = in_stub;
        }
    }
}

void ww_locate_origins(ww_arena *arena, ww_location *const *locations, size_t count) {
    call_table table = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        for (uint32_t k = 0; k < ww_record_length(locations[i]->origin); k++)
            call_at(&table, &locations[i]->origin[k]);
    for (size_t i = 0; i < table.modules.count; i++)
        if (!is_library_module(table.modules.items[i]->path))
            look_up(arena, table.modules.items[i]);
    for (size_t i = 0; i < count; i++)
        choose_line(&table, locations[i]);
}
