/* Whether each thread should compute several results, to use what it loads several times. */
#pragma once

#include "rules/kernel/access_set.h"

typedef struct {
    ww_access_set loads;    /* that neighbouring threads have in common */
    uint32_t rows, columns; /* of results, for each one now */
    bool slides;            /* the loads are a window, as in a convolution */
    double operations_per_value;
    ww_gain gain;
} ww_register_tile;

/* False unless one pays. */
bool ww_find_register_tile(ww_check *check, const ww_run_kernel *kernel, ww_register_tile *tile);
