// For each rule about the host: a program that draws it, the fixed one and a near miss. Then the
// timeline's own cases. Run as `rules_host CASE flawed|fixed|near`. A tag marks a finding's line.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <thread>
#include <vector>

constexpr int MB = 1 << 20;
constexpr cudaMemcpyKind UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;

static bool fixed, near_miss;
static cudaStream_t streams[8];

__global__ void add_one(float *data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void add_from(float *sum, const float *term) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    sum[i] += term[i];
}

__global__ void double_into(float *out, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}

// Slow on a GPU, and quick to emulate.
__global__ void slow(float *data, int rounds) {
    float x = data[threadIdx.x], y = x;
    for (int i = 0; i < rounds; i++)
        y = fmaf(y, 0.5f, x);
    data[threadIdx.x] = y + 1;
}

static float *zeros(size_t count) {
    float *data;
    cudaMalloc(&data, count * sizeof(float));
    cudaMemset(data, 0, count * sizeof(float));
    return data;
}

static void work_on_host(int microseconds) {
    for (auto end = clock() + microseconds; clock() < end;) {
    }
}

static void pageable_copy() {
    std::vector<float> image(near_miss ? 1024 : MB, 1);
    size_t bytes = image.size() * sizeof(float);
    float *d_image = zeros(image.size());
    if (fixed)
        cudaHostRegister(image.data(), bytes, 0);
    for (int frame = 0; frame < 8; frame++) {
        image[0] = frame;
        cudaMemcpy(d_image, image.data(), bytes, UP); // pageable-copy
        add_one<<<1, 32>>>(d_image);
    }
    if (fixed)
        cudaHostUnregister(image.data());
}

static void redundant_copy() {
    std::vector<float> table(MB / 2, 1);
    float *d_table = zeros(table.size()), *d_state = zeros(256);
    for (int step = 0; step < 8; step++) {
        table.back() = near_miss ? step : 0;
        if (!fixed || step == 0)
            cudaMemcpy(d_table, table.data(), 2 * MB, UP); // redundant-copy
        add_from<<<1, 256>>>(d_state, d_table);
    }
}

static void output_uploaded() {
    std::vector<float> result(MB, 1);
    float *d_in = zeros(MB), *d_out = zeros(MB);
    if (!fixed)
        cudaMemcpy(d_out, result.data(), 4 * MB, UP); // output-uploaded
    double_into<<<MB / 256 - near_miss, 256>>>(d_out, d_in);
    cudaMemcpy(result.data(), d_out, 4 * MB, DOWN);
}

// In the near miss the host changes the field on its way.
static void relayed() {
    std::vector<float> field(MB / 4, 1);
    float *d_old = zeros(MB / 4), *d_new = zeros(MB / 4);
    for (int step = 0; step < 8; step++) {
        if (!fixed || step == 0)
            cudaMemcpy(d_old, field.data(), MB, UP); // relayed
        double_into<<<MB / 1024, 256>>>(d_new, d_old);
        if (!fixed || step == 7)
            cudaMemcpy(field.data(), d_new, MB, DOWN);
        if (fixed)
            std::swap(d_old, d_new);
        field.back() += near_miss;
    }
}

// In the near miss the host answers each result.
static void small_copies() {
    std::vector<float> image(256 * 200, 1);
    float *d_image = zeros(image.size());
    for (int y = 0; y < (fixed ? 1 : 200); y++) {
        cudaMemcpy(d_image + 256 * y, &image[256 * y], fixed ? 200 * 1024 : 1024, UP); // small-copies
        if (near_miss) {
            add_one<<<1, 256>>>(d_image + 256 * y);
            cudaMemcpy(&image[256 * (y + 1) % image.size()], d_image + 256 * y, 1024, DOWN);
        }
    }
    add_one<<<200, 256>>>(d_image);
}

// In the near miss each batch is made from the last one's result.
static void no_overlap() {
    const int n = MB / 4, count = 16;
    std::vector<float> data(n * (count + 1), 1);
    cudaHostRegister(data.data(), data.size() * sizeof(float), 0);
    float *d_batches = zeros(3 * n);
    for (int i = 0; i < count; i++) {
        cudaStream_t stream = streams[fixed ? i % 3 : 0];
        float *d_batch = d_batches + (fixed ? i % 3 * n : 0);
        cudaMemcpyAsync(d_batch, &data[i * n], MB, UP, stream); // no-overlap
        add_one<<<1, 32, 0, stream>>>(d_batch);
        cudaMemcpyAsync(&data[(i + near_miss) * n], d_batch, MB, DOWN, stream);
    }
    cudaDeviceSynchronize();
    cudaHostUnregister(data.data());
}

// In the near miss the default stream's kernel needs the results of all the others.
static void default_stream() {
    float *d_sums = zeros(4 * 32);
    for (int i = 0; i < 8; i++) {
        if (near_miss)
            add_one<<<1, 128>>>(d_sums);
        else
            cudaMemsetAsync(d_sums + i % 4 * 32, 0, 128, fixed ? streams[i % 4] : 0); // default-stream
        slow<<<1, 32, 0, streams[i % 4]>>>(d_sums + i % 4 * 32, 40000);
    }
}

static void serial_kernels() {
    float *d_problems = zeros(8 * 32);
    for (int i = 0; i < 8; i++)
        slow<<<1, 32, 0, fixed ? streams[i] : 0>>>(d_problems + !near_miss * 32 * i, 40000); // serial-kernels
}

// The near miss fills a table.
static void alloc_in_loop() {
    float *scratch, *d_state = zeros(32);
    for (int step = 0; step < 16; step++) {
        if (!fixed || step == 0)
            cudaMalloc((void **)&scratch, 4 * MB); // alloc-in-loop
        double_into<<<1, 32>>>(scratch, d_state);
        if (fixed ? step == 15 : !near_miss)
            cudaFree(scratch);
    }
}

// In the near miss the host reads what each kernel wrote.
static void sync_in_loop() {
    float *state = zeros(32), sum = 0;
    if (near_miss)
        cudaMallocHost(&state, 128);
    for (int step = 0; step < 100; step++) {
        slow<<<1, 32>>>(state, 4000);
        if (!fixed)
            cudaDeviceSynchronize(); // sync-in-loop
        sum += near_miss ? state[0] : 0;
    }
    printf("%d\n", sum < 0);
}

static void tiny_kernels() {
    float *d_state = zeros(256);
    cudaGraph_t graph;
    cudaGraphExec_t steps;
    if (fixed)
        cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    for (int step = 0; step < (fixed ? 32 : 320); step++)
        slow<<<1, 32, 0, streams[0]>>>(d_state, near_miss ? 4000 : 4); // tiny-kernels
    if (fixed) {
        cudaStreamEndCapture(streams[0], &graph);
        cudaGraphInstantiate(&steps, graph);
        for (int i = 0; i < 10; i++)
            cudaGraphLaunch(steps, streams[0]);
    }
}

// In the near miss a fill has put the pages on the GPU.
static void managed_migration() {
    float *field;
    cudaMallocManaged(&field, 4 * MB);
    if (near_miss)
        cudaMemset(field, 0, 4 * MB);
    else
        memset(field, 0, 4 * MB);
    if (fixed)
        cudaMemPrefetchAsync(field, 4 * MB, {cudaMemLocationTypeDevice, 0}, 0);
    add_one<<<MB / 256, 256>>>(field); // managed-migration
}

// The near miss fetches its result once.
static void prefetched_back() {
    std::vector<float> twin(MB);
    float *field;
    if (fixed) {
        cudaMalloc(&field, 4 * MB);
        cudaHostRegister(twin.data(), 4 * MB, 0);
    } else {
        cudaMallocManaged(&field, 4 * MB);
    }
    for (int step = 0; step < 100; step++) {
        if (fixed)
            cudaMemcpyAsync(field, twin.data(), 4 * MB, UP);
        else
            cudaMemPrefetchAsync(field, 4 * MB, {cudaMemLocationTypeDevice, 0}, 0);
        add_one<<<1, 256>>>(field);
        if (fixed)
            cudaMemcpyAsync(twin.data(), field, 4 * MB, DOWN);
        else if (!near_miss || step == 99)
            cudaMemPrefetchAsync(field, 4 * MB, {cudaMemLocationTypeHost, 0}, 0); // prefetched-back
        cudaDeviceSynchronize();
    }
}

static void managed_flag() {
    float *counter, value = 0;
    if (fixed)
        cudaMalloc(&counter, 4);
    else
        cudaMallocManaged(&counter, 4);
    for (int step = 0; step < 50; step++) {
        if (fixed)
            cudaMemcpy(counter, &value, 4, UP);
        else if (!near_miss || step == 0)
            *counter = 0;
        add_one<<<1, 1>>>(counter); // managed-flag
        fixed ? cudaMemcpy(&value, counter, 4, DOWN) : cudaDeviceSynchronize();
    }
}

static void benchmarks() {
    float *d_in = zeros(256), *d_out = zeros(256), ms;
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    for (int i = 0; i < 100; i++) {
        cudaEventRecord(start);
        add_one<<<1, 256>>>(d_in);
        cudaEventRecord(end);
        cudaEventSynchronize(end);
        cudaEventElapsedTime(&ms, start, end);
    }
    for (int i = 0; i < 100; i++) {
        auto began = std::chrono::steady_clock::now();
        add_one<<<1, 256>>>(d_out);
        cudaDeviceSynchronize();
        ms += (std::chrono::steady_clock::now() - began).count();
    }
    cudaEventRecord(start);
    for (int i = 0; i < 300; i++)
        double_into<<<1, 256>>>(d_out, d_in);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&ms, start, end);
}

static void convergence() {
    float *d_change = zeros(32), change = 0;
    while (change < 200) {
        add_one<<<1, 32>>>(d_change);
        cudaMemcpy(&change, d_change, sizeof change, DOWN);
    }
}

// The host's work in each round hides the cost of waiting. Its set-up does not.
static void busy_host() {
    float *d_state = zeros(32);
    work_on_host(near_miss ? 50000 : 0);
    for (int step = 0; step < 50; step++) {
        add_one<<<1, 32>>>(d_state);
        cudaDeviceSynchronize();
        work_on_host(near_miss ? 0 : 1000);
    }
}

static void long_loop() {
    float *d_state = zeros(32), got;
    for (int round = 0; round < (near_miss ? 100 : 10000); round++) {
        for (int step = 0; step < 9; step++)
            add_one<<<1, 32>>>(d_state);
        cudaMemcpy(&got, d_state, sizeof got, DOWN);
    }
}

template <class Work> static void print_time(const char *name, Work work) {
    cudaEvent_t start, end;
    float ms;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaDeviceSynchronize();
    cudaEventRecord(start);
    work();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&ms, start, end);
    printf("%s %.9g\n", name, 1e3 * ms);
}

static cudaGraphExec_t graph_of_branches(float *data) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaEvent_t fork, join;
    cudaEventCreate(&fork);
    cudaEventCreate(&join);
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    cudaEventRecord(fork, streams[0]);
    cudaStreamWaitEvent(streams[1], fork);
    for (int i = 0; i < 2; i++)
        slow<<<1, 32, 0, streams[i]>>>(data + 32 * i, 50000);
    cudaEventRecord(join, streams[1]);
    cudaStreamWaitEvent(streams[0], join);
    cudaStreamEndCapture(streams[0], &graph);
    cudaGraphInstantiate(&executable, graph);
    return executable;
}

static void timers() {
    float *data = zeros(8 * MB), *pinned;
    cudaMallocHost(&pinned, 16 * MB);
    cudaGraphExec_t branches = graph_of_branches(data);
    auto small = [&](int i, int stream) { slow<<<1, 32, 0, streams[stream]>>>(data + 32 * i, 50000); };
    auto full = [&](int i) { add_one<<<4 * MB / 256, 256, 0, streams[i]>>>(data + i * 4 * MB); };
    auto up = [&](int i) { cudaMemcpyAsync(data, pinned, 8 * MB, UP, streams[i]); };
    auto down = [&](int i) { cudaMemcpyAsync(pinned + 2 * MB, data + 2 * MB, 8 * MB, DOWN, streams[i]); };
    print_time("nothing", [] {});
    print_time("small", [&] { small(0, 0); });
    print_time("small_in_turn", [&] { small(0, 0), small(1, 0); });
    print_time("small_at_once", [&] { small(0, 0), small(1, 1); });
    print_time("small_around_legacy", [&] { small(0, 0), add_one<<<1, 32>>>(data), small(1, 1); });
    print_time("branches", [&] { cudaGraphLaunch(branches, streams[0]); });
    print_time("full", [&] { full(0); });
    print_time("full_at_once", [&] { full(0), full(1); });
    print_time("up", [&] { up(0); });
    print_time("up_and_up", [&] { up(0), up(1); });
    print_time("up_and_down", [&] { up(0), down(1); });
    print_time("host", [] { work_on_host(3000); });
}

static void devices() {
    for (int i = 0; i < 2; i++) {
        cudaSetDevice(near_miss ? 0 : i);
        slow<<<1, 32>>>(zeros(32), 500000);
    }
}

static void threads() {
    std::vector<std::thread> all;
    for (cudaStream_t stream : streams)
        all.emplace_back([stream, data = zeros(32)] {
            for (int step = 0; step < 4; step++) {
                slow<<<1, 32, 0, stream>>>(data, 50000);
                cudaStreamSynchronize(stream);
            }
        });
    for (std::thread &each : all)
        each.join();
}

#define CASE(name) {#name, name}

int main(int, char **argv) {
    const struct {
        const char *name;
        void (*run)();
    } cases[] = {CASE(pageable_copy), CASE(redundant_copy), CASE(output_uploaded),
                 CASE(small_copies),  CASE(no_overlap),     CASE(default_stream),
                 CASE(serial_kernels), CASE(alloc_in_loop), CASE(sync_in_loop),
                 CASE(tiny_kernels),  CASE(managed_migration), CASE(managed_flag),
                 CASE(benchmarks),    CASE(convergence),    CASE(busy_host),
                 CASE(long_loop),     CASE(timers),         CASE(devices),
                 CASE(threads),       CASE(relayed),        CASE(prefetched_back)};
    fixed = strcmp(argv[2], "fixed") == 0;
    near_miss = strcmp(argv[2], "near") == 0;
    for (cudaStream_t &stream : streams)
        cudaStreamCreate(&stream);
    for (const auto &each : cases)
        if (strcmp(each.name, argv[1]) == 0)
            each.run();
    return cudaDeviceSynchronize() != cudaSuccess || cudaDeviceReset() != cudaSuccess;
}
