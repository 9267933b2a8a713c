/* What the host's calls cost: launches, waits, copies, allocations and managed memory. These belong
 * to the machine as much as to its GPU. The host's side of a call is timed by its own clock. The
 * GPU's side is timed by events, behind a kernel that holds the stream until all is queued. */
#pragma once

#include "harness.cuh"

#include <memory>

namespace host {

constexpr size_t MB = 1 << 20, SMALL_BYTES = 1024, MIDDLE_BYTES = 2 * MB, LARGE_BYTES = 32 * MB;
constexpr int ROUNDS = 200;

__global__ void nothing() {}

__global__ void hold(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}

__global__ void increment(float *data, size_t count) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count)
        data[i] += 1;
}

static cudaStream_t stream;

static void wait() {
    CHECK(cudaStreamSynchronize(stream));
}

template <class Work> static double clocked(Work work) {
    double start = host_ns();
    work();
    return host_ns() - start;
}

/* Of one call among many, leaving out the wait for the last. */
template <class Call> static double call_ns(Call call, int rounds = ROUNDS) {
    return median([&] {
        double ns = clocked([&] {
            for (int i = 0; i < rounds; i++)
                call();
        });
        wait();
        return ns / rounds;
    });
}

template <class Call> static double trip_ns(Call call, int rounds = ROUNDS) {
    return call_ns([&] { call(), wait(); }, rounds);
}

template <class Call> static double queued_ns(Call call, int rounds = ROUNDS) {
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    double ns = median([&] {
        float ms;
        hold<<<1, 1, 0, stream>>>(5000000);
        CHECK(cudaEventRecord(start, stream));
        for (int i = 0; i < rounds; i++)
            call();
        CHECK(cudaEventRecord(end, stream));
        wait();
        CHECK(cudaEventElapsedTime(&ms, start, end));
        return 1e6 * ms / rounds;
    });
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(end));
    return ns;
}

static void launch() {
    nothing<<<1, 32, 0, stream>>>();
}

static void measure_launches() {
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    auto record = [&] { CHECK(cudaEventRecord(event, stream)); };
    report("launch_call_ns", call_ns(launch));
    report("queued_kernel_ns", queued_ns(launch));
    report("launch_trip_ns", trip_ns(launch));
    report("sync_call_ns", call_ns(wait));
    report("event_call_ns", call_ns(record));
    report("queued_event_ns", queued_ns(record));
    CHECK(cudaEventDestroy(event));
    report("stream_create_ns", median([] {
               cudaStream_t made[8];
               return clocked([&] {
                          for (cudaStream_t &each : made)
                              CHECK(cudaStreamCreate(&each));
                          for (cudaStream_t each : made)
                              CHECK(cudaStreamDestroy(each));
                      }) /
                      8;
           }));
}

static cudaGraphExec_t graph_of(int kernels) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < kernels; i++)
        launch();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

static double graph_life_ns(int kernels) {
    return median([=] { return clocked([=] { CHECK(cudaGraphExecDestroy(graph_of(kernels))); }); });
}

static void measure_graphs() {
    double one_ns = report("graph_build_ns", graph_life_ns(1));
    report("graph_node_build_ns", positive(graph_life_ns(101) - one_ns) / 100);
    cudaGraphExec_t graph = graph_of(50);
    auto run = [&] { CHECK(cudaGraphLaunch(graph, stream)); };
    report("graph_call_ns", call_ns(run, 10));
    report("graph_kernel_ns", queued_ns(run, 10) / 50);
    CHECK(cudaGraphExecDestroy(graph));
}

static double copy_trip_ns(void *to, const void *from, size_t bytes) {
    return trip_ns([=] { CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)); },
                   bytes > MIDDLE_BYTES ? 1 : 8);
}

static double copy_rate(void *to, const void *from, size_t bytes) {
    return bytes / positive(copy_trip_ns(to, from, bytes) - copy_trip_ns(to, from, 4));
}

static void measure_copies() {
    char *on_device, *pinned;
    std::vector<char> pageable(LARGE_BYTES, 1);
    CHECK(cudaMalloc(&on_device, LARGE_BYTES));
    CHECK(cudaMallocHost(&pinned, LARGE_BYTES));
    auto upload = [&] { CHECK(cudaMemcpyAsync(on_device, pinned, 4, cudaMemcpyDefault, stream)); };
    report("copy_call_ns", call_ns(upload));
    report("queued_copy_ns", queued_ns(upload));
    report("copy_trip_ns", copy_trip_ns(pinned, on_device, 4));
    report("staged_upload_ns", call_ns([&] {
               CHECK(cudaMemcpy(on_device, pageable.data(), 4, cudaMemcpyHostToDevice));
           }));
    report("staged_download_ns", call_ns([&] {
               CHECK(cudaMemcpy(pageable.data(), on_device, 4, cudaMemcpyDeviceToHost));
           }));
    report("pinned_upload_rate", copy_rate(on_device, pinned, LARGE_BYTES));
    report("pinned_download_rate", copy_rate(pinned, on_device, LARGE_BYTES));
    report("pageable_upload_rate", copy_rate(on_device, pageable.data(), LARGE_BYTES));
    report("pageable_download_rate", copy_rate(pageable.data(), on_device, LARGE_BYTES));
    report("cached_upload_rate", copy_rate(on_device, pageable.data(), MIDDLE_BYTES));
    report("cached_download_rate", copy_rate(pageable.data(), on_device, MIDDLE_BYTES));
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaFree(on_device));
}

static double device_life_ns(size_t bytes) {
    void *made;
    return call_ns([&] { CHECK(cudaMalloc(&made, bytes)), CHECK(cudaFree(made)); }, 4);
}

static double pinned_life_ns(size_t bytes) {
    void *made;
    return call_ns([&] { CHECK(cudaMallocHost(&made, bytes)), CHECK(cudaFreeHost(made)); }, 1);
}

/* A program registers a buffer once, so each run takes a new one, and the first copy's delay
 * counts. */
static double registered_life_ns(size_t bytes) {
    char *on_device;
    CHECK(cudaMalloc(&on_device, bytes));
    double ns = median([=] {
        std::vector<char> memory(bytes, 1);
        auto copy = [&] { CHECK(cudaMemcpy(on_device, memory.data(), bytes, cudaMemcpyDefault)); };
        double first_ns =
            clocked([&] { CHECK(cudaHostRegister(memory.data(), bytes, 0)), copy(); });
        double later_ns = clocked(copy);
        return first_ns - later_ns + clocked([&] { CHECK(cudaHostUnregister(memory.data())); });
    });
    CHECK(cudaFree(on_device));
    return positive(ns);
}

/* Reports the cost at MIDDLE_BYTES, and the rate from there on. */
template <class Cost> static void report_line(const char *base, const char *rate, Cost cost) {
    double middle_ns = report(base, cost(MIDDLE_BYTES));
    report(rate, (LARGE_BYTES - MIDDLE_BYTES) / std::max(cost(LARGE_BYTES) - middle_ns, 1e3));
}

static void measure_allocations() {
    void *neighbour, *made;
    CHECK(cudaMalloc(&neighbour, SMALL_BYTES));
    report("small_allocation_ns", device_life_ns(SMALL_BYTES));
    CHECK(cudaFree(neighbour));
    report_line("allocation_ns", "allocation_rate", device_life_ns);
    report_line("pinning_ns", "pinning_rate", pinned_life_ns);
    report_line("registering_ns", "registering_rate", registered_life_ns);
    report("pool_allocation_ns", call_ns([&] {
               CHECK(cudaMallocAsync(&made, MB, stream));
               CHECK(cudaFreeAsync(made, stream));
           }));
}

static void prefetch(float *data, size_t bytes, cudaMemLocationType type) {
    int ordinal;
    CHECK(cudaGetDevice(&ordinal));
#if CUDART_VERSION >= 13000
    CHECK(cudaMemPrefetchAsync(data, bytes, cudaMemLocation{type, ordinal}, 0, stream));
#else
    int place = type == cudaMemLocationTypeDevice ? ordinal : cudaCpuDeviceId;
    CHECK(cudaMemPrefetchAsync(data, bytes, place, stream));
#endif
    wait();
}

/* What doing it for the first time adds. */
template <class Work> static double first_time_ns(Work work) {
    double first_ns = clocked(work);
    return first_ns - clocked(work);
}

struct managed_times {
    double fault_in, fault_out, prefetch_in, prefetch_out;
};

static managed_times time_managed(size_t bytes) {
    float *data;
    size_t count = bytes / sizeof(float);
    CHECK(cudaMallocManaged(&data, bytes));
    auto on_gpu = [&] { increment<<<(count + 255) / 256, 256, 0, stream>>>(data, count), wait(); };
    auto on_host = [&] {
        for (size_t i = 0; i < count; i += 1024)
            ((volatile float *)data)[i] = 1;
    };
    auto in = [&] { prefetch(data, bytes, cudaMemLocationTypeDevice); };
    auto out = [&] { prefetch(data, bytes, cudaMemLocationTypeHost); };
    managed_times times = {median([&] { return on_host(), first_time_ns(on_gpu); }, 3),
                           median([&] { return on_gpu(), first_time_ns(on_host); }, 3),
                           median([&] { return on_host(), clocked(in); }, 3),
                           median(
                               [&] {
                                   on_gpu();
                                   double ns = clocked(out);
                                   return ns + first_time_ns(on_host);
                               },
                               3)};
    CHECK(cudaFree(data));
    return times;
}

static double touch_ns(char *fresh, size_t bytes) {
    return clocked([=] {
        for (size_t i = 0; i < bytes; i += 4096)
            ((volatile char *)fresh)[i] = 1;
    });
}

static double managed_touch_ns(size_t bytes) {
    return median(
        [=] {
            char *data;
            CHECK(cudaMallocManaged(&data, bytes));
            double ns = touch_ns(data, bytes);
            CHECK(cudaFree(data));
            return ns;
        },
        3);
}

/* The C library maps a block of this size afresh each time. */
static void measure_pages() {
    size_t bytes = 2 * LARGE_BYTES;
    report("page_touch_rate", bytes / median(
                                          [=] {
                                              std::unique_ptr<char[]> fresh(new char[bytes]);
                                              return touch_ns(fresh.get(), bytes);
                                          },
                                          3));
}

static void measure_managed() {
    managed_times page = time_managed(4096), large = time_managed(LARGE_BYTES / 2);
    auto rate = [](double large_ns, double page_ns) {
        return LARGE_BYTES / 2 / std::max(large_ns - page_ns, 1e3);
    };
    double page_ns = report("managed_touch_ns", managed_touch_ns(4096));
    report("managed_touch_rate", rate(managed_touch_ns(LARGE_BYTES / 2), page_ns));
    report("fault_in_ns", positive(page.fault_in));
    report("fault_in_rate", rate(large.fault_in, page.fault_in));
    report("fault_out_ns", positive(page.fault_out));
    report("fault_out_rate", rate(large.fault_out, page.fault_out));
    report("prefetch_ns", page.prefetch_in);
    report("prefetch_in_rate", rate(large.prefetch_in, page.prefetch_in));
    report("prefetch_out_rate", rate(large.prefetch_out, page.prefetch_out));
}

} // namespace host

static void measure_host() {
    CHECK(cudaStreamCreate(&host::stream));
    host::measure_launches();
    host::measure_graphs();
    host::measure_copies();
    host::measure_allocations();
    host::measure_pages();
    if (device.concurrentManagedAccess)
        host::measure_managed();
    CHECK(cudaStreamDestroy(host::stream));
}
