// The first kernel's results are never read, and it needs blocks of 128.
#include "case.cuh"

__global__ void first(float *out, const float *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i - threadIdx.x + (threadIdx.x + 1) % blockDim.x];
}

int main() {
    const int n = 4096;
    float *in = numbers(n), *out = numbers(n);
    first<<<(n + 127) / 128, 128>>>(out, in, n);
    cudaMemcpy(out, in, n * sizeof(float), cudaMemcpyDeviceToDevice);
    return finish(out, n);
}
