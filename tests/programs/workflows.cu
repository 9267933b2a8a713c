// Programs for --quick, windows and limits. The first argument chooses one.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

__global__ void set_up(float *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

__global__ void step(float *data) {
    data[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

__global__ void forgotten(float *data) {
    data[0] = 0;
}

__global__ void strided(float *out, const float *in, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i * stride] + 1;
}

__global__ void uneven(float *out) {
    float x = threadIdx.x;
    for (unsigned i = 0; i < 200 + blockIdx.x / 16; i++)
        x = x * 0.5f + 1;
    out[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void number(int *places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    places[i] = i + (1 << 30);
}

// Wrong in every way, but only where `number` has not run.
__global__ void scatter(float *out, const int *places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[places[(i + (1 << 19)) % (gridDim.x * blockDim.x)] - (1 << 30)] = i;
}

__global__ void racy(float *out) {
    __shared__ float tile[256];
    tile[threadIdx.x] = threadIdx.x;
    out[blockIdx.x * blockDim.x + threadIdx.x + 1] = tile[255 - threadIdx.x];
}

__global__ void chained(volatile int *done) {
    while (blockIdx.x && !done[blockIdx.x - 1])
        continue;
    __syncthreads();
    if (!threadIdx.x)
        done[blockIdx.x] = 1;
}

__global__ void queued(float *out, unsigned *next, unsigned count) {
    __shared__ unsigned item;
    for (;;) {
        if (!threadIdx.x)
            item = atomicAdd(next, 1);
        __syncthreads();
        unsigned mine = item;
        __syncthreads();
        if (mine >= count)
            return;
        out[mine * blockDim.x + threadIdx.x] = mine;
    }
}

__global__ void endless(float *out, int rounds) {
    float x = threadIdx.x;
    for (int i = 0; i < rounds; i++)
        x = x * 0.5f + 1;
    out[threadIdx.x] = x;
}

constexpr int BLOCKS = 16384, THREADS = 256, N = BLOCKS * THREADS;

template <typename T> static T *zeros(size_t count) {
    T *buffer;
    cudaMalloc(&buffer, count * sizeof(T));
    cudaMemset(buffer, 0, count * sizeof(T));
    return buffer;
}

static float first_of(const float *data) {
    float value;
    cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

static int phases(bool profiled) {
    float *data = zeros<float>(256);
    set_up<<<2, 128>>>(data);
    printf("set up\n");
    if (profiled)
        cudaProfilerStart();
    for (int i = 0; i < 10; i++) {
        nvtxRangePushA(i < 4 ? "early" : "late");
        nvtxRangePushA("inner");
        step<<<2, 128>>>(data);
        nvtxRangePop();
        nvtxRangePop();
    }
    if (profiled)
        cudaProfilerStop();
    step<<<1, 256>>>(data);
    printf("%g\n", first_of(data));
    return cudaFree(data);
}

static int benchmark() {
    float *out = zeros<float>(N), *in = zeros<float>(2 * N);
    for (int i = 0; i < 20; i++)
        strided<<<BLOCKS, THREADS>>>(out, in, 2);
    uneven<<<BLOCKS / 4, THREADS>>>(out);
    std::vector<float> results(N);
    cudaMemcpy(results.data(), out, N * sizeof(float), cudaMemcpyDeviceToHost);
    printf("%g\n", results.back());
    return results.back() != 1;
}

int main(int count, char **words) {
    auto is = [&](const char *name) { return count > 1 && !strcmp(words[1], name); };
    if (is("phases") || is("profiled"))
        return phases(is("profiled"));
    if (is("benchmark"))
        return benchmark();
    float *out = zeros<float>(N);
    int *places = zeros<int>(N);
    if (is("stale")) {
        number<<<BLOCKS, THREADS>>>(places);
        scatter<<<BLOCKS, THREADS>>>(out, places);
        step<<<BLOCKS, THREADS>>>(out);
    } else if (is("wrong")) {
        racy<<<BLOCKS, THREADS>>>(out);
    } else if (is("together")) {
        chained<<<BLOCKS, THREADS>>>(places);
        queued<<<264, THREADS>>>(out, zeros<unsigned>(1), BLOCKS);
    } else if (is("long")) {
        printf("began\n");
        endless<<<1 << 24, THREADS>>>(out, 2000);
    }
    return cudaDeviceSynchronize();
}
