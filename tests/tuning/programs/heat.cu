// Heat spreading through a plate, by explicit finite differences.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_SIZE 16
#define STEPS 10

__global__ void diffuse(float *next, float *now, int n, float rate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1) {
        next[i * n + j] = now[i * n + j] + rate * (now[(i - 1) * n + j] + now[(i + 1) * n + j] +
                                                   now[i * n + j - 1] + now[i * n + j + 1] -
                                                   4.0 * now[i * n + j]);
    }
}

double reference(const float *start, int n, int i, int j, int steps, double rate) {
    static double a[2][2 * STEPS + 1][2 * STEPS + 1];
    for (int y = 0; y <= 2 * steps; y++)
        for (int x = 0; x <= 2 * steps; x++)
            a[0][y][x] = start[(i + y - steps) * n + j + x - steps];
    for (int s = 0; s < steps; s++)
        for (int y = 1; y < 2 * steps; y++)
            for (int x = 1; x < 2 * steps; x++) {
                double(*p)[2 * STEPS + 1] = a[s % 2];
                a[1 - s % 2][y][x] = p[y][x] + rate * (p[y - 1][x] + p[y + 1][x] + p[y][x - 1] +
                                                       p[y][x + 1] - 4 * p[y][x]);
            }
    return a[steps % 2][steps][steps];
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1200;
    size_t bytes = (size_t)n * n * sizeof(float);
    float *start = (float *)malloc(bytes), *end = (float *)malloc(bytes);
    for (int i = 0; i < n * n; i++)
        start[i] = 20 + rand() % 80;

    float *d_a, *d_b;
    cudaMalloc(&d_a, bytes);
    cudaMalloc(&d_b, bytes);
    cudaMemcpy(d_a, start, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_b, start, bytes, cudaMemcpyHostToDevice);
    dim3 block(BLOCK_SIZE, BLOCK_SIZE);
    dim3 grid((n + block.x - 1) / block.x, (n + block.y - 1) / block.y);
    for (int step = 0; step < STEPS; step++) {
        diffuse<<<grid, block>>>(d_b, d_a, n, 0.2f);
        float *t = d_a;
        d_a = d_b;
        d_b = t;
    }
    cudaMemcpy(end, d_a, bytes, cudaMemcpyDeviceToHost);

    int wrong = 0;
    for (int k = 0; k < 200; k++) {
        int i = STEPS + rand() % (n - 2 * STEPS), j = STEPS + rand() % (n - 2 * STEPS);
        wrong += fabs(end[i * n + j] - reference(start, n, i, j, STEPS, 0.2)) > 1e-3;
    }
    printf("%s\n", wrong ? "FAIL" : "PASS");
    cudaFree(d_a);
    cudaFree(d_b);
    free(start);
    free(end);
    return wrong != 0;
}
