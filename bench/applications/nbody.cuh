// Gravity between all pairs of bodies, which are structs, a shared tile at a time.
#include "application.cuh"

struct Body {
    float x, y, z, mass;
};

__host__ __device__ void attract(const Body &self, const Body &other, float3 &acceleration) {
    float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
    float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    float strength = other.mass * inverse * inverse * inverse;
    acceleration.x += dx * strength;
    acceleration.y += dy * strength;
    acceleration.z += dz * strength;
}

__global__ void nbody(const Body *bodies, float3 *accelerations, int n) {
    extern __shared__ Body tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Body self = bodies[min(i, n - 1)];
    float3 acceleration = {0, 0, 0};
    for (int start = 0; start < n; start += blockDim.x) {
        if (start + threadIdx.x < n)
            tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x && start + j < n; j++)
            attract(self, tile[j], acceleration);
        __syncthreads();
    }
    if (i < n)
        accelerations[i] = acceleration;
}

struct Nbody : Application {
    Array<Body> bodies;
    Array<float3> accelerations;

    explicit Nbody(int n) : bodies(n), accelerations(n) {
        for (Body &body : bodies)
            body = {(float)uniform(-5, 5), (float)uniform(-5, 5), (float)uniform(-5, 5), (float)uniform(0.5, 2)};
        bodies.upload();
    }
    void launch() override {
        nbody<<<blocks_for(bodies.size(), 128), 128, 128 * sizeof(Body)>>>(bodies.device, accelerations.allocate(),
                                                                           bodies.size());
    }
    void verify() override {
        accelerations.download();
        for (size_t i = 0; i < bodies.size(); i++) {
            float3 wanted = {0, 0, 0}, got = accelerations[i];
            for (const Body &other : bodies)
                attract(bodies[i], other, wanted);
            expect(got.x, wanted.x, 1e-3), expect(got.y, wanted.y, 1e-3), expect(got.z, wanted.z, 1e-3);
        }
    }
};
