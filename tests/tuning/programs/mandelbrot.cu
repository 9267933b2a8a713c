// Escape times over the Mandelbrot set.
#include <stdio.h>
#include <stdlib.h>

#define MAX_ITERATIONS 200

__host__ __device__ int escapeTime(float cr, float ci) {
    float zr = 0.0f, zi = 0.0f;
    int count = 0;
    while (count < MAX_ITERATIONS && zr * zr + zi * zi < 4.0f) {
        float next = zr * zr - zi * zi + cr;
        zi = 2.0f * zr * zi + ci;
        zr = next;
        count++;
    }
    return count;
}

__global__ void render(int *counts, int width, int height, float step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        counts[y * width + x] = escapeTime(-2.0f + x * step, -1.0f + y * step);
}

int main(int argc, char **argv) {
    int width = argc > 1 ? atoi(argv[1]) : 1200, height = width * 2 / 3;
    float step = 3.0f / width;
    int *counts = (int *)malloc(width * height * sizeof(int)), *d_counts;
    cudaMalloc(&d_counts, width * height * sizeof(int));
    render<<<dim3((width + 31) / 32, (height + 31) / 32), dim3(32, 32)>>>(d_counts, width, height, step);
    cudaMemcpy(counts, d_counts, width * height * sizeof(int), cudaMemcpyDeviceToHost);

    int checked = 0, wrong = 0;
    for (int i = width * height - 1; i >= 0; i -= 41, checked++)
        wrong += counts[i] != escapeTime(-2.0f + i % width * step, -1.0f + i / width * step);
    printf("%s\n", wrong * 100 > checked ? "FAIL" : "PASS");
    free(counts);
    return wrong * 100 > checked;
}
