/* What the engine needs of a program, beyond kernel.h. */
#pragma once

#include "engine/kernel.h"

#include <pthread.h>

typedef struct {
    void *start;
    size_t size_bytes;
} ww_code_pages;

struct ww_program {
    ww_memory *memory;
    pthread_mutex_t lock; /* for the arena, the kernels and what is compiled */
    ww_arena arena;
    WW_VEC(ww_ptx_function *) functions; /* in address order */
    ww_map function_numbers, regions, kernels;
    WW_VEC(ww_region *) all_regions;
    WW_VEC(ww_code_pages) compiled;
    _Atomic uint64_t heap_used_bytes;
};

uint64_t ww_program_function_address(const ww_program *program, const ww_ptx_function *function);
/* NULL when no function has this address. */
ww_ptx_function *ww_program_function_at(const ww_program *program, uint64_t address);
/* Makes the region of a .global or .const variable; NULL when there is no room. */
ww_region *ww_program_place(ww_program *program, const ww_ptx_variable *variable);
