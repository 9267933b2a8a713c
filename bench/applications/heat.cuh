// A step of the heat equation on a cube of doubles: 3D blocks, and a shared tile with a halo.
#include "application.cuh"

constexpr int HEAT_X = 8, HEAT_Y = 8, HEAT_Z = 4;

__global__ void heat(const double *in, double *out, int n, double alpha) {
    __shared__ double tile[HEAT_Z + 2][HEAT_Y + 2][HEAT_X + 2];
    int i = blockIdx.x * HEAT_X + threadIdx.x, tx = threadIdx.x + 1;
    int j = blockIdx.y * HEAT_Y + threadIdx.y, ty = threadIdx.y + 1;
    int k = blockIdx.z * HEAT_Z + threadIdx.z, tz = threadIdx.z + 1;
    size_t plane = (size_t)n * n, at = k * plane + (size_t)j * n + i;
    if (i < n && j < n && k < n) {
        tile[tz][ty][tx] = in[at];
        if (tx == 1 && i > 0)
            tile[tz][ty][0] = in[at - 1];
        if (tx == HEAT_X && i < n - 1)
            tile[tz][ty][tx + 1] = in[at + 1];
        if (ty == 1 && j > 0)
            tile[tz][0][tx] = in[at - n];
        if (ty == HEAT_Y && j < n - 1)
            tile[tz][ty + 1][tx] = in[at + n];
        if (tz == 1 && k > 0)
            tile[0][ty][tx] = in[at - plane];
        if (tz == HEAT_Z && k < n - 1)
            tile[tz + 1][ty][tx] = in[at + plane];
    }
    __syncthreads();
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1 && k > 0 && k < n - 1) {
        double around = tile[tz][ty][tx - 1] + tile[tz][ty][tx + 1] + tile[tz][ty - 1][tx] + tile[tz][ty + 1][tx] +
                        tile[tz - 1][ty][tx] + tile[tz + 1][ty][tx];
        out[at] = tile[tz][ty][tx] + alpha * (around - 6.0 * tile[tz][ty][tx]);
    }
}

struct Heat : Application {
    int n;
    Array<double> in, out;

    explicit Heat(int n) : n(n), in((size_t)n * n * n), out(in.size()) {
        for (double &temperature : in)
            temperature = uniform(270, 370);
        in.upload(), out.zero();
    }
    void launch() override {
        dim3 grid(blocks_for(n, HEAT_X), blocks_for(n, HEAT_Y), blocks_for(n, HEAT_Z));
        heat<<<grid, dim3(HEAT_X, HEAT_Y, HEAT_Z)>>>(in.device, out.device, n, 0.1);
    }
    void verify() override {
        out.download();
        for (int k = 1; k < n - 1; k++) {
            for (int j = 1; j < n - 1; j++) {
                for (int i = 1; i < n - 1; i++) {
                    const double *p = &in[((size_t)k * n + j) * n + i];
                    double around = p[-1] + p[1] + p[-n] + p[n] + p[-n * n] + p[n * n];
                    expect(out[p - in.data()], *p + 0.1 * (around - 6 * *p), 1e-12);
                }
            }
        }
    }
};
