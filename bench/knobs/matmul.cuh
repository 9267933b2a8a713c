// A block of BX by BY threads computes a tile of C, each thread TX by TY of its elements, taking
// DEPTH columns of A at a time. The size is a multiple of every tile.
extern "C" __global__ void matmul(float *c, const float *a, const float *b, int n) {
    constexpr int WIDTH = BX * TX, HEIGHT = BY * TY, THREADS = BX * BY;
    __shared__ float tile_a[HEIGHT][DEPTH + 1];
    __shared__ float tile_b[DEPTH][WIDTH];
    int thread = threadIdx.y * BX + threadIdx.x;
    int top = blockIdx.y * HEIGHT, left = blockIdx.x * WIDTH;
    float sum[TY][TX] = {};
    for (int first = 0; first < n; first += DEPTH) {
        for (int i = thread; i < HEIGHT * DEPTH; i += THREADS)
            tile_a[i / DEPTH][i % DEPTH] = a[(top + i / DEPTH) * n + first + i % DEPTH];
        for (int i = thread; i < DEPTH * WIDTH; i += THREADS)
            tile_b[i / WIDTH][i % WIDTH] = b[(first + i / WIDTH) * n + left + i % WIDTH];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int y = 0; y < TY; y++)
#pragma unroll
                for (int x = 0; x < TX; x++)
                    sum[y][x] += tile_a[threadIdx.y + y * BY][k] * tile_b[k][threadIdx.x + x * BX];
        __syncthreads();
    }
#pragma unroll
    for (int y = 0; y < TY; y++)
#pragma unroll
        for (int x = 0; x < TX; x++)
            c[(top + threadIdx.y + y * BY) * n + left + threadIdx.x + x * BX] = sum[y][x];
}
