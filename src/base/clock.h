/* The one clock by which we measure time. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline uint64_t ww_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline double ww_seconds_since(uint64_t start_ns) {
    return (double)(ww_clock_ns() - start_ns) / 1e9;
}

/* For a moment that the processes of several machines must agree on. */
static inline double ww_calendar_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
