// Photons that scatter through a slab until they leave it or are absorbed: a generator a thread,
// walks of very uneven length, float maths functions, and blocks of 64.
#include "application.cuh"

enum { REFLECTED, TRANSMITTED, ABSORBED, FATES };
constexpr int PHOTONS_PER_THREAD = 8;

struct Generator {
    unsigned long long state;
    __host__ __device__ float next() {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        unsigned mixed = (unsigned)(((state >> 18) ^ state) >> 27);
        return ((mixed >> 8) + 1) * (1.0f / 16777216);
    }
};

__host__ __device__ int follow_photon(Generator &generator) {
    float depth = 0, direction = 1;
    while (true) {
        depth -= direction * logf(generator.next());
        if (depth < 0)
            return REFLECTED;
        if (depth > 4)
            return TRANSMITTED;
        if (generator.next() < 0.05f)
            return ABSORBED;
        direction = cosf(3.14159265f * generator.next());
    }
}

__global__ void monte_carlo(unsigned *fates, int n) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= n)
        return;
    Generator generator = {id * 0x9E3779B97F4A7C15ULL};
    unsigned counts[FATES] = {};
    for (int i = 0; i < PHOTONS_PER_THREAD; i++)
        counts[follow_photon(generator)]++;
    for (int fate = 0; fate < FATES; fate++)
        atomicAdd(&fates[fate], counts[fate]);
}

struct MonteCarlo : Application {
    int n;
    Array<unsigned> fates;

    explicit MonteCarlo(int n) : n(n), fates(FATES) {}
    void launch() override { monte_carlo<<<blocks_for(n, 64), 64>>>(fates.zero(), n); }
    void verify() override {
        unsigned wanted[FATES] = {};
        for (int id = 0; id < n; id++) {
            Generator generator = {id * 0x9E3779B97F4A7C15ULL};
            for (int i = 0; i < PHOTONS_PER_THREAD; i++)
                wanted[follow_photon(generator)]++;
        }
        fates.download();
        for (int fate = 0; fate < FATES; fate++)
            expect(fates[fate], wanted[fate], 1e-3);
    }
};
