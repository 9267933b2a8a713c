// The grid is rounded down, and the size is a multiple of 128 but not of 256.
#include "case.cuh"

#define BLOCK 128

__global__ void nudge(float *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] *= 1.00001f;
}

int main() {
    const int n = 128 * 33;
    float *data = numbers(n);
    nudge<<<n / BLOCK, BLOCK>>>(data);
    return finish(data, n);
}
