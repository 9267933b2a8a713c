// Pairs for the rules about branches, arithmetic and loops.

#include "../cases.cuh"

#include <algorithm>

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Runs a kernel that maps one array to another, and compares it with `want(input, index)`.
template <class Want, class... More>
static void run_map(void (*kernel)(float*, const float*, More...), int n, Want want, More... more) {
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  kernel<<<n / 256, 256>>>(out, in, more...);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], want(host[i], i)));
}

// ---- divergent-branch ----

__host__ __device__ inline float heat(float v, int steps) {
  for (int s = 0; s < steps; s++) v += 0.05f * v * (1 - v);
  return v;
}

__host__ __device__ inline float cool(float v, int steps) {
  for (int s = 0; s < steps; s++) v -= 0.02f * v * (v * v + 0.1f);
  return v;
}

template <bool RENUMBERED, int STEPS>
__global__ void alternate(float* out, const float* in) {
  int t = thread_index(), i = RENUMBERED ? t / 64 * 64 + t % 32 * 2 + t / 32 % 2 : t;
  float v = in[i];
  if (i % 2)
    v = heat(v, STEPS);
  else
    v = cool(v, STEPS);
  out[i] = v;
}

template <int STEPS>
static void run_alternate(bool after, int n) {
  run_map(after ? alternate<true, STEPS> : alternate<false, STEPS>, n,
          [](float v, size_t i) { return i % 2 ? heat(v, STEPS) : cool(v, STEPS); });
}

PAIR(odd_and_even, "divergent-branch") { run_alternate<64>(after, 1 << 21); }
PAIR(odd_and_even_briefly, "divergent-branch") { run_alternate<4>(after, 1 << 23); }

__global__ void by_material(float* out, const float* in, const int* material) {
  int i = thread_index();
  float v = in[i];
  if (material[i] == 0)
    v = heat(v, 64);
  else
    v = cool(v, 48);
  out[i] = v;
}

PAIR(mixed_materials, "divergent-branch") {
  const int n = 1 << 21;
  auto kinds = random_integers(n, 2, 7);
  if (after) std::partition(kinds.begin(), kinds.end(), [](int kind) { return kind == 0; });
  Buffer<int> material(kinds);
  run_map(by_material, n, [&](float v, size_t i) { return kinds[i] ? cool(v, 48) : heat(v, 64); },
          (const int*)material);
}

__global__ void substeps(float* out, const float* in, const int* steps) {
  int i = thread_index();
  out[i] = cool(in[i], steps[i]);
}

PAIR(uneven_substeps, "divergent-branch") {
  const int n = 1 << 20;
  auto counts = random_integers(n, 64, 7);
  for (int& count : counts) count = 1 + count * count / 16;
  if (after) std::sort(counts.rbegin(), counts.rend());
  Buffer<int> steps(counts);
  run_map(substeps, n, [&](float v, size_t i) { return cool(v, counts[i]); }, (const int*)steps);
}

template <bool EDGES>
__global__ void cells(float* out, const float* in) {
  int i = thread_index(), x = i % 64;
  float v = in[i];
  if (x == 0 || x == 63) {
    if (!EDGES) return;
    v = cool(v, 100);
  }
  out[i] = 2 * v;
}

__global__ void edge_cells(float* out, const float* in) {
  int t = thread_index(), i = t / 2 * 64 + t % 2 * 63;
  out[i] = 2 * cool(in[i], 100);
}

PAIR(costly_walls, "divergent-branch") {
  const int n = 1 << 21;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  (after ? cells<false> : cells<true>)<<<n / 256, 256>>>(out, in);
  if (after) edge_cells<<<n / 32 / 256, 256>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], 2 * ((i + 1) % 64 < 2 ? cool(host[i], 100) : host[i])));
}

template <bool PACKED>
__global__ void block_maxima(float* out, const float* in) {
  __shared__ float best[128];
  int t = threadIdx.x;
  best[t] = in[thread_index()];
  __syncthreads();
  for (int step = 1; step < blockDim.x; step *= 2) {
    int i = PACKED ? 2 * step * t : t;
    if (PACKED ? i < blockDim.x : t % (2 * step) == 0)
      best[i] = fmaxf(best[i], best[i + step]);
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = best[0];
}

PAIR(tree_by_remainder, "divergent-branch") {
  const int n = 1 << 22;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n / 128);
  (after ? block_maxima<true> : block_maxima<false>)<<<n / 128, 128>>>(out, in);
  auto got = out.download();
  EXPECT_SAMPLED(i, n / 128, got[i] == *std::max_element(&host[128 * i], &host[128 * i] + 128));
}

// ---- double-precision ----

__host__ __device__ inline float spring_double(float x, int steps) {
  float v = 0;
  for (int s = 0; s < steps; s++) {
    v = 0.99 * v - 0.1 * x;
    x += 0.1 * v;
  }
  return x;
}

__host__ __device__ inline float spring_float(float x, int steps) {
  float v = 0;
  for (int s = 0; s < steps; s++) {
    v = 0.99f * v - 0.1f * x;
    x += 0.1f * v;
  }
  return x;
}

template <float (*FORMULA)(float, int)>
__global__ void apply(float* out, const float* in, int count) {
  int i = thread_index();
  out[i] = FORMULA(in[i], count);
}

// `FAST` may be for the device alone, so `SLOW` is the reference for both.
#define RUN_FORMULA(SLOW, FAST, n, count) \
  run_map(after ? apply<FAST> : apply<SLOW>, n, [](float v, size_t) { return SLOW(v, count); }, count)

PAIR(bare_literals, "double-precision") { RUN_FORMULA(spring_double, spring_float, 1 << 20, 48); }

__host__ __device__ inline float celsius_double(float v, int) { return (v - 32.0) * 0.5556; }
__device__ float celsius_float(float v, int) { return (v - 32.0f) * 0.5556f; }

PAIR(one_bare_literal, "double-precision") {
  RUN_FORMULA(celsius_double, celsius_float, 1 << 23, 0);
}

__host__ __device__ inline float density_double(float x, int count) {
  float sum = 0;
  for (int k = 0; k < count; k++) {
    float d = x - 0.05f * k;
    sum += exp(-0.5 * d * d);
  }
  return sum;
}

__device__ float density_float(float x, int count) {
  float sum = 0;
  for (int k = 0; k < count; k++) {
    float d = x - 0.05f * k;
    sum += expf(-0.5f * d * d);
  }
  return sum;
}

PAIR(double_exponential, "double-precision") {
  RUN_FORMULA(density_double, density_float, 1 << 19, 32);
}

// ---- slow-math ----

__host__ __device__ inline float misfit_pow(float x, int count) {
  float sum = 0;
  for (int k = 0; k < count; k++)
    sum += powf(x - 0.05f * k, 2.0f);
  return sum;
}

__device__ float misfit_product(float x, int count) {
  float sum = 0;
  for (int k = 0; k < count; k++) {
    float d = x - 0.05f * k;
    sum += d * d;
  }
  return sum;
}

PAIR(square_by_pow, "slow-math") { RUN_FORMULA(misfit_pow, misfit_product, 1 << 20, 8); }

__host__ __device__ inline float potential_sqrt(float x, int count) {
  float sum = 0, charge = 0;
  for (int k = 0; k < count; k++, charge += 0.02f)
    sum += 1.0f / sqrtf((x - charge) * (x - charge) + 0.01f);
  return sum;
}

__device__ float potential_rsqrt(float x, int count) {
  float sum = 0, charge = 0;
  for (int k = 0; k < count; k++, charge += 0.02f)
    sum += rsqrtf((x - charge) * (x - charge) + 0.01f);
  return sum;
}

PAIR(one_over_root, "slow-math") { RUN_FORMULA(potential_sqrt, potential_rsqrt, 1 << 20, 48); }

__host__ __device__ inline float waves_exact(float x, int count) {
  float sum = 0, phase = x;
  for (int k = 0; k < count; k++, phase += 0.1f)
    sum += sinf(phase) * expf(-phase);
  return sum;
}

__device__ float waves_fast(float x, int count) {
  float sum = 0, phase = x;
  for (int k = 0; k < count; k++, phase += 0.1f)
    sum += __sinf(phase) * __expf(-phase);
  return sum;
}

PAIR(damped_waves, "slow-math") { RUN_FORMULA(waves_exact, waves_fast, 1 << 20, 24); }

__host__ __device__ inline float digit_sums(float x, int base) {
  int sum = 0;
  for (int k = 1; k <= 4; k++)
    for (int rest = k * int(x * (1 << 24)), digit = 0; digit < 8; digit++, rest /= base)
      sum += rest % base;
  return sum;
}

__device__ float decimal_sums(float x, int) { return digit_sums(x, 10); }

PAIR(base_at_run_time, "slow-math") { RUN_FORMULA(digit_sums, decimal_sums, 1 << 21, 10); }

__host__ __device__ inline float ratio_exact(float x, int) { return x / (x + 1); }
__device__ float ratio_fast(float x, int) { return __fdividef(x, x + 1); }

PAIR(one_division, "slow-math") { RUN_FORMULA(ratio_exact, ratio_fast, 1 << 23, 0); }

__host__ __device__ inline float sigmoid_exact(float x, int) { return 1 / (1 + expf(-x)); }
__device__ float sigmoid_fast(float x, int) { return 1 / (1 + __expf(-x)); }

PAIR(one_exponential, "slow-math") { RUN_FORMULA(sigmoid_exact, sigmoid_fast, 1 << 23, 0); }

// ---- loop-overhead ----

constexpr int WIDTH = 2048;

template <int RADIUS>
__global__ void box_filter(float* out, const float* in, int radius) {
  const int reach = RADIUS ? RADIUS : radius;
  const float* middle = in + thread_index() + reach * (WIDTH + 1);
  float sum = 0;
  for (int dy = -reach; dy <= reach; dy++)
    for (int dx = -reach; dx <= reach; dx++)
      sum += middle[dy * WIDTH + dx];
  out[thread_index()] = sum;
}

PAIR(radius_at_run_time, "loop-overhead") {
  const int n = WIDTH * WIDTH;
  auto host = random_reals(n + 2 * (WIDTH + 1));
  Buffer<float> in(host), out(n);
  (after ? box_filter<1> : box_filter<0>)<<<n / 256, 256>>>(out, in, 1);
  auto got = out.download();
  auto row = [&](size_t at) { return host[at] + host[at + 1] + host[at + 2]; };
  EXPECT_SAMPLED(i, n, near(got[i], row(i) + row(i + WIDTH) + row(i + 2 * WIDTH)));
}

template <int UNROLL>
__host__ __device__ inline float logistic(float x, int steps) {
#pragma unroll UNROLL
  for (int s = 0; s < steps; s++)
    x = 0.9f * x + 0.05f;
  return x;
}

PAIR(never_unrolled, "loop-overhead") { RUN_FORMULA(logistic<1>, logistic<8>, 1 << 20, 256); }

template <int PLANES>
__global__ void sum_planes(float* out, const float* in, int planes, int n) {
  int i = thread_index();
  float sum = 0;
  for (int p = 0; p < (PLANES ? PLANES : planes); p++)
    sum += in[p * n + i];
  out[i] = sum;
}

PAIR(short_loop_over_dram, "loop-overhead") {
  const int n = 1 << 21, planes = 8;
  auto host = random_reals(n * planes);
  Buffer<float> in(host), out(n);
  (after ? sum_planes<planes> : sum_planes<0>)<<<n / 256, 256>>>(out, in, planes, n);
  auto got = out.download();
  for (size_t i : sample_of(n)) {
    float want = 0;
    for (int p = 0; p < planes; p++) want += host[p * n + i];
    EXPECT(near(got[i], want));
  }
}

template <int SUMS>
__global__ void quadrature(float* out, const float* in, int points) {
  float scale = in[thread_index()], sums[SUMS] = {};
  for (int k = 0; k < points; k += SUMS)
    for (int s = 0; s < SUMS; s++)
      sums[s] += scale * scale;
  for (int s = 1; s < SUMS; s++) sums[0] += sums[s];
  out[thread_index()] = sums[0];
}

PAIR(one_sum_on_few_warps, "loop-overhead") {
  run_map(after ? quadrature<4> : quadrature<1>, 132 * 256,
          [](float v, size_t) { return 8192 * v * v; }, 8192);
}

PAIR(one_sum_on_many_warps, "loop-overhead") {
  run_map(after ? quadrature<4> : quadrature<1>, 1 << 20,
          [](float v, size_t) { return 512 * v * v; }, 512);
}

// ---- Slow code behind slower memory ----

template <float (*FORMULA)(float, int)>
__global__ void apply_to_vectors(float* out, const float* in, int count) {
  float4 v = reinterpret_cast<const float4*>(in)[thread_index()];
  reinterpret_cast<float4*>(out)[thread_index()] =
      make_float4(FORMULA(v.x, count), FORMULA(v.y, count), FORMULA(v.z, count), FORMULA(v.w, count));
}

template <float (*SLOW)(float, int), float (*FAST)(float, int)>
static void run_on_vectors(bool after, int count, float (*want)(float, int)) {
  const int n = 3 << 22;
  auto host = random_reals(n);
  Buffer<float> in(host), out(n);
  (after ? apply_to_vectors<FAST> : apply_to_vectors<SLOW>)<<<n / 1024, 256>>>(out, in, count);
  auto got = out.download();
  EXPECT_SAMPLED(i, n, near(got[i], want(host[i], count)));
}

__host__ __device__ inline float bucket(float x, int buckets) { return int(x * 4096) % buckets; }
__device__ float bucket_of_100(float x, int) { return bucket(x, 100); }

PAIR(one_remainder, "slow-math") { run_on_vectors<bucket, bucket_of_100>(after, 100, bucket); }

PAIR(doubles_behind_dram, "double-precision") {
  run_on_vectors<spring_double, spring_float>(after, 1, spring_double);
}
