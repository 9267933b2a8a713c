// Kernels whose flops and bytes can be worked out by hand.
#include <cuda_fp16.h>

__global__ void saxpy(float *y, const float *x, float a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}

__global__ void iterate(float *y, float a) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = y[i];
#pragma unroll
    for (int k = 0; k < 400; k++)
        x = fmaf(x, x, a);
    y[i] = x;
}

__global__ void halves(__half2 *y) {
    y[threadIdx.x] = __hmul2(y[threadIdx.x], y[threadIdx.x]);
}

int main() {
    const int n = 1 << 18;
    float *x, *y;
    cudaMalloc(&x, n * sizeof(float));
    cudaMalloc(&y, n * sizeof(float));
    cudaMemset(x, 0, n * sizeof(float));
    cudaMemset(y, 0, n * sizeof(float));
    for (int i = 0; i < 2; i++)
        saxpy<<<n / 256, 256>>>(y, x, 2);
    iterate<<<n / 256, 256>>>(y, 0.25f);
    halves<<<1, 32>>>((__half2 *)x);
    cudaFree(x);
    return cudaFree(y);
}
