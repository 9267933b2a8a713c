/* The two clocks of the benchmarks. What happens inside one SM is timed by the SM's own cycle
 * counter. What takes the whole GPU is timed by events, less the time of an empty kernel. */
#pragma once

#include "harness.cuh"

constexpr int WARP = 32, FULL_BLOCK = 1024, SECTOR = 32, LINE = 128;
constexpr size_t KIB = 1 << 10, MIB = 1 << 20;

static double cycles_per_ns;
static char *memory; /* a power of two of bytes, many times L2 */
static size_t memory_bytes;

__device__ long long timed_cycles;
__device__ unsigned sink;

__device__ inline unsigned long long gpu_clock_ns() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Makes the compiler compute a value, at next to no cost. */
__device__ inline void keep(unsigned value) {
    if (value == 0x9e3779b9u)
        sink = value;
}

/* A warp may run on past one barrier as far as reading the clock, but not past two. */
__device__ inline long long clock_when_all_are_here() {
    __syncthreads();
    __syncthreads();
    return clock64();
}

/* Times the second of two passes of a block through `work`, when the caches hold its code. */
template <class Work> __device__ void time_block(Work work) {
    long long start = 0;
    timed_cycles = 0;
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
        start = clock_when_all_are_here();
        work();
    }
    atomicMax(&timed_cycles, clock_when_all_are_here() - start);
}

__global__ void empty() {}

__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

__global__ void count_cycles(unsigned long long ns) {
    long long start = clock64();
    for (unsigned long long first = gpu_clock_ns(); gpu_clock_ns() - first < ns;)
        continue;
    timed_cycles = clock64() - start;
}

static double last_cycles() {
    long long cycles;
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpyFromSymbol(&cycles, timed_cycles, sizeof cycles));
    return cycles;
}

/* What the kernel that `launch` starts leaves in timed_cycles. */
template <class Launch> static double sm_cycles(Launch launch) {
    return median([&] { return launch(), last_cycles(); });
}

/* A kernel holds the GPU while the work is queued, so that the host's speed plays no part. */
template <class Launch> static double event_ns(Launch launch, long long hold_cycles = 100000) {
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    double ns = median([&] {
        float ms;
        spin<<<1, 1>>>(hold_cycles);
        CHECK(cudaEventRecord(start));
        launch();
        CHECK(cudaGetLastError());
        CHECK(cudaEventRecord(end));
        CHECK(cudaEventSynchronize(end));
        CHECK(cudaEventElapsedTime(&ms, start, end));
        return 1e6 * ms;
    });
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(end));
    return ns;
}

template <class Launch> static double gpu_ns(Launch launch) {
    static double empty_ns = event_ns([] { empty<<<1, 1>>>(); });
    return positive(event_ns(launch) - empty_ns);
}

template <class Launch> static double gpu_cycles(Launch launch) {
    return gpu_ns(launch) * cycles_per_ns;
}

/* Also brings the GPU up to its working clock. */
static void prepare_timing() {
    constexpr unsigned long long NS = 30000000;
    size_t free_bytes, total_bytes;
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    for (memory_bytes = 1024 * MIB; memory_bytes > free_bytes / 2;)
        memory_bytes /= 2;
    if (memory_bytes < std::max(128 * MIB, 4 * (size_t)device.l2CacheSize)) {
        fprintf(stderr, "only %zu MiB of the GPU's memory are free\n", free_bytes / MIB);
        exit(1);
    }
    CHECK(cudaMalloc(&memory, memory_bytes));

    cycles_per_ns = sm_cycles([] { count_cycles<<<1, 1>>>(NS); }) / NS;
}
