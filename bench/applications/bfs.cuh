// Breadth-first search of a random graph, a launch a level: the frontier is a queue that atomics fill.
#include "application.cuh"

__global__ void bfs(const int *edge_start, const int *edges, const int *frontier, int frontier_size, int *next,
                    int *next_size, int *level, int depth) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < frontier_size) {
        int node = frontier[i];
        for (int e = edge_start[node]; e < edge_start[node + 1]; e++) {
            int neighbour = edges[e];
            if (atomicCAS(&level[neighbour], -1, depth) == -1)
                next[atomicAdd(next_size, 1)] = neighbour;
        }
    }
}

struct Bfs : Application {
    Array<int> edge_start{0}, edges, level, first, second, size{0};

    explicit Bfs(int n) : level(n, -1), first(n), second(n) {
        for (int node = 0; node < n; node++) {
            for (int left = 2 + below(9) + (below(50) ? 0 : 30); left; left--)
                edges.push_back(below(n));
            edge_start.push_back(edges.size());
        }
        level[0] = 0;
        edge_start.upload(), edges.upload();
    }
    void launch() override {
        int *frontier = first.allocate(), *next = second.allocate();
        check(cudaMemset(frontier, 0, sizeof(int)));
        level.upload();
        size[0] = 1;
        for (int depth = 1; size[0]; depth++) {
            bfs<<<blocks_for(size[0], 256), 256>>>(edge_start.device, edges.device, frontier, size[0], next,
                                                   size.zero(), level.device, depth);
            size.download();
            std::swap(frontier, next);
        }
    }
    void verify() override {
        std::vector<int> wanted = level, queue{0};
        for (size_t i = 0; i < queue.size(); i++) {
            for (int e = edge_start[queue[i]]; e < edge_start[queue[i] + 1]; e++) {
                if (wanted[edges[e]] < 0) {
                    wanted[edges[e]] = wanted[queue[i]] + 1;
                    queue.push_back(edges[e]);
                }
            }
        }
        Array<int> got(level.size());
        check(cudaMemcpy(got.data(), level.device, got.bytes(), cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < got.size(); i++)
            expect(got[i], wanted[i]);
    }
};
