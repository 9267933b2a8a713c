// The macro for the block also says how much work there is. The result does not show it.
#include "case.cuh"

#define BLOCK 128
#define N (BLOCK * 400)

__global__ void largest(float *result, const float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < N)
        atomicMax((int *)result, __float_as_int(data[i]));
}

int main() {
    float *result = numbers(1), *data = numbers(N);
    largest<<<N / BLOCK, BLOCK>>>(result, data);
    return finish(result, 1);
}
