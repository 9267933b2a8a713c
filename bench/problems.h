/* The six problems and their data, which the runners in C, OpenCL and CUDA share. */
#pragma once

#include "protocol.h"

/* X(name, whether it is n by n) */
#define PROBLEMS(X)                                                                                \
    X(saxpy, 0) X(matmul_naive, 1) X(matmul_tiled, 1) X(reduction, 0) X(mandelbrot, 1) X(gather, 0)

#define AS_NAME(name, square) #name,
#define AS_SQUARE(name, square) square,
#define AS_FUNCTION(name, square) name,

typedef struct {
    int index, n, square;
    const char *name;
    size_t count; /* of each array */
    float *out, *a, *b;
} problem;

/* Each runner defines these. Only `run` is timed. */
static void prepare(const problem *p);
static void run(const problem *p);
static void finish(const problem *p);

static void run_problem(void *p) {
    run((const problem *)p);
}

/* Small integers keep every sum exact, so all runners must agree to the bit. */
static void measure(problem *p) {
    p->count = p->square ? (size_t)p->n * p->n : (size_t)p->n;
    p->out = (float *)calloc(3 * p->count, sizeof(float));
    p->a = p->out + p->count;
    p->b = p->a + p->count;
    for (size_t i = 0; i < 2 * p->count; i++)
        p->a[i] = (float)((unsigned)i * 2654435761U >> 29);
    prepare(p);
    double best = best_time_ns(run_problem, p), checksum = 0;
    finish(p);
    for (size_t i = 0; i < p->count; i++)
        checksum += p->out[i] * (double)(i % 7 + 1);
    answer(best, checksum);
    free(p->out);
}

static int serve(void) {
    static const char *const names[] = {PROBLEMS(AS_NAME)};
    static const int squares[] = {PROBLEMS(AS_SQUARE)};
    for (request r; read_request(&r);) {
        for (int i = 0; i < (int)(sizeof names / sizeof *names); i++) {
            problem p = {i, r.size, squares[i], names[i], 0, 0, 0, 0};
            if (!strcmp(r.name, p.name))
                measure(&p);
        }
    }
    return 0;
}
