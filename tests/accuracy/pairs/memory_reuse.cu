// Pairs for the rules about where data is kept: missed-reuse, global-accumulator,
// memory-placement, constant-serialized and atomic-contention.

#include "../cases.cuh"

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// ---- missed-reuse ----

__global__ void gemm_plain(float* c, const float* a, const float* b, int n, int depth) {
  int column = global_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < depth; k++) sum += a[row * depth + k] * b[k * n + column];
  c[row * n + column] = sum;
}

// Each thread computes R x R results.
template <int R>
__global__ void gemm_tiled(float* c, const float* a, const float* b, int n, int depth) {
  __shared__ float left[16 * R][16], right[16][16 * R];
  int tx = threadIdx.x, ty = threadIdx.y, row0 = blockIdx.y * 16 * R, column0 = blockIdx.x * 16 * R;
  float sum[R][R] = {};
  for (int k0 = 0; k0 < depth; k0 += 16) {
    for (int i = 0; i < 16 * R; i += 16) {
      left[ty + i][tx] = a[(row0 + ty + i) * depth + k0 + tx];
      right[ty][tx + i] = b[(k0 + ty) * n + column0 + tx + i];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) sum[i][j] += left[ty + 16 * i][k] * right[k][tx + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < R; i++)
    for (int j = 0; j < R; j++) c[(row0 + ty + 16 * i) * n + column0 + tx + 16 * j] = sum[i][j];
}

static void multiply(void (*kernel)(float*, const float*, const float*, int, int), int tile) {
  const int n = 1280, depth = 128;
  auto a = random_reals(n * depth, 1), b = random_reals(n * depth, 2);
  Buffer<float> d_a(a), d_b(b), c(n * n);
  kernel<<<dim3(n / tile, n / tile), dim3(16, 16)>>>(c, d_a, d_b, n, depth);
  auto got = c.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < depth; k++) sum += a[i / n * depth + k] * b[k * n + i % n];
    return sum;
  };
  EXPECT_SAMPLED(i, n * n, near(got[i], want(i)));
}

PAIR(gemm_shared_tile, "missed-reuse") { multiply(after ? gemm_tiled<1> : gemm_plain, 16); }

PAIR(gemm_register_tile, "missed-reuse") {
  multiply(after ? gemm_tiled<4> : gemm_tiled<1>, after ? 64 : 16);
}

__global__ void heat_plain(float* out, const float* in, int pitch) {
  int at = (blockIdx.y * 8 + threadIdx.y + 1) * pitch + global_index() + 32;
  out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - pitch] + in[at + pitch]);
}

__global__ void heat_tiled(float* out, const float* in, int pitch) {
  __shared__ float tile[10][34];
  int x = threadIdx.x + 1, y = threadIdx.y + 1;
  int at = (blockIdx.y * 8 + y) * pitch + global_index() + 32;
  tile[y][x] = in[at];
  if (x == 1) tile[y][0] = in[at - 1];
  if (x == 32) tile[y][33] = in[at + 1];
  if (y == 1) tile[0][x] = in[at - pitch];
  if (y == 8) tile[9][x] = in[at + pitch];
  __syncthreads();
  out[at] = 0.2f * (tile[y][x] + tile[y][x - 1] + tile[y][x + 1] + tile[y - 1][x] + tile[y + 1][x]);
}

PAIR(five_point_tile, "missed-reuse") {
  const int n = 2560, pitch = n + 64;
  auto in = random_reals(pitch * (n + 2));
  Buffer<float> d_in(in), out(in.size());
  (after ? heat_tiled : heat_plain)<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(out, d_in, pitch);
  auto got = out.download();
  auto right = [&](size_t at) {
    return near(got[at], 0.2 * (in[at] + in[at - 1] + in[at + 1] + in[at - pitch] + in[at + pitch]));
  };
  EXPECT_SAMPLED(i, n * n, right((i / n + 1) * pitch + i % n + 32));
}

template <bool HOISTED>
__global__ void project(float* out, const float* x, const float* y, int rows, int n) {
  int i = global_index();
  float own_x = HOISTED ? x[i] : 0, own_y = HOISTED ? y[i] : 0;
  for (int r = 0; r < rows; r++) out[r * n + i] = HOISTED ? own_x * r + own_y : x[i] * r + y[i];
}

PAIR(reloads_hoisted, "missed-reuse") {
  const int n = 1056 * 256, rows = 48;
  auto x = random_reals(n, 1), y = random_reals(n, 2);
  Buffer<float> d_x(x), d_y(y), out(n * rows);
  (after ? project<true> : project<false>)<<<n / 256, 256>>>(out, d_x, d_y, rows, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * rows, near(got[i], x[i % n] * (i / n) + y[i % n]));
}

__host__ __device__ float pull_of(float4 other, float4 own) {
  float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
  float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
  return other.w * inverse * inverse * inverse * (dx + 2 * dy + 3 * dz);
}

template <bool TILED>
__global__ void attract(float* force, const float4* bodies, int sources) {
  __shared__ float4 tile[TILED ? 256 : 1];
  float4 own = bodies[global_index()];
  float sum = 0;
  for (int first = 0; first < sources; first += 256) {
    if (TILED) {
      tile[threadIdx.x] = bodies[first + threadIdx.x];
      __syncthreads();
    }
    for (int j = 0; j < 256; j++) sum += pull_of(TILED ? tile[j] : bodies[first + j], own);
    if (TILED) __syncthreads();
  }
  force[global_index()] = sum;
}

PAIR(bodies_tile, "missed-reuse") {
  const int n = 1056 * 256, sources = 256;
  auto values = random_reals(4 * n);
  Buffer<float> bodies(values), force(n);
  (after ? attract<true> : attract<false>)<<<n / 256, 256>>>(force, (float4*)bodies.data, sources);
  auto got = force.download();
  auto want = [&, host = (const float4*)values.data()](size_t i) {
    double sum = 0;
    for (int j = 0; j < sources; j++) sum += pull_of(host[j], host[i]);
    return sum;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i), 1e-2));
}

// ---- global-accumulator ----

__global__ void gemm_in_place(float* c, const float* a, const float* b, int n, int depth) {
  int column = global_index(), row = blockIdx.y * blockDim.y + threadIdx.y;
  for (int k = 0; k < depth; k++) c[row * n + column] += a[row * depth + k] * b[k * n + column];
}

PAIR(gemm_sum_in_register, "global-accumulator") { multiply(after ? gemm_plain : gemm_in_place, 16); }

template <bool IN_REGISTER, int ROUNDS>
__global__ void add_frames(float* total, const float* frames, int count, int n) {
  int i = global_index();
  float sum = IN_REGISTER ? total[i] : 0;
  for (int f = 0; f < count; f++) {
    float v = frames[f * n + i];
    for (int k = 0; k < ROUNDS; k++) v = v * v * 0.5f + 0.25f;
    (IN_REGISTER ? sum : total[i]) += v;
  }
  if (IN_REGISTER) total[i] = sum;
}

template <int ROUNDS>
static void sum_frames(bool after, int count) {
  const int n = 1056 * 256;
  auto frames = random_reals(n * count);
  Buffer<float> d_frames(frames), total(n);
  (after ? add_frames<true, ROUNDS> : add_frames<false, ROUNDS>)<<<n / 256, 256>>>(total, d_frames,
                                                                                   count, n);
  auto got = total.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int f = 0; f < count; f++) {
      float v = frames[f * n + i];
      for (int k = 0; k < ROUNDS; k++) v = v * v * 0.5f + 0.25f;
      sum += v;
    }
    return sum;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i)));
}

PAIR(frame_sums, "global-accumulator") { sum_frames<0>(after, 48); }
PAIR(frame_sums_under_work, "global-accumulator") { sum_frames<120>(after, 16); }

// ---- memory-placement ----

constexpr int TAPS = 32;
__constant__ float constant_taps[TAPS];

template <bool CONSTANT, int COUNT>
__global__ void filter(float* out, const float* in, const float* taps) {
  int i = global_index();
  float sum = 0;
  for (int k = 0; k < COUNT; k++) sum += (CONSTANT ? constant_taps[k] : taps[k]) * in[i + k];
  out[i] = sum;
}

PAIR(taps_to_constant, "memory-placement") {
  const int n = 4 << 20;
  auto in = random_reals(n + TAPS, 1), taps = random_reals(TAPS, 2);
  CHECK(cudaMemcpyToSymbol(constant_taps, taps.data(), sizeof constant_taps));
  Buffer<float> d_in(in), d_taps(taps), out(n);
  (after ? filter<true, TAPS> : filter<false, TAPS>)<<<n / 256, 256>>>(out, d_in, d_taps);
  auto got = out.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < TAPS; k++) sum += taps[k] * in[i + k];
    return sum;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i)));
}

template <bool CONSTANT>
__global__ void mix_channels(float* out, const float* in, const float* gains, int n) {
  int i = global_index();
  float sum = 0;
  for (int k = 0; k < 8; k++) sum += (CONSTANT ? constant_taps[k] : gains[k]) * in[k * n + i];
  out[i] = sum;
}

PAIR(gains_behind_dram, "memory-placement") {
  const int n = 2 << 20;
  auto in = random_reals(8 * n, 1), gains = random_reals(TAPS, 2);
  CHECK(cudaMemcpyToSymbol(constant_taps, gains.data(), sizeof constant_taps));
  Buffer<float> d_in(in), d_gains(gains), out(n);
  (after ? mix_channels<true> : mix_channels<false>)<<<n / 256, 256>>>(out, d_in, d_gains, n);
  auto got = out.download();
  auto want = [&](size_t i) {
    double sum = 0;
    for (int k = 0; k < 8; k++) sum += gains[k] * in[k * n + i];
    return sum;
  };
  EXPECT_SAMPLED(i, n, near(got[i], want(i)));
}

__device__ void running_sum(float* out, const float* in, int steps, int n) {
  int i = global_index();
  float sum = 0;
  for (int t = 0; t < steps; t++) out[t * n + i] = sum += in[t * n + i];
}

__global__ void running_sum_plain(float* out, const float* in, int steps, int n) {
  running_sum(out, in, steps, n);
}

__global__ void running_sum_restrict(float* __restrict__ out, const float* __restrict__ in,
                                     int steps, int n) {
  running_sum(out, in, steps, n);
}

PAIR(columns_restrict, "memory-placement") {
  const int n = 528 * 128, steps = 96;
  auto in = random_reals(n * steps);
  Buffer<float> d_in(in), out(n * steps);
  (after ? running_sum_restrict : running_sum_plain)<<<n / 128, 128>>>(out, d_in, steps, n);
  auto got = out.download();
  EXPECT_SAMPLED(i, n * (steps - 1), near(got[i + n], got[i] + in[i + n]));
}

__device__ void step_both(float* x, float* y, const float* vx, const float* vy) {
  x[global_index()] += 0.5f * vx[global_index()];
  y[global_index()] += 0.5f * vy[global_index()];
}

__global__ void step_plain(float* x, float* y, const float* vx, const float* vy) {
  step_both(x, y, vx, vy);
}

__global__ void step_restrict(float* __restrict__ x, float* __restrict__ y,
                              const float* __restrict__ vx, const float* __restrict__ vy) {
  step_both(x, y, vx, vy);
}

PAIR(restrict_behind_dram, "memory-placement") {
  const int n = 5 << 20;
  auto start = random_reals(n);
  Buffer<float> x(start), y(start), vx(start), vy(start);
  (after ? step_restrict : step_plain)<<<n / 256, 256>>>(x, y, vx, vy);
  auto got = y.download();
  EXPECT_SAMPLED(i, n, near(got[i], 1.5 * start[i]));
}

template <bool COPIED>
__global__ void apply_palette(float* out, const int* level, const float* palette) {
  __shared__ float copy[COPIED ? 256 : 1];
  if (COPIED) {
    copy[threadIdx.x] = palette[threadIdx.x];
    __syncthreads();
  }
  out[global_index()] = (COPIED ? copy : palette)[level[global_index()]];
}

PAIR(one_lookup_each, "memory-placement") {
  const int n = 6 << 20;
  auto palette = random_reals(256);
  auto level = random_integers(n, 256);
  Buffer<float> d_palette(palette), out(n);
  Buffer<int> d_level(level);
  (after ? apply_palette<true> : apply_palette<false>)<<<n / 256, 256>>>(out, d_level, d_palette);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == palette[level[i]]);
}

constexpr int ENTRIES = 2048;

__host__ __device__ unsigned stir(const unsigned* table, unsigned v, int rounds, int entries) {
  for (int r = 0; r < rounds; r++) v = table[v % entries] ^ (v >> 3) ^ (v << 29);
  return v;
}

__global__ void stir_global(unsigned* out, const unsigned* table, int rounds) {
  out[global_index()] = stir(table, scramble(global_index()), rounds, ENTRIES);
}

__global__ void stir_shared(unsigned* out, const unsigned* table, int rounds) {
  __shared__ unsigned copy[ENTRIES];
  for (int k = threadIdx.x; k < ENTRIES; k += blockDim.x) copy[k] = table[k];
  __syncthreads();
  out[global_index()] = stir(copy, scramble(global_index()), rounds, ENTRIES);
}

PAIR(table_to_shared, "memory-placement") {
  const int n = 1056 * 256, rounds = 48;
  auto table = tabulate(ENTRIES, [](size_t i) { return scramble(i + 7); });
  Buffer<unsigned> d_table(table), out(n);
  (after ? stir_shared : stir_global)<<<n / 256, 256>>>(out, d_table, rounds);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == stir(table.data(), scramble(i), rounds, ENTRIES));
}

// ---- constant-serialized ----

__constant__ float constant_curve[256];
__device__ float device_curve[256];

template <bool CONSTANT>
__global__ void apply_curve(float* out, const int* level) {
  int i = global_index();
  out[i] = CONSTANT ? constant_curve[level[i]] : __ldg(&device_curve[level[i]]);
}

static void map_levels(bool after, int n, int levels) {
  auto curve = random_reals(256);
  auto level = random_integers(n, levels);
  CHECK(cudaMemcpyToSymbol(constant_curve, curve.data(), sizeof constant_curve));
  CHECK(cudaMemcpyToSymbol(device_curve, curve.data(), sizeof device_curve));
  Buffer<int> d_level(level);
  Buffer<float> out(n);
  (after ? apply_curve<false> : apply_curve<true>)<<<n / 256, 256>>>(out, d_level);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, got[i] == curve[level[i]]);
}

PAIR(curve_to_global, "constant-serialized") { map_levels(after, 4 << 20, 256); }
PAIR(three_materials, "constant-serialized") { map_levels(after, 6 << 20, 3); }

// ---- atomic-contention ----

__device__ float warp_sum(float v) {
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  return v;
}

__global__ void dot_by_thread(float* total, const float* a, const float* b) {
  atomicAdd(total, a[global_index()] * b[global_index()]);
}

__global__ void dot_by_block(float* total, const float* a, const float* b) {
  __shared__ float partial[32];
  float v = warp_sum(a[global_index()] * b[global_index()]);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  v = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, v);
}

PAIR(dot_reduced_first, "atomic-contention") {
  const int n = 1056 * 256;
  Buffer<float> a(std::vector<float>(n, 2)), b(std::vector<float>(n, 0.5f)), total(1);
  (after ? dot_by_block : dot_by_thread)<<<n / 256, 256>>>(total, a, b);
  EXPECT(total.download()[0] == n);
}

template <bool BY_BLOCK>
__global__ void long_sums(float* total, const float* in, int n) {
  __shared__ float partial[32];
  float v = 0;
  for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) v += in[i];
  v = warp_sum(v);
  if (BY_BLOCK) {
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    v = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  }
  if (threadIdx.x % 32 == 0) atomicAdd(total, v);
}

PAIR(one_update_for_each_warp, "atomic-contention") {
  const int n = 16 << 20;
  Buffer<float> in(std::vector<float>(n, 1)), total(1);
  (after ? long_sums<true> : long_sums<false>)<<<264, 256>>>(total, in, n);
  EXPECT(total.download()[0] == n);
}

__global__ void tally_global(unsigned* bins, const unsigned char* text, int n) {
  for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[text[i]], 1);
}

__global__ void tally_shared(unsigned* bins, const unsigned char* text, int n) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = global_index(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[text[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

PAIR(bins_privatised, "atomic-contention") {
  const int n = 2 << 20;
  auto text = random_integers<unsigned char>(n, 256);
  Buffer<unsigned char> d_text(text);
  Buffer<unsigned> bins(256);
  (after ? tally_shared : tally_global)<<<1056, 256>>>(bins, d_text, n);
  std::vector<unsigned> want(256);
  for (unsigned char c : text) want[c]++;
  EXPECT(bins.download() == want);
}

__global__ void keep_by_thread(float* kept, int* count, const float* in, float least) {
  float v = in[global_index()];
  if (v >= least) kept[atomicAdd(count, 1)] = v;
}

__global__ void keep_by_block(float* kept, int* count, const float* in, float least) {
  __shared__ int own, base;
  if (threadIdx.x == 0) own = 0;
  __syncthreads();
  float v = in[global_index()];
  int place = v >= least ? atomicAdd(&own, 1) : -1;
  __syncthreads();
  if (threadIdx.x == 0 && own) base = atomicAdd(count, own);
  __syncthreads();
  if (place >= 0) kept[base + place] = v;
}

static void keep_above(bool after, float least) {
  const int n = 4 << 20;
  auto in = random_reals(n);
  Buffer<float> d_in(in), kept(n);
  Buffer<int> count(1);
  (after ? keep_by_block : keep_by_thread)<<<n / 256, 256>>>(kept, count, d_in, least);
  int want = 0;
  for (float v : in) want += v >= least;
  EXPECT(count.download()[0] == want);
  auto got = kept.download();
  EXPECT_SAMPLED(i, want, got[i] >= least);
}

PAIR(queue_by_block, "atomic-contention") { keep_above(after, 0.5f); }
PAIR(queue_seldom_used, "atomic-contention") { keep_above(after, 0.999f); }

template <bool BY_WARP>
__global__ void row_energy(float* energy, const float* in) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  float v = in[global_index()] * in[global_index()];
  if (BY_WARP) v = warp_sum(v);
  if (!BY_WARP || threadIdx.x % 32 == 0) atomicAdd(&sum, v);
  __syncthreads();
  if (threadIdx.x == 0) energy[blockIdx.x] = sum;
}

PAIR(shared_sum_by_warp, "atomic-contention") {
  const int rows = 4224;
  Buffer<float> in(std::vector<float>(rows * 256, 2)), energy(rows);
  (after ? row_energy<true> : row_energy<false>)<<<rows, 256>>>(energy, in);
  auto got = energy.download();
  EXPECT_SAMPLED(i, rows, got[i] == 1024);
}
