// What the two programs do around their kernels.
#include <cstdio>

// A square matrix of numbers from 0 to 1, on the device.
static float *filled(int n, unsigned seed) {
    float *row = new float[2 * n], *matrix;
    for (int i = 0; i < 2 * n; i++)
        row[i] = ((i + seed) * 2654435761u >> 8) / 16777216.0f;
    cudaMalloc(&matrix, sizeof(float) * n * n);
    cudaMemcpy(matrix, row, sizeof(float) * (2 * n - 1), cudaMemcpyHostToDevice);
    for (size_t done = 2 * n - 1, all = (size_t)n * n; done < all; done *= 2)
        cudaMemcpy(matrix + done, matrix, sizeof(float) * min(done, all - done),
                   cudaMemcpyDeviceToDevice);
    delete[] row;
    return matrix;
}

static int finish(const float *result, int n) {
    float middle;
    if (cudaGetLastError() ||
        cudaMemcpy(&middle, result + n / 2 * n + n / 2, sizeof middle, cudaMemcpyDeviceToHost))
        return 1;
    printf("%g\n", middle);
    return 0;
}
