// The fixed part of the programs that cooperating.py writes: the memory that a random kernel works
// on, and its launches in many shapes, after which one line gives a checksum of all that it wrote.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

typedef uint8_t u8;
typedef int8_t s8;
typedef uint16_t u16;
typedef int16_t s16;
typedef uint32_t u32;
typedef int32_t s32;
typedef unsigned long long u64;
typedef long long s64;
typedef float f32;
typedef double f64;

enum { ALL_THREADS = 4096, MOST_BLOCKS = 12, SLOTS = 4, REACH = 32768, TILE = 2304, COUNTERS = 64 };

struct Counters {
    u32 sum[COUNTERS], bits[COUNTERS], flips[COUNTERS], wraps[COUNTERS];
    s32 most[COUNTERS], least[COUNTERS];
    u64 wide_sum[COUNTERS];
    f32 float_sum[COUNTERS];
    f64 double_sum[COUNTERS];
};

struct Memory {
    const u8 *integers; // these three point to the middle of 2 * REACH items of 16 bytes
    const f32 *floats;
    const f64 *doubles;
    u8 *own_u8; // SLOTS of each for every thread
    s16 *own_s16;
    u32 *own_u32;
    u64 *own_u64;
    f32 *own_f32;
    f64 *own_f64;
    uint2 *own_uint2;
    uint4 *own_uint4;
    u64 *tiles; // TILE for every block
    Counters *counters;
    u64 *results;
};

__constant__ u32 constants[256];
__shared__ __align__(16) u64 shared_tile[TILE];
__shared__ u32 warp_cells[1024];
__shared__ Counters shared_counters;
extern __shared__ u32 own_shared[];

#define BEGIN                                                                                      \
    const s32 tx = threadIdx.x, ty = threadIdx.y, tz = threadIdx.z;                                \
    const s32 nx = blockDim.x, ny = blockDim.y, threads = nx * ny * blockDim.z;                    \
    const s32 linear = (tz * ny + ty) * nx + tx, lane = linear % 32, warp = linear / 32;           \
    const s32 block = blockIdx.y * gridDim.x + blockIdx.x, id = block * threads + linear;          \
    const s32 column = blockIdx.x * nx + tx, row = blockIdx.y * ny + ty;                           \
    u64 *const global_tile = m.tiles + block * TILE;                                               \
    u64 hash = 0;

#define CLEAR(array)                                                                               \
    _Pragma("unroll 1") for (u32 i = linear; i < sizeof array / 4; i += threads)((u32 *)&array)[i] = i % 5 * 0x1010101

#define ALL_LANES (threads - warp * 32 >= 32 ? ~0U : (1U << threads % 32) - 1)
#define OBSERVE(value) hash = hash * 1000003 + bits_of(value)
#define LEAVE return (void)(m.results[id] = hash)

// The bits of a NaN are not defined, and storing one is a finding.
template <class T> __device__ T tame(T value) { return isfinite(value) ? value : 1; }
template <class T> __device__ u64 bits_of(T value) { return value; }
__device__ u64 bits_of(f32 value) { return __float_as_uint(tame(value)); }
__device__ u64 bits_of(f64 value) { return __double_as_longlong(tame(value)); }

__device__ __noinline__ u32 recurse(u32 value, u32 depth) {
    return depth ? recurse(value * 3 + 1, depth - 1) * 5 ^ (value & 1 ? recurse(value >> 1, depth / 2) : 7) : value;
}

static Memory memory;
struct Output {
    void *device;
    size_t bytes;
};
static std::vector<Output> outputs;

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        printf("%s\n", cudaGetErrorName(error));
        exit(1);
    }
}

template <class T> static void make_input(const T *&middle, T (*item)(u32)) {
    std::vector<T> items(2 * REACH * 16 / sizeof(T));
    for (u32 i = 0; i < items.size(); i++)
        items[i] = item(i * i * 2654435761U + i * 40503);
    T *device;
    check(cudaMalloc(&device, items.size() * sizeof(T)));
    check(cudaMemcpy(device, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
    middle = device + items.size() / 2;
}

template <class T> static void make_output(T *&device, size_t count, bool cleared = true) {
    check(cudaMalloc(&device, count * sizeof(T)));
    check(cudaMemset(device, 0, (cleared ? count : count / 8) * sizeof(T)));
    outputs.push_back({device, count * sizeof(T)});
}

static void make_inputs() {
    make_input<u8>(memory.integers, [](u32 noise) { return (u8)(noise >> 24); });
    make_input<f32>(memory.floats, [](u32 noise) { return (s32)noise / 1e7f; });
    make_input<f64>(memory.doubles, [](u32 noise) { return (s32)noise / 1e7; });
    check(cudaMemcpyToSymbol(constants, memory.integers, sizeof constants, 0, cudaMemcpyDeviceToDevice));
}

static void make_outputs(bool cleared) {
    const size_t own = ALL_THREADS * SLOTS;
    make_output(memory.own_u8, own, cleared), make_output(memory.own_s16, own, cleared);
    make_output(memory.own_u32, own, cleared), make_output(memory.own_u64, own, cleared);
    make_output(memory.own_f32, own, cleared), make_output(memory.own_f64, own, cleared);
    make_output(memory.own_uint2, own), make_output(memory.own_uint4, own);
    make_output(memory.tiles, MOST_BLOCKS * TILE, cleared);
    make_output(memory.counters, 1), make_output(memory.results, ALL_THREADS);
}

static u64 mix_outputs(u64 checksum) {
    static u64 words[ALL_THREADS * SLOTS * 2];
    for (Output output : outputs) {
        check(cudaMemcpy(words, output.device, output.bytes, cudaMemcpyDeviceToHost));
        for (size_t i = 0; i < output.bytes / 8; i++)
            checksum = (checksum ^ checksum >> 29) * 0x9e3779b97f4a7c15 + words[i];
    }
    return checksum;
}

// Each kernel gets every other shape. A faulty one finds most of its outputs unwritten.
static void run(int number, void (*kernel)(Memory, u32, s32), bool faulty) {
    const dim3 shapes[] = {{1},     {7},      {32},      {33},       {5, 3, 2}, {48, 4},    {16, 16}, {64},
                           {64, 3}, {8, 8},   {8, 4, 5}, {1, 70},    {256},     {64, 2, 2}, {100},    {32, 1, 3},
                           {24, 5}, {128},    {4, 4, 4}, {32, 8},    {1000},    {32, 32}};
    const u32 arguments[] = {3, 32, 0x7ffffff0, 0xffffffe0, 100, 0x7fe0, 0};
    const s32 sizes[] = {200, 64, 37, 256, 5};
    static int launches;
    u64 checksum = 0;
    make_outputs(!faulty);
    for (size_t i = number % 2; i < sizeof shapes / sizeof *shapes; i += 2, launches++) {
        u32 threads = shapes[i].x * shapes[i].y * shapes[i].z;
        dim3 grid = threads > 512 ? dim3(2) : threads > 128 ? dim3(2, 2) : launches % 2 ? dim3(7) : dim3(4, 3);
        kernel<<<grid, shapes[i], threads * SLOTS * 4>>>(memory, arguments[launches % 7], sizes[launches % 5]);
        check(cudaGetLastError());
        checksum = mix_outputs(checksum);
    }
    printf("%08x\n", (u32)(checksum ^ checksum >> 32));
    for (; !outputs.empty(); outputs.pop_back())
        check(cudaFree(outputs.back().device));
}
