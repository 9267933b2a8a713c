/* The header of a NumPy .npy file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

typedef struct {
    const char *type; /* of its elements, as CUDA C++ spells it */
    uint64_t count;
    uint64_t offset_bytes; /* of the first */
} ww_npy;

/* Fails unless the file holds a whole array of numbers, in C's order and this machine's. */
bool ww_npy_describe(ww_arena *arena, const char *path, ww_npy *array, ww_error *err);
