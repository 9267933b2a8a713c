/* The latencies of memory, from a warp that follows a ring in which each word gives the place of
 * the next; the sizes of caches; and the constant cache. */
#pragma once

#include "timing.cuh"

namespace latencies {

constexpr int UNROLL = 32, CONSTANT_WORDS = 16 * KIB, CONSTANT_LINE = 64;

enum path { THROUGH_L1, PAST_L1, ATOMIC };

__global__ void link(char *base, size_t count, size_t steps, size_t stride) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        *(char **)(base + i * stride) = base + (i - i % steps + (i + 1) % steps) * stride;
}

__global__ void read_all(const uint4 *from) {
    keep(__ldcg(from + blockIdx.x * blockDim.x + threadIdx.x).x);
}

/* Times the last pass. */
template <path way>
__global__ void chase(char *at, size_t lane_bytes, int steps, int passes, size_t zero) {
    long long start = 0;
    at += threadIdx.x * lane_bytes;
#pragma unroll 1
    for (int pass = 0; pass < passes; pass++) {
        start = clock64();
#pragma unroll UNROLL
        for (int step = 0; step < steps; step++)
            if (way == THROUGH_L1)
                asm volatile("ld.global.ca.u64 %0, [%0];" : "+l"(at));
            else if (way == PAST_L1)
                asm volatile("ld.global.cg.u64 %0, [%0];" : "+l"(at));
            else
                asm volatile("atom.global.or.b64 %0, [%0], %1;" : "+l"(at) : "l"(zero));
    }
    keep((size_t)at);
    timed_cycles = clock64() - start;
}

static void evict_l2() {
    read_all<<<memory_bytes / 2 / sizeof(uint4) / 256, 256>>>((uint4 *)(memory + memory_bytes / 2));
}

/* Of one step. Each lane has a ring of its own. A single pass finds L2 empty. */
template <path way> double ring_cycles(int steps, size_t stride, int passes, int lanes = 1) {
    int count = steps * lanes;
    double cycles = sm_cycles([&] {
        link<<<count / 256 + 1, 256>>>(memory, count, steps, stride);
        if (passes == 1)
            evict_l2();
        chase<way><<<1, lanes>>>(memory, steps * stride, steps, passes, 0);
    });
    return cycles / steps;
}

__global__ void fence(volatile unsigned *word, int rounds) {
    time_block([&] {
        for (int round = 0; round < rounds; round++) {
            word[round * LINE] = round;
            __threadfence();
        }
    });
}

__constant__ unsigned table[CONSTANT_WORDS];

__device__ inline unsigned constant_at(unsigned offset) {
    return *(const unsigned *)((const char *)table + offset);
}

/* Each lane has a ring of its own. */
__global__ void __launch_bounds__(FULL_BLOCK)
    chase_constants(unsigned lane_bytes, unsigned warp_bytes, int steps) {
    unsigned at = threadIdx.x % WARP * lane_bytes + threadIdx.x / WARP * warp_bytes;
    time_block([&] {
#pragma unroll UNROLL
        for (int step = 0; step < steps; step++)
            at = constant_at(at);
    });
    keep(at);
}

/* For each load of any warp. The warps are spread evenly round the ring. */
static double constant_cycles(unsigned ring_bytes, int warps = 1, unsigned lane_bytes = 0) {
    constexpr int STEPS = 1024;
    std::vector<unsigned> words(CONSTANT_WORDS);
    for (unsigned i = 0; i < CONSTANT_WORDS; i++)
        words[i] = (4 * i + CONSTANT_LINE) % ring_bytes;
    CHECK(cudaMemcpyToSymbol(table, words.data(), sizeof table));
    unsigned warp_bytes = ring_bytes / warps / 4 * 4;
    double cycles =
        sm_cycles([&] { chase_constants<<<1, warps * WARP>>>(lane_bytes, warp_bytes, STEPS); });
    return cycles / STEPS / warps;
}

/* The compiler can see that all lanes share the index, so it uses the warp's uniform unit. */
__global__ void sum_constants(unsigned mask, int steps) {
    float sum = threadIdx.x;
    time_block([&] {
#pragma unroll 4
        for (int step = 0; step < steps; step++)
            sum += __uint_as_float(constant_at(4 * step & mask));
    });
    keep(sum);
}

/* That unit has a cache of a few lines. The SM's schedulers can each wait for a miss at once. */
static double uniform_miss_cycles() {
    constexpr int LINES = 1024, STEPS = LINES * CONSTANT_LINE / 4, SCHEDULERS = 4;
    auto cycles = [](unsigned table_bytes) {
        return sm_cycles([&] { sum_constants<<<1, WARP>>>(table_bytes - 4, STEPS); });
    };
    return positive(cycles(KIB) - cycles(CONSTANT_LINE)) / LINES / SCHEDULERS;
}

/* Each warp waits for one line at a time. */
__global__ void __launch_bounds__(FULL_BLOCK)
    walk_lines(char *base, unsigned lines, unsigned zero) {
    unsigned word = 0;
    time_block([&] {
        for (unsigned line = threadIdx.x / WARP; line < lines; line += FULL_BLOCK / WARP)
            word = __ldcg((unsigned *)(base + (size_t)line * LINE + (word & zero)));
    });
    keep(word);
}

/* The largest working set of which a quarter misses at most. Where L2 has two halves, an SM's own
 * half keeps a copy of all that it reads, so one SM finds the same limit as all of them. */
static double usable_l2_bytes() {
    auto line_cycles = [](size_t bytes) {
        walk_lines<<<1, FULL_BLOCK>>>(memory, bytes / LINE, 0);
        return last_cycles() / (bytes / LINE);
    };
    size_t step = device.l2CacheSize / 32, bytes = 8 * step;
    double limit = 0.75 * line_cycles(bytes) + 0.25 * line_cycles(64 * step);
    while (bytes < 32 * step && median([&] { return line_cycles(bytes + step); }, 3) < limit)
        bytes += step;
    return bytes;
}

static void measure_constants() {
    constexpr unsigned SMALL = 512, LARGE = 16 * KIB;
    double hit = report("constant_cycles", constant_cycles(SMALL));
    double miss = report("constant_miss_cycles", constant_cycles(LARGE));
    unsigned bytes = SMALL;
    while (bytes < LARGE && constant_cycles(bytes + SMALL) < (hit + miss) / 2)
        bytes += SMALL;
    report("constant_bytes", bytes);
    report("constant_address_cycles", constant_cycles(SMALL, 32, 4) / WARP);
    report("constant_fill_cycles", constant_cycles(sizeof table, 32));
    report("constant_uniform_cycles", uniform_miss_cycles());
}

} // namespace latencies

static void measure_latencies() {
    using namespace latencies;
    constexpr int FENCES = 256;
    constexpr size_t SPREAD = 3 * LINE; /* meets every slice of L2 */
    report("l1_cycles", ring_cycles<THROUGH_L1>(1024, sizeof(char *), 2));
    constexpr int DOUBLINGS = 4, LANES = 1 << DOUBLINGS;
    double l2 = report("l2_cycles", ring_cycles<PAST_L1>(2048, SPREAD, 2));
    double dram = report("dram_cycles", ring_cycles<PAST_L1>(2048, 11 * SPREAD, 1));
    report("l2_spread_cycles",
           positive(ring_cycles<PAST_L1>(256, SPREAD, 2, LANES) - l2) / DOUBLINGS);
    report("dram_spread_cycles",
           positive(ring_cycles<PAST_L1>(512, 11 * SPREAD, 1, LANES) - dram) / DOUBLINGS);
    report("l2_usable_bytes", usable_l2_bytes());
    report("atomic_cycles", ring_cycles<ATOMIC>(2048, SPREAD, 2));
    report("fence_cycles", sm_cycles([] { fence<<<1, 1>>>((unsigned *)memory, FENCES); }) / FENCES);
    measure_constants();
}
