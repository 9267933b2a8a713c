// A block must be one warp, since only shuffles combine its threads.
#include "case.cuh"

const int THREADS = 32;

__global__ void total(float *sum, const float *data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = i < n ? data[i] : 0;
    for (int offset = 16; offset; offset /= 2)
        value += __shfl_down_sync(~0u, value, offset);
    if (threadIdx.x == 0)
        sum[blockIdx.x] = value;
}

int main() {
    const int n = 8192, blocks = (n + THREADS - 1) / THREADS;
    float *data = numbers(n), *sums = numbers(blocks);
    total<<<blocks, THREADS>>>(sums, data, n);
    return finish(sums, blocks);
}
