/* What branches and barriers add to a warp's time, and what it takes to start
 * blocks and kernels. */
#pragma once

#include "units.cuh"

namespace control {

constexpr int ROUNDS = 1024, BODY = 16;

/* The body is long enough to hide the loop's own counting and comparison. */
__device__ inline void repeat_body(float &x, int rounds) {
#pragma unroll 1
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int step = 0; step < BODY; step++)
            x = fmaf(x, x, 0.25f);
}

__global__ void loop(float x, int rounds) {
    x *= threadIdx.x;
    time_block([&] { repeat_body(x, rounds); });
    keep(x);
}

/* The arm is a loop, so that it stays behind a branch. */
__global__ void branch(float x, unsigned lanes_inside, int rounds, int inner_rounds) {
    x *= threadIdx.x;
    time_block([&] {
#pragma unroll 1
        for (int round = 0; round < rounds; round++) {
            if ((threadIdx.x + round) % WARP < lanes_inside)
                repeat_body(x, inner_rounds);
            x *= 0.5f;
        }
    });
    keep(x);
}

__global__ void __launch_bounds__(FULL_BLOCK) barriers(int rounds) {
    time_block([&] {
#pragma unroll BODY
        for (int round = 0; round < rounds; round++)
            __syncthreads();
    });
}

static double branch_cycles(unsigned lanes_inside) {
    return sm_cycles([&] { branch<<<1, WARP>>>(0, lanes_inside, ROUNDS, 1); }) / ROUNDS;
}

static double barrier_cycles(int warps) {
    return sm_cycles([&] { barriers<<<1, warps * WARP>>>(ROUNDS); }) / ROUNDS;
}

/* Like most blocks, it reads parameters, works out an index and ends with a store. */
__global__ void __launch_bounds__(FULL_BLOCK) wait_and_store(unsigned *words, unsigned cycles) {
    for (unsigned start = clock(); (unsigned)clock() - start < cycles;)
        continue;
    words[(blockIdx.x * blockDim.x + threadIdx.x) % (64 * KIB)] = 1;
}

/* Of blocks that take so much shared memory that an SM holds one at a time. */
static double turn_cycles(int warps) {
    constexpr int TURNS = 128, WAIT_CYCLES = 2000;
    int shared_bytes = device.sharedMemPerBlockOptin, blocks = TURNS * device.multiProcessorCount;
    CHECK(cudaFuncSetAttribute(wait_and_store, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               shared_bytes));
    double cycles = gpu_cycles([&] {
        wait_and_store<<<blocks, warps * WARP, shared_bytes>>>((unsigned *)memory, WAIT_CYCLES);
    });
    return positive(cycles / TURNS - WAIT_CYCLES);
}

/* In a graph, kernels follow each other at the pace of the durations that a profiler reports. */
static double chained_kernel_ns() {
    constexpr int KERNELS = 256;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < KERNELS; i++)
        empty<<<1, WARP, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    double ns = gpu_ns([&] { CHECK(cudaGraphLaunch(executable, 0)); });
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
    return ns / KERNELS;
}

} // namespace control

static void measure_control() {
    using namespace control;
    double body_cycles = BODY * units::latency<units::fp32>();
    double round_cycles = sm_cycles([] { loop<<<1, WARP>>>(0, ROUNDS); }) / ROUNDS;
    report("branch_cycles", positive(round_cycles - body_cycles));
    report("diverge_cycles", positive(branch_cycles(WARP / 2) - branch_cycles(WARP)));
    double one_warp = report("barrier_cycles", barrier_cycles(1));
    report("barrier_warp_cycles", positive(barrier_cycles(32) - one_warp) / 31);

    constexpr int BLOCKS = 1 << 18;
    report("kernel_ns", chained_kernel_ns());
    report("block_ns", gpu_ns([] { empty<<<BLOCKS, WARP>>>(); }) / BLOCKS);
    double turn = report("block_turn_cycles", turn_cycles(1));
    report("warp_start_cycles", positive(turn_cycles(32) - turn) / 31);
}
