// Gravitational accelerations of a star cluster, by direct summation.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Body {
    float x, y, z, mass;
};

const int THREADS = 256;
const float SOFTENING = 0.01f;

__global__ void accelerate(Body *bodies, float *ax, float *ay, float *az, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float sx = 0, sy = 0, sz = 0;
    for (int j = 0; j < n; j++) {
        float dx = bodies[j].x - bodies[i].x;
        float dy = bodies[j].y - bodies[i].y;
        float dz = bodies[j].z - bodies[i].z;
        float distance = sqrtf(dx * dx + dy * dy + dz * dz + SOFTENING);
        float pull = bodies[j].mass / (distance * distance * distance);
        sx += pull * dx;
        sy += pull * dy;
        sz += pull * dz;
    }
    ax[i] = sx;
    ay[i] = sy;
    az[i] = sz;
}

static float uniform() {
    return rand() / (float)RAND_MAX;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 6000;
    std::vector<Body> bodies(n);
    for (Body &b : bodies)
        b = {uniform(), uniform(), uniform(), uniform() / n};

    Body *d_bodies;
    float *d_a[3];
    cudaMalloc(&d_bodies, n * sizeof(Body));
    for (float *&a : d_a)
        cudaMalloc(&a, n * sizeof(float));
    cudaMemcpy(d_bodies, bodies.data(), n * sizeof(Body), cudaMemcpyHostToDevice);
    int blocks = (n + THREADS - 1) / THREADS;
    accelerate<<<blocks, THREADS>>>(d_bodies, d_a[0], d_a[1], d_a[2], n);
    std::vector<float> ax(n);
    cudaMemcpy(ax.data(), d_a[0], n * sizeof(float), cudaMemcpyDeviceToHost);

    bool ok = true;
    for (int i = n - 1; i >= 0; i -= 97) {
        double sum = 0;
        for (const Body &b : bodies) {
            double dx = b.x - bodies[i].x, dy = b.y - bodies[i].y, dz = b.z - bodies[i].z;
            sum += b.mass * dx / std::pow(dx * dx + dy * dy + dz * dz + SOFTENING, 1.5);
        }
        ok &= std::fabs(sum - ax[i]) < 1e-3;
    }
    puts(ok ? "PASS" : "FAIL");
    return !ok;
}
