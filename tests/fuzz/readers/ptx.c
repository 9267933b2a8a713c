/* Modules of PTX, separated by form feeds. They are parsed and linked, every function is laid out,
 * and every kernel is decoded by the engine. None is run. */
#include "engine/kernel.h"
#include "ptx/flow.h"
#include "support.h"

enum { MOST_MODULES = 3 };

static void lay_out(ww_arena *arena, ww_ptx_function *function) {
    const ww_ptx_body *body;
    ww_error err;
    if (!ww_ptx_body_of(function, &body, &err))
        return;
    ww_flow flow = ww_flow_of(arena, body);
    for (size_t i = 0; i < flow.count; i++) {
        const ww_flow_node *node = &flow.items[i];
        assert(node->first <= node->end && node->end <= body->instructions.count);
        assert(node->loop_first <= node->loop_end && node->loop_end <= flow.count);
        for (size_t k = 0; k < node->successors.count; k++)
            assert(node->successors.items[k] < flow.count);
    }
}

/* As the record's reader requires them to be. */
static void check_sites(const ww_kernel *kernel) {
    for (size_t i = 0; kernel && i < kernel->sites.count; i++) {
        const ww_site *site = &kernel->sites.items[i];
        assert(site->loop_first <= site->loop_end && site->loop_end <= kernel->sites.count);
        assert(site->apart_first <= site->apart_end && site->apart_end <= kernel->sites.count);
    }
}

static void load(ww_arena *arena, ww_ptx_module *const *modules, size_t count) {
    static ww_memory *memory;
    memory = memory ?: ww_memory_create();
    assert(memory);
    ww_error err;
    ww_program *program = ww_program_create(memory, modules, count, &err);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < modules[i]->functions.count; k++) {
            ww_ptx_function *function = modules[i]->functions.items[k];
            lay_out(arena, function);
            if (program && function->entry)
                check_sites(ww_program_kernel(program, function, &err));
        }
    }
    if (program)
        ww_program_destroy(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ww_arena arena = {0};
    ww_ptx_module *modules[MOST_MODULES];
    size_t count = 0;
    ww_error err;
    for (size_t at = 0; at < size && count < MOST_MODULES;) {
        const uint8_t *end = memchr(data + at, '\f', size - at) ?: data + size;
        size_t length = end - (data + at);
        const char *text = ww_arena_copy(&arena, data + at, length);
        count += ww_ptx_parse(&arena, text, length, &modules[count], &err);
        at += length + 1;
    }
    if (ww_ptx_link(modules, count, &err))
        load(&arena, modules, count);
    ww_arena_release(&arena);
    return 0;
}
