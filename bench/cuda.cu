// The six kernels under the CUDA runtime.
#include "check.cuh"
#include "problems.h"

#include "kernels.cl"

static float *arrays[3];

static void prepare(const problem *p) {
    for (int i = 0; i < 3; i++) {
        check(cudaMalloc(&arrays[i], p->count * sizeof(float)));
        check(cudaMemcpy(arrays[i], p->out + i * p->count, p->count * sizeof(float), cudaMemcpyHostToDevice));
    }
}

static void run(const problem *p) {
    static void (*const kernels[])(float *, const float *, const float *, int) = {PROBLEMS(AS_FUNCTION)};
    dim3 block = p->square ? dim3(16, 16) : dim3(256);
    dim3 grid(p->n / block.x, p->square ? p->n / block.y : 1);
    kernels[p->index]<<<grid, block>>>(arrays[0], arrays[1], arrays[2], p->n);
    check(cudaDeviceSynchronize());
}

static void finish(const problem *p) {
    check(cudaMemcpy(p->out, arrays[0], p->count * sizeof(float), cudaMemcpyDeviceToHost));
    for (float *array : arrays)
        check(cudaFree(array));
}

int main() {
    return serve();
}
