// Steps of the Adam optimiser over a model's parameters.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define NUM_BLOCKS 128
#define NUM_THREADS 256

__global__ void adamStep(float *weights, float *m, float *v, float *gradients, int n, float rate,
                         float correction1, float correction2) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        m[i] = 0.9f * m[i] + 0.1f * gradients[i];
        v[i] = 0.999f * v[i] + 0.001f * gradients[i] * gradients[i];
        weights[i] -= rate * (m[i] / correction1) / (sqrtf(v[i] / correction2) + 1e-8f);
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1500000, steps = 3;
    size_t bytes = n * sizeof(float);
    std::vector<float> weights(n), gradients(n), result(n);
    for (int i = 0; i < n; i++) {
        weights[i] = rand() % 2000 / 1000.0f - 1;
        gradients[i] = rand() % 2000 / 1000.0f - 0.9995f;
    }
    float *d_weights, *d_m, *d_v, *d_gradients;
    for (float **pointer : {&d_weights, &d_m, &d_v, &d_gradients}) {
        cudaMalloc(pointer, bytes);
        cudaMemset(*pointer, 0, bytes);
    }
    cudaMemcpy(d_weights, weights.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_gradients, gradients.data(), bytes, cudaMemcpyHostToDevice);
    for (int t = 1; t <= steps; t++)
        adamStep<<<NUM_BLOCKS, NUM_THREADS>>>(d_weights, d_m, d_v, d_gradients, n, 0.01f,
                                              1 - std::pow(0.9, t), 1 - std::pow(0.999, t));
    cudaMemcpy(result.data(), d_weights, bytes, cudaMemcpyDeviceToHost);

    // With a constant gradient, every step has the full length.
    bool ok = true;
    for (int i = 0; i < n; i++)
        ok &= std::fabs(result[i] - weights[i] + std::copysign(0.01 * steps, gradients[i])) < 1e-4;
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
