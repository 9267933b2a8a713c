/* Whole numbers from figures that may be anything, such as those worked out from a damaged record.
 * A cast of a double that does not fit is undefined. */
#pragma once

#include <stdint.h>

/* Rounded down. What is negative or not a number gives 0, and what is too large the most. */
static inline int64_t ww_whole(double value) {
    return value >= 0x1p63 ? INT64_MAX : value > 0 ? (int64_t)value : 0;
}

static inline int32_t ww_small_whole(double value) {
    return value >= 0x1p31 ? INT32_MAX : (int32_t)ww_whole(value);
}
