// Lloyd's algorithm: assignment and sums on the GPU, new centres on the host.
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void assign(const float *points, const float *centres, int *labels, int n, int k, int dims) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float best = FLT_MAX;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int d = 0; d < dims; d++)
            distance += powf(points[i * dims + d] - centres[c * dims + d], 2);
        if (distance < best) {
            best = distance;
            labels[i] = c;
        }
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 150000, k = 8, dims = 4;
    std::vector<float> points(n * dims), centres(k * dims);
    std::vector<int> labels(n);
    for (int i = 0; i < n; i++)
        for (int d = 0; d < dims; d++)
            points[i * dims + d] = (i % k >> d % 3 & 1) * 10 + rand() % 1000 / 500.0f;
    centres.assign(points.begin(), points.begin() + k * dims);

    float *d_points, *d_centres;
    int *d_labels;
    cudaMalloc(&d_points, n * dims * sizeof(float));
    cudaMalloc(&d_centres, k * dims * sizeof(float));
    cudaMalloc(&d_labels, n * sizeof(int));
    cudaMemcpy(d_points, points.data(), n * dims * sizeof(float), cudaMemcpyHostToDevice);

    cudaDeviceProp prop;
    cudaGetDeviceProperties(&prop, 0);
    int threads = prop.maxThreadsPerBlock;
    int blocks = (n + threads - 1) / threads;
    for (int round = 0; round < 2; round++) {
        cudaMemcpy(d_centres, centres.data(), k * dims * sizeof(float), cudaMemcpyHostToDevice);
        assign<<<blocks, threads>>>(d_points, d_centres, d_labels, n, k, dims);
        cudaMemcpy(labels.data(), d_labels, n * sizeof(int), cudaMemcpyDeviceToHost);
        std::vector<double> sums(k * dims), counts(k);
        for (int i = 0; i < n; i++) {
            counts[labels[i]]++;
            for (int d = 0; d < dims; d++)
                sums[labels[i] * dims + d] += points[i * dims + d];
        }
        for (int i = 0; i < k * dims; i++)
            centres[i] = sums[i] / counts[i / dims];
    }
    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += labels[i] != i % k;
    printf("%d points misplaced: %s\n", wrong, wrong ? "FAIL" : "PASS");
    return wrong != 0;
}
