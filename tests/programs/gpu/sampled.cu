// Kernels for the tapes of test_gpu_mock.py, which launch them by name.

#include <cooperative_groups.h>

#include <cstdio>

__constant__ int stride_setting;

extern "C" {

__global__ void strided(float* out, const float* in, int stride) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  out[i] = in[i * stride];  // strided
}

__global__ void strided_by_variable(float* out, const float* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i * stride_setting];
}

// Every round costs one load, so the counts tell what data the sample saw.
__global__ void counted_rounds(float* out, const int* rounds) {
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < rounds[0]; k++) sum += ((const volatile float*)out)[threadIdx.x];
  out[32 + blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// It would do more at each launch if a sample's stores were kept.
__global__ void increments(int* count, float* out) {
#pragma unroll 1
  for (int k = 0; k < *count; k++) ((volatile float*)out)[k] = 1;
  printf("from the sample\n");
  *count += 1;
}

__global__ void triangular(float* out) {
#pragma unroll 1
  for (int k = 0; k < blockIdx.x / 1000; k++) ((volatile float*)out)[blockIdx.x] = k;
}

__global__ void unguarded(float* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // unguarded
}

__global__ void racing(float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = threadIdx.x;
  out[blockIdx.x * 64 + threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void chained(volatile int* done) {
  if (blockIdx.x)
    while (!done[blockIdx.x - 1]) {
    }
  done[blockIdx.x] = 1;
}

__global__ void with_grid_barrier(float* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
  cooperative_groups::this_grid().sync();
}

__global__ void awaits_host(const volatile int* flag) {
  while (!*flag) {
  }
}

__global__ void endless(float* out, long long rounds) {
  float x = threadIdx.x;
  for (long long k = 0; k < rounds; k++) x = x * x + 0.25f;
  out[threadIdx.x] = x;
}

__global__ void follows_pointer(float* const* pointer) {
  (*pointer)[threadIdx.x] = 1;  // follows
}

__global__ void unemulated() {
  asm volatile("wgmma.fence.sync.aligned;");
}

__global__ void textured(float* out, cudaTextureObject_t image) {
  if (tex2D<float>(image, threadIdx.x, blockIdx.x) == 1) out[blockIdx.x * 32 + threadIdx.x] = 1;
}
}
