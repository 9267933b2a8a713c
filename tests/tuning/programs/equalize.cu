// Histogram equalisation of a grey image.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define BINS 256

__constant__ unsigned char lookup[BINS];

__global__ void countLevels(const unsigned char *image, unsigned *histogram, int n) {
    __shared__ unsigned counts[BINS];
    for (int b = threadIdx.x; b < BINS; b += blockDim.x)
        counts[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(&counts[image[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < BINS; b += blockDim.x)
        atomicAdd(&histogram[b], counts[b]);
}

__global__ void remap(unsigned char *image, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        image[i] = lookup[image[i]];
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1920 * 1080;
    std::vector<unsigned char> image(n), result(n);
    std::vector<unsigned> expected(BINS), histogram(BINS);
    for (unsigned char &pixel : image)
        expected[pixel = 60 + rand() % 50 + rand() % 50]++;

    unsigned char *d_image, table[BINS];
    unsigned *d_histogram;
    cudaMalloc(&d_image, n);
    cudaMalloc(&d_histogram, BINS * sizeof(unsigned));
    cudaMemcpy(d_image, image.data(), n, cudaMemcpyHostToDevice);
    cudaMemset(d_histogram, 0, BINS * sizeof(unsigned));
    int blockSize = 256;
    countLevels<<<120, blockSize>>>(d_image, d_histogram, n);
    cudaMemcpy(histogram.data(), d_histogram, BINS * sizeof(unsigned), cudaMemcpyDeviceToHost);
    for (long b = 0, below = 0; b < BINS; b++)
        table[b] = (below += histogram[b]) * 255 / n;
    cudaMemcpyToSymbol(lookup, table, sizeof table);
    remap<<<(n + blockSize - 1) / blockSize, blockSize>>>(d_image, n);
    cudaMemcpy(result.data(), d_image, n, cudaMemcpyDeviceToHost);

    bool ok = histogram == expected;
    for (int i = 0; i < n; i++)
        ok &= result[i] == table[image[i]];
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
