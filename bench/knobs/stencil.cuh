// A nine-point stencil. A block of BX by BY threads takes a tile, each thread TX points across it
// and TY that follow each other down it.
extern "C" __global__ void stencil(float *out, const float *in, int n) {
    int left = blockIdx.x * BX * TX + threadIdx.x, top = (blockIdx.y * BY + threadIdx.y) * TY;
#pragma unroll
    for (int down = 0; down < TY; down++)
#pragma unroll
        for (int across = 0; across < TX; across++) {
            int x = left + across * BX, y = top + down;
            if (x < 2 || y < 2 || x >= n - 2 || y >= n - 2)
                continue;
            const float *__restrict__ at = in + y * n + x;
            out[y * n + x] = 0.4f * at[0] + 0.1f * (at[-1] + at[1] + at[-n] + at[n]) +
                             0.05f * (at[-2] + at[2] + at[-2 * n] + at[2 * n]);
        }
}
