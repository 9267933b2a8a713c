// Kernels that each lean on one term of the time model, or on one thing that ptxas does.
#include <cstdio>
#include <cuda/atomic>

template <int PAD>
__device__ void row_sums(float* out) {
  __shared__ float rows[8][32 + PAD];
  rows[threadIdx.y][threadIdx.x] = threadIdx.x;
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 32; k++) sum += rows[threadIdx.y][k];
  out[threadIdx.y * 32 + threadIdx.x] = sum;
}
__global__ void aligned_rows(float* out) { row_sums<0>(out); }
__global__ void padded_rows(float* out) { row_sums<1>(out); }

__global__ void divide(float* data) { data[threadIdx.x] = 1.5f / data[threadIdx.x + 32]; }

template <int CHAINS>
__device__ void chains(float* out, int rounds) {
  float x[CHAINS];
  for (int c = 0; c < CHAINS; c++) x[c] = threadIdx.x + c;
  for (int r = 0; r < rounds; r++)
    for (int c = 0; c < CHAINS; c++) x[c] = x[c] * 0.5f + 1;
  for (int c = 0; c < CHAINS; c++) out[c] = x[c];
}
__global__ void one_chain(float* out, int rounds) { chains<1>(out, rounds); }
__global__ void two_chains(float* out, int rounds) { chains<2>(out, rounds); }

__global__ void one_long_block(float* out, int rounds) {
  float x = threadIdx.x;
  for (int r = 0; r < (blockIdx.x == 50 ? rounds : 1); r++) x = x * 0.5f + 1;
  out[blockIdx.x] = x;
}

__global__ void count_ints(int* count) { atomicAdd(count, 1); }
__global__ void count_floats(float* count) { atomicAdd(count, 1.0f); }

__global__ void wait_cycles(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Each block waits for the one before, for as long as the emulator's threads make it.
__global__ void relay(int* flags) {
  using flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
  while (blockIdx.x + 1 < gridDim.x &&
         !flag(flags[blockIdx.x + 1]).load(cuda::memory_order_relaxed)) {
  }
  flag(flags[blockIdx.x]).store(1, cuda::memory_order_relaxed);
}

int main() {
  float* data;
  cudaMalloc(&data, 4096);
  cudaMemset(data, 0, 4096);
  relay<<<64, 1>>>((int*)data);
  cudaMemset(data, 1, 4096);
  aligned_rows<<<1, dim3(32, 8)>>>(data);
  padded_rows<<<1, dim3(32, 8)>>>(data);
  divide<<<1, 32>>>(data);
  one_chain<<<1, 1>>>(data, 100000);
  two_chains<<<1, 1>>>(data, 100000);
  one_long_block<<<100, 1>>>(data, 100000);
  count_ints<<<1024, 256>>>((int*)data);
  count_floats<<<1024, 256>>>(data + 512);
  wait_cycles<<<1, 1>>>(1980000);
  return cudaDeviceSynchronize();
}
