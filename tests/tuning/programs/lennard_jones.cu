// Forces between argon atoms on a jittered lattice, with neighbour lists.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#ifndef NTHREADS
#define NTHREADS 128
#endif
#define NEIGHBOURS 26

__global__ void forces(const float4 *position, const int *neighbours, float3 *force, int n,
                       float sigma, float epsilon) {
    int i = blockIdx.x * NTHREADS + threadIdx.x;
    if (i >= n)
        return;
    float4 self = position[i];
    float3 f = {0.0f, 0.0f, 0.0f};
    for (int k = 0; k < NEIGHBOURS; k++) {
        float4 other = position[neighbours[k * n + i]];
        float dx = self.x - other.x, dy = self.y - other.y, dz = self.z - other.z;
        float r = sqrtf(dx * dx + dy * dy + dz * dz);
        float s6 = powf(sigma / r, 6.0f);
        float scale = 24.0f * epsilon * (2.0f * s6 * s6 - s6) / (r * r);
        f.x += scale * dx;
        f.y += scale * dy;
        f.z += scale * dz;
    }
    force[i] = f;
}

int main(int argc, char **argv) {
    int side = argc > 1 ? atoi(argv[1]) : 56, n = side * side * side;
    std::vector<float4> position(n);
    std::vector<int> neighbours(NEIGHBOURS * n);
    auto jitter = [] { return rand() % 100 / 1000.0f; };
    for (int i = 0; i < n; i++) {
        position[i] = {1.1f * (i % side) + jitter(), 1.1f * (i / side % side) + jitter(),
                       1.1f * (i / side / side) + jitter(), 0};
        for (int cell = 0, k = 0; cell < 27; cell++)
            if (cell != 13)
                neighbours[k++ * n + i] =
                    (i + n + cell % 3 - 1 + (cell / 3 % 3 - 1) * side + (cell / 9 - 1) * side * side) % n;
    }
    float4 *d_position;
    float3 *d_force;
    int *d_neighbours;
    cudaMalloc(&d_position, n * sizeof(float4));
    cudaMalloc(&d_force, n * sizeof(float3));
    cudaMalloc(&d_neighbours, NEIGHBOURS * n * sizeof(int));
    cudaMemcpy(d_position, position.data(), n * sizeof(float4), cudaMemcpyHostToDevice);
    cudaMemcpy(d_neighbours, neighbours.data(), NEIGHBOURS * n * sizeof(int), cudaMemcpyHostToDevice);
    forces<<<(n - 1) / NTHREADS + 1, NTHREADS>>>(d_position, d_neighbours, d_force, n, 1.0f, 1.0f);
    std::vector<float3> force(n);
    cudaMemcpy(force.data(), d_force, n * sizeof(float3), cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = n - 1; i >= 0; i -= 61) {
        double fx = 0;
        for (int k = 0; k < NEIGHBOURS; k++) {
            float4 a = position[i], b = position[neighbours[k * n + i]];
            double r2 = std::pow(a.x - b.x, 2) + std::pow(a.y - b.y, 2) + std::pow(a.z - b.z, 2);
            fx += 24 * (2 / std::pow(r2, 7) - 1 / std::pow(r2, 4)) * (a.x - b.x);
        }
        ok &= std::fabs(fx - force[i].x) < 1e-2;
    }
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
