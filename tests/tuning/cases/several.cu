// Something for most kinds of edit, in kernels that can share their variants.
#include "case.cuh"

__constant__ float table[256];

__global__ void look_up(float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < 8; k++)
        data[i] += table[(int)(data[i] * 999) & 255];
}

__global__ void transpose(float *out, const float *in, int n) {
    __shared__ float tile[32][32];
    tile[threadIdx.y][threadIdx.x] =
        in[(blockIdx.y * 32 + threadIdx.y) * n + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    out[(blockIdx.x * 32 + threadIdx.y) * n + blockIdx.y * 32 + threadIdx.x] =
        tile[threadIdx.x][threadIdx.y];
}

__global__ void add(float *sum, const float *in, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns)
        sum[row * columns + column] += in[row * columns + column];
}

__global__ void shape(float *data) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = pow(data[i], 3);
}

__global__ void gather(float *sums, const float *in, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k < count; k++)
        sums[i] += in[k * 4096 + i];
}

int main() {
    const int n = 512;
    float *a = numbers(n * n), *b = numbers(n * n);
    cudaMemcpyToSymbol(table, b, 256 * sizeof(float), 0, cudaMemcpyDeviceToDevice);
    look_up<<<n * n / 256, 256>>>(a);
    transpose<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(b, a, n);
    dim3 block(32, 8), grid(n / 2 / block.x, n * 2 / block.y);
    add<<<grid, block>>>(a, b, n / 2, n * 2);
    gather<<<16, 256>>>(b, a, n * n / 4096);
    shape<<<n * n / 256, 256>>>(b);
    return finish(b, n * n);
}
