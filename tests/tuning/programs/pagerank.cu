// PageRank by power iteration over a graph in compressed rows.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void gather(int n, int *offsets, int *sources, float *weights, float *rank, float *next) {
    int page = blockIdx.x * blockDim.x + threadIdx.x;
    if (page < n) {
        next[page] = 0.15f / n;
        for (int e = offsets[page]; e < offsets[page + 1]; e++)
            next[page] += weights[e] * rank[sources[e]];
    }
}

template <typename T> T *toDevice(const std::vector<T> &host) {
    T *device;
    cudaMalloc(&device, host.size() * sizeof(T));
    cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

int main(int argc, char **argv) {
    int n = 100000, threadsPerBlock = 128, rounds = 3;
    if (argc > 1)
        n = atoi(argv[1]);
    if (argc > 2)
        threadsPerBlock = atoi(argv[2]);
    std::vector<int> offsets{0}, sources, degrees(n);
    for (int page = 0; page < n; page++) {
        for (int links = 4 + rand() % 16; links--;) {
            sources.push_back((page + rand() % 2000) % n);
            degrees[sources.back()]++;
        }
        offsets.push_back(sources.size());
    }
    std::vector<float> weights, rank(n, 1.0f / n), result(n);
    for (int source : sources)
        weights.push_back(0.85f / degrees[source]);

    int *d_offsets = toDevice(offsets), *d_sources = toDevice(sources);
    float *d_weights = toDevice(weights), *d_rank = toDevice(rank), *d_next = toDevice(rank);
    int blocksPerGrid = (n + threadsPerBlock - 1) / threadsPerBlock;
    for (int round = 0; round < rounds; round++) {
        gather<<<blocksPerGrid, threadsPerBlock>>>(n, d_offsets, d_sources, d_weights, d_rank, d_next);
        std::swap(d_rank, d_next);
    }
    cudaMemcpy(result.data(), d_rank, n * sizeof(float), cudaMemcpyDeviceToHost);

    for (int round = 0; round < rounds; round++) {
        std::vector<float> next(n, 0.15f / n);
        for (int page = 0; page < n; page++)
            for (int e = offsets[page]; e < offsets[page + 1]; e++)
                next[page] += weights[e] * rank[sources[e]];
        rank = next;
    }
    bool ok = true;
    for (int page = 0; page < n; page++)
        ok &= std::fabs(result[page] - rank[page]) < 1e-4 * rank[page];
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
