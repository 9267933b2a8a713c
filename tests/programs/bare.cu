// Kernels with no main, for --launch.
#include <cstdio>

#define SIDE 64

__global__ void spread(float *out, const float *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i * 32 % n]; // strided
}

extern "C" __global__ void __launch_bounds__(128) flip(double *out, const double *in, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n)
        out[x * n + y] = in[y * n + x];
}

__global__ void reverse(int *data) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    if (!blockIdx.x)
        data[gridDim.x * blockDim.x - 1 - threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void tiled(float *out, const float *in, int n) {
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    tile[threadIdx.y][threadIdx.x] = in[y * n + x];
    __syncthreads();
    out[y * n + x] = tile[threadIdx.x][threadIdx.y];
}

template <typename T, int STEP> __global__ void show(const T *__restrict__ data, int at) {
    if (blockIdx.x + blockIdx.y + threadIdx.x + threadIdx.y == 0)
        printf("%g\n", double(data[at * STEP]));
}

template <typename T> __global__ void last_part(const T *data) {
    printf("%g\n", double(data[1].w));
}
