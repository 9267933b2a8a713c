// Many launches, streams, buffers and kernels: many CASE. Each case checks itself.
#include <alloca.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/resource.h>
#include <utility>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d failed\n", __LINE__), exit(1)))
#define CHECK(call) REQUIRE((call) == cudaSuccess)

template <class T> static T *pinned(size_t count) {
    T *buffer;
    CHECK(cudaMallocHost(&buffer, count * sizeof(T)));
    return (T *)memset(buffer, 0, count * sizeof(T));
}

__global__ void answer(volatile int *flags, int awaited, int value) {
    while (flags[0] < awaited)
        continue;
    flags[1] = value;
}

// The host makes no call while it waits, and a kernel that was always brief comes to wait for it.
static void polled() {
    volatile int *flags = pinned<int>(2);
    for (int round = 1; round <= 300; round++) {
        answer<<<1, 1>>>(flags, 0, round);
        while (flags[1] != round)
            continue;
    }
    for (int round = 0; round < 200; round++) {
        answer<<<1, 1>>>(flags, 0, 0);
        CHECK(cudaDeviceSynchronize());
    }
    for (int round = 1; round <= 100; round++)
        answer<<<1, 1>>>(flags, 1, round);
    REQUIRE(cudaStreamQuery(0) == cudaErrorNotReady);
    flags[0] = 1;
    while (flags[1] != 100)
        continue;
    CHECK(cudaFreeHost((void *)flags));
}

__global__ void append(int *list, int value) { list[++list[0]] = value; }

// All the streams wait at once, and are destroyed before they have run.
static void chained() {
    const int count = 1000;
    volatile int *flags = pinned<int>(2);
    int *list = pinned<int>(count + 1);
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    for (int i = 0; i < count; i++) {
        cudaStream_t stream;
        CHECK(cudaStreamCreateWithFlags(&stream, i % 2 ? cudaStreamNonBlocking : cudaStreamDefault));
        if (!i)
            answer<<<1, 1, 0, stream>>>(flags, 1, 0);
        CHECK(cudaStreamWaitEvent(stream, event));
        append<<<1, 1, 0, stream>>>(list, i);
        CHECK(cudaEventRecord(event, stream));
        CHECK(cudaStreamDestroy(stream));
    }
    flags[0] = 1;
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < count; i++)
        REQUIRE(list[i + 1] == i);
}

__global__ void touch(char *bytes, size_t stride) { bytes[(blockIdx.x * 256 + threadIdx.x) * stride]++; }

static void sparse() {
    for (size_t size : {40ULL << 30, 200ULL << 20, 200ULL << 20, 200ULL << 20}) {
        char *bytes, last;
        CHECK(cudaMalloc(&bytes, size));
        CHECK(cudaMemset(bytes, 0, size));
        touch<<<4, 256>>>(bytes, size / 1024);
        CHECK(cudaMemcpy(&last, bytes + size / 1024 * 1023, 1, cudaMemcpyDeviceToHost));
        REQUIRE(last == 1);
    }
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss >> 10);
}

__attribute__((noinline)) static void leak() {
    void *buffer;
    CHECK(cudaMalloc(&buffer, 1));
    asm volatile("");
}

__attribute__((noinline)) static void padded(size_t size, void (*next)(size_t), size_t rest) {
    asm volatile("" ::"r"(alloca(size)));
    next(rest);
    asm volatile("");
}

// The calls are made at one depth, by the same code, and only the frames between lie elsewhere.
static void stacks() {
    for (size_t round = 0; round < 12; round++) {
        size_t outer = 256 << round % 3;
        padded(outer, [](size_t rest) { padded(rest, [](size_t) { leak(); }, 0); }, 2048 - outer);
    }
}

template <int N> __global__ void hoard(float *values) {
    __shared__ float tile[N];
    float kept[N];
    for (int i = 0; i < N; i++)
        tile[i] = kept[i] = values[i * 32 + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < N; i++)
        values[i * 32 + threadIdx.x] = kept[N - 1 - i] * tile[(i + threadIdx.x) % N];
}

template <int... N> static void print_registers(std::integer_sequence<int, N...>) {
    for (auto kernel : {hoard<60 + N>...}) {
        cudaFuncAttributes attributes;
        CHECK(cudaFuncGetAttributes(&attributes, kernel));
        printf("%d %zu\n", attributes.numRegs, attributes.sharedSizeBytes);
    }
}

static void registers() { print_registers(std::make_integer_sequence<int, 8>()); }

int main(int, char **argv) {
    const std::pair<const char *, void (*)()> cases[] = {
        {"polled", polled}, {"chained", chained}, {"sparse", sparse}, {"stacks", stacks}, {"registers", registers}};
    for (auto [name, run] : cases)
        if (!strcmp(argv[1], name))
            return run(), 0;
    return 2;
}
