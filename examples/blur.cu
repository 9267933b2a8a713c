// Blurs an image. Its answer looks right, and yet it has a bug and is slow: docs/tutorial.md
// finds and mends both.
#include <cstdio>
#include <vector>

constexpr int WIDTH = 1000, HEIGHT = 1000;

__global__ void blur(const float *in, float *out) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    int x = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= WIDTH || y >= HEIGHT)
        return;
    float left = in[y * WIDTH + max(x - 1, 0)];
    float right = in[y * WIDTH + min(x + 1, WIDTH)];
    out[y * WIDTH + x] = 0.25f * left + 0.5f * in[y * WIDTH + x] + 0.25f * right;
}

int main() {
    std::vector<float> image(WIDTH * HEIGHT);
    for (size_t i = 0; i < image.size(); i++)
        image[i] = i % 256;

    const size_t bytes = image.size() * sizeof(float);
    float *in, *out;
    cudaMalloc(&in, bytes);
    cudaMalloc(&out, bytes);
    cudaMemcpy(in, image.data(), bytes, cudaMemcpyHostToDevice);
    dim3 block(16, 16), grid((WIDTH + 15) / 16, (HEIGHT + 15) / 16);
    for (int pass = 0; pass < 4; pass++) {
        blur<<<grid, block>>>(in, out);
        std::swap(in, out);
    }
    cudaMemcpy(image.data(), in, bytes, cudaMemcpyDeviceToHost);
    cudaFree(in);
    cudaFree(out);

    double sum = 0;
    for (float pixel : image)
        sum += pixel;
    std::printf("mean brightness %.3f\n", sum / image.size());
}
