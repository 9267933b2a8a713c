// Before-and-after pairs for the rules about the host's calls.
#include <algorithm>

#include "../cases.cuh"

constexpr size_t MB = 1 << 20;
constexpr cudaMemcpyKind UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;

__global__ void add_one(float* data, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] += 1;
}

__global__ void add_from(float* sum, const float* term, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] += term[i];
}

__global__ void double_into(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}

// Adds one, and takes about two nanoseconds a round over it. One warp is cheap to emulate.
__global__ void add_slowly(float* data, int rounds) {
  float x = data[threadIdx.x] + 1, y = x;
#pragma unroll 16
  for (int i = 0; i < rounds; i++) y = fmaf(y, 0.5f, x);
  data[threadIdx.x] = y / 2;
}

// The first warp of each block is slow, and every element gains one.
__global__ void add_one_slowly(float* data, int rounds) {
  float x = data[blockIdx.x * blockDim.x + threadIdx.x] + 1, y = 2 * x;
  if (threadIdx.x < 32 && blockIdx.x == 0) {
#pragma unroll 16
    for (int i = 0; i < rounds; i++) y = fmaf(y, 0.5f, x);
  }
  data[blockIdx.x * blockDim.x + threadIdx.x] = y / 2;
}

static float* zeros(size_t count) {
  float* data;
  CHECK(cudaMalloc(&data, count * sizeof(float)));
  CHECK(cudaMemset(data, 0, count * sizeof(float)));
  return data;
}

static float first_and_free(float* data) {
  float first;
  CHECK(cudaMemcpy(&first, data, sizeof first, DOWN));
  CHECK(cudaFree(data));
  return first;
}

struct Streams {
  std::vector<cudaStream_t> all;
  explicit Streams(int count) : all(count) {
    for (auto& stream : all) CHECK(cudaStreamCreate(&stream));
  }
  ~Streams() {
    for (auto stream : all) CHECK(cudaStreamDestroy(stream));
  }
  cudaStream_t operator[](size_t i) const { return all.empty() ? nullptr : all[i % all.size()]; }
};

// ---- pageable-copy ----

static void frames(bool pins, int n, int count, int slow_rounds) {
  std::vector<float> image(n, 1);
  start_clock();
  float* d_image;
  CHECK(cudaMalloc(&d_image, n * sizeof(float)));
  if (pins) CHECK(cudaHostRegister(image.data(), n * sizeof(float), 0));
  for (int frame = 0; frame < count; frame++) {
    image[n - 1] = frame;
    CHECK(cudaMemcpy(d_image, image.data(), n * sizeof(float), UP));
    add_slowly<<<1, 32>>>(d_image, slow_rounds);
    CHECK(cudaMemcpy(image.data(), d_image, sizeof(float), DOWN));
  }
  if (pins) CHECK(cudaHostUnregister(image.data()));
  CHECK(cudaFree(d_image));
  stop_clock();
  EXPECT(near(image[0], 1 + count));
}

HOST_PAIR(pin_frames, "pageable-copy") { frames(after, 1 * MB, 24, 64); }
HOST_PAIR(pin_large_once, "pageable-copy") { frames(after, 8 * MB, 1, 64); }
HOST_PAIR(pin_beside_long_kernels, "pageable-copy") { frames(after, MB / 8, 8, 1000000); }

// ---- redundant-copy ----

static void table_steps(bool once, int n, int slow_rounds) {
  std::vector<float> table(n, 1);
  const int steps = 12;
  start_clock();
  float *d_table = zeros(n), *d_state = zeros(4096);
  for (int step = 0; step < steps; step++) {
    if (!once || step == 0) CHECK(cudaMemcpy(d_table, table.data(), n * sizeof(float), UP));
    add_from<<<16, 256>>>(d_state, d_table, 4096);
    add_slowly<<<1, 32>>>(d_state, slow_rounds);
  }
  float got = first_and_free(d_state);
  CHECK(cudaFree(d_table));
  stop_clock();
  EXPECT(near(got, 2 * steps));
}

HOST_PAIR(table_each_step, "redundant-copy") { table_steps(after, MB / 2, 50000); }
HOST_PAIR(small_table_each_step, "redundant-copy") { table_steps(after, 4096, 300000); }

HOST_PAIR(round_trips, "redundant-copy") {
  const int n = MB / 2, steps = 8;
  std::vector<float> field(n, 0);
  start_clock();
  float* d_field = zeros(n);
  for (int step = 0; step < steps; step++) {
    if (!after || step == 0) CHECK(cudaMemcpy(d_field, field.data(), n * sizeof(float), UP));
    add_one<<<n / 256, 256>>>(d_field, n);
    if (!after || step == steps - 1) CHECK(cudaMemcpy(field.data(), d_field, n * sizeof(float), DOWN));
  }
  CHECK(cudaFree(d_field));
  stop_clock();
  EXPECT(field[n - 1] == steps);
}

HOST_PAIR(output_uploaded, "redundant-copy") {
  const int n = MB;
  std::vector<float> in(n, 1), out(n, 7);
  start_clock();
  float *d_in, *d_out;
  CHECK(cudaMalloc(&d_in, n * sizeof(float)));
  CHECK(cudaMalloc(&d_out, n * sizeof(float)));
  CHECK(cudaMemcpy(d_in, in.data(), n * sizeof(float), UP));
  if (!after) CHECK(cudaMemcpy(d_out, out.data(), n * sizeof(float), UP));
  double_into<<<n / 256, 256>>>(d_out, d_in, n);
  CHECK(cudaMemcpy(out.data(), d_out, n * sizeof(float), DOWN));
  CHECK(cudaFree(d_in));
  CHECK(cudaFree(d_out));
  stop_clock();
  EXPECT(out[n - 1] == 2);
}

// ---- small-copies ----

static void rows(bool whole, int height, int slow_rounds) {
  const int width = 256;
  std::vector<float> image(width * height, 1);
  start_clock();
  float* d_image = zeros(image.size());
  if (whole) CHECK(cudaMemcpy(d_image, image.data(), image.size() * sizeof(float), UP));
  for (int y = 0; !whole && y < height; y++)
    CHECK(cudaMemcpy(d_image + y * width, &image[y * width], width * sizeof(float), UP));
  add_one<<<height, width>>>(d_image, width * height);
  add_slowly<<<1, 32>>>(d_image, slow_rounds);
  float got = first_and_free(d_image);
  stop_clock();
  EXPECT(near(got, 3));
}

HOST_PAIR(row_by_row, "small-copies") { rows(after, 1024, 200000); }
HOST_PAIR(few_rows_long_kernel, "small-copies") { rows(after, 24, 3000000); }

__global__ void log_step(float* state, float* slot) { *slot = *state += 1; }

HOST_PAIR(result_each_step, "small-copies") {
  const int steps = 400;
  std::vector<float> history(steps);
  start_clock();
  float *d_state = zeros(1), *d_history = zeros(steps);
  for (int step = 0; step < steps; step++) {
    log_step<<<1, 1>>>(d_state, d_history + (after ? step : 0));
    if (!after) CHECK(cudaMemcpy(&history[step], d_history, sizeof(float), DOWN));
  }
  if (after) CHECK(cudaMemcpy(history.data(), d_history, steps * sizeof(float), DOWN));
  CHECK(cudaFree(d_state));
  CHECK(cudaFree(d_history));
  stop_clock();
  EXPECT(history[steps - 1] == steps);
}

// ---- no-overlap ----

static void batches(bool overlaps, int n, int count, int slow_rounds) {
  std::vector<float> data(size_t(n) * count, 1);
  const size_t bytes = n * sizeof(float);
  start_clock();
  CHECK(cudaHostRegister(data.data(), count * bytes, 0));
  float* d_batches;
  CHECK(cudaMalloc(&d_batches, 3 * bytes));
  {
    Streams streams(overlaps ? 3 : 0);
    for (int i = 0; i < count; i++) {
      float* d_batch = d_batches + (overlaps ? i % 3 * n : 0);
      CHECK(cudaMemcpyAsync(d_batch, &data[size_t(i) * n], bytes, UP, streams[i]));
      add_one_slowly<<<n / 256, 256, 0, streams[i]>>>(d_batch, slow_rounds);
      CHECK(cudaMemcpyAsync(&data[size_t(i) * n], d_batch, bytes, DOWN, streams[i]));
    }
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudaFree(d_batches));
  CHECK(cudaHostUnregister(data.data()));
  stop_clock();
  EXPECT(near(data.back(), 2));
}

HOST_PAIR(batches_in_turn, "no-overlap") { batches(after, MB / 2, 12, 16); }

static void chunked(bool cuts, int n) {
  start_clock();
  float *data, *d_data;
  CHECK(cudaMallocHost(&data, n * sizeof(float)));
  CHECK(cudaMalloc(&d_data, n * sizeof(float)));
  data[n - 1] = 1;
  {
    Streams streams(cuts ? 3 : 0);
    const int chunk = cuts ? n / 8 : n;
    for (int at = 0; at < n; at += chunk) {
      cudaStream_t stream = streams[at / chunk];
      CHECK(cudaMemcpyAsync(d_data + at, data + at, chunk * sizeof(float), UP, stream));
      add_one<<<chunk / 256, 256, 0, stream>>>(d_data + at, chunk);
      CHECK(cudaMemcpyAsync(data + at, d_data + at, chunk * sizeof(float), DOWN, stream));
    }
    CHECK(cudaDeviceSynchronize());
  }
  float got = data[n - 1];
  CHECK(cudaFree(d_data));
  CHECK(cudaFreeHost(data));
  stop_clock();
  EXPECT(got == 2);
}

HOST_PAIR(chunks_used_once, "no-overlap") { chunked(after, 4 * MB); }

HOST_PAIR(chunks_of_pageable, "no-overlap") {
  const int n = 4 * MB, rounds = 3, chunk = after ? n / 8 : n;
  std::vector<float> data(n, 1);
  start_clock();
  float* d_data;
  CHECK(cudaMalloc(&d_data, n * sizeof(float)));
  if (after) CHECK(cudaHostRegister(data.data(), n * sizeof(float), 0));
  {
    Streams streams(after ? 3 : 0);
    for (int round = 0; round < rounds; round++) {
      data[0] = 0;
      for (int at = 0; at < n; at += chunk) {
        cudaStream_t stream = streams[at / chunk];
        CHECK(cudaMemcpyAsync(d_data + at, &data[at], chunk * sizeof(float), UP, stream));
        add_one<<<chunk / 256, 256, 0, stream>>>(d_data + at, chunk);
        CHECK(cudaMemcpyAsync(&data[at], d_data + at, chunk * sizeof(float), DOWN, stream));
      }
      CHECK(cudaDeviceSynchronize());
    }
  }
  if (after) CHECK(cudaHostUnregister(data.data()));
  CHECK(cudaFree(d_data));
  stop_clock();
  EXPECT(data[n - 1] == 1 + rounds);
}

// ---- default-stream ----

static void cleared_streams(bool own_stream, int stream_count, int count, int slow_rounds) {
  start_clock();
  float* d_sums = zeros(32 * count);
  {
    Streams streams(stream_count);
    for (int i = 0; i < count; i++) {
      CHECK(cudaMemsetAsync(d_sums + 32 * i, 0, 128, own_stream ? streams[i] : nullptr));
      add_slowly<<<1, 32, 0, streams[i]>>>(d_sums + 32 * i, slow_rounds);
    }
    CHECK(cudaDeviceSynchronize());
  }
  float got = first_and_free(d_sums);
  stop_clock();
  EXPECT(near(got, 1));
}

HOST_PAIR(fill_between_streams, "default-stream") { cleared_streams(after, 4, 16, 100000); }
HOST_PAIR(fill_beside_one_stream, "default-stream") { cleared_streams(after, 1, 8, 200000); }

// ---- serial-kernels ----

static void problems(bool spreads, int count, int slow_rounds, int last_rounds) {
  start_clock();
  float* d_problems = zeros(32 * count);
  {
    Streams streams(spreads ? std::min(count, 8) : 0);
    for (int i = 0; i < count; i++)
      add_slowly<<<1, 32, 0, streams[i]>>>(d_problems + 32 * i, i + 1 < count ? slow_rounds : last_rounds);
    CHECK(cudaDeviceSynchronize());
  }
  float got = first_and_free(d_problems);
  stop_clock();
  EXPECT(near(got, 1));
}

HOST_PAIR(independent_problems, "serial-kernels") { problems(after, 16, 100000, 100000); }
HOST_PAIR(one_long_problem, "serial-kernels") { problems(after, 4, 20000, 3000000); }

// ---- alloc-in-loop ----

static void scratch_steps(bool hoists, bool pinned, size_t bytes, int steps, int slow_rounds) {
  start_clock();
  float *d_state = zeros(32), *scratch = nullptr;
  for (int step = 0; step < steps; step++) {
    if (!hoists || step == 0)
      CHECK(pinned ? cudaMallocHost(&scratch, bytes) : cudaMalloc(&scratch, bytes));
    add_slowly<<<1, 32>>>(d_state, slow_rounds);
    CHECK(cudaMemcpyAsync(scratch, d_state, 128, cudaMemcpyDefault));
    if (!hoists || step == steps - 1) CHECK(pinned ? cudaFreeHost(scratch) : cudaFree(scratch));
  }
  float got = first_and_free(d_state);
  stop_clock();
  EXPECT(near(got, steps));
}

HOST_PAIR(scratch_each_step, "alloc-in-loop") { scratch_steps(after, false, 8 * MB, 40, 10000); }
HOST_PAIR(pinned_each_step, "alloc-in-loop") { scratch_steps(after, true, 4 * MB, 6, 50000); }
HOST_PAIR(small_scratch_long_kernels, "alloc-in-loop") { scratch_steps(after, false, 4096, 8, 400000); }

// ---- sync-in-loop ----

static void waited_steps(bool waits, int steps, int slow_rounds) {
  start_clock();
  float* d_state = zeros(32);
  for (int step = 0; step < steps; step++) {
    add_slowly<<<1, 32>>>(d_state, slow_rounds);
    if (waits || step == steps - 1) CHECK(cudaDeviceSynchronize());
  }
  float got = first_and_free(d_state);
  stop_clock();
  EXPECT(near(got, steps));
}

HOST_PAIR(wait_for_short_steps, "sync-in-loop") { waited_steps(!after, 500, 512); }
HOST_PAIR(wait_for_middling_steps, "sync-in-loop") { waited_steps(!after, 200, 8000); }
HOST_PAIR(wait_for_long_steps, "sync-in-loop") { waited_steps(!after, 12, 250000); }

// ---- tiny-kernels ----

static void replayed_steps(bool replays, int steps, int slow_rounds, int last_rounds) {
  start_clock();
  float* d_state = zeros(256);
  if (replays) {
    Streams streams(1);
    cudaGraph_t graph;
    cudaGraphExec_t some_steps;
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    for (int step = 0; step < 32; step++) add_slowly<<<1, 32, 0, streams[0]>>>(d_state, slow_rounds);
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiate(&some_steps, graph));
    for (int step = 0; step < steps; step += 32) CHECK(cudaGraphLaunch(some_steps, streams[0]));
    CHECK(cudaGraphExecDestroy(some_steps));
    CHECK(cudaGraphDestroy(graph));
  }
  for (int step = 0; !replays && step < steps; step++) add_slowly<<<1, 32>>>(d_state, slow_rounds);
  CHECK(cudaDeviceSynchronize());
  add_slowly<<<1, 32>>>(d_state, last_rounds);
  float got = first_and_free(d_state);
  stop_clock();
  EXPECT(near(got, steps + 1));
}

HOST_PAIR(thousands_of_steps, "tiny-kernels") { replayed_steps(after, 2048, 32, 32); }
HOST_PAIR(few_steps_then_long_kernel, "tiny-kernels") { replayed_steps(after, 64, 32, 3000000); }

HOST_PAIR(launch_for_each_row, "tiny-kernels") {
  const int width = 1024, height = 600;
  start_clock();
  float* d_image = zeros(width * height);
  if (after) add_one<<<4 * height, 256>>>(d_image, width * height);
  for (int y = 0; !after && y < height; y++) add_one<<<4, 256>>>(d_image + y * width, width);
  float got = first_and_free(d_image);
  stop_clock();
  EXPECT(got == 1);
}

// ---- managed-migration ----

static void prefetch(float* data, int n, cudaMemLocationType place) {
  CHECK(cudaMemPrefetchAsync(data, n * sizeof(float), {place, 0}, 0));
}

static void managed_rounds(bool prefetches, int n, int rounds, int slow_rounds) {
  start_clock();
  float* data;
  CHECK(cudaMallocManaged(&data, n * sizeof(float)));
  for (int round = 0; round < rounds; round++) {
    if (prefetches && round) {
      prefetch(data, n, cudaMemLocationTypeHost);
      CHECK(cudaDeviceSynchronize());
    }
    for (int i = 0; i < n; i += 1024) data[i] = 10 * round;
    if (prefetches) prefetch(data, n, cudaMemLocationTypeDevice);
    add_one_slowly<<<n / 256, 256>>>(data, slow_rounds);
    CHECK(cudaDeviceSynchronize());
  }
  float got = first_and_free(data);
  stop_clock();
  EXPECT(near(got, 10 * rounds - 9));
}

HOST_PAIR(managed_input, "managed-migration") { managed_rounds(after, 4 * MB, 1, 16); }
HOST_PAIR(managed_bouncing, "managed-migration") { managed_rounds(after, MB, 6, 16); }
HOST_PAIR(managed_before_long_kernel, "managed-migration") { managed_rounds(after, MB / 8, 1, 4000000); }
