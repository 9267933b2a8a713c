// The cosine between two long signals, from three dot products with one partial sum a block.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

template <int BLOCK> __global__ void dot(const float *a, const float *b, float *partial, int n) {
    __shared__ float cache[BLOCK];
    int tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
    cache[tid] = i < n ? a[i] * b[i] : 0.0f;
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (tid < half)
            cache[tid] += cache[tid + half];
        __syncthreads();
    }
    if (tid == 0)
        partial[blockIdx.x] = cache[0];
}

template <int BLOCK> double dotProduct(const float *a, const float *b, int n) {
    int blocks = (n + BLOCK - 1) / BLOCK;
    float *d_partial;
    cudaMalloc(&d_partial, blocks * sizeof(float));
    dot<BLOCK><<<blocks, BLOCK>>>(a, b, d_partial, n);
    std::vector<float> partial(blocks);
    cudaMemcpy(partial.data(), d_partial, blocks * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_partial);
    double sum = 0;
    for (float part : partial)
        sum += part;
    return sum;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 2000000;
    std::vector<float> a(n), b(n);
    double ab = 0, aa = 0, bb = 0;
    for (int i = 0; i < n; i++) {
        a[i] = rand() % 1000 / 1000.0f;
        b[i] = a[i] + rand() % 1000 / 2000.0f;
        ab += a[i] * b[i], aa += a[i] * a[i], bb += b[i] * b[i];
    }
    float *d_a, *d_b;
    cudaMalloc(&d_a, n * sizeof(float));
    cudaMalloc(&d_b, n * sizeof(float));
    cudaMemcpy(d_a, a.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(d_b, b.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    double cosine = dotProduct<1024>(d_a, d_b, n) /
                    std::sqrt(dotProduct<1024>(d_a, d_a, n) * dotProduct<1024>(d_b, d_b, n));
    bool ok = std::fabs(cosine - ab / std::sqrt(aa * bb)) < 1e-5;
    printf("cosine %.5f: %s\n", cosine, ok ? "PASS" : "FAIL");
    return !ok;
}
