// For each rule about execution: kernels that fire it, their fixed versions, and near misses.
// "fires: KERNEL RULE CAUSE" marks every warning of those rules, on its line, and "notes: ..." a
// finding that must stay a note. Any other kernel must draw no warning from them.

#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

constexpr int N = 128, COUNT = N * N;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int row_index() { return blockIdx.y * blockDim.y + threadIdx.y; }

// ---- divergent-branch ----

__device__ float grow(float v) {
#pragma unroll
  for (int k = 0; k < 40; k++) v = v * 1.001f + 0.5f;
  return v;
}

__device__ float shrink(float v) {
#pragma unroll
  for (int k = 0; k < 40; k++) v = v * v * 0.25f;
  return v;
}

__global__ void by_parity(float* out, const float* in) {
  int i = thread_index();
  float v = in[i];
  if (i % 2)  // fires: by_parity divergent-branch lane parity
    v = grow(v);
  else
    v = shrink(v);
  out[i] = v;
}

__global__ void by_warp(float* out, const float* in) {
  int i = thread_index();
  float v = in[i];
  if (i / 32 % 2)
    v = grow(v);
  else
    v = shrink(v);
  out[i] = v;
}

__global__ void by_half(float* out, const float* in) {
  int i = thread_index();
  float v = in[i];
  if (i % 32 < 16)  // fires: by_half divergent-branch lane range
    v = grow(v);
  else
    v = shrink(v);
  out[i] = v;
}

// The lanes take different paths through tanh, which is the library's affair.
__global__ void inside_tanh(float* out, const int* kind) {
  int i = thread_index();
  out[i] = tanh(kind[i] % 16 / 12.0);  // fires: inside_tanh double-precision literal
}

__global__ void by_data(float* out, const float* in, const int* kind, int n) {
  int i = thread_index();
  if (i >= n) return;
  float v = in[i];
  if (kind[i] & 4)  // fires: by_data divergent-branch data
    v = grow(v);
  else
    v = shrink(v);
  out[i] = v;
}

__global__ void uneven(float* out, const int* rounds) {
  int i = thread_index(), count = rounds[i] % 64;
  float v = i % 2;
  for (int k = 0; k < count; k++)  // fires: uneven divergent-branch uneven loop
    v = v * v * 0.25f + 1;
  out[i] = v;
}

__global__ void costly_edge(float* out, const float* in, int width) {
  int x = thread_index(), at = row_index() * N + x;
  float v = in[at];
  if (x == 0 || x == width - 1)  // fires: costly_edge divergent-branch boundary test
    v = shrink(grow(shrink(v)));
  out[at] = v;
}

__global__ void bounds_test(float* out, const float* in, int n) {
  int i = thread_index();
  if (i < n) out[i] = grow(in[i]);
}

__global__ void one_lane(float* out, const float* in) {
  if (threadIdx.x == 0) out[blockIdx.x] = grow(in[blockIdx.x]);
}

__global__ void short_branch(float* out, const int* kind) {
  int i = thread_index();
  if (kind[i] & 4) out[i] += 1;
}

__global__ void block_stride(float* out, const float* in, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[blockIdx.x * n + i] = grow(in[i]);
}

// How long it runs is known only afterwards, so there is nothing to sort by.
__global__ void escapes(float* out, const int* kind) {
  int i = thread_index(), steps = 0;
  for (float v = 1 + kind[i] % 64 / 64.0f; v < 2; steps++)  // notes: escapes divergent-branch uneven loop
    v = v * 1.01f;
  out[i] = steps;
}

// ---- low-occupancy and partial-warp ----

__device__ void swap_neighbours(float* out) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = out[thread_index()];
  __syncthreads();
  out[thread_index()] = staged[threadIdx.x ^ 1];
}

__global__ void much_shared(float* out) {  // fires: much_shared low-occupancy shared
  swap_neighbours(out);
}

__global__ void little_shared(float* out) { swap_neighbours(out); }

__global__ void one_big_block(float* out) { swap_neighbours(out); }

__global__ void one_warp_blocks(float* out) {  // fires: one_warp_blocks low-occupancy blocks
  out[thread_index()] = 1;
}

__global__ void blocks_of_48(float* out) {  // fires: blocks_of_48 partial-warp block size
  out[thread_index()] = 1;
}

__global__ void blocks_of_248(float* out) { out[thread_index()] = 1; }

__global__ void single_thread(float* out) { out[0] = 1; }

// ---- register-spill ----

template <int LIVE>
__device__ void churn(unsigned* data, int rounds) {
  unsigned state[LIVE], sum = 0;
#pragma unroll
  for (int k = 0; k < LIVE; k++) state[k] = data[thread_index()] + k;
#pragma unroll 1
  for (int r = 0; r < rounds; r++)
#pragma unroll
    for (int k = 0; k < LIVE; k++)
      state[k] += state[(k + 7) % LIVE] * state[(k + 19) % LIVE];
#pragma unroll
  for (int k = 0; k < LIVE; k++) sum ^= state[k];
  data[thread_index()] = sum;
}

__global__ void __launch_bounds__(256, 8) capped(unsigned* data) {
  churn<48>(data, 8);  // fires: capped register-spill limit
}

__global__ void __launch_bounds__(256, 4) uncapped(unsigned* data) { churn<48>(data, 8); }

// One register over a step, in a kernel that has enough warps for its arithmetic.
__global__ void just_over(unsigned* data) {  // notes: just_over low-occupancy registers
  churn<27>(data, 16);
}

// Few threads need many registers, but all have them.
__global__ void rare_path(unsigned* data, const int* index) {  // fires: rare_path low-occupancy registers
  if (index[index[thread_index()]] == 0) churn<64>(data, 2);
}

__global__ void __launch_bounds__(256, 4) rare_path_capped(unsigned* data, const int* index) {
  if (index[index[thread_index()]] == 0) churn<64>(data, 2);
}

// ---- small-grid and tail-wave ----

__global__ void flip_alone(float* out, const float* in, int n) {
  for (int row = 0; row < n; row++)  // fires: flip_alone small-grid serial loop
    for (int column = 0; column < n; column++) out[column * n + row] = in[row * n + column];
}

__global__ void flip_by_row(float* out, const float* in, int n) {
  int row = threadIdx.x;
  for (int column = 0; column < n; column++)  // fires: flip_by_row small-grid serial loop
    out[column * n + row] = in[row * n + column];
}

__global__ void sum_alone(float* out, const float* in, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += in[i];  // fires: sum_alone small-grid serial loop
  *out = sum;
}

__global__ void few_strides(float* out, const float* in, int n) {
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)  // fires: few_strides small-grid serial loop
    out[i] = grow(in[i]);
}

// Each of these has trips that need the one before.
__global__ void running_sum(float* out, const float* in, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) out[i] = sum += in[i];
}

__global__ void smooth_in_place(float* data, int n) {
  for (int i = 3; i < n; i++) data[i] = 0.5f * (data[i] + data[i - 3]);
}

__global__ void follow_list(int* out, const int* next, int n) {
  int at = 0;
  for (int i = 0; i < n; i++) at = next[at];
  *out = at;
}

// These grids are small only because their input is.
__global__ void tiny_product(float* out, const float* in, int n) {
  int column = thread_index(), row = row_index();
  float sum = 0;
  for (int k = 0; k < n; k++) sum += in[row * n + k] * in[k * n + column];
  out[row * n + column] = sum;
}

__global__ void tiny_map(float* out, const float* in) {
  out[thread_index()] = grow(shrink(in[thread_index()]));
}

__device__ void iterate(float* out, int rounds) {
  float v = threadIdx.x;
  for (int r = 0; r < rounds; r++) v = grow(v);
  out[thread_index()] = v;
}

__global__ void large_blocks(float* out, int rounds) {  // fires: large_blocks small-grid large blocks
  iterate(out, rounds);
}

__global__ void few_threads(float* out, int rounds) {  // notes: few_threads small-grid few threads
  iterate(out, rounds);
}

__global__ void one_over(float* out, int rounds) {  // fires: one_over tail-wave block size
  iterate(out, rounds);
}

__global__ void one_for_each(float* out, int rounds) { iterate(out, rounds); }

__global__ void round_number(float* out, int n) {  // fires: round_number tail-wave grid size
  float v = 0;
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) v += grow(i);
  out[thread_index()] = v;
}

// ---- A ladder of sums: barrier-wait and exposed-latency ----

__device__ float* staged_values(const float* in) {
  __shared__ float part[256];
  part[threadIdx.x] = in[thread_index()];
  __syncthreads();
  return part;
}

__global__ void sum_by_thread_0(float* out, const float* in) {
  float *part = staged_values(in), sum = 0;
  if (threadIdx.x != 0) return;
  for (int k = 0; k < blockDim.x; k++) sum += part[k];  // fires: sum_by_thread_0 barrier-wait serial sum
  out[blockIdx.x] = sum;
}

__global__ void sum_by_tree(float* out, const float* in) {
  float* part = staged_values(in);
  for (int step = blockDim.x / 2; step > 0; step >>= 1) {
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
    __syncthreads();  // fires: sum_by_tree barrier-wait tree
  }
  if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}

__global__ void sum_by_unrolled_tree(float* out, const float* in) {
  float* part = staged_values(in);
  for (int step = 128; step > 0; step /= 2) {
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
    __syncthreads();  // fires: sum_by_unrolled_tree barrier-wait tree
  }
  if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}

__global__ void scan_by_steps(float* out, const float* in) {
  float* part = staged_values(in);
  for (int step = 1; step < blockDim.x; step *= 2) {
    float left = threadIdx.x >= step ? part[threadIdx.x - step] : 0;
    __syncthreads();
    part[threadIdx.x] += left;
    __syncthreads();  // fires: scan_by_steps barrier-wait scan
  }
  out[thread_index()] = part[threadIdx.x];
}

// Every thread works at every step, so shuffles would not replace the barriers.
__global__ void butterflies(float* out, const float* in) {
  float* part = staged_values(in);
  for (int step = 1; step < blockDim.x; step *= 2) {
    float v = part[threadIdx.x] - part[threadIdx.x ^ step];
    __syncthreads();
    part[threadIdx.x] = v;
    __syncthreads();
  }
  out[thread_index()] = part[threadIdx.x];
}

__device__ void sum_by_shuffles(float* out, float v) {
  __shared__ float of_warp[8];
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x >= 8) return;
  v = of_warp[threadIdx.x];
  for (int step = 4; step > 0; step /= 2) v += __shfl_down_sync(0xff, v, step);
  if (threadIdx.x == 0) out[blockIdx.x] = v;
}

__global__ void sum_of_one_each(float* out, const float* in) {
  float mine = in[thread_index()];  // fires: sum_of_one_each exposed-latency reduction
  sum_by_shuffles(out, mine);
}

__global__ void sum_of_vectors(float* out, const float4* in, int n) {
  float mine = 0;
  for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x) {
    float4 v = in[i];
    mine += v.x + v.y + v.z + v.w;
  }
  sum_by_shuffles(out, mine);
}

__global__ void to_grey(unsigned char* grey, const unsigned char* rgb) {
  int i = thread_index();
  grey[i] = (rgb[3 * i] + rgb[3 * i + 1] + rgb[3 * i + 2]) / 3;  // fires: to_grey exposed-latency one item
}

__global__ void scan_for_peaks(int* count, const float* in, int each) {
  for (int k = 0; k < each; k++) {
    float v = in[(blockIdx.x * each + k) * blockDim.x + threadIdx.x];  // fires: scan_for_peaks exposed-latency loop
    if (v > 2) atomicAdd(count + k, 1);
  }
}

__global__ void scan_four_ahead(int* count, const float* in, int each) {
  for (int k = 0; k < each; k += 4) {
    float v[4];
    for (int j = 0; j < 4; j++) v[j] = in[(blockIdx.x * each + k + j) * blockDim.x + threadIdx.x];
    for (int j = 0; j < 4; j++)
      if (v[j] > 2) atomicAdd(count + k, 1);
  }
}

// ---- double-precision and slow-math ----

// Applies a formula in `x` 64 times to each element.
#define FORMULA(name, T, ...)                             \
  __global__ void name(T* data, int divisor, double dt) { \
    T x = data[thread_index()];                           \
    for (int k = 0; k < 64; k++) x = __VA_ARGS__;         \
    data[thread_index()] = x;                             \
  }

FORMULA(bare_literal, float, 0.5 * x + 0.25);  // fires: bare_literal double-precision literal
FORMULA(suffixed_literal, float, 0.5f * x + 0.25f);
FORMULA(double_data, double, 0.5 * x + 0.25);
FORMULA(double_step, float, x - dt * x);  // fires: double_step double-precision variable
FORMULA(integer_power, float, pow(x, divisor));  // fires: integer_power double-precision function
FORMULA(square, float, 1 - powf(x, 2.0f));  // fires: square slow-math power
FORMULA(cube, float, 1 - pow(x, 3));  // fires: cube slow-math power
FORMULA(product, float, 1 - x * x);
FORMULA(any_double_power, double, pow(x + 1, dt));
FORMULA(over_root, float, 1 / sqrtf(x + 1));  // fires: over_root slow-math root
FORMULA(by_rsqrt, float, rsqrtf(x + 1));
FORMULA(ratio, float, (x + 1) / (x + 2));  // fires: ratio slow-math division
FORMULA(sine, float, sinf(x + 1));  // fires: sine slow-math function
FORMULA(fast_sine, float, __sinf(x + 1));
FORMULA(remainder_of, int, (x * 7 + k) % divisor);  // fires: remainder_of slow-math integer division
FORMULA(remainder_of_13, int, (x * 7 + k) % 13);
FORMULA(remainder_by_data, int, 1000 % (x % 8 + 9));

// Angles this large take the path of sinf that works with doubles.
__global__ void huge_angles(float* out) {
  out[thread_index()] = sinf(1e9f + 1000.0f * thread_index());  // fires: huge_angles slow-math function
}

__global__ void one_bare_literal(float4* data) {
  data[thread_index()].x *= 0.1;  // notes: one_bare_literal double-precision literal
}

// ---- loop-overhead ----

template <int RADIUS>
__device__ void filter(float* out, const float* in, int radius) {
  const int reach = RADIUS ? RADIUS : radius;
  float sum = 0;
  for (int dy = -reach; dy <= reach; dy++)  // fires: any_radius loop-overhead control
    for (int dx = -reach; dx <= reach; dx++) sum += in[thread_index() + (dy + 2) * N + dx];
  out[thread_index()] = sum;
}

__global__ void any_radius(float* out, const float* in, int radius) { filter<0>(out, in, radius); }
__global__ void fixed_radius(float* out, const float* in) { filter<2>(out, in, 0); }

__global__ void rolled(float* out, int steps) {
  float v = threadIdx.x;
#pragma unroll 1
  for (int s = 0; s < steps; s++) v = v * 0.5f + 1;  // fires: rolled loop-overhead control
  out[thread_index()] = v;
}

__global__ void one_chain(float* out, int steps) {
  float v = threadIdx.x, sum = 0;
  for (int s = 0; s < steps; s++) sum += v * v;  // fires: one_chain loop-overhead chain
  out[thread_index()] = sum;
}

template <class T>
static T* upload(const std::vector<T>& host) {
  T* device;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T>
static void apply(void (*formula)(T*, int, double), const std::vector<T>& host) {
  T* data = upload(host);
  formula<<<COUNT / 256, 256>>>(data, 13, 0.1);
  cudaFree(data);
}

int main() {
  std::vector<int> random(COUNT), sorted(COUNT);
  for (unsigned i = 0, state = 1; i < COUNT; i++) {
    state = state * 1664525u + 1013904223u;
    random[i] = (state >> 8) % COUNT;
    sorted[i] = i;
  }
  const std::vector<float> ones(160 * COUNT, 1);
  float *in = upload(ones), *out = upload(ones);
  int *d_random = upload(random), *d_sorted = upload(sorted);
  const int blocks = COUNT / 256;
  const dim3 wide(32, 8), wide_grid(N / 32, N / 8);

  by_parity<<<blocks, 256>>>(out, in);
  by_warp<<<blocks, 256>>>(out, in);
  by_half<<<blocks, 256>>>(out, in);
  inside_tanh<<<blocks, 256>>>(out, d_random);
  by_data<<<blocks, 256>>>(out, in, d_random, COUNT - 7);
  uneven<<<blocks, 256>>>(out, d_random);
  costly_edge<<<wide_grid, wide>>>(out, in, N);
  bounds_test<<<1, 64>>>(out, in, 40);
  one_lane<<<blocks, 256>>>(out, in);
  short_branch<<<blocks, 256>>>(out, d_random);
  escapes<<<blocks, 256>>>(out, d_random);
  block_stride<<<blocks, 256>>>(out, in, 264);

  much_shared<<<1024, 128, 40 * 1024>>>(out);
  little_shared<<<1024, 128, 1024>>>(out);
  one_big_block<<<1, 64, 40 * 1024>>>(out);
  one_warp_blocks<<<8192, 32>>>(out);
  blocks_of_48<<<blocks, 48>>>(out);
  blocks_of_248<<<blocks, 248>>>(out);
  single_thread<<<1, 1>>>(out);

  capped<<<132, 256>>>((unsigned*)out);
  uncapped<<<132, 256>>>((unsigned*)out);
  just_over<<<blocks, 256>>>((unsigned*)out);
  rare_path<<<blocks, 256>>>((unsigned*)out, d_sorted);
  rare_path_capped<<<blocks, 256>>>((unsigned*)out, d_sorted);

  flip_alone<<<1, 1>>>(out, in, N);
  flip_by_row<<<1, N>>>(out, in, N);
  sum_alone<<<1, 1>>>(out, in, COUNT);
  few_strides<<<4, 256>>>(out, in, COUNT);
  running_sum<<<1, 1>>>(out, in, 1000);
  smooth_in_place<<<1, 1>>>(out, 1000);
  follow_list<<<1, 1>>>((int*)out, d_random, 1000);
  tiny_product<<<dim3(2, 8), wide>>>(out, in, 64);
  tiny_map<<<2, 1024>>>(out, in);
  large_blocks<<<8, 1024>>>(out, 100);
  few_threads<<<8, 32>>>(out, 100);
  one_over<<<133, 1024>>>(out, 50);
  one_for_each<<<132, 1024>>>(out, 50);
  round_number<<<300, 1024>>>(out, 1 << 23);

  sum_by_thread_0<<<blocks, 256>>>(out, in);
  sum_by_tree<<<blocks, 256>>>(out, in);
  sum_by_unrolled_tree<<<blocks, 256>>>(out, in);
  scan_by_steps<<<blocks, 256>>>(out, in);
  butterflies<<<blocks, 256>>>(out, in);
  sum_of_one_each<<<blocks, 256>>>(out, in);
  sum_of_vectors<<<1056, 256>>>(out, (float4*)in, 1056 * 256 * 2);
  to_grey<<<8192, 256>>>((unsigned char*)out, (unsigned char*)in);
  scan_for_peaks<<<blocks, 256>>>((int*)out, in, 16);
  scan_four_ahead<<<blocks, 256>>>((int*)out, in, 16);

  for (auto kernel : {bare_literal, suffixed_literal, double_step, integer_power, square, cube,
                      product, over_root, by_rsqrt, ratio, sine, fast_sine})
    apply(kernel, std::vector<float>(COUNT, 0.5f));
  for (auto kernel : {double_data, any_double_power})
    apply(kernel, std::vector<double>(COUNT, 0.5));
  for (auto kernel : {remainder_of, remainder_of_13, remainder_by_data})
    apply(kernel, sorted);
  huge_angles<<<blocks, 256>>>(out);
  one_bare_literal<<<blocks, 256>>>((float4*)in);

  any_radius<<<blocks, 256>>>(out, in + 32, 2);
  fixed_radius<<<blocks, 256>>>(out, in + 32);
  rolled<<<blocks, 256>>>(out, 200);
  one_chain<<<132, 128>>>(out, 8192);

  cudaError_t error = cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(error));
  cudaDeviceReset();
  return error != cudaSuccess;
}
