// Turns an image a quarter turn, through a tile in shared memory.
#include <stdio.h>
#include <stdlib.h>

#define TILE_DIM 32

__global__ void quarterTurn(unsigned *out, const unsigned *in, int width, int height) {
    __shared__ unsigned tile[TILE_DIM][TILE_DIM];
    int x = blockIdx.x * TILE_DIM + threadIdx.x;
    int y = blockIdx.y * TILE_DIM + threadIdx.y;
    if (x < width && y < height)
        tile[threadIdx.y][threadIdx.x] = in[y * width + x];
    __syncthreads();
    x = blockIdx.x * TILE_DIM + threadIdx.y;
    y = blockIdx.y * TILE_DIM + threadIdx.x;
    if (x < width && y < height)
        out[(width - 1 - x) * height + y] = tile[threadIdx.x][threadIdx.y];
}

int main(int argc, char **argv) {
    int width = argc > 1 ? atoi(argv[1]) : 2560, height = width * 9 / 16;
    size_t bytes = (size_t)width * height * sizeof(unsigned);
    unsigned *image = (unsigned *)malloc(bytes), *turned = (unsigned *)malloc(bytes);
    for (int i = 0; i < width * height; i++)
        image[i] = i * 2654435761u;
    unsigned *d_in, *d_out;
    cudaMalloc((void **)&d_in, bytes);
    cudaMalloc((void **)&d_out, bytes);
    cudaMemcpy(d_in, image, bytes, cudaMemcpyHostToDevice);

    dim3 dimBlock(TILE_DIM, TILE_DIM, 1);
    dim3 dimGrid(ceil(width / (float)TILE_DIM), ceil(height / (float)TILE_DIM), 1);
    quarterTurn<<<dimGrid, dimBlock>>>(d_out, d_in, width, height);
    cudaMemcpy(turned, d_out, bytes, cudaMemcpyDeviceToHost);

    int wrong = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            wrong += turned[(width - 1 - x) * height + y] != image[y * width + x];
    printf("%s\n", wrong ? "FAIL" : "PASS");
    free(image);
    free(turned);
    return wrong != 0;
}
