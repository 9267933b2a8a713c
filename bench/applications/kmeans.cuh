// A round of k-means: each point, a row of a matrix, finds its centre and is added to it by float atomics.
#include "application.cuh"

__host__ __device__ int nearest_centre(const float *point, const float *centres, int k, int dimensions) {
    int best = 0;
    float best_distance = INFINITY;
    for (int c = 0; c < k; c++) {
        float distance = 0;
        for (int d = 0; d < dimensions; d++) {
            float difference = point[d] - centres[c * dimensions + d];
            distance += difference * difference;
        }
        if (distance < best_distance) {
            best_distance = distance;
            best = c;
        }
    }
    return best;
}

__global__ void kmeans(const float *points, const float *centres, int *labels, float *sums, int *sizes, int n, int k,
                       int dimensions) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    const float *point = points + (size_t)i * dimensions;
    int label = nearest_centre(point, centres, k, dimensions);
    labels[i] = label;
    atomicAdd(&sizes[label], 1);
    for (int d = 0; d < dimensions; d++)
        atomicAdd(&sums[label * dimensions + d], point[d]);
}

struct Kmeans : Application {
    static constexpr int K = 16, DIMENSIONS = 10;
    Array<float> points, centres, sums;
    Array<int> labels, sizes;

    // Whole coordinates keep the sums exact in any order.
    explicit Kmeans(int n) : points(n * DIMENSIONS), sums(K * DIMENSIONS), labels(n), sizes(K) {
        for (float &coordinate : points)
            coordinate = below(100);
        centres.assign(points.begin(), points.begin() + sums.size());
        points.upload(), centres.upload();
    }
    void launch() override {
        kmeans<<<blocks_for(labels.size(), 256), 256>>>(points.device, centres.device, labels.allocate(), sums.zero(),
                                                        sizes.zero(), labels.size(), K, DIMENSIONS);
    }
    void verify() override {
        labels.download(), sums.download(), sizes.download();
        std::vector<float> wanted(sums.size());
        for (size_t i = 0; i < labels.size(); i++) {
            int label = nearest_centre(&points[i * DIMENSIONS], centres.data(), K, DIMENSIONS);
            expect(labels[i], label);
            for (int d = 0; d < DIMENSIONS; d++)
                wanted[label * DIMENSIONS + d] += points[i * DIMENSIONS + d];
        }
        for (size_t i = 0; i < sums.size(); i++)
            expect(sums[i], wanted[i]);
        for (int c = 0; c < K; c++)
            expect(sizes[c], std::count(labels.begin(), labels.end(), c));
    }
};
