// A Gaussian blur of a grey image, with the edges clamped.
#include "blur.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void blur(const float *in, float *out, const float *weights, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float sum = 0.0f;
    for (int dy = -kRadius; dy <= kRadius; dy++)
        for (int dx = -kRadius; dx <= kRadius; dx++) {
            int sx = min(max(x + dx, 0), width - 1), sy = min(max(y + dy, 0), height - 1);
            sum += in[sy * width + sx] * weights[(dy + kRadius) * kTaps + dx + kRadius];
        }
    out[y * width + x] = sum;
}

int main(int argc, char **argv) {
    int width = argc > 1 ? atoi(argv[1]) : 1280, height = width * 9 / 16;
    std::vector<float> image(width * height), result(width * height);
    for (float &pixel : image)
        pixel = rand() % 256;
    float weights[kTaps * kTaps];
    for (int i = 0; i < kTaps * kTaps; i++)
        weights[i] = std::exp(-(std::pow(i / kTaps - kRadius, 2) + std::pow(i % kTaps - kRadius, 2)) / 4) / 12;

    float *d_in, *d_out, *d_weights;
    size_t bytes = image.size() * sizeof(float);
    cudaMalloc(&d_in, bytes);
    cudaMalloc(&d_out, bytes);
    cudaMalloc(&d_weights, kTaps * kTaps * sizeof(float));
    cudaMemcpy(d_in, image.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_weights, weights, kTaps * kTaps * sizeof(float), cudaMemcpyHostToDevice);
    dim3 block(kBlockWidth, kBlockHeight);
    dim3 grid(divUp(width, kBlockWidth), divUp(height, kBlockHeight));
    blur<<<grid, block>>>(d_in, d_out, d_weights, width, height);
    cudaMemcpy(result.data(), d_out, bytes, cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = width * height - 1; i >= 0; i -= 53) {
        double sum = 0;
        for (int t = 0; t < kTaps * kTaps; t++)
            sum += weights[t] * image[std::clamp(i / width + t / kTaps - kRadius, 0, height - 1) * width +
                                      std::clamp(i % width + t % kTaps - kRadius, 0, width - 1)];
        ok &= std::fabs(sum - result[i]) < 1e-2;
    }
    puts(ok ? "PASS" : "FAIL");
    cudaFree(d_weights);
    return !ok;
}
