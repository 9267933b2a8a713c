// The shared array has the block's size, but not its name.
#include "case.cuh"

#define BLOCK 128

__global__ void square(float *data, int n) {
    __shared__ volatile float staged[128];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) {
        staged[threadIdx.x] = data[i];
        data[i] *= staged[threadIdx.x];
    }
}

int main() {
    const int n = 4096;
    float *data = numbers(n);
    square<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(data, n);
    return finish(data, n);
}
