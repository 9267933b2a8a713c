/* How run.py talks to the benchmark's runners.
 *
 * A runner reads lines "NAME SIZE" and answers each with the best time of a few runs, in
 * nanoseconds, and a checksum of the result. So run.py can interleave runners that stay warm.
 * With BENCH_ONCE set there is one run a request, so that a report counts its instructions. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    char name[64];
    int size;
} request;

static int read_request(request *r) {
    if (!fgets(r->name, sizeof r->name, stdin))
        return 0;
    char *end = r->name + strcspn(r->name, " ");
    r->size = (int)strtol(end, NULL, 10);
    *end = '\0';
    return 1;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double best_time_ns(void (*timed)(void *), void *context) {
    const double enough_ns = getenv("BENCH_ONCE") ? 0 : 2e7;
    double best = 1e18, first = now_ns(), end = first;
    do {
        double start = end;
        timed(context);
        end = now_ns();
        best = end - start < best ? end - start : best;
    } while (end - first < enough_ns);
    return best;
}

static void answer(double best_ns, double checksum) {
    printf("%.0f %.0f\n", best_ns, checksum);
    (void)fflush(stdout);
}
