// The histogram of an 8-bit image: a grid-stride loop, shared atomics, then global ones.
#include "application.cuh"

__global__ void histogram(const unsigned char *pixels, size_t count, unsigned *bins) {
    __shared__ unsigned local_bins[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        local_bins[b] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += (size_t)gridDim.x * blockDim.x)
        atomicAdd(&local_bins[pixels[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        if (local_bins[b] > 0)
            atomicAdd(&bins[b], local_bins[b]);
}

struct Histogram : Application {
    Array<unsigned char> pixels;
    Array<unsigned> bins;

    explicit Histogram(int n) : pixels(n), bins(256) {
        for (auto &pixel : pixels)
            pixel = below(128) + below(128);
        pixels.upload();
    }
    void launch() override { histogram<<<120, 256>>>(pixels.device, pixels.size(), bins.zero()); }
    void verify() override {
        unsigned wanted[256] = {};
        for (auto pixel : pixels)
            wanted[pixel]++;
        bins.download();
        for (int b = 0; b < 256; b++)
            expect(bins[b], wanted[b]);
    }
};
