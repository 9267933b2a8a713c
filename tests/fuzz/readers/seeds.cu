// The fuzzers' seeds come from this program: its PTX, cubin and fatbins, and the record and report
// of each case that its argument names. The cases are tiny, and between them wake most rules.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <nvtx3/nvToolsExt.h>

__constant__ float table[256];

__device__ __forceinline__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void transpose(float *out, const float *in, int n) {
    __shared__ float tile[32][32];
    tile[threadIdx.y][threadIdx.x] = in[threadIdx.x * n + blockIdx.x * 32 + threadIdx.y];
    __syncthreads();
    out[(blockIdx.x * 32 + threadIdx.y) * n + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void sum(float *out, const float *in, int n) {
    int i = global_index();
#pragma unroll 1
    for (int k = 0; k < i % n; k++)
        out[i] += in[k] * 0.1 + table[i & 255];
    atomicAdd(out, in[i]);
}

__global__ void wrong(float *out, int n) {
    __shared__ float last;
    last = out[threadIdx.x + n];
    out[threadIdx.x / 2] = last + threadIdx.x;
}

#ifdef SPILL
__global__ void __launch_bounds__(1024, 2) spill(volatile double *data) {
    double kept[14];
    for (int i = 0; i < 14; i++)
        kept[i] = data[i];
    for (int i = 0; i < 14; i++)
        data[global_index()] = kept[13 - i];
}
#endif

static void host_work(float *device) {
    static float host[1 << 16];
    float *managed;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaMallocManaged(&managed, 1 << 16);
    cudaStreamCreate(&stream);
    cudaEventCreate(&event);
    nvtxRangePushA("loop");
    for (int i = 0; i < 6; i++) {
        managed[i] = 1;
        cudaMemcpyAsync(device, host, sizeof host, cudaMemcpyHostToDevice, stream);
        wrong<<<1, 1, 0, stream>>>(managed, 0);
        cudaEventRecord(event, stream);
        cudaEventSynchronize(event);
    }
    nvtxRangePop();
}

int main(int, char **argv) {
    const int N = 256;
    float *a, *b;
    cudaMalloc(&a, N * N * sizeof(float));
    cudaMalloc(&b, N * N * sizeof(float));
    if (strcmp(argv[1], "wrong") == 0) {
        wrong<<<2, 64>>>(a, N * N - 8);
        wrong<<<1, 2048>>>(a, 0);
        cudaFree(b + 1);
        wrong<<<1, 32>>>(NULL, 0);
        return cudaDeviceSynchronize() == cudaSuccess;
    }
    cudaMemset(a, 0, N * N * sizeof(float));
    cudaMemset(b, 0, N * N * sizeof(float));
    if (strcmp(argv[1], "transpose") == 0)
        transpose<<<N / 32, dim3(32, 32)>>>(a, b, N);
    else if (strcmp(argv[1], "sum") == 0)
        sum<<<N * N / 32, 32>>>(a, b, 16);
    else
        host_work(a);
    cudaFree(a);
    return cudaFree(b);
}
