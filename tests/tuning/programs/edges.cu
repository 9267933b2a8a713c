// Edges of a colour photograph: conversion to grey, then the Sobel operator.
#include <cstdio>
#include <cstdlib>
#include <vector>

#if defined(SMALL_GPU)
#define BX 16
#define BY 8
#else
#define BX 32
#define BY 8
#endif

__host__ __device__ unsigned char greyOf(uchar4 pixel) {
    return (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

__host__ __device__ unsigned char sobelAt(const unsigned char *p, int w) {
    int gx = p[1 - w] + 2 * p[1] + p[1 + w] - p[-1 - w] - 2 * p[-1] - p[w - 1];
    int gy = p[w - 1] + 2 * p[w] + p[w + 1] - p[-w - 1] - 2 * p[-w] - p[1 - w];
    return min(abs(gx) + abs(gy), 255);
}

__global__ void toGrey(const uchar4 *colour, unsigned char *grey, int w, int h) {
    int x = blockIdx.x * BX + threadIdx.x, y = blockIdx.y * BY + threadIdx.y;
    if (x < w && y < h)
        grey[y * w + x] = greyOf(colour[y * w + x]);
}

__global__ void sobel(const unsigned char *grey, unsigned char *edges, int w, int h) {
    int x = blockIdx.x * BX + threadIdx.x, y = blockIdx.y * BY + threadIdx.y;
    if (x < w && y < h)
        edges[y * w + x] = x && y && x < w - 1 && y < h - 1 ? sobelAt(grey + y * w + x, w) : 0;
}

int main(int argc, char **argv) {
    int w = argc > 1 ? atoi(argv[1]) : 1920, h = w * 9 / 16;
    std::vector<uchar4> colour(w * h);
    std::vector<unsigned char> grey(w * h), edges(w * h);
    for (int i = 0; i < w * h; i++) {
        int bits = rand();
        colour[i] = make_uchar4(bits & 63, bits >> 8 & 63, bits >> 16 & 63, 255);
        grey[i] = greyOf(colour[i]);
    }
    uchar4 *d_colour;
    unsigned char *d_grey, *d_edges;
    cudaMalloc(&d_colour, w * h * sizeof(uchar4));
    cudaMalloc(&d_grey, w * h);
    cudaMalloc(&d_edges, w * h);
    cudaMemcpy(d_colour, colour.data(), w * h * sizeof(uchar4), cudaMemcpyHostToDevice);
    const dim3 block{BX, BY}, grid((w + BX - 1) / BX, (h + BY - 1) / BY);
    toGrey<<<grid, block>>>(d_colour, d_grey, w, h);
    sobel<<<grid, block>>>(d_grey, d_edges, w, h);
    cudaMemcpy(edges.data(), d_edges, w * h, cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int y = 1; y < h - 1; y++)
        for (int x = 1; x < w - 1; x++)
            ok &= edges[y * w + x] == sobelAt(&grey[y * w + x], w);
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
