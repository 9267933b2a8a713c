// For each speed rule: kernels that fire it, their fixed versions, and near misses.
// "fires: KERNEL RULE [CAUSE]" marks every finding that is expected, on its line. Any other kernel
// must draw none.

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
  out[i] = tanh(kind[i] % 16 / 12.0);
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
    v = shrink(v);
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
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[blockIdx.x * N + i] = grow(in[i]);
}

// ---- low-occupancy and partial-warp ----

__device__ void swap_neighbours(float* out) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = threadIdx.x;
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

__global__ void blocks_of_48(float* out) {  // fires: blocks_of_48 partial-warp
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
  churn<48>(data, 8);  // fires: capped register-spill
}

__global__ void __launch_bounds__(256, 4) uncapped(unsigned* data) { churn<48>(data, 8); }

__global__ void many_registers(unsigned* data) {  // fires: many_registers low-occupancy registers
  churn<120>(data, 2);
}

template <class T>
static T* upload(const std::vector<T>& host) {
  T* device;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

int main() {
  std::vector<int> random(COUNT), sorted(COUNT);
  for (unsigned i = 0, state = 1; i < COUNT; i++) {
    state = state * 1664525u + 1013904223u;
    random[i] = (state >> 8) % COUNT;
    sorted[i] = i;
  }
  const std::vector<float> ones(16 * COUNT, 1);
  float *in = upload(ones), *out = upload(ones);
  int *d_random = upload(random), *d_sorted = upload(sorted);
  const int blocks = COUNT / 256;
  const dim3 wide(32, 8), wide_grid(N / 32, N / 8), square(16, 16), square_grid(N / 16, N / 16);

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
  block_stride<<<blocks, 32>>>(out, in, 40);

  much_shared<<<1024, 64, 40 * 1024>>>(out);
  little_shared<<<1024, 64, 1024>>>(out);
  one_big_block<<<1, 64, 40 * 1024>>>(out);
  one_warp_blocks<<<8192, 32>>>(out);
  blocks_of_48<<<blocks, 48>>>(out);
  blocks_of_248<<<blocks, 248>>>(out);
  single_thread<<<1, 1>>>(out);

  capped<<<8, 256>>>((unsigned*)out);
  uncapped<<<8, 256>>>((unsigned*)out);
  many_registers<<<8, 256>>>((unsigned*)out);

  cudaError_t error = cudaDeviceSynchronize();
  std::puts(cudaGetErrorName(error));
  cudaDeviceReset();
  return error != cudaSuccess;
}
