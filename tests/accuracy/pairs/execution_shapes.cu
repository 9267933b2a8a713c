// Pairs for the rules about launch shapes, registers and waiting.

#include "../cases.cuh"

#include <numeric>

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__host__ __device__ inline float orbit(float x, int steps) {
  float y = 0.5f;
  for (int s = 0; s < steps; s++) {
    x += 0.01f * y;
    y -= 0.01f * x * (1 + 0.1f * x * x);
  }
  return x + y;
}

__global__ void integrate(float* out, const float* in, int n, int steps) {
  int i = thread_index();
  if (i < n) out[i] = orbit(in[i], steps);
}

static void run_integrate(int n, int steps, int block) {
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  integrate<<<blocks_for(n, block), block>>>(out, in, n, steps);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], orbit(host[i], steps), 1e-2));
}

__global__ void blend(float* out, const float* a, const float* b, int n) {
  int i = thread_index();
  if (i < n) out[i] = 0.25f * a[i] + 0.75f * b[i];
}

static void run_blend(int n, int block) {
  auto left = random_reals(n), right = random_reals(n, 2);
  Buffer<float> a(left), b(right), out(n);
  blend<<<blocks_for(n, block), block>>>(out, a, b, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], 0.25f * left[i] + 0.75f * right[i]));
}

// ---- partial-warp ----

PAIR(blocks_of_40, "partial-warp") { run_integrate(1 << 20, 100, after ? 128 : 40); }
PAIR(blocks_of_500, "partial-warp") { run_blend(1 << 23, after ? 512 : 500); }

// ---- low-occupancy ----

PAIR(blocks_of_one_warp, "low-occupancy") { run_blend(1 << 21, after ? 128 : 32); }
PAIR(busy_blocks_of_one_warp, "low-occupancy") { run_integrate(1 << 19, 300, after ? 128 : 32); }

__global__ void differences(float* out, const float* in) {
  extern __shared__ float staged[];
  int i = thread_index(), t = threadIdx.x;
  staged[t] = in[i];
  __syncthreads();
  out[i] = staged[t] - (t > 0 ? staged[t - 1] : 0);
}

PAIR(unused_shared_memory, "low-occupancy") {
  const int n = 1 << 22;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  differences<<<n / 128, 128, after ? 128 * sizeof(float) : 48 * 1024>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], host[i] - (i % 128 ? host[i - 1] : 0)));
}

// A lagged generator, all of whose state is live at once.
template <int WORDS>
__host__ __device__ inline unsigned lagged(unsigned seed, int rounds) {
  unsigned state[WORDS], sum = 0;
#pragma unroll
  for (int k = 0; k < WORDS; k++) state[k] = seed + k;
#pragma unroll 1
  for (int r = 0; r < rounds; r++)
#pragma unroll
    for (int k = 0; k < WORDS; k++) state[k] += state[(k + 5) % WORDS] * state[(k + 17) % WORDS];
#pragma unroll
  for (int k = 0; k < WORDS; k++) sum ^= state[k];
  return sum;
}

template <int WORDS>
__device__ void draw(unsigned* data, int rounds) {
  int i = thread_index();
  data[i] = lagged<WORDS>(data[i], rounds);
}

template <int WORDS>
static void run_draw(void (*kernel)(unsigned*, int), int n, int rounds) {
  auto host = random_integers<unsigned>(n, 1 << 30);
  Buffer<unsigned> data(host);
  kernel<<<n / 256, 256>>>(data, rounds);
  auto got = data.download();
  EXPECT_SAMPLED(i, n, got[i] == lagged<WORDS>(host[i], rounds));
}

__global__ void draw_29(unsigned* data, int rounds) { draw<29>(data, rounds); }
__global__ void __launch_bounds__(256, 8) draw_29_capped(unsigned* data, int rounds) {
  draw<29>(data, rounds);
}

PAIR(cap_on_arithmetic, "low-occupancy") {
  run_draw<29>(after ? draw_29_capped : draw_29, 1 << 20, 16);
}

// Few keys need a new value, but every thread has the registers for making one.
__device__ void refresh(unsigned* values, const unsigned* keys, const unsigned* table, int rounds) {
  int i = thread_index();
  unsigned value = table[keys[i]];
  if (value == 0)
    value = lagged<64>(i, rounds);
  values[i] = value;
}

__global__ void look_up(unsigned* values, const unsigned* keys, const unsigned* table, int rounds) {
  refresh(values, keys, table, rounds);
}
__global__ void __launch_bounds__(256, 4)
    look_up_capped(unsigned* values, const unsigned* keys, const unsigned* table, int rounds) {
  refresh(values, keys, table, rounds);
}

PAIR(cap_on_a_rare_path, "low-occupancy") {
  const int n = 1 << 22;
  auto host = tabulate(n, [](size_t i) { return unsigned(i / 4); });
  Buffer<unsigned> keys(host), table(tabulate(n / 4, [](size_t i) { return unsigned(i); })), out(n);
  (after ? look_up_capped : look_up)<<<n / 256, 256>>>(out, keys, table, 2);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == (host[i] ? host[i] : lagged<64>(i, 2)));
}

// ---- register-spill ----

__global__ void __launch_bounds__(256, 8) draw_36_capped(unsigned* data, int rounds) {
  draw<36>(data, rounds);
}
__global__ void __launch_bounds__(256) draw_36(unsigned* data, int rounds) {
  draw<36>(data, rounds);
}

PAIR(limit_too_low, "register-spill") {
  run_draw<36>(after ? draw_36 : draw_36_capped, 1 << 19, 16);
}

__global__ void __launch_bounds__(256)
    look_up_uncapped(unsigned* values, const unsigned* keys, const unsigned* table, int rounds) {
  refresh(values, keys, table, rounds);
}

PAIR(spills_on_a_rare_path, "register-spill") {
  const int n = 1 << 22;
  auto host = tabulate(n, [](size_t i) { return unsigned(i / 4); });
  Buffer<unsigned> keys(host), table(tabulate(n / 4, [](size_t i) { return unsigned(i); })), out(n);
  (after ? look_up_uncapped : look_up_capped)<<<n / 256, 256>>>(out, keys, table, 2);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == (host[i] ? host[i] : lagged<64>(i, 2)));
}

// ---- small-grid ----

__global__ void brighten(float* out, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
    out[i] = 1.2f * in[i] + 0.1f;
}

PAIR(four_blocks_stride, "small-grid") {
  const int n = 1 << 19;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  brighten<<<after ? n / 256 : 4, 256>>>(out, in, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], 1.2f * host[i] + 0.1f));
}

__global__ void flip_rows(float* out, const float* in, int n) {
  int column = threadIdx.x;
  for (int row = 0; row < n; row++)
    out[column * n + row] = in[row * n + column];
}

__global__ void flip_elements(float* out, const float* in, int n) {
  int column = threadIdx.x, row = blockIdx.x;
  out[column * n + row] = in[row * n + column];
}

PAIR(thread_for_a_column, "small-grid") {
  const int n = 512;
  auto host = random_reals(n * n);
  Buffer<float> in(host), out(n * n);
  if (after)
    flip_elements<<<n, n>>>(out, in, n);
  else
    flip_rows<<<1, n>>>(out, in, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * n, got[i] == host[i % n * n + i / n]);
}

__global__ void add_alone(float* y, const float* x, int n) {
  for (int i = 0; i < n; i++)
    y[i] += x[i];
}

__global__ void add_together(float* y, const float* x, int n) {
  int i = thread_index();
  if (i < n) y[i] += x[i];
}

PAIR(one_thread_adds, "small-grid") {
  const int n = 2048;
  auto host = random_reals(n);
  Buffer<float> x(host), y(host);
  if (after)
    add_together<<<n / 256, 256>>>(y, x, n);
  else
    add_alone<<<1, 1>>>(y, x, n);
  auto got = y.download();
  EXPECT_SAMPLED(i, n, near(got[i], 2 * host[i]));
}

PAIR(sixteen_large_blocks, "small-grid") { run_integrate(16 * 1024, 2000, after ? 128 : 1024); }
PAIR(few_long_threads, "small-grid") { run_integrate(2048, 2000, after ? 32 : 128); }

// ---- tail-wave ----

PAIR(a_few_blocks_over, "tail-wave") { run_integrate(144 * 1024, 800, after ? 128 : 1024); }
PAIR(ninth_wave, "tail-wave") { run_integrate((8 * 1056 + 60) * 256, 64, after ? 128 : 256); }

__global__ void integrate_all(float* out, const float* in, int n, int steps) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
    out[i] = orbit(in[i], steps);
}

PAIR(grid_of_a_round_number, "tail-wave") {
  const int n = 1 << 21;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  integrate_all<<<after ? 264 : 300, 1024>>>(out, in, n, 64);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], orbit(host[i], 64)));
}

// ---- exposed-latency ----

__global__ void find_peaks(int* count, int* where, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
    if (in[i] > 0.9999f)
      where[atomicAdd(count, 1)] = i;
}

__global__ void find_peaks_ahead(int* count, int* where, const float* in, int n) {
  int stride = gridDim.x * blockDim.x;
  for (int i = thread_index(); i < n; i += 4 * stride) {
    float v[4];
    for (int k = 0; k < 4; k++) v[k] = i + k * stride < n ? in[i + k * stride] : 0;
    for (int k = 0; k < 4; k++)
      if (v[k] > 0.9999f) where[atomicAdd(count, 1)] = i + k * stride;
  }
}

PAIR(one_load_a_trip, "exposed-latency") {
  const int n = 1 << 24;
  auto host = random_reals(n);
  Buffer<float> in(host);
  Buffer<int> count(1), where(n / 1000);
  (after ? find_peaks_ahead : find_peaks)<<<1056, 256>>>(count, where, in, n);
  int want = 0;
  for (float v : host) want += v > 0.9999f;
  EXPECT(count.download()[0] == want);
}

__global__ void integrate_ahead(float* out, const float* in, int n, int steps) {
  int stride = gridDim.x * blockDim.x;
  for (int i = thread_index(); i < n; i += 4 * stride) {
    float v[4];
    for (int k = 0; k < 4; k++) v[k] = i + k * stride < n ? in[i + k * stride] : 0;
    for (int k = 0; k < 4; k++)
      if (i + k * stride < n) out[i + k * stride] = orbit(v[k], steps);
  }
}

PAIR(load_behind_arithmetic, "exposed-latency") {
  const int n = 8 * 1056 * 256;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  (after ? integrate_ahead : integrate_all)<<<1056, 256>>>(out, in, n, 64);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], orbit(host[i], 64)));
}

// ---- Sums within a block: exposed-latency and barrier-wait ----

__device__ float sum_by_shuffles(float v) {
  __shared__ float of_warp[32];
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x >= 32) return 0;
  v = threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0;
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  return v;
}

__device__ float sum_by_tree(float v) {
  __shared__ float part[256];
  part[threadIdx.x] = v;
  __syncthreads();
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    if (threadIdx.x < step)
      part[threadIdx.x] += part[threadIdx.x + step];
    __syncthreads();
  }
  return part[0];
}

__device__ float sum_by_one_thread(float v) {
  __shared__ float part[256];
  part[threadIdx.x] = v;
  __syncthreads();
  float sum = 0;
  if (threadIdx.x == 0)
    for (int k = 0; k < blockDim.x; k++)
      sum += part[k];
  return sum;
}

template <float (*SUM)(float), int EACH>
__global__ void sum_squares(float* sums, const float* in) {
  float mine = 0;
  for (int k = 0; k < EACH; k++) {
    float v = in[(blockIdx.x * EACH + k) * blockDim.x + threadIdx.x];
    mine += v * v;
  }
  float sum = SUM(mine);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

template <float (*SUM)(float), int EACH>
static void run_sum(int n) {
  auto host = random_reals(n);
  Buffer<float> in(host), sums(n / 256 / EACH);
  sum_squares<SUM, EACH><<<n / 256 / EACH, 256>>>(sums, in);
  auto got = sums.download();
  EXPECT(near(std::accumulate(got.begin(), got.end(), 0.0), n / 3.0, 1e-2));
}

PAIR(one_value_for_a_sum, "exposed-latency") {
  (after ? run_sum<sum_by_shuffles, 8> : run_sum<sum_by_shuffles, 1>)(1 << 23);
}
PAIR(tree_of_barriers, "barrier-wait") {
  (after ? run_sum<sum_by_shuffles, 1> : run_sum<sum_by_tree, 1>)(1 << 23);
}
PAIR(thread_zero_sums, "barrier-wait") {
  (after ? run_sum<sum_by_shuffles, 1> : run_sum<sum_by_one_thread, 1>)(1 << 22);
}
PAIR(tree_after_many_loads, "barrier-wait") {
  (after ? run_sum<sum_by_shuffles, 32> : run_sum<sum_by_tree, 32>)(1 << 24);
}

PAIR(blocks_of_1024, "barrier-wait") {
  const int n = 1 << 23, block = after ? 256 : 1024;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  differences<<<n / block, block, block * sizeof(float)>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], host[i] - (i % block ? host[i - 1] : 0)));
}

// ---- More items for a thread, and scans ----

template <int ROWS>
__global__ void gradient(float* out, const float* in, int width) {
  int x = thread_index(), first = blockIdx.y * ROWS;
  float left[ROWS], right[ROWS];
  for (int r = 0; r < ROWS; r++) {
    left[r] = in[(first + r) * width + max(x - 1, 0)];
    right[r] = in[(first + r) * width + min(x + 1, width - 1)];
  }
  for (int r = 0; r < ROWS; r++) out[(first + r) * width + x] = right[r] - left[r];
}

PAIR(one_pixel_each, "exposed-latency") {
  const int side = 3072;
  auto host = random_reals(side * side);
  Buffer<float> in(host), out(side * side);
  (after ? gradient<4> : gradient<1>)<<<dim3(side / 128, after ? side / 4 : side), 128>>>(out, in, side);
  auto got = out.download();
  EXPECT_SAMPLED(y, side, near(got[y * side + 5], host[y * side + 6] - host[y * side + 4]));
}

__global__ void scan_by_steps(int* out, const int* in) {
  __shared__ int part[256];
  int t = threadIdx.x;
  part[t] = in[thread_index()];
  __syncthreads();
  for (int step = 1; step < blockDim.x; step *= 2) {
    int left = t >= step ? part[t - step] : 0;
    __syncthreads();
    part[t] += left;
    __syncthreads();
  }
  out[thread_index()] = part[t];
}

__device__ int scan_warp(int v) {
  for (int step = 1; step < 32; step *= 2) {
    int left = __shfl_up_sync(~0u, v, step);
    if (threadIdx.x % 32 >= step) v += left;
  }
  return v;
}

__global__ void scan_by_shuffles(int* out, const int* in) {
  __shared__ int totals[32];
  int t = threadIdx.x, v = scan_warp(in[thread_index()]);
  if (t % 32 == 31) totals[t / 32] = v;
  __syncthreads();
  if (t < 32) totals[t] = scan_warp(t < blockDim.x / 32 ? totals[t] : 0);
  __syncthreads();
  out[thread_index()] = v + (t >= 32 ? totals[t / 32 - 1] : 0);
}

PAIR(scan_of_barriers, "barrier-wait") {
  const int n = 1 << 22;
  auto host = random_integers(n, 100);
  Buffer<int> in(host), out(n);
  (after ? scan_by_shuffles : scan_by_steps)<<<n / 256, 256>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == std::accumulate(&host[i / 256 * 256], &host[i] + 1, 0));
}

// ---- Shapes that look wrong, and cost nothing ----

PAIR(blocks_of_240, "partial-warp") { run_blend(1 << 23, after ? 256 : 240); }

__global__ void integrate_staged(float* out, const float* in, int steps) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = in[thread_index()];
  __syncthreads();
  out[thread_index()] = orbit(staged[threadIdx.x ^ 1], steps);
}

PAIR(shared_memory_under_work, "low-occupancy") {
  const int n = 132 * 24 * 256;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  integrate_staged<<<n / 256, 256, after ? 1024 : 48 * 1024>>>(out, in, 300);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], orbit(host[i ^ 1], 300), 1e-2));
}

__global__ void copy_vectors(float4* out, const float4* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) out[i] = in[i];
}

PAIR(tail_behind_dram, "tail-wave") {
  const int n = 3 << 22;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  copy_vectors<<<after ? 264 : 200, 1024>>>((float4*)out.data, (float4*)in.data, n / 4);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == host[i]);
}
