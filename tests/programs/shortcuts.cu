// Near misses of the checkers' shortcuts. It prints the kernels that must be blamed.
#include <cstdio>
#include <map>
#include <random>
#include <set>
#include <utility>

enum { ITEMS = 1 << 14, PITCH = 64, PAIRS = 96 };
static int *data, *out;

struct Layout {
    int base, x, y, block;
    __host__ __device__ int at(int tx, int ty, int b) const { return base + x * tx + y * ty + block * b; }
};

// A load and a store with random affine places. The host finds out whether they race.
template <int ID, class T> __global__ void pair(T *items, Layout from, Layout to) {
    int x = threadIdx.x, y = threadIdx.y, b = blockIdx.x;
    items[to.at(x, y, b)] = items[from.at(x, y, b)] + 1 + x + 32 * y + 256 * b;
}

template <int ID> static void try_pair() {
    using T = std::conditional_t<ID % 3 == 0, long long, std::conditional_t<ID % 3 == 1, int, short>>;
    std::mt19937 random(ID);
    auto any = [&](std::initializer_list<int> choices) { return choices.begin()[random() % choices.size()]; };
    int nx = any({5, 8, 16, 32}), ny = any({1, 3, 4}), blocks = sizeof(T) < 4 ? 1 : any({1, 2});
    Layout to = {ITEMS / 2 + any({0, 3}), any({1, 1, 1, -1, 2}), any({PITCH, PITCH, -PITCH, nx, nx - 1}),
                 any({4 * PITCH, 4 * PITCH, nx, nx - 1})};
    Layout from = {to.base + any({0, -1, nx - 1, nx, -nx, 1 - nx, ny * PITCH, (ny - 1) * PITCH, PITCH - 1}),
                   any({to.x, to.x, 0}), any({to.y, to.y, 0}), to.block};
    std::map<int, std::set<int>> users;
    std::set<int> stored;
    for (int t = 0; t < nx * ny * blocks; t++) {
        int x = t % nx, y = t / nx % ny, b = t / nx / ny;
        users[from.at(x, y, b)].insert(t), users[to.at(x, y, b)].insert(t), stored.insert(to.at(x, y, b));
    }
    bool races = false;
    for (int place : stored)
        races |= users[place].size() > 1;
    if (races)
        printf("pair<%d\n", ID);
    cudaMemset(data, 0, ITEMS * sizeof(T));
    pair<ID><<<blocks, dim3(nx, ny)>>>((T *)data, from, to);
}

template <int... ID> static void try_pairs(std::integer_sequence<int, ID...>) {
    (try_pair<ID>(), ...);
}

// A faulty instance goes wrong only in its last block, when the others have taught the checkers.
#define GOES_WRONG (FAULTY && blockIdx.x == gridDim.x - 1)

template <bool FAULTY> __global__ void swaps(int *data, int *out) {
    __shared__ int keys[64];
    unsigned t = threadIdx.x, partner = t ^ (data[t] + 1);
    keys[t] = (t + blockIdx.x) * 37 % 11;
    __syncthreads();
    if (partner > t || (GOES_WRONG && t == 33)) {
        int mine = keys[t], theirs = keys[partner];
        if (mine != theirs)
            keys[t] = theirs, keys[partner] = mine;
    }
    __syncthreads();
    out[blockIdx.x * 64 + t] = keys[t];
}

template <bool FAULTY> __global__ void counted_and_read(int *data, int *out) {
    atomicAdd(&data[threadIdx.x], 1);
    if (GOES_WRONG)
        out[threadIdx.x] = data[63 - threadIdx.x];
}

template <bool FAULTY> __global__ void halo(int *data, int *out) {
    __shared__ int tile[70];
    unsigned t = threadIdx.x;
    tile[t + 1] = data[t];
    if (t == 0 && !GOES_WRONG)
        tile[0] = 1;
    __syncthreads();
    out[blockIdx.x * 64 + t] = tile[t] + tile[t + 1];
}

template <bool FAULTY> __global__ void tile_in_loop(int *data, int *out) {
    __shared__ int tile[64];
    int sum = 0;
    if (threadIdx.x < 63 || !GOES_WRONG)
        tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
#pragma unroll 1
    for (unsigned i = 0; i < blockDim.x; i++)
        sum += tile[i];
    out[blockIdx.x * 64 + threadIdx.x] = sum;
}

template <bool FAULTY> __global__ void bytes_after_words(int *data, int *out) {
    int *mine = out + blockIdx.x * 128, t = threadIdx.x + data[threadIdx.x];
    mine[t] = t;
    ((char *)(mine + 64))[t] = t;
    if (GOES_WRONG)
        ((char *)mine)[4 * (63 - t) + 1] = 1;
}

template <bool FAULTY> __global__ void same_places_each_round(int *, int *out) {
#pragma unroll 1
    for (int round = 0; round < 8; round++)
        __stcg(out + (GOES_WRONG && round == 7 ? 0 : blockIdx.x * 64) + threadIdx.x, round + blockIdx.x);
}

#define BOTH(kernel)                                                                               \
    cudaMemset(data, 0, ITEMS);                                                                    \
    kernel<false><<<8, 64>>>(data, out);                                                           \
    kernel<true><<<8, 64>>>(data, out);                                                            \
    puts(#kernel "<true")

int main() {
    cudaMalloc(&data, ITEMS * sizeof(long long));
    cudaMalloc(&out, ITEMS);
    try_pairs(std::make_integer_sequence<int, PAIRS>());
    BOTH(swaps);
    BOTH(counted_and_read);
    BOTH(halo);
    BOTH(tile_in_loop);
    BOTH(bytes_after_words);
    BOTH(same_places_each_round);
    return cudaDeviceSynchronize();
}
