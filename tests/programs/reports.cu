// A program with something for every part of a report. With `long`, it has one very long launch.
#include <cstdio>
#include <cstring>
#include <nvtx3/nvToolsExt.h>

constexpr int THREADS = 256, BLOCKS = 512, N = THREADS * BLOCKS;

__global__ void spread(float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[32 * i] = i;
}

__global__ void columns(float* out) {
    __shared__ float tile[THREADS][32];
    float sum = 0;
    for (int k = 0; k < 32; k++)
        tile[threadIdx.x][k] = k + blockIdx.x;
    __syncthreads();
    for (int k = 0; k < 32; k++)
        sum += tile[(threadIdx.x + k) % THREADS][k];
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void iterate(float* x, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[32 * i % N];
    for (int k = 0; k < rounds; k++)
        v = v * 0.5f + 1;
    x[N + i % N] = v;
}

__global__ void overrun(float* out, int n) {
    out[n + threadIdx.x] = 0;
}

int main(int count, char** words) {
    float *wide, *narrow, *host;
    cudaStream_t streams[2];
    cudaMalloc(&wide, 32 * N * sizeof(float));
    cudaMalloc(&narrow, N * sizeof(float));
    cudaMallocHost(&host, N * sizeof(float));
    cudaMemset(wide, 0, 32 * N * sizeof(float));
    if (count > 1 && !strcmp(words[1], "long")) {
        puts("started");
        fflush(stdout);
        iterate<<<1 << 16, THREADS>>>(wide, 1 << 16);
        return cudaDeviceSynchronize();
    }
    nvtxRangePushA(count > 1 ? words[1] : "work");
    for (cudaStream_t& stream : streams)
        cudaStreamCreate(&stream);
    spread<<<BLOCKS, THREADS, 0, streams[0]>>>(wide);
    iterate<<<BLOCKS, THREADS, 0, streams[0]>>>(wide, 200);
    columns<<<BLOCKS, THREADS, 0, streams[1]>>>(narrow);
    cudaMemcpyAsync(host, narrow, N * sizeof(float), cudaMemcpyDeviceToHost, streams[1]);
    cudaDeviceSynchronize();
    nvtxRangePop();
    overrun<<<1, 1>>>(narrow, N);
    for (cudaStream_t stream : streams)
        cudaStreamDestroy(stream);
    return cudaFree(wide) + cudaFree(narrow) + cudaFreeHost(host);
}
