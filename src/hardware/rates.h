/* How fast a GPU is: the rows of rates.def, and how each carries over to a GPU that it was not
 * measured on. */
#pragma once

#include <stddef.h>

typedef struct {
#define WW_RATE(field, meaning) double field;
#include "hardware/rates.def"
} ww_rates;

enum { WW_RATE_COUNT = sizeof(ww_rates) / sizeof(double) };

/* The data-sheet figure that a rate is in proportion to. */
typedef enum {
    WW_BASIS_NONE,
    WW_BASIS_CORES,      /* of one SM */
    WW_BASIS_FP64_CORES, /* likewise */
    WW_BASIS_SMS,
    WW_BASIS_CYCLE, /* its length */
    WW_BASIS_L2_SIZE,
    WW_BASIS_DRAM_PEAK
} ww_rate_basis;

typedef struct {
    const char *name, *meaning;
    ww_rate_basis basis;
} ww_rate_row;

/* In the order of the fields of ww_rates. */
extern const ww_rate_row ww_rate_rows[WW_RATE_COUNT];

double ww_rate_value(const ww_rates *rates, size_t index);
void ww_rate_set(ww_rates *rates, size_t index, double value);
