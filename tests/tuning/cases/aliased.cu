// The output is the input's first column, under another name.
#include "case.cuh"

__global__ void fold(float *out, float *in, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = columns - 1; k >= 0; k--)
        out[row] += in[k * 1024 + row];
}

int main() {
    float *matrix = numbers(1024 * 16), *first_column = matrix;
    fold<<<4, 256>>>(first_column, matrix, 16);
    return finish(matrix, 1024);
}
