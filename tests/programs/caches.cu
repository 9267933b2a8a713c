// Kernels whose traffic beyond L1 follows from their arithmetic. test_caches.py states it.
#include <cstdio>
#include <cstring>
#include <initializer_list>

__device__ unsigned scramble(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void product(float* c, const float* a, const float* b, int n) {
  int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
}

// Far longer than the budget of a block, with lanes a row apart.
__global__ void row_sums(float* out, const float* a, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[thread_index() * n + k];
  out[thread_index()] = sum;
}

// One block reads the same words again and again.
__global__ void sweeps(float* out, const float* a, int n, int rounds) {
  float sum = 0;
  for (int k = threadIdx.x; k < n * rounds; k += blockDim.x) sum += a[k % n];
  out[threadIdx.x] = sum;
}

__global__ void stencil_3d(float* out, const float* in, int n) {
  int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z, at = (z * n + y) * n + x;
  if (min(x, min(y, z)) > 0 && max(x, max(y, z)) < n - 1)
    out[at] = in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
}

// The blocks that share rows are not neighbours.
__global__ void stencil_flat(float* out, const float* in, int n) {
  int at = thread_index();
  if (at >= n && at < n * n - n) out[at] = in[at - n] + in[at] + in[at + n];
}

// A part of a large buffer.
__global__ void every_32nd(float* out, const float* in) {
  out[thread_index()] = in[32 * thread_index()];
}

__global__ void look_up(float* out, const float* table, int n) {
  out[thread_index()] = table[scramble(thread_index()) % n];
}

__global__ void bypass_l1(float* out, const float* table) {
  out[thread_index()] = __ldcg(&table[threadIdx.x % 32]);
}

// One block has work, and is unlikely to be watched.
__global__ void frontier(float* out, const float* in) {
  if (blockIdx.x == 777) out[thread_index()] = in[thread_index()];
}

__global__ void generic(float* out, const float* in, bool from_shared) {
  __shared__ float staged[256];
  staged[threadIdx.x] = 0;
  const float* volatile from = from_shared ? staged + threadIdx.x : in + thread_index();
  out[thread_index()] = *from;
}

__global__ void copy_async(float* out, const float* in) {
  __shared__ float staged[256];
  unsigned to = __cvta_generic_to_shared(&staged[threadIdx.x]);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(to),
               "l"(in + thread_index())
               : "memory");
  out[thread_index()] = staged[threadIdx.x];
}

__global__ void filtered(float* out, cudaTextureObject_t image, int n) {
  int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = tex2D<float>(image, x + 0.5f, y + 0.5f);
}

__global__ void from_surface(float* out, cudaSurfaceObject_t image, int n) {
  int x = thread_index(), y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = surf2Dread<float>(image, 4 * x, y);
}

__global__ void from_host(float* out, const float* in) { out[thread_index()] = in[thread_index()]; }

__global__ void shrinking(float* out, const float* in, int n) {
  if (thread_index() < n) out[thread_index()] = in[thread_index()];
}

static void run_images(float* out, int n) {
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, n, n, cudaArraySurfaceLoadStore);
  cudaMemcpy2DToArray(array, 0, 0, out, 4 * n, 4 * n, n, cudaMemcpyDeviceToDevice);
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = array;
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
  cudaCreateSurfaceObject(&surface, &resource);
  filtered<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(out, texture, n);
  from_surface<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(out, surface, n);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
  cudaDestroySurfaceObject(surface);
  cudaFreeArray(array);
}

int main() {
  const size_t bytes = 16 << 20;
  float *out, *a, *b, *pinned;
  for (float** buffer : {&out, &a, &b}) {
    cudaMalloc(buffer, bytes);
    cudaMemset(*buffer, 0, bytes);
  }
  cudaMallocHost(&pinned, 1 << 16);
  std::memset(pinned, 0, 1 << 16);
  product<<<dim3(16, 16), dim3(16, 16)>>>(out, a, b, 256);
  row_sums<<<4, 256>>>(out, a, 2048);
  sweeps<<<1, 256>>>(out, a, 16384, 400);
  stencil_3d<<<dim3(12, 24, 24), dim3(8, 4, 4)>>>(out, a, 96);
  stencil_flat<<<4096, 256>>>(out, a, 1024);
  every_32nd<<<128, 256>>>(out, a);
  look_up<<<4096, 256>>>(out, a, 2048);
  bypass_l1<<<1024, 256>>>(out, a);
  frontier<<<1024, 256>>>(out, a);
  generic<<<1024, 256>>>(out, a, false);
  copy_async<<<1024, 256>>>(out, a);
  run_images(out, 512);
  from_host<<<64, 256>>>(out, pinned);
  for (int n = 32000; n > 0; n -= 32) shrinking<<<(n + 127) / 128, 128>>>(out, a + n, n);
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  for (float* buffer : {out, a, b}) cudaFree(buffer);
  cudaFreeHost(pinned);
}
