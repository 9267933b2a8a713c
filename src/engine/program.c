/* Loads linked modules: gives functions their addresses and variables their regions. */
#include "engine/program.h"

#include "engine/decoder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FUNCTION_SPACING_BYTES = 16 };

/* Programs on different devices share their modules, whose bodies are parsed on demand. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static void *look_up(const ww_map *map, const void *key) {
    return ww_map_get(map, &key, sizeof key);
}

static void enter(ww_program *program, ww_map *map, const void *key, void *value) {
    ww_map_put(&program->arena, map, &key, sizeof key, value);
}

uint64_t ww_program_function_address(const ww_program *program, const ww_ptx_function *function) {
    const size_t *number = look_up(&program->function_numbers, function->definition);
    return number ? WW_WINDOW_CODE + *number * FUNCTION_SPACING_BYTES : 0;
}

ww_ptx_function *ww_program_function_at(const ww_program *program, uint64_t address) {
    uint64_t number = (address - WW_WINDOW_CODE) / FUNCTION_SPACING_BYTES;
    bool valid = number < program->functions.count && address % FUNCTION_SPACING_BYTES == 0;
    return valid ? program->functions.items[number] : NULL;
}

ww_region *ww_program_variable(const ww_program *program, const ww_ptx_variable *variable) {
    return look_up(&program->regions, variable->definition);
}

ww_region *ww_program_place(ww_program *program, const ww_ptx_variable *variable) {
    ww_region_kind kind = variable->space == WW_SPACE_CONST ? WW_REGION_CONSTANT
                          : variable->managed               ? WW_REGION_MANAGED
                                                            : WW_REGION_VARIABLE;
    ww_region *region = ww_memory_allocate(program->memory, kind, WW_MAX(variable->size_bytes, 1));
    if (!region)
        return NULL;
    region->name = variable->name;
    if (variable->initial_bytes)
        memcpy(region->host, variable->initial,
               WW_MIN(variable->initial_bytes, variable->size_bytes));
    enter(program, &program->regions, variable, region);
    WW_PUSH(&program->arena, &program->all_regions, region);
    return region;
}

static bool add_module(ww_program *program, const ww_ptx_module *module, ww_error *err) {
    for (size_t i = 0; i < module->functions.count; i++) {
        size_t number = program->functions.count;
        enter(program, &program->function_numbers, module->functions.items[i],
              ww_arena_copy(&program->arena, &number, sizeof number));
        WW_PUSH(&program->arena, &program->functions, module->functions.items[i]);
    }
    for (size_t i = 0; i < module->variables.count; i++) {
        const ww_ptx_variable *variable = module->variables.items[i];
        bool in_memory = variable->space == WW_SPACE_GLOBAL || variable->space == WW_SPACE_CONST;
        if (in_memory && variable->definition == variable && !variable->external &&
            !ww_program_place(program, variable))
            return ww_error_set(err, "no memory for the device variable %s", variable->name);
    }
    return true;
}

static void relocate(const ww_program *program, const ww_ptx_variable *variable) {
    const ww_region *region = look_up(&program->regions, variable);
    for (size_t i = 0; region && i < variable->relocations.count; i++) {
        const ww_ptx_relocation *r = &variable->relocations.items[i];
        const ww_region *target = r->variable ? ww_program_variable(program, r->variable) : NULL;
        uint64_t address = r->function ? ww_program_function_address(program, r->function)
                           : target    ? target->address
                                       : 0;
        address = (address + r->addend) >> 8 * (r->first_byte % 8);
        if (r->size_bytes <= sizeof address && r->offset + r->size_bytes <= region->size_bytes)
            memcpy(region->host + r->offset, &address, r->size_bytes);
    }
}

ww_program *ww_program_create(ww_memory *memory, ww_ptx_module *const *modules, size_t count,
                              ww_error *err) {
    ww_program *program = ww_heap_alloc(sizeof *program);
    program->memory = memory;
    pthread_mutex_init(&program->lock, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!add_module(program, modules[i], err)) {
            ww_program_destroy(program);
            return NULL;
        }
    }
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < modules[i]->variables.count; v++)
            relocate(program, modules[i]->variables.items[v]);
    return program;
}

void ww_program_destroy(ww_program *program) {
    for (size_t i = 0; i < program->all_regions.count; i++)
        ww_memory_free(program->memory, program->all_regions.items[i]);
    for (size_t i = 0; i < program->compiled.count; i++)
        munmap(program->compiled.items[i].start, program->compiled.items[i].size_bytes);
    pthread_mutex_destroy(&program->lock);
    ww_arena_release(&program->arena);
    free(program);
}

const ww_kernel *ww_program_kernel(ww_program *program, ww_ptx_function *entry, ww_error *err) {
    pthread_mutex_lock(&program->lock);
    ww_kernel *kernel = look_up(&program->kernels, entry->definition);
    if (!kernel) {
        pthread_mutex_lock(&parser_lock);
        kernel = ww_decode_kernel(program, entry->definition, err);
        pthread_mutex_unlock(&parser_lock);
        if (kernel)
            enter(program, &program->kernels, entry->definition, kernel);
    }
    pthread_mutex_unlock(&program->lock);
    return kernel;
}
