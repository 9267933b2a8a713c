// Ten launches: the profiler is on for the last five, and the range `solve` holds three of those.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

extern "C" cudaError_t cudaProfilerStart();

__global__ void strided(const float *in, float *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[32 * i];
}

int main() {
    float *in, *out;
    cudaMalloc(&in, 32 * 1024 * sizeof *in);
    cudaMalloc(&out, 1024 * sizeof *out);
    for (int i = 0; i < 10; i++) {
        if (i == 5)
            cudaProfilerStart();
        if (i == 6)
            nvtxRangePushA("solve");
        if (i == 9)
            nvtxRangePop();
        strided<<<4, 256>>>(in, out);
    }
    return cudaDeviceSynchronize();
}
