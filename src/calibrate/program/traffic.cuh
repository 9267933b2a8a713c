/* The rates of L1, L2, DRAM and atomics, from as many warps as fit, all making one kind of access
 * in one pattern. */
#pragma once

#include "timing.cuh"

namespace traffic {

constexpr int BLOCK = 256, UNROLL = 8, DRAM_ACCESS_BYTES = 64;

/* The lanes of a request come in groups. Requests follow each other through the span, and wrap. */
struct pattern {
    unsigned lane_bytes, group_lanes, group_bytes;
    unsigned span_bytes;
    unsigned lanes = WARP;

    __host__ __device__ unsigned offset(unsigned lane) const {
        return lane / group_lanes * group_bytes + lane % group_lanes * lane_bytes;
    }
    __host__ __device__ unsigned request_bytes() const {
        return offset(lanes);
    }
};

__device__ inline unsigned fold(unsigned v) {
    return v;
}
__device__ inline unsigned fold(uint4 v) {
    return v.x ^ v.y ^ v.z ^ v.w;
}

/* The compiler may split a plain assignment of a vector. */
__device__ inline void put(uint4 *place, unsigned v) {
    asm volatile("st.global.v4.u32 [%0], {%1, %1, %1, %1};" ::"l"(place), "r"(v));
}
__device__ inline void put(unsigned *place, unsigned v) {
    *place = v;
}

template <class Word> struct load {
    __device__ static unsigned at(char *place) {
        return fold(__ldcg((Word *)place));
    }
};
template <class Word> struct store {
    __device__ static unsigned at(char *place) {
        return put((Word *)place, (size_t)place), 0;
    }
};
template <class Word> struct add {
    __device__ static unsigned at(char *place) {
        return atomicAdd((Word *)place, Word{3}), 0;
    }
};

template <class Access> __global__ void sweep(char *base, pattern way, unsigned step, int rounds) {
    unsigned thread = blockIdx.x * BLOCK + threadIdx.x, lane = thread % WARP, sum = 0;
    unsigned offset = (thread / WARP * way.request_bytes() + way.offset(lane)) % way.span_bytes;
    if (lane >= way.lanes)
        return;
#pragma unroll UNROLL
    for (int round = 0; round < rounds; round++) {
        sum ^= Access::at(base + offset);
        offset = min(offset + step, offset + step - way.span_bytes);
    }
    keep(sum);
}

static int resident_blocks() {
    return device.multiProcessorCount * (device.maxThreadsPerMultiProcessor / BLOCK);
}

/* Requests of warps in a cycle, over the GPU. */
template <class Access> double requests(pattern way, int rounds = 256) {
    int blocks = resident_blocks(), warps = blocks * BLOCK / WARP;
    unsigned step = (size_t)warps * way.request_bytes() % way.span_bytes;
    return (double)warps * rounds /
           gpu_cycles([&] { sweep<Access><<<blocks, BLOCK>>>(memory, way, step, rounds); });
}

template <class Access> __global__ void __launch_bounds__(FULL_BLOCK) alone(char *base, int count) {
    unsigned sum = 0;
    time_block([&] {
#pragma unroll UNROLL
        for (int i = threadIdx.x; i < count; i += FULL_BLOCK)
            sum ^= Access::at(base + i * sizeof(uint4));
        __threadfence();
    });
    keep(sum);
}

template <class Access> double one_sm_bytes() {
    size_t bytes = std::min<size_t>(8 * MIB, device.l2CacheSize / 2);
    return bytes /
           sm_cycles([&] { alone<Access><<<1, FULL_BLOCK>>>(memory, bytes / sizeof(uint4)); });
}

template <bool reads, bool writes> __global__ void stream(uint4 *to, const uint4 *from) {
    constexpr int EACH = reads && writes ? 1 : 2; /* so that starting blocks is never the limit */
    unsigned first = blockIdx.x * BLOCK * EACH + threadIdx.x;
    uint4 words[EACH] = {{first, ~first, first * first, first / 3}};
    for (int i = 0; reads && i < EACH; i++)
        words[i] = from[first + i * BLOCK];
    for (int i = 0; writes && i < EACH; i++)
        to[first + i * BLOCK] = words[0];
    if (!writes)
        keep(fold(words[0]) ^ fold(words[EACH - 1]));
}

template <bool reads, bool writes> double stream_rate() {
    uint4 *from = (uint4 *)memory, *to = (uint4 *)(memory + (reads ? memory_bytes / 2 : 0));
    int blocks = memory_bytes / (2 * BLOCK * sizeof(uint4));
    return memory_bytes / gpu_ns([&] { stream<reads, writes><<<blocks, BLOCK>>>(to, from); });
}

/* A different number below a power of two for each number below it. */
__device__ inline unsigned shuffled(unsigned i, unsigned count) {
    for (int round = 0; round < 3; round++) {
        i = i * 0x9e3779b1u & (count - 1);
        i ^= i >> 11;
    }
    return i;
}

__global__ void gather(char *base, unsigned count) {
    size_t place = shuffled(blockIdx.x * BLOCK + threadIdx.x, count);
    keep(*(unsigned *)(base + place * DRAM_ACCESS_BYTES));
}

static double scattered_rate() {
    unsigned count = memory_bytes / DRAM_ACCESS_BYTES;
    return memory_bytes / gpu_ns([&] { gather<<<count / BLOCK, BLOCK>>>(memory, count); });
}

static pattern whole_lines(unsigned span_bytes) {
    return {sizeof(uint4), LINE / sizeof(uint4), LINE, span_bytes};
}

/* Each group of lanes has a line to itself, and the groups take each of a line's sectors in turn.
 */
static pattern lone_sectors(unsigned lane_bytes, unsigned group_lanes, unsigned span_bytes) {
    return {lane_bytes, group_lanes, LINE + SECTOR, span_bytes};
}

/* Words that are all alike could be moved faster than real data. */
__global__ void scramble(unsigned *words) {
    unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    words[i] = shuffled(i, 0);
}

static void measure_l2() {
    constexpr int WIDE_SECTORS = WARP * sizeof(uint4) / SECTOR;
    unsigned span = device.l2CacheSize / 4 / KIB * KIB;

    report("l2_read_sectors", WIDE_SECTORS * requests<load<uint4>>(whole_lines(span)));
    report("l2_read_requests", WARP * requests<load<unsigned>>(lone_sectors(0, 1, span)));
    report("l2_write_sectors", WIDE_SECTORS * requests<store<uint4>>(whole_lines(span)));
    report("l2_write_requests", WIDE_SECTORS * requests<store<uint4>>(lone_sectors(16, 2, span)));
    report("l2_partial_writes", WARP * requests<store<unsigned>>(lone_sectors(0, 1, span)));
    report("atomic_sectors", LINE / SECTOR * requests<add<int>>({4, WARP, LINE, span}));
    report("atomic_address_cycles", 1 / requests<add<int>>({0, 1, 4, 4, 1}, 32));
    report("atomic_float_cycles", 1 / requests<add<float>>({0, 1, 4, 4, 1}, 32));
    report("atomic_line_cycles", 1 / (4 * requests<add<int>>({0, 1, SECTOR, LINE, 4}, 32)));
}

} // namespace traffic

static void measure_traffic() {
    using namespace traffic;
    scramble<<<memory_bytes / sizeof(unsigned) / BLOCK, BLOCK>>>((unsigned *)memory);
    /* On every architecture so far, L1 keeps up to 32 KiB that shared memory cannot take. */
    report("l1_bytes", (device.sharedMemPerMultiprocessor / (32 * KIB) + 1) * 32 * KIB);
    report("l1_fill_bytes", one_sm_bytes<load<uint4>>());
    report("dram_read_rate", stream_rate<true, false>());
    report("dram_copy_rate", stream_rate<true, true>());
    report("dram_scattered_rate", scattered_rate());
    measure_l2();
    report("l1_drain_bytes", one_sm_bytes<store<uint4>>());
    report("dram_write_rate", stream_rate<false, true>());
}
