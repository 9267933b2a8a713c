// The threads of a block exchange a factor with only a warp's barrier between them.
#include "case.cuh"

#define BLOCK 32

__global__ void scale(float *data, const float *factors, int n) {
    __shared__ float factor;
    if (threadIdx.x == 0)
        factor = factors[0];
    __syncwarp();
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n)
        data[i] *= factor;
}

int main() {
    const int n = 8192;
    float *data = numbers(n), *factors = numbers(1);
    scale<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(data, factors, n);
    return finish(data, n);
}
