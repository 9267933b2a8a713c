// Programs whose cost lies in the number of their calls or the size of their data: host CASE COUNT.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#define CHECK(call) check(call, __LINE__)
#define REPEAT(i, count) for (size_t i = 0; i < (count); i++)

static void check(cudaError_t error, int line) {
    if (error != cudaSuccess) {
        fprintf(stderr, "line %d: %s\n", line, cudaGetErrorString(error));
        exit(1);
    }
}

__global__ void empty() {}

__global__ void axpy(float a, const float *x, float *y, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}

__global__ void fill(float *y, size_t n, size_t stride) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i * stride] = i;
}

__global__ void dot(const float *x, const float *y, float *sum) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float part = x[i] * y[i];
    for (int lanes = 16; lanes; lanes /= 2)
        part += __shfl_down_sync(~0u, part, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(sum, part);
}

template <int K> __global__ void scale(float *y) { y[blockIdx.x * blockDim.x + threadIdx.x] *= K; }

__global__ void greet() { printf("%d %d\n", blockIdx.x, threadIdx.x); }

__global__ void churn_heap() {
    int *volatile block = (int *)malloc(16);
    free(block);
}

static float *zeros(size_t count) {
    float *buffer;
    CHECK(cudaMalloc(&buffer, count * sizeof(float)));
    CHECK(cudaMemset(buffer, 0, count * sizeof(float)));
    return buffer;
}

static void queued(size_t count) { REPEAT(i, count) empty<<<1, 32>>>(); }

static void synchronised(size_t count) {
    REPEAT(i, count) {
        empty<<<1, 32>>>();
        CHECK(cudaDeviceSynchronize());
    }
}

static void tiny(size_t count) {
    float *x = zeros(1024), *y = zeros(1024);
    REPEAT(i, count) {
        axpy<<<1 + i % 4, 128>>>(i, x, y, 500);
        CHECK(cudaGetLastError());
    }
}

// Each round has two launches, a fill, an event and a copy that waits.
static void solver(size_t count) {
    float *x = zeros(512), *y = zeros(512), *sum = zeros(1), residual = 0;
    cudaEvent_t done;
    CHECK(cudaEventCreate(&done));
    REPEAT(i, count / 2) {
        CHECK(cudaMemset(sum, 0, sizeof(float)));
        axpy<<<4, 128>>>(residual + i, x, y, 512);
        dot<<<4, 128>>>(x, y, sum);
        CHECK(cudaGetLastError());
        CHECK(cudaEventRecord(done));
        CHECK(cudaMemcpy(&residual, sum, sizeof residual, cudaMemcpyDeviceToHost));
    }
}

template <int... K> static void take_turns(size_t count, std::integer_sequence<int, K...>) {
    void (*const kernels[])(float *) = {scale<K + 2>...};
    float *y = zeros(512);
    REPEAT(i, count) kernels[i % sizeof...(K)]<<<2, 256>>>(y);
}

static void mixed(size_t count) { take_turns(count, std::make_integer_sequence<int, 40>()); }

static void threads(size_t count) {
    std::vector<std::thread> all;
    REPEAT(i, 8) all.emplace_back(queued, count / 8);
    for (auto &thread : all)
        thread.join();
}

static void shapes(size_t count) {
    float *x = zeros(64), *y = zeros(64);
    REPEAT(i, count) axpy<<<1, 1 + i % 64, i / 64>>>(2, x, y, 64);
}

static void streams(size_t count) {
    std::vector<cudaStream_t> all(count);
    float *x = zeros(32), *y = zeros(32 * count);
    for (auto &stream : all)
        CHECK(cudaStreamCreate(&stream));
    REPEAT(i, count) axpy<<<1, 32, 0, all[i]>>>(2, x, y + 32 * i, 32);
    REPEAT(i, count) {
        empty<<<1, 32, 0, all[i]>>>();
        CHECK(cudaDeviceSynchronize());
    }
    for (auto stream : all)
        CHECK(cudaStreamDestroy(stream));
}

// Each stream waits for the one before it.
static void events(size_t count) {
    std::vector<cudaStream_t> all(count);
    std::vector<cudaEvent_t> ends(count);
    float *x = zeros(4096), *y = zeros(4096);
    REPEAT(i, count) {
        CHECK(cudaStreamCreate(&all[i]));
        CHECK(cudaEventCreate(&ends[i]));
        if (i)
            CHECK(cudaStreamWaitEvent(all[i], ends[i - 1]));
        axpy<<<16, 256, 0, all[i]>>>(2, x, y, 4096);
        CHECK(cudaEventRecord(ends[i], all[i]));
    }
    REPEAT(i, count) {
        CHECK(cudaEventDestroy(ends[i]));
        CHECK(cudaStreamDestroy(all[i]));
    }
}

static void launch_graph(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    REPEAT(i, 3) CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

static void captured(size_t count) {
    cudaStream_t stream;
    cudaGraph_t graph;
    float *x = zeros(32), *y = zeros(32);
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    REPEAT(i, count) axpy<<<1, 32, 0, stream>>>(i, x, y, 32);
    CHECK(cudaStreamEndCapture(stream, &graph));
    launch_graph(graph);
}

// One node leads to all the others, and they all lead to a last one.
static void fanned(size_t count) {
    cudaGraph_t graph;
    cudaGraphNode_t first, last;
    std::vector<cudaGraphNode_t> nodes(count);
    cudaKernelNodeParams kernel = {(void *)empty, 1, 32};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
    for (auto &node : nodes)
        CHECK(cudaGraphAddKernelNode(&node, graph, &first, 1, &kernel));
    CHECK(cudaGraphAddEmptyNode(&last, graph, nodes.data(), count));
    launch_graph(graph);
}

static void copies(size_t count) {
    std::vector<float> host(count);
    float *device = zeros(count);
    REPEAT(i, count) CHECK(cudaMemcpy(device + i, &host[i], sizeof(float), cudaMemcpyHostToDevice));
    REPEAT(i, count) CHECK(cudaMemcpy(&host[i], device + i, sizeof(float), cudaMemcpyDeviceToHost));
}

// All are live at once. They are used, and then freed, in a random order.
template <class Make, class Release> static void live(size_t count, Make make, Release release) {
    std::vector<float *> all(count);
    for (auto &buffer : all)
        make(&buffer);
    std::shuffle(all.begin(), all.end(), std::mt19937());
    for (auto buffer : all)
        fill<<<1, 32>>>(buffer, 32, 1);
    CHECK(cudaDeviceSynchronize());
    for (auto buffer : all)
        CHECK(release(buffer));
}

static void device(size_t count) { live(count, [](float **p) { CHECK(cudaMalloc(p, 128)); }, cudaFree); }

static void managed(size_t count) { live(count, [](float **p) { CHECK(cudaMallocManaged(p, 128)); }, cudaFree); }

static void pinned(size_t count) { live(count, [](float **p) { CHECK(cudaMallocHost(p, 128)); }, cudaFreeHost); }

static void pooled(size_t count) {
    live(count, [](float **p) { CHECK(cudaMallocAsync(p, 128, 0)); }, [](float *p) { return cudaFreeAsync(p, 0); });
}

static void registered(size_t count) {
    std::vector<float> host(32 * count);
    float *next = host.data() + host.size();
    live(count, [&](float **p) { CHECK(cudaHostRegister(*p = next -= 32, 128, 0)); }, cudaHostUnregister);
}

static void temporaries(size_t count) {
    REPEAT(i, count) {
        float *buffer;
        CHECK(cudaMalloc(&buffer, 4096 * sizeof(float)));
        fill<<<16, 256>>>(buffer, 4096, 1);
        CHECK(cudaFree(buffer));
    }
}

static void heap(size_t count) { churn_heap<<<count / 100, 100>>>(); }

static void lines(size_t count) { greet<<<count / 100, 100>>>(); }

// Every stack of calls down to a launch is another call site.
__attribute__((noinline)) static void descend(size_t path, int depth) {
    if (!depth) {
        empty<<<1, 32>>>();
    } else if (path & 1) {
        descend(path / 2, depth - 1);
        asm volatile("nop");
    } else {
        descend(path / 2, depth - 1);
        asm volatile("nop; nop");
    }
}

static void sites(size_t count) { REPEAT(i, 10 * count) descend(i % count, 16); }

static void input(size_t megabytes) {
    size_t n = megabytes << 17;
    float *x, *y;
    CHECK(cudaMalloc(&x, n * sizeof(float)));
    CHECK(cudaMalloc(&y, n * sizeof(float)));
    fill<<<n / 256, 256>>>(x, n, 1);
    fill<<<n / 256, 256>>>(y, n, 1);
    axpy<<<n / 256, 256>>>(2, x, y, n);
}

// A thousand words of each buffer are touched, evenly spread.
static void untouched(size_t gigabytes) {
    size_t n = gigabytes << 27;
    float *cleared = zeros(n), *bare;
    CHECK(cudaMalloc(&bare, n * sizeof(float)));
    fill<<<4, 256>>>(cleared, 1024, n / 1024);
    fill<<<4, 256>>>(bare, 1024, n / 1024);
}

#define CASE(name) {#name, name}
static const std::pair<const char *, void (*)(size_t)> CASES[] = {
    CASE(queued),  CASE(synchronised), CASE(tiny),     CASE(solver),     CASE(threads),     CASE(shapes),
    CASE(streams), CASE(events),       CASE(captured), CASE(fanned),     CASE(copies),      CASE(device),
    CASE(managed), CASE(pinned),       CASE(pooled),   CASE(registered), CASE(temporaries), CASE(heap),
    CASE(lines),   CASE(sites),        CASE(input),    CASE(untouched),  CASE(mixed)};

int main(int argc, char **argv) {
    for (auto [name, run] : CASES) {
        if (argc == 3 && !strcmp(argv[1], name)) {
            run(strtoull(argv[2], nullptr, 10));
            CHECK(cudaDeviceSynchronize());
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE COUNT\n", argv[0]);
    return 2;
}
