/* The units of an SM. An operation is a step from a value to the next. One warp with one chain of
 * steps gives its latency, and a full block with four chains in each thread gives its rate. */
#pragma once

#include "timing.cuh"

namespace units {

constexpr int STEPS = 256, ROUNDS = 32, CHAINS = 4;

/* `zero` and the seed are zeros that the compiler cannot know. */
template <class Operation, int chains>
__global__ void __launch_bounds__(FULL_BLOCK) run(Operation operation, unsigned zero, int rounds) {
    typename Operation::value values[chains];
    for (int i = 0; i < chains; i++)
        values[i] = operation.start((threadIdx.x + i + 1) * zero);
    time_block([&] {
#pragma unroll 1
        for (int round = 0; round < rounds; round++)
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                operation.step(values[step % chains], zero);
    });
    for (int i = 0; i < chains; i++)
        keep(*(unsigned *)&values[i]);
}

template <class Operation> double latency(Operation operation = {}) {
    return sm_cycles([&] { run<Operation, 1><<<1, WARP>>>(operation, 0, ROUNDS); }) /
           (STEPS * ROUNDS);
}

template <class Operation> double lanes(Operation operation = {}) {
    return (double)FULL_BLOCK * STEPS * ROUNDS /
           sm_cycles([&] { run<Operation, CHAINS><<<1, FULL_BLOCK>>>(operation, 0, ROUNDS); });
}

template <class Value> struct on {
    using value = Value;
    __device__ Value start(unsigned seed) {
        return (Value)seed;
    }
};

#define OPERATION(name, Value, ...)                                                                \
    struct name : units::on<Value> {                                                               \
        __device__ void step(Value &x, [[maybe_unused]] unsigned zero) {                           \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

OPERATION(fp32, float, x = fmaf(x, x, 0.25f));
OPERATION(fp64, double, x = fma(x, x, 0.25));
OPERATION(shift, unsigned, x = __funnelshift_l(x, zero, x));
OPERATION(multiply, unsigned, x = x * x + zero);
OPERATION(fp16, unsigned, asm volatile("fma.rn.f16x2 %0, %0, %0, %0;" : "+r"(x)));
OPERATION(special, float, asm volatile("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)));
OPERATION(shuffle, unsigned, x = __shfl_xor_sync(~0u, x, 1));
/* Rounding towards zero keeps the two conversions from cancelling. */
OPERATION(convert_twice, float,
          asm volatile("{.reg .f64 d; cvt.f64.f32 d, %0; cvt.rz.f32.f64 %0, d;}"
                       : "+f"(x)));
OPERATION(compare_and_fp32, float,
          asm volatile("{.reg .pred p; setp.lt.f32 p, %0, 2.0; @p fma.rn.f32 %0, %0, %0, 0.25;}"
                       : "+f"(x)));

/* 16x8x16, which Turing does in two halves. */
struct tensor {
    using value = float4;
    static constexpr double FLOPS = 2 * 16 * 8 * 16;
    __device__ float4 start(unsigned seed) {
        return make_float4(seed, seed, seed, seed);
    }
    __device__ void step(float4 &c, unsigned zero) {
#if __CUDA_ARCH__ >= 800
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                     "{%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                     : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
                     : "r"(zero));
#else
        for (int half = 0; half < 2; half++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                         "{%4, %4}, {%4}, {%0, %1, %2, %3};"
                         : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
                         : "r"(zero));
#endif
    }
};

/* A word of shared memory for each lane, which holds its own address. */
struct on_shared : on<unsigned> {
    __device__ unsigned start(unsigned seed) {
        __shared__ unsigned words[FULL_BLOCK];
        return words[threadIdx.x] = __cvta_generic_to_shared(&words[threadIdx.x]) + seed;
    }
};

struct shared_load : on_shared {
    __device__ void step(unsigned &x, unsigned) {
        asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(x));
    }
};

struct shared_atomic : on_shared {
    __device__ void step(unsigned &x, unsigned zero) {
        asm volatile("atom.shared.add.u32 %0, [%0], %1;" : "+r"(x) : "r"(zero));
    }
};

/* Of a texture of zeros. */
struct fetch : on<unsigned> {
    cudaTextureObject_t texture;
    __device__ void step(unsigned &x, unsigned) {
        x = tex1Dfetch<unsigned>(texture, x);
    }
};

static void measure_texture() {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {memory, cudaCreateChannelDesc<unsigned>(), KIB};
    cudaTextureDesc sampling = {};
    fetch operation;
    CHECK(cudaMemset(memory, 0, KIB));
    CHECK(cudaCreateTextureObject(&operation.texture, &resource, &sampling, nullptr));
    report("texture_lanes", lanes(operation));
    report("texture_cycles", latency(operation));
    CHECK(cudaDestroyTextureObject(operation.texture));
}

} // namespace units

static void measure_units() {
    using namespace units;
    report("fp32_lanes", lanes<fp32>());
    report("alu_lanes", lanes<shift>());
    report("multiply_lanes", lanes<multiply>());
    report("fp16_lanes", lanes<fp16>());
    report("fp64_lanes", lanes<fp64>());
    report("special_lanes", lanes<special>());
    report("convert_lanes", 2 * lanes<convert_twice>());
    report("load_store_lanes", lanes<shared_load>());
    report("tensor_flops", lanes<tensor>() / WARP * tensor::FLOPS);
    double alu_cycles = report("alu_cycles", latency<fp32>());
    report("compare_cycles", positive(latency<compare_and_fp32>() - alu_cycles));
    report("fp64_cycles", latency<fp64>());
    report("special_cycles", latency<special>());
    report("tensor_cycles", latency<tensor>());
    report("shuffle_cycles", latency<shuffle>());
    report("shared_cycles", latency<shared_load>());
    report("shared_atomic_cycles", latency<shared_atomic>());
    report("shared_atomic_wavefront_cycles", WARP / lanes<shared_atomic>());
    measure_texture();
}
