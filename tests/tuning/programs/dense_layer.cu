// The forward pass of a dense layer: a matrix product, then bias and ReLU.
#include <cmath>
#include <cstdio>
#include <cstdlib>

__global__ void multiply(float *x, float *w, float *y, int batch, int inputs, int outputs) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < batch && col < outputs) {
        y[row * outputs + col] = 0;
        for (int k = 0; k < inputs; k++)
            y[row * outputs + col] += x[row * inputs + k] * w[k * outputs + col];
    }
}

__global__ void activate(float *y, float *bias, int batch, int outputs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < batch * outputs)
        y[i] = fmaxf(y[i] + bias[i % outputs], 0.0f);
}

float *upload(float *host, int count) {
    for (int i = 0; i < count; i++)
        host[i] = rand() % 2001 / 1000.0f - 1;
    float *device;
    cudaMalloc(&device, count * sizeof(float));
    cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice);
    return device;
}

int main(int argc, char **argv) {
    int batch = argc > 1 ? atoi(argv[1]) : 600, inputs = 200, outputs = 500;
    float *x = new float[batch * inputs], *w = new float[inputs * outputs];
    float *bias = new float[outputs], *y = new float[batch * outputs];
    float *d_x = upload(x, batch * inputs), *d_w = upload(w, inputs * outputs);
    float *d_bias = upload(bias, outputs), *d_y;
    cudaMalloc(&d_y, batch * outputs * sizeof(float));

    dim3 threads(16, 16);
    dim3 blocks((outputs + 15) / 16, (batch + 15) / 16);
    multiply<<<blocks, threads>>>(d_x, d_w, d_y, batch, inputs, outputs);
    activate<<<(batch * outputs + 255) / 256, 256>>>(d_y, d_bias, batch, outputs);
    cudaMemcpy(y, d_y, batch * outputs * sizeof(float), cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = batch * outputs - 1; i >= 0; i -= 37) {
        double sum = bias[i % outputs];
        for (int k = 0; k < inputs; k++)
            sum += x[i / outputs * inputs + k] * w[k * outputs + i % outputs];
        ok &= fabs(y[i] - fmax(sum, 0)) < 1e-3;
    }
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
