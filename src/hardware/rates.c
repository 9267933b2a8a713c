/* The table of rates, for code that goes through them all. */
#include "hardware/rates.h"

#include <string.h>

const ww_rate_row ww_rate_rows[WW_RATE_COUNT] = {
#define WW_RATE(field, meaning) {#field, meaning, WW_BASIS_NONE},
#define WW_SCALED_RATE(field, basis, meaning) {#field, meaning, WW_BASIS_##basis},
#include "hardware/rates.def"
};

double ww_rate_value(const ww_rates *rates, size_t index) {
    double value;
    memcpy(&value, (const char *)rates + index * sizeof value, sizeof value);
    return value;
}

void ww_rate_set(ww_rates *rates, size_t index, double value) {
    memcpy((char *)rates + index * sizeof value, &value, sizeof value);
}
