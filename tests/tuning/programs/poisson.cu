// Jacobi sweeps for Poisson's equation in a box, in double precision.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define AT(i, j, k) (((size_t)(i) * n + (j)) * n + (k))

__global__ void sweep(double *next, double *u, double *f, int n, double h) {
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    int j = threadIdx.y + blockIdx.y * blockDim.y;
    int k = threadIdx.z + blockIdx.z * blockDim.z;
    if (i < 1 || j < 1 || k < 1 || i >= n - 1 || j >= n - 1 || k >= n - 1)
        return;
    next[AT(i, j, k)] = (u[AT(i - 1, j, k)] + u[AT(i + 1, j, k)] + u[AT(i, j - 1, k)] +
                         u[AT(i, j + 1, k)] + u[AT(i, j, k - 1)] + u[AT(i, j, k + 1)] +
                         h * h * f[AT(i, j, k)]) / 6.0;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 100, sweeps = 4;
    size_t count = (size_t)n * n * n, bytes = count * sizeof(double);
    double h = 1.0 / (n - 1), *f = (double *)malloc(bytes), *result = (double *)malloc(bytes);
    double *u = (double *)calloc(count, sizeof(double)), *v = (double *)calloc(count, sizeof(double));
    for (size_t i = 0; i < count; i++)
        f[i] = rand() % 1000;

    double *d_u, *d_v, *d_f;
    cudaMalloc(&d_u, bytes);
    cudaMalloc(&d_v, bytes);
    cudaMalloc(&d_f, bytes);
    cudaMemset(d_u, 0, bytes);
    cudaMemset(d_v, 0, bytes);
    cudaMemcpy(d_f, f, bytes, cudaMemcpyHostToDevice);
    dim3 block, grid;
    block.x = 8;
    block.y = 8;
    block.z = 8;
    grid.x = (n + block.x - 1) / block.x;
    grid.y = (n + block.y - 1) / block.y;
    grid.z = (n + block.z - 1) / block.z;
    for (int s = 0; s < sweeps; s += 2) {
        sweep<<<grid, block>>>(d_v, d_u, d_f, n, h);
        sweep<<<grid, block>>>(d_u, d_v, d_f, n, h);
    }
    cudaMemcpy(result, d_u, bytes, cudaMemcpyDeviceToHost);

    for (int s = 0; s < sweeps; s++) {
        double *from = s % 2 ? v : u, *to = s % 2 ? u : v;
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                for (int k = 1; k < n - 1; k++)
                    to[AT(i, j, k)] = (from[AT(i - 1, j, k)] + from[AT(i + 1, j, k)] + from[AT(i, j - 1, k)] +
                                       from[AT(i, j + 1, k)] + from[AT(i, j, k - 1)] + from[AT(i, j, k + 1)] +
                                       h * h * f[AT(i, j, k)]) / 6.0;
    }
    double error = 0;
    for (size_t i = 0; i < count; i++)
        error = fmax(error, fabs(result[i] - u[i]));
    printf("largest error %g: %s\n", error, error < 1e-12 ? "PASS" : "FAIL");
    return error >= 1e-12;
}
